import numpy as np
import pytest
from PIL import Image

from frame_sampling import MAX_FRAMES, MAX_SIDE, Frame, FrameError, contact_sheet


def where(sheet, colour):
    return np.nonzero((np.asarray(sheet) == colour).all(axis=2))


def test_every_frame_appears_whole_in_reading_order():
    colours = [(250, 10 * number, 0) for number in range(7)]
    sheet = contact_sheet([Frame(0, Image.new("RGB", (640, 360), colour)) for colour in colours])
    tiles = [where(sheet, colour) for colour in colours]
    assert [len(rows) for rows, _ in tiles] == [320 * 180] * 7
    corners = [(rows.min(), columns.min()) for rows, columns in tiles]
    assert corners == sorted(corners)


def test_the_time_is_written_under_the_frame():
    red = Image.new("RGB", (100, 50), "red")
    early, late = (contact_sheet([Frame(time, red)]) for time in (1.0, 2.0))
    changed_rows = np.nonzero(np.asarray(early) != np.asarray(late))[0]
    assert changed_rows.min() > where(early, (255, 0, 0))[0].max()


def test_the_largest_sample_fits_the_size_limit():
    assert max(contact_sheet([Frame(0, Image.new("RGB", (128, 128)))] * MAX_FRAMES).size) <= MAX_SIDE


def test_no_frames_is_an_error():
    with pytest.raises(FrameError):
        contact_sheet([])
