"""Stretches of time, and how far they overlap."""

import math
from collections.abc import Sequence

from hsri_eval.records import Item, Outcome

Span = tuple[float, float]
"""A start and an end, in seconds of the recording."""


def iou(one: Span, other: Span) -> float:
    """The length of the overlap, over that of the union."""
    overlap = max(0.0, min(one[1], other[1]) - max(one[0], other[0]))
    union = (one[1] - one[0]) + (other[1] - other[0]) - overlap
    return overlap / union if union > 0 else 0.0


def why_invalid(span: Span, item: Item) -> str | None:
    """A span that only runs past the clip's edge is valid, and its IoU pays for that."""
    start, end = span
    first = item.clip.start if item.clip else 0.0
    last = item.clip.end if item.clip and item.clip.end is not None else item.meta.get("duration", math.inf)
    if end < start:
        return "reversed"
    is_outside = not first <= start <= last if start == end else end <= first or start >= last
    return "outside" if is_outside else None


def predicted(outcome: Outcome) -> list[Span]:
    return [(start, end) for start, end in outcome.value or ()]


def invalid_reasons(outcome: Outcome) -> list[str]:
    return [reason for span in predicted(outcome) if (reason := why_invalid(span, outcome.item))]


def match(spans: Sequence[Span], golds: Sequence[Span], least_iou: float) -> dict[int, int]:
    """For each span that is matched, the index of its gold: as many pairs as there can be, and of those the closest."""
    ious = [[iou(span, gold) for gold in golds] for span in spans]
    pairs = [
        (row, at) for row, values in enumerate(ious) for at, value in enumerate(values) if value >= least_iou - 1e-9
    ]
    if len(pairs) == len(dict(pairs)) == len({at for _, at in pairs}):
        return dict(pairs)
    from scipy.optimize import linear_sum_assignment  # It is slow to import, and spans seldom compete.

    gains = [[0.0] * len(golds) for _ in spans]
    for row, at in pairs:
        gains[row][at] = len(golds) + ious[row][at]
    rows, columns = linear_sum_assignment(gains, maximize=True)
    return {int(row): int(at) for row, at in zip(rows, columns, strict=True) if gains[row][at]}
