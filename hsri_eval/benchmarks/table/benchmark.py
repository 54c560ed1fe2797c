"""Any video benchmark, from its own table."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from operator import attrgetter
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, get_args

from PIL import Image

from frame_sampling import Source
from hsri_eval.benchmarks.base import Dataset, Fault, FullBenchmark, estimate_of
from hsri_eval.benchmarks.table import spans, written
from hsri_eval.benchmarks.table.answers import has_answers, read_golds
from hsri_eval.benchmarks.table.columns import (
    SPELLINGS,
    check_near_misses,
    check_times_are_read,
    series_cells,
    table_columns,
    unread,
)
from hsri_eval.benchmarks.table.faults import DAMAGED, NO_LENGTH, OPEN, BadRow, Faults
from hsri_eval.benchmarks.table.footage import Footage, clusters, group_name
from hsri_eval.benchmarks.table.media import Media, in_folder, without_suffix
from hsri_eval.benchmarks.table.options import Question, read_question
from hsri_eval.benchmarks.table.pictures import Pictures, unread_picture_columns
from hsri_eval.benchmarks.table.transcripts import Transcript, Transcripts
from hsri_eval.errors import InputError
from hsri_eval.files.cells import Row, fold, is_blank
from hsri_eval.files.columns import MissingColumns, Renames
from hsri_eval.files.digests import files_digest
from hsri_eval.files.rows import read_rows_or_errors
from hsri_eval.files.subtitles import as_seconds
from hsri_eval.records import Clip, Estimate, Item, Metric, Outcome, Prompt, grouped
from hsri_eval.scorers.spans.grounding import GROUNDING, Grounding
from hsri_eval.scorers.task import Task
from hsri_eval.scorers.written import WRITTEN
from hsri_eval.settings.flat import Settings
from hsri_eval.settings.options import TableOptions
from hsri_eval.settings.parts import Control
from hsri_eval.settings.plugins import WITH_CODE

REPEATED_GOLD = "repeated_gold"
MISSING_SUBTITLES = "missing_subtitles"
MEAN_OF_TASKS = Metric(
    "mean_of_tasks",
    "The mean of the tasks' scores, which weigh alike.",
    best="highest",
    of_item=attrgetter("score"),
    by_task=True,
)
_GROUP_PREFIX = "by "


class _Entry(NamedTuple):
    id: str
    question: Question
    videos: tuple[str, ...]
    pictures: tuple[str, ...]
    clip: Clip
    spans: list[list[float]] | None = None
    """None unless the row asks for spans. In a test split, it is empty."""
    duration: float | None = None


def _chose_the_golds_text(item: Item, chosen: tuple[str, ...]) -> bool:
    return {item.options[key] for key in chosen} == {item.options[key] for key in item.gold}


def without_kind(task: str) -> str:
    return task.removesuffix(written.SUFFIX).removesuffix(spans.SUFFIX)


def check_name(name: str) -> None:
    if not name.strip() or not name.isprintable() or "/" in name or "\\" in name:
        raise InputError(f"A benchmark's name is one line of text with no slash, not {name!r}.")
    if name.strip().casefold() in WITH_CODE:
        raise InputError(
            f"{name} is the name of one of our benchmarks, whose scores these would pass for. Choose another."
        )


class Table(FullBenchmark):
    description = "Any multiple-choice or grounding video benchmark, from its own table (--data FILE --footage DIR)"
    title, cluster_name = "a table of questions about videos", "video"
    version = 3
    supports = frozenset({"cot", "keys", *get_args(Control)})
    Options = TableOptions
    caveats: ClassVar[Mapping[str, str]] = {
        REPEATED_GOLD: "list their right option twice, and either counts as right",
        MISSING_SUBTITLES: "name a subtitle file that is missing, and are asked without it",
    }
    _footage: Footage | None = None
    """None until `load`, as in a run that is opened to be scored."""

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._set_grounding(GROUNDING["iou"])
        if settings.name is not None:
            check_name(settings.name)
            self.title = settings.name

    def _set_grounding(self, scorer: Grounding) -> None:
        self._grounding = scorer
        self.other_metrics = (MEAN_OF_TASKS, scorer.headline, *scorer.other_metrics)

    @property
    def name(self) -> str:
        """Without --name, a table is named after its content: many benchmarks have a file called val.csv."""
        if self.settings.name:
            return self.settings.name
        return f"table {(self.data_digest or files_digest(self._tables()))[:6]}"

    def task(self, name: str) -> Task:
        if name.endswith(spans.SUFFIX):
            return Task(name, scorer=self._grounding, metrics=self._grounding.other_metrics)
        return (
            Task(name, scorer=WRITTEN) if name.endswith(written.SUFFIX) else Task(name, is_right=_chose_the_golds_text)
        )

    def load(self) -> Dataset:
        tables = self._tables()
        media = self._media(tables)
        footage = self._footage = Footage(media, self._folder_fps())
        self._pictures, self._transcripts = Pictures(media), Transcripts(media, footage)
        faults, renames = Faults(), self._renames()
        rows = self._rows(tables, renames)
        if renames.unused:
            raise InputError(f"--rename: the table has no column {min(renames.unused)}.")
        ids, notices = _ids(rows)
        entries = []
        for name, row in zip(ids, rows, strict=True):
            with faults.reading():
                entries.append(_entry(name, row, self._pictures, may_be_open=self.settings.written))
        faults.check(len(rows))
        notices += self._check_columns([entry.question.row for entry in entries])
        if has_answers([entry.question for entry in entries]) or any(entry.spans for entry in entries):
            targets = self._targets(entries, faults)
            faults.check(len(rows))
            kept = [(entry, targets[entry.id]) for entry in entries if targets.get(entry.id) is not None]
        else:
            notices.append("The table has no answers, so there is no score. predictions.csv has what was chosen.")
            kept = [(entry, None) for entry in entries]
        if open_rows := faults.counts().get(OPEN):
            notices.append(
                f"{open_rows:,} rows have no options, and are left out. --judge asks for written answers to them."
            )
        cluster_of = self._clusters([entry.videos for entry, _ in kept])
        items = [self._item(entry, target, footage.add(entry.videos), cluster_of) for entry, target in kept]
        notices += self._transcript_notices(len(cluster_of))
        if with_pictures := sum(bool(item.pictures) for item in items):
            notices.append(f"Pictures are sent with {with_pictures:,} of {len(items):,} questions.")
        if footage.without_rate:
            notices.append("Folders of frames are shown in order, with no real times. --folder-fps states their rate.")
        return Dataset(items, faults.counts(), notices=notices, faults=faults, files=tables)

    def _targets(self, entries: Sequence[_Entry], faults: Faults) -> dict[str, Any]:
        """By id: the key of the right option, the references or the spans. A row with none is left out."""
        choices = {entry.id: entry.question for entry in entries if entry.question.options}
        open_rows = {
            entry.id: entry.question.row for entry in entries if not entry.question.options and entry.spans is None
        }
        targets: dict[str, Any] = dict(
            zip(open_rows, written.read_references([*open_rows.values()], faults), strict=True)
        )
        if choices:
            targets |= zip(choices, read_golds([*choices.values()], self._first_index(), faults), strict=True)
        for entry in entries:
            if entry.spans:
                targets[entry.id] = entry.spans
            elif entry.spans is not None:
                where = entry.question.row.where("spans")
                faults.append(Fault(spans.NO_SPANS, f"{where} is empty, and other rows have answers."))
        return targets

    def _clusters(self, videos_of_rows: Sequence[Sequence[str]]) -> dict[str, str]:
        return clusters(videos_of_rows)

    def _tables(self) -> list[Path]:
        if not self.settings.data:
            raise InputError("Name the table of questions with --data FILE.")
        return [*map(Path, self.settings.data)]

    def _media(self, tables: Sequence[Path]) -> Media:
        return Media(self.options.footage, tables)

    def _folder_fps(self) -> float | None:
        return self.settings.folder_fps

    def _first_index(self) -> int | None:
        return self.settings.first_index

    def _renames(self) -> Renames:
        # A column that groups the scores is never read as a transcript, whatever it is called.
        unshown = [
            f"{name}=" for name in self.options.group_by if fold(name) in ("transcript", *SPELLINGS["transcript"])
        ]
        return Renames([*self.options.rename, *unshown])

    def _rows(self, tables: Sequence[Path], renames: Renames) -> list[Row | InputError]:
        return [row for table in tables for row in read_rows_or_errors(table, table_columns(renames))]

    def _check_columns(self, rows: Sequence[Row]) -> list[str]:
        """Refuse a missing or nearly matching column, and return any notices to show beside the scores."""
        groups = [*map(fold, self.options.group_by)]
        for column in groups:
            if not any(column in (row.originals or ()) or column in row.cells for row in rows):
                raise InputError(f"--group-by: the table has no column {column}.")
        return self._check_layout(rows, groups)

    def _check_layout(self, rows: Sequence[Row], groups: Sequence[str]) -> list[str]:
        for path, rows_of_file in grouped(rows, lambda row: row.path).items():
            names = list(dict.fromkeys(name for row in rows_of_file for name in row.cells))
            check_near_misses(names, groups, str(path))
            if "end" not in names:
                ignored = [name for name in unread(names) if name not in groups]
                check_times_are_read(ignored, str(path), "pass --rename {}=end")
        return [
            f"The column {name} names pictures that are not shown. To send them, pass --rename {name}=image."
            for name in unread_picture_columns(rows)
            if name not in groups
        ]

    def _transcript(self, row: Row, videos: Sequence[str], clip: Clip) -> Transcript:
        return self._transcripts.of_row(row, videos, clip)

    def _transcript_notices(self, video_count: int) -> list[str]:
        return self._transcripts.notices(video_count)

    def _task_name(self, row: Row) -> str:
        file_task = row.path.stem if len(self.settings.data) > 1 else "questions"
        return row.name("task") if row.has("task") else file_task

    def _groups(self, row: Row) -> dict[str, list[str]]:
        """The parts that a row belongs to, in each breakdown."""
        columns = map(fold, self.options.group_by)
        return {column: group_parts((row.originals or {}).get(column, row.cells.get(column))) for column in columns}

    def _item(self, entry: _Entry, target: Any, footage: str, cluster_of: Mapping[str, str]) -> Item:
        question, row = entry.question, entry.question.row
        options = dict(zip(question.letters, question.options, strict=True))
        transcript = self._transcript(row, entry.videos, entry.clip)
        task, gold = without_kind(self._task_name(row)), target if options else None
        if task == "overall":
            raise InputError(f"{row.where()}: overall is our name for all tasks together. Call this task otherwise.")
        meta: dict[str, Any] = {_GROUP_PREFIX + name: parts for name, parts in self._groups(row).items()}
        if gold and question.options.count(options[gold]) > 1:
            meta[REPEATED_GOLD] = True
        if transcript.lacks_a_file:
            meta[MISSING_SUBTITLES] = True
        if entry.duration:
            meta["duration"] = entry.duration
        ask, kind = question.ask, "" if options else written.SUFFIX
        if entry.spans is not None:
            ask, kind = spans.ask_when(ask, entry.clip, entry.duration), spans.SUFFIX
        return Item(
            id=entry.id,
            task=task + kind,
            target=None if options else target,
            group=group_name(entry.videos) or entry.pictures[0],
            cluster=cluster_of[without_suffix(entry.videos[0])] if entry.videos else "",
            footage=footage,
            clip=entry.clip if entry.videos else None,
            question=f"Transcript:\n{transcript.text}\n\n{ask}" if transcript.text else ask,
            transcript=transcript.text,
            lines=transcript.lines,
            pictures=entry.pictures,
            ask=ask,
            options=options,
            gold=(gold,) if gold else (),
            meta=meta,
        )

    def check_can_ask(self, item: Item, prompt: Prompt) -> None:
        if self._footage and item.clip and self.settings.sees_footage:
            self._footage.check_can_show(item, prompt, self.settings)

    def overall(self, outcomes: Sequence[Outcome]) -> dict[str, Estimate]:
        metrics = self.metrics(outcomes)
        if len({outcome.item.task for outcome in outcomes}) > 1:
            metrics[MEAN_OF_TASKS.name] = estimate_of(self, MEAN_OF_TASKS, outcomes)
        return metrics

    def breakdowns(self, item: Item) -> Iterable[tuple[str, str]]:
        groups = (
            (name.removeprefix(_GROUP_PREFIX), parts)
            for name, parts in item.meta.items()
            if name.startswith(_GROUP_PREFIX)
        )
        return [(name, part) for name, parts in groups for part in parts]

    def open_footage(self, name: str) -> Source:
        assert self._footage is not None
        return self._footage.open(name, self.settings.decoder, self.settings.max_side)

    def footage_digest(self, name: str) -> str:
        assert self._footage is not None
        return self._footage.digest(name)

    def open_picture(self, name: str) -> Image.Image:
        return self._pictures.open(name)

    def picture_digest(self, name: str) -> str:
        return self._pictures.digest(name)


def _ids(rows: Sequence[Row | InputError]) -> tuple[list[str], list[str]]:
    """Every row's id, and notices about ids that repeat. A row with no id is named by its number."""
    given = [_id_and_video(row, number) for number, row in enumerate(rows, 1)]
    videos = {name: {video for _, video in pairs} for name, pairs in grouped(given, lambda pair: pair[0]).items()}
    shared = sum(len(videos[name]) > 1 for name, _ in given)
    # If most ids repeat, the table numbers its rows within each video. So even a unique id gets its video's name.
    is_by_video = 2 * shared > len(given)
    ids, counts = [], Counter[str]()
    for row_id, video in given:
        name = f"{video}_{row_id}" if is_by_video or len(videos[row_id]) > 1 else row_id
        counts[name] += 1
        ids.append(name if counts[name] == 1 else f"{name}~{counts[name]}")
    notices = ["Ids repeat across videos, so each such id has its video before it, as VIDEO_ID."] if shared else []
    if repeats := len(ids) - len(counts):
        notices.append(f"Rows that repeat an id within one video: {repeats:,}. Each has ~2, ~3 and so on added.")
    return ids, notices


