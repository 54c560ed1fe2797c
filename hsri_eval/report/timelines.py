"""What the page needs to draw each recording's timeline: the annotators' errors and the model's spans, run by run."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from jinja2.utils import htmlsafe_json_dumps

from hsri_eval.records import Outcome
from hsri_eval.report.table import spans_text
from hsri_eval.scorers.spans.events import Events, Mark, marks_of
from hsri_eval.scoring.run import Run

TIMELINE_BYTES = 3_000_000


class MarkStyle(NamedTuple):
    """How one kind of mark is drawn. The `sign` is written on the mark, so that nothing depends on colour."""

    lane: str
    look: str
    sign: str
    name: str
    meaning: str


STYLES = {
    "found": MarkStyle("annotators", "found", "●", "found", "an agreed error that the model found"),
    "miss": MarkStyle("annotators", "missed", "○", "miss", "an agreed error that it did not find"),
    "single": MarkStyle("annotators", "single", "1", "marked by one", "an error that only one annotator marked"),
    "hit": MarkStyle("model", "found", "✓", "hit", "a span that matches an agreed error"),
    "false alarm": MarkStyle("model", "false-alarm", "✕", "false alarm", "a span that matches no error"),
    "excused": MarkStyle("model", "single", "≈", "excused", "a span that matches an error marked by one"),
    "reversed": MarkStyle("model", "invalid", "←", "reversed", "an invalid span, which ends before it starts"),
    "outside": MarkStyle("model", "invalid", "!", "outside", "an invalid span, drawn at the edge of its stretch"),
}


@dataclass(frozen=True)
class Timelines:
    """`recordings` is JSON that is safe within a script element, for as many of the `total` as fit on the page."""

    total: int
    recordings: list[str]
    has_samples: bool


def has_timeline(run: Run, outcome: Outcome) -> bool:
    return isinstance(run.tasks[outcome.item.task].scorer, Events)


def timelines(runs: Sequence[Run], places: Sequence[Sequence[int]]) -> Timelines:
    """`places` has, for each run, the position of each of its items in the page's index."""
    recordings: dict[tuple[str, str, str], dict[int, list[Any]]] = defaultdict(lambda: defaultdict(list))
    has_samples = False
    for number, run in enumerate(runs):
        if not any(task.is_spans for task in run.tasks.values()):
            continue
        for place, outcome in zip(places[number], run.outcomes, strict=True):
            if has_timeline(run, outcome):
                item = outcome.item
                recordings[run.benchmark_name, item.task, item.group][number].append(_stretch(place, outcome))
                has_samples = has_samples or bool(outcome.later)
    held: list[str] = []
    room = TIMELINE_BYTES
    for (*_, name), by_run in sorted(recordings.items()):
        rows = [[number, sorted(stretches)] for number, stretches in by_run.items()]
        entry = htmlsafe_json_dumps({"name": name, "runs": rows}, separators=(",", ":"))
        if len(entry) <= room:
            held.append(entry)
            room -= len(entry)
    return Timelines(len(recordings), held, has_samples)


def _stretch(place: int, outcome: Outcome) -> list[Any]:
    """The stretch's start and end, its place in the index, its marks, and its status if it has no answer."""
    clip = outcome.item.clip
    assert clip is not None and clip.end is not None
    marks = [_drawn(mark, clip.start, clip.end) for mark in marks_of(outcome)] if outcome.scored else []
    status = [] if outcome.status == "answered" else [outcome.status.replace("_", " ")]
    return [round(clip.start, 3), round(clip.end, 3), place, marks, *status]


def _drawn(mark: Mark, start: float, end: float) -> list[Any]:
    """A mark is drawn within its own stretch. If that moves it, its true times follow as text."""
    left, right = sorted(min(max(time, start), end) for time in (mark.start, mark.end))
    true_times = [] if (left, right) == (mark.start, mark.end) else [spans_text([(mark.start, mark.end)])]
    return [list(STYLES).index(mark.kind), round(left, 3), round(right, 3), *true_times]
