from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from frame_sampling import MAX_FRAMES, FrameError, FrameFolder, open_source, sample
from tests.frame_sampling.footage import number_on


def unwritten(*times):
    return FrameFolder([(time, Path(f"absent/{time}.png")) for time in times], name="P01")


def test_a_frame_stays_until_the_next_and_the_first_stands_in(sparse_folder):
    (sparse_folder / "thumbnail.png").touch()
    frames = open_source(sparse_folder).read([0, 0.99, 1, 2.19, 2.2, 5])
    assert [number_on(frame.image) for frame in frames] == [6, 6, 15, 15, 33, 60]
    assert [frame.time for frame in frames] == pytest.approx([0.4, 0.4, 1, 1, 2.2, 4])


def test_numbers_are_divided_by_the_frame_rate(sparse_folder):
    frames = sample(open_source(sparse_folder, framerate=30, max_side=32)).frames
    assert [frame.time for frame in frames] == pytest.approx([0.2, 0.5, 1.1, 1.5, 2])
    assert frames[0].image.size == (32, 16)


@pytest.mark.parametrize(
    ("times", "duration"), [((0, 1, 2), 3), ((0, 1, 2.5, 3), 4.5), ((0, 1, 2, 60, 61), 63), ((2,), 2 + 1 / 15)]
)
def test_the_last_frame_stays_for_about_one_gap(times, duration):
    assert unwritten(*times).duration == pytest.approx(duration)


def test_a_window_far_past_the_last_frame_is_an_error():
    with pytest.raises(FrameError, match=r"P01: .*past the end"):
        sample(unwritten(0, 1, 2), 10, 12)


def test_lists_the_files_it_would_open_without_touching_the_disk():
    source = unwritten(2, 0, 1)
    assert source.files([2.5, 0.1, 0.2]) == [Path("absent/0.png"), Path("absent/2.png")]
    with pytest.raises(FrameError, match=r"P01: cannot read the frame absent.2\.png"):
        source.read([2.5])


def test_a_cut_off_image_is_an_error(sparse_folder):
    path = sparse_folder / "0015.png"
    path.write_bytes(path.read_bytes()[:-60])
    with pytest.raises(FrameError, match=r"0015\.png"):
        sample(open_source(sparse_folder))


def test_a_file_that_is_listed_twice_is_one_frame():
    folder = FrameFolder([(1, Path("b.png")), (0, Path("a.png")), (1, "b.png")], name="listed")
    assert folder.files([0, 1]) == [Path("a.png"), Path("b.png")]
    assert folder.duration == 2


def test_two_files_for_one_moment_are_refused(sparse_folder):
    (sparse_folder / "15.png").touch()
    with pytest.raises(FrameError, match="both the frame at 1 s"):
        open_source(sparse_folder)


@pytest.mark.parametrize("times", [(), (-1, 0), (0, float("nan"))])
def test_impossible_frame_lists_are_refused(times):
    with pytest.raises(FrameError, match="P01"):
        unwritten(*times)


def test_a_frame_rate_of_zero_is_refused(sparse_folder):
    with pytest.raises(FrameError, match="frame rate"):
        open_source(sparse_folder, framerate=0)


def test_too_many_frames_are_refused_before_any_is_read():
    times = range(MAX_FRAMES + 1)
    with pytest.raises(FrameError, match="past the limit"):
        unwritten(*times).read(times)


def test_sixteen_bit_grey_keeps_its_brightness(tmp_path):
    Image.fromarray(np.full((4, 4), 0x8000, np.uint16)).save(tmp_path / "0000.png")
    assert open_source(tmp_path).read([0])[0].image.getpixel((0, 0)) == (128, 128, 128)


@pytest.mark.parametrize("mode", ["RGBA", "LA", "P"])
def test_a_transparent_pixel_is_black_and_not_its_hidden_colour(tmp_path, mode):
    image = Image.new("RGBA", (2, 1), (255, 255, 255, 255))
    image.putpixel((0, 0), (200, 200, 200, 0))
    image.convert(mode).save(tmp_path / "0.png")
    [frame] = open_source(tmp_path).read([0])
    assert [frame.image.getpixel((x, 0)) for x in (0, 1)] == [(0, 0, 0), (255, 255, 255)]
