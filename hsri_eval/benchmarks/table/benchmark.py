"""Any multiple-choice video benchmark, from its own table."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import ClassVar, get_args

from frame_sampling import FrameError, Source, open_source
from hsri_eval.benchmarks.base import Benchmark, Dataset
from hsri_eval.benchmarks.table.answers import read_golds
from hsri_eval.benchmarks.table.columns import table_columns
from hsri_eval.benchmarks.table.media import Media, without_suffix
from hsri_eval.benchmarks.table.options import KEYS, Question, read_question
from hsri_eval.errors import InputError
from hsri_eval.files.cells import Row
from hsri_eval.files.columns import Renames
from hsri_eval.files.digests import quick_digest
from hsri_eval.files.rows import read_rows
from hsri_eval.files.subtitles import SUBTITLE_SUFFIXES, as_seconds, read_cues
from hsri_eval.records import Clip, Item, Task
from hsri_eval.settings.options import TableOptions
from hsri_eval.settings.parts import Control

REPEATED_GOLD = "repeated_gold"


def _chose_the_golds_text(item: Item, chosen: tuple[str, ...]) -> bool:
    return {item.options[key] for key in chosen} == {item.options[key] for key in item.gold}


class Table(Benchmark):
    description = "Any multiple-choice video benchmark, from its own table (--data FILE --footage DIR)"
    title, cluster_name = "a table of multiple-choice questions about videos", "video"
    version = 2
    supports = frozenset({"cot", "keys", *get_args(Control)})
    Options = TableOptions
    caveats: ClassVar[Mapping[str, str]] = {REPEATED_GOLD: "list their right option twice, and either counts as right"}

    def task(self, name: str) -> Task:
        return Task(name, is_right=_chose_the_golds_text)

    def load(self) -> Dataset:
        tables = [Path(path) for path in self.settings.data]
        if not tables:
            raise InputError("Name the table of questions with --data FILE.")
        self._media, self._cues = Media(self.options.footage, tables), cache(read_cues)
        self._subtitled: set[str] = set()
        renames = Renames(self.options.rename)
        questions = [read_question(row) for table in tables for row in read_rows(table, table_columns(renames))]
        if renames.unused:
            raise InputError(f"--rename: the table has no column {min(renames.unused)}.")
        golds = read_golds(questions, self.options.first_index)
        ids, repeats = _ids([question.row for question in questions])
        items = [self._item(*parts) for parts in zip(ids, questions, golds, strict=True)]
        notices = []
        if repeats:
            notices.append(f"Rows that repeat an id: {len(repeats):,}. Each has a number added, as in {repeats[0]}.")
        if self._subtitled:
            videos = len({item.group for item in items})
            notices.append(f"Subtitle files give the transcripts of {len(self._subtitled):,} of {videos:,} videos.")
        return Dataset(items, notices=notices, files=tables)

    def _item(self, name: str, question: Question, gold: str) -> Item:
        row, options = question.row, dict(zip(KEYS, question.options, strict=False))
        clip = _clip(row)
        transcript = self._transcript(row, clip)
        file_task = row.path.stem if len(self.settings.data) > 1 else "questions"
        task = row.name("task") if row.has("task") else file_task
        if task == "overall":
            raise InputError(f"{row.where()}: overall is our name for all tasks together. Call this task otherwise.")
        return Item(
            id=name,
            task=task,
            group=without_suffix(row.name("video")),
            footage=row.name("video"),
            clip=clip,
            question=f"Transcript:\n{transcript}\n\n{question.ask}" if transcript else question.ask,
            transcript=transcript,
            ask=question.ask,
            options=options,
            gold=(gold,),
            meta={REPEATED_GOLD: True} if question.options.count(options[gold]) > 1 else {},
        )

    def _transcript(self, row: Row, clip: Clip) -> str:
        cell = row.text("transcript").strip()
        if cell and not cell.lower().endswith(SUBTITLE_SUFFIXES):
            return cell
        if (path := self._media.subtitles(cell or row.name("video"))) is None:
            if cell:
                raise InputError(f"{row.where('transcript')}: {cell} is not among the footage. See --footage.")
            return ""
        self._subtitled.add(without_suffix(row.name("video")))
        cues = [cue for cue in self._cues(path) if cue.end > clip.start and (clip.end is None or cue.start < clip.end)]
        return "\n".join(cue.text for cue in cues)

    def open_footage(self, name: str) -> Source:
        return open_source(self._media.video(name), decoder=self.settings.decoder, max_side=self.settings.max_side)

    def footage_digest(self, name: str) -> str:
        try:
            return quick_digest(self._media.video(name))[:16]
        except (FrameError, OSError):
            return ""  # Its items fail when their frames are read.


def _ids(rows: Sequence[Row]) -> tuple[list[str], list[str]]:
    """Every row's id, and those among them that had to be made distinct. With no id, a row has its place."""
    ids, repeats = [], []
    counts: Counter[str] = Counter()
    for number, row in enumerate(rows, 1):
        name = row.name("id") if "id" in row.cells else str(number)
        counts[name] += 1
        if counts[name] > 1:
            name = f"{name}~{counts[name]}"
            repeats.append(name)
        ids.append(name)
    return ids, repeats


def _clip(row: Row) -> Clip:
    start, end = (as_seconds(row.cells[name], row.where(name)) if row.has(name) else None for name in ("start", "end"))
    clip = Clip(start or 0.0, end)
    if clip.start < 0 or (end is not None and end <= clip.start):
        raise InputError(f"{row.where()}: a stretch of video cannot run from {clip.start:g} s to {end} s.")
    return clip
