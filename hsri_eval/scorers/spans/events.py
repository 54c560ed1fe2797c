"""Score the finding of events in a stretch of a recording. Hits, misses and false alarms are pooled over stretches."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from statistics import fmean
from typing import Any, NamedTuple

from hsri_eval.metrics.intervals import Sample, mean_of_runs
from hsri_eval.records import Clip, Estimate, Grade, Item, Metric, Outcome
from hsri_eval.scorers.base import denominator, numerator
from hsri_eval.scorers.spans.base import Spans
from hsri_eval.scorers.spans.matching import Span, match, predicted, why_invalid

LEAST_IOU = 0.3
SHORTEST = 2.0
"""A shorter span is widened to this many seconds, since annotators' times are no finer."""
SINGLE = "marked_by_one"
"""The key in an item's `meta` of the events that only one annotator marked."""
LABELS = "event_labels"
"""The key of each agreed event's labels, by which recall is broken down."""
GUESSES = "baseline_spans"
"""The key of the spans that each of the benchmark's own baselines gives."""
_FEW_SPANS = "a precision or a recall needs a span to count, and spans in five clusters for an interval"
_FALSE_ALARMS = ("false alarm", "reversed", "outside")


class Mark(NamedTuple):
    """A predicted span is a "hit", "excused", a "false alarm", "reversed" or "outside".

    An annotators' event is "found" or a "miss", or "single" if only one of them marked it.
    """

    kind: str
    start: float
    end: float


def widened(span: Span, clip: Clip) -> Span:
    """About its middle. A span that lies within the clip stays within it."""
    start, end = span
    if end - start >= SHORTEST:
        return span
    assert clip.end is not None
    latest = max(end, clip.end) - SHORTEST
    start = round(max(min(start, clip.start), min((start + end - SHORTEST) / 2, latest)), 6)
    return start, start + SHORTEST


def marks(spans: Sequence[Span], item: Item) -> list[Mark]:
    """The predicted spans as they were given, then the agreed events in order, then those that one annotator marked."""
    assert item.clip is not None
    agreed, single = item.target, item.meta[SINGLE]
    kinds = [why_invalid(span, item) or "false alarm" for span in spans]
    found: set[int] = set()
    for kind, golds in (("hit", agreed), ("excused", single)):
        left = [place for place in range(len(spans)) if kinds[place] == "false alarm"]
        for row, gold in match([widened(spans[place], item.clip) for place in left], golds, LEAST_IOU).items():
            kinds[left[row]] = kind
            if kind == "hit":
                found.add(gold)
    return [
        *(Mark(kind, *span) for kind, span in zip(kinds, spans, strict=True)),
        *(Mark("found" if place in found else "miss", *span) for place, span in enumerate(agreed)),
        *(Mark("single", *span) for span in single),
    ]


def marks_of(outcome: Outcome) -> list[Mark]:
    return marks(predicted(outcome), outcome.item)


def _f1_counts(found: Iterable[Mark]) -> tuple[float, float]:
    kinds = Counter(mark.kind for mark in found)
    return 2 * kinds["hit"], 2 * kinds["hit"] + kinds["miss"] + sum(kinds[kind] for kind in _FALSE_ALARMS)


def _count(kinds: Sequence[str], outcome: Outcome) -> float:
    """A sampled item counts the mean over its samples."""
    return fmean(sum(mark.kind in kinds for mark in marks_of(sample)) for sample in outcome.rounds)


def _count_labelled(label: str, kinds: Sequence[str], outcome: Outcome) -> float:
    labels = outcome.item.meta[LABELS]
    if not any(label in of_event for of_event in labels):
        return 0.0
    samples = ([mark for mark in marks_of(sample) if mark.kind in ("found", "miss")] for sample in outcome.rounds)
    return fmean(
        sum(label in of_event and mark.kind in kinds for mark, of_event in zip(events, labels, strict=True))
        for events in samples
    )


