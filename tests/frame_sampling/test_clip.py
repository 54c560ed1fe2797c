import io

import av
import pytest
from PIL import Image

from frame_sampling import FrameError, Window, encode_clip, open_source
from tests.frame_sampling.footage import number_on, picture


def play(path, start, end, **settings):
    """Each frame of a window's clip as (time, image), and the clip's length and rate, as PyAV alone reads them."""
    with open_source(path, **settings) as source:
        clip = encode_clip(source, source.window(start, end))
    assert clip.index(b"moov") < clip.index(b"mdat")
    with av.open(io.BytesIO(clip)) as container:
        (stream,) = container.streams
        assert (stream.codec_context.name, stream.codec_context.pix_fmt) == ("h264", "yuv420p")
        frames = [(frame.time, frame.to_image()) for frame in container.decode(stream)]
        assert stream.frames == len(frames)
        return frames, container.duration / av.time_base, stream.average_rate


@pytest.mark.parametrize(
    "name", ["plain", "ntsc_rate", "variable_rate", "trimmed", "late_picture", "turned_90", "h264_ts"]
)
def test_a_clip_shows_exactly_the_frames_of_its_window_at_their_own_times(footage, name):
    video, start, end = footage(name), 0.33, 1.9
    frames, length, _ = play(video.path, start, end)
    changes = [start, *(time for time in video.times[1:] if start < time < end)]
    assert [number_on(image) for _, image in frames] == [video.on_screen(time)[0] for time in changes]
    assert [time for time, _ in frames] == pytest.approx([time - start for time in changes], abs=1e-4)
    assert length == pytest.approx(end - start, abs=1e-3)


def test_a_window_on_frame_boundaries_takes_no_neighbour(footage):
    frames, _, rate = play(footage("plain").path, 0.4, 0.6)
    assert ([number_on(image) for _, image in frames], rate) == ([10, 11, 12, 13, 14], 25)


def test_a_sparse_folder_becomes_a_clip_at_a_constant_rate(sparse_folder):
    frames, length, rate = play(sparse_folder, 0.6, 3.2)
    assert [number_on(image) for _, image in frames] == [6] * 6 + [15] * 18 + [33] * 12 + [45] * 3
    assert [time for time, _ in frames] == pytest.approx([tick / 15 for tick in range(39)])
    assert (length, rate) == (pytest.approx(2.6), 15)


def test_a_window_of_no_length_is_a_clip_of_one_frame(footage, sparse_folder):
    for path, number in [(footage("plain").path, 25), (sparse_folder, 15)]:
        frames, length, _ = play(path, 1, 1)
        assert [number_on(image) for _, image in frames] == [number]
        assert length > 0.03


def test_odd_sides_lose_one_pixel(footage):
    frames, _, _ = play(footage("odd_size").path, 1, 1)
    assert (frames[0][1].size, number_on(frames[0][1])) == ((130, 66), 25)


def test_frames_of_another_size_are_fitted_to_the_first(sparse_folder):
    picture(15, (256, 128)).save(sparse_folder / "0015.png")
    frames, _, _ = play(sparse_folder, 0.8, 1.2)
    assert [(image.size, number_on(image)) for _, image in frames[::5]] == [((128, 64), 6), ((128, 64), 15)]


def test_a_clip_read_in_several_batches_is_whole(footage, monkeypatch):
    monkeypatch.setattr("frame_sampling.clip._PIXELS_AT_ONCE", 7 * 128 * 64)
    frames, _, _ = play(footage("plain").path, 0, None)
    assert [number_on(image) for _, image in frames] == list(range(60))


def test_colours_survive(tmp_path):
    Image.new("RGB", (32, 32), (200, 40, 90)).save(tmp_path / "0000.png")
    frames, _, _ = play(tmp_path, 0, None)
    assert frames[0][1].getpixel((9, 9)) == pytest.approx((200, 40, 90), abs=4)


def test_the_same_window_gives_the_same_bytes(footage):
    with open_source(footage("plain").path) as source:
        assert len({encode_clip(source, Window(0.2, 2)) for _ in range(3)}) == 1


def test_a_window_from_another_source_is_checked(footage):
    with open_source(footage("plain").path) as source, pytest.raises(FrameError, match="past the end"):
        encode_clip(source, Window(50, 60))
