"""A view as the bytes that servers take. Each is encoded once, so a clip's requests share their prefix exactly."""

import io
import threading
from functools import lru_cache

from frame_sampling import FrameError, clip_times, encode_clip
from hsri_eval.errors import ItemFailure
from hsri_eval.records import View
from hsri_eval.settings import VIDEO_FRAMES

JPEG_QUALITY = 95
_encoding = threading.Lock()


def encode_view(view: View | None) -> list[tuple[str, bytes]]:
    """Pairs of media type and content."""
    if view is None:
        return []
    with _encoding:
        return _encode(view)


def clip_frames(view: View | None) -> int | None:
    """How many frames the view's raw clip has."""
    return len(clip_times(view.video, view.window, VIDEO_FRAMES)) - 1 if view and view.video else None


@lru_cache(maxsize=16)
def _encode(view: View) -> list[tuple[str, bytes]]:
    if view.video:
        try:
            return [("video/mp4", encode_clip(view.video, view.window, VIDEO_FRAMES))]
        except FrameError as error:
            raise ItemFailure("footage", str(error)) from None
    parts = []
    for picture in view.pictures:
        content = io.BytesIO()
        picture.image.save(content, "JPEG", quality=JPEG_QUALITY)
        parts.append(("image/jpeg", content.getvalue()))
    return parts
