"""The methods of docs/reference/statistics.md, worked out the slow way."""

import math
from collections import Counter
from functools import cache
from statistics import fmean
from typing import NamedTuple

import numpy as np
from scipy.stats import norm, t

FEWEST_CLUSTERS = 5
Z = norm.ppf(0.975)
ROUNDING = 1e-12


class Observation(NamedTuple):
    """One item's value in one run. The runs weigh alike, and so do the strata within a run.

    In a pooled ratio, `value` is its part of the numerator, and `size` of the denominator.
    """

    value: float
    item: str
    cluster: str
    stratum: str = ""
    run: int = 0
    size: float = 1.0


class Figure(NamedTuple):
    value: float | None
    interval: tuple[float, float] | None = None
    p: float | None = None


def _sizes(rows):
    sizes = Counter()
    for row in rows:
        sizes[row.run, row.stratum] += row.size
    return sizes


def has_a_value(rows):
    return all(_sizes(rows).values())


def _weighted(rows):
    """Each row that has a size, with the weight of one unit of that size."""
    sizes = _sizes(rows)
    strata = Counter(run for run, _ in sizes)
    return [(row, 1 / (len(strata) * strata[row.run] * sizes[row.run, row.stratum])) for row in rows if row.size]


def mean(rows):
    return math.fsum(weight * row.value for row, weight in _weighted(rows))


def _cluster_weights(rows):
    weights = Counter()
    for row, weight in _weighted(rows):
        weights[row.cluster] += weight * row.size
    return weights


def _has_enough_clusters(rows):
    counted = {(row.run, row.stratum, row.cluster) for row in rows if row.size}
    clusters = Counter((run, stratum) for run, stratum, _ in counted)
    return min(clusters.values()) >= FEWEST_CLUSTERS


def _clustered_variance(rows, statistic):
    whole = statistic(rows)
    return sum(
        (1 - weight) * (statistic([row for row in rows if row.cluster != cluster]) - whole) ** 2
        for cluster, weight in _cluster_weights(rows).items()
    )


def _independent_variance(rows, deviation):
    by_item = Counter()
    for row, weight in _weighted(rows):
        by_item[row.item] += weight * deviation(row)
    return sum(total**2 for total in by_item.values())


def _degrees_of_freedom(rows):
    """The variance is |Ay|² for the items' values y, so Satterthwaite's figure is tr(AA')² / tr((AA')²).

    An item of size s has 1/s of the variance, so its weight s w comes with the standard deviation 1/√s.
    """
    items = Counter()
    for row, weight in _weighted(rows):
        items[row.item, row.cluster] += weight * math.sqrt(row.size)
    matrix = np.array(
        [
            [weight * ((home == cluster) - whole) / math.sqrt(1 - whole) for (_, home), weight in items.items()]
            for cluster, whole in _cluster_weights(rows).items()
        ]
    )
    square = matrix @ matrix.T
    return float(np.trace(square) ** 2 / np.trace(square @ square))


@cache
def _t(degrees):
    return t.ppf(0.975, degrees)


def _wilson(value, pull):
    """The two shares s that solve (value - s)² = pull s (1 - s)."""
    a, b, c = 1 + pull, -(2 * value + pull), value**2
    root = math.sqrt(b**2 - 4 * a * c)
    return (-b - root) / (2 * a), (-b + root) / (2 * a)


def share(rows, statistic=mean):
    if not has_a_value(rows):
        return Figure(None)
    value = statistic(rows)
    if not _has_enough_clusters(rows):
        return Figure(value)
    pulls, spread = [Z**2 / len(_weighted(rows))], value * (1 - value)
    if spread < ROUNDING:
        count = len(_cluster_weights(rows))
        pulls.append(_t(count - 1) ** 2 / count)
    else:
        pulls.append(_t(_degrees_of_freedom(rows)) ** 2 * _clustered_variance(rows, statistic) / spread)
        if statistic is mean:
            groups = {(row.run, row.stratum) for row in rows}
            centres = {group: mean([row for row in rows if (row.run, row.stratum) == group]) for group in groups}
            variance = _independent_variance(rows, lambda row: row.value - row.size * centres[row.run, row.stratum])
            pulls.append(Z**2 * variance / spread)
    return Figure(value, _wilson(value, max(pulls)))


