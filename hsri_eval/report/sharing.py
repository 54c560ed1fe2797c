"""Copies of runs and sweeps for --scores-only, which hold only figures and this program's fixed wording.

A model's name or label is the one exception, since scores mean nothing without it.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin

from hsri_eval.analysis.audit import Audit, audit
from hsri_eval.analysis.conditions import VIEW, conditions, model_name, numbered
from hsri_eval.benchmarks.base import declared_tasks
from hsri_eval.identity import Identity
from hsri_eval.records import Note, Outcome, Scores, Section
from hsri_eval.report.captions import differences
from hsri_eval.report.glossary import BASELINES
from hsri_eval.scoring.run import Run
from hsri_eval.scoring.sections import OVERALL
from hsri_eval.settings.flat import TYPES, Settings
from hsri_eval.sweeps.checkpoints import CheckpointAxis, without_step
from hsri_eval.sweeps.curves import Sweep
from hsri_eval.sweeps.points import ALL_ITEMS, Point
from postprocess import REASONS, UNDECIDED_REASONS

_HUB_NAME = re.compile(r"\w[^/\\]*/[^/\\]+")
_DIGEST_OR_DTYPE = re.compile(r"[0-9a-f]{7,}|b?float\d+")


def public_name(spec: str, *, local: bool = False) -> str:
    """A spec with only the last part of any path in it. A Hub name, `owner/model`, is no path."""
    kind, colon, name = spec.partition(":")
    if not local and _HUB_NAME.fullmatch(name) and not Path(name).exists():
        return spec
    return kind + colon + re.split(r"[/\\]", name.rstrip("/\\"))[-1]


def public_model(run: Run) -> str:
    is_local = run.record["source"] == "file" or "files" in run.record["model"]
    return public_name(run.settings.model, local=is_local)


def public_model_names(runs: Sequence[Run]) -> dict[Run, str]:
    """Two paths that end alike are numbered, so that they do not become one model."""
    short = {run.settings.model: public_model(run) for run in runs if not run.record.get("label")}
    names = dict(zip(short, numbered(short.values()), strict=True))
    return {run: run.record.get("label") or names[run.settings.model] for run in runs}


class _Placeholders:
    """Numbers such as #1 that stand for private values. They show only which values of a kind are equal."""

    def __init__(self) -> None:
        self._given: dict[str, dict[str, int]] = {}

    def of(self, kind: str, value: Any) -> str:
        numbers = self._given.setdefault(kind, {})
        return f"#{numbers.setdefault(repr(value), len(numbers) + 1)}"


class SharedRun(Run):
    """A run with nothing private to show: no folder, prompts or attempts. It keeps its outcomes for paired tests."""

    def __init__(self, run: Run, model: str, numbers: _Placeholders) -> None:
        self._run, self._numbers, self._words = run, numbers, run.benchmark.public_words
        self.path, self.answers, self.as_extracted = run.path, run.answers, run.as_extracted
        self.excused = run.excused
        self.benchmark, self.complete, self.frames_may_be_dropped = (
            run.benchmark,
            run.complete,
            run.frames_may_be_dropped,
        )
        declared = declared_tasks(run.benchmark)
        self.task_names = {
            task: task if task in declared else f"task {numbers.of('task', task)}" for task in run.scores.tasks
        }
        self.task_names[OVERALL] = OVERALL
        self.settings = Settings().but(**self._shown_settings(model))
        self.record = self._record()
        self.scores = self._scores()
        self.outcomes = [*map(self._renamed, run.outcomes)]
        self.items, self.tasks = run.items, {self.task_names[name]: task for name, task in run.tasks.items()}

    @property
    def values(self) -> dict[str, Any]:
        return self.settings.values()

    @property
    def folder_name(self) -> str:
        return self._numbers.of("folder", self.path)

    @cached_property
    def identity(self) -> Identity:
        """The real run's identity. It is only compared with others, and never shown."""
        return self._run.identity

    def _shown_settings(self, model: str) -> dict[str, Any]:
        shown, contents = {}, conditions(self._run)
        for name, value in self._run.values.items():
            if _holds_no_text(name) or value in (None, "", (), {}):
                shown[name] = value
            elif name in contents:
                shown[name] = self._numbers.of(name, contents[name])
        names = {"benchmark": self._run.settings.benchmark, "extractor": public_name(self._run.values["extractor"])}
        tasks = tuple(self.task_names[task] for task in self._run.scores.tasks) if self._run.settings.tasks else ()
        return shown | names | {"model": model, "tasks": tasks}

    def _record(self) -> dict[str, Any]:
        record, data = self._run.record, self._run.record["data"]
        notices = [notice for notice in data["notices"] if notice in self._words]
        if withheld := len(data["notices"]) - len(notices):
            notices.append(f"Notices about the data that may quote it, and are only in the full report: {withheld}.")
        return {
            **{name: record.get(name) for name in ("created", "source", "label", "versions", "grown_with")},
            "settings": {
                name: self.values.get(name) for name, value in record["settings"].items() if value is not None
            },
            "model": {name: value for name, value in record["model"].items() if _DIGEST_OR_DTYPE.fullmatch(str(value))},
            "data": {
                **{name: data[name] for name in ("items", "digest", "prompt_digest")},
                "task_versions": {self.task_names[task]: version for task, version in data["task_versions"].items()},
                "left_out": {},
                "notices": notices,
            },
        }

    def notes(self, overall: Section) -> list[Note]:
        of_run = [warning.public() for warning in self._run.notes(self._run.scores.overall) if warning.topic != "data"]
        of_data = [Note(notice, topic="data") for notice in self.record["data"]["notices"]]
        return sorted([*of_data, *of_run], key=lambda warning: not warning.is_fatal)

    def _scores(self) -> Scores:
        scores = self._run.scores
        return Scores(
            format=scores.format,
            complete=scores.complete,
            closed_without_failed=scores.closed_without_failed,
            extractor=public_name(scores.extractor),
            answers="",
            judge=scores.judge and public_name(scores.judge),
            mean_frames_sent=scores.mean_frames_sent,
            usage=scores.usage,
            warnings=tuple(map(str, self.notes(scores.overall))),
            overall=self._section(scores.overall),
            tasks={self.task_names[task]: self._section(section) for task, section in scores.tasks.items()},
        )

    def _section(self, whole: Section) -> Section:
        # A user's column can have any name, so a benchmark that declares no words shows no breakdown.
        breakdowns = {name: parts for name, parts in whole.breakdowns.items() if self._words >= parts.keys()}
        baselines = {name: level for name, level in whole.baselines.items() if name in (*BASELINES, *self._words)}
        return replace(whole, breakdowns=breakdowns, baselines=baselines)

    def _renamed(self, outcome: Outcome) -> Outcome:
        task = self.task_names[outcome.item.task]
        if task == outcome.item.task:
            return outcome
        return replace(outcome, item=replace(outcome.item, task=task), later=tuple(map(self._renamed, outcome.later)))

    def may_show(self, classes: Sequence[str]) -> bool:
        return self._words.issuperset(classes)

    def audit(self) -> Audit:
        full = audit(self._run, statuses=["failed"])
        tasks = {
            self.task_names[task]: replace(
                audited,
                no_answer=_standard_reasons(audited.no_answer),
                undecided_because=_standard_reasons(audited.undecided_because),
            )
            for task, audited in full.tasks.items()
        }
        second = full.second_extractor and public_name(full.second_extractor)
        judge = {self.task_names.get(task, task): audited for task, audited in full.judge.items()}
        return Audit("", self.scores.extractor, second, tasks, review=None, items=[], judge=judge)


