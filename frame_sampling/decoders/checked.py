"""Check the frames of decord or OpenCV against those of PyAV.

After a damaged packet or a missed seek, both libraries return a patched or a neighbouring frame with no error.
"""

import threading
from collections.abc import Sequence
from typing import Protocol

import numpy as np
from PIL import Image

from frame_sampling.decoders.pyav import PyAVDecoder
from frame_sampling.geometry import MAX_SIDE, Geometry, Scaling
from frame_sampling.probe import Probe
from frame_sampling.records import FrameError
from frame_sampling.timeline import Timeline

_FRAMES_AT_ONCE = 16
# Libraries convert colour slightly differently, so we compare the mean of each block, on a scale of 0 to 255.
_BLOCK = 16
_ALLOWED_DIFFERENCE = 12


class Reader(Protocol):
    def stored_image(self, index: int) -> Image.Image:
        """The frame at this index of the timeline, in RGB, neither scaled nor rotated."""

    def close(self) -> None: ...


def decoder_error(decoder: str, probe: Probe, reason: str) -> FrameError:
    return FrameError(f"{probe.path}: {decoder} {reason}; use the pyav decoder for this file")


class CheckedDecoder:
    def __init__(self, name: str, reader: Reader, probe: Probe, timeline: Timeline, geometry: Geometry) -> None:
        self._name = name
        self._reader = reader
        self._probe = probe
        self._starts = timeline.starts
        self._geometry = geometry
        self._as_stored = Geometry(geometry.name, MAX_SIDE)
        self._reference = PyAVDecoder(probe, timeline, self._as_stored)
        self._lock = threading.Lock()  # The reader has one position in the file.

    def images(self, indices: Sequence[int], scaling: Scaling) -> list[Image.Image]:
        with self._lock:
            return self._checked_images(indices, scaling)

    def close(self) -> None:
        with self._lock:
            self._reader.close()
            self._reference.close()

    def _checked_images(self, indices: Sequence[int], scaling: Scaling) -> list[Image.Image]:
        images = []
        for offset in range(0, len(indices), _FRAMES_AT_ONCE):
            batch = indices[offset : offset + _FRAMES_AT_ONCE]
            for index, expected in zip(batch, self._reference.images(batch, Scaling()), strict=True):
                image = self._reader.stored_image(index)
                if not _alike(self._as_stored.show(image), expected):
                    time = self._starts[index]
                    raise decoder_error(self._name, self._probe, f"gave the wrong picture at {time:.2f} s")
                images.append(scaling.apply(self._geometry.show(image)))
        return images


def _alike(image: Image.Image, expected: Image.Image) -> bool:
    if image.size != expected.size:
        return False
    blocks = max(1, image.width // _BLOCK), max(1, image.height // _BLOCK)
    ours, theirs = (np.asarray(each.resize(blocks, Image.Resampling.BOX), np.int16) for each in (image, expected))
    return bool(np.abs(ours - theirs).max() <= _ALLOWED_DIFFERENCE)
