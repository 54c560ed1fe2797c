"""Scores from the probability that a model gives each option."""

import math
from collections.abc import Sequence

import numpy as np

from hsri_eval.metrics.intervals import bounded, share
from hsri_eval.records import Estimate, Metric, Outcome

BINS = 10
GOLD_PROBABILITY = Metric(
    "gold_probability", "The mean probability of the right answer.", shown="chart", best="highest"
)
BRIER = Metric(
    "brier",
    "The squared error of the probabilities, from 0 to 1. Lower is better.",
    unit="number",
    label="Brier",
    best="lowest",
)
ECE = Metric(
    "ece",
    f"Calibration error: how far confidence is from accuracy, in {BINS} equal bins. Lower is better.",
    unit="number",
    label="ECE",
    best="lowest",
)


def option_probabilities(outcome: Outcome) -> list[float]:
    """They sum to 1, unless several options can be right. Then each is the probability of a yes."""
    assert outcome.reply is not None and outcome.reply.loglikelihoods is not None
    totals = outcome.reply.loglikelihoods
    if outcome.item.multiple:
        return [math.exp(total) for total in totals]
    weights = [math.exp(total - max(totals)) for total in totals]
    return [weight / sum(weights) for weight in weights]


def _judgements(outcome: Outcome) -> list[list[float]]:
    """The probabilities in each choice that the model made, with the right answer's first."""
    item = outcome.item
    given = dict(zip(item.options, option_probabilities(outcome), strict=True))
    if item.multiple:
        return [[yes, 1 - yes] if key in item.gold else [1 - yes, yes] for key, yes in given.items()]
    right = [key for key in given if outcome.is_right(item, (key,))]
    return [[sum(given[key] for key in right), *(p for key, p in given.items() if key not in right)]]


def gold_probability(outcome: Outcome) -> float:
    judgements = _judgements(outcome)
    return min(1.0, sum(right for right, *_ in judgements) / len(judgements))


def brier(outcome: Outcome) -> float:
    errors = [((1 - right) ** 2 + sum(p**2 for p in wrong)) / 2 for right, *wrong in _judgements(outcome)]
    return sum(errors) / len(errors)


def confidences(outcome: Outcome) -> list[tuple[float, bool]]:
    """The probability of each thing that the model chose, and whether it was right."""
    given = option_probabilities(outcome)
    if not outcome.item.multiple:
        return [(max(given), outcome.correct)]
    pairs = zip(outcome.item.options, given, strict=True)
    return [(max(yes, 1 - yes), (key in outcome.chosen) == (key in outcome.item.gold)) for key, yes in pairs]


def bin_of(confidence: float) -> int:
    return min(BINS - 1, int(confidence * BINS))


def calibration_error(outcomes: Sequence[Outcome]) -> Estimate:
    """Each item weighs the same, however many choices it took."""
    columns = np.zeros((len(outcomes), BINS + 1))
    columns[:, -1] = 1
    for row, outcome in zip(columns, outcomes, strict=True):
        choices = confidences(outcome)
        for confidence, is_right in choices:
            row[bin_of(confidence)] += (confidence - is_right) / len(choices)
    clusters = [outcome.item.cluster for outcome in outcomes]
    return bounded(columns, clusters, lambda totals: np.abs(totals[..., :-1]).sum(axis=-1) / totals[..., -1])


def probability_scores(outcomes: Sequence[Outcome], strata: Sequence[str] | None) -> dict[str, Estimate]:
    clusters = [outcome.item.cluster for outcome in outcomes]
    return {
        GOLD_PROBABILITY.name: share([*map(gold_probability, outcomes)], clusters, strata),
        BRIER.name: share([*map(brier, outcomes)], clusters, strata),
        ECE.name: calibration_error(outcomes),
    }
