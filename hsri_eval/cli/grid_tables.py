"""A whole sweep's progress, and the jobs that it would send, as tables."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from hsri_eval.analysis.status import Status
from hsri_eval.report.table import MISSING, Table
from hsri_eval.store.sweeps import sweep_folders, sweep_record

_RESOURCES = {
    "partition": "partition",
    "gpus_per_node": "GPUs",
    "cpus_per_task": "cores",
    "mem": "memory",
    "time": "minutes",
}


def grid_status_table(path: str, found: Sequence[Status]) -> Table:
    known, skipped = {Path(status.run): status for status in found}, sweep_record(path)["skipped"]
    rows, notes = [], [f"{name} is skipped: {reason}" for name, reason in skipped.items()]
    for folder in sweep_folders(path):
        name, shards = folder.relative_to(path).as_posix(), known[folder].shards if folder in known else []
        if not shards:
            rows.append([name, "not started", *[MISSING] * 3])
            continue
        states = Counter(shard.state for shard in shards)
        state = ", ".join(own if len(states) == 1 else f"{count} {own}" for own, count in states.items())
        counts = ([s.items for s in shards], [s.scored for s in shards], [sum(s.failed.values()) for s in shards])
        rows.append([name, state, *(f"{sum(own):,}" for own in counts)])
        notes += dict.fromkeys(f"{name}: {shard.message}" for shard in shards if shard.message)
    complete = sum(status.complete for status in found)
    notes.append("For a run's shards and its time left, give its own folder.")
    title = f"{path}: {complete} of {len(rows)} runs are complete"
    return Table(title, ["run", "state", "items", "scored", "failed"], rows, notes, labels=2)


def arrays_table(arrays: Sequence[Mapping[str, Any]]) -> Table:
    rows = [
        [
            *(str(array[name]) for name in ("model", "runs", "shards")),
            *(str(array["options"].get(name, MISSING)) for name in _RESOURCES),
            " ".join(f"{name}={value}" for name, value in array["options"]["additional_parameters"].items()),
        ]
        for array in arrays
    ]
    columns = ["model", "runs", "shards", *_RESOURCES.values(), "sbatch"]
    return Table("Job arrays, with each shard's resources", columns, rows)
