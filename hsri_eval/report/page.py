"""report.html: one self-contained page, which loads nothing from anywhere else."""

import base64
import hashlib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import cache
from importlib import resources
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined, Template
from markupsafe import Markup

from hsri_eval.analysis.audit import Audit, audit
from hsri_eval.analysis.conditions import model_name
from hsri_eval.analysis.ranking import ranking
from hsri_eval.analysis.score_warnings import score_warnings
from hsri_eval.files.write import write_text
from hsri_eval.report import browser, captions, origin
from hsri_eval.report import score_tables as tables
from hsri_eval.report.audit_tables import audit_tables
from hsri_eval.report.charts import COLOURS, ranking_chart, run_charts
from hsri_eval.report.classes import class_results
from hsri_eval.report.contrast_tables import detail_tables
from hsri_eval.report.glossary import meanings, overall_sentence, words
from hsri_eval.report.item_index import NO_ANSWER
from hsri_eval.report.paper_tables import reading_tables
from hsri_eval.report.ranking_table import ranking_table
from hsri_eval.report.reasons import reason_table
from hsri_eval.report.remedies import run_remedies, sweep_remedies
from hsri_eval.report.sharing import SharedRun
from hsri_eval.report.suite_table import has_several_benchmarks, names_with_benchmarks, suite_table
from hsri_eval.report.summary import INCOMPLETE_SWEEP
from hsri_eval.report.sweep_charts import DIFFERENCES, axis_for, sweep_charts
from hsri_eval.report.sweep_words import main_task
from hsri_eval.report.table import Table, as_cell, percent
from hsri_eval.report.table_flags import TableFlags
from hsri_eval.report.timelines import STYLES
from hsri_eval.report.undecided import unreadable_runs
from hsri_eval.report.verdict_tables import answer_tables, task_answer_tables
from hsri_eval.scoring.commands import next_step
from hsri_eval.scoring.run import Run, notices
from hsri_eval.scoring.sections import OVERALL, sections
from hsri_eval.scoring.warnings import share_in_words
from hsri_eval.sweeps.curves import Sweep

LONGEST_TABLE = 300


def write_page(
    runs: Sequence[Run], out: Path, *, sweeps: Sequence[Sweep] = (), choices: TableFlags | None = None
) -> None:
    """`runs` includes those of the `sweeps`. The page of shared runs has no items and no commands."""
    choices, is_shared = choices or TableFlags(), any(isinstance(run, SharedRun) for run in runs)
    names = dict(zip(runs, names_with_benchmarks(runs), strict=True))
    is_suite = has_several_benchmarks(runs)
    swept = {run.path for sweep in sweeps for run in sweep.runs}
    unfinished = {run.path for sweep in sweeps if not sweep.complete for run in sweep.runs}
    copies = {folder for sweep in sweeps for folder in sweep.copies}
    groups = captions.by_benchmark(runs) if len(runs) > 1 or choices.shape_the_table else []
    audits = {run: _audit(run) for run in runs if run.has_extraction or run.has_written}
    page = _template().render(
        runs=[
            _about(run, names[run], audits.get(run)) | {"has_own_banner": run.path not in unfinished} for run in runs
        ],
        benchmarks=list(dict.fromkeys(run.benchmark_name for run in runs)),
        notices=notices(runs),
        unreadable=unreadable_runs(runs, list(names.values())),
        suite=suite_table(runs) if is_suite else None,
        unfinished=[[] if is_shared else sweep_remedies(sweep) for sweep in sweeps if not sweep.complete],
        remarks=[str(remark) for sweep in sweeps if len(sweep.by_benchmark()) > 1 for remark in sweep.remarks],
        sweeps=[about for sweep in sweeps for about in _about_benchmarks(sweep, choices.x_axis, is_named=is_suite)],
        groups=[_together(group, names, swept, copies, choices) for group in groups],
        held=None if is_shared else browser.hold_items(runs, audits),
        item_export=None if is_shared else _item_export(runs, sweeps),
    )
    write_text(out, page)


def _item_export(runs: Sequence[Run], sweeps: Sequence[Sweep]) -> str:
    swept = {run.path for sweep in sweeps for run in sweep.runs}
    paths = [*(sweep.path for sweep in sweeps), *(run.path for run in runs if run.path not in swept)]
    benchmarks = [run.settings.benchmark for run in runs]
    return next_step(benchmarks, "report", [path.absolute() for path in paths], items="items.csv")


def _about_benchmarks(sweep: Sweep, x_axis: str | None, *, is_named: bool) -> list[dict[str, Any]]:
    parts = list(sweep.by_benchmark().values()) if has_several_benchmarks(sweep.runs) else [sweep]
    return [
        _about_sweep(part, axis_for(part, sweep, x_axis))
        | {"benchmark": part.runs[0].benchmark_name if is_named and part.runs else None}
        for part in parts
    ]


