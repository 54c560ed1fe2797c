"""The LLM stage: ask through instructor, and check the evidence. Our failures are kept apart from bad replies."""

import logging
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from instructor import Mode, patch
from instructor.core import InstructorRetryException
from pydantic import BaseModel, ValidationError

from postprocess.evidence import locate, overlap
from postprocess.prompt import NO_ANSWER, messages
from postprocess.records import Answer, AnyCase, Case, Question
from postprocess.schema import NotQuotedError, answer_values, choice_schema
from postprocess.thinking import split_thinking

MAX_TOKENS = 400

# Each failure is recorded in its answer. Without a handler, instructor would also print it.
logging.getLogger("instructor").addHandler(logging.NullHandler())


class RequestError(Exception):
    """A request gave no output to validate. instructor does not retry after this error."""


class TokenLimitError(RequestError):
    """The LLM hit its token limit, and a retry would too."""


class RefusalError(RequestError):
    """The LLM, or its provider's filter, declined to read the text."""


@dataclass
class Requests:
    """Makes the requests for one reply, and counts what they cost. `create` takes the `Case`, then the request."""

    create: Callable[..., Any]
    name: str
    max_attempts: int
    attempts: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    model: str | None = None
    cost: float | None = None
    started: float = field(default_factory=time.perf_counter)

    def send(self, case: AnyCase, /, **request: Any) -> Any:
        self.attempts += 1
        try:
            completion = self.create(case, **request)
            self.input_tokens += getattr(completion.usage, "prompt_tokens", None) or 0
            self.output_tokens += getattr(completion.usage, "completion_tokens", None) or 0
            self.model = getattr(completion, "model", None) or None
            if isinstance(cost := getattr(completion, "cost", None), float):
                self.cost = (self.cost or 0.0) + cost
            choice = completion.choices[0]
            refusal = choice.message.refusal or (choice.finish_reason == "content_filter" and "content filter")
        except Exception as error:
            raise RequestError(f"{type(error).__name__}: {error}") from error
        if refusal:
            raise RefusalError(f"the extractor refused: {refusal}")
        if choice.finish_reason == "length":
            raise TokenLimitError
        choice.message.content = split_thinking(choice.message.content or "")[1]
        return completion

    def fill(self, case: AnyCase, chat: list[dict[str, str]], schema: type[BaseModel]) -> Any:
        """The LLM's output as a `schema`. Raises InstructorRetryException once the attempts are spent."""
        # No `context=`: with it, instructor renders the messages as a template.
        return patch(create=partial(self.send, case), mode=Mode.JSON_SCHEMA)(
            model=self.name,
            messages=chat,
            response_model=schema,
            max_retries=self.max_attempts - 1,
            temperature=0,
            max_tokens=MAX_TOKENS,
        )

    def with_usage(self, answer: Answer) -> Answer:
        return replace(
            answer,
            attempts=self.attempts,
            seconds=time.perf_counter() - self.started,
            input_tokens=self.input_tokens,
            output_tokens=self.output_tokens,
            model=self.model,
            cost=self.cost,
        )

    def read(self, case: Case) -> Answer:
        question, reply = case.question, case.reply
        try:
            choice = self.fill(case, messages(case), choice_schema(question, reply, case.cut_off))
        except InstructorRetryException as error:
            return after_failure(error.__cause__ or error)
        return _as_answer(question, reply, choice.evidence, choice.answer if question.multiple else [choice.answer])


def ask_llm(requests: Requests, case: Case, by_rules: Answer, trusted: bool) -> Answer:
    """Extract one reply with the LLM. `by_rules` is the answer that the rules gave."""
    answer = requests.read(case)
    if answer.status in ("answered", "no_answer"):
        if by_rules.status != "undecided" and answer.answer == by_rules.answer:
            # The rules agree, which counts as confirmation. Use their evidence if the LLM quoted none.
            answer = replace(answer, evidence=answer.evidence or by_rules.evidence)
        elif answer.answer and not answer.evidence:
            answer = undecided("unsupported")
        elif not trusted and by_rules.answer and not answer.answer:
            answer = by_rules  # a small LLM's "no answer" says only that it could not tell
        elif not trusted and by_rules.status == "undecided":
            answer = _confirmed(requests, case.question, answer)
        elif not trusted:
            answer = undecided("disputed")
    return requests.with_usage(answer)


def finish_importing() -> None:
    """instructor imports most of itself at its first request, so make a dummy request now."""
    Requests(lambda case, **_: None, "", 1).read(Case(Question("", {"A": "a"}), ""))


def is_misquote(cause: BaseException) -> bool:
    """Whether instructor gave up because the LLM's quote is not in the text."""
    if not isinstance(cause, ValidationError):
        return False
    return isinstance(cause.errors()[0].get("ctx", {}).get("error"), NotQuotedError)


def _as_answer(question: Question, reply: str, quote: str, values: list[str]) -> Answer:
    key_of = answer_values(question)
    keys = {key_of[value] for value in values if value in key_of}
    if not keys:
        return Answer((), "no_answer", "llm", values[0].removeprefix(NO_ANSWER))
    if any(value not in key_of for value in values):
        return undecided("unsupported")
    span = locate(reply, quote)
    evidence = reply[span[0] : span[1]] if span else None
    return Answer(tuple(key for key in question.options if key in keys), "answered", "llm", None, evidence)


def _confirmed(requests: Requests, question: Question, answer: Answer) -> Answer:
    """Confirm a small LLM's answer, since such a model invents choices and favours some positions in the list.

    Its quote must contain a word of each option that it chose. The quote alone must then give the same choice, with the
    options in reverse order.
    """
    if not answer.evidence:
        return undecided("not_found")
    if not all(overlap(question, key, answer.evidence) for key in answer.answer):
        return undecided("unsupported")
    reverse = replace(question, options=dict(reversed(list(question.options.items()))))
    second = requests.read(Case(reverse, answer.evidence))
    if second.status == "failed":
        return second
    return answer if set(second.answer) == set(answer.answer) else undecided("unconfirmed")


def undecided(reason: str) -> Answer:
    return Answer((), "undecided", "llm", reason)


def after_failure(cause: BaseException) -> Answer:
    """The answer after instructor has given up.

    If the extractor works but cannot support its choice, the reply is undecided, since asking again would not change
    that. Anything else is our failure.
    """
    if isinstance(cause, TokenLimitError):
        return undecided("token_limit")
    if isinstance(cause, RequestError):
        return Answer((), "failed", "llm", str(cause))
    if not isinstance(cause, ValidationError):
        return Answer((), "failed", "llm", f"the extractor's output cannot be read: {cause}")
    first = cause.errors()[0]
    if is_misquote(cause):
        return undecided("unsupported")
    if first["type"] == "json_invalid":
        return Answer((), "failed", "llm", "the extractor's output is not JSON; its server may ignore the schema")
    return Answer((), "failed", "llm", f"the extractor's output does not follow the schema: {first['msg']}")
