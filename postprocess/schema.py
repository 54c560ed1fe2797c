"""The Pydantic schema of the LLM's output for one reply, made from the item's options and the reply's sentences."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, create_model, field_validator

from postprocess.evidence import locate
from postprocess.markup import sentences, strip_markup
from postprocess.prompt import NO_ANSWER, one_line
from postprocess.records import REASONS, Question

LONGEST_QUOTE = 120
"""In characters. The start of a sentence is enough to find it, and the limit bounds the LLM's output."""

_MOST_QUOTES = 100  # servers limit the size of an enum


class NotQuotedError(ValueError):
    """The evidence is not in the reply. instructor sends the message to the LLM, and asks again."""


def answer_values(question: Question) -> dict[str, str]:
    """Map each value that the LLM may write to its key.

    A small model copies a text more reliably than it finds a key.
    """
    options = question.options
    texts = [_opening(text) for text in options.values()]
    by_text = {text: key for key, text in zip(options, texts, strict=True) if text and texts.count(text) == 1}
    return by_text | {key: key for key in options}


def choice_schema(question: Question, reply: str, cut_off: bool) -> type[BaseModel]:
    """A schema with `evidence` and `answer`.

    It offers the reply's sentences as evidence, and accepts any true quote.
    """
    reasons = [NO_ANSWER + why for why in REASONS if why != "empty" and (why != "cut_off" or cut_off)]
    value: Any = Literal[(*answer_values(question), *reasons)]
    if question.multiple:
        answer = (list[value], Field(min_length=1, json_schema_extra={"maxItems": len(question.options)}))
    else:
        answer = (value, Field())

    def is_quoted(quote: str) -> str:
        if quote and not locate(reply, quote):
            raise NotQuotedError("the evidence is not in the reply: copy one of its sentences")
        return quote

    validators: dict[str, Any] = {"is_quoted": field_validator("evidence")(is_quoted)}
    return create_model(
        "Choice",
        __config__=ConfigDict(extra="forbid", hide_input_in_errors=True),
        __validators__=validators,
        evidence=(str, evidence_field(reply)),
        answer=answer,
    )


def evidence_field(reply: str) -> Any:
    """A field that offers the LLM each of the reply's sentences, or no quote."""
    text = strip_markup(reply)
    quotes: list[Any] = list(dict.fromkeys(["", *(_opening(text[start:end]) for start, end in sentences(text))]))
    return Field(json_schema_extra={"enum": quotes} if len(quotes) <= _MOST_QUOTES else None)


def _opening(text: str) -> str:
    line = one_line(text)
    return line if len(line) <= LONGEST_QUOTE else line[:LONGEST_QUOTE].rsplit(" ", 1)[0]
