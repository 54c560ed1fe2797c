"""Encode a view for vLLM, and estimate the cache space that it needs there.

If transformers has the model's processor, that processor picks a raw clip's frames, so that `hf:` and `vllm:` see the
same ones. Any other model gets an MP4, from which vLLM picks.
"""

import math
import threading
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache
from typing import TYPE_CHECKING, Any
from uuid import uuid4
from weakref import WeakKeyDictionary

from cachetools import cached
from PIL import Image

from frame_sampling import FrameError, Source
from hsri_eval.errors import InputError, ItemFailure
from hsri_eval.files.digests import digest
from hsri_eval.models.base import Workload
from hsri_eval.models.checkpoint import Checkpoint
from hsri_eval.models.hf.tiling import GRIDS
from hsri_eval.models.media import Pixels, about_clip, data_url
from hsri_eval.models.parts import pictures_in
from hsri_eval.models.vllm.frames import FrameUrls, LateUrl
from hsri_eval.models.vllm.routing import CacheSpace
from hsri_eval.process.progress import log
from hsri_eval.records import Picture, Request, Video, View
from hsri_eval.settings.options import ImageFormat, VllmOptions

if TYPE_CHECKING:
    from hsri_eval.models.hf.chat import Chat

LEAST_BUDGET = 8192
"""The least token budget for one vLLM step, which is its default on an H100. Its encoder cache is at least as large."""
MOST_FOR_PICTURES = 16_384
_SHAPE_MARGIN = 1.1
_MARKS_A_FRAME = 6
"""The tokens that mark a frame and give its time, which a budget of tokens leaves out."""
_PIXELS_A_TOKEN = 28 * 28
_VALUES_A_PIXEL = 6
"""These two figures are Qwen2.5-VL's. They are the estimate for a model whose processor we cannot load."""


@dataclass(frozen=True, eq=False)
class MediaPart:
    """A picture or a video. vLLM keeps it under its `uuid`, so its `url` need be sent only once."""

    kind: str
    uuid: str
    url: LateUrl

    def part(self, *, with_data: bool) -> dict[str, Any]:
        return {"type": self.kind, self.kind: {"url": self.url()} if with_data else None, "uuid": self.uuid}


@dataclass(frozen=True)
class EncodedView:
    """`fields` are added to each request about the view, and `for_reply` is recorded in each reply."""

    media: dict[Picture | Video, MediaPart]
    space: CacheSpace
    fields: dict[str, Any] = field(default_factory=dict)
    for_reply: dict[str, Any] = field(default_factory=dict)


def load_chat(checkpoint: Checkpoint, options: VllmOptions) -> "Chat | None":
    """The model's processor, if transformers can show it pictures."""
    if not checkpoint.whole_config.get("vision_config"):
        return None
    from hsri_eval.models.hf.chat import Chat
    from hsri_eval.models.hf.loading import TransformersCheckpoint

    try:
        known = TransformersCheckpoint(checkpoint.base, checkpoint.commit)
        chat = Chat(known.load_processor(), options.processor_args)
    except InputError as error:
        log.debug("Only vLLM knows this model's processor. %s", error)
        return None
    return chat if chat.can_place_media() else None


def _stored_pngs(source: Source, times: Sequence[float]) -> Sequence[Pixels]:
    """The files of a video's frames at these times. Empty unless each can go as it is, and all have one size."""
    source.fetch(times)
    starts = source.start_times(times)
    stored = {time: png for time in set(starts) if (png := source.stored_png(time))}
    is_whole = len(stored) == len(set(starts)) and len({png.size for png in stored.values()}) == 1
    return [stored[time] for time in starts] if is_whole else []


