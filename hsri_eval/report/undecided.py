"""What a table says of undecided replies: their share, the mark on what they could overturn, and how to read them."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from hsri_eval.records import grouped
from hsri_eval.report.sharing import SharedRun
from hsri_eval.report.table import MARK, Cell, Table
from hsri_eval.scoring.commands import next_step
from hsri_eval.scoring.run import Run
from hsri_eval.scoring.warnings import mostly_undecided, share_in_words
from hsri_eval.settings.parts import DEFAULT_EXTRACTOR
from hsri_eval.sweeps.folder import is_sweep, varies_extractor

STRONG_EXTRACTOR = "hf:Qwen/Qwen2.5-7B-Instruct"
MARK_NOTE = f"{MARK} Undecided replies, which count as wrong, could overturn this."
SWEEP_MARK_NOTE = f"{MARK} Replies that are undecided or have no answer, which count as wrong, could overturn this."


def mark_if(could_be_overturned: bool) -> str:
    return MARK if could_be_overturned else ""


def marked(cell: Cell, could_be_overturned: bool) -> Cell:
    return replace(cell, text=cell.text + mark_if(could_be_overturned))


def with_undecided(cell: Cell, share: float) -> Cell:
    return replace(cell, remarks=(*cell.remarks, f"{share_in_words(share)} undecided")) if share else cell


def with_mark_explained(table: Table, runs: Sequence[Run], *, has_marks: bool, note: str = MARK_NOTE) -> Table:
    return replace(table, mark_note=note, advice=ways_to_read(runs)) if has_marks else table


def unreadable_runs(runs: Sequence[Run], names: Sequence[str], shares: Sequence[float] = ()) -> list[str]:
    """A line for the runs with over half of their replies undecided. A table gives the `shares` of its own part."""
    shares = shares or [run.scores.overall.undecided_share for run in runs]
    if len(runs) == 1:
        return [*map(str, mostly_undecided(shares[0]))]
    unreadable = [name for share, name in zip(shares, names, strict=True) if mostly_undecided(share)]
    if not unreadable:
        return []
    *first, last = dict.fromkeys(unreadable)
    which = f"{first[0]} and {len(first)} more" if len(first) > 2 else "; ".join([*first, last])
    return [f"UNDECIDED: over half of the replies could not be read, and count as wrong, in {which}."]


def ways_to_read(runs: Sequence[Run]) -> list[str]:
    """Advice on getting the undecided replies read. Its command names all the runs, so that they keep one extractor."""
    undecided = [
        (run, run.tasks[task]) for run in runs for task, section in run.scores.tasks.items() if section.undecided_share
    ]
    ways = []
    if any(run.settings.method == "likelihood" for run, _ in undecided):
        ways.append("Where the likelihoods chose no option, --method generate lets the model go on.")
    if any(run.has_extraction and task.is_extracted for run, task in undecided):
        ways.append(_stronger_extractor([run for run in runs if run.has_extraction]))
    if any(task.is_written for _, task in undecided):
        ways.append("Where the judge gave no usable verdict, score the replies again with another --judge.")
    return ways


def _stronger_extractor(runs: Sequence[Run]) -> str:
    is_shared, benchmarks = isinstance(runs[0], SharedRun), [run.settings.benchmark for run in runs]
    if all(run.values["trust_extractor"] for run in runs):
        doubtful = max(runs, key=lambda run: run.scores.overall.undecided_share)
        path = "RUN" if is_shared else doubtful.path.absolute()
        sheet = next_step(benchmarks, "review", [path], doubtful=True, out="sheet.csv")
        return f"To have a person read the undecided replies: {sheet}"
    has_llm = any(run.values["extractor"] != "rules" for run in runs)
    extractor, paths = STRONG_EXTRACTOR if has_llm else DEFAULT_EXTRACTOR, ["RUN"] if is_shared else _folders(runs)
    scoring = next_step(benchmarks, "score", paths, extractor=extractor, trust_extractor=has_llm)
    return f"To read the undecided replies with a stronger extractor: {scoring}"


def _folders(runs: Sequence[Run]) -> list[Path]:
    """A sweep stands for its runs, unless it varies the extractor."""
    folders = []
    for parent, members in grouped(runs, lambda run: run.path.absolute().parent.parent).items():
        is_one = len(members) > 1 and is_sweep(parent) and not varies_extractor(parent)
        folders += [parent] if is_one else [run.path.absolute() for run in members]
    return folders
