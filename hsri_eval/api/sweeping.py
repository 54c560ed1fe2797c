"""The same items at several frame counts, controls and models, each an ordinary run."""

import threading
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any, get_args

from hsri_eval.analysis.sweep import Sweep, is_sweep, setting_name, started_folders, sweep_folders
from hsri_eval.api.objects import takes_objects
from hsri_eval.api.publishing import publish_run, publish_sweep, share_is_complete
from hsri_eval.benchmarks.base import open_benchmark
from hsri_eval.benchmarks.objects import GivenBenchmark
from hsri_eval.engine.loop import execute
from hsri_eval.engine.plan import Plan, plan_runs
from hsri_eval.engine.provenance import (
    as_begun,
    changed_settings,
    is_same_model,
    make_record,
    open_folder,
    with_saved_limit,
)
from hsri_eval.engine.resolve import full_model_name, model_class, unmet_need
from hsri_eval.engine.shards import find_shard
from hsri_eval.errors import InputError
from hsri_eval.files import PathLike
from hsri_eval.files.digests import digest
from hsri_eval.files.write import slug, write_json
from hsri_eval.models.base import Model
from hsri_eval.models.function import GivenModel
from hsri_eval.process.progress import log
from hsri_eval.spec.configs import gather
from hsri_eval.spec.flat import as_settings, listed, names_in, parse, split_list, update
from hsri_eval.spec.options import ModelOptions
from hsri_eval.spec.parts import Control, Spec
from hsri_eval.store.codec import FORMAT
from hsri_eval.store.folder import RunFolder

DEFAULT_COUNTS = "0,1,2,4,8,15"
_SWEPT = ("model", "frames", "video", "sampler", "control", *names_in(ModelOptions))
_RESULTS = ("sweep.csv", "report.html", "sweep*.png", "sweep*.pdf")
_OWN = ("model", "frames", "controls", "out", "shard")


def sweep(
    benchmark: GivenBenchmark | None = None,
    model: GivenModel | Sequence[GivenModel] | None = None,
    out: PathLike | None = None,
    *,
    frames: str | Sequence[int | str] | None = None,
    controls: str | Sequence[str] | None = None,
    shard: str | None = None,
    config: PathLike | None = None,
    cancel: threading.Event | None = None,
    **settings: Any,
) -> Sweep:
    """Run or continue a frame-count ablation, as `hsri-eval sweep` does. `frames` may hold "video"."""
    given = {"benchmark": benchmark, "model": model, "out": out, "frames": frames, "controls": controls, "shard": shard}
    return sweep_values(gather(config, settings | given), cancel or threading.Event())[0]


@takes_objects
def sweep_values(values: Mapping[str, Any], cancel: threading.Event) -> tuple[Sweep, bool]:
    """The sweep, and whether this process's share of it is complete."""
    if not values.get("out"):
        raise InputError("A sweep needs --out.")
    out, shard = Path(values["out"]), find_shard(values.get("shard") and str(values["shard"]))
    _check_folder(out)
    planned = [
        (model, [(as_begun(plan, RunFolder(out / name)), name) for plan, name in plans])
        for model, plans in plan_sweep(values)
    ]
    every_plan = [plan for _, plans in planned for plan, _ in plans]
    _check_one_version(out, every_plan)
    _check_same_sweep(out, every_plan[0], [name for _, plans in planned for _, name in plans])
    for model, plans in planned:
        for plan, name in plans:
            open_folder(RunFolder(out / name), plan, model)
    _write_record(values, planned, out)
    complete = True
    for model, plans in planned:
        if not cancel.is_set():
            execute([(plan, out / name) for plan, name in plans], model, shard, cancel)
        runs = [publish_run(plan, out / name, shard) for plan, name in plans]
        complete &= all(share_is_complete(run, shard) for run in runs)
    return publish_sweep(out, shard), complete


def _check_folder(out: Path) -> None:
    """A sweep's results go straight into its folder, where none of them may land on a file of the user's."""
    if RunFolder(out).exists():
        raise InputError(f"--out {out} holds a run, not a sweep. Name another.")
    taken = [path for pattern in _RESULTS for path in out.glob(pattern)]
    if is_sweep(out):
        sweep_folders(out)
    elif taken:
        raise InputError(f"--out {out} holds {taken[0].name} and is not a sweep's folder. Name another.")


def is_sweep_request(values: Mapping[str, Any]) -> bool:
    """Several counts, several models or any controls make a sweep."""
    one_count = str(values.get("frames") or 0).lstrip("-").isdigit()
    return len(listed(values.get("model"))) > 1 or bool(values.get("controls")) or not one_count


def as_single_run(values: Mapping[str, Any]) -> dict[str, Any]:
    own = {name: value for name, value in values.items() if name not in ("out", "shard", "controls")}
    return own | {"model": listed(own.get("model"))[0]}


