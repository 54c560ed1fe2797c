"""What each chart shows. The page draws them as SVG, and `plots` with Matplotlib."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

from hsri_eval.analysis.sweep import ALL_ITEMS, Point, Sweep
from hsri_eval.records import Estimate, Metric
from hsri_eval.report.captions import extractor_note, run_names, samplers, unlike_items
from hsri_eval.report.score_tables import metrics_in, overall_last
from hsri_eval.report.table import MISSING
from hsri_eval.scoring.run import Run
from hsri_eval.scoring.sections import OVERALL, sections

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


def _batches(things: Sequence[T]) -> list[Sequence[T]]:
    return [things[start : start + COLOURS] for start in range(0, len(things), COLOURS)]


def _shared_chance(runs: Sequence[Run], task: str) -> float | None:
    """None where it differs between the runs, as it does where it depends on how many options were chosen."""
    levels = [sections(run.scores)[task].baselines.get("chance") for run in runs if task in sections(run.scores)]
    known = [level for level in levels if level is not None]
    return known[0] if known and math.isclose(min(known), max(known)) else None


def _overall_notes(estimates: Iterable[Estimate]) -> list[str]:
    """Such as that the overall figure covers only some of the tasks."""
    notes = dict.fromkeys(note for estimate in estimates if estimate.note for note in estimate.note.split("; "))
    return [f"{OVERALL}: {note}." for note in notes]


@dataclass(frozen=True)
class Mark:
    """One run's score on one task. Baselines are its own, because they depend on its items and its answers."""

    series: int
    estimate: Estimate
    baselines: Mapping[str, float]


@dataclass(frozen=True)
class ScoreChart:
    title: str
    metric: Metric
    series: Sequence[str]
    tasks: Mapping[str, Sequence[Mark]]
    axis: Axis
    notes: Sequence[str]

    @property
    def baselines(self) -> list[str]:
        return list(dict.fromkeys(name for marks in self.tasks.values() for mark in marks for name in mark.baselines))


@dataclass(frozen=True)
class Radar:
    """`values` has a row for each series and a column for each task. None is a task with no score, never a zero."""

    title: str
    series: Sequence[str]
    tasks: Sequence[str]
    values: Sequence[Sequence[float | None]]
    chance: Sequence[float | None]
    notes: Sequence[str]

    def spot(self, task: int, value: float) -> tuple[float, float]:
        """Right and up from the centre, in a circle of radius 1. The tasks go clockwise from the top."""
        angle = math.tau * task / len(self.tasks)
        return value * math.sin(angle), value * math.cos(angle)

    def edges(self, values: Sequence[float | None]) -> list[tuple[tuple[float, float], tuple[float, float]]]:
        """The sides of a polygon, without those that would cross a task with no value."""
        spots = [None if value is None else self.spot(task, value) for task, value in enumerate(values)]
        return [(one, other) for one, other in zip(spots, [*spots[1:], spots[0]], strict=True) if one and other]


def by_benchmark(runs: Sequence[Run]) -> list[list[Run]]:
    names = dict.fromkeys(run.settings.benchmark for run in runs)
    return [[run for run in runs if run.settings.benchmark == name] for name in names]


def _caveats(runs: Sequence[Run]) -> list[str]:
    return [*unlike_items(runs), extractor_note(runs)]


def score_charts(runs: Sequence[Run]) -> list[ScoreChart]:
    """One for each headline metric. The runs are of one benchmark."""
    charts = []
    for own in _batches(runs):
        metrics = metrics_in(own[0], [section for run in own for section in sections(run.scores).values()], ["chart"])
        charts += [_score_chart(own, metric) for metric in metrics if metric.unit != "number"]
    return [chart for chart in charts if chart.tasks]


def _score_chart(runs: Sequence[Run], metric: Metric) -> ScoreChart:
    marks: dict[str, list[Mark]] = {}
    for series, run in enumerate(runs):
        for task, section in sections(run.scores).items():
            if (estimate := section.metrics.get(metric.name)) and estimate.value is not None:
                baselines = section.baselines if metric.against_baselines else {}
                marks.setdefault(task, []).append(Mark(series, estimate, baselines))
    return ScoreChart(
        title=f"{runs[0].settings.benchmark}: {metric}, in percent",
        metric=metric,
        series=run_names(runs),
        tasks={task: marks[task] for task in overall_last(marks)},
        axis=Axis(-1.0 if metric.unit == "signed share" else 0.0),
        notes=[INTERVALS, *_overall_notes(mark.estimate for mark in marks.get(OVERALL, ())), *_caveats(runs)],
    )


def radars(runs: Sequence[Run]) -> list[Radar]:
    """Only where three tasks or more were scored. The runs are of one benchmark."""
    return [chart for chart in map(_radar, _batches(runs)) if len(chart.tasks) >= 3]


def _radar(runs: Sequence[Run]) -> Radar:
    scored = [{task: s.metrics["accuracy"].value for task, s in run.scores.tasks.items() if s.n} for run in runs]
    tasks = list(dict.fromkeys(task for own in scored for task in own))
    chance = [_shared_chance(runs, task) for task in tasks]
    return Radar(
        title=f"{runs[0].settings.benchmark}: accuracy by task, in percent",
        series=run_names(runs),
        tasks=tasks,
        values=[[own.get(task) for task in tasks] for own in scored],
        chance=chance,
        notes=(["Chance is left out where it differs between the runs."] if None in chance else []) + _caveats(runs),
    )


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
        _accuracy(sweep, [p for p in points if p.model in own and p.part == ALL_ITEMS]) for own in _batches(models)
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
    missing = [] if sweep.complete else ["INCOMPLETE: items or runs are missing from these scores."]
    if any(run.scores.closed_without_failed for run in sweep.runs):
        missing.append("Failed items are outside these scores.")
    return [
        *missing,
        f"Sampler: {samplers(points)}. Under the frames asked for is the mean number sent, over all of a run's items.",
        INTERVALS,
        *_overall_notes(point.accuracy for point in points if (point.task, point.part) == (OVERALL, ALL_ITEMS)),
        extractor_note(sweep.runs),
    ]


def _accuracy(sweep: Sweep, points: Sequence[Point]) -> Curves:
    slots, models = _slots(points), list(dict.fromkeys(point.model for point in points))
    runs = [run for run in sweep.runs if run.settings.model in models and not run.settings.control]
    panels = [
        Panel(
            task,
            [_line(slots, {p.setting: p.accuracy for p in points if (p.task, p.model) == (task, m)}) for m in models],
            _shared_chance(runs, task),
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
