"""Claude, through Anthropic's own API, since its OpenAI-compatible route has no cache."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from openai.types.chat import ChatCompletion

from hsri_eval.errors import InputError, ItemFailure
from hsri_eval.models.openai_cache import SharedPrefix
from hsri_eval.models.openai_chat import OpenAIModel
from hsri_eval.models.openai_server import Server
from hsri_eval.models.server_errors import REFUSED, Transient
from hsri_eval.prices import PriceList
from hsri_eval.settings.flat import Settings

_PATCH = 28
_BEFORE_CLAUDE_4_7 = re.compile(r"claude-3|-4(-[0-6](?!\d)|-\d{8}|$)")
_MOST_TOKENS_A_PICTURE, _MOST_BEFORE = 4784, 1568
_CACHES_ONLY_LONG_PREFIXES = re.compile(r"opus-4-[56]|haiku-4-5")
_SET_ELSEWHERE = {
    "detail": "Use --max-side.",
    "system": "Use --system.",
    "cache_control": "Each clip's frames are cached already.",
}
_FINISHES = {
    **dict.fromkeys(("end_turn", "stop_sequence"), "stop"),
    **dict.fromkeys(("max_tokens", "model_context_window_exceeded"), "length"),
}


class ClaudeServer(Server):
    """Takes and gives OpenAI's records, so that retries, refused parameters and the extractor work as they do there."""

    home, variables = "https://api.anthropic.com", "ANTHROPIC"

    @staticmethod
    def sdk() -> Any:
        with suppress(ImportError):
            import anthropic

            return anthropic
        raise InputError("anthropic: needs Anthropic's SDK. In the checkout, run: pip install '.[anthropic]'")

    def _connect(self, options: dict[str, Any]) -> Any:
        # Some versions send the key in a header of Anthropic's own, which a redirect to another server would keep.
        http_client = self.sdk().DefaultHttpxClient(follow_redirects=False)
        return self.sdk().Anthropic(**options, base_url=self.url.removesuffix("/v1"), http_client=http_client)

    def _with_cache(self, request: dict[str, Any], shared: SharedPrefix | None) -> dict[str, Any]:
        return request | {"shared": shared}

    def _exchange(self, request: dict[str, Any]) -> Any:
        message = self._post("/v1/messages", self._body(request), object, request)
        if not isinstance(message, dict) or not isinstance(message.get("content"), list):
            raise Transient("server", f"{self.url} answered with something other than a message")
        return _as_completion(message)

    def _body(self, request: dict[str, Any]) -> dict[str, Any]:
        """Claude takes no seed."""
        body: dict[str, Any] = {
            name: request[name] for name in ("model", "max_tokens", "temperature") if name in request
        }
        turns = [{"role": turn["role"], "content": _blocks(turn["content"])} for turn in request["messages"]]
        pictures = [block for turn in turns for block in turn["content"] if block["type"] == "image"]
        if (shared := request.get("shared")) and shared.pictures:
            pictures[shared.pictures - 1]["cache_control"] = {"type": "ephemeral"}
        if system := [block for turn in turns if turn["role"] == "system" for block in turn["content"]]:
            body["system"] = system
        if schema := request.get("response_format", {}).get("json_schema", {}).get("schema"):
            body["output_config"] = {"format": {"type": "json_schema", "schema": self.sdk().transform_schema(schema)}}
        messages = [turn for turn in turns if turn["role"] != "system" and turn["content"]]
        return body | {"messages": messages, "stream": False} | dict(request.get("extra_body", {}))

    def _explain(self, request: dict[str, Any], status: int, body: object, headers: Mapping[str, str]) -> Exception:
        error = super()._explain(request, status, body, headers)
        # Other servers can be asked again with no limit, and Claude cannot.
        if isinstance(error, ItemFailure) and error.cause == REFUSED and "max_tokens" in str(error):
            return InputError(f"This model needs another --max-new-tokens. {error}")
        return error


def _blocks(content: str | list[dict[str, Any]] | None) -> list[dict[str, Any]]:
    """The API refuses a block of text that is empty or all white space."""
    blocks: list[dict[str, Any]] = []
    parts: list[dict[str, Any]] = content if isinstance(content, list) else [{"text": content or ""}]
    for part in parts:
        if "image_url" in part:
            media_type, _, data = part["image_url"]["url"].removeprefix("data:").partition(";base64,")
            blocks.append({"type": "image", "source": {"type": "base64", "media_type": media_type, "data": data}})
        elif part["text"].strip():
            blocks.append({"type": "text", "text": part["text"]})
    return blocks


def _as_completion(message: dict[str, Any]) -> ChatCompletion:
    def joined(kind: str) -> str:
        return "".join(block[kind] for block in message["content"] if block["type"] == kind)

    used, reason = message.get("usage") or {}, message.get("stop_reason")
    read, written = (used.get(f"cache_{name}_input_tokens") or 0 for name in ("read", "creation"))
    usage = {
        "prompt_tokens": (used.get("input_tokens") or 0) + read + written,  # Its own count leaves out the cache's.
        "completion_tokens": used.get("output_tokens") or 0,
        "prompt_tokens_details": {"cached_tokens": read, "cache_write_tokens": written},
        "completion_tokens_details": {
            "reasoning_tokens": (used.get("output_tokens_details") or {}).get("thinking_tokens")
        },
    }
    said = {"role": "assistant", "content": joined("text"), "reasoning": joined("thinking")}
    completion: dict[str, Any] = {
        "choices": [{"index": 0, "message": said, "finish_reason": _FINISHES.get(str(reason), reason or "error")}],
        "usage": usage,
        "model": message.get("model"),
        "service_tier": "fast" if used.get("speed") == "fast" else used.get("service_tier"),
    }
    return ChatCompletion.construct(**completion)


class ClaudeModel(OpenAIModel):
    api = "anthropic"
    server_class = ClaudeServer
    price_list = PriceList("anthropic")
    may_mislabel_replies = decodes_by_request = False

    @classmethod
    def keeps_own_temperature(cls, name: str) -> bool:
        """Later models refuse one, and the SDK no longer has the field."""
        return not _BEFORE_CLAUDE_4_7.search(name)

    def __init__(self, name: str, settings: Settings) -> None:
        super().__init__(name, settings)
        if settings.tier == "flex":
            raise InputError("Claude has no flex tier. Leave out --tier.")
        if taken := self.options.request_args.keys() & _SET_ELSEWHERE.keys():
            raise InputError(f"--request-args cannot set {min(taken)} for Claude. {_SET_ELSEWHERE[min(taken)]}")
        self.least_cached = 4096 if _CACHES_ONLY_LONG_PREFIXES.search(name) else 1024

    def _media_taken(self) -> frozenset[str]:
        return frozenset({"images"})

    def check_setup(self) -> None:
        ClaudeServer.sdk()

    def picture_tokens(self, size: tuple[int, int]) -> int | None:
        return int(self.frame_tokens(size, is_video=False))

    def frame_tokens(self, size: tuple[int, int], *, is_video: bool) -> float:
        """A token for each patch. Anthropic shrinks a picture that would take more than the model's limit."""
        most = _MOST_BEFORE if _BEFORE_CLAUDE_4_7.search(self.name) else _MOST_TOKENS_A_PICTURE
        return min(most, math.prod(math.ceil(side / _PATCH) for side in size))
