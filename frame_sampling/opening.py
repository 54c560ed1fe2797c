"""Open a path as a video file or a frame folder."""

import os
from pathlib import Path

from frame_sampling.folder import open_folder
from frame_sampling.formats import DECODERS
from frame_sampling.records import FrameError
from frame_sampling.source import Source


def open_source(
    path: str | os.PathLike[str], *, decoder: str = "pyav", max_side: int | None = None, framerate: float = 15.0
) -> Source:
    """Open a video file, or a folder of `NNNN.png` files whose seconds are NNNN / `framerate`.

    Opening a video reads it through once without decoding it, so keep the source for all the windows of a file.
    """
    path = Path(path)
    if decoder not in DECODERS:
        raise FrameError(f"{path}: there is no decoder {decoder!r}; choose one of {', '.join(DECODERS)}")
    try:
        if path.is_dir():
            return open_folder(path, framerate, max_side)
        if not path.is_file():
            raise FrameError(f"{path}: there is no such video file or frame folder")
        if path.stat().st_size == 0:
            raise FrameError(f"{path}: the file is empty")
    except OSError as error:
        raise FrameError(f"{path}: cannot be opened: {error.strerror}") from error

    from frame_sampling.video import VideoFile  # FFmpeg is slow to load.

    return VideoFile(path, decoder, max_side)
