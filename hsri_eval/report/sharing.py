"""Copies of runs and sweeps whose scores, names and provenance quote no item and give away no path or host."""

import copy
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from types import NoneType, UnionType
from typing import Literal, Union, get_args, get_origin

from hsri_eval.analysis.conditions import VIEW, conditions, model_name, numbered
from hsri_eval.report.captions import differences
from hsri_eval.scoring.run import Run
from hsri_eval.settings.flat import TYPES
from hsri_eval.sweeps.curves import Remark, Sweep

_HUB_NAME = re.compile(r"\w[^/\\]*/[^/\\]+")
_IDENTITY = ("revision", "files", "dtype", "replies", "adapter")


def public_name(spec: str, *, local: bool = False) -> str:
    """A spec with only the last part of any path in it. A Hub name, `owner/model`, is no path."""
    kind, colon, name = spec.partition(":")
    if not local and _HUB_NAME.fullmatch(name) and not Path(name).exists():
        return spec
    return kind + colon + re.split(r"[/\\]", name.rstrip("/\\"))[-1]


def public_model(run: Run) -> str:
    return public_name(run.settings.model, local=_is_local(run))


def shareable(runs: Sequence[Run], sweeps: Sequence[Sweep]) -> tuple[list[Run], list[Sweep]]:
    every = [*runs, *(run for sweep in sweeps for run in sweep.runs)]
    short = {run.settings.model: public_model(run) for run in every}
    # Tables group by the model's name, so two paths that end alike must not become one model.
    names = dict(zip(short, numbered(short.values()), strict=True))
    stand_ins = _stand_ins(every)
    copies = {run: _run(run, names[run.settings.model], stand_ins[run]) for run in dict.fromkeys(every)}
    return [copies[run] for run in runs], [_sweep(sweep, copies) for sweep in sweeps]


def is_public(setting: str) -> bool:
    """Whether a setting's value can hold no path, address, item id or text of a prompt."""
    kind = TYPES.get(setting)
    if setting in ("benchmark", "model", "tasks", "rename"):
        return True
    choices = get_args(kind) if get_origin(kind) in (Union, UnionType) else (kind,)
    return all(choice in (bool, int, float, NoneType) or get_origin(choice) is Literal for choice in choices)


def _stand_ins(runs: Sequence[Run]) -> dict[Run, dict[str, str]]:
    """For each run, what to show for the settings that may be private: a number that tells the values apart."""
    numbers: dict[str, dict[str, int]] = {}
    found: dict[Run, dict[str, str]] = {run: {} for run in runs}
    for run in runs:
        for name, value in conditions(run).items():
            if not is_public(name) and name not in ("spec", "extractor") and value not in (None, (), {}):
                seen = numbers.setdefault(name, {})
                found[run][name] = f"#{seen.setdefault(repr(value), len(seen) + 1)}"
    return found


def _sweep(sweep: Sweep, copies: Mapping[Run, Run]) -> Sweep:
    """A series' name may hold any setting, so each is named afresh from its shared runs."""
    by_folder = {run.path: copies[run] for run in sweep.runs}
    members = {point.model: by_folder[point.folder] for point in sweep.points if point.folder}
    shared = list(members.values())
    apart = differences(shared, ("model", *VIEW))
    series = numbered(" · ".join([model_name(run), *own]) for run, own in zip(shared, apart, strict=True))
    names = dict(zip(members, series, strict=True))
    return replace(
        sweep,
        runs=list(by_folder.values()),
        points=[replace(point, model=names[point.model]) for point in sweep.points],
        remarks=[Remark(remark.text, names.get(remark.series, "")) for remark in sweep.remarks],
    )


def _is_local(run: Run) -> bool:
    return run.record["source"] == "file" or "files" in run.record["model"]


def _run(run: Run, model: str, stand_ins: Mapping[str, str]) -> Run:
    shared = copy.copy(run)
    shared.scores = replace(run.scores, warnings=_warnings(run), extractor=public_name(run.scores.extractor))
    shared.settings = replace(run.settings, model=model)
    identity = {name: value for name, value in run.record["model"].items() if name in _IDENTITY and value}
    shared.record = run.record | {"model": identity, "stand_ins": stand_ins}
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


def _warnings(run: Run) -> tuple[str, ...]:
    return (
        *run.record["data"]["notices"],
        *(caution.without_example() for caution in run.cautions(run.scores.overall)),
    )
