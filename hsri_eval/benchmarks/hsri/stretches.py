"""Tile a recording into the stretches of `find_errors`, and cut its errors and its transcript to each."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import pairwise

from hsri_eval.benchmarks.hsri.annotations import Annotation
from hsri_eval.benchmarks.hsri.events import Moment, joined, pair_up
from hsri_eval.benchmarks.hsri.items import Draft, Subset
from hsri_eval.benchmarks.hsri.names import ATTRIBUTES
from hsri_eval.benchmarks.hsri.release import Recording
from hsri_eval.benchmarks.hsri.transcript import MARGIN_SECONDS, UNNAMED, Turn, spoken_between
from hsri_eval.records import Clip, Line
from hsri_eval.scorers.spans.events import GUESSES, LABELS, SINGLE, widened

STRETCH_SECONDS = 60
_JUST_BEFORE = 1e-6


def stretches(subset: Subset) -> Iterator[Draft]:
    for recording in {moment.recording.name: moment.recording for moment in subset.moments}.values():
        edges = _edges(recording)
        annotated_until = max(mark.end for marks in recording.annotators for mark in marks)
        agreed, single = _errors(recording)
        late = sum(error.start >= edges[-1] for error in agreed)
        subset.left_out["find_errors: agreed errors that start after the transcript has ended"] += late
        for start, end in pairwise(edges):
            if start < annotated_until or _cut(agreed, Clip(start, end)):
                yield _draft(recording, Clip(start, end), agreed, single)


def _edges(recording: Recording) -> list[int]:
    """Equal parts of the transcript's length, in whole seconds. No mark has any say, or an edge would give it away."""
    length = math.ceil(max(turn.line.end for turn in recording.turns) + MARGIN_SECONDS)
    count = max(1, round(length / STRETCH_SECONDS))
    return [round(length * part / count) for part in range(count + 1)]


def _errors(recording: Recording) -> tuple[list[Annotation], list[Annotation]]:
    """The agreed errors, with the first annotator's times and the labels of both; and those that only one marked."""
    first, *others = recording.annotators
    if not others:
        return [mark for mark in first if mark.error], []
    pairs, unpaired = pair_up(first, others[0])
    agreed, single = [], [mark for mark in unpaired if mark.error]
    for mark, partner in pairs:
        if partner and mark.error and partner.error:
            agreed.append(joined(mark, partner))
        else:
            single += [one for one in (mark, partner) if one and one.error]
    return agreed, single


def _cut(marks: Iterable[Annotation], clip: Clip) -> list[Annotation]:
    """The part of each mark that lies within the stretch. A mark of no length belongs to the stretch that it starts."""
    assert clip.end is not None
    return [
        replace(mark, start=max(mark.start, clip.start), end=min(mark.end, clip.end))
        for mark in marks
        if mark.start < clip.end and (mark.end > clip.start or mark.start == clip.start)
    ]


def timed_line(turn: Turn, clip: Clip) -> Line:
    assert clip.end is not None
    start = max(turn.line.start, clip.start)
    return Line(start, max(start, min(turn.line.end, clip.end)), f"[{start:g} s] {turn}")


def _draft(recording: Recording, clip: Clip, agreed: list[Annotation], single: list[Annotation]) -> Draft:
    assert clip.end is not None
    turns = spoken_between(recording.turns, clip.start, clip.end - _JUST_BEFORE)
    first_turn = min(turns, default=sum(turn.start < clip.start for turn in recording.turns))
    robot_lines = [timed_line(turn, clip) for turn in turns.values() if turn.by_robot]
    guesses = {"every_robot_turn": [[line.start, line.end] for line in robot_lines]}
    if recording.turns[0].speaker == UNNAMED:
        guesses.clear()  # Nothing says which turns are the robot's.
    if len(recording.annotators) > 1:
        second = _cut((mark for mark in recording.annotators[1] if mark.error), clip)
        guesses["second_annotator_(inflated)"] = [[mark.start, mark.end] for mark in second]

    def spans(errors: Iterable[Annotation]) -> list[list[float]]:
        return [[*widened((error.start, error.end), clip)] for error in errors]

    errors = _cut(agreed, clip)
    labels = [[*(ATTRIBUTES[key] for key in sorted(error.attributes)), *sorted(error.sources)] for error in errors]
    name = f"{recording.name}/{clip.start:.2f}-{clip.end:.2f}"
    return Draft(
        Moment(recording, name, clip.start, clip.end, range(first_turn, first_turn + len(turns))),
        options={},
        gold=(),
        shown=[*turns.values()],
        meta={SINGLE: spans(_cut(single, clip)), LABELS: labels, GUESSES: guesses},
        target=spans(errors),
    )
