"""Write the results of runs and sweeps: their scores, pages, tables and figures."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

from hsri_eval.analysis.sweep import Sweep, load_sweep
from hsri_eval.engine.plan import Plan
from hsri_eval.engine.shards import Shard, split
from hsri_eval.errors import InputError
from hsri_eval.files import PathLike
from hsri_eval.files.write import write_rows, write_text
from hsri_eval.report.contrast_tables import sweep_rows
from hsri_eval.report.figures import save_figures
from hsri_eval.report.page import write_page
from hsri_eval.report.paper_tables import Choices, check_choices, full_table, reading_tables
from hsri_eval.report.table import Format, render
from hsri_eval.scoring.run import Run, load_run, with_reviews
from hsri_eval.spec.flat import listed, split_list
from hsri_eval.store.exports import STAMP, check_export
from hsri_eval.store.folder import RunFolder
from hsri_eval.store.sweeps import is_sweep

T = TypeVar("T")
_TABLE_FORMATS: dict[str, Format] = {".md": "markdown", ".csv": "csv", ".tex": "latex"}


def publish_run(plan: Plan, path: Path, shard: Shard) -> Run:
    folder = RunFolder(path)
    items = list(zip(plan.items, plan.prompts.values(), strict=True))
    answers = folder.answer_set(plan.spec.extractor)
    return _publish(lambda: Run(folder, answers, items), lambda run: [run], write_run, shard)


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


def export_rows(out: Path, rows: Sequence[Mapping[str, Any]], runs: Sequence[Run]) -> None:
    check_export(out, *(path for run in runs for path in run.inputs))
    write_rows(out, rows)


def table_choices(mean_over: str | Sequence[str] | None, metrics: str | Sequence[str] | None) -> Choices:
    """A setting may be spelt as its flag is, such as max-side."""
    settings = [name.replace("-", "_") for name in split_list(mean_over or ())]
    return Choices(list(dict.fromkeys(settings)), list(dict.fromkeys(split_list(metrics or ()))))


def _table_text(runs: Sequence[Run], choices: Choices, form: Format) -> str:
    if form == "csv":
        return render(full_table(runs, choices), form)
    stamp = f"<!-- {STAMP} table -->" if form == "markdown" else f"% {STAMP} table"
    return "\n".join([stamp + "\n", *(render(table, form) for table in reading_tables(runs, choices))])


def write_report(
    paths: PathLike | Sequence[PathLike],
    out: PathLike,
    *,
    scores_only: bool = False,
    figures: PathLike | None = None,
    items: PathLike | None = None,
    reviewed: bool = False,
    mean_over: str | Sequence[str] = (),
    metrics: str | Sequence[str] = (),
) -> list[Run]:
    """Write a page (.html), or the table of models by task and metric (.md, .csv, .tex), as `hsri-eval report` does."""
    out, paths = Path(out), listed(paths)
    if out.suffix not in (".html", *_TABLE_FORMATS):
        raise InputError(f"--out {out} should end in .html for the page, or in .md, .csv or .tex for the table.")
    if scores_only and items:
        raise InputError("--items holds transcripts and replies, so it cannot go with --scores-only.")
    sweeps = {path: load_sweep(path, reviewed=reviewed) for path in paths if is_sweep(path)}
    runs = [run for path in paths for run in (sweeps[path].runs if path in sweeps else [load_run(path)])]
    runs = with_reviews(runs) if reviewed else runs
    choices = table_choices(mean_over, metrics)
    check_choices(runs, choices)
    check_export(out, *(path for run in runs for path in run.inputs))
    if out.suffix == ".html":
        write_page(runs, out, sweeps=list(sweeps.values()), scores_only=scores_only, choices=choices)
    else:
        write_text(out, _table_text(runs, choices, _TABLE_FORMATS[out.suffix]))
    if figures:
        save_figures(runs, list(sweeps.values()), Path(figures))
    if items:
        export_rows(Path(items), [{"run": str(run.path)} | row for run in runs for row in run.rows()], runs)
    return runs
