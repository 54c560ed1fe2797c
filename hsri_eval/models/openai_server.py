"""A connection to an OpenAI-compatible server, for a model or for an extractor."""

import os
import re
import threading
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from typing import Any, TypeVar
from urllib.parse import urlsplit

import openai
from openai.types import Completion
from openai.types.chat import ChatCompletion
from pydantic_core import to_json

from hsri_eval.errors import InputError, ItemFailure
from hsri_eval.models import azure, openrouter
from hsri_eval.models.ollama import OllamaCheck
from hsri_eval.models.openai_cache import CACHE_FIELDS, SharedPrefix, has_cache, with_cache_fields
from hsri_eval.models.server_errors import BROKE_OFF, EMPTY_REPLY, REFUSED, Transient, explain, is_moderation
from hsri_eval.models.serving import Retrier, hide_key, read_key, timeout_for
from hsri_eval.process.progress import log
from hsri_eval.process.proxies import naming_bad_proxies
from hsri_eval.settings.parts import Pace

OPENAI_URL = "https://api.openai.com/v1"
_FILTER_STOPS = re.compile(
    r"content_filter(ed)?|refusal|safety|sensitive|prohibited_content|guardrail_intervened", re.I
)
_UNSUPPORTED = re.compile(r"unsupported|not support|deprecated", re.I)
_DISCARDED: ContextVar[list[Any]] = ContextVar("discarded")
T = TypeVar("T")


class _ParameterRefused(Exception):
    """An error that names a parameter which the request can do without."""

    def __init__(self, name: str) -> None:
        self.name = name


def _finished(choice: Any) -> bool:
    """A reply with another finish reason is passed on. The engine knows the servers' words, and fails any others."""
    finish, message = str(choice.finish_reason), getattr(choice, "message", None)
    has_reply = getattr(message, "content", None) or getattr(message, "refusal", None) or hasattr(choice, "text")
    return finish in ("stop", "length", "content_filter") or bool(has_reply and not BROKE_OFF.search(finish))


def _is_empty(completion: Any) -> bool:
    """A model that chooses to say nothing still writes the token that ends its reply."""
    choice, said = completion.choices[0], ("content", "refusal", "reasoning_content", "reasoning")
    has_words = any(getattr(getattr(choice, "message", None), name, None) for name in said)
    has_reason = choice.finish_reason == "content_filter" or (choice.finish_reason == "length" and not completion.usage)
    return not (has_words or has_reason or usage_of([completion])["output_tokens"])


def _status_of(error: Any) -> int:
    """The HTTP status that an error inside a 200 reply stands for."""
    code = str(error.get("code")) if isinstance(error, dict) else ""
    if re.fullmatch(r"[45]\d\d", code):
        return int(code)
    return 400 if is_moderation(str(error)) else 500


def _blamed_parameter(error: Exception, sent: dict[str, Any]) -> str | None:
    if not isinstance(error, ItemFailure) or error.cause != REFUSED:
        return None
    # An error may also name max_tokens because its value is too large.
    names = ("max_tokens", "temperature", "seed") if _UNSUPPORTED.search(str(error)) else ("temperature", "seed")
    return next((name for name in names if name in sent and name in str(error).lower()), None)


def _cache_fields_in(request: Mapping[str, Any]) -> set[str]:
    return {name for name in request if name.startswith(CACHE_FIELDS)}


def usage_of(completions: Sequence[Any]) -> dict[str, Any]:
    """What some completions used, and who served them, as fields of a `Reply`."""

    def count(usage: Any, *path: str) -> int:
        for name in path:
            usage = getattr(usage, name, None)
        return int(float(usage or 0))

    used: Counter[str] = Counter()
    for usage in (completion.usage for completion in completions):
        read, written = count(usage, "prompt_tokens"), count(usage, "completion_tokens")
        # Some servers count thinking in the total alone.
        hidden = max(0, count(usage, "total_tokens") - read - written) if read else 0
        used.update(
            input_tokens=read,
            output_tokens=written + hidden,
            cached_tokens=count(usage, "prompt_tokens_details", "cached_tokens"),
            written_tokens=count(usage, "prompt_tokens_details", "cache_write_tokens"),
            thinking_tokens=max(hidden, count(usage, "completion_tokens_details", "reasoning_tokens")),
        )
    tier = getattr(completions[-1], "service_tier", None) if completions else None
    bills = [bill for completion in completions if (bill := openrouter.bill_of(completion)) is not None]
    return {
        **{"input_tokens": 0, "output_tokens": 0, **+used},
        "tier": "standard" if tier == "default" else tier,
        "model": next((completion.model for completion in completions if completion.model), None),
        "provider": " and ".join(dict.fromkeys(filter(None, map(openrouter.provider_of, completions)))) or None,
        "cost": sum(bills) if bills and len(bills) == len(completions) else None,
    }


