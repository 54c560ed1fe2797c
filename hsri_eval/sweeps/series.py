"""Name a sweep's cells, and sort its runs into series, each of which is one line on a chart."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product, zip_longest
from pathlib import Path
from typing import Any

from hsri_eval.analysis.conditions import numbered
from hsri_eval.files.digests import digest
from hsri_eval.records import grouped
from hsri_eval.scoring.run import Run
from hsri_eval.settings.flat import Settings, binds, listed
from hsri_eval.sweeps.axes import Axis, FootageAxis, applies
from hsri_eval.sweeps.checkpoints import CheckpointAxis

_LONGEST_OBJECT = 48
_VIEW = "view"
_LEFT_OUT_WHERE_IDLE = ("sampler", "max_frames")
"""A run on which one of these has no effect has no value for it, and belongs to the series of every value."""


@dataclass(frozen=True)
class Series:
    """`variant` is the varied settings that set it apart, with which its `name` ends.

    Each of its `cells` is a stop on the axis or a control, and has one run for each seed that is averaged over.
    """

    name: str
    variant: str
    cells: list[list[Run]]


def setting_name(settings: Settings) -> str:
    """Also the name of the setting's folder in a sweep."""
    if settings.control == "options-only":
        return settings.control
    if settings.fps is not None:
        view = f"{'video-' if settings.video else ''}fps-{settings.fps:.12g}"
    elif settings.video:
        view = "video"
    elif settings.frames is None:
        view = "text"
    else:
        view = f"frames-{settings.frames}"
    return f"{view}-{settings.control}" if settings.control else view


def variant_name(values: Mapping[str, Any], others: Sequence[Mapping[str, Any]] = ()) -> str:
    """Such as "seed 1, prompt terse". A path keeps as much of its end as tells it from the `others`' paths."""
    shown = {}
    for name, value in values.items():
        rivals = [str(part) for other in others for part in listed(other.get(name)) if part not in listed(value)]
        shown[name] = ",".join(_short(part, rivals) for part in listed(value))
    return ", ".join(f"{name} {value or 'none'}" for name, value in shown.items())


def _short(value: Any, rivals: Sequence[str]) -> str:
    if value in (None, {}):
        return "default"
    if isinstance(value, dict):
        entries = " ".join(f"{name}={entry}" for name, entry in value.items())
        return entries if len(entries) <= _LONGEST_OBJECT else digest([repr(value)])[:4]
    if "/" not in str(value):
        return str(value)
    endings = _endings(str(value))
    return next((end for end in endings if all(end not in _endings(rival) for rival in rivals)), endings[-1])


def _endings(path: str) -> list[str]:
    """From the shortest. The first lacks a suffix such as .jinja, but the ".5" of "epoch-2.5" is part of a name."""
    parts, suffix = Path(path).parts, Path(path).suffix
    endings = [str(Path(*parts[-count:])) for count in range(1, len(parts) + 1)]
    return [Path(path).stem, *endings] if suffix[1:].isalpha() else endings


def cell_name(axis: Axis, run: Run) -> str:
    """What tells a run from the others of its series, but for its seeds."""
    return setting_name(run.settings) if isinstance(axis, FootageAxis) else axis.amount(axis.stop(run.settings))


def seeds_of(run: Run, mean_over: Collection[str]) -> tuple[int | None, ...]:
    return tuple(getattr(run.settings, name) for name in mean_over)


def series_along(axis: Axis, runs: Sequence[Run], varied: Sequence[str], mean_over: Collection[str]) -> list[Series]:
    """The runs of a series differ only along the axis, in their control, and in the seeds that `mean_over` names."""

    def cell_and_seeds(run: Run) -> object:
        return cell_name(axis, run), seeds_of(run, mean_over)

    apart = [name for name in varied if name not in (axis.name, "fps", *mean_over)]
    models = grouped(runs, lambda run: (run.settings.model, run.record.get("label")))
    if isinstance(axis, CheckpointAxis) and axis.name == "model":
        models = _training_runs(axis, runs)
    elif isinstance(axis, CheckpointAxis):
        apart.append(axis.name)
    found = [
        (label or model, variant, members)
        for (model, label), model_runs in models.items()
        for variant, members in _variants(axis, model_runs, apart, cell_and_seeds)
    ]
    names = numbered(f"{model} · {variant}" if variant else model for model, variant, _ in found)
    return [
        Series(name, variant, list(grouped(members, partial(cell_name, axis)).values()))
        for name, (_, variant, members) in zip(names, found, strict=True)
    ]


def _training_runs(axis: CheckpointAxis, runs: Sequence[Run]) -> dict[tuple[str, Any], list[Run]]:
    """The runs by model and label, where the checkpoints of one training run count as one model."""
    by_name = grouped(runs, lambda run: str(axis.training_run(run.settings)))
    models = {}
    for name, members in by_name.items():
        labels = {run.record.get("label") for run in members}
        label = labels.pop() if len(labels) == 1 else None
        models[name, label or _short(name, [other for other in by_name if other != name])] = members
    return models


def _view(axis: Axis, settings: Settings) -> str | None:
    """What the run sees, as far as the axis does not say it."""
    if isinstance(axis, FootageAxis):
        return None
    if axis.name == "fps":
        return "video" if settings.video else "frames"
    return setting_name(settings)


def _variants(
    axis: Axis, runs: Sequence[Run], varied: Sequence[str], place: Callable[[Run], object]
) -> list[tuple[str, list[Run]]]:
    settings = {run: run.settings.values() | {_VIEW: _view(axis, run.settings)} for run in runs}
    if isinstance(axis, CheckpointAxis):
        settings = {run: values | {axis.name: axis.training_run(run.settings)} for run, values in settings.items()}
    varied = [_VIEW, *varied]
    affect_replies = [name for name in varied if binds(name) != "nothing"]
    # A setting such as the concurrency may change between commands, and changes no reply. It separates curves only
    # where nothing else tells the runs apart.
    if len({repr([place(run), *map(values.get, affect_replies)]) for run, values in settings.items()}) == len(runs):
        varied = affect_replies
    differing = [name for name in varied if len({repr(values.get(name)) for values in settings.values()}) > 1]
    bases = [run for run in runs if isinstance(axis, CheckpointAxis) and axis.is_base(run.settings)]
    adapters = [*dict.fromkeys(settings[run]["adapter"] for run in runs if run not in bases)]
    if bases and len(adapters) == 1:
        differing.remove("adapter")

    def choices(run: Run, name: str) -> list[Any]:
        if name == "adapter" and run in bases:
            return adapters
        if isinstance(axis, FootageAxis) and name in _LEFT_OUT_WHERE_IDLE and not applies(name, run.settings):
            return [*dict.fromkeys(settings[other][name] for other in runs if applies(name, other.settings))] or [None]
        return [settings[run].get(name)]

    curves: dict[str, tuple[str, list[Run]]] = {}
    for run in runs:
        for values in product(*(choices(run, name) for name in differing)):
            variant = dict(zip(differing, values, strict=True))
            _, members = curves.setdefault(repr(variant), (variant_name(variant, [*settings.values()]), []))
            members.append(run)
    return [(variant, curve) for variant, members in curves.values() for curve in _split_duplicates(members, place)]


def _split_duplicates(runs: Sequence[Run], place: Callable[[Run], object]) -> list[list[Run]]:
    """A curve has one run in each place, so runs with the same place go on separate curves."""
    return [[run for run in curve if run] for curve in zip_longest(*grouped(runs, place).values())]
