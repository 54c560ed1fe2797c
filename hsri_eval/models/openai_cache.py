"""Add the fields that control OpenAI's prompt cache. Without them, GPT-5.6 and later bill every prompt as a write."""

import re
from typing import Any, NamedTuple

CACHE_FIELDS = "prompt_cache"
"""The prefix of all these fields. It stands for them all among the parameters that a server refused."""
_OPENAI_MODEL = re.compile(r"(^|/)(ft:)?(gpt-\d|o\d|chatgpt)")
_BEFORE_BREAKPOINTS = re.compile(r"(^|/)(ft:)?(gpt-([1-4]|5(?![.\d])|5\.[1-5](?!\d))|o\d|chatgpt)")


class SharedPrefix(NamedTuple):
    """A prefix that other requests have too. It ends with the footage, which is the request's first `pictures`."""

    name: str
    pictures: int


def has_cache(model: str) -> bool:
    return bool(_OPENAI_MODEL.search(model))


def is_current(model: str) -> bool:
    """Whether this is GPT-5.6 or a later model."""
    return has_cache(model) and not _BEFORE_BREAKPOINTS.search(model)


def with_cache_fields(request: dict[str, Any], model: str, shared: SharedPrefix | None) -> dict[str, Any]:
    request = request | {"prompt_cache_key": shared.name} if shared else request
    if not is_current(model):
        return request
    messages = request["messages"]
    if shared and shared.pictures:
        messages = [_marked(message, shared.pictures) for message in messages]
    return request | {"messages": messages, "prompt_cache_options": {"mode": "explicit"}}


def _marked(message: dict[str, Any], pictures: int) -> dict[str, Any]:
    parts = list(message["content"]) if isinstance(message["content"], list) else []
    places = [place for place, part in enumerate(parts) if part["type"] == "image_url"][:pictures]
    if not places:
        return message
    parts[places[-1]] = parts[places[-1]] | {"prompt_cache_breakpoint": {"mode": "explicit"}}
    return message | {"content": parts}
