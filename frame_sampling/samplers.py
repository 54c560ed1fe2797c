"""Which moments of a window to look at."""

import math
from dataclasses import dataclass
from functools import lru_cache
from numbers import Integral
from typing import Literal, get_args

import numpy as np

from frame_sampling.records import FrameError, Sample, Window
from frame_sampling.source import MAX_FRAMES, Source

Kind = Literal["uniform", "nested", "rate", "authors"]

_GOLDEN_RATIO = (math.sqrt(5) - 1) / 2


@dataclass(frozen=True)
class Sampler:
    """A rule that turns a window into times. A `count` of 0 gives no times, whatever the kind.

    - uniform: the centres of `count` equal parts.
    - nested: `count` times that include those of every smaller count, and are the uniform ones at `base`.
    - rate: the centres of parts that last 1 / `fps` seconds, or of `max_frames` equal parts if there would be more.
    - authors: the HSRI authors' rule. Of the window's n frames, every (n // `count`)th from the first, up to `count`.
    """

    kind: Kind = "uniform"
    count: int = 15
    base: int = 15
    fps: float = 1.0
    max_frames: int = MAX_FRAMES

    def __post_init__(self) -> None:
        if self.kind not in get_args(Kind):
            raise FrameError(f"there is no sampler {self.kind!r}; choose one of {', '.join(get_args(Kind))}")
        counts = ("frame count", self.count, 0), ("base count", self.base, 1), ("frame cap", self.max_frames, 1)
        for label, value, least in counts:
            if not (isinstance(value, Integral) and least <= value <= MAX_FRAMES):
                raise FrameError(f"the {label} must be a whole number from {least} to {MAX_FRAMES}, not {value!r}")
        if not 0 < self.fps < math.inf:
            raise FrameError(f"the sampling rate must be above 0 frames a second, not {self.fps!r}")

    def pick(self, source: Source, window: Window) -> list[float]:
        """The sorted times to look at in a window of a source."""
        if self.kind != "authors" or self.count == 0:
            return self.times(window.start, window.end)
        times = source.frame_times(window.start, window.end)
        return times[:: max(1, len(times) // self.count)][: self.count]

    def times(self, start: float, end: float) -> list[float]:
        """The sorted times to look at between `start` and `end`."""
        if not -math.inf < start <= end < math.inf:
            raise FrameError(f"cannot sample from {start:g} s to {end:g} s: that is not a window")
        if self.count == 0:
            return []
        if self.kind == "authors":
            raise FrameError("the authors' sampler counts a source's frames, so use `pick`")
        if self.kind == "rate":
            return self._at_rate(start, end)
        if self.kind == "nested":
            parts, places = self.base, _nested_places(self.base, self.count)
        else:
            parts, places = self.count, tuple(part + 0.5 for part in range(self.count))
        return [start + (end - start) * place / parts for place in places]

    def count_at_rate(self, start: float, end: float) -> int:
        """How many frames the rate gives, before any thinning."""
        return max(1, math.ceil(round((end - start) * self.fps - 0.5, 9)))

    def _at_rate(self, start: float, end: float) -> list[float]:
        count = self.count_at_rate(start, end)
        if count > self.max_frames:
            return Sampler(count=self.max_frames).times(start, end)
        if round((end - start) * self.fps, 9) <= 0.5:
            return [(start + end) / 2]
        return [start + (period + 0.5) / self.fps for period in range(count)]


def sample(source: Source, start: float = 0.0, end: float | None = None, sampler: Sampler = Sampler()) -> Sample:
    """The frames that `sampler` picks from a window. A frame picked twice appears once."""
    window = source.window(start, end)
    try:
        times = sampler.pick(source, window)
    except FrameError as error:
        raise FrameError(f"{source.name}: {error}") from None
    return Sample(tuple({frame.time: frame for frame in source.read(times)}.values()), window)


@lru_cache(maxsize=256)
def _nested_places(base: int, count: int) -> tuple[float, ...]:
    """The first `count` points of one endless sequence in (0, `base`), sorted.

    Each new point goes where it most reduces the mean distance from any moment to its nearest point. The first `base`
    points are then moved to the nearest free centre of a part, so that together they are the uniform sample.
    """
    places = np.array([base // 2 + 0.5])
    while len(places) < count:
        bounds = np.concatenate(([0], places, [base]))
        gaps = np.diff(bounds)
        splits, gains = bounds[:-1] + gaps / 2, gaps**2 / 8
        # The gap at each end of the window has a point on one side only, so its best split and its gain differ.
        splits[0], splits[-1] = gaps[0] / 3, base - gaps[-1] / 3
        gains[[0, -1]] = gaps[[0, -1]] ** 2 / 3
        best = splits[np.isclose(gains, gains.max(), rtol=1e-6, atol=0)]
        # Taking equal gaps from left to right would crowd the start of the window.
        aim = base * (len(places) * _GOLDEN_RATIO % 1)
        place = best[np.abs(best - aim).argmin()]
        if len(places) < base:
            free = np.setdiff1d(np.arange(base) + 0.5, places, assume_unique=True)
            place = free[np.abs(free - place).argmin()]
        places = np.sort(np.append(places, place))
    return tuple(places.tolist())
