"""The Pydantic schema of the LLM's output for one reply, made from the item's options and the reply's sentences."""

from collections.abc import Callable
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, create_model, model_validator

from postprocess.prompt import NO_ANSWER, one_line
from postprocess.reading import Reading
from postprocess.records import REASONS

LONGEST_QUOTE = 120
"""Characters. The start of a sentence is enough to find it, and bounds the tokens that the LLM needs."""

_MOST_QUOTES = 100  # servers limit the size of an enum


def answer_values(reading: Reading) -> dict[str, str]:
    """What the LLM may write for each key. A small model copies an option's text more surely than it finds its key."""
    options = reading.question.options
    texts = [_opening(text) for text in options.values()]
    by_text = {text: key for key, text in zip(options, texts, strict=True) if text and texts.count(text) == 1}
    return by_text | {key: key for key in options}


def choice_schema(reading: Reading, check: Callable[[str, list[str]], None]) -> type[BaseModel]:
    """A model with `evidence` and `answer`, which is valid only if `check` accepts the two."""
    reasons = [
        NO_ANSWER + reason for reason in REASONS if reason != "empty" and (reason != "cut_off" or reading.cut_off)
    ]
    value: Any = Literal[(*answer_values(reading), *reasons)]
    quotes: list[Any] = list(dict.fromkeys(["", *(_opening(reading.text[slice(*span)]) for span in reading.sentences)]))
    # Only decoding is held to whole sentences. Any other words of the reply pass validation too.
    evidence = Field(json_schema_extra={"enum": quotes} if len(quotes) <= _MOST_QUOTES else None)
    several = Field(min_length=1, max_length=len(reading.question.options))

    def supported(choice: Any) -> Any:
        check(choice.evidence, choice.answer if reading.question.multiple else [choice.answer])
        return choice

    validators: dict[str, Any] = {"supported": model_validator(mode="after")(supported)}
    return create_model(
        "Choice",
        __config__=ConfigDict(extra="forbid", hide_input_in_errors=True),
        __validators__=validators,
        evidence=(str, evidence),
        answer=(list[value], several) if reading.question.multiple else (value, ...),
    )


def _opening(text: str) -> str:
    line = one_line(text)
    return line if len(line) <= LONGEST_QUOTE else line[:LONGEST_QUOTE].rsplit(" ", 1)[0]
