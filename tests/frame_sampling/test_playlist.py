"""Folders of numbered pictures, and several recordings played as one."""

import pytest
from PIL import Image

from frame_sampling import FrameError, Playlist, Sampler, open_series, sample


@pytest.fixture
def series(tmp_path):
    """A folder whose pictures have their number as their red value, and `blue` as their blue one."""

    def make(numbers, blue=0, size=(8, 4), fps=None):
        folder = tmp_path / str(blue)
        folder.mkdir()
        for number in numbers:
            Image.new("RGB", size, (number, 0, blue)).save(folder / f"take2_frame{number}.png")
        return open_series(folder, fps=fps)

    return make


def seen(source, sampler):
    pixels = (frame.image.getpixel((2, 2)) for frame in sample(source, sampler=sampler).frames)
    return [(blue, red) for red, _, blue in pixels]


def test_pictures_play_in_the_order_of_their_numbers(series):
    assert seen(series([1, 2, 10, 40]), Sampler(count=4)) == [(0, 1), (0, 2), (0, 10), (0, 40)]


def test_a_missing_picture_does_not_move_the_later_ones(series):
    frames = series([5, 10, 15, 25], fps=2).read([0, 0.5, 1.5, 2])
    assert [(frame.time, frame.image.getpixel((0, 0))[0]) for frame in frames] == [(0, 5), (0.5, 10), (1, 15), (2, 25)]


def test_unevenly_numbered_pictures_have_no_rate(series):
    with pytest.raises(FrameError, match="numbered unevenly"):
        series([3, 17, 50], fps=3)


@pytest.mark.parametrize(
    ("other", "message"), [("cover.png", "no number"), ("depth2.png", "not one series"), ("rgb01.jpg", "same number")]
)
def test_a_folder_with_no_clear_order_is_refused(tmp_path, other, message):
    for name in ("rgb1.png", "._rgb1.png", other):
        (tmp_path / name).touch()
    with pytest.raises(FrameError, match=message):
        open_series(tmp_path)


@pytest.mark.parametrize(
    ("sampler", "expected"),
    [
        (Sampler(count=2), [(1, 20), (2, 0)]),
        (Sampler("nested", count=2, base=2), [(1, 20), (2, 0)]),
        (Sampler("authors", count=2), [(1, 0), (2, 0)]),
        (Sampler("rate", fps=0.05), [(1, 10), (1, 30), (2, 0)]),
        (Sampler("rate", fps=1, max_frames=5), [(1, 5), (1, 15), (1, 25), (1, 35), (2, 0)]),
    ],
)
def test_a_short_video_is_seen_beside_a_long_one(series, sampler, expected):
    assert seen(Playlist([series(range(40), blue=1), series([0], blue=2)]), sampler) == expected


def test_too_few_frames_for_the_videos_are_refused(series):
    with pytest.raises(FrameError, match="2 videos need at least 2 frames"):
        seen(Playlist([series([0], blue=1), series([0], blue=2)]), Sampler(count=1))


def test_videos_keep_their_shape_and_say_where_they_start(series):
    playlist = Playlist([series([0, 1], blue=1), series([0], blue=200, size=(16, 16))])
    assert [playlist.part_at(time) for time in (0, 1.9, 2, 3)] == [0, 0, 1, 1]
    assert [frame.image.size for frame in playlist.within(8).read([0, 2])] == [(8, 4), (8, 8)]
    [padded] = playlist.sized((8, 4)).read([2])
    assert [padded.image.getpixel((x, 2)) for x in (0, 4)] == [(0, 0, 0), (0, 0, 200)]
