import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from frame_sampling import MAX_FRAMES, FrameError, Sampler

quick = settings(derandomize=True, deadline=None, max_examples=60, database=None)
starts, lengths = st.floats(0, 10_000), st.floats(0.001, 1000)


def test_uniform_takes_the_centres_of_equal_parts():
    assert Sampler(count=4).times(10, 18) == [11, 13, 15, 17]


@pytest.mark.parametrize(
    ("fps", "end", "times"),
    [(1, 13, [10.5, 11.5, 12.5]), (1, 12.5, [10.5, 11.5]), (2, 11, [10.25, 10.75]), (1, 10.2, [10.1]), (1, 10, [10])],
)
def test_rate_takes_the_centre_of_each_period_and_at_least_one_time(fps, end, times):
    assert Sampler("rate", fps=fps).times(10, end) == pytest.approx(times)


def test_a_rate_past_the_cap_is_thinned_over_the_whole_window():
    assert Sampler("rate", max_frames=4).times(0, 4.4) == [0.5, 1.5, 2.5, 3.5]
    assert Sampler("rate", max_frames=4).times(0, 8) == [1, 3, 5, 7]
    assert len(Sampler("rate", fps=2).times(0, 3600)) == MAX_FRAMES


@pytest.mark.parametrize("kind", ["uniform", "nested", "rate"])
def test_a_count_of_zero_gives_no_times(kind):
    assert Sampler(kind, count=0).times(0, 5) == []


@quick
@given(starts, lengths, st.integers(1, 40), st.integers(1, 70), st.integers(1, 30))
def test_a_nested_set_lies_within_every_larger_one(start, length, base, count, more):
    small, large = (Sampler("nested", n, base).times(start, start + length) for n in (count, count + more))
    assert set(small) < set(large)
    assert len(set(small)) == count
    assert small == sorted(small)
    assert start < large[0] < large[-1] < start + length


@quick
@given(starts, lengths, st.integers(1, 64))
def test_nested_at_its_base_is_uniform(start, length, base):
    assert Sampler("nested", base, base).times(start, start + length) == Sampler(count=base).times(
        start, start + length
    )


@pytest.mark.parametrize("base", [1, 2, 4, 8, 15, 16, 32])
def test_every_nested_set_is_well_spread(base):
    for count in range(1, 70):
        times = np.array(Sampler("nested", count, base).times(0, 1))
        # A uniform set leaves no moment further than 0.5 / count from a frame, and has half its frames in each half.
        furthest = max(times[0], 1 - times[-1], np.diff(times).max(initial=0) / 2)
        assert furthest <= 1.1 / count
        assert abs((times < 0.5).sum() - (times > 0.5).sum()) <= 2 + count / 10


def test_the_nested_order_at_the_default_base_is_the_one_in_the_manual():
    parts = [[int(time) + 1 for time in Sampler("nested", count).times(0, 15)] for count in (1, 2, 4, 8)]
    assert parts == [[8], [8, 13], [3, 8, 10, 13], [1, 3, 5, 6, 8, 10, 13, 15]]


@pytest.mark.parametrize(
    "fields",
    [
        *({"count": count} for count in (-1, MAX_FRAMES + 1, 2.5)),
        *({"fps": fps} for fps in (0, -1, math.nan, math.inf)),
        {"base": 0},
        {"kind": "random"},
    ],
)
def test_bad_settings_are_refused_at_once(fields):
    with pytest.raises(FrameError):
        Sampler(**fields)


def test_a_window_that_ends_before_it_starts_is_refused():
    with pytest.raises(FrameError):
        Sampler().times(2, 1)
