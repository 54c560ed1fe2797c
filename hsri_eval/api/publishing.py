"""Write the results of runs and sweeps: their scores, pages, tables and figures."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

from hsri_eval.analysis.status import save_progress
from hsri_eval.api.reading import Source, folder_of, runs_in
from hsri_eval.engine.plan import Plan
from hsri_eval.engine.shards import Shard, split
from hsri_eval.errors import InputError
from hsri_eval.files import PathLike
from hsri_eval.files.write import write_rows, write_text
from hsri_eval.records import Outcome
from hsri_eval.report.captions import by_benchmark
from hsri_eval.report.citations import bibliography
from hsri_eval.report.contrast_tables import sweep_rows
from hsri_eval.report.csv_table import full_table
from hsri_eval.report.figures import save_figures
from hsri_eval.report.formats import Format, render
from hsri_eval.report.methods import methods as methods_of
from hsri_eval.report.page import write_page
from hsri_eval.report.pasted_tables import benchmarks_csv, paper_tables
from hsri_eval.report.run_grid import check_choices
from hsri_eval.report.sharing import shareable
from hsri_eval.report.table_flags import TableFlags
from hsri_eval.scoring.run import Run, inputs_of, with_reviews
from hsri_eval.settings.flat import listed, split_list
from hsri_eval.store.exports import check_export, export_rows
from hsri_eval.store.folder import RunFolder
from hsri_eval.store.written import exporting, remove_result
from hsri_eval.sweeps.curves import Sweep, load_sweep
from hsri_eval.sweeps.folder import is_sweep, sweep_figures

T = TypeVar("T", bound=Run | Sweep)
Names = str | Sequence[str] | None
_TABLE_FORMATS: dict[str, Format] = {".md": "markdown", ".csv": "csv", ".tex": "latex"}


def publish_run(plan: Plan, path: Path, shard: Shard, *, report: bool) -> Run:
    folder = RunFolder(path)
    items = list(zip(plan.items, plan.prompts.values(), strict=True))
    answers = folder.answer_set(plan.settings)
    return _publish(lambda: Run(folder, answers, items), lambda run: write_run(run, report=report), shard)


def publish_sweep(path: Path, shard: Shard, *, report: bool) -> Sweep:
    return _publish(lambda: load_sweep(path), lambda sweep: _write_sweep(sweep, report=report), shard)


def write_run(run: Run, *, report: bool) -> None:
    page = run.path / "report.html"
    if not report:
        remove_result(page)  # An earlier page would pass for that of the new scores.
    run.save_scores()
    save_progress(run)
    if run.items[0].target is None and not run.settings.control:
        with exporting(run.path / "predictions.csv", is_result=True) as scratch:
            write_rows(scratch, [*map(_prediction, run.outcomes)])
    if report:
        with exporting(page, is_result=True) as scratch:
            write_page([run], scratch)


def _prediction(outcome: Outcome) -> dict[str, Any]:
    """In each form that leaderboards ask for. It is empty where the reply chose nothing, since we never guess."""
    if outcome.grade:
        return {"id": outcome.item.id, "answer": outcome.value, "status": outcome.status}
    item, key = outcome.item, "".join(outcome.chosen[:1])
    index = list(item.options).index(key) if key else None
    return {"id": item.id, "letter": key, "index": index, "text": item.options.get(key), "status": outcome.status}


def _write_sweep(sweep: Sweep, *, report: bool) -> None:
    page = sweep.path / "report.html"
    if not report:
        for outdated in (page, *sweep_figures(sweep.path)):
            remove_result(outdated)
    with exporting(sweep.path / "sweep.csv", is_result=True) as scratch:
        write_rows(scratch, sweep_rows(sweep))
    if report:
        save_figures([], [sweep], sweep.path)
        with exporting(page, is_result=True) as scratch:
            write_page(sweep.runs, scratch, sweeps=[sweep])


def _publish(read: Callable[[], T], write: Callable[[T], None], shard: Shard) -> T:
    """Only the last shard to finish writes. It writes again if another shard added to the folder meanwhile."""
    while True:
        result = read()
        runs = result.runs if isinstance(result, Sweep) else [result]
        is_due = (o.status == "pending" and not run.awaits_a_judge(o) for run in runs for o in run.outcomes)
        if shard.count > 1 and any(is_due):
            return result
        write(result)
        if shard.count == 1 or not any(run.outdated() for run in runs):
            return result


def share_is_complete(run: Run, shard: Shard) -> bool:
    ids = {item.id for item in split(run.items, shard.count)[shard.index]}
    return all(run.settled(o) or run.awaits_a_judge(o) for o in run.outcomes if o.item.id in ids)


def table_choices(
    mean_over: Names = (),
    metrics: Names = (),
    show: Names = (),
    against: Any = None,
    x_axis: str | None = None,
    cells: str | None = None,
) -> TableFlags:
    """A setting may be spelt as its flag is, such as max-side."""

    def names(given: Names) -> list[str]:
        return list(dict.fromkeys(name.replace("-", "_") for name in split_list(given or ())))

    row = None if against is None else str(against)
    metric_names = list(dict.fromkeys(split_list(metrics or ())))
    return TableFlags(names(mean_over), metric_names, names(show), row, x_axis and x_axis.replace("-", "_"), cells)


def _table_text(runs: Sequence[Run], choices: TableFlags, form: Format) -> str:
    if form == "csv":
        has_several = len(by_benchmark(runs)) > 1
        return render((benchmarks_csv if has_several else full_table)(runs, choices), form)
    return "\n".join(render(table, form) for table in paper_tables(runs, choices))


def with_sweep_opened(source: Source, *, reviewed: bool) -> Source:
    """A sweep's curves are worked out when it is opened, so an open sweep is opened again to apply a review."""
    if isinstance(source, Sweep) and (not reviewed or any(run.as_extracted for run in source.runs)):
        return source
    path = folder_of(source)
    return load_sweep(path, reviewed=reviewed) if is_sweep(path) else source


