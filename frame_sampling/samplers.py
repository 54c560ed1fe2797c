"""Which moments of a window to look at."""

import math
from collections import Counter
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import islice
from numbers import Integral
from typing import Literal, get_args

import numpy as np

from frame_sampling.playlist import Playlist
from frame_sampling.records import FrameError, Sample, Window
from frame_sampling.source import MAX_FRAMES, TOLERANCE, Source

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
        if isinstance(source, Playlist) and self.count and len(parts := source.parts(window)) > 1:
            if self.kind == "authors":  # That rule takes the frame at a window's end, which is the next video's.
                parts = [Window(part.start, part.end - 2 * TOLERANCE) for part in parts]
            shares = zip(self._shared_among(parts), parts, strict=True)
            return [time for sampler, part in shares for time in sampler._pick_within(source, part)]
        return self._pick_within(source, window)

    def _shared_among(self, parts: list[Window]) -> list["Sampler"]:
        """A sampler for each video of a playlist. They get equal shares of a count, however long each is."""
        total = self.max_frames if self.kind == "rate" else self.count
        if total < len(parts):
            raise FrameError(f"{len(parts)} videos need at least {len(parts)} frames, not {total}")
        if self.kind == "rate":
            wanted = [self.count_at_rate(part.start, part.end) for part in parts]
            return [replace(self, max_frames=share) for share in _shares(total, wanted)]
        unlimited = [MAX_FRAMES] * len(parts)
        shares = zip(_shares(total, unlimited), _shares(self.base, unlimited), strict=True)
        return [replace(self, count=count, base=max(1, base)) for count, base in shares]

    def _pick_within(self, source: Source, window: Window) -> list[float]:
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


def _shares(total: int, limits: list[int]) -> list[int]:
    """Deal out `total` one at a time, in turn, to those that are still under their limit."""
    turns = (place for dealt in range(max(limits)) for place, limit in enumerate(limits) if dealt < limit)
    counts = Counter(islice(turns, total))
    return [counts[place] for place in range(len(limits))]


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