def _models(values: Mapping[str, Any]) -> list[str]:
    return list(dict.fromkeys(listed(values.get("model") or "")))


def sweep_specs(values: Mapping[str, Any], model: str = "") -> list[Spec]:
    """Each of one model's runs."""
    shared = parse({name: value for name, value in values.items() if name not in _OWN} | {"model": model})
    if shared.prompt.control or shared.view.video or shared.view.sampler == "rate":
        raise InputError("A sweep takes --frames 0,4,video and --controls, not --video, --control or --sampler rate.")
    if not open_benchmark(as_settings(shared)).has_footage:
        raise InputError(f"{shared.items.benchmark} is text alone, so it has no frames to sweep.")
    shared = update(shared, sampler=shared.view.sampler or "nested")
    asked = split_list(values.get("frames", DEFAULT_COUNTS))
    bad = [count for count in asked if not count.isdecimal() and count != "video"]
    if bad or not asked:
        raise InputError(f"--frames takes counts of 0 or more, and video, with commas between; not {asked and bad[0]}.")
    counts = sorted({int(count) for count in asked if count != "video"})
    specs = [update(shared, frames=count) for count in counts]
    if "video" in asked:
        specs.append(update(shared, video=True))
    fullest = specs[len(counts) - 1] if any(counts) else specs[-1]
    controls = split_list(values.get("controls", ()))
    if unknown := set(controls) - {"all", *get_args(Control)}:
        raise InputError(f"--controls {min(unknown)} is not all, or one of {', '.join(get_args(Control))}.")
    wanted = [c for c in get_args(Control) if c in controls or ("all" in controls and not unmet_need(c, fullest.view))]
    return specs + [update(fullest, control=control) for control in wanted]


def plan_sweep(values: Mapping[str, Any]) -> list[tuple[Model, list[tuple[Plan, str]]]]:
    """For each model, its plans and their folders within the sweep's."""
    apis = {model_class(model).api for model in _models(values)} - {""}
    if len(apis) > 1 and (values.get("api_key_env") or values.get("base_url")):
        raise InputError("--api-key-env and --base-url belong to one server. Sweep openai: and gemini: models apart.")
    out = values.get("out")
    begun = [RunFolder(path) for path in started_folders(out)] if out and is_sweep(out) else []
    asked, folders = [], {}
    for model in map(full_model_name, _models(values)):
        own = [folder for folder in begun if is_same_model(folder.record()["settings"]["model"], model)]
        folders[model] = own[0].path.parent.name if own else f"{slug(model)}-{digest([model])[:4]}"
        asked += [with_saved_limit(spec, own[0]) if own else spec for spec in sweep_specs(values, model)]
    return [
        (model, [(plan, f"{folders[plan.spec.model.model]}/{setting_name(plan.benchmark.settings)}") for plan in plans])
        for model, plans in plan_runs(asked)
    ]


def _check_same_sweep(out: Path, plan: Plan, names: Collection[str]) -> None:
    """Counts, controls and models may come and go. The items and prompts must stay those of the runs it has."""
    kept = [path for path in (sweep_folders(out) if is_sweep(out) else ()) if RunFolder(path).journal.size()]
    if kept and (changes := changed_settings(RunFolder(kept[0]).record(), plan.spec, but=_SWEPT)):
        raise InputError(f"{out} holds a sweep with other settings: {'; '.join(changes)}. Name another --out.")
    if dropped := [name for path in kept if (name := path.relative_to(out).as_posix()) not in names]:
        log.warning("%s keeps these runs, but its results leave them out until asked for: %s.", out, ", ".join(dropped))


def _check_one_version(out: Path, plans: Sequence[Plan]) -> None:
    """A difference between the tasks' versions would pass for an effect of frames."""
    if any(plan.warnings for plan in plans) and not all(plan.saved_versions for plan in plans):
        raise InputError(f"{out} was begun with older items or prompts, so no run can join it. Name another --out.")


def _write_record(
    values: Mapping[str, Any], planned: Sequence[tuple[Model, list[tuple[Plan, str]]]], out: Path
) -> None:
    """With one model, the record repeats its revision and its limit. With several, each resolves its own again."""
    model, plans = planned[0]
    settings = make_record(plans[0][0], model)["settings"] | {
        "model": [model.settings.model for model, _ in planned],
        "frames": split_list(values.get("frames", DEFAULT_COUNTS)),
        "controls": split_list(values.get("controls", ())),
        "video": False,
        "sampler": values.get("sampler", "nested"),
    }
    if len(planned) > 1:
        settings |= dict.fromkeys(names_in(ModelOptions))
        given = sweep_specs(values, model.settings.model)[0].options
        settings |= {name: value for name, value in given.items() if name in names_in(ModelOptions)}
    runs = [name for _, plans in planned for _, name in plans]
    write_json(out / "sweep.json", {"format": FORMAT, "settings": settings, "runs": runs})
