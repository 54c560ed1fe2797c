"""What video files and frame folders have in common: a frame is on screen from its own time until the next one's."""

import copy
import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Self

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from frame_sampling.geometry import MAX_SIDE, Scaling, check_longest_side, is_side
from frame_sampling.png import StoredPng
from frame_sampling.records import Frame, FrameError, Window

MAX_FRAMES = 2048
# Far below any frame's length, and far above rounding error: 0.12 - 0.04 must find the frame that starts at 0.08.
TOLERANCE = 1e-6


class Source(ABC):
    """Frames by time. One source may be used from several threads.

    `duration` is the second at which the last frame leaves the screen, and `fps` is the nominal rate.
    """

    _scaling = Scaling()

    def __init__(self, name: str, starts: NDArray[np.float64], duration: float, fps: float) -> None:
        self.name = name
        self.duration = duration
        self.fps = fps
        self._starts = starts

    def within(self, max_side: int | None) -> Self:
        """The same source, with any frame that is larger scaled down to this longest side."""
        check_longest_side(self.name, max_side)
        scaling = Scaling(max_side=max_side)
        if self._scaling.size:
            scaling = replace(scaling, size=scaling.limited(self._scaling.size))
        return self._scaled_by(scaling)

    def sized(self, size: tuple[int, int]) -> Self:
        """The same source, with every upright frame scaled to exactly this width and height.

        FFmpeg scales a video's frames as it converts their colours, in a fraction of the time that `within` takes.
        A frame that already has this size keeps its pixels.
        """
        width, height = size
        if not (is_side(width) and is_side(height)):
            raise FrameError(f"{self.name}: each side must be from 1 to {MAX_SIDE} pixels, not {width!r}x{height!r}")
        return self._scaled_by(replace(self._scaling, size=(width, height)))

    @property
    def frame_size(self) -> tuple[int, int]:
        """The width and height of the frames that `read` gives. If their size varies, this is the first frame's."""
        return self._scaling.size or self._scaling.limited(self._unscaled_size())

    def window(self, start: float = 0.0, end: float | None = None) -> Window:
        """Check a window, and cut it at the end of the source."""
        if not 0 <= start < math.inf:
            raise FrameError(f"{self.name}: a window cannot start at {start:g} s")
        if end is not None and not end >= start:
            raise FrameError(f"{self.name}: the window ends at {end:g} s, before it starts at {start:g} s")
        if start >= self.duration:
            raise FrameError(f"{self.name}: the window starts at {start:g} s, past the end at {self.duration:g} s")
        if end is None:
            return Window(start, self.duration)
        return Window(start, min(end, self.duration), cut=end > self.duration + TOLERANCE)

    def window_near(self, start: float, end: float, margin: float) -> Window | None:
        """The part of a window whose frames start within `margin` seconds of it, or None if no frame does.

        Across a hole in a recording, or past its end, the method `window` would show a frame from long before.
        """
        first = int(np.searchsorted(self._starts, start - margin - TOLERANCE))
        if first == len(self._starts) or self._starts[first] > end + margin + TOLERANCE:
            self._check_time(min(max(0.0, start), self.duration))  # A file that is cut short is damaged, not empty.
            return None
        if start >= self.duration:
            return Window(float(self._starts[-1]), self.duration, cut=True)
        shows_a_far_frame = first > 0 and self._starts[first] > start
        start = float(self._starts[first]) if shows_a_far_frame else max(0.0, start)
        return self.window(start, max(start, end))

    def frame_times(self, start: float, end: float) -> list[float]:
        """The times of the frames whose numbers, at the nominal rate, are within a window."""
        numbers = np.round(self._starts * self.fps, 6)
        return [float(time) for time in self._starts[(start * self.fps <= numbers) & (numbers <= end * self.fps)]]

    def start_times(self, times: Iterable[float]) -> list[float]:
        """The times of the frames that `read(times)` would give. This decodes and downloads nothing."""
        return [float(self._starts[index]) for index in self._indices(times)]

    def read(self, times: Iterable[float]) -> list[Frame]:
        """The frame on screen at each time, in the order asked. A time before the first frame gets the first frame."""
        indices = self._indices(times := list(times))
        distinct = sorted(set(indices))
        if len(distinct) > MAX_FRAMES:
            raise FrameError(f"{self.name}: {len(distinct)} frames at once is past the limit of {MAX_FRAMES}")
        self.fetch(times)
        images = dict(zip(distinct, self._images(distinct), strict=True))
        frames = {index: Frame(float(self._starts[index]), image) for index, image in images.items()}
        return [frames[index] for index in indices]

    def stored_png(self, time: float) -> StoredPng | None:
        """The file that holds exactly the frame that `read` gives for this time, if one does. This decodes nothing."""
        return None

    def fetch(self, times: Iterable[float]) -> None:  # noqa: B027
        """Download the files for these times in one batch. Only a subclass with remote files has anything to do."""

    @abstractmethod
    def close(self) -> None:
        """Release any open file."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _scaled_by(self, scaling: Scaling) -> Self:
        scaled = copy.copy(self)
        scaled._scaling = scaling
        return scaled

    def _indices(self, times: Iterable[float]) -> list[int]:
        asked = np.fromiter(times, dtype=np.float64)
        for time in asked:
            self._check_time(time)
        return [max(0, int(after) - 1) for after in np.searchsorted(self._starts, asked + TOLERANCE, side="right")]

    def _check_time(self, time: float) -> None:
        if not 0 <= time <= self.duration + TOLERANCE:
            raise FrameError(f"{self.name}: there is no frame at {time:g} s; it runs from 0 to {self.duration:g} s")

    @abstractmethod
    def _images(self, indices: Sequence[int]) -> list[Image.Image]:
        """The images of these frames, each scaled as it arrives. The indices are distinct and in ascending order."""

    @abstractmethod
    def _unscaled_size(self) -> tuple[int, int]:
        """The size of the first frame, upright, before `within` or `sized` applies."""

    @abstractmethod
    def _clip_times(self, window: Window) -> list[float]:
        """The start time of each frame of a raw clip of this window, followed by the clip's end time."""
