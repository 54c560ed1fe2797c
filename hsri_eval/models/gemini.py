"""Gemini, through Google's own SDK, because only its own API takes video."""

from __future__ import annotations

import math
import os
import re
from dataclasses import replace
from typing import Any, NamedTuple

from hsri_eval.errors import Halt, InputError, ItemFailure
from hsri_eval.files.digests import seeded
from hsri_eval.models.base import TOKENS_A_FRAME, Backend
from hsri_eval.models.media import about_clip, encode
from hsri_eval.models.parts import media_in
from hsri_eval.models.server_errors import EMPTY_REPLY, FILTERED, LONGEST_MESSAGE, Transient, explain
from hsri_eval.models.serving import Retrier, hide_key, read_key, timeout_for
from hsri_eval.prices import PriceList
from hsri_eval.process.proxies import naming_bad_proxies
from hsri_eval.records import Part, Picture, Reply, Request, Video, View
from hsri_eval.settings.flat import Settings
from hsri_eval.settings.options import ImageFormat, ServerOptions
from hsri_eval.settings.parts import ViewSettings

try:
    from google.genai import Client, errors, types
except ImportError:  # A finished run is still priced by this module's class.
    _HAS_SDK = False
else:
    _HAS_SDK = True

MAX_INLINE_BYTES = 70_000_000  # A request holds 100 MB, and base64 adds a third.
DEFAULT_FPS, MOST_FPS = 1, 24
TOKENS_A_PICTURE = 1120
TOKENS_A_VIDEO_FRAME = 70
_BEFORE_GEMINI_3 = re.compile(r"gemini-[12]\b|gemma")
_FROM_GEMINI_3 = re.compile(r"gemini-([3-9]|\d\d)\b")
_FINISHES = {"STOP": "stop", "MAX_TOKENS": "length"}
_FILTERS = re.compile(r"(IMAGE_)?(SAFETY|PROHIBITED_CONTENT)|RECITATION|BLOCKLIST|SPII")
_RETRY_DELAY = re.compile(r"retryDelay\W+([\d.]+)s")


class _Clip(NamedTuple):
    """A raw clip as it is sent, the rate at which Gemini must take its frames, and what the reply records of it."""

    video: Video
    fps: float | None
    for_reply: dict[str, Any]


