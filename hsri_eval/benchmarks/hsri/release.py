"""Read recordings from the release's parquet files, or from the authors' CSV."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath

from hsri_eval.benchmarks.base import Fault
from hsri_eval.benchmarks.hsri.annotations import Annotation, parse_annotation
from hsri_eval.benchmarks.hsri.damage import Ledger
from hsri_eval.benchmarks.hsri.exclusions import Exclusions, participant_of
from hsri_eval.benchmarks.hsri.names import ANNOTATOR_COLUMNS, Names
from hsri_eval.benchmarks.hsri.transcript import Turn, parse_transcript
from hsri_eval.errors import InputError
from hsri_eval.files.cells import Row, as_number
from hsri_eval.files.rows import read_rows_or_errors

SUBSETS = ("wellness_home", "wellness_dorm", "empathic")
FRAME_NUMBER = re.compile(r"(\d+)\.\w+$")
_SUBSET_IN_NAME = re.compile(r"(?<![a-z])(wellness[-_ ]?(?:home|dorm)|empathic)(?![a-z])")


@dataclass(frozen=True)
class Table:
    """A file of recordings.

    Their footage is in one of `roots`, or is downloaded there from a (`repository`, commit).
    """

    path: Path
    subset: str
    roots: tuple[Path, ...]
    repository: tuple[str, str] | None = None
    marks: tuple[Path, ...] = ()
    """For a lab's folder, which is the first of `roots`: its sheet of marks, or its ELAN files."""


@dataclass(frozen=True)
class Recording:
    table: Table
    id: str
    turns: tuple[Turn, ...] = ()
    annotators: tuple[tuple[Annotation, ...], ...] = ()
    """The usable marks of each annotator that the run uses."""
    framerate: float | None = None
    frame_paths: Sequence[str] = ()
    stated_participant: str = ""

    @property
    def name(self) -> str:
        return f"{self.table.subset}/{self.id}"

    @property
    def participant(self) -> str:
        return f"{self.table.subset}/{self.stated_participant or participant_of(self.id)}"


def subset_in(name: str) -> str | None:
    match = _SUBSET_IN_NAME.search(name.lower())
    return match and re.sub(r"wellness[-_ ]?", "wellness_", match[1])