def _about_sweep(sweep: Sweep, x_axis: str | None) -> dict[str, Any]:
    """What the template needs of a sweep. The charts in `curves` have only the main task's panel."""
    has_curves = sweep.drawn or x_axis not in (None, "frames")
    charts = sweep_charts(sweep, x_axis) if has_curves else []
    main = words(main_task(sweep))
    curves = [chart for chart in charts if chart.name != DIFFERENCES]
    return {
        "answers": answer_tables(sweep),
        "remarks": [*map(str, sweep.remarks)],
        "curves": [replace(chart, panels=[p for p in chart.panels if p.title == main]) for chart in curves],
        "task_answers": task_answer_tables(sweep),
        "task_curves": [chart for chart in curves if len(chart.panels) > 1],
        "differences": [chart for chart in charts if chart.name == DIFFERENCES],
        "tables": detail_tables(sweep),
        "terms": meanings(sweep.runs) if sweep.runs else {},
    }


def _together(
    runs: Sequence[Run],
    names: Mapping[Run, str],
    swept: Collection[Path],
    copies: Collection[Path],
    choices: TableFlags,
) -> dict[str, Any]:
    standings = ranking([run for run in runs if run.path not in copies])
    # A sweep's curves already set its runs side by side, and a chart has colours for only so many runs.
    unswept = [run for run in runs if run.path not in swept]
    return {
        "ranking": ranking_table(standings, names),
        "chart": ranking_chart(standings, names),
        "charts": run_charts(unswept) if 1 < len(unswept) <= COLOURS else [],
        "tables": reading_tables(runs, choices),
        "chosen": choices.shape_the_table,
        "terms": meanings(runs),
    }


def _about(run: Run, name: str, audited: Audit | None) -> dict[str, Any]:
    matrices, f1_tables = class_results(run)
    is_shared = isinstance(run, SharedRun)
    return {
        "name": name,
        "model": model_name(run),
        "terms": meanings([run]),
        "noted": [*map(str, tables.metrics_in(run, sections(run.scores).values(), ("table", "note")))],
        "control": run.settings.control,
        "overall_sentence": overall_sentence(run) if len(run.scores.tasks) > 1 else None,
        "doubts": score_warnings(run)[OVERALL],
        "heading": captions.heading(run),
        "missing_items": captions.missing_items_note(run),
        "remedies": [] if is_shared else run_remedies(run),
        "overall": run.scores.overall,
        "headline": tables.metrics_in(run, [run.scores.overall], tables.HEADLINE),
        "total": len(run.outcomes),
        "charts": run_charts([run]),
        "scores": tables.score_table(run),
        "has_rounds": run.settings.circular or run.settings.repeats > 1,
        "is_of_people": bool(run.people),
        "baselines": tables.baseline_table(run),
        "matrices": matrices,
        "f1": f1_tables,
        "breakdowns": [*map(_shortened, tables.breakdown_tables(run))],
        "audit": audit_tables(audited, run) if audited else [],
        "reasons": reason_table(run),
        "left_out": tables.left_out_table(run.record["data"]["left_out"]),
        "commands": None if is_shared else origin.commands(run),
        "origin": [origin.settings_table(run), origin.provenance_table(run)],
    }


def _audit(run: Run) -> Audit:
    # The page uses the audit's figures alone, so the filter avoids building a row for every item.
    return run.audit() if isinstance(run, SharedRun) else audit(run, statuses=["failed"])


def _shortened(table: Table) -> Table:
    if len(table.rows) <= LONGEST_TABLE:
        return table
    note = f"These are the first {LONGEST_TABLE} of {len(table.rows):,} rows. scores.json has them all."
    return replace(table, rows=table.rows[:LONGEST_TABLE], notes=[*table.notes, note])


@cache
def _template() -> Template:
    environment = Environment(
        loader=PackageLoader("hsri_eval.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "percent": percent,
        "as_cell": as_cell,
        "share_in_words": share_in_words,
        "across": lambda spot: _percentage(spot[0]),
        "down": lambda spot: _percentage(1 - spot[1]),
    }
    environment.globals |= {
        "figure": tables.figure,
        "limits": browser,
        "NO_ANSWER": NO_ANSWER,
        "INCOMPLETE_SWEEP": INCOMPLETE_SWEEP,
        "style": _inline("page.css"),
        "page_script": _inline("page.js"),
        "script": _inline("browser.js"),
        "timeline_script": _inline("timeline.js"),
        "mark_styles": [style._asdict() for style in STYLES.values()],
    }
    return environment.get_template("page.html")


def _percentage(share: float) -> str:
    return f"{round(100 * share, 2):g}%"


def _inline(name: str) -> dict[str, str]:
    """A file's text, and the digest by which the page's Content-Security-Policy allows it."""
    text = (resources.files("hsri_eval.report") / "templates" / name).read_text(encoding="utf-8")
    return {"text": Markup(text), "digest": base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}
