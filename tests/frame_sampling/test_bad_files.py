import random
import shutil
from fractions import Fraction

import av
import pytest

from frame_sampling import DECODERS, MAX_SIDE, FrameError, encode_clip, open_source, sample
from tests.frame_sampling.footage import Recipe, picture, silence

MOST_FRAMES_IN_DOUBT = 6
"""Before a cut, these may be shown after a B-frame that was lost."""


def packets_of(path):
    with av.open(str(path)) as container:
        return [(packet.pos, packet.size) for packet in container.demux(video=0) if packet.size]


def served(video, path, decoder="pyav"):
    """How many of the video's frames a spoilt copy gives. Each must be right, or an error that names the copy."""
    count = 0
    try:
        source = open_source(path, decoder=decoder)
    except FrameError as error:
        assert path.name in str(error)
        return count
    with source:
        for time in video.times:
            try:
                video.check(source, [time + 0.01])
                count += 1
            except FrameError as error:
                assert path.name in str(error)
    return count


@pytest.mark.parametrize(
    "name", ["plain", "index_first", "fragmented", "late_picture", "variable_rate_mkv", "h264_ts", "h264_flv", "mjpeg"]
)
def test_a_file_cut_anywhere_never_gives_a_stale_frame(footage, tmp_path, name):
    video = footage(name)
    content = video.path.read_bytes()
    packets = [(position, length) for position, length in packets_of(video.path) if position]
    between_packets = [position for position, _ in packets[-6::2]]
    anywhere = random.Random(name).sample(range(len(content) // 3, len(content)), 4)
    for size in [*between_packets, *anywhere, len(content) - 500]:
        cut = tmp_path / f"cut{video.path.suffix}"
        cut.write_bytes(content[:size])
        count = served(video, cut)
        if name in ("plain", "late_picture"):
            assert count == 0, "the index is at the end"
        elif any(position <= size < position + length for position, length in packets):
            assert count >= sum(position + length <= size for position, length in packets) - MOST_FRAMES_IN_DOUBT


@pytest.mark.parametrize("name", ["index_first", "h264_mkv", "mjpeg"])
def test_a_truncated_file_serves_its_start_and_says_that_the_rest_is_missing(footage, tmp_path, name):
    video = footage(name)
    cut = tmp_path / f"cut{video.path.suffix}"
    cut.write_bytes(video.path.read_bytes()[: packets_of(video.path)[30][0]])
    with open_source(cut) as source:
        video.check(source, [0.0, 0.5, 0.9])
        with pytest.raises(FrameError, match=rf"{cut.name}: the file is truncated"):
            sample(source)
        with pytest.raises(FrameError, match="truncated"):
            encode_clip(source, source.window(0.5, 2))


@pytest.mark.parametrize("decoder", DECODERS)
@pytest.mark.parametrize("spared", [0, 5], ids=["framing", "header"])
def test_a_lost_reference_frame_spoils_only_its_own_group(footage, tmp_path, decoder, spared):
    video = footage("plain")
    content = bytearray(video.path.read_bytes())
    position, size = packets_of(video.path)[17]  # The first P-frame after the keyframe at 16.
    content[position + spared : position + size] = bytes(size - spared)
    (tmp_path / "spoilt.mp4").write_bytes(content)
    count = served(video, tmp_path / "spoilt.mp4", decoder)
    assert count == 45 if decoder == "pyav" else 16 <= count <= 45


def sound_only(path):
    with av.open(str(path), "w") as container:
        container.mux(silence(container, 1))


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda path: None, "no such video file"),
        (lambda path: path.touch(), "empty"),
        (lambda path: path.write_text("<html>Not found</html>"), "cannot be read as a video"),
        (lambda path: picture(1).save(path, "PNG"), "not a video container"),
        (lambda path: path.mkdir(), "holds no frames"),
        (sound_only, "sound but no picture"),
    ],
)
def test_what_is_not_a_video_is_named_with_the_cause(tmp_path, make, cause):
    make(tmp_path / "input.mp4")
    with pytest.raises(FrameError, match=rf"input\.mp4: .*{cause}"):
        open_source(tmp_path / "input.mp4")


def test_joined_recordings_whose_clock_restarts_are_refused(footage, tmp_path):
    (tmp_path / "joined.ts").write_bytes(footage("h264_ts").path.read_bytes() * 2)
    with pytest.raises(FrameError, match="jump backwards"):
        open_source(tmp_path / "joined.ts")


def test_a_tilted_picture_is_refused(tmp_path):
    with pytest.raises(FrameError, match="only right angles"):
        open_source(Recipe(degrees=30, ticks=(0,)).write(tmp_path / "tilted").path)


def test_a_picture_past_the_size_limit_needs_a_longest_side(tmp_path):
    size = (MAX_SIDE + 64, 16)
    path = Recipe(stored=size, shown=size, ticks=(0,)).write(tmp_path / "wide").path
    with pytest.raises(FrameError, match=rf"wide\.mp4.*limit of {MAX_SIDE}"):
        open_source(path)
    with open_source(path, max_side=520) as source:
        assert source.read([0])[0].image.size == (520, 2)


@pytest.mark.parametrize("settings", [{"max_side": 0}, {"max_side": MAX_SIDE + 1}, {"decoder": "vlc"}])
def test_bad_settings_are_refused_on_opening(footage, sparse_folder, settings):
    for path in (footage("plain").path, sparse_folder):
        with pytest.raises(FrameError, match=path.name):
            open_source(path, **settings)


def test_a_colon_in_a_relative_name_is_not_a_protocol(footage, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(footage("plain").path, "take:1.mp4")
    with open_source("take:1.mp4") as source:
        footage("plain").check(source, [1.0])


@pytest.mark.parametrize("name", ["h264_avi", "mjpeg"])
def test_an_avi_that_lost_a_stretch_never_shifts_the_frames_after_it(footage, tmp_path, name):
    video = footage(name)
    content, packets = bytearray(video.path.read_bytes()), packets_of(video.path)
    start, end = packets[30][0] - 8, packets[48][0] - 8
    content[start:end] = bytes(end - start)
    (tmp_path / "holed.avi").write_bytes(content)
    assert 20 <= served(video, tmp_path / "holed.avi") <= 30


@pytest.mark.parametrize(
    "recipe",
    [
        Recipe(".wmv", "wmv2", {}, rate=Fraction(1), ticks=tuple(range(20))),
        Recipe(".flv", "flv", {}, rate=Fraction(1), ticks=tuple(range(20))),
    ],
    ids=["wmv", "flv"],
)
def test_a_whole_file_of_one_frame_a_second_is_not_taken_for_a_truncated_one(tmp_path, recipe):
    video = recipe.write(tmp_path / "slow")
    with open_source(video.path) as source:
        video.check(source, [0.5, 19.5])
