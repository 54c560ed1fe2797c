"""Encode a window as a separate video file, for models that take raw video."""

import tempfile
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path

from frame_sampling.records import Frame, FrameError, Window
from frame_sampling.source import MAX_FRAMES, Source

_PIXELS_AT_ONCE = 64_000_000


def clip_times(source: Source, window: Window, max_frames: int | None = None) -> list[float]:
    """The start time of each frame of a raw clip, followed by the clip's end time.

    A window with more than `max_frames` frames gets that many, evenly spaced.
    """
    window = source.window(window.start, window.end)
    times = source._clip_times(window)
    if max_frames is None or len(times) - 1 <= max_frames:
        return times
    return [window.start + (window.end - window.start) * part / max_frames for part in range(max_frames + 1)]


def encode_clip(source: Source, window: Window, max_frames: int | None = None) -> bytes:
    """A silent H.264 MP4 of the window, which starts at time 0 and has at most `max_frames` frames.

    The clip is re-encoded. A stream copy would start at a keyframe, with hidden frames that some readers return.
    """
    from av import FFmpegError

    from frame_sampling.mp4 import TICKS_A_SECOND, write_mp4

    times = clip_times(source, window, max_frames)
    # Video readers assume that frame n is at n / fps, so a thinned clip must state its lower rate.
    fps = max_frames / (times[-1] - times[0]) if max_frames and len(times) - 1 == max_frames else source.fps
    ticks = [round((time - window.start) * TICKS_A_SECOND) for time in times]
    ticks[-1] = max(ticks[-1], 1)
    # A frame that would last less than a tick is left out.
    shown = [(time, tick, end) for time, (tick, end) in zip(times, pairwise(ticks), strict=False) if end > tick]
    lengths = {tick: end - tick for _, tick, end in shown}
    try:
        with tempfile.TemporaryDirectory() as folder:
            # A real file, because moving the index to the front reads the output back.
            path = Path(folder) / "clip.mp4"
            write_mp4(path, _frames(source, [time for time, _, _ in shown]), lengths, fps)
            return path.read_bytes()
    except (FFmpegError, OSError) as error:
        raise FrameError(f"{source.name}: cannot encode {window.start:g} s to {window.end:g} s: {error}") from error


def _frames(source: Source, times: Sequence[float]) -> Iterator[Frame]:
    """Read in batches, so that a long clip needs no more memory than a short one."""
    (first,) = source.read(times[:1])
    yield first
    batch = max(1, min(MAX_FRAMES, _PIXELS_AT_ONCE // (first.image.width * first.image.height)))
    for offset in range(1, len(times), batch):
        yield from source.read(times[offset : offset + batch])
