"""Copies of runs and sweeps whose scores, names and provenance quote no item and give away no path or host."""

import copy
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from hsri_eval.analysis.sweep import Sweep
from hsri_eval.report.captions import numbered
from hsri_eval.scoring.run import Run

_HUB_NAME = re.compile(r"\w[^/\\]*/[^/\\]+")
_IDENTITY = ("revision", "files", "dtype", "replies")


def public_name(spec: str, *, local: bool = False) -> str:
    """A spec with only the last part of any path in it. A Hub name, `owner/model`, is no path."""
    kind, colon, name = spec.partition(":")
    if not local and _HUB_NAME.fullmatch(name) and not Path(name).exists():
        return spec
    return kind + colon + re.split(r"[/\\]", name.rstrip("/\\"))[-1]


def shareable(runs: Sequence[Run], sweeps: Sequence[Sweep]) -> tuple[list[Run], list[Sweep]]:
    every = [*runs, *(run for sweep in sweeps for run in sweep.runs)]
    short = {run.settings.model: public_name(run.settings.model, local=_is_local(run)) for run in every}
    # Tables group by the model's name, so two paths that end alike must not become one model.
    names = dict(zip(short, numbered(short.values()), strict=True))
    copies = {run: _run(run, names[run.settings.model]) for run in dict.fromkeys(every)}

    def note(text: str) -> str:
        model, colon, rest = text.rpartition(": ")
        return names.get(model, model) + colon + rest

    return [copies[run] for run in runs], [
        replace(
            sweep,
            runs=[copies[run] for run in sweep.runs],
            points=[replace(point, model=names[point.model]) for point in sweep.points],
            notes=[*map(note, sweep.notes)],
        )
        for sweep in sweeps
    ]


def _is_local(run: Run) -> bool:
    return run.record["source"] == "file" or "files" in run.record["model"]


def _run(run: Run, model: str) -> Run:
    shared = copy.copy(run)
    shared.scores = replace(run.scores, warnings=_warnings(run, model), extractor=public_name(run.scores.extractor))
    shared.settings = replace(run.settings, model=model)
    shared.record = run.record | {"model": {k: v for k, v in run.record["model"].items() if k in _IDENTITY}}
    shared.attempts = [
        replace(
            attempt,
            host="",
            model={
                "device": attempt.model.get("device"),
                "reuse": {kind: {"used": way["used"]} for kind, way in attempt.model.get("reuse", {}).items()},
            },
        )
        for attempt in run.attempts
    ]
    return shared


def _warnings(run: Run, model: str) -> tuple[str, ...]:
    """Every warning, without its example, since that names an item or a file and may quote a prompt."""
    notices = run.record["data"]["notices"]
    path, name = run.settings.model.partition(":")[2], model.partition(":")[2]
    shared = []
    for warning in run.scores.warnings[len(notices) :]:
        text, example, _ = warning.partition(", such as ")
        text = text.replace(path, name) if path else text
        shared.append(f"{text}." if example else text)
    return (*notices, *shared)
