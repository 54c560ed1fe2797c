"""Start or continue a run, and score it."""

import asyncio
import tempfile
import threading
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from hsri_eval.api.objects import objects_named
from hsri_eval.api.publishing import publish_run, share_is_complete
from hsri_eval.benchmarks.objects import GivenBenchmark
from hsri_eval.engine.loop import execute
from hsri_eval.engine.plan import Plan, plan_runs
from hsri_eval.engine.provenance import check_repeat, make_record, open_folder
from hsri_eval.engine.shards import Shard, find_shard
from hsri_eval.errors import InputError
from hsri_eval.files import PathLike
from hsri_eval.models.base import Backend
from hsri_eval.models.function import GivenModel
from hsri_eval.scoring.run import Run
from hsri_eval.settings.flat import REPEATED, REPORT, parse
from hsri_eval.store.configs import gather
from hsri_eval.store.folder import RunFolder
from hsri_eval.store.journal import read_json
from hsri_eval.sweeps.suites import check_one_benchmark


def evaluate(
    benchmark: GivenBenchmark | None = None,
    model: GivenModel | None = None,
    out: PathLike | None = None,
    *,
    shard: str | None = None,
    config: PathLike | None = None,
    cancel: threading.Event | None = None,
    **settings: Any,
) -> Run:
    """Run a benchmark, or continue it, as `hsri-eval run` does. `settings` are that command's flags.

    `model` is a spec, a `Model`, or a function from prompt to reply, plain or async, which may take `frames` too.
    Without `out`, the run goes to a new temporary folder.
    `report=False` skips the page, as --no-report does. Setting `cancel` returns the run as far as it has got.
    """
    values = gather(config, settings | {"benchmark": benchmark, "model": model, "out": out, "shard": shard})
    return run_values(values, cancel or threading.Event())[0]


async def aevaluate(
    benchmark: GivenBenchmark | None = None,
    model: GivenModel | None = None,
    out: PathLike | None = None,
    *,
    shard: str | None = None,
    config: PathLike | None = None,
    cancel: threading.Event | None = None,
    **settings: Any,
) -> Run:
    """`evaluate`, leaving the event loop free. If its task is cancelled, what is done is saved and scored first."""
    values = gather(config, settings | {"benchmark": benchmark, "model": model, "out": out, "shard": shard})
    cancel = cancel or threading.Event()
    work = asyncio.ensure_future(asyncio.to_thread(run_values, values, cancel, asyncio.get_running_loop()))
    try:
        return (await asyncio.shield(work))[0]
    except asyncio.CancelledError:
        cancel.set()
        await work
        raise


def run_values(
    values: Mapping[str, Any], cancel: threading.Event, loop: asyncio.AbstractEventLoop | None = None
) -> tuple[Run, bool]:
    """The run, and whether this process's share of it is complete."""
    with objects_named(values, loop) as named:
        return _run(named, cancel)


def _run(values: dict[str, Any], cancel: threading.Event) -> tuple[Run, bool]:
    out, given = values.pop("out", None), values.pop("shard", None)
    shard = find_shard(given and str(given)) if out or given else Shard()
    if shard.count > 1 and not out:
        raise InputError("Shards share one folder, so they need --out.")
    plan, model = plan_run(values, out)
    path = Path(out or tempfile.mkdtemp(prefix="hsri-eval-"))
    try:
        open_folder(RunFolder(path), plan, model)
        execute([(plan, path)], model, shard, cancel, budget=plan.settings.budget)
    finally:
        model.close()
    run = publish_run(plan, path, shard, report=values.get(REPORT, True))
    return run, share_is_complete(run, shard)


def plan_run(values: Mapping[str, Any], out: PathLike | None) -> tuple[Plan, Backend]:
    check_one_benchmark(values)
    asked = parse({name: value for name, value in values.items() if name != "label"})
    [(model, [plan])] = plan_runs([asked])
    plan = replace(plan, label=str(values["label"])) if values.get("label") else plan
    repeated = values.get(REPEATED)
    if repeated and "runs" in read_json(Path(repeated)):
        return plan, model  # One run with a sweep's settings repeats none of its cells.
    is_continued = out and repeated and Path(repeated).parent.resolve() == Path(out).resolve()
    if repeated and not is_continued:
        check_repeat(Path(repeated), plan, make_record(plan, model))
    return plan, model
