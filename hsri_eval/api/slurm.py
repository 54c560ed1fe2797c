"""Send a run or a sweep to Slurm, as an array of shards that requeue themselves."""

import logging
import os
import re
import signal
import subprocess
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from types import FrameType
from typing import Any

from huggingface_hub import constants

from hsri_eval.api.preflight import download_extractors, estimates_of, plan_request
from hsri_eval.api.running import run_values
from hsri_eval.api.slurm_resources import check_defaults, options_of, read_resources
from hsri_eval.api.sweeping import sweep_values
from hsri_eval.benchmarks.base import with_description
from hsri_eval.engine.budget import divide
from hsri_eval.engine.downloads import download_frames, unfinished_jobs
from hsri_eval.engine.estimate import DryRun
from hsri_eval.engine.setup import check_setup
from hsri_eval.errors import InputError, command
from hsri_eval.files import PathLike
from hsri_eval.process.progress import log
from hsri_eval.process.signals import GRACE_SECONDS, stop_on_signals
from hsri_eval.settings.configs import SLURM_FLAGS
from hsri_eval.store.configs import gather
from hsri_eval.store.folder import RunFolder
from hsri_eval.sweeps.grid import as_single_run, is_sweep_request, model_entries
from hsri_eval.sweeps.plan import SweepPlan, plan_sweep
from hsri_eval.sweeps.suites import benchmark_entries, is_suite

MOST_TIME_OUTS = 100
_TICK = 0.2
_SITE_VARIABLES = ("SBATCH_", "SLURM_CONF", "SLURM_CLUSTERS", "SLURM_JWT", "SUBMITIT_PREEMPT_SIGNAL")
# From Slurm 22.05, srun does not inherit the job's cores for each task.
_PASS_ON_CORES = '[ -z "$SLURM_CPUS_PER_TASK" ] || export SRUN_CPUS_PER_TASK="$SLURM_CPUS_PER_TASK"'


@dataclass(frozen=True)
class Submission:
    job_ids: list[str]
    logs: Path
    arrays: list[dict[str, Any]] = field(default_factory=list)
    """For each model: its name, how many runs and shards it has, and the options that Slurm is given."""
    estimates: list[DryRun] = field(default_factory=list)
    """For a dry run, what each run would ask and cost."""


class _ShardJob:
    """submitit calls `checkpoint` on Slurm's warning signal, and then requeues the job."""

    def __init__(self, values: Mapping[str, Any], sweep: bool) -> None:
        self._values, self._sweep = dict(values), sweep
        self._stop: Callable[[], None] | None = None

    def __call__(self, shard: str) -> None:
        logging.basicConfig(format="%(asctime)s %(message)s")
        logging.getLogger("hsri_eval").setLevel(logging.INFO)
        work = partial(sweep_values, is_part=True) if self._sweep else run_values
        # `checkpoint` interrupts the main thread and never returns to it, so that thread must not be holding a reply.
        with stop_on_signals(["SIGINT", "SIGHUP"]) as cancel, ThreadPoolExecutor(1) as pool:
            result = pool.submit(work, self._values | {"shard": shard}, cancel)

            def stop() -> None:
                cancel.set()
                wait([result], GRACE_SECONDS)

            self._stop = stop
            signal.signal(signal.SIGTERM, self._terminate)
            # Handlers run in this thread alone, and a signal that lands in another would not end an untimed wait.
            while not result.done():
                wait([result], _TICK)
            if not result.result()[1]:
                raise SystemExit(f"Shard {shard} is incomplete. See: {command('status', self._values['out'])}")

    def _terminate(self, number: int, frame: FrameType | None) -> None:
        """SIGTERM also opens a preemption's grace time, and Slurm does not requeue a job that exits within it."""
        from submitit import JobEnvironment

        try:
            if self._stop:
                self._stop()
            job = JobEnvironment().job_id
            about = subprocess.run(["scontrol", "show", "job", job], capture_output=True, text=True).stdout
            if "JobState=RUNNING" in about and re.search(r"PreemptTime=(?!None)", about):
                subprocess.run(["scontrol", "requeue", job])
        finally:
            os._exit(1)

    def checkpoint(self, shard: str) -> Any:
        from submitit.helpers import DelayedSubmission

        if self._stop:
            self._stop()
        return DelayedSubmission(_ShardJob(self._values, self._sweep), shard)


