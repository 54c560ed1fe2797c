"""The frames of a raw clip that a model's video processor takes, so that only those are decoded."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from PIL import Image, ImageOps
from transformers.video_utils import VideoMetadata

from frame_sampling import FrameError
from hsri_eval.errors import ItemFailure
from hsri_eval.records import Video
from hsri_eval.settings.parts import VIDEO_FRAMES

VIDEO_FPS = 2.0
"""The rate for a video processor that has none of its own, and would take every frame."""
RULES = ("fps", "num_frames")
"""The processor's arguments that choose frames."""


@dataclass(frozen=True)
class Picked:
    """`indices` count from the window's start at the source's rate, and the window has `total` such frames."""

    video: Video
    indices: list[int]
    total: int

    @property
    def times(self) -> list[float]:
        window = self.video.window
        return [min(window.start + index / self.video.source.fps, window.end) for index in self.indices]

    def metadata(self) -> dict[str, Any]:
        """From which the processor works out each frame's time, under transformers and vLLM alike."""
        return _metadata(self.video, self.total) | {"frames_indices": list(self.indices)}

    def for_reply(self) -> dict[str, Any]:
        return {"frames": tuple(round(time, 6) for time in self.times), "clip_frames": len(self.indices)}

    def read(self) -> list[Image.Image]:
        """A video has one size, so where the picture's changes, it is fitted into the first frame's."""
        try:
            images = [frame.image for frame in self.video.source.read(self.times)]
        except FrameError as error:
            raise ItemFailure("footage", str(error)) from None
        return [image if image.size == images[0].size else ImageOps.pad(image, images[0].size) for image in images]


def pick(sampler: Any, arguments: Mapping[str, Any], video: Video) -> Picked:
    fps = video.source.fps
    # Processors that pair frames need a few to choose from, however short the window.
    total = max(4, math.ceil((video.window.end - video.window.start) * fps))
    rule = {name: arguments[name] for name in RULES if name in arguments}
    if not rule and not any(getattr(sampler, name, None) for name in RULES):
        rule = {"fps": max(VIDEO_FPS, 1.001 * fps / total)}
    metadata = VideoMetadata(**_metadata(video, total))
    indices = [int(index) for index in sampler.sample_frames(metadata=metadata, **rule)] or [0]
    if len(indices) > VIDEO_FRAMES:
        indices = [indices[len(indices) * part // VIDEO_FRAMES] for part in range(VIDEO_FRAMES)]
    # A processor that pairs frames refuses a lone one, and its versions size the frames of an odd count differently.
    group = getattr(sampler, "temporal_patch_size", None) or 1
    return Picked(video, indices + indices[-1:] * (-len(indices) % group), total)


def _metadata(video: Video, total: int) -> dict[str, Any]:
    return {"total_num_frames": total, "fps": video.source.fps, "duration": video.window.end - video.window.start}
