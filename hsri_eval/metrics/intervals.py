"""Intervals and tests that respect clusters. docs/reference/statistics.md gives the formulas.

The variance and the degrees of freedom are Bell and McCaffrey's, which hold for a few clusters of unequal size. A few
clusters can also agree closely by luck, so no interval is narrower than it would be for independent items.
"""

import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from statistics import fmean, variance
from typing import Any, NamedTuple

import numpy as np
import scipy
from numpy.typing import NDArray

from hsri_eval.metrics.columns import Column, as_column
from hsri_eval.metrics.power import Power, power_of
from hsri_eval.records import Estimate, Metric

Array = NDArray[np.float64]
Statistic = Callable[[Array], Any]
"""Computes a figure from the column totals in the last axis. Any leading axes are kept."""
FEWEST_CLUSTERS = 5
TOO_FEW = f"fewer than {FEWEST_CLUSTERS} clusters, too few for an interval"
TOO_FEW_IN_A_PART = f"a part of it, such as a task, has {TOO_FEW}"
ONE_PERSON = "one person answered, so the interval is not over people"
Panel = Sequence[Mapping[str, float]]
"""For each item, how far the value of each person who answered it lies above the item's value."""
Z = 1.959964
_NO_RATIO = Estimate(None, note="the items give its ratio nothing to count")


class Sample(NamedTuple):
    """One run's value for each item. The `strata` weigh equally. `items` has the ids, which match items across runs.

    With `sizes`, the figure is a pooled ratio: the sum of the values over the sum of the sizes. People's answers have
    one of the `panels`, and a difference has those of both its sides.
    """

    values: Sequence[float] | Array
    clusters: Sequence[str]
    strata: Sequence[str] | None = None
    items: Sequence[str] | None = None
    sizes: Sequence[float] | Array | None = None
    panels: tuple[Panel, ...] = ()


class Test(NamedTuple):
    """A difference, and the two-sided p-value for the hypothesis that it is zero."""

    estimate: Estimate
    p: float | None
    power: Power | None = None


class _Error(NamedTuple):
    """A figure's variance, its degrees of freedom, and the number of clusters behind them."""

    variance: float
    freedom: float
    clusters: int

    @property
    def t(self) -> float:
        return float(scipy.special.stdtrit(self.freedom, 0.975))


def share(values: Sequence[float] | Array, clusters: Sequence[str], strata: Sequence[str] | None = None) -> Estimate:
    """The mean of values between 0 and 1, or the plain mean of each stratum's mean."""
    return mean_of_runs([Sample(values, clusters, strata)]) if len(values) else Estimate(None, note="no items")


def mean_of_runs(samples: Sequence[Sample], *, runs_shift: bool = False) -> Estimate:
    """The mean over runs of values from 0 to 1. With `runs_shift`, the interval allows for variance between runs."""
    if not all(map(_has_a_ratio, samples)):
        return _NO_RATIO
    rows = _Rows(samples)
    if rows.too_few_clusters:
        return Estimate(rows.mean, note=rows.too_few_clusters)
    independent = rows.independent_variance(rows.values - rows.sizes * rows.stratum_means[rows.strata])
    estimate = _wilson(rows.mean, rows.error(runs_shift), independent, int(np.count_nonzero(rows.sizes)))
    return estimate.with_note(ONE_PERSON) if rows.has_a_lone_person else estimate


def paired_runs(
    samples: Sequence[Sample], *, runs_shift: bool = False, least_error: float = 0.0, step: float = 1.0
) -> Test:
    """The mean of item-by-item differences. Its error is at least `least_error`, or else what one item can move it."""
    rows = _Rows(samples)
    if rows.too_few_clusters:
        return Test(Estimate(rows.mean, note=rows.too_few_clusters), None)
    mean, error = rows.mean, rows.error(runs_shift)
    independent = max(math.sqrt(rows.independent_variance(rows.values)), least_error or step * rows.heaviest_item)
    clustered = max(math.sqrt(error.variance), 1e-12)
    half = max(error.t * clustered, Z * independent)
    p = 2 * max(
        float(scipy.special.stdtr(error.freedom, -abs(mean) / clustered)),
        float(scipy.special.ndtr(-abs(mean) / independent)),
    )
    limit = 1.0 if samples[0].sizes is not None or np.abs(rows.values).max() <= 1 else math.inf
    power = power_of(clustered, error.freedom, independent, len(rows.values), step * rows.heaviest_item)
    ends = max(-limit, mean - half), min(limit, mean + half)
    return Test(Estimate(mean, ends, ONE_PERSON if rows.has_a_lone_person else None), p, power)


