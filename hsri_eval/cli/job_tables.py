"""Tables about work to be done or under way."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from hsri_eval.analysis.status import Status
from hsri_eval.engine.estimate import DryRun
from hsri_eval.process.progress import clock
from hsri_eval.report.score_tables import dollars
from hsri_eval.report.table import Table, table_of
from hsri_eval.sweeps.folder import sweep_folders, sweep_record

_RESOURCES = {
    "partition": "partition",
    "GPUs": "gpus_per_node",
    "cores": "cpus_per_task",
    "memory": "mem",
    "minutes": "time",
}


def status_table(status: Status) -> Table:
    rows = [
        {name: getattr(shard, name) for name in ("shard", "state", "host", "items", "replied", "scored")}
        | {
            "failed": ", ".join(f"{cause} {count:,}" for cause, count in shard.failed.items()) or "0",
            "time left": clock(shard.seconds_left) if shard.state == "running" else None,
        }
        for shard in status.shards
    ]
    notes = [f"{shard.shard}: {shard.message}" for shard in status.shards if shard.message]
    return table_of(f"{status.run} is {'complete' if status.complete else 'incomplete'}", rows, notes, labels=3)


def grid_status_table(path: str, found: Sequence[Status]) -> Table:
    known = {Path(status.run): status.shards for status in found}
    rows: list[dict[str, Any]] = []
    notes = [f"{name} is skipped: {reason}" for name, reason in sweep_record(path)["skipped"].items()]
    for folder in sweep_folders(path):
        name, shards = folder.relative_to(path).as_posix(), known.get(folder, [])
        states = Counter(shard.state for shard in shards)
        state = ", ".join(word if len(states) == 1 else f"{count} {word}" for word, count in states.items())
        counts: Counter[str] = Counter()
        for shard in shards:
            counts.update(items=shard.items, scored=shard.scored, failed=sum(shard.failed.values()))
        rows.append({"run": name, "state": state or "not started", **counts})
        notes += dict.fromkeys(f"{name}: {shard.message}" for shard in shards if shard.message)
    notes.append("For a run's shards and its time left, give its own folder.")
    title = f"{path}: {sum(status.complete for status in found)} of {len(rows)} runs are complete"
    return table_of(title, rows, notes, labels=2)


def arrays_table(arrays: Sequence[Mapping[str, Any]]) -> Table:
    rows = [
        {name: array[name] for name in ("model", "runs", "shards")}
        | {column: array["options"].get(name) for column, name in _RESOURCES.items()}
        | {"sbatch": " ".join(f"{name}={value}" for name, value in array["options"]["additional_parameters"].items())}
        for array in arrays
    ]
    return table_of("Job arrays, with each shard's resources", rows, ())


def dry_run_table(runs: Sequence[DryRun]) -> Table:
    def row(name: str, group: Sequence[DryRun]) -> dict[str, Any]:
        counts = ("items", "requests", "frames", "input_tokens")
        priced = [run for run in group if run.cost is not None]
        return {
            "run": name,
            **{count.replace("_", " "): sum(getattr(run, count) for run in group) for count in counts},
            "likely cost": dollars(sum(run.likely_cost or 0 for run in priced)) if priced else None,
            "at most": dollars(sum(run.cost or 0 for run in priced)) if priced else None,
        }

    rows = [row(run.setting, [run]) for run in runs]
    notes = ["Nothing was asked or written. Saved replies, the extractor and any judge are left out."]
    if any(run.from_replies for run in runs):
        notes.append(f"The likely cost is scaled by the {sum(run.from_replies for run in runs):,} saved replies.")
    if any(run.cost is not None and not run.from_replies for run in runs):
        notes.append("The likely cost is for a model that does not think first. To learn its habits, run --limit 2.")
    if any(run.cost is not None for run in runs):
        notes.append("At most, no cache is read, and every reply runs to its limit.")
    if any(run.cost is None for run in runs):
        notes.append("A model with no known price has no cost here. Give --price-in and --price-out.")
    notes += [f"{run.setting}: {run.unreadable:,} items have no readable footage." for run in runs if run.unreadable]
    return table_of("Dry run", [*rows, row("total", runs)] if len(runs) > 1 else rows, notes)
