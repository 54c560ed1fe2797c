"""report.html: one page that holds all that it shows, and can reach nothing else."""

import base64
import hashlib
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from importlib import resources
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined, Template
from markupsafe import Markup

from hsri_eval.analysis.audit import audit
from hsri_eval.analysis.sweep import Sweep
from hsri_eval.files.write import write_text
from hsri_eval.report import browser, captions, origin
from hsri_eval.report import score_tables as tables
from hsri_eval.report.audit_tables import audit_tables
from hsri_eval.report.charts import by_benchmark, radars, score_charts, sweep_charts
from hsri_eval.report.classes import class_results
from hsri_eval.report.contrast_tables import sweep_tables
from hsri_eval.report.sharing import public_name, shareable
from hsri_eval.report.table import Table, percent, with_interval
from hsri_eval.scoring.run import Run, notices

LONGEST_TABLE = 300


def write_page(runs: Sequence[Run], out: Path, *, sweeps: Sequence[Sweep] = (), scores_only: bool = False) -> None:
    """`runs` includes those of the `sweeps`. With `scores_only`, nothing of any item is read into the page."""
    if scores_only:
        runs, sweeps = shareable(runs, sweeps)
    names = captions.run_names(runs)
    swept = {run.path for sweep in sweeps for run in sweep.runs}
    groups = by_benchmark(runs) if len(runs) > 1 else []
    # A sweep's curves already set its runs side by side.
    unswept = [[run for run in group if run.path not in swept] for group in groups]
    page = _template().render(
        runs=[_about(run, name, scores_only) for run, name in zip(runs, names, strict=True)],
        benchmarks=list(dict.fromkeys(run.settings.benchmark for run in runs)),
        notices=notices(runs),
        sweeps=[
            {"complete": sweep.complete, "charts": sweep_charts(sweep), "tables": sweep_tables(sweep)}
            for sweep in sweeps
        ],
        groups=[
            {"table": tables.paper_table(group), "charts": score_charts(own), "radars": radars(own)}
            for group, own in zip(groups, unswept, strict=True)
        ],
        held=None if scores_only else browser.hold_items(runs),
    )
    write_text(out, page)


def _about(run: Run, name: str, scores_only: bool) -> dict[str, Any]:
    matrices, f1_tables = class_results(run)
    return {
        "name": name,
        "model": run.settings.model,
        "heading": captions.heading(run),
        "missing_items": captions.missing_items_note(run),
        "overall": run.scores.overall,
        "headline": tables.metrics_in(run, [run.scores.overall], tables.HEADLINE),
        "total": len(run.outcomes),
        "charts": score_charts([run]),
        "radars": radars([run]),
        "scores": [tables.score_table(run), *filter(None, [tables.baseline_table(run)])],
        "matrices": matrices,
        "f1": f1_tables,
        "breakdowns": [*map(_shortened, tables.breakdown_tables(run))],
        "audit": _audit(run, scores_only),
        "left_out": tables.left_out_table(run.record["data"]["left_out"]),
        "commands": None if scores_only else origin.commands(run),
        "origin": [table(run, private=not scores_only) for table in (origin.settings_table, origin.provenance_table)],
    }


def _audit(run: Run, scores_only: bool) -> list[Table]:
    if run.settings.method == "likelihood":
        return []
    # The page uses the audit's figures alone, and the filter spares it a row for every item.
    found = audit(run, statuses=["failed"])
    if scores_only:
        second = found.second_extractor and public_name(found.second_extractor)
        found = replace(found, extractor=run.scores.extractor, second_extractor=second)
    return audit_tables(found)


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
    environment.filters |= {"words": tables.words, "percent": percent, "with_interval": with_interval}
    environment.globals |= {
        "figure": tables.figure,
        "limits": browser,
        "style": _inline("page.css"),
        "script": _inline("browser.js"),
    }
    return environment.get_template("page.html")


def _inline(name: str) -> dict[str, str]:
    """A file's text, and the digest by which the page's policy lets it, and nothing else, apply."""
    text = (resources.files("hsri_eval.report") / "templates" / name).read_text(encoding="utf-8")
    return {"text": Markup(text), "digest": base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}
