"""Find the cells of a sweep that sent the same requests, and so are one measurement and not two."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

from hsri_eval.analysis.compare import pairs_or_none
from hsri_eval.files.digests import digest
from hsri_eval.records import Note, SavedReply, grouped
from hsri_eval.scoring.run import Run
from hsri_eval.sweeps.axes import FRAMES, Axis
from hsri_eval.sweeps.series import Series, seeds_of, setting_name

Originals = Mapping[Path, Path]
"""For each run's folder, that of the first run with the same requests, which may be itself."""


def _requests(run: Run) -> str | None:
    """A digest of all that the run sent. None if it has more to send, or a request's own digest is not known."""
    replies = [one.reply for outcome in run.outcomes for one in (outcome, *outcome.later)]
    requests = [reply.request for reply in replies if reply and reply.request]
    return digest(requests) if requests and len(requests) == len(replies) else None


def find_originals(runs: Sequence[Run]) -> Originals:
    """Runs that read or score the same replies in other ways are not the same. Nor is a control, or the words alone."""

    def measurement(run: Run) -> object:
        if (requests := _requests(run)) is None:
            return run.path
        reading = run.answers.path.name, run.record["data"]["digest"], run.settings.round_kind
        return run.path.parent, requests, reading, run.settings.control, run.settings.sees_footage

    return {run.path: same[0].path for same in grouped(runs, measurement).values() for run in same}


def same_cell_notes(copies: Originals) -> list[Note]:
    """One note for them all. The example is the last, since the first is often only the words alone."""
    if not copies:
        return []
    *_, (copy, original) = copies.items()
    count = f"{len({*copies, *copies.values()}):,} cells"
    text = f"Cells that send the same requests share their replies and count as one. That is so of {count}"
    example = f"{copy.parent.name}/{copy.name} and {original.name}. The column same_as of sweep.csv has them all."
    return [Note(text, example=example)]


def contents(runs: Sequence[Run], originals: Originals) -> frozenset[Path]:
    """Equal for two sets of runs that hold the same measurements."""
    return frozenset(originals[run.path] for run in runs)


def without_repeats(
    every: Sequence[Series], originals: Originals, mean_over: Sequence[str]
) -> tuple[list[Series], list[Note]]:
    """Drop each series that only repeats another, and within a series each seed that only repeats another."""

    def one_of_each_seed(series: Series) -> Series:
        by_seed = grouped((run for cell in series.cells for run in cell), lambda run: seeds_of(run, mean_over))
        alike = grouped(by_seed.values(), lambda runs: tuple(originals[run.path] for run in runs))
        kept = {run for first, *_ in alike.values() for run in first}
        return replace(series, cells=[runs for cell in series.cells if (runs := [run for run in cell if run in kept])])

    def measurements(series: Series) -> object:
        return tuple((setting_name(cell[0].settings), contents(cell, originals)) for cell in series.cells)

    groups = grouped(every, measurements).values()
    text = "A series that sends the same requests as another has no curve of its own"
    notes = [Note(text, subject=copy.name, detail=f"see {first.name}.") for first, *copies in groups for copy in copies]
    return [one_of_each_seed(first) for first, *_ in groups], notes


def partly_the_same(axis: Axis, name: str, runs: Sequence[Run]) -> list[Note]:
    """Warns where neighbours on a curve sent the same for some items, which dilutes their difference."""

    def sent(reply: SavedReply) -> object:
        return reply.frames if axis == FRAMES else reply.request

    notes = []
    for lower, higher in pairwise(runs):
        pairs = [
            (sent(old.reply), sent(new.reply)) for old, new in pairs_or_none(lower, higher) if old.reply and new.reply
        ]
        if same := sum(bool(before) and before == after for before, after in pairs):
            both = axis.amount(axis.stop(lower.settings), axis.stop(higher.settings))
            why = ", whose windows hold no more frames" if axis == FRAMES else ""
            notes.append(Note(f"{both} are the same setting on {same:,} of {len(pairs):,} items{why}.", subject=name))
    return notes