def paired_samples(pairs: Sequence[tuple[Sample, Sample]], *, runs_shift: bool = False, step: float = 1.0) -> Test:
    """Each pair is a reference and a run on the same items. The test is of the runs minus their references."""
    if not all(_has_a_ratio(sample) for pair in pairs for sample in pair):
        return Test(_NO_RATIO, None)
    differences = [_minus(run, reference) for reference, run in pairs]
    if pairs[0][0].sizes is None:
        return paired_runs(differences, runs_shift=runs_shift, step=step)
    # One side's ratio can rest on far fewer items than the other's.
    sides = [_Rows(side) for side in zip(*pairs, strict=True)]
    if note := sides[0].too_few_clusters or sides[1].too_few_clusters:
        return Test(Estimate(_Rows(differences).mean, note=note), None)
    one_item = step * max(side.heaviest_item for side in sides)
    unpaired = math.sqrt(fmean(_unpaired_variance(*pair) for pair in pairs))
    return paired_runs(differences, runs_shift=runs_shift, least_error=max(one_item, unpaired), step=step)


def _unpaired_variance(reference: Sample, run: Sample) -> float:
    """What an item weighs more in one ratio than in the other is not paired, and varies as a share does."""
    assert reference.sizes is not None and run.sizes is not None
    strata = _strata_of(run)
    totals = [np.bincount(strata, side.sizes) for side in (reference, run)]
    both = np.bincount(strata, np.add(reference.values, run.values, dtype=np.float64)) / (totals[0] + totals[1])
    unpaired = np.asarray(run.sizes) / totals[1][strata] - np.asarray(reference.sizes) / totals[0][strata]
    return float((both * (1 - both)) @ np.bincount(strata, unpaired**2)) / len(both) ** 2


def _has_a_ratio(sample: Sample) -> bool:
    return sample.sizes is None or bool(np.bincount(_strata_of(sample), sample.sizes).all())


def _minus(run: Sample, reference: Sample) -> Sample:
    """The item-by-item differences. Two ratios have different denominators, so their difference is linearised."""
    negated = ([{person: -above for person, above in item.items()} for item in panel] for panel in reference.panels)
    run = run._replace(panels=(*run.panels, *negated))
    if run.sizes is None or reference.sizes is None:
        return run._replace(values=np.subtract(run.values, reference.values, dtype=np.float64))
    strata, ratios, sizes, residuals = _strata_of(run), [], [], []
    for side in (run, reference):
        totals = np.bincount(strata, side.sizes)
        ratios.append((np.bincount(strata, side.values) / totals)[strata])
        scale = (np.bincount(strata) / totals)[strata]
        sizes.append(scale * np.asarray(side.sizes))
        residuals.append(scale * np.asarray(side.values) - ratios[-1] * sizes[-1])
    size = (sizes[0] + sizes[1]) / 2
    return run._replace(values=(ratios[0] - ratios[1]) * size + residuals[0] - residuals[1], sizes=size)


def _strata_of(sample: Sample) -> NDArray[np.intp]:
    return _codes(sample.strata) if sample.strata else np.zeros(len(sample.values), np.intp)


def bounded(columns: Array, clusters: Sequence[str], statistic: Statistic) -> Estimate:
    """A figure between 0 and 1 that is a function of sums over items, such as an F1."""
    codes = _codes(clusters)
    totals = np.column_stack([np.bincount(codes, column) for column in columns.T])
    whole = totals.sum(axis=0)
    value = float(statistic(whole))
    if len(totals) < FEWEST_CLUSTERS:
        return Estimate(value, note=TOO_FEW)
    weights = np.bincount(codes) / len(codes)
    return _wilson(value, _clustered(statistic(whole - totals) - value, weights, weights), 0.0, len(codes))


def mean_of_estimates(estimates: Sequence[Estimate], metric: Metric, *, runs_shift: bool = False) -> Estimate:
    """The mean of a metric that is not itself a mean of items.

    The interval is the mean of the estimates' intervals, which is never too narrow. With `runs_shift`, the spread
    between the estimates widens it.
    """
    values = [estimate.value for estimate in estimates if estimate.value is not None]
    if len(values) < len(estimates):
        return next(estimate for estimate in estimates if estimate.value is None)
    mean = fmean(values)
    if lacking := [estimate for estimate in estimates if not estimate.ci95]:
        return Estimate(mean, note=lacking[0].note)
    low, high = (fmean(ends) for ends in zip(*(estimate.ci95 or () for estimate in estimates), strict=True))
    if runs_shift:
        between = float(scipy.special.stdtrit(len(values) - 1, 0.975)) * math.sqrt(variance(values) / len(values))
        least, most = metric.bounds
        low = max(min(least, low), mean - math.hypot(mean - low, between))
        high = min(most if high <= most else math.inf, mean + math.hypot(high - mean, between))
    return Estimate(mean, (low, high), estimates[0].note)


