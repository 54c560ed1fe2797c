"""A connection to an OpenAI-compatible server, for a model or for an extractor."""

import os
import re
import threading
from collections.abc import Callable
from typing import Any
from urllib.parse import urlsplit

import openai
from openai.types import Completion
from openai.types.chat import ChatCompletion

from hsri_eval.errors import Halt, InputError, ItemFailure
from hsri_eval.models.ollama import OllamaCheck
from hsri_eval.models.serving import Retrier, Transient, hide_key, read_key, status_error
from hsri_eval.progress import log
from hsri_eval.settings import Settings

OPENAI_URL = "https://api.openai.com/v1"
_UNKNOWN_MODEL = re.compile(
    r"model_not_found|pinned to|model\b.{0,120}(does not exist|not found)|(invalid|unknown) model", re.I
)
_TOO_LONG = re.compile(r"context[ _](length|window|size)|maximum model length", re.I)
_BROKE_OFF = re.compile(r"error|abort|insufficient|cancel|time.?out|interrupt|fail|overload", re.I)
_NO_PICTURES = re.compile(r"image input is not supported|is not a multimodal model", re.I)
_FILTERED = re.compile(r"content_filter|content_policy_violation")
FILTERED = "content filter"
"""The cause of a failure in which the server's filter turned the prompt down."""


def home_url() -> str:
    """The one server that OPENAI_API_KEY belongs to."""
    return (os.environ.get("OPENAI_BASE_URL") or OPENAI_URL).rstrip("/")


def _headers_away_from_home(key: str) -> dict[str, Any]:
    """The client adds headers from the environment, which name an account and may hold a gateway's key."""
    custom = [line.partition(":")[0].strip() for line in os.environ.get("OPENAI_CUSTOM_HEADERS", "").splitlines()]
    names = [name for name in ("OpenAI-Organization", "OpenAI-Project", *custom) if name.lower() != "authorization"]
    return dict.fromkeys(filter(None, names), openai.omit) | {"Authorization": f"Bearer {key}"}


def _finished(choice: Any) -> bool:
    """Servers have their own words for a normal end, so one that we do not know counts if it comes with a reply."""
    finish, message = str(choice.finish_reason), getattr(choice, "message", None)
    has_reply = getattr(message, "content", None) or getattr(message, "refusal", None) or hasattr(choice, "text")
    return finish in ("stop", "length", "content_filter") or bool(has_reply and not _BROKE_OFF.search(finish))


class Server:
    def __init__(self, url: str | None, key_env: str | None, key_flag: str, settings: Settings, stop: threading.Event):
        self.url = (url or home_url()).rstrip("/")
        at_home = self.url == home_url()
        if at_home and not key_env and (self.url == OPENAI_URL or os.environ.get("OPENAI_API_KEY")):
            key_env = "OPENAI_API_KEY"
        if self.url == OPENAI_URL and not key_env:
            raise InputError(f"OPENAI_API_KEY belongs to OPENAI_BASE_URL. Name OpenAI's key with {key_flag}.")
        self._key = read_key(key_env) if key_env else "none"
        self._key_advice = f"Put the key for {urlsplit(self.url).netloc} in a variable, and name it with {key_flag}."
        self._client = openai.OpenAI(
            base_url=self.url,
            api_key=self._key,
            timeout=settings.timeout,
            max_retries=0,
            default_headers=None if at_home else _headers_away_from_home(self._key),
        )
        self._retrier = Retrier(settings, stop)
        self._ollama = OllamaCheck(self._client, self.url)
        self.refused: set[str] = set()
        """Parameters that the model turned down, as reasoning models do."""

    def chat(self, *, reasoning_tokens: int = 0, **request: Any) -> ChatCompletion:
        while True:
            sent = {name: value for name, value in request.items() if name not in self.refused}
            if "max_tokens" in self.refused and "max_tokens" in request:
                sent["max_completion_tokens"] = request["max_tokens"] + reasoning_tokens
            try:
                completion: ChatCompletion = self._call(self._client.chat.completions.create, sent)
            except ItemFailure as error:
                if not self._learn_from(error, sent):
                    raise
            else:
                return completion

    def complete(self, **request: Any) -> Completion:
        completion: Completion = self._call(self._client.completions.create, request)
        return completion

    def _learn_from(self, error: ItemFailure, sent: dict[str, Any]) -> bool:
        if error.cause != "request refused" or not re.search(r"unsupported|not support", str(error), re.I):
            return False
        name = next(
            (name for name in ("max_tokens", "temperature", "seed") if name in sent and name in str(error)), None
        )
        if name == "temperature" and sent[name]:
            raise InputError(f"This model takes no --temperature. {error}")
        if name == "temperature" and name not in self.refused:
            log.warning("%s takes no temperature, so its replies are sampled rather than greedy.", sent["model"])
        self.refused.update([name] if name else [])
        return name is not None

    def _call(self, create: Callable[..., Any], request: dict[str, Any]) -> Any:
        def send() -> Any:
            try:
                completion = create(**request)
            except openai.APIStatusError as error:
                raise self._explain(error) from None
            except openai.APITimeoutError:
                raise Transient("time-out", f"{self.url} did not answer in time") from None
            except (openai.APIError, ValueError) as error:
                raise Transient("connection", hide_key(f"{self.url}: {error.__cause__ or error}", self._key)) from None
            choices = getattr(completion, "choices", None)
            if not choices or not _finished(choices[0]):
                why = f" (finish reason {choices[0].finish_reason})" if choices else ""
                raise Transient("server", f"{self.url} answered without a finished reply{why}")
            if "messages" in request:
                self._ollama.check(request, completion)
            return completion

        return self._retrier.call(send)

    def _explain(self, error: openai.APIStatusError) -> Exception:
        message = hide_key(str(error.body or error.message), self._key)
        if "insufficient_quota" in message:
            return Halt(f"The account's quota is spent. {message}")
        if _NO_PICTURES.search(message):
            return InputError(f"This model takes no pictures. Use --frames 0. {message}")
        if error.status_code == 400 and _TOO_LONG.search(message):
            return ItemFailure("prompt too long", message)
        if error.status_code == 400 and _FILTERED.search(message):
            return ItemFailure(FILTERED, message)
        unknown = error.status_code in (400, 422) and _UNKNOWN_MODEL.search(message)
        return status_error(404 if unknown else error.status_code, message, error.response.headers, self._key_advice)
