import json
import math

import pytest

from frame_sampling import FrameError, Sampler, Window, open_source, sample
from tests.frame_sampling.footage import number_on


@pytest.fixture
def source(footage):
    """60 frames at 25 a second."""
    with open_source(footage("plain").path) as source:
        yield source


def test_states_its_length_and_rate(source):
    assert (source.duration, source.fps) == (pytest.approx(2.4), 25)


def test_a_window_past_the_end_is_cut_and_says_so(source):
    assert source.window(1, 3) == Window(1, 2.4, cut=True)
    assert source.window(1, 2.4) == source.window(1) == Window(1, 2.4, cut=False)


@pytest.mark.parametrize(
    ("start", "end"), [(2.4, 3), (9, None), (2, 1), (-1, 1), (math.nan, 1), (0, math.nan), (math.inf, None)]
)
def test_an_impossible_window_names_the_file(source, start, end):
    with pytest.raises(FrameError, match=r"plain\.mp4: .*window"):
        sample(source, start, end)


@pytest.mark.parametrize("time", [-0.1, 2.5, math.nan])
def test_there_is_no_frame_outside_the_video(source, time):
    with pytest.raises(FrameError, match=r"plain\.mp4: there is no frame"):
        source.read([time])


def test_frames_come_in_the_order_asked_and_one_frame_is_one_object(source):
    frames = source.read([2.0, 0.41, 1.0, 0.43])
    assert [number_on(frame.image) for frame in frames] == [50, 10, 25, 10]
    assert frames[1] is frames[3]


def test_rounding_error_does_not_pick_the_frame_before(source):
    assert 0.12 - 0.04 < 0.08
    assert number_on(source.read([0.12 - 0.04])[0].image) == 2


def test_a_sample_is_the_frames_at_the_centres_of_equal_parts(source):
    frames = sample(source, 0.5, 2.1, Sampler(count=4)).frames
    assert [number_on(frame.image) for frame in frames] == [17, 27, 37, 47]


def test_a_short_window_gives_the_frames_it_has(source):
    assert [number_on(frame.image) for frame in sample(source, 1, 1.12).frames] == [25, 26, 27]
    assert [number_on(frame.image) for frame in sample(source, 1, 1).frames] == [25]


def test_no_frames_may_be_asked_for(source):
    assert sample(source, sampler=Sampler(count=0)).frames == ()


def test_a_closed_video_says_so(source):
    source.close()
    with pytest.raises(FrameError, match="closed"):
        source.read([0])


def test_every_window_of_the_reference_layout_can_be_read(shared_data):
    root = shared_data / "hsri-layout"
    tasks = json.loads((root / "expected.json").read_text(encoding="utf-8"))
    windows = {}
    for key in {key for task in tasks.values() for key in task["gold"]}:
        recording, start, end = key.split()
        windows.setdefault(recording, []).append((float(start), float(end)))
    for recording, spans in windows.items():
        folder = root / recording
        path = folder if folder.is_dir() else root / "videos" / f"{recording}.mp4"
        with open_source(path, max_side=64) as source:
            for start, end in spans:
                taken = sample(source, start, end)
                assert taken.window == Window(start, end, cut=False)
                assert start - 1.5 < taken.frames[0].time <= taken.frames[-1].time <= end
