"""Correct a judge's score with people's verdicts on a random sample: prediction-powered inference.

Each reply is predicted to be right as often as the sampled replies that got the same verdict from the judge. This is
the estimator with a tuned weight on the judge (PPI++), so a poor judge leaves it about as good as people alone.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from hsri_eval.metrics.intervals import Z, share
from hsri_eval.records import Estimate, Metric, grouped

CORRECTED_ACCURACY = Metric(
    "corrected_accuracy",
    "The share of written answers that people would accept, from their verdicts on a random sample and the judge's on "
    "them all.",
    best="highest",
)
FEWEST_VERDICTS = 100
_UNSEEN_ERRORS = 2
"""A sample can miss a judge's rare errors by luck, so the variance allows for this many more than it holds."""


class JudgedReply(NamedTuple):
    """`by_people` is None outside the random sample. Each `pool` was sampled apart, and None is for a sure score."""

    item: str
    cluster: str
    stratum: str
    by_judge: float
    by_people: float | None = None
    pool: str | None = ""


def corrected_share(replies: Sequence[JudgedReply]) -> Estimate:
    """The strata weigh equally, and so do the items of a stratum and the replies to an item."""
    by_item = grouped(range(len(replies)), lambda place: replies[place].item)
    weights = np.zeros(len(replies))
    strata = grouped(by_item.values(), lambda places: replies[places[0]].stratum)
    for items in strata.values():
        for places in items:
            weights[places] = 1 / (len(strata) * len(items) * len(places))

    values, unseen_variance = np.array([reply.by_judge for reply in replies], dtype=np.float64), 0.0
    for pool, members in grouped(range(len(replies)), lambda place: replies[place].pool).items():
        by_verdict = grouped(members, lambda place: replies[place].by_judge) if pool is not None else {}
        for places in by_verdict.values():
            sampled = [place for place in places if replies[place].by_people is not None]
            weight = weights[places].sum()
            if sampled:
                by_people = np.array([replies[place].by_people for place in sampled], dtype=np.float64)
                values[places] = predicted = np.average(by_people, weights=weights[sampled])
                # A sampled reply's error stands for the unsampled ones', which puts the sample's noise in its cluster.
                values[sampled] += (by_people - predicted) * weight / weights[sampled].sum()
            one_error = weight / (len(sampled) + 1)
            unseen_variance += _UNSEEN_ERRORS / len(by_verdict) * one_error**2 * (1 - len(sampled) / len(places))

    firsts = [replies[places[0]] for places in by_item.values()]
    means = [float(values[places].mean()) for places in by_item.values()]
    estimate = share(means, [reply.cluster for reply in firsts], [reply.stratum for reply in firsts])
    return _widened(estimate, Z * math.sqrt(unseen_variance))


def _widened(estimate: Estimate, margin: float) -> Estimate:
    if estimate.value is None or estimate.ci95 is None:
        return estimate
    value, (low, high) = estimate.value, estimate.ci95
    ends = max(0.0, value - math.hypot(value - low, margin)), min(1.0, value + math.hypot(high - value, margin))
    return replace(estimate, ci95=ends)
