"""A recording that is kept as image files, perhaps only one for each second."""

import math
import re
from collections.abc import Iterable, Sequence
from functools import partial
from itertools import groupby, pairwise
from pathlib import Path
from typing import BinaryIO

import numpy as np
from PIL import Image, ImageOps

from frame_sampling.geometry import MAX_SIDE, Geometry
from frame_sampling.png import StoredPng, plain_size
from frame_sampling.records import FrameError, Window
from frame_sampling.source import TOLERANCE, Source

IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".webp", ".bmp", ".tif", ".tiff")
NUMBERED_PNG = re.compile(r"([0-9]+)\.png", re.IGNORECASE)


class FrameFolder(Source):
    """Pairs of (seconds, image file). The disk is not touched until `read`.

    A frame stays on screen until the next. The last stays as long as the longest gap between two frames, but at most
    twice the median gap, so that one hole in a recording does not stretch its end. A lone frame lasts 1 / `fps`.
    """

    def __init__(
        self, frames: Sequence[tuple[float, Path]], *, name: str, fps: float = 15.0, max_side: int | None = None
    ) -> None:
        _check_rate(name, fps)
        if not frames:
            raise FrameError(f"{name}: has no frames")
        # Making a path, or hashing one, would take most of the time to open a recording.
        given = sorted((time, path if isinstance(path, Path) else Path(path)) for time, path in frames)
        ordered = [frame for frame, _ in groupby(given)]
        for time, path in ordered:
            if not 0 <= time < math.inf:
                raise FrameError(f"{name}: {path} cannot come on screen at {time:g} s")
        for (time, path), (next_time, next_path) in pairwise(ordered):
            if next_time - time < TOLERANCE:
                raise FrameError(f"{name}: {path} and {next_path} are both the frame at {time:g} s; remove one")
        starts = np.array([time for time, _ in ordered], dtype=np.float64)
        gaps = np.diff(starts)
        last_stays = min(gaps.max(), 2 * np.median(gaps)) if len(gaps) else 1 / fps
        super().__init__(name, starts, float(starts[-1] + last_stays), fps)
        self._paths = [path for _, path in ordered]
        self._geometry = Geometry(name, max_side)
        self._first_size: tuple[int, int] | None = None

    def files(self, times: Iterable[float]) -> list[Path]:
        """The distinct files that `read(times)` would open, in order of time."""
        return list(dict.fromkeys(self._paths[index] for index in sorted(self._indices(times))))

    def stored_png(self, time: float) -> StoredPng | None:
        if type(self).read is not FrameFolder.read or type(self)._images is not FrameFolder._images:
            return None  # The subclass may change the frames, for example to blur faces.
        [index] = self._indices([time])
        path = self._paths[index]
        size = plain_size(path, self._geometry.max_side or MAX_SIDE)
        if size is None or self._scaling.size_of(size) != size:
            return None
        return StoredPng(path, size, partial(self._load, path))

    def close(self) -> None:
        """Nothing stays open between reads."""

    def _images(self, indices: Sequence[int]) -> list[Image.Image]:
        return [self._scaling.apply(self._geometry.show(self._load(self._paths[index]))) for index in indices]

    def _unscaled_size(self) -> tuple[int, int]:
        if self._first_size is None:
            self.fetch([0.0])
            # Any other file may say anywhere in it that it is rotated, so it is decoded.
            self._first_size = plain_size(self._paths[0], MAX_SIDE) or self._load(self._paths[0]).size
        return self._geometry.upright_size(*self._first_size)

    def _load(self, path: Path) -> Image.Image:
        return read_picture(path, f"{self.name}: cannot read the frame {path}")

    def _clip_times(self, window: Window) -> list[float]:
        # Frames are repeated at the nominal rate, as servers take a clip's n-th frame to be at n / rate.
        count = max(1, round((window.end - window.start) * self.fps))
        return [window.start + tick / self.fps for tick in range(count + 1)]


def read_picture(file: Path | BinaryIO, failure: str, background: str = "black") -> Image.Image:
    """An image file as an upright RGB picture. `failure` begins the error if it cannot be read.

    The colour under a transparent pixel is whatever its editor left there, so `background` takes its place. A player
    shows black.
    """
    try:
        with Image.open(file) as stored:
            ImageOps.exif_transpose(stored, in_place=True)
            image: Image.Image = stored
            if image.mode.startswith("I"):
                # Pillow would clip 16-bit grey to white rather than scale it.
                image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
            if image.has_transparency_data:
                image = Image.alpha_composite(Image.new("RGBA", image.size, background), image.convert("RGBA"))
            return image if image.mode == "RGB" else image.convert("RGB")
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        raise FrameError(f"{failure}: {error}") from error


def open_folder(folder: Path, framerate: float, max_side: int | None) -> FrameFolder:
    """A folder of `NNNN.png` files, each on screen from NNNN / `framerate` seconds."""
    _check_rate(str(folder), framerate)
    numbered = [(int(match[1]), path) for path in folder.iterdir() if (match := NUMBERED_PNG.fullmatch(path.name))]
    if not numbered:
        raise FrameError(f"{folder}: holds no frames named by their number, such as 0015.png")
    frames = [(number / framerate, path) for number, path in numbered]
    return FrameFolder(frames, name=str(folder), fps=framerate, max_side=max_side)


def _check_rate(name: str, fps: float) -> None:
    if not 0 < fps < math.inf:
        raise FrameError(f"{name}: the frame rate must be above 0, not {fps!r}")
