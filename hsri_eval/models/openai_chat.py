"""A model behind OpenAI's API, or behind vLLM, SGLang, Ollama and the like."""

import base64
import math
import re
from dataclasses import replace
from typing import Any

from hsri_eval.errors import InputError, ItemFailure
from hsri_eval.files.digests import seeded
from hsri_eval.models.base import CHARACTERS_A_TOKEN, Model
from hsri_eval.models.media import encode_view
from hsri_eval.models.openai_server import OPENAI_URL, Server, home_url
from hsri_eval.models.server_errors import FILTERED, REFUSED
from hsri_eval.models.serving import DEFAULT_CONCURRENCY
from hsri_eval.records import Reply, Request
from hsri_eval.settings import Settings

_LENGTH_STOPS = ("length", "max_tokens", "model_length")
_JOINING_TOKENS = 2  # What the parts of a message may cost more than the same words in one.
_LOW_DETAIL_TOKENS = 85
_OWN_FIELDS = {"model", "messages", "prompt", "stream", "echo"}


class OpenAIModel(Model):
    remote = True

    def __init__(self, name: str, settings: Settings) -> None:
        super().__init__(name, settings)
        self.concurrency = settings.concurrency or DEFAULT_CONCURRENCY
        if own := _OWN_FIELDS & settings.request_args.keys():
            raise InputError(f"--request-args cannot set {min(own)!r}: the run would not be what its record says.")
        self._fields = dict(settings.request_args)
        self._detail = self._fields.pop("detail", None)
        if self._detail and settings.video:
            raise InputError("The detail in --request-args is for pictures, and --video sends none.")
        self._sight_checked = False
        self.takes = frozenset({"images"})
        if (settings.base_url or home_url()).rstrip("/") != OPENAI_URL:
            # Only some servers give likelihoods, and none says so beforehand, so they are never the default.
            self.takes |= {"video", "likelihoods"} if settings.method == "likelihood" else {"video"}

    def count_requests(self, request: Request) -> int:
        return 1 + len(request.prompt.endings)

    def count_tokens(self, request: Request, frames: int) -> int:
        repeats = len(request.prompt.endings) * len(str(request.prompt)) // CHARACTERS_A_TOKEN
        each = _LOW_DETAIL_TOKENS if self._detail == "low" else _frame_tokens(self.settings.max_side or 1280)
        return super().count_tokens(request, 0) + repeats + frames * each

    def load(self) -> None:
        settings = self.settings
        self._server = Server(settings.base_url, settings.api_key_env, "--api-key-env", settings, self.stop)

    def reply(self, request: Request) -> Reply:
        return self._score(request) if request.prompt.endings else self._generate(request)

    def _generate(self, request: Request) -> Reply:
        settings = self.settings
        options: dict[str, Any] = {"temperature": settings.temperature}
        if "max_completion_tokens" not in settings.request_args:
            options["max_tokens"] = settings.new_tokens
        if settings.temperature:
            options["seed"] = seeded(settings.seed, "sampling", request.id).getrandbits(31)
        try:
            completion = self._server.chat(
                model=self.name, messages=_messages(request, self._detail), extra_body=self._fields, **options
            )
        except ItemFailure as error:
            if error.cause == FILTERED:
                return Reply("", finish="content_filter")
            raise
        finally:
            if self._server.refused:
                self.notes["parameters_refused"] = sorted(self._server.refused)
        if request.view and not self._sight_checked and (completion.model or "").rpartition("@")[0] == self.name:
            self._check_sight(request, completion)
        choice = completion.choices[0]
        finish = "length" if choice.finish_reason in _LENGTH_STOPS else choice.finish_reason or "stop"
        return Reply(
            reply=choice.message.refusal or _text(choice.message, finish),
            finish="refusal" if choice.message.refusal else finish,
            input_tokens=_used(completion, "prompt_tokens"),
            output_tokens=_used(completion, "completion_tokens"),
            model=completion.model or None,
        )

    def _check_sight(self, request: Request, completion: Any) -> None:
        """`transformers serve`, known by its NAME@REVISION, drops the pictures that a model cannot take."""
        blind = self._server.chat(
            model=self.name,
            messages=_messages(replace(request, view=None)),
            max_tokens=1,
            extra_body=self._fields,
        )
        if 0 < _used(completion, "prompt_tokens") <= _used(blind, "prompt_tokens") + _JOINING_TOKENS:
            raise InputError(f"The server drops the pictures, so {self.name} would run blind. Use --frames 0.")
        self._sight_checked = True

    def _score(self, request: Request) -> Reply:
        query = str(request.prompt)
        context, version = self._prompt_logprobs(query.rstrip())
        wholes = [self._prompt_logprobs(query + ending)[0] for ending in request.prompt.endings]
        if any(len(whole) <= len(context) for whole in wholes):
            # Its sum would be 0, which beats every real log-likelihood.
            raise ItemFailure("prompt too long", "an ending added no tokens, so the server may have cut the prompt")
        return Reply(
            loglikelihoods=tuple(sum(whole[len(context) :]) for whole in wholes),
            input_tokens=len(context) + sum(map(len, wholes)),
            output_tokens=1 + len(wholes),
            model=version,
        )

    def _prompt_logprobs(self, text: str) -> tuple[list[float], str | None]:
        unable = f"{self._server.url} gives no log-probabilities of a prompt. Use --method generate."
        try:
            completion = self._server.complete(
                model=self.name, prompt=text, echo=True, logprobs=1, max_tokens=1, extra_body=self._fields
            )
        except ItemFailure as error:
            if error.cause == REFUSED and re.search(r"\b(echo|logprobs)\b", str(error)):
                raise InputError(f"{unable} {error}") from None
            raise
        values = getattr(completion.choices[0].logprobs, "token_logprobs", None) or []
        count, added = (_used(completion, name) for name in ("prompt_tokens", "completion_tokens"))
        if not count or len(values) < count + added or None in values[1:]:
            raise InputError(unable)
        return values[:count], completion.model or None


