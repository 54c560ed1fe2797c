"""A model behind OpenAI's API, or behind vLLM, SGLang, Ollama and the like."""

import math
import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any, ClassVar

from hsri_eval.errors import InputError, ItemFailure
from hsri_eval.files.digests import seeded
from hsri_eval.models.azure import azure_address
from hsri_eval.models.base import CHARACTERS_A_TOKEN, Backend, failure
from hsri_eval.models.keys import KeyProbabilities, Step, key_probabilities_from_top, questions_of, reply_from
from hsri_eval.models.listing import TopLogprobs
from hsri_eval.models.media import about_clip, data_url
from hsri_eval.models.openai_cache import SharedPrefix, has_cache, is_current
from hsri_eval.models.openai_server import OPENAI_URL, Server, usage_of
from hsri_eval.models.parts import text_before_endings
from hsri_eval.models.server_errors import FILTERED, REFUSED
from hsri_eval.prices import Listed, PriceList
from hsri_eval.records import Part, Reply, Request, Video, View
from hsri_eval.settings.flat import Settings
from hsri_eval.settings.options import ServerOptions
from hsri_eval.settings.parts import ViewSettings

_PATCH, _TOKENS_A_PATCH = 32, 1.2
_LOW_DETAIL_SIDE = 512
_LEAST_CACHED = 1024
_KEY_TOKENS = 8
_BLAMES_THE_LIMIT = re.compile(r"max_(new_|completion_)?tokens|(in|for) the completion|output tokens")
_RESERVED_FIELDS = {"model", "messages", "prompt", "stream", "echo"}


