"""Send a run or a sweep to Slurm, as an array of shards that requeue themselves."""

import logging
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hsri_eval.api.preflight import plan_request
from hsri_eval.api.running import run_values
from hsri_eval.api.sweeping import as_single_run, is_sweep_request, sweep_values
from hsri_eval.config_files import SLURM_FLAGS, gather
from hsri_eval.engine.signals import GRACE_SECONDS, stop_on_signals
from hsri_eval.errors import InputError
from hsri_eval.extraction import extractor_for
from hsri_eval.files import PathLike

MOST_TIME_OUTS = 100
LONGEST_WARNING_SECONDS = 90


@dataclass(frozen=True)
class Submission:
    job_ids: list[str]
    logs: Path


class _ShardJob:
    """submitit calls `checkpoint` on Slurm's warning signal, and then requeues the job. Nothing else requeues it."""

    def __init__(self, values: Mapping[str, Any], sweep: bool) -> None:
        self._values, self._sweep = dict(values), sweep
        self._stop: Callable[[], None] | None = None

    def __call__(self, shard: str) -> None:
        logging.basicConfig(format="%(asctime)s %(message)s")
        logging.getLogger("hsri_eval").setLevel(logging.INFO)
        work = sweep_values if self._sweep else run_values
        # `checkpoint` interrupts the main thread and never returns to it, so that thread must not be holding a reply.
        with stop_on_signals(["SIGINT", "SIGTERM"]) as cancel, ThreadPoolExecutor(1) as pool:
            result = pool.submit(work, self._values | {"shard": shard}, cancel)

            def stop() -> None:
                cancel.set()
                wait([result], GRACE_SECONDS)

            self._stop = stop
            if not result.result()[1]:
                raise SystemExit(f"Shard {shard} is incomplete. See `hsri-eval status {self._values['out']}`.")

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
    sbatch: Mapping[str, Any] | None = None,
    config: PathLike | None = None,
    **settings: Any,
) -> Submission:
    """As `hsri-eval submit` does. `gpus`, `cpus`, `memory_gb` and `time` are for each shard."""
    given = {"shards": shards, "partition": partition, "gpus": gpus, "cpus": cpus, "memory_gb": memory_gb, "time": time}
    values = gather(config, settings | given | {"benchmark": benchmark, "sbatch": sbatch}, slurm=True)
    slurm = {name: values.pop(name, None) for name in SLURM_FLAGS}
    try:
        import submitit
    except ImportError:
        raise InputError("submit needs submitit. In the checkout, run: pip install '.[slurm]'") from None
    if not values.get("out") or values.get("shard"):
        raise InputError("submit needs --out, on a file system that the nodes share, and takes --shards, not --shard.")
    count, minutes = int(slurm["shards"] if slurm["shards"] is not None else 1), _minutes(slurm["time"] or 240)
    if count < 1:
        raise InputError(f"--shards must be 1 or more, not {count}.")
    out, sweep = Path(values["out"]).absolute(), is_sweep_request(values)
    _rehearse(values)
    job = _ShardJob((values if sweep else as_single_run(values)) | {"out": str(out)}, sweep)
    try:
        executor = submitit.SlurmExecutor(out / "slurm", max_num_timeout=MOST_TIME_OUTS)
        wanted = {
            "partition": slurm["partition"],
            "gpus_per_node": slurm["gpus"] or None,
            "cpus_per_task": slurm["cpus"],
            "mem": slurm["memory_gb"] and f"{slurm['memory_gb']}G",
        }
        executor.update_parameters(
            job_name="hsri-eval",
            time=minutes,
            signal_delay_s=min(LONGEST_WARNING_SECONDS, minutes * 15),
            array_parallelism=count,
            stderr_to_stdout=True,
            additional_parameters={"requeue": True, **(slurm["sbatch"] or {})},
            **{name: value for name, value in wanted.items() if value is not None},
        )
        jobs = executor.map_array(job, [f"{index}/{count}" for index in range(count)])
    except RuntimeError as error:
        raise InputError(f"Slurm did not take the job: {error}") from None
    return Submission([job.job_id for job in jobs], out / "slurm")


def _rehearse(values: Mapping[str, Any]) -> None:
    """Bad input should fail here, and not after hours in the queue. The login node may have no GPU."""
    for model, plans in plan_request({**values, "device": "cpu"}):
        extractor_for(plans[0][0].settings)
        if model.remote:
            # This reads the key, and sends nothing.
            model.load()
            model.close()


def _minutes(limit: str | int) -> int:
    """Slurm's own forms: minutes, MM:SS, HH:MM:SS, D-HH, D-HH:MM and D-HH:MM:SS."""
    days, dash, rest = str(limit).rpartition("-")
    parts = rest.split(":")
    if len(parts) > 3 or not all(part.isdecimal() for part in (*parts, *([days] if dash else []))):
        raise InputError(f"--time {limit} should be minutes, HH:MM:SS or D-HH:MM:SS.")
    units = (3600, 60, 1) if dash or len(parts) == 3 else (60, 1)
    seconds = int(days or 0) * 86400 + sum(int(part) * unit for part, unit in zip(parts, units, strict=False))
    return max(1, -(-seconds // 60))
