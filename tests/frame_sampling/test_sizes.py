"""The size of the frames that a source gives."""

import pytest
from PIL import Image

from frame_sampling import FrameError, FrameFolder


@pytest.fixture
def folder(tmp_path):
    Image.new("RGB", (60, 40), "red").save(tmp_path / "first.png")
    Image.new("RGB", (30, 30), "blue").save(tmp_path / "second.png")
    return FrameFolder([(0, tmp_path / "first.png"), (1, tmp_path / "second.png")], name="P01")


def test_an_exact_size_holds_for_every_frame_and_leaves_the_first_source_alone(folder):
    sized = folder.within(20).sized((56, 84))
    assert [frame.image.size for frame in sized.read([0, 1])] == [(56, 84), (56, 84)]
    assert (sized.frame_size, sized.within(42).frame_size) == ((56, 84), (28, 42))
    assert (folder.frame_size, folder.within(30).frame_size) == ((60, 40), (30, 20))


def test_a_stored_file_stands_for_a_frame_only_at_its_own_size(folder):
    assert folder.sized((60, 40)).stored_png(0).size == (60, 40)
    assert folder.sized((60, 40)).stored_png(1) is None


def test_the_size_of_a_photograph_follows_its_rotation(tmp_path):
    exif = Image.Exif()
    exif[274] = 6
    Image.new("RGB", (60, 40)).save(tmp_path / "turned.jpg", exif=exif)
    assert FrameFolder([(0, tmp_path / "turned.jpg")], name="P01").frame_size == (40, 60)


@pytest.mark.parametrize("size", [(0, 10), (10, 4097), (10.5, 10)])
def test_an_impossible_size_is_refused(folder, size):
    with pytest.raises(FrameError, match="each side must be from 1 to 4096 pixels"):
        folder.sized(size)