def submit(
    benchmark: str | None = None,
    *,
    shards: int | None = None,
    partition: str | None = None,
    gpus: int | None = None,
    cpus: int | None = None,
    memory_gb: int | None = None,
    time: str | int | None = None,
    sbatch: Mapping[str, Any] | Sequence[str] | None = None,
    config: PathLike | None = None,
    dry_run: bool = False,
    **settings: Any,
) -> Submission:
    """As `hsri-eval submit` does. `gpus`, `cpus`, `memory_gb` and `time` are for each shard.

    Each model of a sweep gets a separate job array. The weights and the frames are downloaded first.
    With `dry_run`, nothing is sent or written.
    """
    given = {"shards": shards, "partition": partition, "gpus": gpus, "cpus": cpus, "memory_gb": memory_gb, "time": time}
    values = gather(config, settings | given | {"benchmark": benchmark, "sbatch": sbatch}, slurm=True)
    if is_suite(values):
        values["benchmark"] = [with_description(entry) for entry in benchmark_entries(values)]
    else:
        values = with_description(values)
    shared = {name: values.pop(name, None) for name in SLURM_FLAGS}
    dry_run = values.pop("dry_run", False) or dry_run
    try:
        import submitit
    except ImportError:
        raise InputError("submit needs submitit. In the checkout, run: pip install '.[slurm]'") from None
    if not values.get("out") or values.get("shard"):
        raise InputError("submit needs --out, on a file system that the nodes share, and takes --shards, not --shard.")
    out, sweep = Path(values["out"]).absolute(), is_sweep_request(values)
    if special := re.search(r"%[%0-9A-Za-z]|[\\\n]", str(out)):
        raise InputError(f"Slurm would read the {special[0]!r} in {out} as a pattern. Name another --out.")
    values = (values if sweep else as_single_run(values)) | {"out": str(out)}
    jobs: list[dict[str, Any]] = []
    arrays: list[dict[str, Any]] = []
    resources = []
    for entry in model_entries(values):
        slurm = read_resources(shared | {name: entry[name] for name in SLURM_FLAGS if name in entry})
        resources.append(slurm)
        jobs.append(values | {"model": [entry]} if sweep else values)
        about = {"model": entry.get("label") or entry["model"], "runs": _check_job(_on_cpu(jobs[-1]))}
        arrays.append(about | {"shards": slurm.shards, "options": options_of(slurm)})
    whole = plan_sweep(_on_cpu(values)) if sweep else None
    if dry_run:
        return Submission([], out / "slurm", arrays, estimates_of(_on_cpu(values)))
    with _outside_any_job():
        for slurm in resources:
            check_defaults(slurm)
    for job in jobs:
        _download(_on_cpu(job))
    if whole and whole.budget is not None:
        jobs = [job | {"budget": budget} for job, budget in zip(jobs, _budgets(whole, jobs), strict=True)]
    if whole:
        replace(whole, values=values).save()
    job_ids: list[str] = []
    for job, array in zip(jobs, arrays, strict=True):
        shares = [f"{index}/{array['shards']}" for index in range(array["shards"])]
        try:
            executor = submitit.SlurmExecutor(out / "slurm", max_num_timeout=MOST_TIME_OUTS)
            executor.update_parameters(**array["options"], setup=[_PASS_ON_CORES])
            with _outside_any_job():
                sent = executor.map_array(_ShardJob(job, sweep), shares)
        except RuntimeError as error:
            already = f" It had taken {', '.join(job_ids)}." if job_ids else ""
            raise InputError(f"Slurm did not take the job of {array['model']}: {error}{already}") from None
        job_ids += [shard.job_id for shard in sent]
    return Submission(job_ids, out / "slurm", arrays)


def _on_cpu(values: dict[str, Any]) -> dict[str, Any]:
    """The values to plan with on the login node, which may have no GPU."""
    return values | {"device": "cpu"} if values.get("device") else values


def _budgets(whole: SweepPlan, jobs: Sequence[dict[str, Any]]) -> list[float]:
    """The arrays run side by side, so each is given its model's part of the budget beforehand."""
    assert whole.budget is not None
    out = Path(whole.values["out"])
    groups = []
    for job in jobs:
        planned = plan_sweep(_on_cpu(job)).groups
        groups.append((planned[0][0], [(plan, RunFolder(out / name)) for _, cells in planned for plan, name in cells]))
    return divide(whole.budget, groups)


@contextmanager
def _outside_any_job() -> Iterator[None]:
    """A job passes its variables on to one that it submits, whose srun then asks for the old job's resources."""
    from submitit.helpers import clean_env

    if "SLURM_JOB_ID" not in os.environ:
        yield
        return
    site = {name: value for name, value in os.environ.items() if name.startswith(_SITE_VARIABLES)}
    with clean_env(["CUDA_VISIBLE_DEVICES"]):
        os.environ.update(site)
        yield


def _check_job(values: Mapping[str, Any]) -> int:
    """Check a job's input now, so that it does not fail after hours in the queue. Returns the number of runs."""
    groups = plan_request(values)
    for model, plans in groups:
        check_setup(model, [plan for plan, _ in plans])
    return sum(len(plans) for _, plans in groups)


def _download(values: Mapping[str, Any]) -> None:
    """Download one job's weights and frames here, where no GPU waits for them. Its shards and requeues share them."""
    for model, cells in plan_request(values):
        jobs = unfinished_jobs(cells, model, Path(values["out"]))
        frames = download_frames(jobs, threading.Event())
        if frames.errors:
            lack = f"{frames.wanted - frames.ready:,} of {frames.wanted:,} clips lack their frames. {frames.errors[0]}"
            if not frames.ready and not any(job.replies for job in jobs):
                advice = "On a machine that has a network, run `hsri-eval fetch` with the same flags."
                raise InputError(f"{lack} Nothing was sent. {advice}")
            log.warning("%s The job will try again, and their items fail if it cannot get them.", lack)
        if jobs and not constants.HF_HUB_OFFLINE:
            try:
                model.download()
                download_extractors([plan for plan, _ in cells])
            except InputError as error:
                log.warning("%s The job will download the weights, if they are not in the cache.", error)
