"""Join a lab's marks, transcripts and participants into recordings."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path

from frame_sampling import VIDEO_SUFFIXES
from hsri_eval.benchmarks.base import Fault
from hsri_eval.benchmarks.hsri.annotations import Annotation
from hsri_eval.benchmarks.hsri.damage import Damaged, Ledger
from hsri_eval.benchmarks.hsri.exclusions import participant_of
from hsri_eval.benchmarks.hsri.lab import layout, speech, tiers
from hsri_eval.benchmarks.hsri.lab.marks import parse_mark, sheet_columns
from hsri_eval.benchmarks.hsri.names import plain
from hsri_eval.benchmarks.hsri.release import Reader, Recording, Table
from hsri_eval.errors import InputError
from hsri_eval.files.cells import Row, composed
from hsri_eval.files.elan import read_elan
from hsri_eval.files.rows import read_rows, read_rows_or_errors
from hsri_eval.records import grouped

LONGEST_SILENT_END = 60
"""Seconds. A mark later than this after the last word is taken for a mistyped time."""


class LabReader(Reader):
    """Reads a lab's folders as well as the release's tables."""

    def read_table(self, table: Table) -> list[Recording]:
        return _Folder(table, self).recordings() if table.marks else super().read_table(table)


class _Folder:
    def __init__(self, table: Table, reader: Reader) -> None:
        self._table, self._reader, self._names = table, reader, reader.names
        self._folder, self._ledger = table.roots[0], Ledger(table.path)
        self._transcripts = layout.transcript_files(self._folder)
        self._stems = {composed(stem): stem for stem in self._transcripts}
        self._notes: dict[str, list[str]] = defaultdict(list)
        """Each notice, with the names that fill its {}."""
        self._late: list[str] = []
        self._numbered: list[str] = []

    def recordings(self) -> list[Recording]:
        rows = self._rows_by_recording()
        participants = self._participants(rows)
        recordings = []
        for name in sorted(rows):
            if self._reader.exclusions.excludes(self._table.subset, name, participants[name]):
                self._reader.left_out["recordings that --exclude names"] += 1
            else:
                recordings.append(self._recording(name, participants[name], rows[name]))
        if unmarked := self._transcripts.keys() - rows.keys():
            self._reader.left_out["transcripts of recordings with no marks"] += len(unmarked)
        if 2 * len(self._late) > self._ledger.totals["annotations"]:
            raise InputError(
                f"{self._late[0]}, as {len(self._late):,} of {self._ledger.totals['annotations']:,} marks do. Times "
                "are seconds or H:MM:SS, not milliseconds or frames. A spreadsheet takes 1:05 for hours: type 0:01:05."
            )
        self._ledger.check()
        if len(self._numbered) > 1:
            notice = (
                "A diarizer numbers speakers anew in each recording, and one --rename covers {}. "
                'Where the robot has another number, say so, as in --rename "RECORDING/SPEAKER_00=AI Agent".'
            )
            self._notes[notice] = self._numbered
        self._reader.faults += self._ledger.faults
        self._reader.notices += [notice.format(_some(names)) for notice, names in self._notes.items()]
        return recordings

    def _rows_by_recording(self) -> dict[str, list[Row]]:
        rows = defaultdict(list)
        for row in self._rows():
            try:
                if isinstance(row, InputError):
                    raise row
                row.name("annotator")
                rows[self._recording_in(row)].append(row)
            except InputError as error:
                self._ledger.totals["annotations"] += 1
                self._ledger.leave_out("annotations", "that cannot be read", str(error))
        return rows

    def _rows(self) -> Iterator[Row | InputError]:
        self._reader.files += self._table.marks
        if self._table.marks[0].suffix.lower() != layout.ELAN_SUFFIX:
            yield from read_rows_or_errors(self._table.marks[0], sheet_columns(self._names))
            return
        kept_in: dict[tuple[str, str], Path] = {}
        for file in map(read_elan, self._table.marks):
            recording = tiers.recording_of(file, self._transcripts)
            for tier in tiers.unread_tiers(file, self._names):
                self._notes['These tiers are not read: {}. To read one, pass --rename "TIER=rationale@Ann".'] += [tier]
            for row in tiers.mark_rows(file, recording, self._names):
                if isinstance(row, Row):
                    annotator = plain(row.name("annotator"))
                    if (other := kept_in.setdefault((recording, annotator), file.path)) != file.path:
                        raise InputError(f"{other} and {file.path} both have marks by {annotator}. Keep one.")
                yield row

    def _recording_in(self, row: Row) -> str:
        name = row.name("recording")
        suffix = Path(name).suffix
        name = name.removesuffix(suffix) if suffix.lower() in VIDEO_SUFFIXES else name
        return self._stems.get(composed(name), name)

    def _participants(self, rows: Mapping[str, Sequence[Row]]) -> dict[str, str]:
        stating = [row for marks in rows.values() for row in marks]
        for path in layout.sheets(self._folder, "participants"):
            self._reader.files.append(path)
            stating += read_rows(path, sheet_columns(self._names, ("recording", "participant")))
        stated: dict[str, str] = {}
        # P01 and p01 are one person, who must not count as two clusters.
        spellings: dict[str, str] = {}
        for row in sorted((row for row in stating if row.has("participant")), key=lambda row: row.name("participant")):
            recording, name = self._recording_in(row), row.name("participant")
            name = spellings.setdefault(composed(name).casefold(), composed(name))
            if stated.setdefault(recording, name) != name:
                raise InputError(f"{row.where()} gives {recording} to {name}, and another row to {stated[recording]}.")
        if not stated:
            stated = {recording: participant_of(recording) for recording in rows}
            notice = "No `participant` column says who is in each recording, so by their names the participants are {}."
            self._notes[notice] += stated.values()
        if missing := sorted(rows.keys() - stated.keys()):
            raise InputError(f"{self._table.path}: no participant is given for {_some(missing)}. Give one for each.")
        return stated

    def _recording(self, name: str, participant: str, rows: Sequence[Row]) -> Recording:
        self._ledger.totals["recordings"] += 1
        transcript = self._transcript(name, rows[0])
        turns = speech.turns_of(transcript, name, self._names, self._ledger)
        if turns and not transcript.has_speakers:
            notice = (
                "No speakers are named in {}. pre_condition and post_condition need to know which turns are the "
                "robot's, so they get no items there. The other tasks show the words without names. To add speakers, "
                'turn on diarization in WhisperX, or begin each subtitle with "Robot:" or "User A:".'
            )
            self._notes[notice].append(transcript.path.name)
        elif turns and not any(turn.by_robot for turn in turns):
            self._notes["No speaker is the robot in {}."].append(transcript.path.name)
        if speech.shared_numbered_labels(transcript, name, self._names):
            self._numbered.append(name)
        # In the order of their names, so that sorting the sheet changes no item.
        by_annotator = grouped(rows, lambda row: plain(row.name("annotator")))
        annotators = [by_annotator[annotator] for annotator in sorted(by_annotator)]
        used, unused = annotators[: self._reader.annotators], annotators[self._reader.annotators :]
        if unused:
            self._reader.count_unused(sum(map(len, unused)))
            notice = "Some recordings have more annotators than are used. Check that no name is mistyped: {}."
            self._notes[notice].append(f"{name} uses {_who(used)} and not {_who(unused)}")
        marks = tuple(self._usable(own_rows, transcript) for own_rows in used)
        return Recording(self._table, name, turns, marks, stated_participant=participant)

    def _transcript(self, name: str, row: Row) -> speech.Transcript:
        if name not in self._transcripts:
            raise InputError(
                f"{row.where()}: the recording {name} has no transcript, such as {name}.json, .srt or .vtt, in "
                f"{self._folder}. Add it, correct the name, or pass --exclude {name}."
            )
        paths = self._transcripts[name]
        self._reader.files += paths
        transcripts = [speech.read_transcript(path, name, self._names) for path in paths]
        chosen = max(transcripts, key=lambda transcript: transcript.has_speakers)
        if len(paths) > 1:
            notice = "Some recordings have several transcripts. Only these are used, so correct no others: {}."
            self._notes[notice].append(chosen.path.name)
        return chosen

    def _usable(self, rows: Sequence[Row], transcript: speech.Transcript) -> tuple[Annotation, ...]:
        marks: list[Annotation] = []
        for row in rows:
            with self._ledger.reading("annotations"):
                mark = parse_mark(row, transcript.end, self._names, self._ledger)
                if mark in marks:
                    self._ledger.faults.append(Fault("rows that repeat another", f"{row.where()} repeats a mark."))
                    continue
                if transcript.cues and mark.start > transcript.end:
                    self._late.append(f"{row.where()} starts at {mark.start:g} s, after its transcript has ended")
                    if mark.start > transcript.end + LONGEST_SILENT_END:
                        raise Damaged("that start long after the last word", f"{self._late[-1]}.")
                marks.append(mark)
        return tuple(sorted(marks, key=lambda mark: (mark.start, mark.end, mark.error, mark.rationale)))


def _some(names: Collection[str]) -> str:
    listed = list(dict.fromkeys(names))
    return ", ".join(listed[:5]) + (f" and {len(listed) - 5:,} more" if len(listed) > 5 else "")


def _who(annotators: Sequence[Sequence[Row]]) -> str:
    return " and ".join(rows[0].name("annotator") for rows in annotators)
