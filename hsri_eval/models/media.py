"""Pictures and video as the bytes that servers take. Each is encoded once, so a clip's requests share them exactly."""

import io
import threading
from functools import lru_cache

from frame_sampling import FrameError, clip_times, encode_clip
from hsri_eval.errors import ItemFailure
from hsri_eval.records import Picture, Video, View
from hsri_eval.spec.parts import VIDEO_FRAMES

JPEG_QUALITY = 95
_encoding = threading.Lock()


def encode(part: Picture | Video) -> tuple[str, bytes]:
    """Its media type and its content."""
    with _encoding:
        return ("video/mp4", _mp4(part)) if isinstance(part, Video) else ("image/jpeg", _jpeg(part))


def clip_frames(view: View | None) -> int | None:
    """How many frames the view's raw clip has."""
    return len(clip_times(view.video, view.window, VIDEO_FRAMES)) - 1 if view and view.video else None


@lru_cache(maxsize=16)
def _mp4(video: Video) -> bytes:
    try:
        return encode_clip(video.source, video.window, VIDEO_FRAMES)
    except FrameError as error:
        raise ItemFailure("footage", str(error)) from None


@lru_cache(maxsize=256)
def _jpeg(picture: Picture) -> bytes:
    content = io.BytesIO()
    picture.image.save(content, "JPEG", quality=JPEG_QUALITY)
    return content.getvalue()
