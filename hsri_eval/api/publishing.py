"""Write the results of a run or a sweep, while other shards may still be adding to it."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

from hsri_eval.analysis.sweep import Sweep, load_sweep
from hsri_eval.engine.plan import Plan
from hsri_eval.engine.shards import Shard, split
from hsri_eval.files.write import write_rows
from hsri_eval.report.contrast_tables import sweep_rows
from hsri_eval.report.figures import save_figures
from hsri_eval.report.page import write_page
from hsri_eval.scoring.run import Run
from hsri_eval.store.folder import RunFolder

T = TypeVar("T")


def publish_run(plan: Plan, path: Path, shard: Shard) -> Run:
    folder = RunFolder(path)
    items = list(zip(plan.items, plan.prompts.values(), strict=True))
    return _publish(
        lambda: Run(folder, folder.answer_set(plan.spec.extractor), items), lambda run: [run], write_run, shard
    )


def publish_sweep(path: Path, shard: Shard) -> Sweep:
    return _publish(lambda: load_sweep(path), lambda sweep: sweep.runs, _write_sweep, shard)


def write_run(run: Run) -> None:
    run.save_scores()
    write_page([run], run.path / "report.html")


def _write_sweep(sweep: Sweep) -> None:
    write_rows(sweep.path / "sweep.csv", sweep_rows(sweep))
    save_figures([], [sweep], sweep.path)
    write_page(sweep.runs, sweep.path / "report.html", sweeps=[sweep])


def _publish(read: Callable[[], T], runs: Callable[[T], Sequence[Run]], write: Callable[[T], None], shard: Shard) -> T:
    """Of several shards only the last writes. If another added to the folder meanwhile, that is taken in too."""
    while True:
        result = read()
        if shard.count > 1 and any(o.status == "pending" for run in runs(result) for o in run.outcomes):
            return result
        write(result)
        if shard.count == 1 or not any(run.outdated() for run in runs(result)):
            return result


def share_is_complete(run: Run, shard: Shard) -> bool:
    own = {item.id for item in split([outcome.item for outcome in run.outcomes], shard.count)[shard.index]}
    return all(run.settled(outcome) for outcome in run.outcomes if outcome.item.id in own)
