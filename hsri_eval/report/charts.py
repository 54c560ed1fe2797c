"""Each chart of runs, defined once as a `Drawing`, for the page and the figure files alike."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import TypeVar

from hsri_eval.analysis.ranking import Standing
from hsri_eval.benchmarks.base import scores_keys
from hsri_eval.files.write import slug
from hsri_eval.records import Estimate, Metric
from hsri_eval.report.captions import extractor_note, ranking_remarks, run_names, unlike_items
from hsri_eval.report.caveats import caveats, caveats_with_shares
from hsri_eval.report.drawing import Dot, Drawing, Label, Line, Panel, Shape, Spot, Symbol, x_axis, y_axis
from hsri_eval.report.glossary import overall_sentence, words
from hsri_eval.report.score_tables import figure, levels_of, metrics_in, overall_last
from hsri_eval.report.table import percent
from hsri_eval.scorers.choice.probabilities import BINS, bin_of, confidences, has_probabilities
from hsri_eval.scoring.run import Run
from hsri_eval.scoring.sections import OVERALL, sections
from hsri_eval.scoring.warnings import share_in_words

T = TypeVar("T")
FEW_CHOICES = 10
COLOURS = 8
"""A chart has no more series than this, so that no two of them look alike."""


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
        """Labels by their place."""
        values = (self.low + (self.high - self.low) * step / 4 for step in range(5))
        return {self.place(value): f"{100 * value:{'+' if self.signed and value else ''}g}" for value in values}


def batches(things: Sequence[T]) -> list[Sequence[T]]:
    return [things[start : start + COLOURS] for start in range(0, len(things), COLOURS)]


def shared_chance(runs: Sequence[Run], task: str) -> float | None:
    """The runs' chance level, or None if they differ in it, as when it depends on how many options were chosen."""
    levels = [sections(run.scores)[task].baselines.get("chance") for run in runs if task in sections(run.scores)]
    known = [level for level in levels if level is not None]
    return known[0] if known and math.isclose(min(known), max(known)) else None


def interval_notes(estimates: Iterable[Estimate]) -> list[str]:
    has_interval = {bool(estimate.ci95) for estimate in estimates if estimate.value is not None}
    notes = {
        True: "Bars are 95% intervals.",
        False: "A hollow circle has no interval, for too little data or too little spread.",
    }
    return [note for case, note in notes.items() if case in has_interval]


def overall_remarks(run: Run, estimates: Sequence[Estimate], metric: Metric) -> list[str]:
    """Notes on the overall figure: how it is computed, and any limit such as covering only some of the tasks."""
    notes = dict.fromkeys(f"{OVERALL}: {estimate.note}." for estimate in estimates if estimate.note)
    return [*([overall_sentence(run)] if estimates and metric == run.headline and not metric.by_task else []), *notes]


def run_charts(runs: Sequence[Run]) -> list[Drawing]:
    """Every chart of some runs of one benchmark. A chart that is added here is on the page and in --figures."""
    charts = []
    for batch in batches(runs):
        metrics = metrics_in(
            batch[0], [section for run in batch for section in sections(run.scores).values()], ["chart"]
        )
        scores = [_score_chart(batch, metric) for metric in metrics if metric.unit != "number"]
        charts += [*scores[:1], _radar(batch), *scores[1:], _reliability(batch)]
    return [chart for chart in charts if chart]


def _names(runs: Sequence[Run], file: str, subject: str) -> tuple[str, str]:
    benchmark = runs[0].settings.benchmark
    return f"{slug(benchmark)}-{file}", f"{benchmark}: {subject}, in percent"


def _score_row(axis: Axis, estimate: Estimate, series: int, tip: str, baselines: Mapping[int, float]) -> list[Shape]:
    shapes: list[Shape] = [Line((x, 0), (x, 1), "zero" if x == axis.place(0) else "grid") for x in axis.ticks]
    shapes += [Symbol((axis.place(level), 0.5), number) for number, level in baselines.items()]
    return shapes + marks(estimate, lambda value: (axis.place(value), 0.5), series, tip)


