"""Intervals and tests that respect clusters: a jackknife over clusters, with Student's t for there being few.

A few clusters can agree closely by luck, so no result is ever surer than it would be from independent items.
"""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr, stdtr, stdtrit

from hsri_eval.records import Estimate

Array = NDArray[np.float64]
Statistic = Callable[[Array], Any]
"""From column totals in the last axis to a figure, for any leading axes."""
FEWEST_CLUSTERS = 5
Z = 1.959964


@dataclass(frozen=True)
class Difference:
    estimate: Estimate
    p: float | None


def mean_statistic(totals: Array) -> Any:
    """The first half of the columns are sums and the second half counts, for each stratum; the strata weigh alike."""
    sums, counts = np.split(totals, 2, axis=-1)
    return (sums / counts).mean(axis=-1)


def stratified(values: Sequence[float] | Array, strata: Sequence[str] | None = None) -> Array:
    """The columns that `mean_statistic` takes."""
    member = np.ones((len(values), 1))
    if strata is not None:
        codes = _codes(strata)
        member = np.eye(codes.max() + 1)[codes]
    return np.hstack([member * np.asarray(values, dtype=np.float64)[:, None], member])


def share(values: Sequence[float] | Array, clusters: Sequence[str], strata: Sequence[str] | None = None) -> Estimate:
    """The mean of values between 0 and 1, or the plain mean of each stratum's mean."""
    if not len(values):
        return Estimate(None, note="no items")
    return bounded(stratified(values, strata), clusters, mean_statistic, strata)


def bounded(
    columns: Array, clusters: Sequence[str], statistic: Statistic, strata: Sequence[str] | None = None
) -> Estimate:
    """A figure between 0 and 1, with Wilson's interval at the sample size that its clustered variance implies."""
    if note := too_few(clusters, strata):
        return Estimate(float(statistic(columns.sum(axis=0))), note=note)
    value, variance, count = _jackknife(columns, clusters, statistic)
    # With nothing but hits or misses, the data cannot show that a cluster is more than one observation.
    inverse_size = variance / (value * (1 - value)) if 0 < value < 1 else 1 / count
    pull = max(float(stdtrit(count - 1, 0.975)) ** 2 * inverse_size, Z**2 / len(clusters))
    centre = (value + pull / 2) / (1 + pull)
    half = math.sqrt(pull * (value * (1 - value) + pull / 4)) / (1 + pull)
    return Estimate(value, (max(0.0, min(value, centre - half)), min(1.0, max(value, centre + half))))


def paired(
    differences: Sequence[float], clusters: Sequence[str], strata: Sequence[str] | None = None, step: float = 1.0
) -> Difference:
    """The mean of item-by-item differences, from -1 to 1 in steps of `step`, with a two-sided test against none."""
    columns = stratified(differences, strata)
    if note := too_few(clusters, strata):
        return Difference(Estimate(float(mean_statistic(columns.sum(axis=0))), note=note), None)
    value, variance, count = _jackknife(columns, clusters, mean_statistic)
    sums, members = np.split(columns, 2, axis=1)
    weights = 1 / (members.sum(axis=0) * members.shape[1])
    independent = max(float(np.linalg.norm(sums @ weights)), step / len(differences))
    clustered = max(math.sqrt(variance), 1e-12)
    half = max(float(stdtrit(count - 1, 0.975)) * clustered, Z * independent)
    p = 2 * max(float(stdtr(count - 1, -abs(value) / clustered)), float(ndtr(-abs(value) / independent)))
    return Difference(Estimate(value, (max(-1.0, value - half), min(1.0, value + half))), p)


def holm(p_values: Sequence[float | None]) -> list[float | None]:
    """Holm's correction for the number of tests that could be made."""
    ranked = sorted((p, index) for index, p in enumerate(p_values) if p is not None)
    adjusted: list[float | None] = [None] * len(p_values)
    highest = 0.0
    for place, (p, index) in enumerate(ranked):
        highest = adjusted[index] = max(highest, min(1.0, p * (len(ranked) - place)))
    return adjusted


def _codes(names: Sequence[str]) -> NDArray[np.intp]:
    numbers = {name: number for number, name in enumerate(dict.fromkeys(names))}
    return np.fromiter(map(numbers.__getitem__, names), np.intp, len(names))


def too_few(clusters: Sequence[str], strata: Sequence[str] | None) -> str | None:
    if strata is None:
        count = len(set(clusters))
    else:
        count = min(Counter(stratum for stratum, _ in set(zip(strata, clusters, strict=True))).values())
    return None if count >= FEWEST_CLUSTERS else f"fewer than {FEWEST_CLUSTERS} clusters, too few for an interval"


def _jackknife(columns: Array, clusters: Sequence[str], statistic: Statistic) -> tuple[float, float, int]:
    codes = _codes(clusters)
    totals = np.column_stack([np.bincount(codes, column) for column in columns.T])
    whole = totals.sum(axis=0)
    return float(statistic(whole)), float((len(totals) - 1) * np.var(statistic(whole - totals))), len(totals)