def mean_of_figures(figures):
    intervals = [figure.interval for figure in figures]
    ends = tuple(map(fmean, zip(*intervals, strict=True))) if all(intervals) else None
    return Figure(fmean(figure.value for figure in figures), ends)


def changes(before, after):
    """One run less another, item by item. With sizes of 1 it is plain subtraction.

    A ratio R = Σv / Σs moves by (v - R s) / Σs for each item, to the first order. An item weighs as the mean of its
    shares of the two denominators, and its value is that much of the whole difference, and its two moves.
    """
    if not (has_a_value(before) and has_a_value(after)):
        return [row._replace(value=0.0, size=0.0) for row in after]
    rows = []
    for stratum in dict.fromkeys(row.stratum for row in after):
        old, new = ([row for row in side if row.stratum == stratum] for side in (before, after))
        (old_ratio, old_size), (new_ratio, new_size) = (
            (mean(side), fmean(row.size for row in side)) for side in (old, new)
        )
        for was, now in zip(old, new, strict=True):
            if (was.size, now.size, old_size, new_size) == (1, 1, 1, 1):
                rows.append(now._replace(value=now.value - was.value))
                continue
            size = (was.size / old_size + now.size / new_size) / 2
            moves = (now.value - new_ratio * now.size) / new_size - (was.value - old_ratio * was.size) / old_size
            rows.append(now._replace(value=size * (new_ratio - old_ratio) + moves, size=size))
    return rows


def _unpaired_variance(before, after):
    """Of one run and its reference: a share's variance, over what each item weighs more on one side."""
    variances = []
    for stratum in dict.fromkeys(row.stratum for row in after):
        old, new = ([row for row in side if row.stratum == stratum] for side in (before, after))
        old_size, new_size = (sum(row.size for row in side) for side in (old, new))
        both = sum(row.value for row in old + new) / (old_size + new_size)
        gaps = (now.size / new_size - was.size / old_size for was, now in zip(old, new, strict=True))
        variances.append(both * (1 - both) * sum(gap**2 for gap in gaps))
    return sum(variances) / len(variances) ** 2


def difference_of_runs(pairs, step):
    """Each pair has the rows of a reference and of a run. `step` is the least by which one item can differ."""
    each = [(before, after, changes(before, after)) for before, after in pairs]
    befores, afters, rows = (
        [row._replace(run=number) for number, run in enumerate(side) for row in run] for side in zip(*each, strict=True)
    )
    if not has_a_value(rows):
        return Figure(None)
    if not (_has_enough_clusters(befores) and _has_enough_clusters(afters)):
        return Figure(mean(rows))
    counted = ([row._replace(size=float(row.size > 0)) for row in side] for side in (befores, afters))
    one_item = step * max(weight for side in counted for _, weight in _weighted(side))
    return difference(rows, max(one_item, math.sqrt(fmean(_unpaired_variance(*pair) for pair in pairs))))


def difference(rows, least_error=0.0):
    if not has_a_value(rows):
        return Figure(None)
    value = mean(rows)
    if not _has_enough_clusters(rows):
        return Figure(value)
    degrees = _degrees_of_freedom(rows)
    clustered = max(math.sqrt(_clustered_variance(rows, mean)), ROUNDING)
    independent = max(math.sqrt(_independent_variance(rows, lambda row: row.value)), least_error)
    half = max(_t(degrees) * clustered, Z * independent)
    p = 2 * max(t.sf(abs(value) / clustered, degrees), norm.sf(abs(value) / independent))
    return Figure(value, (max(-1.0, value - half), min(1.0, value + half)), float(p))


def holm(p, family):
    """Each p of the family is multiplied by the number that are no smaller, and none ends below a smaller one."""
    if p is None:
        return None
    made = [other for other in family if other is not None]
    return min(1.0, max(smaller * sum(other >= smaller for other in made) for smaller in made if smaller <= p))