def _standard_reasons(counts: Mapping[str, int]) -> dict[str, int]:
    ours = {reason: count for reason, count in counts.items() if reason in (*REASONS, *UNDECIDED_REASONS)}
    others = sum(counts.values()) - sum(ours.values())
    return ours | ({"other": others} if others else {})


def _holds_no_text(setting: str) -> bool:
    kind = TYPES.get(setting)
    choices = get_args(kind) if get_origin(kind) in (Union, UnionType) else (kind,)
    return all(choice in (bool, int, float, NoneType) or get_origin(choice) is Literal for choice in choices)


def shareable(runs: Sequence[Run], sweeps: Sequence[Sweep]) -> tuple[list[Run], list[Sweep]]:
    every = dict.fromkeys([*runs, *(run for sweep in sweeps for run in sweep.runs)])
    short = {run.settings.model: public_model(run) for run in every}
    # Tables group by the model's name, so two paths that end alike must not become one model.
    names, numbers = dict(zip(short, numbered(short.values()), strict=True)), _Placeholders()
    shared = {run: SharedRun(run, names[run.settings.model], numbers) for run in every}
    return [shared[run] for run in runs], [_sweep(sweep, shared) for sweep in sweeps]


def _sweep(sweep: Sweep, shared: Mapping[Run, SharedRun]) -> Sweep:
    """A series' name may hold any setting, so each is named afresh from its shared runs."""
    by_folder = {run.path: shared[run] for run in sweep.runs}

    def public(points: Sequence[Point], names: Mapping[str, str]) -> list[Point]:
        return [
            _point(point, names[point.model], by_folder[point.folder].task_names[point.task])
            for point in points
            if point.part == ALL_ITEMS or by_folder[point.folder].may_show([point.part])
        ]

    subjects = _series_names(sweep.points, by_folder, VIEW)
    points, every = public(sweep.points, subjects), []
    for curves in sweep.curves:
        along = VIEW if curves.is_of_footage else [curves.axis.name]
        names = _series_names(curves.points, by_folder, [*along, *curves.mean_over])
        if isinstance(curves.axis, CheckpointAxis) and curves.axis.name == "model":
            names = dict(zip(names, numbered(map(without_step, names.values())), strict=True))
        runs: list[Run] = [shared[run] for run in curves.runs]
        every.append(replace(curves, runs=runs, points=public(curves.points, names)))
        subjects = names | subjects
    remarks = [replace(remark.public(), subject=subjects.get(remark.subject, "")) for remark in sweep.remarks]
    return replace(sweep, runs=list(by_folder.values()), points=points, remarks=remarks, curves=every)


def _series_names(points: Sequence[Point], runs: Mapping[Path, SharedRun], along: Sequence[str]) -> dict[str, str]:
    members = {point.model: runs[point.folder] for point in points}
    apart = differences(list(members.values()), ("model", *along))
    names = (" · ".join([model_name(run), *settings]) for run, settings in zip(members.values(), apart, strict=True))
    return dict(zip(members, numbered(names), strict=True))


def _point(point: Point, series: str, task: str) -> Point:
    contrast = point.contrast and replace(point.contrast, task=task)
    return replace(point, model=series, variant="", task=task, contrast=contrast)
