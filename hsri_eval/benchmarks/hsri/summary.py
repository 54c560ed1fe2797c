"""Count HSRI's recordings and marks, for `describe`. No frame is downloaded."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from frame_sampling import FrameError, FrameFolder
from hsri_eval.benchmarks.hsri import agreement
from hsri_eval.benchmarks.hsri.footage import open_footage
from hsri_eval.benchmarks.hsri.names import ATTRIBUTES, SOURCES
from hsri_eval.benchmarks.hsri.release import Recording
from hsri_eval.benchmarks.summary import RecordingFigures, RecordingSummary, lengths_of
from hsri_eval.process.progress import log, progress
from hsri_eval.records import grouped
from hsri_eval.settings.parts import ViewSettings

_MEASURES = {
    "video": "the video's length",
    "frames": "the last frame's number and the framerate",
    "transcript": "the transcript's end, for want of readable footage",
    "nothing": "nothing, for want of footage and a transcript",
}


class _Measured(NamedTuple):
    recording: Recording
    seconds: float
    measured_from: str
    footage_error: str = ""


def summarise(recordings: Sequence[Recording], view: ViewSettings, annotators: int) -> RecordingSummary:
    measured = []
    with progress("Measuring recordings", len(recordings)) as advance:
        for recording in recordings:
            measured.append(_measure(recording, view))
            advance(1)
    if errors := [one.footage_error for one in measured if one.footage_error]:
        log.warning(
            "%d of %d recordings have no footage to measure. The first: %s", len(errors), len(measured), errors[0]
        )
    overall = _figures(measured)
    subsets = grouped(measured, lambda one: one.recording.table.subset)
    measures = "; ".join(
        f"{_MEASURES[name]} ({count:,} of the recordings)" for name, count in overall.measured_from.items()
    )
    whose = "first annotator" if annotators == 1 else "first two annotators"
    notes = [
        f"Hours are measured from {measures}.",
        f"Marks are the usable ones of each recording's {whose}, so an event that two people mark counts twice.",
    ]
    if unnamed := sum(recording.participant == recording.name for recording in recordings):
        notes.append(f"Each recording that names no participant counts as a participant ({unnamed:,}).")
    if len(subsets) > 1:
        notes.append("No participant is taken to be in two subsets.")
    agreement_notes = list(agreement.NOTES)
    marked_twice = (one for one in measured if one.recording.annotators[1:])
    if late := sum(
        mark.start >= one.seconds for one in marked_twice for marks in one.recording.annotators for mark in marks
    ):
        agreement_notes.append(f"Marks that start after their recording's measured end cover no second ({late:,}).")
    return RecordingSummary(overall, {name: _figures(part) for name, part in subsets.items()}, notes, agreement_notes)


def _measure(recording: Recording, view: ViewSettings) -> _Measured:
    try:
        with open_footage(recording, view) as source:
            return _Measured(recording, source.duration, "frames" if isinstance(source, FrameFolder) else "video")
    except FrameError as error:
        end = max((turn.line.end for turn in recording.turns), default=0.0)
        return _Measured(recording, end, "transcript" if recording.turns else "nothing", str(error))


def _figures(measured: Sequence[_Measured]) -> RecordingFigures:
    marks = [mark for one in measured for annotator in one.recording.annotators for mark in annotator]
    errors = sum(mark.error for mark in marks)
    labels = {
        "kind": {"error": errors, "competence": len(marks) - errors},
        "attribute": {name: sum(key in mark.attributes for mark in marks) for key, name in ATTRIBUTES.items()},
        "source": {source: sum(source in mark.sources for mark in marks) for source in SOURCES},
    }
    return RecordingFigures(
        recordings=len(measured),
        hours=sum(one.seconds for one in measured) / 3600,
        measured_from=dict(Counter(one.measured_from for one in measured)),
        participants=len({one.recording.participant for one in measured}),
        marks=len(marks),
        windows=lengths_of([(mark.start, mark.end) for mark in marks]),
        labels={kind: counts for kind, counts in labels.items() if any(counts.values())},
        agreement=agreement.annotator_agreement([(one.recording, one.seconds) for one in measured]),
    )
