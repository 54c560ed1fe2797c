"""Turn two annotators' marks into events, and find the gaps between them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from hsri_eval.benchmarks.hsri.annotations import Annotation
from hsri_eval.benchmarks.hsri.release import Recording
from hsri_eval.benchmarks.hsri.transcript import Turn, two_turns

NEAR_SECONDS = 3
NESTED_SECONDS = 10
SHORTEST_GAP = 1
TOO_FEW_ANNOTATORS = "recordings with fewer than two annotators"
SHORT_GAPS, GAPS_LIKE_EVENTS = "gaps under a second", "gaps with an event's excerpt"


@dataclass(frozen=True, slots=True)
class Moment:
    """An event, which has a `mark`, or a gap, which has none. `name` is unique in the data."""

    recording: Recording
    name: str
    start: float
    end: float
    span: range
    mark: Annotation | None = None
    """The first annotator's mark. If the second agrees, it has the attributes and sources of both."""
    agreed: bool = False
    second_mark: Annotation | None = None
    """The second annotator's mark, if it agrees."""

    @property
    def kind(self) -> str:
        return "neither" if self.mark is None else "error" if self.mark.error else "competence"

    @property
    def attributes(self) -> frozenset[str]:
        return self.mark.attributes if self.mark else frozenset()

    @property
    def turns(self) -> Sequence[Turn]:
        return self.recording.turns[self.span.start : self.span.stop]


Pair = tuple[Annotation, Annotation | None]


def pair_up(first: Sequence[Annotation], second: Sequence[Annotation]) -> tuple[list[Pair], list[Annotation]]:
    """Pair each of the first annotator's marks with a mark of the second, or None. Also return the unpaired rest."""
    unused = sorted(second, key=lambda mark: mark.start)
    pairs: list[Pair] = []
    for mark in sorted(first, key=lambda mark: mark.start):
        near = [index for index, other in enumerate(unused) if overlaps(mark, other)]
        chosen = next((index for index in near if unused[index].error == mark.error), near[-1] if near else None)
        pairs.append((mark, None if chosen is None else unused.pop(chosen)))
    return pairs, unused


def joined(mark: Annotation, partner: Annotation) -> Annotation:
    """The first annotator's mark, with the attributes and sources of both."""
    return replace(mark, attributes=mark.attributes | partner.attributes, sources=mark.sources | partner.sources)


def _apart(one: float, other: float) -> float:
    # Without rounding, 4.1 - 1.1 would be under 3.
    return round(abs(one - other), 6)


def overlaps(one: Annotation, other: Annotation) -> bool:
    ends = _apart(one.end, other.end)
    nested = (one.start - other.start) * (one.end - other.end) < 0
    return ends < NEAR_SECONDS or (nested and ends < NESTED_SECONDS) or _apart(one.start, other.start) < NEAR_SECONDS


def find_moments(recording: Recording, annotators: int, left_out: Counter[str]) -> tuple[list[Moment], list[Pair]]:
    """The recording's events and gaps, and the pairs behind its events. What is left out is counted."""
    if len(recording.annotators) < annotators:
        left_out[TOO_FEW_ANNOTATORS if annotators == 2 else "recordings with no annotator"] += 1
        return [], []
    if not recording.turns:
        left_out["recordings with no transcript"] += 1
        return [], []
    first, second = recording.annotators[0], recording.annotators[1] if annotators == 2 else ()
    pairs, unpaired = pair_up(first, second)
    windows: Counter[str] = Counter()

    def moment(
        start: float, end: float, mark: Annotation | None = None, agreed: bool = False, second: Annotation | None = None
    ) -> Moment:
        name = f"{recording.name}/{start:.2f}-{end:.2f}"
        windows[name] += 1
        name += f"#{windows[name]}" if windows[name] > 1 else ""
        return Moment(recording, name, start, end, two_turns(recording.turns, start), mark, agreed, second)

    moments = []
    for mark, partner in [*pairs, *((mark, None) for mark in unpaired)]:
        if partner and partner.error == mark.error:
            moments.append(moment(mark.start, mark.end, joined(mark, partner), agreed=True, second=partner))
        else:
            moments.append(moment(mark.start, mark.end, mark, agreed=annotators == 1))
    taken = {event.span for event in moments}
    covered = 0.0
    for mark in sorted(first + second, key=lambda mark: mark.start):
        if mark.start > covered:
            if _apart(mark.start, covered) < SHORTEST_GAP:
                left_out[SHORT_GAPS] += 1
            elif (gap := moment(covered, mark.start)).span in taken:
                left_out[GAPS_LIKE_EVENTS] += 1
            else:
                moments.append(gap)
        covered = max(covered, mark.end)
    return moments, pairs if annotators == 2 else []


def agreement(pairs: Sequence[Pair]) -> dict[str, float]:
    """For the first four tasks, the second annotator's accuracy if the first one's marks were the gold."""
    agreed = [(one, other) for one, other in pairs if other and other.error == one.error]
    marked = [(one.attributes, other.attributes) for one, other in agreed if one.attributes]
    hits = {
        "detection": [other is not None and other.error == one.error for one, other in pairs],
        "error_detection": [one.error == bool(other and other.error) for one, other in pairs],
        "attribute": [first <= second for first, second in marked],
        "multi_attribute": [(len(first) > 1) == (len(second) > 1) for first, second in marked],
    }
    return {task: sum(values) / len(values) for task, values in hits.items() if values}
