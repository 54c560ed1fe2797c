"""Several recordings that are played one after another, as one source."""

from bisect import bisect_right
from collections.abc import Iterable, Sequence
from itertools import accumulate, groupby, pairwise

import numpy as np
from PIL import Image, ImageOps

from frame_sampling.records import FrameError, Window
from frame_sampling.source import TOLERANCE, Source


class Playlist(Source):
    """Each source starts when the previous one ends. A `Sampler` shares its frames among them, so that each is seen."""

    def __init__(self, sources: Sequence[Source]) -> None:
        if not sources:
            raise FrameError("a playlist needs at least one video")
        self._sources = tuple(sources)
        *self._offsets, duration = accumulate((source.duration for source in sources), initial=0.0)
        self._first_indices = [*accumulate((len(source._starts) for source in sources[:-1]), initial=0)]
        # A source's first frame is on screen from its start, even if its picture begins after its sound.
        starts = [
            np.concatenate(([0.0], source._starts[1:])) + offset
            for source, offset in zip(sources, self._offsets, strict=True)
        ]
        name = " + ".join(source.name for source in sources)
        super().__init__(name, np.concatenate(starts), duration, max(source.fps for source in sources))

    def part_at(self, time: float) -> int:
        """Which source is on screen at this time, counted from 0."""
        return max(0, bisect_right(self._offsets, time + TOLERANCE) - 1)

    def parts(self, window: Window) -> list[Window]:
        """The stretch of a window that each source fills. A source outside the window has none."""
        bounds = pairwise([*self._offsets, self.duration])
        parts = [Window(max(start, window.start), min(end, window.end)) for start, end in bounds]
        return [part for part in parts if part.start < part.end] or [window]

    def fetch(self, times: Iterable[float]) -> None:
        for part, part_times in groupby(sorted(times), key=self.part_at):
            self._sources[part].fetch(max(0.0, time - self._offsets[part]) for time in part_times)

    def close(self) -> None:
        for source in self._sources:
            source.close()

    def _check_time(self, time: float) -> None:
        super()._check_time(time)
        part = self.part_at(time)
        self._sources[part]._check_time(max(0.0, time - self._offsets[part]))

    def _images(self, indices: Sequence[int]) -> list[Image.Image]:
        size = self.frame_size if self._scaling.size else None
        images = []
        for part, part_indices in groupby(indices, key=lambda index: bisect_right(self._first_indices, index) - 1):
            source = self._sources[part]
            if max_side := max(size) if size else self._scaling.max_side:
                source = source.within(min(max_side, max(source.frame_size)))
            images += source._images([index - self._first_indices[part] for index in part_indices])
        # The sources can differ in shape, so one size for them all needs black bars.
        return [ImageOps.pad(image, size, Image.Resampling.BICUBIC) for image in images] if size else images

    def _unscaled_size(self) -> tuple[int, int]:
        """The largest source's size, so that a budget that holds frames of this size holds any of them."""
        return max((source.frame_size for source in self._sources), key=lambda size: size[0] * size[1])

    def _clip_times(self, window: Window) -> list[float]:
        # Frames are repeated at the nominal rate, as servers take a clip's n-th frame to be at n / rate.
        count = max(1, round((window.end - window.start) * self.fps))
        return [window.start + tick / self.fps for tick in range(count + 1)]
