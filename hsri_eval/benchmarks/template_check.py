"""Refuse a user's template that would ask another question than the one that is scored."""

import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from typing import Any

from hsri_eval.records import Prompt

_WORDS_BETWEEN = 2
"""How many words may come between a key and its option, as in {"key": "A", "text": "..."}."""


def what_is_missing(
    prompt: Prompt, render: Callable[[Mapping[str, Any]], Prompt], variables: Mapping[str, Any], names: Collection[str]
) -> str | None:
    """Say what the prompt leaves out and how to fix it, or return None. `names` are the variables that it reads.

    A Jinja filter can change the item's words. So if they seem to be missing, the template is rendered again with
    numbers in their place.
    """
    if not _missing(prompt, variables):
        return None
    numbers = {name: variables[name] and f"{9001 + place}" for place, name in enumerate(("transcript", "ask"))}
    options = {
        key: key if _key_is_text(key, text) else f"{9100 + place}"
        for place, (key, text) in enumerate(variables["options"].items())
    }
    tried = {**variables, **numbers, "question": "\n\n".join(filter(None, numbers.values())), "options": options}
    tried["lines"] = [replace(line, text=f"{9200 + place}") for place, line in enumerate(variables["lines"])]
    prompt = render(tried)
    rewords_question = "task" in names and tried["transcript"] and "?" in str(prompt) and "{ask}" not in str(prompt)
    return _missing(prompt, tried | {"ask": ""} if rewords_question else tried)


def _key_is_text(key: str, text: str) -> bool:
    """An option such as TRUE need not be listed, because its question names it."""
    return key.casefold() == text.casefold()


def _missing(prompt: Prompt, variables: Mapping[str, Any]) -> str | None:
    shown = _words(f"{prompt.opening} {prompt.text}")
    if _words(variables["ask"]) not in shown:
        return (
            "does not show the question. Write {{ question }} or {{ ask }}, in double braces. To word it yourself, "
            'do so under {% if task == "NAME" %}'
        )
    has_each_line = variables["lines"] and all(_words(line.text) in shown for line in variables["lines"])
    if not has_each_line and _words(variables["transcript"]) not in shown:
        return "does not show the transcript. Write {{ transcript }} or {{ question }}, or use --control no-transcript"
    if asked := variables["option"]:
        is_shown = _words(variables["options"][asked]) in shown
        return None if is_shown else "does not show the option that it asks about. Write {{ options[option] }}"
    keys = "|".join(re.escape(_words(key).strip()) for key in variables["options"])
    for key, text in variables["options"].items():
        under_its_key = rf"{re.escape(_words(key))}(?:(?!(?:{keys}) )\w+ ){{0,{_WORDS_BETWEEN}}}"
        if not _key_is_text(key, text) and not re.search(under_its_key + re.escape(_words(text)[1:]), shown):
            return (
                f"does not show option {key} after its own key. Write {{% for key, text in options.items() %}}"
                "({{ key }}) {{ text }} {% endfor %}"
            )
    return None


def _words(text: str) -> str:
    """Without case or punctuation, and with a space on either side of each word."""
    return " " + "".join(f"{word} " for word in re.findall(r"[^\W_]+", text.casefold()))