def _used(completion: Any, name: str) -> int:
    return int(float(getattr(completion.usage, name, None) or 0))


def _text(message: Any, finish: str) -> str:
    """Content may come in parts. If the server took the whole reply for reasoning, that is kept, marked as such."""
    content = message.content or ""
    if isinstance(content, list):
        content = "".join(part["text"] for part in content if part.get("type") == "text")
    thoughts = getattr(message, "reasoning_content", None) or getattr(message, "reasoning", None)
    if content or not isinstance(thoughts, str):
        return str(content)
    return f"<think>{thoughts}" + "</think>" * (finish != "length")


def _frame_tokens(longest_side: int) -> int:
    """GPT-4o's count for a 16:9 picture: its short side is capped at 768, and each 512-pixel tile costs 170."""
    height = min(768, longest_side * 9 / 16)
    return _LOW_DETAIL_TOKENS + 170 * math.ceil(height / 512) * math.ceil(height * 16 / 9 / 512)


def _messages(request: Request, detail: str | None = None) -> list[dict[str, Any]]:
    content: str | list[dict[str, Any]] = str(request.prompt)
    if request.view:
        content = [{"type": "text", "text": request.prompt.setting}] if request.prompt.setting else []
        for media_type, data in encode_view(request.view):
            kind = media_type.split("/")[0] + "_url"
            media = {"url": f"data:{media_type};base64,{base64.b64encode(data).decode()}"}
            if detail:
                media["detail"] = detail
            content.append({"type": kind, kind: media})
        content.append({"type": "text", "text": request.prompt.text})
    turns = (content, *request.turns)
    return [{"role": "assistant" if index % 2 else "user", "content": turn} for index, turn in enumerate(turns)]
