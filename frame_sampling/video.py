"""A video file as a source. Times come from its timeline, and images from the chosen decoder."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image

from frame_sampling.decoders import open_decoder
from frame_sampling.edits import splice
from frame_sampling.geometry import Geometry
from frame_sampling.probe import probe_video
from frame_sampling.records import FrameError, Window
from frame_sampling.source import TOLERANCE, Source
from frame_sampling.timeline import read_timeline


class VideoFile(Source):
    def __init__(self, path: Path, decoder: str, max_side: int | None) -> None:
        geometry = Geometry(str(path), max_side)
        # The file is opened again later, and FFmpeg would take the start of "take:1.mp4" for a protocol.
        probe = probe_video(path.absolute())
        geometry = replace(geometry, pixel_aspect=probe.pixel_aspect, orientation=probe.orientation)
        self._size = geometry.upright_size(*probe.size)  # Refuses an oversized picture before the whole file is read.
        timeline = read_timeline(probe)
        starts, self._stored, duration = timeline.starts, np.arange(len(timeline.starts)), timeline.duration
        if probe.pieces:
            if timeline.truncated_at is not None:
                raise FrameError(f"{path}: the file is truncated; copy or download it again")
            starts, self._stored, duration = splice(path, probe.pieces, starts, duration)
        super().__init__(str(path), starts, duration, timeline.fps)
        self._truncated_at = timeline.truncated_at
        self._decoder = open_decoder(decoder, probe, timeline, geometry)

    def close(self) -> None:
        self._decoder.close()

    def _check_time(self, time: float) -> None:
        super()._check_time(time)
        if self._truncated_at is not None and time > self._truncated_at + TOLERANCE:
            raise FrameError(
                f"{self.name}: the file is truncated or damaged: it holds {max(0, self._truncated_at):.2f} s "
                f"of {self.duration:.2f} s, and no frame for {time:.2f} s; copy or download it again"
            )

    def _images(self, indices: Sequence[int]) -> list[Image.Image]:
        stored, places = np.unique(self._stored[list(indices)], return_inverse=True)
        images = self._decoder.images(stored.tolist(), self._scaling)
        return [images[place] for place in places]

    def _unscaled_size(self) -> tuple[int, int]:
        return self._size

    def _clip_times(self, window: Window) -> list[float]:
        self._check_time(window.end)
        changes = self._starts[1:]
        inside = changes[(changes > window.start + TOLERANCE) & (changes < window.end - TOLERANCE)]
        end = window.end if window.end > window.start else window.start + 1 / self.fps
        return [window.start, *inside.tolist(), end]
