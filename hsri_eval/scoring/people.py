"""What a run of people's answers has beside its scores: how far the people agree."""

from collections.abc import Hashable, Sequence

from hsri_eval.benchmarks.base import Benchmark
from hsri_eval.metrics.agreement import ALPHA, alpha_within
from hsri_eval.records import Estimate, Outcome, grouped
from hsri_eval.scorers.choice.rotation import meanings


def answered_twice(outcomes: Sequence[Outcome]) -> list[Outcome]:
    """The multiple-choice items that more than one person answered."""
    return [outcome for outcome in outcomes if outcome.later and outcome.item.options]


def agreement(outcomes: Sequence[Outcome], benchmark: Benchmark) -> dict[str, Estimate]:
    """Chance agreement is taken among items that offer the same choices, or telling tasks apart would pass for it."""

    def choices(outcome: Outcome) -> Hashable:
        item = outcome.item
        return item.task if benchmark.task(item.task).classes else (tuple(item.options), item.multiple)

    def labels(outcome: Outcome) -> list[Hashable]:
        has_classes = benchmark.task(outcome.item.task).classes
        return [frozenset(meanings(one.item, one.chosen) if has_classes else one.chosen) for one in outcome.rounds]

    if not any(outcome.item.options for outcome in outcomes):
        return {}
    alike = grouped(answered_twice(outcomes), choices).values()
    alpha = alpha_within([*map(labels, of_kind)] for of_kind in alike)
    note = "alpha needs items that two people answered, and some variety in the answers" if alpha is None else None
    return {ALPHA.name: Estimate(alpha, note=note)}
