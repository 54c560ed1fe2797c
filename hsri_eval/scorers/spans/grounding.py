"""Score the spans in which a model finds a query, as temporal grounding benchmarks do."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from statistics import fmean

from hsri_eval.records import Estimate, Grade, Item, Metric, Outcome
from hsri_eval.scorers.base import Asked
from hsri_eval.scorers.spans.base import Spans
from hsri_eval.scorers.spans.matching import Span, iou, predicted, why_invalid

Measure = Callable[[Sequence[Span], Item], float]
_IOU_DECIMALS = 9
"""An IoU at the threshold counts. Rounding keeps one such as 0.7 from coming out as 0.6999999999999998."""


def _seconds_covered(spans: Iterable[Span]) -> float:
    total, reached = 0.0, float("-inf")
    for start, end in sorted(spans):
        total += max(0.0, end - max(start, reached))
        reached = max(reached, end)
    return total


def _iou_of_unions(spans: Sequence[Span], item: Item) -> float:
    """An invalid span overlaps nothing, and adds its whole length to the union, as a valid miss would."""
    gold: list[Span] = [(start, end) for start, end in item.target]
    valid = [span for span in spans if not why_invalid(span, item)]
    missed = sum(abs(span[1] - span[0]) for span in spans if why_invalid(span, item))
    overlaps = ((max(span[0], right[0]), min(span[1], right[1])) for span in valid for right in gold)
    shared = _seconds_covered((start, end) for start, end in overlaps if start < end)
    return round(shared / (_seconds_covered([*valid, *gold]) + missed), _IOU_DECIMALS)


def _is_found(threshold: float, spans: Sequence[Span], item: Item) -> float:
    if not spans or why_invalid(spans[0], item):
        return 0.0
    return float(round(max(iou(spans[0], right) for right in item.target), _IOU_DECIMALS) >= threshold)


def _mean_over_samples(measure: Measure, outcome: Outcome) -> float:
    return fmean(measure(predicted(sample), outcome.item) for sample in outcome.rounds)


_RECALL = "The share of queries whose first predicted span has an IoU of at least {} with one of the right spans."
_MEASURES: dict[str, tuple[Measure, str, str]] = {
    "iou": (
        _iou_of_unions,
        "IoU",
        "The time that the predicted and the right spans share, over the time that either covers. A mean over queries.",
    ),
    "recall_at_50": (partial(_is_found, 0.5), "recall at 0.5", _RECALL.format(0.5)),
    "recall_at_70": (partial(_is_found, 0.7), "recall at 0.7", _RECALL.format(0.7)),
}
_METRICS = {
    name: Metric(name, meaning, label=label, best="highest", of_item=partial(_mean_over_samples, measure))
    for name, (measure, label, meaning) in _MEASURES.items()
}


class Grounding(Spans):
    """An item's target is one or more pairs of seconds. Any of the three metrics can be the headline."""

    def __init__(self, headline: str) -> None:
        self.headline = replace(_METRICS[headline], shown="chart", against_baselines=True)
        self.other_metrics = tuple(metric for name, metric in _METRICS.items() if name != headline)
        self.signature = f"{headline}()"
        self._measure = _MEASURES[headline][0]

    def grade(self, spans: list[Span] | None, item: Item) -> Grade:
        score = self._measure(spans or [], item)
        return Grade(spans, score, (score, 1.0))

    def further_metrics(self, outcomes: Sequence[Outcome], asked: Asked) -> dict[str, Estimate]:
        own = {metric.name: asked.estimate(metric, outcomes) for metric in self.other_metrics}
        return own | super().further_metrics(outcomes, asked)

    def baselines(self, outcomes: Sequence[Outcome]) -> dict[str, float]:
        scores = []
        for item in (outcome.item for outcome in outcomes):
            if not item.clip or (end := item.clip.end or item.meta.get("duration")) is None:
                return {}
            scores.append(self._measure([(item.clip.start, end)], item))
        return {"whole_video": fmean(scores)}


GROUNDING = {headline: Grounding(headline) for headline in _METRICS}
"""By headline. Tasks have metrics in common only if they share one scorer."""