def marks(estimate: Estimate, spot: Callable[[float], Spot], series: int, tip: str) -> list[Shape]:
    """A dot for the estimate, on a bar for its interval."""
    if estimate.value is None:
        return []
    dot = Dot(spot(estimate.value), series, tip, hollow=not estimate.ci95)
    return [Line(spot(estimate.ci95[0]), spot(estimate.ci95[1]), "interval", series), dot] if estimate.ci95 else [dot]


def _scale_row(axis: Axis) -> Panel:
    return Panel([Label((x, 0.5), text) for x, text in axis.ticks.items()])


def _score_chart(runs: Sequence[Run], metric: Metric) -> Drawing | None:
    """Each row has its own baselines, because they depend on a run's items and its answers."""
    axis, names = Axis(-1.0 if metric.unit == "signed share" else 0.0), run_names(runs)
    symbols: dict[str, int] = {}
    estimates: dict[str, list[Estimate]] = {}
    panels = []
    for task in overall_last(task for run in runs for task in sections(run.scores)):
        for series, run in enumerate(runs):
            section = sections(run.scores).get(task)
            estimate = section.metrics.get(metric.name) if section else None
            if not section or not estimate or estimate.value is None:
                continue
            baselines = levels_of(section, metric)
            levels = {symbols.setdefault(words(name), len(symbols)): level for name, level in baselines.items()}
            tip = "; ".join(
                [
                    str(figure(metric, estimate)),
                    *(f"{words(name)} {percent(level)}" for name, level in baselines.items()),
                ]
            )
            title = "" if task in estimates else words(task)
            row = _score_row(axis, estimate, series, tip, levels)
            remarks = [f"{share_in_words(section.undecided_share)} undecided"] if section.undecided_share else []
            panels.append(Panel(row, title, str(figure(metric, estimate, interval=False)), remarks))
            estimates.setdefault(task, []).append(estimate)
    if not panels:
        return None
    notes = [
        *([metric.meaning] if metric.meaning else []),
        *interval_notes(estimate for of_task in estimates.values() for estimate in of_task),
        *overall_remarks(runs[0], estimates.get(OVERALL, []), metric),
        *unlike_items(runs),
        *caveats(runs, [metric]),
        extractor_note(runs),
    ]
    name, title = _names(runs, metric.name, str(metric))
    return Drawing(name, title, "rows", [*panels, _scale_row(axis)], names, list(symbols), notes=notes)


def ranking_chart(standings: Sequence[Standing], names: Mapping[Run, str]) -> Drawing:
    """Each run has a named row, so the chart needs no colours and can hold any number of runs."""
    runs, panels = [standing.run for standing in standings], []
    estimates = [run.scores.overall.score for run in runs]
    for run, estimate in zip(runs, estimates, strict=True):
        chance = run.scores.overall.baselines.get("chance")
        levels = {} if chance is None else {0: chance}
        row = _score_row(Axis(), estimate, 0, str(figure(run.headline, estimate)), levels)
        remarks = ranking_remarks(run, runs[0])
        panels.append(Panel(row, names[run], percent(estimate.value), remarks))
    notes = [*interval_notes(estimates), overall_sentence(runs[0]), *unlike_items(runs), *caveats_with_shares(runs)]
    name, title = _names(runs, "ranking", f"overall {runs[0].headline} of each run")
    symbols = ["chance"] if any("chance" in run.scores.overall.baselines for run in runs) else []
    return Drawing(name, title, "rows", [*panels, _scale_row(Axis())], symbols=symbols, notes=notes)