class GeminiModel(Backend):
    takes = frozenset({"images", "video"})
    Options = ServerOptions
    options: ServerOptions
    api = "gemini"
    remote = True
    least_cached = 4096
    price_list = PriceList("google", flex_halves_cache_reads=False)

    @classmethod
    def keeps_own_temperature(cls, name: str) -> bool:
        """Google advises against a temperature of 0 from Gemini 3 on."""
        return not _BEFORE_GEMINI_3.search(name)

    def __init__(self, name: str, settings: Settings) -> None:
        super().__init__(name, settings)
        if not _HAS_SDK:
            raise InputError("gemini: needs Google's SDK. In the checkout, run: pip install '.[gemini]'")
        fields = dict(self.options.request_args)
        self._fps = fields.pop("fps", None)
        fps_is_valid = type(self._fps) in (int, float) and 0 < self._fps <= MOST_FPS
        if self._fps is not None and (settings.video is False or not fps_is_valid):
            raise InputError(f"The fps in --request-args needs --video, and a number above 0 and up to {MOST_FPS}.")
        config = {"temperature": self.options.temperature, "max_output_tokens": settings.new_tokens}
        fields |= {"service_tier": "flex"} if settings.tier == "flex" else {}
        try:
            self._config = types.GenerateContentConfig.model_validate(
                config | {"automatic_function_calling": {"disable": True}} | fields
            )
        except ValueError as error:
            raise InputError(f"--request-args does not fit Gemini's generation config: {error}") from None

    def frame_tokens(self, size: tuple[int, int], *, is_video: bool) -> float:
        each = TOKENS_A_VIDEO_FRAME if is_video else TOKENS_A_PICTURE
        frames = (self._fps or 1) if is_video else 1
        return (TOKENS_A_FRAME if _BEFORE_GEMINI_3.search(self.name) else each) * frames

    def picture_tokens(self, size: tuple[int, int]) -> int | None:
        return TOKENS_A_PICTURE if self._has_known_counts else None

    @property
    def _has_known_counts(self) -> bool:
        return bool(_FROM_GEMINI_3.search(self.name)) and self._config.media_resolution is None

    def check_video(self, view: ViewSettings) -> None:
        if view.fps and self._fps:
            raise InputError("Give --fps or the fps in --request-args, not both.")
        if view.fps and view.fps > MOST_FPS:
            raise InputError(f"Gemini takes at most {MOST_FPS} frames a second of a video. Lower --fps.")
        if view.max_frames and not (view.fps or view.clip_tokens):
            raise InputError("Gemini takes frames at a rate, however few a clip has, so --max-frames needs --fps.")
        if view.clip_tokens and not self._has_known_counts:
            raise InputError(
                "--clip-tokens needs the model's own count of a frame's tokens, which is known only from Gemini 3 on, "
                "at the default media_resolution. Use --fps with --max-frames instead."
            )
        if view.clip_tokens and view.clip_tokens < TOKENS_A_VIDEO_FRAME:
            raise InputError(f"--clip-tokens {view.clip_tokens} is too few: one frame costs {TOKENS_A_VIDEO_FRAME}.")

    def _clip(self, video: Video) -> _Clip:
        """Gemini takes frames at a rate, however few the file has, so a thinned clip needs a lower rate."""
        if not (video.fps or video.tokens):
            return _Clip(video, self._fps, about_clip(video))
        rate, seconds = video.fps or self._fps or DEFAULT_FPS, video.window.end - video.window.start
        wanted = max(1, math.ceil(round(seconds * rate, 6)))
        count = min(wanted, video.max_frames, video.tokens // TOKENS_A_VIDEO_FRAME if video.tokens else wanted)
        sent, is_thinned = replace(video, max_frames=count), count < wanted
        for_reply = about_clip(sent) | {"thinned_from": wanted if is_thinned else None}
        return _Clip(sent, count / seconds if is_thinned else rate, for_reply)

    def load(self) -> None:
        if self.options.api_key_env:
            self._key = read_key(self.options.api_key_env)
        elif self.options.base_url:
            self._key = "none"
        else:
            self._key = read_key("GOOGLE_API_KEY" if os.environ.get("GOOGLE_API_KEY") else "GEMINI_API_KEY")
        options = types.HttpOptions(
            base_url=self.options.base_url,
            timeout=round(timeout_for(self.settings, self.settings.tier) * 1000),
            retry_options=types.HttpRetryOptions(attempts=1),
            # The key travels in a header of Google's own, which a redirect to another server would keep.
            client_args={"follow_redirects": False},
        )
        with naming_bad_proxies():
            self._client = Client(vertexai=False, api_key=self._key, http_options=options)
        self._retrier = Retrier(self.settings, self.stop, self.settings.tier)

    def encode_ahead(self, view: View) -> None:
        for part in [self._clip(view.video).video] if view.video else view.pictures:
            encode(part, self.options.image_format)

    def reply(self, request: Request) -> Reply:
        clip = self._clip(request.view.video) if request.view and request.view.video else None
        contents, config = _contents(request, clip, self.options.image_format), self._config
        if request.prompt.system:
            config = config.model_copy(update={"system_instruction": request.prompt.system})
        if self.settings.is_sampled:
            seed = seeded(self._decoding(request).seed, "sampling", request.draw).getrandbits(31)
            config = config.model_copy(update={"seed": seed})
        try:
            reply = self._retrier.call(lambda: _read(self._send(contents, config)))
            return replace(reply, **clip.for_reply) if clip else reply
        except ItemFailure as error:
            if error.cause == FILTERED:
                return Reply("", finish="content_filter")
            raise

    def _send(
        self, contents: list[types.Content], config: types.GenerateContentConfig
    ) -> types.GenerateContentResponse:
        try:
            return self._client.models.generate_content(model=self.name, contents=contents, config=config)
        except errors.APIError as error:
            whole = hide_key(str(error), self._key)
            if error.code == 429 and "PerDay" in whole:
                raise Halt(f"The day's quota is spent. {whole[:LONGEST_MESSAGE]}") from None
            # Google answers a bad key with 400.
            status = 401 if "API_KEY_INVALID" in whole or "API key not valid" in whole else error.code
            delay = _RETRY_DELAY.search(whole)
            headers = {"retry-after": delay[1]} if delay else getattr(error.response, "headers", None) or {}
            advice = "Check GEMINI_API_KEY, or name the key's variable with --api-key-env."
            raise explain(status, whole, headers, advice, self.workload.counts_vary) from None
        except Exception as error:  # The SDK lets the errors of whichever HTTP library it uses through.
            raise Transient("connection", hide_key(f"{type(error).__name__}: {error}", self._key)) from None


def _contents(request: Request, clip: _Clip | None, image_format: ImageFormat) -> list[types.Content]:
    def encoded(part: Picture | Video) -> tuple[str, bytes]:
        return encode(clip.video if clip and isinstance(part, Video) else part, image_format)

    def translate(part: Part) -> types.Part:
        if isinstance(part, str):
            return types.Part(text=part)
        media_type, data = encoded(part)
        rate = types.VideoMetadata(fps=clip.fps) if clip and clip.fps and isinstance(part, Video) else None
        return types.Part(inline_data=types.Blob(data=data, mime_type=media_type), video_metadata=rate)

    messages = [message for message in request.messages if message.role != "system"]
    if sum(len(encoded(part)[1]) for part in media_in(request)) > MAX_INLINE_BYTES:
        raise ItemFailure("prompt too long", "the clip is over Gemini's limit for one request; lower --max-side")
    roles = {"user": "user", "assistant": "model"}
    return [types.Content(role=roles[m.role], parts=[*map(translate, m.parts)]) for m in messages]


def _read(response: types.GenerateContentResponse) -> Reply:
    candidate = response.candidates[0] if response.candidates else None
    reason = candidate.finish_reason.name if candidate and candidate.finish_reason else None
    blocked = _FILTERS.fullmatch(str(reason)) or (response.prompt_feedback and response.prompt_feedback.block_reason)
    if not blocked and reason not in _FINISHES:
        raise Transient("server", f"Gemini ended without a reply (finish reason {reason})")
    parts = candidate.content.parts if candidate and candidate.content else None
    usage = response.usage_metadata or types.GenerateContentResponseUsageMetadata()
    read, said = usage.prompt_token_count or 0, usage.candidates_token_count or 0
    thought = max(usage.thoughts_token_count or 0, (usage.total_token_count or 0) - read - said)
    if reason == "STOP" and not (blocked or said or thought or any(part.text for part in parts or ())):
        raise Transient("server", f"Gemini {EMPTY_REPLY}")
    tier = usage.service_tier.value.lower() if usage.service_tier else None
    return Reply(
        reply="".join(part.text or "" for part in parts or () if not part.thought),
        thinking="".join(part.text or "" for part in parts or () if part.thought) or None,
        finish="content_filter" if blocked else _FINISHES[str(reason)],
        input_tokens=read,
        output_tokens=said + thought,
        cached_tokens=usage.cached_content_token_count or None,
        thinking_tokens=thought or None,
        tier="standard" if tier == "unspecified" else tier,
        model=response.model_version,
    )
