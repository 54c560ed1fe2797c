"""Pictures and video as the bytes that servers take. Each is encoded once, so a clip's requests share them exactly."""

import io
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, Literal, TypeVar
from weakref import WeakKeyDictionary

from PIL import Image
from pybase64 import b64encode_as_string

from frame_sampling import FrameError, StoredPng, clip_times, encode_clip
from hsri_eval.errors import ItemFailure
from hsri_eval.records import Picture, Video
from hsri_eval.settings.options import ImageFormat

JPEG_QUALITY = 95
VIDEOS_KEPT = 32
Pixels = Image.Image | StoredPng
Form = ImageFormat | Literal["lossless"]
"""With "lossless", a stored PNG goes as it is, and any other frame goes uncompressed, as a PPM file."""
_IMAGE_FILES: dict[Form, tuple[str, dict[str, Any]]] = {
    "jpeg": ("jpeg", {"quality": JPEG_QUALITY}),
    "png": ("png", {"compress_level": 1}),
    "lossless": ("ppm", {}),
}
T = TypeVar("T")


@dataclass
class _Encodings:
    """The cached encodings of one picture or video, by format."""

    lock: threading.Lock = field(default_factory=threading.Lock)
    made: dict[str, Any] = field(default_factory=dict)


_lock = threading.Lock()
_of_pictures: WeakKeyDictionary[Picture, _Encodings] = WeakKeyDictionary()


@lru_cache(VIDEOS_KEPT)
def _of_video(video: Video) -> _Encodings:
    return _Encodings()


def encode(part: Picture | Video, image_format: ImageFormat) -> tuple[str, bytes]:
    """The part's media type and its bytes."""
    return _once(part, image_format, lambda: _encode(part, image_format))


def data_url(part: Picture | Video, image_format: ImageFormat) -> str:
    return _once(part, f"{image_format} URL", lambda: _as_url(*_encode(part, image_format)))


def image_url(frame: Pixels, form: Form) -> str:
    return _as_url(*_encode_frame(frame, form))


def frames_url(frames: Sequence[Pixels], form: Form) -> str:
    """vLLM's form for a video that is a list of frames. It reads other image formats there, whatever the type says."""
    distinct = {id(frame): frame for frame in frames}
    encoded = {key: b64encode_as_string(_encode_frame(frame, form)[1]) for key, frame in distinct.items()}
    return ",".join(["data:video/jpeg;base64", *(encoded[id(frame)] for frame in frames)])


def _as_url(media_type: str, content: bytes) -> str:
    return f"data:{media_type};base64,{b64encode_as_string(content)}"


def about_clip(video: Video) -> dict[str, Any]:
    """What a reply records of a raw clip that is sent as a file."""
    whole = len(clip_times(video.source, video.window)) - 1
    return {"clip_frames": min(whole, video.max_frames), "thinned_from": whole if whole > video.max_frames else None}


def _once(part: Picture | Video, form: str, make: Callable[[], T]) -> T:
    with _lock:
        encodings = _of_video(part) if isinstance(part, Video) else _of_pictures.setdefault(part, _Encodings())
    with encodings.lock:
        if form not in encodings.made:
            encodings.made[form] = make()
        made: T = encodings.made[form]
        return made


def _encode(part: Picture | Video, image_format: ImageFormat) -> tuple[str, bytes]:
    if isinstance(part, Video):
        try:
            return "video/mp4", encode_clip(part.source, part.window, part.max_frames)
        except FrameError as error:
            raise ItemFailure("footage", str(error)) from None
    return _encode_frame(part.pixels, image_format)


def _encode_frame(frame: Pixels, form: Form) -> tuple[str, bytes]:
    if isinstance(frame, StoredPng) and form != "jpeg":
        try:
            return "image/png", frame.path.read_bytes()
        except OSError as error:
            raise ItemFailure("footage", f"cannot read the frame {frame.path}: {error}") from None
    name, options = _IMAGE_FILES[form]
    content = io.BytesIO()
    (frame.image if isinstance(frame, StoredPng) else frame).save(content, name, **options)
    return f"image/{name}", content.getvalue()
