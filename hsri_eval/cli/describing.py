"""The command that describes a benchmark's data."""

from pathlib import Path
from typing import Annotated, Any

import typer

import hsri_eval
from hsri_eval.cli import flags
from hsri_eval.cli.flags import BenchmarkName, Config, Json, takes
from hsri_eval.cli.help import usage
from hsri_eval.cli.output import emit, say

_DATA = {part: panel for part, panel in flags.ITEMS.items() if panel not in ("Prompt", "Frames")}


@usage("describe hsri --data data/demo", "--data", "--out")
@takes(_DATA, without=["shots", "context_turns", "reask"])
def describe(
    benchmark: BenchmarkName = None,
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Also write the tables as LaTeX, and the figures, to this folder."),
    ] = None,
    runs: Annotated[
        list[str] | None,
        typer.Option(
            metavar="RUN",
            help=(
                "Use this run or sweep to list suspect items: those that every model gets right without the video, "
                "or wrong in the same way. It takes runs of two or more models."
            ),
        ),
    ] = None,
    config: Config = None,
    as_json: Json = False,
    **settings: Any,
) -> None:
    """Count what a benchmark's data holds, and measure how well its annotators agree."""
    from hsri_eval.report.description_tables import description_tables

    description = hsri_eval.describe(benchmark, runs=runs or (), out=out, config=config, **settings)
    emit(description, lambda: description_tables(description), as_json)
    if out:
        say(f"Wrote description.tex{', the lists for --only' if runs else ''} and the figures to {out}.")
    elif runs:
        say("To write the lists as files for --only, add --out DIR.")
