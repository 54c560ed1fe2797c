"""How far raters agree, beyond what chance would give. Labels are categories, with no order."""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence

import numpy as np

from hsri_eval.records import Metric

ALPHA = Metric(
    "krippendorffs_alpha",
    "How far people who answered the same item chose alike: 1 is always, and 0 is no more than by chance.",
    unit="number",
    label="Krippendorff's alpha",
)


def cohens_kappa(one: Sequence[float], other: Sequence[float]) -> float | None:
    """For two raters' verdicts of 1 and 0. It has no value where both always give the same one verdict."""
    if not len(one):
        return None
    first, second = np.asarray(one, dtype=np.float64), np.asarray(other, dtype=np.float64)
    by_chance = first.mean() * (1 - second.mean()) + second.mean() * (1 - first.mean())
    return float(1 - np.abs(first - second).mean() / by_chance) if by_chance else None


def krippendorffs_alpha(units: Iterable[Sequence[Hashable]]) -> float | None:
    """Each unit holds the labels that any number of raters gave to one thing. A unit with one label says nothing.

    It has no value unless the other units hold two different labels.
    """
    return alpha_within([units])


def alpha_within(groups: Iterable[Iterable[Sequence[Hashable]]]) -> float | None:
    """Krippendorff's alpha, with the disagreement that chance would give taken within each group of units."""
    observed = by_chance = 0.0
    for units in groups:
        if paired := [labels for labels in units if len(labels) > 1]:
            observed += sum(map(_disagreement, paired))
            by_chance += _disagreement([label for labels in paired for label in labels])
    return 1 - observed / by_chance if by_chance else None


def _disagreement(labels: Sequence[Hashable]) -> float:
    """The sum, over the labels, of the share of the others that differ from each."""
    return (len(labels) ** 2 - sum(count**2 for count in Counter(labels).values())) / (len(labels) - 1)
