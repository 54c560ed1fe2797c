"""Scores over labels, and what they would be by luck."""

from collections import Counter
from collections.abc import Collection, Hashable, Mapping, Sequence
from math import comb, isclose
from typing import Any

import numpy as np

from hsri_eval.metrics.columns import Column
from hsri_eval.metrics.intervals import Array, bounded
from hsri_eval.records import Estimate, Outcome, chose_the_gold

Labels = Sequence[Collection[str]]
DURATION_BINS = 5


def highest(scores: Mapping[str, float]) -> tuple[str, ...]:
    """The keys that share the highest score."""
    best = max(scores.values())
    return tuple(key for key, score in scores.items() if isclose(score, best))


def macro_f1(gold: Labels, chosen: Labels, clusters: Sequence[str]) -> Estimate:
    """The plain mean of F1 over the labels in the gold. Choosing nothing is a miss, not a label."""
    return bounded(_f1_columns(gold, chosen)[1], clusters, lambda totals: np.nanmean(_f1(totals), axis=-1))


def f1_by_label(gold: Labels, chosen: Labels) -> dict[str, float]:
    labels, columns = _f1_columns(gold, chosen)
    return dict(zip(labels, _f1(columns.sum(axis=0)).tolist(), strict=True))


def _f1_columns(gold: Labels, chosen: Labels) -> tuple[list[str], Array]:
    sides = [rows if isinstance(rows, Column) else Column(map(tuple, rows)) for rows in (gold, chosen)]
    labels = sorted({label for row in sides[0].distinct for label in row})
    truth, guess = (
        np.array([[label in row for label in labels] for row in rows.distinct], float)[rows.codes] for rows in sides
    )
    return labels, np.hstack([2 * truth * guess, truth + guess])


def _f1(totals: Array) -> Any:
    hits, mentions = np.split(totals, 2, axis=-1)
    return np.divide(hits, mentions, out=np.full_like(hits, np.nan), where=mentions > 0)


def chance_of_one_choice(outcome: Outcome) -> float:
    """The chance that a random option is right. A table can list its right option twice."""
    item = outcome.item
    if outcome.is_right is chose_the_gold:
        return 1 / len(item.options)
    return sum(outcome.is_right(item, (key,)) for key in item.options) / len(item.options)


def chance_of_containing(options: int, gold: int, chosen: int) -> float:
    """The chance that `chosen` options, picked at random, hold all of the gold."""
    return comb(options - gold, chosen - gold) / comb(options, chosen) if chosen >= gold else 0.0


def chance_of_overlap(options: int, gold: int, chosen: int) -> float:
    """The chance that `chosen` options, picked at random, hold any of the gold."""
    return 1 - comb(options - gold, chosen) / comb(options, chosen)


def majority_accuracy(gold: Labels) -> float:
    """The containment accuracy of always giving the most common gold answer."""
    counts = Counter(map(frozenset, gold))
    answer = max(counts, key=lambda labels: (counts[labels], sorted(labels)))
    return sum(count for labels, count in counts.items() if labels <= answer) / len(gold)


def duration_accuracy(durations: Sequence[float], gold: Sequence[Hashable], clusters: Sequence[str]) -> float | None:
    """The accuracy of answering from a clip's length alone.

    The answer is the most common gold among the other clusters' clips in the same quintile of length.
    """
    if len(set(clusters)) < 2:
        return None
    bins = np.searchsorted(np.quantile(durations, np.arange(1, DURATION_BINS) / DURATION_BINS), durations)
    labels, owners = (np.unique(np.array(names), return_inverse=True)[1] for names in (gold, clusters))
    counts = np.zeros((owners.max() + 1, DURATION_BINS, labels.max() + 1))
    np.add.at(counts, (owners, bins, labels), 1)
    others = (counts.sum(axis=0) - counts)[owners, bins]
    tied = others == others.max(axis=1, keepdims=True)
    return float((tied[np.arange(len(labels)), labels] / tied.sum(axis=1)).mean())