def _pooled(name: str, meaning: str, part: Callable[[Outcome], float], whole: Callable[[Outcome], float]) -> Metric:
    def measure(outcomes: Sequence[Outcome]) -> Estimate:
        clusters = [outcome.item.cluster for outcome in outcomes]
        estimate = mean_of_runs([Sample([*map(part, outcomes)], clusters, sizes=[*map(whole, outcomes)])])
        return replace(estimate, note=_FEW_SPANS) if estimate.note else estimate

    return Metric(name, meaning, measure, best="highest", of_item=part, size_of_item=whole)


def recall_of(label: str) -> Metric:
    """Recall on the agreed events that have this label. A run with no such event has no such metric."""
    found, every = (partial(_count_labelled, label, kinds) for kinds in (["found"], ["found", "miss"]))
    name = "_".join(["recall", *label.lower().replace("-", " ").replace("&", "and").split()])
    metric = _pooled(name, f"Event recall on the errors that are marked {label}.", found, every)

    def measure(outcomes: Sequence[Outcome]) -> Estimate | float | None:
        return metric.measure(outcomes) if any(map(every, outcomes)) else None

    return replace(metric, measure=measure, shown="table")


def _false_alarms_a_minute(outcomes: Sequence[Outcome]) -> Estimate:
    """Over the stretches that have an answer, or a model that cannot be read would seem to raise none."""
    answered = [outcome for outcome in outcomes if outcome.status == "answered"]
    clips = [outcome.item.clip for outcome in answered]
    minutes = sum(clip.end - clip.start for clip in clips if clip and clip.end is not None) / 60
    if not minutes:
        return Estimate(None, note="false alarms a minute need a reply with an answer")
    return Estimate(sum(_count(_FALSE_ALARMS, outcome) for outcome in answered) / minutes)


EVENT_F1 = Metric(
    "event_f1",
    "The F1 of the predicted spans against the agreed errors, pooled over all the stretches. A span is a hit if it "
    f"matches an error with an IoU of at least {LEAST_IOU}.",
    shown="chart",
    label="event F1",
    against_baselines=True,
    of_item=numerator,
    size_of_item=denominator,
)
EVENT_METRICS = (
    _pooled(
        "event_precision",
        "The share of the predicted spans that are hits. A span that matches a lone annotator's error is not counted.",
        partial(_count, ["hit"]),
        partial(_count, ["hit", *_FALSE_ALARMS]),
    ),
    _pooled(
        "event_recall",
        "The share of the agreed errors that are found.",
        partial(_count, ["found"]),
        partial(_count, ["found", "miss"]),
    ),
    Metric(
        "false_alarms_a_minute",
        "Spans that match no annotator's error, or are invalid, for each minute that has an answer.",
        _false_alarms_a_minute,
        unit="number",
        limits=(0.0, float("inf")),
    ),
)


class Events(Spans):
    headline = EVENT_F1
    signature = f"event_f1(least_iou={LEAST_IOU}, shortest={SHORTEST})"

    def grade(self, spans: list[Span] | None, item: Item) -> Grade:
        """A reply with no answer misses every event."""
        part, whole = _f1_counts(marks(spans or [], item))
        score = 0.0 if spans is None else part / whole if whole else 1.0
        return Grade(spans, score, (part, whole), size_if_right=2 * len(item.target))

    def baselines(self, outcomes: Sequence[Outcome]) -> dict[str, float]:
        items = [outcome.item for outcome in outcomes]
        if not any(item.target for item in items):
            return {}
        guesses: list[dict[str, Any]] = [
            {"always_none": [], "whole_stretch": [(item.clip.start, item.clip.end)], **item.meta[GUESSES]}
            for item in items
            if item.clip
        ]
        scores = {}
        for name in (name for name in guesses[0] if all(name in guess for guess in guesses)):
            counts = (_f1_counts(marks(guess[name], item)) for guess, item in zip(guesses, items, strict=True))
            part, whole = map(sum, zip(*counts, strict=True))
            scores[name] = part / whole
        return scores


EVENTS = Events()
