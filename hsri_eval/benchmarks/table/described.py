"""A benchmark that is a description: one that we ship, or a user's FILE.yaml."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from hsri_eval.benchmarks.base import Dataset
from hsri_eval.benchmarks.table import spans
from hsri_eval.benchmarks.table.benchmark import Table, check_name, group_parts, without_kind
from hsri_eval.benchmarks.table.departures import departures
from hsri_eval.benchmarks.table.description import Description, parse_description, read_description, shipped_description
from hsri_eval.benchmarks.table.layout import BREAKDOWN, Layout
from hsri_eval.benchmarks.table.media import Media
from hsri_eval.benchmarks.table.transcripts import Transcript
from hsri_eval.benchmarks.templates import Template, UsersTemplate
from hsri_eval.errors import InputError
from hsri_eval.files.cells import Row, fold
from hsri_eval.files.columns import Renames
from hsri_eval.records import Clip, Estimate, Item, Outcome
from hsri_eval.scorers.spans.grounding import GROUNDING
from hsri_eval.scorers.task import Task
from hsri_eval.settings.flat import Settings
from hsri_eval.settings.plugins import SHIPPED, is_description_file

_FIRST_INDEX = {"index from 0": 0, "index from 1": 1}


def _description_of(settings: Settings) -> Description:
    if settings.benchmark in SHIPPED:
        return shipped_description(settings.benchmark)
    if is_description_file(settings.benchmark):
        return read_description(Path(settings.benchmark).expanduser())
    return parse_description(settings.description or "", "--description")


class Described(Table):
    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        described = self._described = _description_of(settings)
        check_name(described.name)
        self.title, self.citation = settings.name or described.title or described.name, described.citation.strip()
        self.description = described.about
        if described.headline in GROUNDING:
            self._set_grounding(GROUNDING[described.headline])
        kind = spans.SUFFIX if "spans" in described.columns else ""
        self.tasks = [replace(self.task(name + kind), aliases=(name,) if kind else ()) for name in described.tasks]
        self._shows_subtitles = described.subtitles in ("shown", "interleaved")

    @property
    def name(self) -> str:
        return self.settings.name or self._described.name

    def recorded_settings(self) -> dict[str, Any]:
        if self.settings.benchmark in SHIPPED:
            return {"description": None}
        return {"benchmark": "table", "description": self._described.as_text()}

    def task(self, name: str) -> Task:
        described = self._described.tasks.get(name.removesuffix(spans.SUFFIX))
        return replace(super().task(name), meaning=described.meaning if described else "")

    def load(self) -> Dataset:
        dataset, described = super().load(), self._described
        present = {without_kind(item.task) for item in dataset.items}
        if absent := [task for task in described.tasks if task not in present]:
            count = len(described.tasks)
            notice = f"The data lacks {len(absent)} of the {count} tasks, so the overall score is not {self.title}'s."
            return replace(dataset, notices=[*dataset.notices, notice])
        return dataset

    def _tables(self) -> list[Path]:
        described = self._described
        if not self.settings.data:
            raise InputError(f"Name the questions of {self.name} with --data FILE. {described.source}".strip())
        tables = []
        for path in map(Path, self.settings.data):
            files = sorted(path.glob(described.files)) if described.files and path.is_dir() else [path]
            if not files:
                raise InputError(f"{path} has no file like {described.files}. {described.source}".strip())
            tables += files
        return tables

    def _media(self, tables: Sequence[Path]) -> Media:
        return Media(self.options.footage, tables, may_be_flat=self._described.flat_footage)

    def _clusters(self, videos_of_rows: Sequence[Sequence[str]]) -> dict[str, str]:
        suffix = re.compile(f"(?:{self._described.excerpt_suffix})$")
        return {video: suffix.sub("", cluster) for video, cluster in super()._clusters(videos_of_rows).items()}

    def cluster_names(self, items: Sequence[Item]) -> list[str]:
        return ["video group"] if self._described.excerpt_suffix else super().cluster_names(items)

    def _folder_fps(self) -> float | None:
        given = self.settings.folder_fps
        return self._described.folder_fps if given is None else given

    def _first_index(self) -> int | None:
        """The description settles how the answers count, so --first-index is left to speak of replayed predictions."""
        return _FIRST_INDEX.get(self._described.answers or "")

    def _renames(self) -> Renames:
        return Renames(self.options.rename)

    def _rows(self, tables: Sequence[Path], renames: Renames) -> list[Row | InputError]:
        return Layout(self._described, renames).rows(tables, exempt=[*map(fold, self.options.group_by)])

    def _check_layout(self, rows: Sequence[Row], groups: Sequence[str]) -> list[str]:
        return []  # The description names every column that is read, and `Layout` has checked those.

    def _task_name(self, row: Row) -> str:
        if "task" in self._described.columns and not row.has("task"):
            raise InputError(f"{row.where()} does not say which task it belongs to.")
        return row.name("task") if row.has("task") else "questions"

    def _groups(self, row: Row) -> dict[str, list[str]]:
        groups = {}
        for name, breakdown in self._described.breakdowns.items():
            parts = group_parts(row.cells.get(BREAKDOWN + name))
            groups[name] = list(dict.fromkeys(breakdown.names.get(part, part) for part in parts))
        return groups | super()._groups(row)

    def _transcript(self, row: Row, videos: Sequence[str], clip: Clip) -> Transcript:
        return super()._transcript(row, videos, clip) if self._shows_subtitles else Transcript()

    def _transcript_notices(self, video_count: int) -> list[str]:
        if self._shows_subtitles and not self._transcripts.found_any:
            base = f"`based_on: {self.settings.benchmark}`, " if self.settings.benchmark in SHIPPED else ""
            raise InputError(
                f"{self.name} is asked with subtitles, and none were found. Put them in the folder that you pass as "
                f"--footage. To ask without them, run a FILE.yaml that has {base}another `name` and `subtitles: "
                "hidden`."
            )
        return super()._transcript_notices(video_count)

    def _default_template(self, ours: Template) -> Template:
        if not self._described.prompt:
            return ours
        return UsersTemplate(self._described.prompt, f"The prompt of {self.name}", ours, has_footage=True)

    def prompt_variables(self, item: Item) -> dict[str, Any]:
        variables = super().prompt_variables(item)
        if self._described.subtitles == "interleaved" and variables["frames"] and not variables["video"]:
            variables["interleave"] = bool(variables["lines"])
        return variables

    def strata(self, items: Sequence[Item]) -> list[str] | None:
        return [item.task for item in items] if self._described.overall == "mean of tasks" else None

    def overall(self, outcomes: Sequence[Outcome]) -> dict[str, Estimate]:
        asked, declared = {without_kind(outcome.item.task) for outcome in outcomes}, self._described.tasks
        if not declared or asked >= declared.keys():
            return self.metrics(outcomes)
        note = f"of {len(asked)} of the {len(declared)} tasks, so it is not {self.title}'s own score"
        return {name: estimate.with_note(note) for name, estimate in self.metrics(outcomes).items()}

    def protocol_departures(self, left_out: Mapping[str, int], extraction: str, *, was_shown: bool) -> list[str]:
        return departures(self._described, self.settings, left_out, extraction, was_shown=was_shown)
