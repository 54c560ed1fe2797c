"""The scoring of `find_errors`, worked out the slow way from the annotators' own marks."""

from itertools import permutations
from typing import NamedTuple


class Tally(NamedTuple):
    found: list
    missed: list
    false_alarms: int
    excused: int


def _widened(start, end, stretch):
    if end - start >= 2:
        return start, end
    start = min(max((start + end) / 2 - 1, stretch[0]), stretch[1] - 2)
    return start, start + 2


def _within(marks, stretch):
    """Each mark that touches the stretch, with the span that it is scored as there."""
    cut = ((mark, max(mark.start, stretch[0]), min(mark.end, stretch[1])) for mark in marks)
    return [(mark, _widened(start, end, stretch)) for mark, start, end in cut if start < end]


def _tenths(span):
    return set(range(round(10 * span[0]), round(10 * span[1])))


def _matches(one, other):
    return 10 * len(_tenths(one) & _tenths(other)) >= 3 * len(_tenths(one) | _tenths(other))


def _best_pairs(spans, golds):
    """Tries every way to give each gold one span or none."""
    close = {
        (at, gold) for at, span in enumerate(spans) for gold in range(len(golds)) if _matches(span, golds[gold][1])
    }
    candidates = [*{at for at, _ in close}, *[None] * len(golds)]
    ways = ({*zip(order, range(len(golds)), strict=True)} & close for order in permutations(candidates, len(golds)))
    return dict(max(ways, key=len))


def tally(spans, agreed, single, stretch):
    """`found` and `missed` hold the agreed marks themselves. A reply with no answer gives no spans."""
    valid = [_widened(*span, stretch) for span in spans if span[0] < span[1] and _tenths(span) & _tenths(stretch)]
    golds = _within(agreed, stretch)
    hits = _best_pairs(valid, golds)
    excused = _best_pairs([span for at, span in enumerate(valid) if at not in hits], _within(single, stretch))
    return Tally(
        found=[mark for at, (mark, _) in enumerate(golds) if at in hits.values()],
        missed=[mark for at, (mark, _) in enumerate(golds) if at not in hits.values()],
        false_alarms=len(spans) - len(hits) - len(excused),
        excused=len(excused),
    )


def f1(tally):
    return 2 * len(tally.found), 2 * len(tally.found) + len(tally.missed) + tally.false_alarms


def precision(tally):
    return len(tally.found), len(tally.found) + tally.false_alarms


def recall(tally, label=None):
    found, missed = (sum(label in (None, *mark.labels) for mark in marks) for marks in (tally.found, tally.missed))
    return found, found + missed
