"""The Pydantic schema of the LLM's output for one reply, made from the item's options and the reply's sentences."""

from collections.abc import Callable
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, create_model, model_validator

from postprocess.prompt import NO_ANSWER, one_line
from postprocess.reading import Reading
from postprocess.records import REASONS
from postprocess.wording import reworded_option

LONGEST_QUOTE = 120
"""Characters. The start of a sentence is enough to find it, and bounds the tokens that the LLM needs."""

_MOST_QUOTES = 100  # servers limit the size of an enum


def answer_values(reading: Reading) -> dict[str, str]:
    """What the LLM may write for each key. A small model copies an option's text more surely than it finds its key."""
    options = reading.question.options
    texts = [_opening(text) for text in options.values()]
    by_text = {text: key for key, text in zip(options, texts, strict=True) if text and texts.count(text) == 1}
    return by_text | {key: key for key in options}


def choice_schema(reading: Reading, steered: bool, check: Callable[[str, list[str]], None]) -> type[BaseModel]:
    """A model with `evidence` and `answer`, which is valid only if `check` accepts the two.

    `steered` decoding keeps to the sentences and options that `check` could accept, which a small model needs.
    Validation is wider, so that a server which does not enforce the schema is judged on what it says.
    """
    key_of = answer_values(reading)
    reasons = [NO_ANSWER + why for why in REASONS if why != "empty" and (why != "cut_off" or reading.cut_off)]
    value: Any = Literal[(*key_of, *reasons)]
    sentences, keys = _in_play(reading) if steered else (reading.sentences, set(reading.question.options))
    values: Any = {"enum": [*(name for name, key in key_of.items() if key in keys), *reasons], "type": "string"}
    quotes: list[Any] = list(dict.fromkeys(["", *(_opening(reading.text[start:end]) for start, end in sentences)]))
    evidence = Field(json_schema_extra={"enum": quotes} if len(quotes) <= _MOST_QUOTES else None)
    if reading.question.multiple:
        answer = (list[value], Field(min_length=1, json_schema_extra={"items": values, "maxItems": len(keys)}))
    else:
        answer = (value, Field(json_schema_extra=values))

    def supported(choice: Any) -> Any:
        check(choice.evidence, choice.answer if reading.question.multiple else [choice.answer])
        return choice

    validators: dict[str, Any] = {"supported": model_validator(mode="after")(supported)}
    return create_model(
        "Choice",
        __config__=ConfigDict(extra="forbid", hide_input_in_errors=True),
        __validators__=validators,
        evidence=(str, evidence),
        answer=answer,
    )


def _in_play(reading: Reading) -> tuple[list[tuple[int, int]], set[str]]:
    """The sentences that name or reword an option, and those options.

    Where none is put forward it is all of them, so that a choice in other words is not forced into "no answer".
    """
    options = reading.question.options
    reworded = {
        span: key for span in reading.sentences if (key := reworded_option(options, reading.frame[slice(*span)]))
    }
    keys = {*reworded.values(), *(key for claim in reading.claims for key in claim.keys if key in options)}
    if not keys or not (reworded or any(claim.offered for claim in reading.claims)):
        return reading.sentences, set(options)
    return sorted({*reworded, *((claim.start, claim.end) for claim in reading.claims)}), keys


def _opening(text: str) -> str:
    line = one_line(text)
    return line if len(line) <= LONGEST_QUOTE else line[:LONGEST_QUOTE].rsplit(" ", 1)[0]