def sweeps_among(sources: Sequence[Source]) -> list[Sweep]:
    return list({source.path: source for source in sources if isinstance(source, Sweep)}.values())


def write_report(
    paths: Source | Sequence[Source],
    out: PathLike,
    *,
    scores_only: bool = False,
    figures: PathLike | None = None,
    items: PathLike | None = None,
    reviewed: bool = False,
    mean_over: str | Sequence[str] = (),
    metrics: str | Sequence[str] = (),
    show: str | Sequence[str] = (),
    against: str | int | None = None,
    x_axis: str | None = None,
    methods: PathLike | None = None,
    cells: str | None = None,
) -> list[Run]:
    """Write a page (.html), or the table of models by task and metric (.md, .csv, .tex), as `hsri-eval report` does.

    `paths` are runs and sweeps, or their folders. `methods` gets a .bib file of the same name beside it.
    """
    out, choices = Path(out), table_choices(mean_over, metrics, show, against, x_axis, cells)
    if out.suffix not in (".html", *_TABLE_FORMATS):
        raise InputError(f"--out {out} should end in .html for the page, or in .md, .csv or .tex for the table.")
    if scores_only and items:
        raise InputError("--items holds transcripts and replies, so it cannot go with --scores-only.")
    if scores_only and methods:
        raise InputError("--methods names the data's files and your settings, so it cannot go with --scores-only.")
    sources = [with_sweep_opened(source, reviewed=reviewed) for source in listed(paths)]
    runs, sweeps = [run for source in sources for run in runs_in(source)], sweeps_among(sources)
    runs = with_reviews(runs) if reviewed else runs
    check_choices(runs, choices)
    if choices.x_axis and not (sweeps and (figures or out.suffix == ".html")):
        raise InputError("--x-axis draws a sweep, so it needs a sweep's folder, and a page or --figures.")
    if methods:
        check_export(Path(methods), out, *inputs_of(runs))
        check_export(Path(methods).with_suffix(".bib"), methods, *inputs_of(runs))
    is_result = len(sources) == 1 and out.resolve() == Path(folder_of(sources[0]), "report.html").resolve()
    if not is_result:
        check_export(out, *inputs_of(runs))
    shown, swept = shareable(runs, sweeps) if scores_only else (runs, sweeps)
    with exporting(out, is_result=is_result) as scratch:
        if out.suffix == ".html":
            write_page(shown, scratch, sweeps=swept, choices=choices)
        else:
            write_text(scratch, _table_text(shown, choices, _TABLE_FORMATS[out.suffix]))
    if figures:
        save_figures(shown, swept, Path(figures), choices.x_axis)
    if methods:
        with exporting(Path(methods)) as scratch:
            write_text(scratch, methods_of(runs, choices, latex=Path(methods).suffix == ".tex"))
        with exporting(Path(methods).with_suffix(".bib")) as scratch:
            write_text(scratch, bibliography(runs))
    if items:
        export_rows(Path(items), [{"run": str(run.path)} | row for run in runs for row in run.rows()], *inputs_of(runs))
    return runs
