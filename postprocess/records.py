"""The inputs and the result of extraction."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

REASONS = ("refusal", "empty", "cut_off", "hedged", "off_topic", "no_such_option", "several", "conflict")
"""Why a reply chose nothing. `conflict` is one option's key with another's text."""

UNDECIDED_REASONS = (
    *("prose", "reconsidered", "unknown_words"),
    *("not_found", "unsupported", "unconfirmed", "disputed", "token_limit"),
)
"""Why the extractor could not tell. The rules give the first three reasons, and the LLM stage the rest."""


@dataclass(frozen=True)
class Question:
    """A multiple-choice question. It has no gold answer, so no extractor can see one."""

    text: str
    options: Mapping[str, str]
    multiple: bool = False


@dataclass(frozen=True)
class Case:
    """One reply for an LLM to read. `cut_off` says that the reply's model hit its token limit."""

    question: Question
    reply: str
    cut_off: bool = False


@dataclass(frozen=True)
class WrittenCase:
    """One written answer for a judge to read. It does not say which model wrote the answer."""

    question: str
    references: tuple[str, ...]
    answer: str


@dataclass(frozen=True)
class SpanCase:
    """One reply for an LLM to read spans of time from."""

    question: str
    reply: str
    cut_off: bool = False


AnyCase = Case | WrittenCase | SpanCase


@dataclass(frozen=True)
class Answer:
    """What a reply chose, and how that was found.

    `answer` holds keys in option order, and is empty unless the status is `answered`. For spans of time, it holds
    `span_keys` in the reply's order. `evidence` is a verbatim part of the reply.

    `reason` depends on the status: the rule's name for `answered`, one of `REASONS` for `no_answer`, one of
    `UNDECIDED_REASONS` for `undecided`, and the cause for `failed`. A judge's verdict has no keys. Its reason is
    `accepted` or `rejected` for `answered`, and `unsupported`, `invalid`, `token_limit` or `judge_refused` for
    `undecided`.

    The other fields record the LLM's usage. `model` is the name that its server reported, and `cost` is the sum of the
    costs that its completions carry, if any do.
    """

    answer: tuple[str, ...]
    status: Literal["answered", "no_answer", "undecided", "failed"]
    method: str
    reason: str | None = None
    evidence: str | None = None
    attempts: int = 0
    seconds: float = 0.0
    input_tokens: int = 0
    output_tokens: int = 0
    model: str | None = None
    cost: float | None = None
