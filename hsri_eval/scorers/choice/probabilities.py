"""Scores from the probability that a model gives each option."""

import math
from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean

import numpy as np

from hsri_eval.metrics.intervals import Array, Z, bounded
from hsri_eval.records import Estimate, Metric, Outcome
from hsri_eval.scorers.choice.labels import highest

BINS = 10
_ROUNDING = 0.01
"""About what half precision can move one probability by."""
_LEFT_OUT = "ECE leaves out the items on which little probability fell on the keys"


def has_probabilities(outcome: Outcome) -> bool:
    """False for a filtered reply, and where so little probability fell on the keys that their shares mean nothing."""
    return bool(outcome.reply and outcome.reply.loglikelihoods and not outcome.reply.low_option_probability)


def option_probabilities(outcome: Outcome) -> list[float]:
    """The probabilities sum to 1, unless several options can be right. Then each is the probability of a yes."""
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
    if not has_probabilities(outcome):
        return float(outcome.correct)
    judgements = _judgements(outcome)
    return min(1.0, sum(right for right, *_ in judgements) / len(judgements))


def brier(outcome: Outcome) -> float:
    if not has_probabilities(outcome):
        return 1 - float(outcome.correct)
    errors = [((1 - right) ** 2 + sum(p**2 for p in wrong)) / 2 for right, *wrong in _judgements(outcome)]
    return sum(errors) / len(errors)


def confidences(outcome: Outcome) -> list[tuple[float, float]]:
    """The probability of each thing that the model favoured, and whether it was right. A tie is right in part."""
    item, given = outcome.item, dict(zip(outcome.item.options, option_probabilities(outcome), strict=True))
    if not item.multiple:
        favoured = highest(given)
        texts = [item.options[key] for key in favoured]
        confidence = fmean(sum(p for key, p in given.items() if item.options[key] == text) for text in texts)
        return [(min(1.0, confidence), fmean(outcome.is_right(item, (key,)) for key in favoured))]
    return [(max(yes, 1 - yes), 0.5 if yes == 0.5 else (yes > 0.5) == (key in item.gold)) for key, yes in given.items()]


def bin_of(confidence: float) -> int:
    return min(BINS - 1, int(confidence * BINS))


def calibration_error(outcomes: Sequence[Outcome]) -> Estimate:
    """Each item weighs the same, however many choices it took. One with no probabilities has no confidence to judge."""
    kept = [*filter(has_probabilities, outcomes)]
    if 2 * len(kept) <= len(outcomes):
        return Estimate(None, note="there is no ECE, since little probability fell on the keys for half of the items")
    gaps, variances = np.zeros((2, len(kept), BINS))
    for row, outcome in enumerate(kept):
        choices = confidences(outcome)
        for confidence, is_right in choices:
            gaps[row, bin_of(confidence)] += (confidence - is_right) / len(choices)
            variances[row, bin_of(confidence)] += confidence * (1 - confidence) / len(choices) ** 2
    estimate = _with_interval(gaps, variances, [outcome.item.cluster for outcome in kept])
    return estimate.with_note(_LEFT_OUT) if len(kept) < len(outcomes) else estimate


def _with_interval(gaps: Array, variances: Array, clusters: Sequence[str]) -> Estimate:
    """Noise alone gives every bin a gap, so the interval's lower end drops by the expected size of that gap."""
    columns = np.column_stack([gaps, np.ones(len(gaps))])
    estimate = bounded(columns, clusters, lambda totals: np.abs(totals[..., :-1]).sum(axis=-1) / totals[..., -1])
    if estimate.value is None or estimate.ci95 is None:
        return estimate
    codes = np.unique(clusters, return_inverse=True)[1]
    clustered = [(np.bincount(codes, column) ** 2).sum() for column in (gaps - gaps.mean(axis=0)).T]
    errors = np.sqrt(np.maximum(clustered, variances.sum(axis=0))) / len(gaps)
    low = min(estimate.ci95[0], estimate.value - Z * float(np.linalg.norm(errors)))
    return replace(estimate, ci95=(max(0.0, low - math.sqrt(2 / math.pi) * float(errors.sum())), estimate.ci95[1]))


GOLD_PROBABILITY = Metric(
    "gold_probability",
    "The mean probability of the right answer. It is 0 for an item on which little probability fell on the keys.",
    shown="chart",
    best="highest",
    of_item=gold_probability,
    step=_ROUNDING,
)
BRIER = Metric(
    "brier",
    "Half the summed squared error of the options' probabilities, from 0 to 1. Lower is better.",
    unit="number",
    label="Brier",
    best="lowest",
    of_item=brier,
    step=_ROUNDING,
    limits=(0.0, 1.0),
)
ECE = Metric(
    "ece",
    f"Calibration error: how far confidence is from accuracy, in {BINS} equal bins. Lower is better.",
    unit="number",
    label="ECE",
    best="lowest",
    limits=(0.0, 1.0),
)
