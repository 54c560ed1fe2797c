import json

import pytest
from PIL import Image

from frame_sampling import Frame, FrameError, Sample, Window, save_frames
from tests.frame_sampling.footage import number_on, picture


def sample_of(*numbers):
    return Sample(tuple(Frame(number / 10, picture(number)) for number in numbers), Window(0.5, 9.0, cut=True))


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_writes_the_frames_in_order_with_their_times_and_window(tmp_path):
    folder = tmp_path / "new" / "out"
    save_frames(sample_of(7, 30), folder)
    assert [number_on(Image.open(folder / name)) for name in ("000.png", "001.png")] == [7, 30]
    record = json.loads((folder / "frames.json").read_text())
    assert (record["times"], record["window"], record["cut"]) == ([0.7, 3.0], {"start": 0.5, "end": 9.0}, True)


def test_a_shorter_call_removes_earlier_frames_and_nothing_else(tmp_path):
    (tmp_path / "notes.txt").touch()
    save_frames(sample_of(1, 2, 3), tmp_path)
    save_frames(sample_of(9), tmp_path)
    assert set(contents(tmp_path)) == {"000.png", "frames.json", "notes.txt"}
    assert number_on(Image.open(tmp_path / "000.png")) == 9


@pytest.mark.parametrize("name", ["000.png", "002.png", "0015.png", "frames.json"])
@pytest.mark.parametrize("saved_before", [False, True])
def test_files_from_elsewhere_are_refused_and_left_alone(tmp_path, name, saved_before):
    if saved_before:
        save_frames(sample_of(1, 2), tmp_path)
    (tmp_path / name).write_text("[1, 2]")
    before = contents(tmp_path)
    with pytest.raises(FrameError, match=name):
        save_frames(sample_of(5), tmp_path)
    assert contents(tmp_path) == before


def test_a_file_in_place_of_the_folder_is_an_error(tmp_path):
    (tmp_path / "out").touch()
    with pytest.raises(FrameError, match="out: cannot write"):
        save_frames(sample_of(1), tmp_path / "out")