def _radar(runs: Sequence[Run]) -> Drawing | None:
    """Only where three tasks or more were scored. A task with no score is a gap, and never a zero."""
    scored = [
        {task: section.score.value for task, section in run.scores.tasks.items() if section.score.value is not None}
        for run in runs
    ]
    tasks = list(dict.fromkeys(task for scores in scored for task in scores))
    if len(tasks) < 3:
        return None

    def spot(task: int, value: float) -> Spot:
        angle = math.tau * task / len(tasks)
        return (1 + value * math.sin(angle)) / 2, (1 + value * math.cos(angle)) / 2

    def sides(values: Sequence[float | None]) -> list[tuple[Spot, Spot]]:
        spots = [None if value is None else spot(task, value) for task, value in enumerate(values)]
        return [(start, end) for start, end in zip(spots, [*spots[1:], spots[0]], strict=True) if start and end]

    shapes: list[Shape] = []
    for ring, text in list(Axis().ticks.items())[1:]:
        shapes += [Line(*side, "grid") for side in sides([ring] * len(tasks))]
        shapes.append(Label(spot(0, ring), text, "start", (4, 8)))
    for number, task in enumerate(tasks):
        x, y = spot(number, 1.1)
        shapes.append(Line(spot(0, 0), spot(number, 1), "grid"))
        lines = words(task).split()
        for line, word in enumerate(lines):
            nudge = (0, 12 * line - 6 * (len(lines) - 1) - (6 if y > 1 and len(lines) > 1 else 0))
            shapes.append(Label((x, y), word, "start" if x > 0.55 else "end" if x < 0.45 else "middle", nudge, True))
    chance = [shared_chance(runs, task) for task in tasks]
    shapes += [Line(*side, "level") for side in sides(chance)]
    for series, scores in enumerate(scored):
        values = [scores.get(task) for task in tasks]
        shapes += [Line(*side, "line", series) for side in sides(values)]
        for number, value in enumerate(values):
            if value is not None:
                shapes.append(Dot(spot(number, value), series, f"{words(tasks[number])}: {percent(value)}"))
    notes = ["Chance is left out where it differs between the runs."] if None in chance else []
    notes += [*unlike_items(runs), extractor_note(runs)]
    name, title = _names(runs, "radar", f"{'headline' if runs[0].headline.by_task else runs[0].headline} by task")
    return Drawing(name, title, "square", [Panel(shapes)], run_names(runs), level="chance", notes=notes)


def _reliability(runs: Sequence[Run]) -> Drawing | None:
    """How often a model is right, against how sure it was."""
    names = zip(runs, run_names(runs), strict=True)
    drawn = {run: name for run, name in names if scores_keys(run.benchmark) and run.score is not None}
    if not drawn:
        return None
    shapes = [*y_axis(Axis().ticks), *x_axis(Axis().ticks), Label((0.5, 0), "confidence", nudge=(0, 29))]
    shapes += [Label((0, 0.5), "accuracy", nudge=(-40, 0), is_turned=True), Line((0, 0), (1, 1), "level")]
    for series, run in enumerate(drawn):
        shapes += _reliability_curve(run, series)
    notes = [
        f"Choices are put in {BINS} bins of equal width, by the probability of what was chosen. A circle is a bin's "
        "mean confidence and the share of it that is right, so one under the diagonal is overconfident."
    ]
    if any(isinstance(shape, Dot) and shape.hollow for shape in shapes):
        notes.append(f"A hollow circle rests on fewer than {FEW_CHOICES} choices.")
    if any(len(run.scores.tasks) > 1 for run in drawn):
        notes.append("The items of all tasks are pooled here, and weigh alike.")
    if any(item.multiple for run in drawn for item in run.items):
        notes.append("Where several options can be right, each is a choice of yes or no, and they share one weight.")
    if any(outcome.scored and not has_probabilities(outcome) for run in drawn for outcome in run.outcomes):
        notes.append("Items on which little probability fell on the keys are left out.")
    name, title = _names(runs, "reliability", "accuracy against confidence")
    return Drawing(name, title, "grid", [Panel(shapes)], list(drawn.values()), level="well calibrated", notes=notes)


def _reliability_curve(run: Run, series: int) -> list[Shape]:
    bins = defaultdict(list)
    for outcome in run.outcomes:
        choices = confidences(outcome) if outcome.scored and has_probabilities(outcome) else []
        for confidence, is_right in choices:
            bins[bin_of(confidence)].append((confidence, is_right, 1 / len(choices)))
    shapes: list[Shape] = []
    before = None
    for _, members in sorted(bins.items()):
        sure, right, weights = zip(*members, strict=True)
        spot = (fmean(sure, weights), fmean(right, weights))
        if before:
            shapes.append(Line(before, spot, "line", series))
        tip = f"{percent(spot[0])} sure and {percent(spot[1])} right, in {len(members):,} choices"
        shapes.append(Dot(spot, series, tip, hollow=len(members) < FEW_CHOICES))
        before = spot
    return shapes
