"""The command that audits the extraction of one run, or of several."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from hsri_eval.cli.flags import Json, Reviewed, RunPaths
from hsri_eval.cli.help import usage
from hsri_eval.cli.output import emit, say
from hsri_eval.errors import InputError

if TYPE_CHECKING:
    from hsri_eval.analysis.audit import Audit
    from hsri_eval.scoring.run import Run


def _filter(name: str, text: str) -> Any:
    return typer.Option(f"--{name}", f"--{name}es" if name.endswith("s") else f"--{name}s", metavar="NAME", help=text)


@usage("audit runs/demo --status no_answer --out unanswered.csv", "--task", "--status", "--out")
def audit(
    runs: RunPaths,
    tasks: Annotated[list[str] | None, _filter("task", "Audit only this task.")] = None,
    statuses: Annotated[
        list[str] | None, _filter("status", "List only the replies with this status, such as no_answer or undecided.")
    ] = None,
    reasons: Annotated[
        list[str] | None,
        _filter("reason", "List only the replies with this reason for their status, such as cut_off."),
    ] = None,
    extractor: Annotated[
        str | None,
        typer.Option(
            metavar="KIND:NAME", help="Audit the answers that this extractor saved. Default: the latest extractor."
        ),
    ] = None,
    against: Annotated[
        str | None,
        typer.Option(
            metavar="KIND:NAME",
            help="Compare with the answers that this extractor saved. Default: the extractor before the latest.",
        ),
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Write the items as .csv or .jsonl, or the summary table as .tex or .md."),
    ] = None,
    as_json: Json = False,
    reviewed: Reviewed = False,
) -> None:
    """Show how the answers were extracted from the replies, and how much that could change a score.

    Several runs, or a sweep, give one table with a row for each run.
    """
    from hsri_eval.analysis.audit import audit as audit_run
    from hsri_eval.report.audit_summary import audit_summary
    from hsri_eval.report.audit_tables import audit_tables, dispute_tables, item_tables
    from hsri_eval.report.captions import heading, missing_items_note
    from hsri_eval.report.remedies import run_remedies
    from hsri_eval.scoring.run import load_run, with_reviews
    from hsri_eval.sweeps.folder import is_sweep, started_folders

    folders = [folder for path in runs for folder in (started_folders(path) if is_sweep(path) else [Path(path)])]
    opened = [load_run(folder, extractor) for folder in dict.fromkeys(folders)]
    if not opened:
        raise InputError(f"No run of {runs[0]} has started.")
    opened = with_reviews(opened) if reviewed else opened
    filters: dict[str, Any] = {"tasks": tasks or (), "statuses": statuses or (), "reasons": reasons or ()}
    audits = [audit_run(run, against=against, **filters) for run in opened]
    filtered, is_one_run = bool(statuses or reasons), len(runs) == 1 and not is_sweep(runs[0])
    if is_one_run:
        say(heading(opened[0]))
        if missing := missing_items_note(opened[0]):
            say("\n".join([missing, *map(str, run_remedies(opened[0]))]))
    if out:
        _export(out, audits, opened, names_runs=not is_one_run)
    content = [
        found if filtered else replace(found, items=[row for row in found.items if row["findings"]]) for found in audits
    ]
    if not is_one_run:
        emit(content, lambda: [audit_summary(audits, opened)], as_json)
        return
    [found], [run] = audits, opened
    emit(
        content[0],
        lambda: [*audit_tables(found, run), *dispute_tables(found), *item_tables(found, filtered=filtered)],
        as_json,
    )


def _export(out: Path, audits: list["Audit"], runs: list["Run"], *, names_runs: bool) -> None:
    from hsri_eval.files.write import write_text
    from hsri_eval.report.audit_summary import audit_summary
    from hsri_eval.report.formats import render
    from hsri_eval.scoring.run import inputs_of
    from hsri_eval.store.exports import check_export, export_rows
    from hsri_eval.store.written import exporting

    if out.suffix in (".tex", ".md"):
        check_export(out, *inputs_of(runs))
        with exporting(out) as scratch:
            write_text(scratch, render(audit_summary(audits, runs), "latex" if out.suffix == ".tex" else "markdown"))
        say(f"Wrote {out}.")
        return
    rows = [({"run": found.run} if names_runs else {}) | row for found in audits for row in found.items]
    export_rows(out, rows, *inputs_of(runs))
    say(f"Wrote {len(rows):,} items to {out}.")
