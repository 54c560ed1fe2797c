"""The commands that read runs."""

from pathlib import Path
from typing import Annotated, Any

import typer

import hsri_eval
from hsri_eval.cli import flags
from hsri_eval.cli.auditing import audit
from hsri_eval.cli.flags import Json, Reviewed, RunPaths, Verbose, takes
from hsri_eval.cli.help import usage
from hsri_eval.cli.output import emit, finish, say
from hsri_eval.errors import InputError


@usage("review runs/demo --out sheet.csv", "--out", "--read", "--sample", "--reviewer")
def review(
    run: Annotated[str, typer.Argument(metavar="RUN", help="The folder of a run.")],
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write a sheet of replies to fill in, as .csv or .jsonl.")
    ] = None,
    sample: Annotated[
        int | None,
        typer.Option(
            min=1,
            metavar="N",
            help="How many replies the sheet has. Default: 100, or as many as the written tasks still need.",
        ),
    ] = None,
    doubtful: Annotated[
        bool,
        typer.Option(
            "--doubtful",
            help=(
                "In place of a random sample, list the replies in which the rules found no answer, or on which the "
                "judge was undecided."
            ),
        ),
    ] = False,
    seed: Annotated[
        int, typer.Option(metavar="N", help="The seed for the random sample of multiple-choice replies.")
    ] = 0,
    choices: Annotated[
        bool,
        typer.Option(
            "--choices", help="If the run also has written answers, review its multiple-choice replies instead."
        ),
    ] = False,
    read: Annotated[Path | None, typer.Option(metavar="FILE", help="Read a filled sheet back into the run.")] = None,
    reviewer: Annotated[
        str | None, typer.Option(metavar="NAME", help="Who filled in the sheet. Default: the sheet's file name.")
    ] = None,
) -> None:
    """Have people check replies, to measure the extractor's errors or to correct a judge's score.

    Write a sheet with --out, fill it in, and read it back with --read.
    """
    from hsri_eval.analysis.review import reviews_written_answers
    from hsri_eval.metrics.correction import FEWEST_VERDICTS

    if (out is None) == (read is None):
        raise InputError("Give --out to write a sheet, or --read to read one back.")
    if out:
        opened = hsri_eval.load_run(run)
        count = hsri_eval.export_review(opened, out, sample=sample, doubtful=doubtful, seed=seed, choices=choices)
        is_written = reviews_written_answers(opened, choices=choices)
        job = "`right` column with yes or no, skipping no row" if is_written else "`chose` column"
        say(f"Wrote {count:,} replies to {out}. Fill in its {job}, then read it back with --read.")
        if is_written and sample and sample < FEWEST_VERDICTS:
            say(f"A corrected score needs verdicts on {FEWEST_VERDICTS} answers, or on all if there are fewer.")
    elif read:
        say(f"Kept {hsri_eval.import_review(run, read, reviewer=reviewer):,} verdicts.")
        audit([run])


@usage("compare runs/demo runs/other", "--out")
def compare(
    runs: RunPaths,
    out: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Write the items whose score changed, as .csv or .jsonl."),
    ] = None,
    as_json: Json = False,
    reviewed: Reviewed = False,
) -> None:
    """Test whether runs differ from the first one, item by item.

    Given sweeps, it compares the runs that have the same settings.
    """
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


@usage("report runs/demo runs/other --out table.tex", "--out", "--figures", "--metrics", "--scores-only")
def report(
    runs: RunPaths,
    out: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help=(
                "The file to write: .html for the page, or .md, .csv or .tex for the table. Default: report.html, in "
                "the run's folder, or in the current folder for several runs."
            ),
        ),
    ] = None,
    scores_only: Annotated[
        bool,
        typer.Option(
            "--scores-only",
            help="Leave out all frames, transcripts, prompts and replies, so that the result can be shared.",
        ),
    ] = False,
    figures: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Also save each chart here, as PNG and PDF.")
    ] = None,
    items: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write every item of every run, as .csv or .jsonl.")
    ] = None,
    mean_over: Annotated[
        list[str] | None,
        typer.Option(
            metavar="SETTING", help="Average the runs that differ only in this setting, such as seed, into one row."
        ),
    ] = None,
    metrics: Annotated[
        list[str] | None,
        typer.Option(metavar="A,B", help="The metrics to put in the table, by their names in scores.json."),
    ] = None,
    show: Annotated[
        list[str] | None,
        typer.Option(
            metavar="n,majority",
            help=(
                "Add rows to the table: `n` for the number of items, and `majority` for the score of always giving the "
                "most common right answer."
            ),
        ),
    ] = None,
    against: Annotated[
        str | None,
        typer.Option(
            metavar="ROW",
            help=(
                "Test each row against this one, and star the significant differences. Give a label, a run's folder "
                "or a row's number. With NAME=VALUE, such as frames=0, each model is tested against its own row with "
                "that setting."
            ),
        ),
    ] = None,
    cells: Annotated[
        str | None,
        typer.Option(
            metavar="score|interval|sd",
            help=(
                "What each task's cell shows: the score alone, the score with its 95% interval, or the score with "
                "its standard deviation over --mean-over."
            ),
        ),
    ] = None,
    x_axis: Annotated[
        str | None,
        typer.Option(metavar="SETTING", help="Draw a sweep's curves against this setting, which it must have varied."),
    ] = None,
    methods: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Also write a methods paragraph for a paper, with a .bib file beside it."),
    ] = None,
    as_json: Json = False,
    verbose: Verbose = False,
    reviewed: Reviewed = False,
) -> None:
    """Write a report page, or a table for a paper, from any runs and sweeps."""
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


@usage("status runs/demo")
def status(
    run: Annotated[str, typer.Argument(metavar="RUN", help="The folder of a run or a sweep.")], as_json: Json = False
) -> None:
    """Show how far a run or a sweep has got.

    It gives each shard's progress, failures and time left, and exits with 1 until the work is complete.
    """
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


@usage("import output/MODEL_wellness_detection_100.pickle.json --out runs/imported", "--out", "--task", "--extractor")
@takes(flags.SCORING)
def import_results(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="One model's output files, or their folder.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The run folder to make.")],
    task: Annotated[
        str | None, typer.Option(metavar="NAME", help="The task that the files hold, if their names do not say.")
    ] = None,
    rename: Annotated[
        list[str] | None, typer.Option(metavar="OLD=NEW", help="Read an attribute in the files under another name.")
    ] = None,
    as_json: Json = False,
    verbose: Verbose = False,
    **settings: Any,
) -> None:
    """Make a run from the output of the HSRI authors' scripts, so that you can score and audit it."""
    run = hsri_eval.import_results(files, out, task=task, rename=rename, **settings)
    finish(run, run.complete, as_json, verbose)
