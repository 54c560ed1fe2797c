"""Rules first, then an LLM for what they leave open."""

import threading
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from postprocess.markup import strip_markup, words
from postprocess.records import Answer, AnyCase, Case, Question, SpanCase, WrittenCase
from postprocess.rules import apply_rules
from postprocess.thinking import ends_in_thinking, split_thinking

if TYPE_CHECKING:
    from postprocess.llm import Requests

VERSION = 4
"""Raise this when the rules, the prompt or the evidence check change, so that stored answers are extracted again."""

JUDGE_VERSION = 1
"""Raise this when a judge's prompt or the check of its quote change, so that stored verdicts are made again."""


class Extractor:
    """Turns replies into answers. Safe to share between threads.

    `create` is an OpenAI-shaped chat-completions function, best given with its client's own retries off. Without
    one, a reply that the rules leave open is `undecided`. `extract_all` asks the LLM about every reply that has any
    text. A `trusted` LLM is believed if its quote is in the reply; any other must also confirm its choice in a second
    reading. `max_attempts` bounds the requests for one reading.
    """

    def __init__(
        self,
        create: Callable[..., Any] | None = None,
        model: str = "",
        *,
        extract_all: bool = False,
        trusted: bool = False,
        max_attempts: int = 3,
    ) -> None:
        if extract_all and create is None:
            raise ValueError("extract_all sends every reply to an LLM, and this extractor has none")
        if max_attempts < 1:
            raise ValueError(f"max_attempts must be at least 1, not {max_attempts}")
        self._create = create
        self._model = model
        self._extract_all = extract_all
        self._trusted = trusted
        self._max_attempts = max_attempts
        self._repeats: dict[Hashable, Answer] = {}
        self._locks: dict[Hashable, threading.Lock] = {}

    def extract(self, question: Question, reply: str, *, cut_off: bool = False) -> Answer:
        """Find what `reply` chose. `cut_off` says that its model hit the token limit."""
        cut_off = cut_off or ends_in_thinking(reply)
        _, reply = split_thinking(reply)
        ruled = apply_rules(question, reply, cut_off=cut_off)
        if not self._is_for_the_llm(ruled, reply):
            return ruled

        # instructor and openai take seconds to import, which a run that the rules settle never pays.
        from postprocess.llm import ask_llm

        key = (question.text, tuple(question.options.items()), question.multiple, reply, cut_off)
        case = Case(question, reply, cut_off)
        return self._ask_once(key, lambda requests: ask_llm(requests, case, ruled, self._trusted))

    def extract_spans(self, question: str, reply: str, *, cut_off: bool = False) -> Answer:
        """Find the spans of time that `reply` gives, exactly as it says them. `spans_of` reads the answer's keys."""
        from postprocess.span_rules import apply_span_rules  # Its patterns are slow to compile.

        cut_off = cut_off or ends_in_thinking(reply)
        _, reply = split_thinking(reply)
        ruled = apply_span_rules(question, reply, cut_off=cut_off)
        if not self._is_for_the_llm(ruled, reply) or not self._can_write_times():
            return ruled

        from postprocess.span_llm import ask_for_spans

        case = SpanCase(question, reply, cut_off)
        return self._ask_once(case, lambda requests: ask_for_spans(requests, case, ruled, self._trusted))

    def judge(self, question: str, references: Sequence[str], answer: str) -> Answer:
        """Ask the LLM whether a written answer, given without its thinking, says what one of the references says."""
        if self._create is None:
            raise ValueError("a judge is an LLM, and this extractor has none")
        if isinstance(references, str) or not references:
            raise ValueError(f"a judge needs a list of one or more references, not {references!r}")

        from postprocess.judge import ask_judge
        from postprocess.llm import Requests

        requests = Requests(self._complete, self._model, self._max_attempts)
        return ask_judge(requests, WrittenCase(question, tuple(references), answer))

    def _is_for_the_llm(self, ruled: Answer, reply: str) -> bool:
        is_wanted = ruled.status == "undecided" or (self._extract_all and bool(words(strip_markup(reply))))
        return self._create is not None and is_wanted

    def _can_write_times(self) -> bool:
        """A subclass whose model can only rank options says no."""
        return True

    def _ask_once(self, key: Hashable, ask: Callable[["Requests"], Answer]) -> Answer:
        from postprocess.llm import Requests

        with self._locks.setdefault(key, threading.Lock()):
            if key in self._repeats:
                return self._repeats[key]
            answer = ask(Requests(self._complete, self._model, self._max_attempts))
            if answer.status != "failed":
                # A repeat of this reply makes no request, so it costs nothing.
                self._repeats[key] = replace(
                    answer, attempts=0, seconds=0.0, input_tokens=0, output_tokens=0, cost=None
                )
            return answer

    def _complete(self, case: AnyCase, /, **request: Any) -> Any:
        """Send one chat request about `case`. A subclass whose model cannot follow a chat works from `case` instead."""
        assert self._create is not None
        return self._create(**request)
