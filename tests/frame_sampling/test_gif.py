"""An animated GIF is a video whose frames each state how long they stay."""

import numpy as np
import pytest
from PIL import Image

from frame_sampling import FrameError, open_source


def write_gif(path, delays):
    """Each picture adds a square to the one before, so that the file stores only the changes."""
    pictures = [Image.new("RGB", (64, 16), "blue")]
    for number in range(1, len(delays)):
        pictures.append(pictures[-1].copy())
        pictures[-1].paste("red", (8 * number, 0, 8 * number + 8, 8))
    pictures[0].save(path, save_all=True, append_images=pictures[1:], duration=delays, loop=0)
    return pictures


@pytest.mark.parametrize(
    ("delays", "starts", "duration"),
    [
        ([100, 500, 40, 2000], [0, 0.1, 0.6, 0.64], 2.64),
        ([3000, 3000, 20], [0, 3, 6], 6.02),
        ([0, 0, 0], [0, 0.1, 0.2], 0.3),  # Browsers give a frame without a delay a tenth of a second.
    ],
)
def test_each_frame_of_a_gif_stays_for_its_delay(tmp_path, delays, starts, duration):
    pictures = write_gif(tmp_path / "a.gif", delays)
    with open_source(tmp_path / "a.gif") as source:
        assert source.duration == pytest.approx(duration)
        for start, picture in reversed(list(zip(starts, pictures, strict=True))):
            (frame,) = source.read([start + 0.01])
            assert frame.time == pytest.approx(start)
            assert np.array_equal(frame.image, picture)


def test_the_transparent_part_of_a_gif_is_black(tmp_path):
    pictures = [Image.new("RGBA", (16, 16), (0, 255, 0, 0)) for _ in range(2)]
    pictures[1].paste("red", (0, 0, 8, 8))
    pictures[0].save(tmp_path / "a.gif", save_all=True, append_images=pictures[1:], duration=100, disposal=2)
    with open_source(tmp_path / "a.gif") as source:
        assert [frame.image.getpixel((12, 12)) for frame in source.read([0, 0.1])] == [(0, 0, 0), (0, 0, 0)]


def test_a_gif_that_is_cut_short_does_not_pass_for_a_shorter_one(tmp_path):
    write_gif(path := tmp_path / "a.gif", [100] * 6)
    path.write_bytes(path.read_bytes()[:-60])
    with pytest.raises(FrameError, match="truncated"), open_source(path) as source:
        source.read([source.duration])
