"""The mean of several runs, where both the clusters and the runs' seeds could have been others.

Each run's jackknife gives a pseudo-value for each cluster, and a two-way analysis of variance parts those into what the
clusters and the runs contribute. Student's t has Satterthwaite's degrees of freedom.
"""

import math
from collections.abc import Sequence
from statistics import fmean, variance
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, stdtr, stdtrit

from hsri_eval.metrics.intervals import FEWEST_CLUSTERS, Array, Difference, Z, mean_statistic, stratified, too_few
from hsri_eval.records import Estimate


class Sample(NamedTuple):
    """One run's value for each item."""

    values: Sequence[float]
    clusters: Sequence[str]
    strata: Sequence[str] | None = None


def _pseudo_values(sample: Sample, places: dict[str, int]) -> tuple[float, Array]:
    codes = [places[name] for name in sample.clusters]
    columns = stratified(sample.values, sample.strata)
    totals = np.column_stack([np.bincount(codes, column, len(places)) for column in columns.T])
    whole = totals.sum(axis=0)
    value, without_each = float(mean_statistic(whole)), mean_statistic(whole - totals)
    return value, value + (len(places) - 1) * (without_each.mean() - without_each)


def _mean_and_error(samples: Sequence[Sample]) -> tuple[float, float, float] | None:
    """The mean, its standard error and the degrees of freedom; or None if there are too few clusters."""
    if any(too_few(sample.clusters, sample.strata) for sample in samples):
        return None
    places = {name: place for place, name in enumerate({name: 0 for own in samples for name in own.clusters})}
    values, columns = zip(*(_pseudo_values(sample, places) for sample in samples), strict=True)
    table, clusters, runs = np.column_stack(columns), len(places), len(samples)
    of_clusters, of_runs = runs * table.mean(axis=1).var(ddof=1), clusters * variance(values)
    rest = table - table.mean(axis=1, keepdims=True) - table.mean(axis=0) + table.mean()
    beyond_noise = max(0.0, of_runs - (rest**2).sum() / ((clusters - 1) * (runs - 1)))
    total = max(of_clusters + beyond_noise, 1e-24)
    doubt = of_clusters**2 / (clusters - 1) + (of_runs**2 / (runs - 1) if beyond_noise else 0)
    freedom = max(runs - 1, total**2 / doubt) if doubt > 1e-40 else clusters - 1
    return fmean(values), math.sqrt(total / (clusters * runs)), freedom


def _plain_mean(samples: Sequence[Sample]) -> Estimate:
    means = [float(mean_statistic(stratified(own.values, own.strata).sum(axis=0))) for own in samples]
    return Estimate(fmean(means), note=f"fewer than {FEWEST_CLUSTERS} clusters, too few for an interval")


def mean_of_runs(samples: Sequence[Sample]) -> Estimate:
    """Of values from 0 to 1, in two runs or more."""
    if (found := _mean_and_error(samples)) is None:
        return _plain_mean(samples)
    mean, error, freedom = found
    # Where every item agrees there is no variance to see, and Wilson's interval says what is still possible.
    half = float(stdtrit(freedom, 0.975)) * error
    if mean in (0, 1):
        half = Z**2 / (len(set(samples[0].clusters)) + Z**2)
    return Estimate(mean, (max(0.0, mean - half), min(1.0, mean + half)))


def paired_runs(samples: Sequence[Sample]) -> Difference:
    """Of item-by-item differences in two pairs of runs or more, with a two-sided test against none."""
    if (found := _mean_and_error(samples)) is None:
        return Difference(_plain_mean(samples), None)
    mean, error, freedom = found
    # As for one pair, it is never surer than independent items would make it.
    count = sum(len(own.values) for own in samples)
    least = max(math.sqrt(sum(value**2 for own in samples for value in own.values)), 1) / count
    half = max(float(stdtrit(freedom, 0.975)) * error, Z * least)
    p = 2 * max(float(stdtr(freedom, -abs(mean) / error)), float(ndtr(-abs(mean) / least)))
    return Difference(Estimate(mean, (max(-1.0, mean - half), min(1.0, mean + half))), p)


def mean_of_estimates(estimates: Sequence[Estimate]) -> Estimate:
    """For a metric that is no mean of items: a run's own interval, widened by the spread between the runs."""
    values = [estimate.value for estimate in estimates if estimate.value is not None]
    intervals = [estimate.ci95 for estimate in estimates if estimate.ci95]
    mean = fmean(values)
    if len(intervals) < len(estimates):
        return Estimate(mean)
    between = float(stdtrit(len(values) - 1, 0.975)) * math.sqrt(variance(values) / len(values))
    below, above = (math.hypot(fmean(ends[side] for ends in intervals) - mean, between) for side in (0, 1))
    floor = 0.0 if min(low for low, _ in intervals) >= 0 else -1.0
    return Estimate(mean, (max(floor, mean - below), min(1.0, mean + above)))
