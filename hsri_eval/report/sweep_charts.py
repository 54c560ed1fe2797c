"""What the charts of a sweep show: accuracy, and its paired differences, against frames."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from hsri_eval.analysis.compare import OVERALL
from hsri_eval.analysis.sweep import ALL_ITEMS, Point, Sweep
from hsri_eval.records import Estimate
from hsri_eval.report.captions import extractor_note, samplers
from hsri_eval.report.charts import INTERVALS, Axis, batches, overall_notes, shared_chance
from hsri_eval.report.score_tables import overall_last
from hsri_eval.report.table import MISSING


@dataclass(frozen=True)
class Slot:
    """A place on the axis of frames. Raw video stands `apart`, joined to no other."""

    asked: str
    sent: str
    apart: bool


@dataclass(frozen=True)
class Panel:
    """For each series, its estimates by slot. `level` is the line to read them against: chance, or no difference."""

    task: str
    lines: Sequence[Mapping[int, Estimate]]
    level: float | None


@dataclass(frozen=True)
class Curves:
    title: str
    name: str
    series: Sequence[str]
    slots: Sequence[Slot]
    panels: Sequence[Panel]
    axis: Axis
    level: str
    notes: Sequence[str]

    def joins(self, line: Mapping[int, Estimate]) -> list[tuple[int, int]]:
        return [(slot - 1, slot) for slot in line if slot - 1 in line and not self.slots[slot].apart]

    def shift(self, series: int) -> float:
        """A series' step aside, as a share of a slot, so that intervals do not hide one another."""
        return (series - (len(self.series) - 1) / 2) * min(0.14, 0.6 / len(self.series))


def sweep_charts(sweep: Sweep) -> list[Curves]:
    """Accuracy with a line for each model; then, for each model, its differences with a line for each source."""
    points = [point for point in sweep.points if not point.control]
    models = list(dict.fromkeys(point.model for point in points))
    charts = [
        _accuracy(sweep, [p for p in points if p.model in own and p.part == ALL_ITEMS]) for own in batches(models)
    ]
    paired = ([point for point in points if point.model == model and point.contrast] for model in models)
    return charts + [_differences(sweep, own) for own in paired if own]


def _slots(points: Sequence[Point]) -> dict[str, Slot]:
    slots = {}
    for point in sorted(points, key=lambda point: math.inf if point.frames is None else point.frames):
        if point.setting not in slots:
            sent = sorted(p.frames_sent for p in points if p.setting == point.setting and p.frames_sent is not None)
            ends = dict.fromkeys(f"{count:.1f}" for count in sent[:1] + sent[-1:])
            slots[point.setting] = Slot(
                point.setting.removeprefix("frames-"), "/".join(ends) or MISSING, apart=point.frames is None
            )
    return slots


def _line(slots: Iterable[str], estimates: Mapping[str, Estimate]) -> dict[int, Estimate]:
    return {
        at: estimates[name] for at, name in enumerate(slots) if name in estimates and estimates[name].value is not None
    }


def _sweep_notes(sweep: Sweep, points: Sequence[Point]) -> list[str]:
    return [
        *["INCOMPLETE: items or runs are missing from these scores."] * (not sweep.complete),
        *["Failed items are outside these scores."] * any(run.scores.closed_without_failed for run in sweep.runs),
        f"Sampler: {samplers(points)}. Under the frames asked for is the mean number sent, over all of a run's items.",
        INTERVALS,
        *overall_notes(point.accuracy for point in points if (point.task, point.part) == (OVERALL, ALL_ITEMS)),
        extractor_note(sweep.runs),
    ]


def _accuracy(sweep: Sweep, points: Sequence[Point]) -> Curves:
    slots, models = _slots(points), list(dict.fromkeys(point.model for point in points))
    runs = [run for run in sweep.runs if run.settings.model in models and not run.settings.control]
    panels = [
        Panel(
            task,
            [_line(slots, {p.setting: p.accuracy for p in points if (p.task, p.model) == (task, m)}) for m in models],
            shared_chance(runs, task),
        )
        for task in overall_last(point.task for point in points)
    ]
    title, level = "Accuracy against frames, in percent", "chance, where the runs share it"
    return Curves(title, "sweep", models, [*slots.values()], panels, Axis(), level, _sweep_notes(sweep, points))


def _differences(sweep: Sweep, points: Sequence[Point]) -> Curves:
    slots, parts = _slots(points), list(dict.fromkeys(point.part for point in points))

    def line(task: str, part: str) -> dict[int, Estimate]:
        own = (point for point in points if (point.task, point.part) == (task, part))
        return _line(slots, {point.setting: point.contrast.difference for point in own if point.contrast})

    panels = [Panel(task, [line(task, part) for part in parts], 0.0) for task in overall_last(p.task for p in points)]
    estimates = [estimate for panel in panels for own in panel.lines for estimate in own.values()]
    widest = max((abs(end) for one in estimates for end in one.ci95 or (one.value or 0.0,)), default=0.0)
    reach = next((step for step in (0.05, 0.1, 0.2, 0.4, 0.6) if widest <= step), 1.0)
    return Curves(
        title=f"Paired difference from the transcript alone, in points · {points[0].model}",
        name="sweep-difference",
        series=["all items" if part == ALL_ITEMS else part for part in parts],
        slots=[*slots.values()],
        panels=panels,
        axis=Axis(-reach, reach),
        level="no difference",
        notes=[*_sweep_notes(sweep, points), "The intervals are not corrected for the number of comparisons."],
    )
