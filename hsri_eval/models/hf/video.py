"""Find which frames of a raw clip a model is shown, and at what size, so that only those are decoded."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
from PIL import Image, ImageOps
from transformers.video_utils import VideoMetadata

from frame_sampling import FrameError, Source
from hsri_eval.errors import InputError, ItemFailure
from hsri_eval.models.fitting import LEAST_SIDE, Size, fit
from hsri_eval.records import Video
from hsri_eval.settings.parts import ViewSettings

VIDEO_FPS = 2.0
"""The rate for a video processor that has none of its own, and would take every frame."""
RULES = ("fps", "num_frames")
"""The processor's arguments that choose frames."""
SIZES = ("size", "min_pixels", "max_pixels", "cap_pixels_per_frame", "max_video_tokens", "do_resize")
"""The processor's arguments that choose the frames' size."""
MOST_TOKENS_A_GROUP = 768
"""However large the budget, qwen-vl-utils gives a pair of frames no more than this."""
_LEAST_SIZE = (LEAST_SIDE, LEAST_SIDE)


@dataclass(frozen=True)
class Picked:
    """The chosen frames. `indices` count from the window's start at the source's rate, out of `total` frames."""

    video: Video
    indices: list[int]
    total: int
    thinned_from: int | None = None
    shrunk_to: Size | None = None
    most_tokens: int | None = None
    """Under a budget, the most that this clip can cost, or a shorter one from the same source."""
    processing: Mapping[str, Any] = field(default_factory=dict)
    """The arguments that the processor needs for these frames."""

    @property
    def source(self) -> Source:
        return self.video.source.sized(self.shrunk_to) if self.shrunk_to else self.video.source

    @property
    def times(self) -> list[float]:
        window = self.video.window
        return [min(window.start + index / self.video.source.fps, window.end) for index in self.indices]

    def metadata(self) -> dict[str, Any]:
        """The metadata from which the processor computes each frame's time, under both transformers and vLLM."""
        return _metadata(self.video, self.total) | {"frames_indices": list(self.indices)}

    def for_reply(self) -> dict[str, Any]:
        return {
            "frames": tuple(round(time, 6) for time in self.times),
            "clip_frames": len(self.indices),
            "thinned_from": self.thinned_from,
            "shrunk_to": self.shrunk_to,
        }

    def read(self) -> list[Image.Image]:
        """Decode the frames. A video needs one size, so any frame of another size is padded to that of the first."""
        try:
            images = [frame.image for frame in self.source.read(self.times)]
        except FrameError as error:
            raise ItemFailure("footage", str(error)) from None
        size = self.source.frame_size if self.video.tokens else images[0].size
        return [image if image.size == size else ImageOps.pad(image, size) for image in images]


def token_side(processor: Any) -> int | None:
    """The side in pixels of one token, for an image or video processor that merges patches as Qwen's do."""
    patch, merged = (getattr(processor, name, None) for name in ("patch_size", "merge_size"))
    return patch * merged if isinstance(patch, int) and isinstance(merged, int) else None


