"""The LLM stage: ask through instructor, check the evidence, and keep our failures apart from the reply's."""

import logging
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import instructor
from instructor.core import InstructorRetryException
from pydantic import ValidationError

from postprocess.evidence import UnsupportedError, check_choice, check_quote, locate
from postprocess.prompt import NO_ANSWER, messages
from postprocess.reading import Reading, read
from postprocess.records import Answer, Question
from postprocess.schema import answer_values, choice_schema
from postprocess.wording import words

MAX_TOKENS = 400

# Each failure is recorded in its answer. Without a handler, instructor would also print it.
logging.getLogger("instructor").addHandler(logging.NullHandler())


class _RequestError(Exception):
    """A request that gave no output to judge. instructor does not ask again after one."""


@dataclass
class _Requests:
    """Makes the requests for one reply, and counts what they cost."""

    create: Callable[..., Any]
    attempts: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    model: str | None = None

    def send(self, **request: Any) -> Any:
        self.attempts += 1
        try:
            completion = self.create(**request)
            self.input_tokens += getattr(completion.usage, "prompt_tokens", None) or 0
            self.output_tokens += getattr(completion.usage, "completion_tokens", None) or 0
            self.model = getattr(completion, "model", None) or None
            choice = completion.choices[0]
            refusal = choice.message.refusal or (choice.finish_reason == "content_filter" and "content filter")
        except Exception as error:
            raise _RequestError(f"{type(error).__name__}: {error}") from error
        if refusal:
            raise _RequestError(f"the extractor refused: {refusal}")
        if choice.finish_reason == "length":
            raise _RequestError("the extractor stopped at its token limit")
        return completion


def ask_llm(
    create: Callable[..., Any],
    model: str,
    max_attempts: int,
    question: Question,
    reply: str,
    cut_off: bool,
    ruled: Answer | None,
    trusted: bool,
) -> Answer:
    """Extract one reply in at most `max_attempts` requests. `ruled` is the rules' answer, if they have one."""
    reading = read(question, reply, cut_off)
    if ruled and not words(reading.text):
        return ruled
    started = time.perf_counter()
    requests = _Requests(create)
    accepted: list[Answer] = []
    schema = choice_schema(
        reading, not trusted, lambda quote, values: accepted.append(_judge(reading, quote, values, ruled, trusted))
    )
    try:
        # No `context=`: with it, instructor renders the messages as a template.
        instructor.patch(create=requests.send, mode=instructor.Mode.JSON_SCHEMA)(
            model=model,
            messages=messages(question, reading.text, cut_off),
            response_model=schema,
            max_retries=max_attempts - 1,
            temperature=0,
            max_tokens=MAX_TOKENS,
        )
        answer = accepted[-1]
    except InstructorRetryException as error:
        answer = _given_up(error.__cause__ or error)
    return replace(
        answer,
        attempts=requests.attempts,
        seconds=time.perf_counter() - started,
        input_tokens=requests.input_tokens,
        output_tokens=requests.output_tokens,
        model=requests.model,
    )


def _judge(reading: Reading, quote: str, values: list[str], ruled: Answer | None, trusted: bool) -> Answer:
    """The answer that the LLM's output amounts to, if the reply bears it out."""
    key_of = answer_values(reading)
    keys = {key_of[value] for value in values if value in key_of}
    if keys and any(value not in key_of for value in values):
        raise UnsupportedError("give either options or one reason for no answer")
    if ruled and keys != set(ruled.answer):
        raise UnsupportedError("a plain reading of the reply gives another answer")
    if not keys:
        return Answer((), "no_answer", "llm", values[0].removeprefix(NO_ANSWER))
    if ruled and not quote:
        # Small models often quote nothing of a reply that is only the option. The rule has the words.
        return replace(ruled, method="llm", reason=None)
    start, end = locate(reading, quote)
    evidence = reading.reply[start:end]
    if not (ruled and ruled.evidence and (evidence in ruled.evidence or ruled.evidence in evidence)):
        (check_quote if trusted else check_choice)(reading, keys, start, end)
    return Answer(tuple(key for key in reading.question.options if key in keys), "answered", "llm", None, evidence)


def _given_up(cause: BaseException) -> Answer:
    """An extractor that works but cannot back its choice leaves the reply undecided: asking again later would not
    change that. Anything else is a failure of ours.
    """
    if isinstance(cause, _RequestError):
        return Answer((), "failed", "llm", str(cause))
    if not isinstance(cause, ValidationError):
        return Answer((), "failed", "llm", f"the extractor's output cannot be read: {cause}")
    first = cause.errors()[0]
    if isinstance(first.get("ctx", {}).get("error"), UnsupportedError):
        return Answer((), "undecided", "llm", "unsupported")
    if first["type"] == "json_invalid":
        return Answer((), "failed", "llm", "the extractor's output is not JSON; its server may ignore the schema")
    return Answer((), "failed", "llm", f"the extractor's output does not follow the schema: {first['msg']}")