def holm(p_values: Sequence[float | None]) -> list[float | None]:
    """Holm's correction for the number of tests that could be made."""
    ranked = sorted((p, index) for index, p in enumerate(p_values) if p is not None)
    adjusted: list[float | None] = [None] * len(p_values)
    highest = 0.0
    for place, (p, index) in enumerate(ranked):
        highest = max(highest, min(1.0, p * (len(ranked) - place)))
        adjusted[index] = highest
    return adjusted


class _Answer(NamedTuple):
    """One person's answer to the item in a `row`. Its `share` is 1 over the number who answered that item."""

    row: int
    person: str
    share: float
    above_item: float


def _answers(samples: Sequence[Sample], panel: int) -> list[_Answer]:
    items = (
        item for run in samples for item in (run.panels[panel] if panel < len(run.panels) else [{}] * len(run.values))
    )
    return [
        _Answer(row, person, 1 / len(item), above) for row, item in enumerate(items) for person, above in item.items()
    ]


class _Rows:
    """The items of some runs as one table. The runs weigh equally, and so do the strata within a run."""

    def __init__(self, samples: Sequence[Sample]) -> None:
        self.values = np.concatenate([_floats(sample.values) for sample in samples])
        self.sizes = np.concatenate([np.ones(len(run.values)) if run.sizes is None else run.sizes for run in samples])
        # An item that several runs asked still counts as one.
        is_shared = len(samples) > 1 and all(sample.items for sample in samples)
        ids = [item for run in samples for item in run.items or ()] if is_shared else []
        self._items = _codes(ids) if ids else np.arange(len(self.values))
        clusters = samples[0].clusters if len(samples) == 1 else [name for run in samples for name in run.clusters]
        self.clusters = _codes(clusters)
        of_runs = [*map(_strata_of, samples)]
        strata_in_runs = np.array([codes.max() + 1 for codes in of_runs])
        starts = strata_in_runs.cumsum() - strata_in_runs
        self.strata = np.concatenate([codes + at for codes, at in zip(of_runs, starts, strict=True)])
        # A row for each stratum and a column for each run: the stratum's weight in that run's mean.
        self._in_run = np.repeat(np.eye(len(samples)) / strata_in_runs, strata_in_runs, axis=0)
        self._sums, self._counts = self._by_cluster(self.values), self._by_cluster(self.sizes)
        self.stratum_means = self._sums.sum(axis=0) / self._counts.sum(axis=0)
        self._run_means = [fmean(means) for means in np.split(self.stratum_means, starts[1:])]
        self.mean = fmean(self._run_means)
        self.weights = (self._in_run.mean(axis=1) / self._counts.sum(axis=0))[self.strata]
        panels = [_answers(samples, panel) for panel in range(max(len(run.panels) for run in samples))]
        self._panels = [answers for answers in panels if len({answer.person for answer in answers}) > 1]
        self.has_a_lone_person = len(self._panels) < len(panels)

    @property
    def too_few_clusters(self) -> str | None:
        """Why there can be no interval, if there can be none."""
        if np.count_nonzero(self._counts, axis=0).min() >= FEWEST_CLUSTERS:
            return None
        return TOO_FEW if np.count_nonzero(self._counts.any(axis=1)) < FEWEST_CLUSTERS else TOO_FEW_IN_A_PART

    @property
    def heaviest_item(self) -> float:
        """The weight of one item of the smallest stratum. Items that add nothing to a denominator are not counted."""
        return float((self._in_run.mean(axis=1) / np.bincount(self.strata, self.sizes > 0)).max())

    def _by_cluster(self, values: Array) -> Array:
        """A row for each cluster and a column for each stratum."""
        shape = (self.clusters.max() + 1, len(self._in_run))
        cells = self.clusters * shape[1] + self.strata
        return np.bincount(cells, values, shape[0] * shape[1]).reshape(shape).astype(np.float64)

    def independent_variance(self, deviations: Array) -> float:
        """The mean's variance if items were independent."""
        parts = np.bincount(self._items, self.weights * deviations)
        return _dot(parts, parts)

    def error(self, runs_shift: bool) -> _Error:
        error = self._error_of_items(runs_shift)
        for answers in self._panels:
            error = _with_another_source(error, *self._between_people(answers))
        return error

    def _between_people(self, answers: Sequence[_Answer]) -> tuple[_Error, float]:
        """The error with people as the clusters, and the part of its variance that the items' clusters have too."""
        rows, people = np.array([answer.row for answer in answers]), _codes([answer.person for answer in answers])
        weights = self.weights[rows] * [answer.share for answer in answers]
        residuals = (self.values - self.sizes * self.stratum_means[self.strata])[rows]
        parts = weights * (residuals + [answer.above_item for answer in answers])
        shares = weights / weights.sum()
        of_people = np.bincount(people, shares)
        error = _clustered(np.bincount(people, parts) / (1 - of_people), of_people, np.bincount(people, shares**2))
        cells = np.bincount(self.clusters[rows] * len(of_people) + people, parts)
        return error, _dot(cells, cells)

    def _error_of_items(self, runs_shift: bool) -> _Error:
        without_each = (self._sums.sum(axis=0) - self._sums) / (self._counts.sum(axis=0) - self._counts)
        counts = self._counts.any(axis=1)
        moves = ((without_each - self.stratum_means) @ self._in_run)[counts]
        weights = np.bincount(self.clusters, self.sizes * self.weights)[counts]
        # The variance of a numerator is taken to grow as its denominator does.
        spreads = self.weights * np.sqrt(self.sizes)
        squares = np.bincount(self.clusters, spreads * np.bincount(self._items, spreads)[self._items])[counts]
        error, runs = _clustered(moves.mean(axis=1), weights, squares), len(self._run_means)
        if not runs_shift or runs < 2:
            return error
        between = _Error(variance(self._run_means) / runs, runs - 1, runs)
        return _with_another_source(error, between, float((1 - weights) @ moves.var(axis=1, ddof=1)) / runs)