@dataclass
class Reader:
    """Reads tables, and records what it left out or assumed. It uses the first `annotators` who marked anything."""

    names: Names
    exclusions: Exclusions
    annotators: int
    faults: list[Fault] = field(default_factory=list)
    left_out: Counter[str] = field(default_factory=Counter)
    """Counts of what is undamaged but unused."""
    notices: list[str] = field(default_factory=list)
    files: list[Path] = field(default_factory=list)
    """Every file that was read."""

    def read(self, tables: Sequence[Table]) -> dict[str, Recording]:
        recordings: dict[str, Recording] = {}
        for table in tables:
            for recording in self.read_table(table):
                if known := recordings.get(recording.name):
                    raise InputError(
                        f"{table.path}: the recording {recording.id} is also in {known.table.path}. "
                        "Remove one, or give each --data its own --subset."
                    )
                recordings[recording.name] = recording
        return recordings

    def count_unused(self, marks: int) -> None:
        ordinal = "third" if self.annotators == 2 else "second or third"
        self.left_out[f"annotations by a {ordinal} annotator"] += marks

    def read_table(self, table: Table) -> list[Recording]:
        self.files.append(table.path)
        ledger = Ledger(table.path)
        located: list[tuple[Recording, str]] = []
        for row in read_rows_or_errors(table.path, self.names.columns(self.annotators), skip=["sample_frame"]):
            if isinstance(row, Row) and self.exclusions.excludes(table.subset, str(row.cells["id"]).strip()):
                self.left_out["recordings that --exclude names"] += 1
                continue
            with ledger.reading("recordings"):
                if isinstance(row, InputError):
                    raise row
                located.append((self._recording(table, row, ledger), row.where()))
        recordings = self._with_framerates(_without_repeats(located, ledger), ledger)
        ledger.check()
        self.faults += ledger.faults
        return recordings

    def _recording(self, table: Table, row: Row, ledger: Ledger) -> Recording:
        name = row.name("id")
        check_inside(name, row.where("ID"))
        transcript, framerate, frame_paths = row.text("transcript"), _framerate(row), _frame_paths(row, ledger)
        annotators = self._annotators(row, ledger)
        turns = parse_transcript(transcript, row.where("transcript"), self.names, ledger)
        if row.has("new_transcript"):
            self.notices.append(
                f'{table.subset} has a column "new transcript", which is not used. To use it, pass '
                '--rename "new transcript=transcript".'
            )
        return Recording(table, name, turns, annotators, framerate, frame_paths)

    def _annotators(self, row: Row, ledger: Ledger) -> tuple[tuple[Annotation, ...], ...]:
        used: dict[str, list[object]] = {}
        for column in ANNOTATOR_COLUMNS:
            try:
                marks = row.sequence(column)
            except InputError as error:
                if len(used) < self.annotators:
                    raise
                ledger.faults.append(Fault("annotators who are not used and cannot be read", str(error)))
                continue
            if len(used) == self.annotators:
                self.count_unused(len(marks))
            elif marks:
                used[column] = marks
        return tuple(tuple(self._usable(marks, row.where(column), ledger)) for column, marks in used.items())

    def _usable(self, marks: Sequence[object], where: str, ledger: Ledger) -> Iterator[Annotation]:
        for index, mark in enumerate(marks):
            with ledger.reading("annotations"):
                yield parse_annotation(mark, f"{where}[{index}]", self.names, ledger)

    def _with_framerates(self, located: Sequence[tuple[Recording, str]], ledger: Ledger) -> list[Recording]:
        rates = {recording.framerate for recording, _ in located if recording.framerate}
        agreed = rates.pop() if len(rates) == 1 else None
        recordings, borrowed = [], 0
        for recording, where in located:
            if recording.framerate is None and agreed:
                borrowed += 1
                recordings.append(replace(recording, framerate=agreed))
            elif recording.framerate is None and recording.frame_paths:
                message = f"{where}, framerate is missing, and the other recordings do not agree on one."
                ledger.leave_out("recordings", "with frames and no framerate", message)
            else:
                recordings.append(recording)
        if borrowed:
            self.notices.append(
                f"{recordings[0].table.subset}: the framerate is missing for {borrowed:,} of {len(located):,} "
                f"recordings, and is taken to be {agreed:g}, on which the others agree."
            )
        return recordings


def _without_repeats(located: Sequence[tuple[Recording, str]], ledger: Ledger) -> list[tuple[Recording, str]]:
    """Keep one copy of a repeated row. Drop rows that share an ID and differ, since nothing says which is right."""
    first = {recording.id: recording for recording, _ in reversed(located)}
    disputed = {recording.id for recording, _ in located if recording != first[recording.id]}
    kept = []
    for recording, where in located:
        if recording.id in disputed:
            message = f"{where}: the recording {recording.id} is in the file twice, with other content."
            ledger.leave_out("recordings", "that share an ID", message)
        elif recording is not first[recording.id]:
            ledger.faults.append(Fault("rows that repeat another", f"{where} repeats the recording {recording.id}."))
        else:
            kept.append((recording, where))
    return kept


def _framerate(row: Row) -> float | None:
    is_missing = row.text("framerate").strip().lower() in ("", "nan", "n/a", "none", "null")
    framerate = 0 if is_missing else as_number(row.cells["framerate"], row.where("framerate"))
    if framerate < 0:
        raise InputError(f"{row.where('framerate')} should be above 0, not {framerate:g}.")
    return framerate or None


def _frame_paths(row: Row, ledger: Ledger) -> list[str]:
    paths, where = [], row.where("frame_paths")
    for path in row.sequence("frame_paths"):
        if not isinstance(path, str) or not FRAME_NUMBER.search(path):
            ledger.faults.append(Fault("frames that are not named by their number", f"{where} has {path!r}."))
            continue
        if ".." in path or ":" in path or path[0] in "/\\":
            check_inside(path, where)
        paths.append(path)
    return paths


def check_inside(path: str, where: str) -> None:
    """Refuse a path that leaves the dataset's folder. It is not resolved, since the Hub's cache is symbolic links."""
    pure = PurePosixPath(path.replace("\\", "/"))
    if pure.is_absolute() or ".." in pure.parts or re.match(r"[A-Za-z]:", path):
        raise InputError(f"{where}: {path!r} leaves the dataset's folder. Write it relative to that folder.")
