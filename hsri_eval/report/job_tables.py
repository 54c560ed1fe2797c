"""Tables about work to be done or under way."""

from collections.abc import Sequence
from typing import Any

from hsri_eval.analysis.status import Status
from hsri_eval.engine.estimate import DryRun
from hsri_eval.process.progress import clock
from hsri_eval.report.table import MISSING, Table


def status_table(status: Status) -> Table:
    rows = [
        [
            shard.shard,
            shard.state,
            shard.host or MISSING,
            *(f"{count:,}" for count in (shard.items, shard.replied, shard.scored)),
            ", ".join(f"{cause} {count:,}" for cause, count in shard.failed.items()) or "0",
            clock(shard.seconds_left) if shard.state == "running" else MISSING,
        ]
        for shard in status.shards
    ]
    notes = [f"{shard.shard}: {shard.message}" for shard in status.shards if shard.message]
    columns = ["shard", "state", "host", "items", "replied", "scored", "failed", "time left"]
    return Table(f"{status.run} is {'complete' if status.complete else 'incomplete'}", columns, rows, notes, labels=3)


def dry_run_table(runs: Sequence[DryRun]) -> Table:
    figures: list[tuple[Any, ...]] = [
        (r.items, r.requests, r.frames, r.input_tokens, r.output_tokens, r.cost) for r in runs
    ]
    names = [run.setting for run in runs]
    if len(runs) > 1:
        names.append("total")
        figures.append(tuple(None if None in column else sum(column) for column in zip(*figures, strict=True)))
    rows = [
        [name, *(f"{count:,}" for count in row[:-1]), MISSING if row[-1] is None else f"{row[-1]:,.4f}"]
        for name, row in zip(names, figures, strict=True)
    ]
    notes = [
        "Nothing was asked or written. Saved replies and the extractor are left out.",
        "Input tokens are rough, above all for frames: a run with --limit 2 gives the real count.",
    ]
    if runs[0].cost is None:
        notes.append("For the cost, give --price-in and --price-out.")
    notes += [f"{run.setting}: {run.unreadable:,} items have no readable footage." for run in runs if run.unreadable]
    columns = ["run", "items", "requests", "frames", "input tokens", "output tokens, at most", "cost"]
    return Table("Dry run", columns, rows, notes)
