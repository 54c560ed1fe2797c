"""Kinds of file from public bug reports. The right frames are those that FFmpeg gives when it reads from the start."""

import av
import numpy as np
import pytest

from frame_sampling import DECODERS, FrameError, open_source
from tests.frame_sampling.footage import number_on, picture


@pytest.fixture
def reported(shared_data):
    return shared_data / "videos-reported"


def check_each_frame_after_a_seek(path, track=0):
    with av.open(str(path)) as container:
        frames = [(frame.time, frame.to_ndarray(format="rgb24")) for frame in container.decode(video=track)]
    assert len(frames) > 1
    for time, expected in frames:
        with open_source(path) as source:
            [frame] = source.read([time - frames[0][0]])
        assert frame.image.size == expected.shape[1::-1]
        assert np.abs(np.asarray(frame.image, int) - expected).mean() < 2, time


@pytest.mark.parametrize(
    ("name", "track"), [("palette.avi", 0), ("old_x264_444.mkv", 0), ("preview_track_first.mp4", 1)]
)
def test_a_seek_gives_the_picture_that_playing_from_the_start_does(reported, name, track):
    check_each_frame_after_a_seek(reported / name, track)


def test_a_palette_that_changes_midway_holds_from_there_on(tmp_path):
    with av.open(str(tmp_path / "palettes.avi"), "w") as container:
        stream = container.add_stream("rawvideo", rate=1, width=16, height=16, pix_fmt="pal8")
        for red in (60, 60, 200, 200, 200):
            palette = np.full((256, 4), (255, red, 0, 0), np.uint8)
            container.mux(stream.encode(av.VideoFrame.from_ndarray((np.ones((16, 16), np.uint8), palette), "pal8")))
    with open_source(tmp_path / "palettes.avi") as source:
        assert [source.read([time])[0].image.getpixel((0, 0))[0] for time in (4, 1, 3, 0, 2)] == [200, 60, 200, 60, 200]


def test_the_default_track_is_read_wherever_it_is_stored(tmp_path):
    with av.open(str(tmp_path / "two.mkv"), "w") as container:
        tracks = [container.add_stream("libx264", rate=1, width=128, height=64) for _ in range(2)]
        tracks[1].disposition = av.stream.Disposition.default
        for number, track in enumerate(tracks):
            container.mux([*track.encode(av.VideoFrame.from_image(picture(number))), *track.encode(None)])
    with open_source(tmp_path / "two.mkv") as source:
        assert number_on(source.read([0])[0].image) == 1


def red_video(path, matrix):
    """Pure red by BT.2020's weights."""
    planes = np.stack([np.full((64, 128), level, np.uint8) for level in (74, 97, 240)])
    with av.open(str(path), "w") as container:
        options = {"crf": "1", "x264-params": f"colormatrix={matrix}"}
        stream = container.add_stream("libx264", rate=25, options=options, width=128, height=64)
        container.mux([*stream.encode(av.VideoFrame.from_ndarray(planes, format="yuv444p")), *stream.encode(None)])
    return path


def test_bt2020_with_constant_luminance_is_read_by_bt2020s_weights(tmp_path):
    with open_source(red_video(tmp_path / "red.mp4", "bt2020c")) as source:
        assert source.read([0])[0].image.getpixel((60, 30)) == pytest.approx((255, 0, 0), abs=4)


@pytest.mark.parametrize("matrix", ["YCgCo", "ICtCp"])
def test_colours_that_cannot_be_converted_are_named_and_not_called_damage(tmp_path, matrix):
    with (
        open_source(red_video(tmp_path / "red.mp4", matrix)) as source,
        pytest.raises(FrameError, match="colour matrix"),
    ):
        source.read([0])


@pytest.mark.parametrize("decoder", DECODERS)
def test_a_picture_of_one_pixel_is_read_or_refused_by_name(reported, decoder):
    with open_source(reported / "one_pixel.mp4", decoder=decoder) as source:
        if decoder == "decord":
            with pytest.raises(FrameError, match=r"decord .*use the pyav decoder"):
                source.read([0])
        else:
            assert source.read([0])[0].image.size == (1, 1)
