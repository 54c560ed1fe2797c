"""The commands that read runs."""

from pathlib import Path
from typing import Annotated, Any

import typer

import hsri_eval
from hsri_eval.cli import flags
from hsri_eval.cli.auditing import audit
from hsri_eval.cli.flags import Json, Reviewed, RunPath, RunPaths, Verbose, takes
from hsri_eval.cli.output import emit, finish, say
from hsri_eval.errors import InputError

Export = Annotated[Path | None, typer.Option(metavar="FILE", help="Write the items to a .csv or .jsonl file.")]


def review(
    run: RunPath,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="Write a sheet to fill in (.csv or .jsonl).")] = None,
    sample: Annotated[
        int | None, typer.Option(min=1, help="The sheet's size. Default: 100, or what each written task still needs.")
    ] = None,
    doubtful: Annotated[bool, typer.Option("--doubtful", help="List the doubtful items instead.")] = False,
    seed: int = 0,
    choices: Annotated[bool, typer.Option("--choices", help="The multiple-choice replies of a judged run.")] = False,
    read: Annotated[Path | None, typer.Option(metavar="FILE", help="Read a filled sheet back.")] = None,
    reviewer: Annotated[str | None, typer.Option(help="Who filled it in. Default: the sheet's name.")] = None,
) -> None:
    """Have people check replies, to measure the extractor or to correct a judge's score."""
    from hsri_eval.analysis.review import reviews_written_answers

    if (out is None) == (read is None):
        raise InputError("Give --out to write a sheet, or --read to read one back.")
    if out:
        opened = hsri_eval.load_run(run)
        count = hsri_eval.export_review(opened, out, sample=sample, doubtful=doubtful, seed=seed, choices=choices)
        is_written = reviews_written_answers(opened, choices=choices)
        job = "`right` column with yes or no, skipping no row" if is_written else "`chose` column"
        say(f"Wrote {count:,} replies to {out}. Fill in its {job}, then read it back with --read.")
    elif read:
        say(f"Kept {hsri_eval.import_review(run, read, reviewer=reviewer):,} verdicts.")
        audit([run])


def compare(runs: RunPaths, out: Export = None, as_json: Json = False, reviewed: Reviewed = False) -> None:
    """Compare runs with the first item by item, or sweeps cell by cell. --out writes the items that flipped."""
    from hsri_eval.analysis.compare import compare_pairs
    from hsri_eval.api.reading import pairs_to_compare, runs_in
    from hsri_eval.report.contrast_tables import comparison_table
    from hsri_eval.scoring.run import inputs_of, with_reviews

    groups = [runs_in(path) for path in runs]
    opened = [run for group in groups for run in group]
    if reviewed:
        corrections = dict(zip(opened, with_reviews(opened), strict=True))
        groups = [[corrections[run] for run in group] for group in groups]
    pairs = pairs_to_compare(runs, groups)
    comparisons = compare_pairs(pairs)
    if out:
        from hsri_eval.store.exports import export_rows

        export_rows(out, [row for comparison in comparisons for row in comparison.flipped], *inputs_of(opened))
    compared = zip(comparisons, pairs, strict=True)
    emit(comparisons, lambda: [comparison_table(comparison, pair) for comparison, pair in compared], as_json)


def report(
    runs: RunPaths,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help=".html for the page; .md, .csv or .tex for the table.")
    ] = None,
    scores_only: Annotated[
        bool, typer.Option("--scores-only", help="Figures alone: no text of the data's, the model's or yours.")
    ] = False,
    figures: Annotated[Path | None, typer.Option(metavar="DIR", help="Save the figures as PNG and PDF.")] = None,
    items: Export = None,
    as_json: Json = False,
    verbose: Verbose = False,
    reviewed: Reviewed = False,
    mean_over: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="The mean and deviation over a setting, such as seed.")
    ] = None,
    metrics: Annotated[list[str] | None, typer.Option(metavar="A,B", help="The table's metrics.")] = None,
    show: Annotated[list[str] | None, typer.Option(metavar="n,majority", help="Further rows for the table.")] = None,
    against: Annotated[
        str | None, typer.Option(metavar="ROW", help="Mark differences from a label, run, row number or NAME=VALUE.")
    ] = None,
    cells: Annotated[str | None, typer.Option(metavar="score|interval|sd", help="What a task's cell holds.")] = None,
    x_axis: Annotated[str | None, typer.Option(metavar="NAME", help="Draw a sweep against this setting.")] = None,
    methods: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write a paper's methods, and a .bib file.")
    ] = None,
) -> None:
    """Write one page, or one table, for any runs and sweeps."""
    from hsri_eval.api.publishing import sweeps_among, table_choices, with_sweep_opened
    from hsri_eval.report.summary import report_tables

    name = ("scores" if scores_only else "report") + ("-reviewed.html" if reviewed else ".html")
    out = out or Path(runs[0] if len(runs) == 1 else "") / name
    sources = [with_sweep_opened(path, reviewed=reviewed) for path in runs]
    layout: dict[str, Any] = {
        "mean_over": mean_over,
        "metrics": metrics,
        "show": show,
        "against": against,
        "cells": cells,
    }
    files: dict[str, Any] = {"figures": figures, "items": items, "methods": methods}
    opened = hsri_eval.write_report(
        sources, out, scores_only=scores_only, reviewed=reviewed, x_axis=x_axis, **layout, **files
    )
    sweeps, choices = sweeps_among(sources), table_choices(x_axis=x_axis, **layout)
    scores = {str(run.path): run.scores for run in opened}
    emit(scores, lambda: report_tables(opened, sweeps, choices, verbose=verbose), as_json)
    say(f"Wrote {out}.")


def status(run: RunPath, as_json: Json = False) -> None:
    """Show each shard's progress, its failures by cause and its time left. Exits with 1 until the run is complete."""
    from hsri_eval.cli.job_tables import grid_status_table, status_table
    from hsri_eval.sweeps.folder import is_sweep, sweep_folders

    if (Path(run) / "slurm").is_dir() and not (Path(run) / "items.jsonl").exists() and not is_sweep(run):
        say(f"{run} is submitted, and no shard has started. Its logs go to {Path(run) / 'slurm'}.")
        raise typer.Exit(1)
    found = hsri_eval.status(run)
    if isinstance(found, list):
        emit(found, lambda: [grid_status_table(run, found)], as_json)
        is_complete = sum(cell.complete for cell in found) == len(sweep_folders(run))
    else:
        emit(found, lambda: [status_table(found)], as_json)
        is_complete = found.complete
    raise typer.Exit(0 if is_complete else 1)


@takes(flags.SCORING)
def import_results(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="One model's output files, or their folder.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The run folder to make.")],
    task: Annotated[str | None, typer.Option(help="The files' task, where their names do not say.")] = None,
    rename: Annotated[list[str] | None, typer.Option(help="OLD=NEW, for an attribute; can repeat.")] = None,
    as_json: Json = False,
    verbose: Verbose = False,
    **settings: Any,
) -> None:
    """Make a run from the output of the HSRI authors' scripts, to score and audit it."""
    run = hsri_eval.import_results(files, out, task=task, rename=rename, **settings)
    finish(run, run.complete, as_json, verbose)
