"""Results go to standard output, as tables or as JSON. Everything else goes to standard error."""

import json
from collections.abc import Callable, Sequence
from dataclasses import asdict, is_dataclass
from typing import TYPE_CHECKING, Any

import typer

if TYPE_CHECKING:
    from hsri_eval.report.table import Table
    from hsri_eval.scoring.run import Run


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


def finish_run(run: "Run", share_complete: bool, as_json: bool) -> None:
    """Print a run's scores, and exit with 1 if there is more to do."""
    from hsri_eval.report.score_tables import run_tables

    if share_complete and not run.complete and not as_json:
        say(f"This shard is complete. The last one to finish writes the scores; see `hsri-eval status {run.path}`.")
    else:
        emit(run.scores, lambda: run_tables(run), as_json)
        say(f"The run is in {run.path}.")
    raise typer.Exit(0 if share_complete else 1)
