"""How far a recording's first two annotators agree: on each second, and on each pair of marks."""

import math
from collections.abc import Sequence

from hsri_eval.benchmarks.hsri.annotations import Annotation
from hsri_eval.benchmarks.hsri.events import NEAR_SECONDS, NESTED_SECONDS, overlaps
from hsri_eval.benchmarks.hsri.names import ATTRIBUTES, SOURCES
from hsri_eval.benchmarks.hsri.release import Recording
from hsri_eval.benchmarks.summary import Agreement, AnnotatorAgreement
from hsri_eval.metrics.agreement import cohens_kappa

NOTES = (
    "By second, the unit is each second of a recording with two annotators: does the annotator have an error mark, or "
    "a competence mark, over its midpoint? Unpaired marks count too.",
    "By pair, the unit is a pair of marks, one by each annotator, and unpaired marks are left out. Two marks can pair "
    f"if they start or end under {NEAR_SECONDS} s apart, or if one lies inside the other and their ends are under "
    f"{NESTED_SECONDS} s apart. The closest in time pair first, whatever their labels. Each attribute and source is "
    "a yes or no.",
)


def annotator_agreement(measured: Sequence[tuple[Recording, float]]) -> AnnotatorAgreement | None:
    """Each recording comes with its length in seconds. None if no recording has two annotators."""
    marked_twice = [(recording.annotators[:2], length) for recording, length in measured if recording.annotators[1:]]
    if not marked_twice:
        return None
    pairs = [pair for (first, second), _ in marked_twice for pair in pair_by_time(first, second)]
    unpaired = sum(len(first) + len(second) for (first, second), _ in marked_twice) - 2 * len(pairs)
    by_second = {}
    for name, is_error in (("error", True), ("competence", False)):
        seconds: list[tuple[bool, bool]] = []
        for both, length in marked_twice:
            one_side, other_side = (_marked_seconds(marks, length, is_error=is_error) for marks in both)
            seconds += zip(one_side, other_side, strict=True)
        by_second[name] = _agreement(seconds)
    by_pair = {"error or competence": _agreement([(one.error, other.error) for one, other in pairs])}
    marks = [mark for both, _ in marked_twice for annotator in both for mark in annotator]
    # Annotators do not agree on a kind of label that neither of them coded.
    if any(mark.attributes for mark in marks):
        for key, name in ATTRIBUTES.items():
            by_pair[name] = _agreement([(key in one.attributes, key in other.attributes) for one, other in pairs])
    if any(mark.sources for mark in marks):
        for source in SOURCES:
            by_pair[source] = _agreement([(source in one.sources, source in other.sources) for one, other in pairs])
    return AnnotatorAgreement(len(marked_twice), len(seconds), len(pairs), unpaired, by_second, by_pair)


def pair_by_time(first: Sequence[Annotation], second: Sequence[Annotation]) -> list[tuple[Annotation, Annotation]]:
    """The items' own pairing prefers a partner with the same label, which would inflate the agreement on it."""
    candidates = sorted(
        (abs(one.start - other.start) + abs(one.end - other.end), one_place, other_place)
        for one_place, one in enumerate(first)
        for other_place, other in enumerate(second)
        if overlaps(one, other)
    )
    partners: dict[int, int] = {}
    for _, one_place, other_place in candidates:
        if one_place not in partners and other_place not in partners.values():
            partners[one_place] = other_place
    return [(first[one_place], second[other_place]) for one_place, other_place in partners.items()]


def _marked_seconds(marks: Sequence[Annotation], length: float, *, is_error: bool) -> list[bool]:
    def seconds_before(time: float) -> int:
        """How many seconds of the recording have their midpoint before this time."""
        return math.ceil(min(time, length) - 0.5)

    spans = (range(seconds_before(mark.start), seconds_before(mark.end)) for mark in marks if mark.error == is_error)
    marked = {second for span in spans for second in span}
    return [second in marked for second in range(seconds_before(length))]


def _agreement(units: Sequence[tuple[bool, bool]]) -> Agreement:
    if not units:
        return Agreement(None, None)
    first, second = zip(*units, strict=True)
    return Agreement(sum(one == other for one, other in units) / len(units), cohens_kappa(first, second))
