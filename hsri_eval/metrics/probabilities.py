"""Scores from the probability that a model gives each option."""

import math
from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean

import numpy as np

from hsri_eval.metrics.intervals import bounded, share
from hsri_eval.metrics.labels import highest
from hsri_eval.records import Estimate, Metric, Outcome

BINS = 10
_LEFT_OUT = "the scores of probabilities leave out the items on which little fell on the keys"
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


def has_probabilities(outcome: Outcome) -> bool:
    """A filtered reply has none, and what is left on the keys of one that went astray means nothing."""
    return bool(outcome.reply and outcome.reply.loglikelihoods and not outcome.reply.is_astray)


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


def confidences(outcome: Outcome) -> list[tuple[float, float]]:
    """The probability of each thing that the model favoured, and whether it was right. A tie is right in part."""
    item, given = outcome.item, dict(zip(outcome.item.options, option_probabilities(outcome), strict=True))
    if not item.multiple:
        return [(max(given.values()), fmean(outcome.is_right(item, (key,)) for key in highest(given)))]
    return [(max(yes, 1 - yes), 0.5 if yes == 0.5 else (yes > 0.5) == (key in item.gold)) for key, yes in given.items()]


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
    """Of the outcomes that have probabilities."""
    places = [place for place, outcome in enumerate(outcomes) if has_probabilities(outcome)]
    if not places:
        return {metric.name: Estimate(None, note=_LEFT_OUT) for metric in (GOLD_PROBABILITY, BRIER, ECE)}
    if len(places) < len(outcomes):
        found = probability_scores([outcomes[at] for at in places], strata and [strata[at] for at in places])
        return {name: replace(own, note="; ".join(filter(None, (own.note, _LEFT_OUT)))) for name, own in found.items()}
    clusters = [outcome.item.cluster for outcome in outcomes]
    return {
        GOLD_PROBABILITY.name: share([*map(gold_probability, outcomes)], clusters, strata),
        BRIER.name: share([*map(brier, outcomes)], clusters, strata),
        ECE.name: calibration_error(outcomes),
    }