class Server:
    """A client with retries. `local_key` is the key of a server that we started, which is reached without any proxy."""

    home, variables = OPENAI_URL, "OPENAI"
    """The provider's own address, and the start of the names of its environment variables."""

    @staticmethod
    def sdk() -> Any:
        return openai

    @classmethod
    def default_url(cls) -> str:
        """The one server that the provider's key variable belongs to."""
        return (os.environ.get(f"{cls.variables}_BASE_URL") or cls.home).rstrip("/")

    def __init__(
        self,
        url: str | None,
        key_env: str | None,
        key_flag: str,
        pace: Pace,
        stop: threading.Event,
        local_key: str | None = None,
        *,
        tier: str | None = None,
    ) -> None:
        self.url = (url or self.default_url()).rstrip("/")
        self._is_ours = bool(local_key)
        self._azure = azure.azure_address(self.url) if self.home == OPENAI_URL else None
        is_default = self.url == self.default_url() and not local_key
        key_env = key_env or self._key_variable(key_flag, is_default=is_default)
        self._key = read_key(key_env) if key_env else local_key or "none"
        self._key_advice = f"Put the key for {urlsplit(self.url).netloc} in a variable, and name it with {key_flag}."
        headers = {} if is_default else self._headers_for_other_server()
        options = {"api_key": self._key, "timeout": timeout_for(pace, tier), "max_retries": 0}
        with naming_bad_proxies():
            self._client = self._connect(options | {"default_headers": headers})
        self.provider: str | None = None
        """The provider that OpenRouter is held to: that of the first reply, unless this is set before."""
        self._served_model: str | None = None
        # Until a reply names the model or the provider, we cannot say how the other requests should be sent.
        self._asks_first_alone = bool(self._azure) or openrouter.may_be_openrouter(self.url)
        self._first_request = threading.Lock()
        self._takes_cache_fields: set[str] = set()
        self.counts_vary = False
        """Whether requests differ in their number of pictures."""
        self._retrier = Retrier(pace, stop, tier)
        self._ollama = OllamaCheck(self._client, self.url)
        self.refused: set[str] = set()
        """Parameters that the model turned down, as reasoning models do."""

    def _key_variable(self, key_flag: str, *, is_default: bool) -> str | None:
        variable = f"{self.variables}_API_KEY"
        if self._azure and self._azure.owns_the_default_key() and os.environ.get(azure.KEY_VARIABLE):
            return azure.KEY_VARIABLE
        if is_default and (self.url == self.home or os.environ.get(variable)):
            return variable
        if self.url == self.home:
            raise InputError(f"{variable} belongs to {self.variables}_BASE_URL. Name another key with {key_flag}.")
        return None

    def _headers_for_other_server(self) -> dict[str, Any]:
        """Suppress the headers that the client takes from the environment. They name an account, and may hold a key."""
        lines = os.environ.get(f"{self.variables}_CUSTOM_HEADERS", "").splitlines()
        names = ["OpenAI-Organization", "OpenAI-Project", *(line.partition(":")[0].strip() for line in lines)]
        others = [name for name in names if name and name.lower() != "authorization"]
        return dict.fromkeys(others, self.sdk().omit) | {"Authorization": f"Bearer {self._key}"}

    def _connect(self, options: dict[str, Any]) -> Any:
        if self._azure:
            return self._azure.client(options)
        http_client = openai.DefaultHttpxClient(trust_env=False) if self._is_ours else None
        return openai.OpenAI(**options, base_url=self.url, http_client=http_client)

    def chat(self, *, shared: SharedPrefix | None = None, **request: Any) -> ChatCompletion:
        return self._in_turn(partial(self._chat, request, shared))

    def complete(self, **request: Any) -> Completion:
        completion: Completion = self._in_turn(lambda: self._retrier.call(partial(self._send, request)))
        return completion

    def _in_turn(self, ask: Callable[[], T]) -> T:
        if self._asks_first_alone:
            with self._first_request:
                if self._asks_first_alone:
                    completion = ask()
                    self._asks_first_alone = False
                    return completion
        return ask()

    @contextmanager
    def discarded(self) -> Iterator[list[Any]]:
        """Collects the completions that this thread throws away and asks for again. They may have been billed."""
        completions: list[Any] = []
        token = _DISCARDED.set(completions)
        try:
            yield completions
        finally:
            _DISCARDED.reset(token)

    def _with_cache(self, request: dict[str, Any], shared: SharedPrefix | None) -> dict[str, Any]:
        model = (self._azure and self._served_model) or request["model"]
        return with_cache_fields(request, model, shared) if has_cache(model) and not self._is_ours else request

    def _chat(self, request: dict[str, Any], shared: SharedPrefix | None) -> ChatCompletion:
        left_out = set(self.refused)
        while True:
            sent = {name: value for name, value in request.items() if name not in left_out}
            if "max_tokens" in left_out and "max_tokens" in request:
                sent["max_completion_tokens"] = request["max_tokens"]
            if CACHE_FIELDS not in left_out:
                sent = self._with_cache(sent, shared)
            try:
                completion: ChatCompletion = self._retrier.call(partial(self._send, sent))
                break
            except _ParameterRefused as refusal:
                left_out.add(refusal.name)
        self._takes_cache_fields |= _cache_fields_in(sent)
        # Record a refusal only once a request without the parameter succeeds: the error may just have quoted it.
        newly_refused = left_out - self.refused
        self.refused |= newly_refused
        if "temperature" in newly_refused:
            log.warning("%s takes no temperature, so its replies are sampled rather than greedy.", request["model"])
        return completion

    def _send(self, request: dict[str, Any]) -> Any:
        completion = self._exchange(request)
        try:
            self._check(request, completion)
        except ItemFailure:
            if hasattr(completion, "usage"):
                _DISCARDED.get([]).append(completion)
            raise
        self._served_model = self._served_model or completion.model
        self.provider = self.provider or openrouter.provider_of(completion)
        return completion

    def _check(self, request: dict[str, Any], completion: Any) -> None:
        choices = getattr(completion, "choices", None)
        choice = choices[0] if choices else None
        # A gateway that has already sent its 200 can only put an error in the body.
        if inside := getattr(completion, "error", None) or getattr(choice, "error", None):
            raise self._explain(request, _status_of(inside), inside, {})
        if choice and _FILTER_STOPS.fullmatch(str(choice.finish_reason)):
            choice.finish_reason = "content_filter"
        if not choice or not _finished(choice):
            why = f" (finish reason {choice.finish_reason})" if choice else ""
            raise Transient("server", f"{self.url} answered without a finished reply{why}")
        if "messages" in request:
            if _is_empty(completion):
                raise Transient("server", f"{self.url} {EMPTY_REPLY}")
            self._ollama.check(request, completion)

    def _exchange(self, request: dict[str, Any]) -> Any:
        route, kind = ("/chat/completions", ChatCompletion) if "messages" in request else ("/completions", Completion)
        body = {name: value for name, value in request.items() if name != "extra_body"} | request.get("extra_body", {})
        body["stream"] = False  # Some gateways stream unless they are told not to.
        if self.provider or openrouter.is_openrouter(self.url):
            body["provider"] = openrouter.routing(body.get("provider") or {}, self.provider)
        return self._post(self._azure.route(route, body["model"]) if self._azure else route, body, kind, request)

    def _post(self, route: str, body: dict[str, Any], kind: Any, request: dict[str, Any]) -> Any:
        """Post directly: the client's typed methods walk a clip's megabytes in Python, at several times the cost."""
        sdk = self.sdk()
        try:
            return self._client.post(route, content=to_json(body), cast_to=kind)
        except sdk.APIStatusError as error:
            raise self._explain(
                request, error.status_code, error.body or error.message, error.response.headers
            ) from None
        except sdk.APITimeoutError:
            raise Transient("time-out", f"{self.url} did not answer in time") from None
        except (sdk.APIError, ValueError) as error:
            raise Transient("connection", hide_key(f"{self.url}: {error.__cause__ or error}", self._key)) from None

    def _explain(self, request: dict[str, Any], status: int, body: object, headers: Mapping[str, str]) -> Exception:
        error = explain(status, hide_key(str(body), self._key), headers, self._key_advice, self.counts_vary)
        name = _blamed_parameter(error, request)
        if status == 404 and openrouter.LACKS_A_PARAMETER in str(body):
            # It does not say which parameter. A refusal is recorded only if the request then succeeds.
            name = next((name for name in ("seed", "temperature") if name in request), None)
            error = InputError(f"No provider of this model takes all of the request's parameters. {error}")
        is_refused = isinstance(error, ItemFailure) and error.cause == REFUSED
        if is_refused and "service_tier" in request.get("extra_body", {}) and re.search("tier|flex", str(error)):
            return InputError(f"This model has no such tier. Leave out --tier. {error}")
        # A server need not say which field it does not know.
        if is_refused and not name and _cache_fields_in(request) - self._takes_cache_fields:
            name = CACHE_FIELDS
        if name == "temperature" and request[name]:
            return InputError(f"This model takes no --temperature {request[name]}. {error}")
        return _ParameterRefused(name) if name else error
