"""Gemini, through Google's own SDK, because only its own API takes video."""

import os
import re
from typing import TYPE_CHECKING

from hsri_eval.errors import Halt, InputError, ItemFailure
from hsri_eval.files.digests import seeded
from hsri_eval.models.base import Model
from hsri_eval.models.media import encode_view
from hsri_eval.models.serving import DEFAULT_CONCURRENCY, Retrier, Transient, hide_key, read_key, status_error
from hsri_eval.records import Reply, Request
from hsri_eval.settings import Settings

if TYPE_CHECKING:
    from google.genai import types

MAX_INLINE_BYTES = 70_000_000  # A request holds 100 MB, and base64 adds a third.
_FINISHES = {"STOP": "stop", "MAX_TOKENS": "length"}
_FILTERS = {"SAFETY", "RECITATION", "BLOCKLIST", "PROHIBITED_CONTENT", "SPII", "IMAGE_SAFETY"}
_RETRY_DELAY = re.compile(r"retryDelay\W+([\d.]+)s")


class GeminiModel(Model):
    takes = frozenset({"images", "video"})
    remote = True

    def __init__(self, name: str, settings: Settings) -> None:
        super().__init__(name, settings)
        self.concurrency = settings.concurrency or DEFAULT_CONCURRENCY
        try:
            from google.genai import types
        except ImportError:
            raise InputError("gemini: needs Google's SDK. In the checkout, run: pip install '.[gemini]'") from None
        config = {"temperature": settings.temperature, "max_output_tokens": settings.new_tokens}
        try:
            self._config = types.GenerateContentConfig.model_validate(
                config | {"automatic_function_calling": {"disable": True}} | settings.request_args
            )
        except ValueError as error:
            raise InputError(f"--request-args does not fit Gemini's generation config: {error}") from None

    def load(self) -> None:
        from google.genai import Client, types

        settings = self.settings
        if settings.api_key_env:
            self._key = read_key(settings.api_key_env)
        elif settings.base_url:
            self._key = "none"
        else:
            self._key = read_key("GOOGLE_API_KEY" if os.environ.get("GOOGLE_API_KEY") else "GEMINI_API_KEY")
        options = types.HttpOptions(
            base_url=settings.base_url,
            timeout=round(settings.timeout * 1000),
            retry_options=types.HttpRetryOptions(attempts=1),
            # The key travels in a header of Google's own, which a redirect to another server would keep.
            client_args={"follow_redirects": False},
        )
        self._client = Client(vertexai=False, api_key=self._key, http_options=options)
        self._retrier = Retrier(settings, self.stop)

    def reply(self, request: Request) -> Reply:
        contents, config = _contents(request), self._config
        if self.settings.temperature:
            seed = seeded(self.settings.seed, "sampling", request.id).getrandbits(31)
            config = config.model_copy(update={"seed": seed})
        return self._retrier.call(lambda: _read(self._send(contents, config)))

    def _send(
        self, contents: "list[types.Content]", config: "types.GenerateContentConfig"
    ) -> "types.GenerateContentResponse":
        from google.genai import errors

        try:
            return self._client.models.generate_content(model=self.name, contents=contents, config=config)
        except errors.APIError as error:
            whole = str(error)
            message = hide_key(whole, self._key)
            if error.code == 429 and "PerDay" in whole:
                raise Halt(f"The day's quota is spent. {message}") from None
            if error.code == 400 and "exceeds the maximum number of tokens" in whole:
                raise ItemFailure("prompt too long", message) from None
            # Google answers a bad key with 400.
            status = 401 if "API_KEY_INVALID" in whole or "API key not valid" in whole else error.code
            delay = _RETRY_DELAY.search(whole)
            headers = {"retry-after": delay[1]} if delay else getattr(error.response, "headers", None) or {}
            advice = "Check GEMINI_API_KEY, or name the key's variable with --api-key-env."
            raise status_error(status, message, headers, advice) from None
        except Exception as error:  # The SDK lets the errors of whichever HTTP library it uses through.
            raise Transient("connection", hide_key(f"{type(error).__name__}: {error}", self._key)) from None


def _contents(request: Request) -> "list[types.Content]":
    from google.genai import types

    media = encode_view(request.view)
    if sum(len(data) for _, data in media) > MAX_INLINE_BYTES:
        raise ItemFailure("prompt too long", "the clip is over Gemini's limit for one request; lower --max-side")
    parts = [types.Part(text=request.prompt.setting)] if request.prompt.setting else []
    parts += [types.Part.from_bytes(data=data, mime_type=media_type) for media_type, data in media]
    turns = [[*parts, types.Part(text=request.prompt.text)], *([types.Part(text=turn)] for turn in request.turns)]
    return [types.Content(role="model" if index % 2 else "user", parts=turn) for index, turn in enumerate(turns)]


def _read(response: "types.GenerateContentResponse") -> Reply:
    candidate = response.candidates[0] if response.candidates else None
    reason = candidate.finish_reason.name if candidate and candidate.finish_reason else None
    blocked = reason in _FILTERS or (response.prompt_feedback and response.prompt_feedback.block_reason)
    if not blocked and reason not in _FINISHES:
        raise Transient("server", f"Gemini ended without a reply (finish reason {reason})")
    parts = candidate.content.parts if candidate and candidate.content else None
    usage = response.usage_metadata
    return Reply(
        reply="".join(part.text or "" for part in parts or () if not part.thought),
        finish="content_filter" if blocked else _FINISHES[str(reason)],
        input_tokens=(usage.prompt_token_count or 0) if usage else 0,
        output_tokens=(usage.candidates_token_count or 0) + (usage.thoughts_token_count or 0) if usage else 0,
        model=response.model_version,
    )