class OpenAIModel(Backend):
    Options = ServerOptions
    options: ServerOptions
    api = "openai"
    remote = True
    decodes_by_request = True
    may_mislabel_replies = True
    server_class: ClassVar[type[Server]] = Server
    price_list: ClassVar[PriceList | None] = PriceList("openai")

    @classmethod
    def listed(cls, name: str, url: str | None) -> Listed | None:
        listed = super().listed(name, url)
        return listed and replace(listed, is_deployment=cls._is_on_azure(url))

    @classmethod
    def _is_on_azure(cls, url: str | None) -> bool:
        return cls.api == "openai" and azure_address(url or Server.default_url()) is not None

    def __init__(self, name: str, settings: Settings) -> None:
        super().__init__(name, settings)
        if reserved := _RESERVED_FIELDS & self.options.request_args.keys():
            raise InputError(f"--request-args cannot set {min(reserved)!r}: the run would not be what its record says.")
        self._fields = dict(self.options.request_args)
        self._detail = self._fields.pop("detail", None)
        if self._detail and settings.video:
            raise InputError("The detail in --request-args is for pictures, and --video sends none.")
        self._top_logprobs = TopLogprobs()
        self.takes = self._media_taken()
        self._tier = settings.tier if self.api == "openai" else None
        if self._tier == "flex":
            self._fields["service_tier"] = "flex"
        if (self.api == "openai" and has_cache(name)) or self._is_on_azure(settings.base_url):
            self.least_cached = _LEAST_CACHED

    def _media_taken(self) -> frozenset[str]:
        if (self.options.base_url or Server.default_url()).rstrip("/") == OPENAI_URL:
            return frozenset({"images", "keys"})
        # Only some servers give likelihoods, and none says so beforehand, so they are never the default.
        likelihoods = {"likelihoods"} if self.settings.method == "likelihood" else set()
        return frozenset({"images", "video", "keys", *likelihoods})

    def count_requests(self, request: Request) -> int:
        return super().count_requests(request) + len(request.prompt.endings)

    def count_tokens(self, request: Request) -> int:
        repeats = len(request.prompt.endings) * len(str(request.prompt)) // CHARACTERS_A_TOKEN
        return super().count_tokens(request) + repeats

    def frame_tokens(self, size: tuple[int, int], *, is_video: bool) -> float:
        """A picture's tokens, as OpenAI's current models count them."""
        shrink = min(1.0, _LOW_DETAIL_SIDE / max(size)) if self._detail == "low" else 1.0
        return _TOKENS_A_PATCH * math.prod(math.ceil(side * shrink / _PATCH) for side in size)

    def picture_tokens(self, size: tuple[int, int]) -> int | None:
        """Older models have other rules, and a deployment on Azure can have any name."""
        is_known = is_current(self.name) and not self._is_on_azure(self.settings.base_url)
        return math.ceil(round(self.frame_tokens(size, is_video=False), 6)) if is_known else None

    def check_video(self, view: ViewSettings) -> None:
        if view.fps or view.clip_tokens:
            raise InputError(
                f"The server of {self.name} picks and sizes the frames of a raw video itself, so it would not keep to "
                f"{'--fps' if view.fps else '--clip-tokens'}. Leave out --video, so that the model is sent frames."
            )

    def load(self) -> None:
        self._server = self.server_class(
            self.options.base_url, self.options.api_key_env, "--api-key-env", self.settings, self.stop, tier=self._tier
        )
        self._server.counts_vary, self._server.provider = self.workload.counts_vary, self.provider

    def encode_ahead(self, view: View) -> None:
        for part in view.media:
            data_url(part, self.options.image_format)

    def reply(self, request: Request) -> Reply:
        """The reply's cost includes that of any tries that the server billed and did not finish."""
        with self._server.discarded() as discarded:
            try:
                reply = self._reply(request)
            except ItemFailure as error:
                if not discarded:
                    raise
                reply = failure(error)
        wasted = sum(self._cost(Reply(**usage_of([completion]))) for completion in discarded)
        return replace(reply, cost=self._cost(reply) + wasted) if wasted else reply

    def _cost(self, reply: Reply) -> float:
        return reply.cost if reply.cost is not None else self.prices.cost(reply) or 0.0

    def _reply(self, request: Request) -> Reply:
        if request.prompt.keys:
            return self._score_keys(request)
        return self._score(request) if request.prompt.endings else self._generate(request)

    def _generate(self, request: Request) -> Reply:
        decoding = self._decoding(request)
        options: dict[str, Any] = {"temperature": decoding.temperature, "max_tokens": decoding.new_tokens}
        if not self.decodes_by_request and self.options.temperature is None:
            del options["temperature"]  # The model keeps its own.
        if decoding.temperature:
            options["seed"] = seeded(decoding.seed, "sampling", request.draw).getrandbits(31)
        try:
            completion = self._ask(request, options)
        except ItemFailure as error:
            if error.cause == FILTERED:
                return Reply("", finish="content_filter")
            raise
        finally:
            if self._server.refused:
                self.notes["parameters_refused"] = sorted(self._server.refused)
        choice = completion.choices[0]
        finish = choice.finish_reason or "stop"
        return Reply(
            reply=choice.message.refusal or _text(choice.message, "text"),
            thinking=_thinking(choice.message),
            finish="refusal" if choice.message.refusal else finish,
            **usage_of([completion]),
            **self._about_clip(request.view),
        )

    def _about_clip(self, view: View | None) -> dict[str, Any]:
        return about_clip(view.video) if view and view.video else {}

    def _ask(self, request: Request, options: dict[str, Any]) -> Any:
        footage = request.view.pictures if request.view else ()
        shared = SharedPrefix(request.shared, len(footage)) if request.shared else None
        return self._chat(translate(request, self._part), options | {"shared": shared})

    def _part(self, part: Part) -> dict[str, Any]:
        if isinstance(part, str):
            return {"type": "text", "text": part}
        kind = "video_url" if isinstance(part, Video) else "image_url"
        media = {"url": data_url(part, self.options.image_format)}
        return {"type": kind, kind: media | {"detail": self._detail} if self._detail else media}

    def _chat(self, messages: list[dict[str, Any]], options: dict[str, Any]) -> Any:
        options = options | {"extra_body": self._fields | options.get("extra_body", {})}
        try:
            return self._server.chat(model=self.name, messages=messages, **options)
        except ItemFailure as error:
            if error.cause not in (REFUSED, "prompt too long") or "max_tokens" not in options:
                raise
            if not (_BLAMES_THE_LIMIT.search(str(error)) and str(options["max_tokens"]) in str(error)):
                raise
        # The limit is more than the context has left. Without one, the server allows what it has.
        unlimited = {name: value for name, value in options.items() if name != "max_tokens"}
        return self._server.chat(model=self.name, messages=messages, **unlimited)

    def _score_keys(self, request: Request) -> Reply:
        completions: list[Any] = []
        try:
            reply = reply_from(
                request, [self._key_probabilities(question, completions) for question in questions_of(request)]
            )
        except ItemFailure as error:
            if error.cause != FILTERED:
                raise
            reply = Reply("", finish="content_filter")
        return replace(
            reply,
            **usage_of(completions),
            **self._about_clip(request.view),
        )

    def _key_probabilities(self, question: Request, completions: list[Any]) -> KeyProbabilities:
        def steps(listed: int) -> list[Step]:
            options = {"temperature": 0, "max_tokens": _KEY_TOKENS, "top_logprobs": listed}
            return self._steps(question, options, completions)

        return key_probabilities_from_top(question.prompt.keys, self._top_logprobs.ask_for_most(steps))

    def _steps(self, question: Request, options: dict[str, Any], completions: list[Any]) -> list[Step]:
        """Each token of a reply, with the log-probabilities that the server lists in its place."""
        completions.append(self._ask(question, options | {"logprobs": True}))
        return self._top_logprobs.steps_of(completions[-1].choices[0])

    def _score(self, request: Request) -> Reply:
        query = text_before_endings(request)
        texts = [query.rstrip(), *(query + ending for ending in request.prompt.endings)]
        (context, *wholes), completions = zip(*map(self._prompt_logprobs, texts), strict=True)
        if any(len(whole) <= len(context) for whole in wholes):
            # An empty ending would score 0, which beats every real log-likelihood.
            raise ItemFailure("prompt too long", "an ending added no tokens, so the server may have cut the prompt")
        totals = tuple(sum(whole[len(context) :]) for whole in wholes)
        return Reply(loglikelihoods=totals, **usage_of(completions))

    def _prompt_logprobs(self, text: str) -> tuple[list[float], Any]:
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
        count, added = (usage_of([completion])[name] for name in ("input_tokens", "output_tokens"))
        if not count or len(values) < count + added or None in values[1:]:
            raise InputError(unable)
        return values[:count], completion


def _text(message: Any, kind: str) -> str:
    """The message's "text" or its "thinking". Content may be a list of parts, each of which may be a list too."""
    content = message.content or ""
    if not isinstance(content, list):
        return str(content) if kind == "text" else ""
    pieces = [part.get(kind) or "" for part in content if part.get("type") == kind]
    return "".join(piece if isinstance(piece, str) else "".join(p.get("text", "") for p in piece) for piece in pieces)


def _thinking(message: Any) -> str | None:
    fields = (getattr(message, name, None) for name in ("reasoning_content", "reasoning"))
    return next((field for field in fields if field and isinstance(field, str)), _text(message, "thinking") or None)


def translate(
    request: Request, part: Callable[[Part], dict[str, Any]], words: Callable[[str], str] = str
) -> list[dict[str, Any]]:
    """A request as chat messages. Text-only content is a string, since some servers take nothing else.

    `part` translates each part of any other message. All text passes through `words` first.
    """
    messages = []
    for message in request.messages:
        parts = [words(piece) if isinstance(piece, str) else piece for piece in message.parts]
        is_words_alone = message.parts == (message.text,)
        messages.append({"role": message.role, "content": parts[0] if is_words_alone else [*map(part, parts)]})
    return messages
