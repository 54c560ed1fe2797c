"""The command that writes forms for people."""

from pathlib import Path
from shlex import quote
from typing import Annotated, Any

import typer

import hsri_eval
from hsri_eval.cli import flags
from hsri_eval.cli.flags import BenchmarkName, Config, takes
from hsri_eval.cli.help import usage
from hsri_eval.cli.output import say
from hsri_eval.forms import ITEMS_PER_PERSON
from hsri_eval.settings.parts import JudgeSettings


# A table keeps its open questions only if there is a judge. The form does not call the judge.
@usage(
    "form hsri --data data/demo --frames 2 --people 3 --out forms",
    "--people",
    "--out",
    "--data",
    "--tasks",
    "--per-person",
)
@takes({**flags.ITEMS, JudgeSettings: "Judge"}, without=["circular", "repeats", "clip_tokens"])
def form(
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new folder for the pages.")],
    people: Annotated[int, typer.Option(metavar="N", help="How many people will answer.")],
    benchmark: BenchmarkName = None,
    per_person: Annotated[
        int, typer.Option(metavar="N", help="The most items that one person gets.")
    ] = ITEMS_PER_PERSON,
    config: Config = None,
    **settings: Any,
) -> None:
    """Write pages on which people answer the items, for a human baseline.

    Each person gets one offline page, with the frames and words that a model would get. To score the answers, put the
    files that people save in the same folder, and give it to `hsri-eval run` as `--model people:DIR`.
    """
    forms = hsri_eval.form(benchmark, out, people=people, per_person=per_person, config=config, **settings)
    fewest, most = min(map(len, forms.item_ids)), max(map(len, forms.item_ids))
    sizes = f"{most:,}" if fewest == most else f"{fewest:,} to {most:,}"
    say(f"Wrote a page for each person to {out}. Items on a page: {sizes}.")
    if fewest < min(per_person, forms.items):
        say(f"A page has fewer than {per_person:,} where any further item would give away one that it has.")
    say(f"The pages hold {forms.covered:,} of the {forms.items:,} items, and {forms.shared:,} of those more than once.")
    say(f"It takes --people {forms.people_to_cover} to cover every item.")
    say(f"Put the files that people save in {out}. Then run with the same flags and --model {quote(f'people:{out}')}.")
