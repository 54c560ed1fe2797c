"""What the scorers of spans share. The run's extractor reads their replies, as it does those of multiple choice."""

from collections.abc import Sequence
from dataclasses import replace

from hsri_eval.records import Grade, Item, Outcome
from hsri_eval.scorers.base import Scoring
from hsri_eval.scorers.spans.matching import Span
from postprocess import spans_of


class Spans(Scoring):
    """A subclass sets `headline` and `signature`, and writes `grade`."""

    def __init__(self) -> None:
        """Spans need no `Scorer` to wrap."""

    def grade(self, spans: list[Span] | None, item: Item) -> Grade:
        """`spans` is None for a reply with no answer, and empty for one that says there is no such moment."""
        raise NotImplementedError

    def baselines(self, outcomes: Sequence[Outcome]) -> dict[str, float]:
        return {}

    def graded(self, outcome: Outcome) -> Outcome:
        if not outcome.scored:
            return outcome
        spans = spans_of(outcome.chosen) if outcome.status == "answered" else None
        grade = Grade(None, 0.0, (0.0, 1.0)) if outcome.item.target is None else self.grade(spans, outcome.item)
        return replace(outcome, grade=grade._replace(answer=None if spans is None else [[*span] for span in spans]))
