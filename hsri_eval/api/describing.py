"""Describe a benchmark's data with no model, and write the description out for a paper."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from hsri_eval.analysis.description import Description, gold_by_option_count, item_figures
from hsri_eval.analysis.suspect_items import SuspectItems, suspect_items
from hsri_eval.api.preflight import plan_data
from hsri_eval.api.reading import Source, runs_in
from hsri_eval.benchmarks.base import in_order
from hsri_eval.benchmarks.objects import GivenBenchmark
from hsri_eval.errors import InputError
from hsri_eval.files import PathLike
from hsri_eval.files.write import write_text
from hsri_eval.records import grouped
from hsri_eval.report.description_charts import description_charts
from hsri_eval.report.description_tables import data_tables
from hsri_eval.report.figures import save_drawings
from hsri_eval.report.latex import as_latex
from hsri_eval.settings.flat import listed
from hsri_eval.store.configs import gather
from hsri_eval.store.exports import export_rows
from hsri_eval.store.written import exporting, remove_result


def describe(
    benchmark: GivenBenchmark | None = None,
    *,
    runs: Source | Sequence[Source] = (),
    out: PathLike | None = None,
    config: PathLike | None = None,
    **settings: Any,
) -> Description:
    """The figures that `hsri-eval describe` prints. With `out`, also write its tables, figures and lists there."""
    folder = None if out is None else Path(out).expanduser()
    if folder and folder.exists() and not folder.is_dir():
        raise InputError(f"--out {folder} is a file. Name a folder.")
    plan = plan_data(gather(config, settings | {"benchmark": benchmark}))[0]
    chosen = {item.id for item in plan.items}
    items = [item for item in plan.dataset.items if item.id in chosen]  # A control may have moved the plan's options.
    suspects = None
    if sources := listed(runs):
        suspects = suspect_items([run for source in sources for run in runs_in(source)], items, plan.dataset.items)
    by_task = grouped(items, lambda item: item.task)
    notices = list(plan.dataset.notices)
    recordings = plan.benchmark.summarise_recordings()
    if plan.settings.limit or plan.settings.sample or plan.settings.only:
        notices.append("The items are a selection" + (", but the recordings and marks are not." if recordings else "."))
    description = Description(
        benchmark=plan.benchmark_name,
        overall=item_figures(items),
        tasks={task: item_figures(by_task[task]) for task in in_order(plan.benchmark, by_task)},
        gold_by_option_count=gold_by_option_count(items),
        recordings=recordings,
        left_out=dict(plan.dataset.left_out),
        notices=notices,
        suspects=suspects,
    )
    if folder:
        _write(description, folder)
    return description


def _write(description: Description, folder: Path) -> None:
    with exporting(folder / "description.tex") as scratch:
        write_text(scratch, "\n".join(map(as_latex, data_tables(description))))
    save_drawings([(chart, description.notices) for chart in description_charts(description)], folder)
    if description.suspects:
        _write_lists(description.suspects, folder)


def _write_lists(suspects: SuspectItems, folder: Path) -> None:
    lists = {"right-without-video": suspects.right_without_video, "agreed-against-gold": suspects.agreed_against_gold}
    for name, found in lists.items():
        path = folder / f"{name}.jsonl"
        if found:
            export_rows(path, [{"id": item_id} for item_id in found.ids])
        else:
            remove_result(path)  # An earlier list would pass for that of these runs.
