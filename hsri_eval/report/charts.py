"""What all charts share. The page draws them as SVG, and `plots` with Matplotlib."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from hsri_eval.analysis.compare import OVERALL
from hsri_eval.records import Estimate
from hsri_eval.report.score_tables import sections
from hsri_eval.scoring.run import Run

T = TypeVar("T")
COLOURS = 8
"""A chart has no more series than this, so that no two of them look alike."""
INTERVALS = "Bars are 95% intervals. A hollow circle has too little data for one."


@dataclass(frozen=True)
class Axis:
    """A scale of shares, labelled in percent."""

    low: float = 0.0
    high: float = 1.0

    def place(self, value: float) -> float:
        """From 0 to 1 along the axis. An interval that runs off an end is cut there."""
        return min(1.0, max(0.0, (value - self.low) / (self.high - self.low)))

    @property
    def signed(self) -> bool:
        return self.low < 0

    @property
    def ticks(self) -> dict[float, str]:
        values = (self.low + (self.high - self.low) * step / 4 for step in range(5))
        return {value: f"{100 * value:{'+' if self.signed and value else ''}g}" for value in values}


def batches(things: Sequence[T]) -> list[Sequence[T]]:
    return [things[start : start + COLOURS] for start in range(0, len(things), COLOURS)]


def shared_chance(runs: Sequence[Run], task: str) -> float | None:
    """None where it differs between the runs, as it does where it depends on how many options were chosen."""
    levels = [sections(run)[task].baselines.get("chance") for run in runs if task in sections(run)]
    known = [level for level in levels if level is not None]
    return known[0] if known and math.isclose(min(known), max(known)) else None


def overall_notes(estimates: Iterable[Estimate]) -> list[str]:
    """Such as that the overall figure covers only some of the tasks."""
    notes = dict.fromkeys(note for estimate in estimates if estimate.note for note in estimate.note.split("; "))
    return [f"{OVERALL}: {note}." for note in notes]