class FramePicker:
    """`count_tokens` gives the processor's own count for a video with this size and this many frames."""

    def __init__(self, processor: Any, arguments: Mapping[str, Any], count_tokens: Callable[[Size, int], int]) -> None:
        self._processor, self._arguments, self._count_tokens = processor, arguments, count_tokens
        self.group: int = getattr(processor, "temporal_patch_size", None) or 1
        """How many frames in a row share their tokens."""
        self._grid = token_side(processor)

    def check(self, view: ViewSettings) -> None:
        given = {*self._arguments, *self._arguments.get("videos_kwargs", ())}
        if view.fps and (rules := given.intersection(RULES)):
            raise InputError(f"Give --fps or {min(rules)} in --processor-args, not both.")
        if not view.clip_tokens:
            return
        if self._grid and (sizes := given.intersection(SIZES)):
            raise InputError(f"Give --clip-tokens or {min(sizes)} in --processor-args, not both.")
        if view.clip_tokens < (least := self._group_tokens(_LEAST_SIZE) + self._tokens_beside_frames()):
            raise InputError(f"--clip-tokens {view.clip_tokens} is too few: the model's least video costs {least}.")

    def pick(self, video: Video) -> Picked:
        total, wanted, spread = self._at_rate(video, video.fps) if video.fps else self._by_own_rule(video)
        count = min(wanted, self._in_whole_groups(video.max_frames))
        shrunk_to = most_tokens = None
        if video.tokens:
            count, shrunk_to, most_tokens = self._within_budget(video.source, count, video.tokens)
        indices = spread(count)
        # Repeat the last frame to fill its group. Processors that pair frames refuse a single frame, and their versions
        # disagree on an odd count.
        indices += indices[-1:] * (-len(indices) % self.group)
        thinned_from = wanted if count < wanted else None
        return Picked(video, indices, total, thinned_from, shrunk_to, most_tokens, self._processing(video))

    def _at_rate(self, video: Video, rate: float) -> tuple[int, int, Callable[[int], list[int]]]:
        """The window's count of frames, the count at this rate, and a way to choose so many. As in qwen-vl-utils."""
        fps = video.source.fps
        total = max(1, math.ceil(round((video.window.end - video.window.start) * fps, 6)))
        least = getattr(self._processor, "min_frames", None) or 1
        wanted = self._in_whole_groups(min(total, max(least, math.floor(total / fps * rate))))
        return total, wanted, lambda count: np.linspace(0, total - 1, count).round().astype(int).tolist()

    def _by_own_rule(self, video: Video) -> tuple[int, int, Callable[[int], list[int]]]:
        fps = video.source.fps
        # Processors that pair frames need a few to choose from, however short the window.
        total = max(4, math.ceil((video.window.end - video.window.start) * fps))
        rule = {name: self._arguments[name] for name in RULES if name in self._arguments}
        if not rule and not any(getattr(self._processor, name, None) for name in RULES):
            rule = {"fps": max(VIDEO_FPS, 1.001 * fps / total)}
        metadata = VideoMetadata(**_metadata(video, total))
        indices = [int(index) for index in self._processor.sample_frames(metadata=metadata, **rule)] or [0]
        return total, len(indices), partial(_thinned, indices)

    def _in_whole_groups(self, count: int) -> int:
        return count // self.group * self.group or count

    def _within_budget(self, source: Source, count: int, budget: int) -> tuple[int, Size | None, int]:
        """How many frames fit, their size if they must shrink, and the most that they could have cost."""
        try:
            size = source.frame_size
        except FrameError as error:
            raise ItemFailure("footage", str(error)) from None
        groups, budget = math.ceil(count / self.group), budget - self._tokens_beside_frames()
        most = min(budget, groups * self._group_tokens(size), groups * MOST_TOKENS_A_GROUP if self._grid else budget)
        fitted = fit(groups, size, most, self._group_tokens, grid=self._grid, may_thin=True)
        if fitted is None:
            raise ItemFailure("prompt too long", f"not one frame of {source.name} fits; raise --clip-tokens")
        return min(count, fitted.count * self.group), None if fitted.size == size else fitted.size, most

    def _group_tokens(self, size: Size) -> int:
        if self._grid:
            return math.prod(max(1, round(side / self._grid)) for side in size)
        return self._count_tokens(size, 2 * self.group) - self._count_tokens(size, self.group)

    def _tokens_beside_frames(self) -> int:
        """What a video costs once, such as the token that ends LLaVA-OneVision's."""
        return 0 if self._grid else self._count_tokens(_LEAST_SIZE, self.group) - self._group_tokens(_LEAST_SIZE)

    def _processing(self, video: Video) -> dict[str, Any]:
        """Under a budget, lift the processor's own limits on size, or it would resize the frames once more."""
        if not (video.tokens and self._grid):
            return {}
        pixels = self._grid**2
        most = max(video.tokens * pixels * self.group, self._processor.size["longest_edge"])
        return {"size": {"shortest_edge": pixels, "longest_edge": most}}


def _thinned(indices: list[int], count: int) -> list[int]:
    return [indices[len(indices) * part // count] for part in range(count)]


def _metadata(video: Video, total: int) -> dict[str, Any]:
    return {"total_num_frames": total, "fps": video.source.fps, "duration": video.window.end - video.window.start}
