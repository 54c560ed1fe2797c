"""A video that was saved as a folder of numbered pictures, such as frame1.jpg or 00001.png."""

import math
import re
from collections import Counter
from itertools import pairwise
from pathlib import Path

from frame_sampling.folder import IMAGE_SUFFIXES, FrameFolder
from frame_sampling.records import FrameError

_LAST_NUMBER = re.compile(r"(.*?)([0-9]+)([^0-9]*)")


def series_files(folder: Path) -> dict[int, Path]:
    """A folder's pictures by their numbers, in order. Their names must differ in nothing but their last number."""
    try:
        paths = sorted(path for path in folder.iterdir() if path.suffix.lower() in IMAGE_SUFFIXES)
    except OSError as error:
        raise FrameError(f"{folder}: cannot be opened: {error.strerror}") from error
    files: dict[int, Path] = {}
    patterns: dict[tuple[str, str], str] = {}
    for path in paths:
        if path.name.startswith("."):
            continue
        if not (match := _LAST_NUMBER.fullmatch(path.stem)):
            raise FrameError(f"{folder}: {path.name} has no number, so it has no place among the frames; remove it")
        patterns.setdefault((match[1], match[3]), path.name)
        if len(patterns) > 1:
            first, second = patterns.values()
            raise FrameError(f"{folder}: {first} and {second} are not one series of numbered frames; keep only one")
        if (other := files.setdefault(int(match[2]), path)) != path:
            raise FrameError(f"{folder}: {other.name} and {path.name} have the same number; remove one")
    if not files:
        raise FrameError(f"{folder}: holds no numbered pictures, such as frame1.jpg")
    return dict(sorted(files.items()))


def open_series(folder: Path, *, fps: float | None = None, max_side: int | None = None) -> FrameFolder:
    """The pictures in the order of their numbers, `fps` of them a second, with the first at 0 s.

    Without `fps` each lasts a second, so the times give only the order.
    """
    files = series_files(folder)
    if fps is None:
        return FrameFolder([*enumerate(files.values())], name=str(folder), fps=1.0, max_side=max_side)
    if not 0 < fps < math.inf:
        raise FrameError(f"{folder}: the frame rate must be above 0, not {fps!r}")
    # A picture that is missing leaves a gap in time, and must not move the later ones forward.
    steps = Counter(after - before for before, after in pairwise(files))
    step = math.gcd(*steps) or 1
    if 2 * steps[step] < steps.total():
        raise FrameError(f"{folder}: its pictures are numbered unevenly, so they are not {fps:g} a second")
    first = min(files)
    frames = [((number - first) / step / fps, path) for number, path in files.items()]
    return FrameFolder(frames, name=str(folder), fps=fps, max_side=max_side)