def _with_another_source(error: _Error, between: _Error, noise: float) -> _Error:
    """Add the variance `between` runs or people. The items' `noise` is in both, so it is taken out of the clusters'."""
    of_clusters = max(0.0, error.variance - noise)
    # Banerjee's interval. Satterthwaite's is too narrow for two or three runs, whose spread is often low by luck.
    square = error.t**2 * of_clusters + between.t**2 * between.variance
    if square <= error.t**2 * error.variance * (1 + 1e-9):
        return error
    total = of_clusters + between.variance
    return _Error(total, float(scipy.special.stdtridf(0.975, math.sqrt(square / total))), error.clusters)


def _clustered(moves: Any, weights: Any, squares: Any) -> _Error:
    """For each cluster: how far the figure moves without it, its weight, and the sum of its items' squared weights.

    The degrees of freedom are Satterthwaite's for independent items, in a closed form that needs no matrix of clusters.
    """
    scale, noise = weights**2 / (1 - weights), squares / weights**2
    shared = squares.sum() / 2 - weights * noise
    trace = _dot(scale, noise + 2 * shared)
    trace_of_square = (
        2 * scale.sum() * _dot(scale, shared**2)
        + 2 * _dot(scale, shared) ** 2
        + _dot(scale**2, noise**2 + 4 * shared * noise)
    )
    return _Error(_dot(1 - weights, moves**2), float(trace**2 / trace_of_square), len(weights))


def _dot(one: Any, other: Any) -> float:
    """`@` would wake the threads of BLAS, which takes far longer than this sum."""
    return float((one * other).sum())


def _wilson(value: float, error: _Error, independent_variance: float, count: int) -> Estimate:
    """Wilson's interval at the sample size that the variance implies."""
    if 0 < value < 1:
        pull = max(error.t**2 * error.variance, Z**2 * independent_variance) / (value * (1 - value))
    else:
        # With nothing but hits or misses, the data cannot show that a cluster is more than one observation.
        pull = float(scipy.special.stdtrit(error.clusters - 1, 0.975)) ** 2 / error.clusters
    pull = max(pull, Z**2 / count)
    centre = (value + pull / 2) / (1 + pull)
    half = math.sqrt(pull * (value * (1 - value) + pull / 4)) / (1 + pull)
    return Estimate(value, (max(0.0, min(value, centre - half)), min(1.0, max(value, centre + half))))


def _floats(values: Sequence[float] | Array) -> Array:
    return values.floats if isinstance(values, Column) else np.asarray(values, dtype=np.float64)


def _codes(names: Sequence[Hashable]) -> NDArray[np.intp]:
    return as_column(names).codes
