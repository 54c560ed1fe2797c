"""Results go to standard output, as tables or as JSON. Everything else goes to standard error."""

import json
from collections.abc import Callable, Sequence
from dataclasses import asdict, is_dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import typer

import hsri_eval
from hsri_eval.errors import command

if TYPE_CHECKING:
    from hsri_eval.report.table import Table
    from hsri_eval.scoring.run import Run
    from hsri_eval.sweeps.curves import Sweep


def _plain(value: Any) -> Any:
    return asdict(value) if is_dataclass(value) and not isinstance(value, type) else str(value)


def emit(content: Any, tables: Callable[[], Sequence["Table"]], as_json: bool) -> None:
    from hsri_eval.report.table import show

    if as_json:
        print(json.dumps(content, default=_plain, indent=1))
    else:
        show(tables())


def say(message: str) -> None:
    from hsri_eval.report.table import printable

    typer.echo(printable(message), err=True)


def say_where(folder: Path) -> None:
    """There is no page after --no-report, or while other shards are still at work."""
    page = folder / "report.html"
    say(f"The rest is in {page}" if page.is_file() else f"The results so far are in {folder}")


def scores_of(result: "Run | Sweep") -> Any:
    from hsri_eval.report.contrast_tables import sweep_rows

    return result.scores if isinstance(result, hsri_eval.Run) else sweep_rows(result)


def tables_of(result: "Run | Sweep", verbose: bool) -> list["Table"]:
    from hsri_eval.report.summary import run_tables, sweep_tables

    if isinstance(result, hsri_eval.Run):
        return run_tables(result, verbose=verbose)
    return sweep_tables(result, verbose=verbose)


def finish(result: "Run | Sweep", share_complete: bool, as_json: bool, verbose: bool) -> None:
    """Print the scores, and exit with 1 if this process's share is incomplete."""
    runs = [result] if isinstance(result, hsri_eval.Run) else result.runs
    is_all_asked = result.complete or (
        any(run.has_written for run in runs) and all(run.lacks_at_most_a_judge for run in runs)
    )
    if share_complete and not is_all_asked and not as_json:
        status = command("status", result.path)
        say(f"This shard is complete, and the last one to finish writes the results. See: {status}")
        return
    emit(scores_of(result), lambda: tables_of(result, verbose), as_json)
    if as_json and not isinstance(result, hsri_eval.Run):
        # A sweep's tables hold its runs' warnings, but its rows of JSON do not.
        for run in result.runs:
            for warning in run.notes(run.scores.overall):
                say(f"{run.path.relative_to(result.path)}: {warning}")
    say_where(result.path)
    raise typer.Exit(0 if share_complete else 1)