def _id_and_video(row: Row | InputError, number: int) -> tuple[str, str]:
    if isinstance(row, InputError):
        return f"row {number}", ""
    video = ""
    with suppress(InputError):  # The row is left out when it is read.
        video = "+".join(map(without_suffix, _video_names(row)))
    if "id" not in row.cells:
        return str(number), ""
    return row.name("id") if row.has("id") else f"row {number}", video


def _video_names(row: Row) -> list[str]:
    return [replace(row, cells={"video": cell}).name("video") for cell in series_cells(row, "video")]


def _entry(name: str, row: Row | InputError, pictures: Pictures, *, may_be_open: bool) -> _Entry:
    if isinstance(row, MissingColumns) and "question" in row.names:
        raise BadRow(OPEN, str(row))
    if isinstance(row, InputError):
        raise row
    question = read_question(row, may_be_open=may_be_open or spans.is_for_spans(row))
    folder = row.name("prefix") if row.has("prefix") else ""
    videos = tuple(in_folder(folder, video) for video in _video_names(row))
    own_pictures = pictures.of_row(row, [question.ask, *question.options])
    if not videos and not own_pictures:
        raise InputError(f"{row.where('video')} is empty.")
    clip = _clip(row)
    if len(videos) != 1 and clip != Clip():
        raise InputError(f"{row.where()}: a start or an end needs one video, and the row has {len(videos)}.")
    entry = _Entry(name, question, videos, own_pictures, clip)
    if question.options or not spans.is_for_spans(row):
        return entry
    if len(videos) != 1:
        raise InputError(f"{row.where()}: spans are times of one video, and the row has {len(videos)}.")
    duration = spans.read_duration(row)
    return entry._replace(spans=spans.read_spans(row, clip, duration), duration=duration)


def group_parts(cell: object) -> list[str]:
    parts = [str(part).strip() for part in (cell if isinstance(cell, list) else [cell]) if not is_blank(part)]
    return list(dict.fromkeys(parts)) or ["none"]


def _clip(row: Row) -> Clip:
    start, end = (as_seconds(row.cells[name], row.where(name)) if row.has(name) else None for name in ("start", "end"))
    clip = Clip(start or 0.0, end)
    if clip.start < 0 or (end is not None and end <= clip.start):
        reason = NO_LENGTH if end == clip.start else DAMAGED
        raise BadRow(reason, f"{row.where()}: a stretch of video cannot run from {clip.start:g} s to {end} s.")
    return clip
