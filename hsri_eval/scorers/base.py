"""How a task's replies become scores."""

import json
from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

from hsri_eval.errors import InputError
from hsri_eval.records import Estimate, Grade, Item, Metric, Outcome, Reply
from postprocess import Answer


class Scorer:
    """Reads a reply into an answer, and scores that answer. A new scorer sets `name`, and writes `read` and `score`.

    Both are called again whenever a run is opened, so that its scores are always those of today's code.
    """

    name = "score"
    """The name of the task's headline metric."""
    meaning = ""
    """One sentence about that metric, for the page."""

    def read(self, reply: str) -> Any:
        """The answer as any JSON value, or None where the reply has none. The reply comes without its thinking."""
        raise NotImplementedError

    def score(self, answer: Any, target: Any) -> float:
        """From 0 to 1. A reply with no answer scores 0, and this is not called for it."""
        raise NotImplementedError

    def counts(self, answer: Any, target: Any) -> tuple[float, float] | None:
        """For a headline that is a pooled ratio, such as an F1: what an item adds to its numerator and denominator.

        The answer is None for a reply that has none. By default the headline is the mean of the scores.
        """
        return None

    def baselines(self, outcomes: Sequence[Outcome]) -> dict[str, float]:
        """Scores to read the headline against, by name. Tables show "chance" beside the score."""
        return {}


class Asked(NamedTuple):
    """How a run asked its items, as far as a scorer needs to know."""

    circular: bool
    by_keys: bool
    estimate: Callable[[Metric, Sequence[Outcome]], Estimate]
    """Works out a metric as the benchmark weighs its items."""
    baselines: Callable[[Sequence[Outcome]], dict[str, float]]


class Scoring:
    """Wraps a task's `Scorer` with what the engine and the reports need. `MultipleChoice` is the built-in kind."""

    def __init__(self, scorer: Scorer) -> None:
        self._scorer = scorer
        plain = {name: value for name, value in vars(scorer).items() if isinstance(value, int | float | str)}
        parameters = [f"{name}={value!r}" for name, value in sorted(plain.items()) if not name.startswith("_")]
        self.signature = f"{scorer.name}({', '.join(parameters)})"
        """Its name, and its public numbers and texts, such as a tolerance. A run is bound to these."""

    @cached_property
    def headline(self) -> Metric:
        scorer = self._scorer
        is_pooled = type(scorer).counts is not Scorer.counts
        how = "A ratio of sums over the items" if is_pooled else "The mean of the items' scores"
        metric = Metric(scorer.name, scorer.meaning or f"{how}.", shown="chart", against_baselines=True)
        return replace(metric, of_item=numerator, size_of_item=denominator if is_pooled else None)

    def baselines(self, outcomes: Sequence[Outcome]) -> dict[str, float]:
        return self._scorer.baselines(outcomes)

    def further_metrics(self, outcomes: Sequence[Outcome], asked: Asked) -> dict[str, Estimate]:
        """The metrics that come from how the items were asked, such as the score of a vote between samples."""
        return {}

    def check(self, item: Item) -> Item:
        """The item as the run folder will give it back, so that a run scores the same when it is opened again."""
        try:
            return replace(item, target=_as_json(item.target))
        except (TypeError, ValueError) as error:
            raise InputError(
                f"The target of {item.id} is saved in the run folder, so it must be JSON: {error}."
            ) from None

    def with_other_items(self, items: Sequence[Item]) -> list[Item]:
        """This scorer's items, in order, each with whatever its scoring needs of the others."""
        return list(items)

    def answer(self, reply: Reply) -> Answer:
        """The answer to save in the run folder. Its `evidence` holds the value that was read, as JSON."""
        try:
            value = self._read(reply)
        except Exception as error:  # A plug-in's code can raise anything, and the run must go on.
            return Answer((), "failed", self._scorer.name, f"{type(error).__name__}: {error}")
        return self._answer(reply, value)

    def graded(self, outcome: Outcome) -> Outcome:
        if not (outcome.scored and outcome.reply):
            return outcome
        target = outcome.item.target
        try:
            value = self._read(outcome.reply)
            # Each call gets copies, since a scorer may change a list that it is given.
            score = 0.0 if value is None or target is None else float(self._scorer.score(*deepcopy((value, target))))
            counts = None if target is None else self._scorer.counts(*deepcopy((value, target)))
            part, whole = counts or (score, 1.0)
            if not (0 <= score <= 1 and 0 <= part <= whole < float("inf")):
                raise ValueError(f"a score and a ratio run from 0 to 1, and these are {score} and {part} of {whole}")
        except Exception as error:
            raise InputError(
                f"The scorer {self._scorer.name} failed on {outcome.item.id} ({type(error).__name__}: {error}). The "
                "replies are saved, so mend it and score the run again."
            ) from error
        return replace(outcome, answer=self._answer(outcome.reply, value), grade=Grade(value, score, (part, whole)))

    def _read(self, reply: Reply) -> Any:
        """A cut-off reply is not read, since what it holds so far may not be the model's final answer."""
        return None if reply.is_cut_off or reply.is_refusal else _as_json(self._scorer.read(reply.reply or ""))

    def _answer(self, reply: Reply, value: Any) -> Answer:
        if value is not None:
            return Answer((), "answered", self._scorer.name, evidence=json.dumps(value))
        reason = "cut_off" if reply.is_cut_off else "refusal" if reply.is_refusal else "not_found"
        return Answer((), "no_answer", self._scorer.name, reason)


def numerator(outcome: Outcome) -> float:
    return outcome.counts[0]


def denominator(outcome: Outcome) -> float:
    return outcome.counts[1]


def _as_json(value: Any) -> Any:
    return json.loads(json.dumps(value, allow_nan=False))