class ViewEncoder:
    def __init__(self, chat: "Chat | None", options: VllmOptions, *, vllm_picks: bool) -> None:
        self.chat = chat
        self.picks_frames = bool(chat and "video" in chat.media()) and not vllm_picks
        self.grid: list[list[int]] | None = None
        """The tile grid of the served model, which each request must repeat for the processor."""
        self.urls = FrameUrls(options.image_format)
        self.most_tokens = 0.0
        """The tokens of the largest view that `budget` has measured."""
        self._format: ImageFormat = options.image_format
        self._name_of = cached(WeakKeyDictionary(), lambda source: source, threading.Lock())(lambda source: uuid4().hex)
        self._bytes_a_value = 4 if options.dtype == "float32" else 2
        self._space = cache(self._measure)
        self.sent = cached(WeakKeyDictionary(), lambda view: view, condition=threading.Condition())(self._prepare)

    def budget(self, workload: Workload) -> int:
        """The token budget for one step.

        vLLM refuses a picture or video that exceeds it, and would otherwise guess it.
        """
        tokens, budgeted, frames, size = 0.0, 0.0, 0, (0, 0)
        for view in workload.largest_views():
            # Bad footage is reported when the clip's turn comes.
            with suppress(FrameError, ItemFailure):
                if not view.video:
                    tokens = max(tokens, self._pictures_space(view.pictures).tokens)
                elif view.video.tokens and self.chat:
                    picked = self.chat.picker.pick(view.video)
                    budgeted = max(budgeted, (picked.most_tokens or 0) + _MARKS_A_FRAME * len(picked.indices))
                else:
                    clip_length, clip_size = self._extent(view.video)
                    frames, size = max(frames, clip_length), max(size, clip_size, key=math.prod)
        video_tokens = max(budgeted, self._space(size, frames).tokens if frames else 0.0)
        # The size of a question's own picture is not known until it is asked.
        own_tokens = MOST_FOR_PICTURES if workload.own_pictures else 0
        self.most_tokens = max(tokens, video_tokens)
        return math.ceil(max(LEAST_BUDGET, min(tokens, MOST_FOR_PICTURES), own_tokens, video_tokens * _SHAPE_MARGIN))

    def for_request(self, request: Request) -> EncodedView | None:
        """The request's footage, together with the question's own pictures."""
        view = request.view
        if not request.pictures:
            return self.sent(view) if view else None
        encoded = self._prepare_pictures(pictures_in(request))
        if not (view and view.video):
            return encoded
        video = self.sent(view)
        fields = {name: video.fields.get(name, {}) | value for name, value in encoded.fields.items()}
        return replace(video, media=video.media | encoded.media, fields=video.fields | fields)

    def _prepare(self, view: View) -> EncodedView:
        return self._prepare_video(view.video) if view.video else self._prepare_pictures(view.pictures)

    def _prepare_pictures(self, pictures: Sequence[Picture]) -> EncodedView:
        processing: dict[str, Any] = {GRIDS: self.grid} if self.grid else {}
        if self.chat and self.chat.tiles_only_a_lone_picture and len(pictures) > 1:
            processing["one_of_several"] = True  # `inside/hsri_eval_families.py` reads this.
        # vLLM caches a picture by its uuid, so the uuid must cover how the picture is processed.
        media: dict[Picture | Video, MediaPart] = {
            picture: MediaPart("image_url", digest([picture.key, str(picture.size), str(processing)]), url)
            for picture, url in zip(pictures, self.urls.for_pictures(pictures), strict=True)
        }
        fields = {"mm_processor_kwargs": processing} if processing else {}
        return EncodedView(media, self._pictures_space(pictures), fields)

    def _prepare_video(self, video: Video) -> EncodedView:
        fields: dict[str, Any] = {}
        url: LateUrl
        try:
            if self.chat and self.picks_frames:
                picked = self.chat.picker.pick(video)
                stored = [] if video.tokens else _stored_pngs(video.source, picked.times)
                frames = stored or picked.read()
                url, for_reply = self.urls.for_video(frames), picked.for_reply()
                count, size = len(frames), frames[0].size
                fields["media_io_kwargs"] = {"video": picked.metadata() | {"num_frames": -1}}
                if picked.processing:
                    fields["mm_processor_kwargs"] = dict(picked.processing)
            else:
                mp4 = data_url(video, self._format)
                url, for_reply = (lambda: mp4), about_clip(video)
                count, size = self._extent(video)
        except FrameError as error:
            raise ItemFailure("footage", str(error)) from None
        # Measuring a whole clip takes seconds, so measure two frames and scale up.
        pair, pairs = self._space(size, 2), math.ceil(count / 2)
        space = CacheSpace(pairs * pair.tokens, pairs * pair.pixel_bytes)
        uuid = digest([self._name_of(video.source), repr((video.window, count, size)), str(fields)])
        return EncodedView({video: MediaPart("video_url", uuid, url)}, space, fields, for_reply)

    def _extent(self, video: Video) -> tuple[int, tuple[int, int]]:
        """A raw clip's count of frames, and their size, where it has no budget."""
        if self.chat and self.picks_frames:
            frames = len(self.chat.picker.pick(video).indices)
        else:
            frames = about_clip(video)["clip_frames"] or 1
        [first] = _stored_pngs(video.source, [video.window.start]) or [video.source.read([video.window.start])[0].image]
        return frames, first.size

    def _pictures_space(self, pictures: Sequence[Picture]) -> CacheSpace:
        spaces = [self._space(picture.size, 0) for picture in pictures]
        return CacheSpace(sum(space.tokens for space in spaces), sum(space.pixel_bytes for space in spaces))

    def _measure(self, size: tuple[int, int], frames: int) -> CacheSpace:
        """The cache space of a video with this many frames, or of one picture if `frames` is 0."""
        if not self.chat or (frames and not self.picks_frames):
            pixels = math.prod(size) * max(1, frames / 2)
            return CacheSpace(pixels / _PIXELS_A_TOKEN, pixels * _VALUES_A_PIXEL * self._bytes_a_value)
        tokens, values = self.chat.measure(Image.new("RGB", size), frames)
        return CacheSpace(tokens, values * self._bytes_a_value)
