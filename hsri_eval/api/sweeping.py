"""Run a sweep: the same items under several settings and models, each cell an ordinary run."""

import threading
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from hsri_eval.api.objects import objects_named
from hsri_eval.api.publishing import publish_run, publish_sweep, share_is_complete
from hsri_eval.benchmarks.objects import GivenBenchmark
from hsri_eval.engine.budget import divide
from hsri_eval.engine.downloads import unfinished_jobs
from hsri_eval.engine.loop import execute
from hsri_eval.engine.provenance import open_folder
from hsri_eval.engine.setup import check_setup
from hsri_eval.engine.shards import Shard, find_shard
from hsri_eval.errors import InputError
from hsri_eval.files import PathLike
from hsri_eval.models.base import Backend
from hsri_eval.models.function import GivenModel
from hsri_eval.process.progress import log
from hsri_eval.records import grouped
from hsri_eval.settings.flat import REPORT
from hsri_eval.store.configs import gather
from hsri_eval.store.folder import RunFolder
from hsri_eval.sweeps.curves import Sweep, load_sweep
from hsri_eval.sweeps.plan import Placed, SweepPlan, plan_sweep, sibling_runs
from hsri_eval.sweeps.series import setting_name


def sweep(
    benchmark: GivenBenchmark | None = None,
    model: GivenModel | Sequence[GivenModel | Mapping[str, Any]] | None = None,
    out: PathLike | None = None,
    *,
    benchmarks: Sequence[GivenBenchmark | Mapping[str, Any]] | None = None,
    frames: str | Sequence[int | str] | None = None,
    controls: str | Sequence[str] | None = None,
    vary: str | Sequence[str] | Mapping[str, Any] | None = None,
    shard: str | None = None,
    config: PathLike | None = None,
    cancel: threading.Event | None = None,
    **settings: Any,
) -> Sweep:
    """Run or continue a sweep, as `hsri-eval sweep` does. `frames` may hold "video", and `vary` maps names to lists.

    Each of several `benchmarks` is a benchmark, or a mapping with the key `benchmark` and settings for it alone.
    """
    given: dict[str, Any] = {
        "benchmark": benchmark,
        "model": model,
        "out": out,
        "frames": frames,
        "controls": controls,
        "shard": shard,
    }
    given |= {"vary": vary, "benchmarks": benchmarks}
    return sweep_values(gather(config, settings | given), cancel or threading.Event())[0]


def sweep_values(values: Mapping[str, Any], cancel: threading.Event, *, is_part: bool = False) -> tuple[Sweep, bool]:
    """The sweep, and whether this process's share is complete. `is_part` marks one model's job from `submit`."""
    with objects_named(values) as named:
        return _sweep(named, cancel, is_part)


def _sweep(values: Mapping[str, Any], cancel: threading.Event, is_part: bool) -> tuple[Sweep, bool]:
    if not values.get("out"):
        raise InputError("A sweep needs --out.")
    out, shard = Path(values["out"]), find_shard(values.get("shard") and str(values["shard"]))
    planned, report = plan_sweep(values), values.get(REPORT, True)
    for model, cells in planned.groups:
        for plan, name in cells:
            open_folder(RunFolder(out / name), plan, model)
    if not is_part:
        planned.save()
    _warn_of_bad_setups(planned, out)
    finished: set[int] = set()
    refusals: dict[str, InputError] = {}
    for index in _turns(planned, finished):
        model, cells = planned.groups[index]
        if not cancel.is_set():
            refusals |= _execute(cells, out, model, shard, cancel, _budgets(planned)[index])
        is_complete = True
        for plan, name in cells:
            if name not in refusals:
                is_complete &= share_is_complete(publish_run(plan, out / name, shard, report=report), shard)
            plan.forget_prompts()
        if is_complete:
            finished.add(index)
    if len(refusals) == sum(len(cells) for _, cells in planned.groups):
        raise next(iter(refusals.values()))
    for name, refusal in refusals.items():
        log.warning("%s is skipped: %s", name, refusal)
    result = publish_sweep(out, shard, report=report)
    # Another model's job may have finished, and written the results, while this one was writing older ones.
    if is_part and not result.complete and load_sweep(out).complete:
        result = publish_sweep(out, shard, report=report)
    return result, len(finished) == len(planned.groups) and not refusals


def _warn_of_bad_setups(planned: SweepPlan, out: Path) -> None:
    """A later model's missing key must not wait for the earlier models to finish. The first checks itself at once."""
    for model, cells in planned.groups[1:]:
        try:
            if jobs := unfinished_jobs(cells, model, out):
                check_setup(model, [job.plan for job in jobs])
        except InputError as error:
            first, _ = cells[0]
            log.warning("Some or all cells of %s cannot run: %s", first.label or first.settings.model, error)
        for plan, _ in cells:
            plan.forget_prompts()


def _turns(planned: SweepPlan, finished: set[int]) -> Iterator[int]:
    """The index of each model. Under a budget, an unfinished model runs again on what later models did not spend."""
    every = range(len(planned.groups))
    yield from every
    if planned.budget is not None and finished:
        yield from [index for index in every if index not in finished and index < max(finished)]


def _budgets(planned: SweepPlan) -> Sequence[float | None]:
    if planned.budget is None:
        return [None] * len(planned.groups)
    out = Path(planned.values["out"])
    groups = [(model, [(plan, RunFolder(out / name)) for plan, name in cells]) for model, cells in planned.groups]
    return divide(planned.budget, groups)


def _execute(
    cells: Placed, out: Path, model: Backend, shard: Shard, cancel: threading.Event, budget: float | None
) -> dict[str, InputError]:
    """Run one model's cells, and return those that it refused.

    Only a request can show that a server takes no pictures or no video, so after a refusal each view is tried alone.
    Before that each variant is, and each benchmark, so that a bad one costs no other its cells.
    """
    try:
        model.stop.clear()
        execute([(plan, out / name) for plan, name in cells], model, shard, cancel, sibling_runs(out, cells), budget)
        return {}
    except InputError as error:
        all_refused = {name: error for _, name in cells}
    by_variant = list(grouped(cells, lambda cell: cell[0].variant).values())
    by_view = list(grouped(cells, lambda cell: setting_name(cell[0].settings.but(control=None))).values())
    by_benchmark = list(grouped(cells, lambda cell: cell[0].benchmark_name).values())
    parts = next((parts for parts in (by_variant, by_benchmark) if len(parts) > 1), by_view)
    if len(parts) == 1:
        return all_refused
    refusals: dict[str, InputError] = {}
    for index, part in enumerate(parts):
        runs = [(model, [(plan, RunFolder(out / name)) for plan, name in placed]) for placed in parts]
        share = None if budget is None else divide(budget, runs)[index]
        refused = _execute(part, out, model, shard, cancel, share)
        if refused and parts is by_view and not any(plan.settings.sees_footage for plan, _ in part):
            # A model that refuses text alone would refuse every other view too.
            return all_refused
        refusals |= refused
    return refusals
