"""The figures by which a benchmark describes the annotated recordings behind its items."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import fmean, median

_BIN_EDGES = (0, 1, 2, 5, 10, 20, 30, 60, 120, 300, 600, 1800, 3600)
_BIN_NAMES = (*(f"{low} to {high} s" for low, high in pairwise(_BIN_EDGES)), f"{_BIN_EDGES[-1]} s or more")


@dataclass(frozen=True)
class Lengths:
    """In seconds. A bin of the `histogram` holds its lower edge, and not its upper edge."""

    count: int
    shortest: float
    median: float
    mean: float
    longest: float
    histogram: Mapping[str, int]


def lengths_of(windows: Sequence[tuple[float, float]]) -> Lengths | None:
    if not windows:
        return None
    seconds = [round(end - start, 6) for start, end in windows]  # Without rounding, 4.1 - 2.1 would be under 2.
    bins = Counter(bisect_right(_BIN_EDGES, length) - 1 for length in seconds)
    histogram = {_BIN_NAMES[place]: bins[place] for place in range(min(bins), max(bins) + 1)}
    return Lengths(len(seconds), min(seconds), median(seconds), fmean(seconds), max(seconds), histogram)


@dataclass(frozen=True)
class Agreement:
    """The share of units to which two annotators gave the same label, and Cohen's kappa. Each can be undefined."""

    observed: float | None
    kappa: float | None


@dataclass(frozen=True)
class AnnotatorAgreement:
    """`by_pair` leaves the unpaired marks out, and `by_second` has every mark."""

    recordings: int
    seconds: int
    pairs: int
    unpaired_marks: int
    by_second: Mapping[str, Agreement]
    by_pair: Mapping[str, Agreement]


@dataclass(frozen=True)
class RecordingFigures:
    """`measured_from` counts the recordings by what gave their length.

    `labels` counts the marks, by kind of label. A kind that no mark has was not coded, and is absent.
    """

    recordings: int
    hours: float
    measured_from: Mapping[str, int]
    participants: int
    marks: int
    windows: Lengths | None
    labels: Mapping[str, Mapping[str, int]]
    agreement: AnnotatorAgreement | None


@dataclass(frozen=True)
class RecordingSummary:
    """The `notes` say what was counted, and the `agreement_notes` say what the units of agreement are."""

    overall: RecordingFigures
    subsets: Mapping[str, RecordingFigures]
    notes: Sequence[str]
    agreement_notes: Sequence[str]
