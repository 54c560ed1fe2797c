"""A task: one kind of question, with its scorer and its metrics."""

import json
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from functools import cached_property

from hsri_eval.records import Item, Metric, Outcome, chose_the_gold
from hsri_eval.scorers.base import Scorer, Scoring, denominator, numerator
from hsri_eval.scorers.choice.rotation import meanings
from hsri_eval.scorers.choice.scoring import ACCURACY, MultipleChoice
from hsri_eval.scorers.spans.base import Spans
from hsri_eval.scorers.written import JUDGED_ACCURACY, Written

MEAN_OF_HEADLINES = Metric(
    "mean_score",
    "The mean of the tasks' headline metrics, which weigh alike.",
    shown="chart",
    against_baselines=True,
    of_item=numerator,
    size_of_item=denominator,
    by_task=True,
)


@dataclass(frozen=True)
class Task:
    """Without a `scorer` it is multiple choice, and `is_right` says which choices count. `metrics` add to its headline.

    With `classes`, its items share their options, so that a confusion matrix means something.
    """

    name: str
    meaning: str = ""
    metrics: tuple[Metric, ...] = ()
    is_right: Callable[[Item, tuple[str, ...]], bool] = chose_the_gold
    classes: bool = False
    aliases: tuple[str, ...] = ()
    scorer: Scorer | type[Scorer] | Written | Spans | None = None
    is_default: bool = True
    """Whether it is asked unless --tasks leaves it out. Any other task is asked only if --tasks names it."""

    @cached_property
    def scoring(self) -> Scoring:
        if self.scorer is None:
            return _MULTIPLE_CHOICE
        if isinstance(self.scorer, Scoring):
            return self.scorer
        return Scoring(self.scorer() if isinstance(self.scorer, type) else self.scorer)

    @property
    def is_written(self) -> bool:
        return isinstance(self.scorer, Written)

    @property
    def is_spans(self) -> bool:
        return isinstance(self.scorer, Spans)

    @property
    def is_extracted(self) -> bool:
        """Whether the run's extractor reads its replies."""
        return self.scorer is None or self.is_spans

    @property
    def scorer_signature(self) -> str | None:
        return self.scoring.signature if self.scorer else None


_MULTIPLE_CHOICE = MultipleChoice()


def headline_of(tasks: Iterable[Task]) -> Metric:
    """The tasks' headline metric if they all have the same one, and otherwise the mean of their headlines."""
    headlines = {task.scoring.headline.name: task.scoring.headline for task in tasks}
    if headlines.keys() == {ACCURACY.name, JUDGED_ACCURACY.name}:
        return JUDGED_ACCURACY  # Both are shares of right answers, so they can be pooled.
    first, *others = headlines.values()
    return MEAN_OF_HEADLINES if others else first


def what_was_answered(outcome: Outcome) -> Hashable:
    """Equal for equal answers, in any order of the options. It is None where the reply has no answer."""
    if outcome.status != "answered":
        return None
    return json.dumps(outcome.value, sort_keys=True) if outcome.grade else meanings(outcome.item, outcome.chosen)
