"""Each chart of a sweep, defined once as a `Drawing`."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from hsri_eval.analysis.conditions import differing, model_name, shown_conditions
from hsri_eval.analysis.ranking import ranking
from hsri_eval.errors import InputError
from hsri_eval.files.write import slug
from hsri_eval.records import Estimate, Note, grouped
from hsri_eval.report.captions import differences, extractor_note, metric_name, run_names, samplers, setting_text
from hsri_eval.report.caveats import caveats
from hsri_eval.report.charts import Axis, batches, interval_notes, marks, overall_remarks, ranking_chart, shared_chance
from hsri_eval.report.drawing import Drawing, Label, Line, Panel, Shape, Spot, x_axis, y_axis
from hsri_eval.report.glossary import capitalised, words
from hsri_eval.report.score_tables import overall_last
from hsri_eval.report.sweep_words import seeds_note
from hsri_eval.report.table import MISSING, with_interval
from hsri_eval.scoring.sections import OVERALL
from hsri_eval.sweeps import axes
from hsri_eval.sweeps.curves import Curves, Sweep
from hsri_eval.sweeps.points import ALL_ITEMS, Point
from hsri_eval.sweeps.verdicts import SweepWarnings

DIFFERENCES = "sweep-difference"
_ABOVE_FRAMES_SENT = {"frames": "asked", "fps": "fps", "max_frames": "cap"}
"""The axes that also show how many frames were sent, each with the label of its own values."""


def sweep_charts(sweep: Sweep, along: str | None = None) -> list[Drawing]:
    """For each axis, the scores with a line for each series; then each series' differences, by source.

    If no number was varied there is no curve, so the runs are ranked instead.
    """
    if along and along != "frames":
        named = [curves for curves in sweep.drawn if curves.axis.name == along]
        return _score_charts(sweep, named[0] if named else _against_setting(sweep, along), f"sweep-{slug(along)}")
    if not sweep.drawn:
        names = dict(zip(sweep.distinct_runs, run_names(sweep.distinct_runs), strict=True))
        return [replace(ranking_chart(ranking(sweep.distinct_runs), names), name="sweep")] if names else []
    first, *others = sweep.drawn
    charts = _score_charts(sweep, first, "sweep")
    charts += [chart for curves in others for chart in _score_charts(sweep, curves, f"sweep-{slug(curves.axis.name)}")]
    paired = grouped((point for point in first.points if point.contrast and not point.control), lambda p: p.model)
    return charts + [_differences(sweep, first, points) for points in paired.values()]


def axis_for(part: Sweep, whole: Sweep, along: str | None) -> str | None:
    """A suite's benchmark keeps its usual charts if --x-axis names a setting that only the others vary."""
    varying = [other for other in whole.by_benchmark().values() if along in differing(other.runs)] if along else []
    return None if varying and along not in differing(part.runs) else along


def _score_charts(sweep: Sweep, curves: Curves, name: str) -> list[Drawing]:
    points = [point for point in curves.points if not point.control and point.part == ALL_ITEMS]
    series = list(dict.fromkeys(point.model for point in points))
    return [_scores(sweep, curves, [p for p in points if p.model in batch], name) for batch in batches(series)]


def _against_setting(sweep: Sweep, name: str) -> Curves:
    """For a setting that has no curve of its own: a line for each model and each other way in which the runs differ."""
    runs = [run for run in sweep.runs if not run.settings.control]
    varied = differing(runs)
    if name not in varied:
        others = ", ".join(other for other in varied if other not in ("model", "spec")) or "no setting"
        raise InputError(f"--x-axis {name}: the runs of {sweep.path} do not differ in it. They differ in {others}.")
    values = {setting_text(run, name): shown_conditions(run).get(name) for run in runs}
    numbers = {text: value for text, value in values.items() if isinstance(value, int | float)}
    order = sorted(values, key=lambda text: numbers.get(text, math.inf))
    other_settings = differences(runs, ("model", name))
    lines = [" · ".join([model_name(run), *texts]) for run, texts in zip(runs, other_settings, strict=True)]
    places = {run.path: (line, setting_text(run, name)) for run, line in zip(runs, lines, strict=True)}
    moved = {}
    first_stops: dict[tuple[str, Path], axes.Stop] = {}
    for point in sweep.points:
        if point.folder in places and point.part == ALL_ITEMS:
            line, text = places[point.folder]
            stop = axes.Stop(text, order.index(text))
            first = first_stops.setdefault((line, sweep.copies.get(point.folder, point.folder)), stop)
            same_as = None if first == stop else first
            moved[point.folder, point.task] = replace(point, model=line, stop=stop, same_as=same_as)
    return Curves(axes.Axis(name, words(name), more=""), runs, list(moved.values()))


def _frames_sent(points: Sequence[Point]) -> str:
    sent = sorted(point.frames_sent for point in points if point.frames_sent is not None)
    return "/".join(dict.fromkeys(f"{count:.1f}" for count in sent[:1] + sent[-1:])) or MISSING


def _above(x: float, axis: Axis, value: float) -> Spot:
    return x, axis.place(value)


def _curves(
    points: Sequence[Point],
    axis: Axis,
    lines: Mapping[str, Mapping[str, Estimate]],
    level: float | None,
    along: axes.Axis,
) -> list[Shape]:
    """`lines` has each series' estimates by label. Each series is shifted a little, so no interval hides another.

    Raw video has no count of frames, so it comes last, and no line joins it to the others.
    """
    in_order = sorted((point for point in points if not point.same_as), key=lambda point: point.stop.order)
    settings = list(grouped(in_order, lambda point: point.asked).values())
    slots = {(number + 0.5) / len(settings): group[0] for number, group in enumerate(settings)}
    edges = [number / len(slots) for number, group in enumerate(settings) if group[0].stop.place is None]
    shapes = [
        *y_axis(axis.ticks),
        *x_axis({x: slot.asked for x, slot in slots.items()}),
        *(Line((x, 0), (x, 1), "grid") for x in edges),
    ]
    if asked := _ABOVE_FRAMES_SENT.get(along.name):
        shapes += x_axis(dict(zip(slots, map(_frames_sent, settings), strict=True)), line=1)
        shapes += [Label((0, 0), asked, "end", (-6, 14), strong=True), Label((0, 0), "sent", "end", (-6, 29))]
    else:
        shapes.append(Label((0.5, 0), along.title, nudge=(0, 29)))
    if level is not None:
        shapes.append(Line((0, axis.place(level)), (1, axis.place(level)), "level"))
    for series, (name, estimates) in enumerate(lines.items()):
        shift = (series - (len(lines) - 1) / 2) * min(0.14, 0.6 / len(lines)) / len(slots)
        before = None
        for x, slot in slots.items():
            if (estimate := estimates.get(slot.asked)) is None:
                continue
            spot = None if estimate.value is None else _above(x + shift, axis, estimate.value)
            if spot and before and slot.stop.place is not None:
                shapes.append(Line(before, spot, "line", series))
            tip = f"{name}, {along.amount(slot.stop)}: {with_interval(estimate, signed=axis.signed)}"
            shapes += marks(estimate, partial(_above, x + shift, axis), series, tip)
            before = spot
    return shapes


def _remarks(points: Iterable[Point], warnings_of: Callable[[Point], list[Note]], *, named: bool) -> list[str]:
    """A line for each series that has any warning."""
    settings: dict[str, dict[str, list[str]]] = {}
    for point in points:
        texts = [f"same requests as {point.same_as.label}"] if point.same_as else [w.text for w in warnings_of(point)]
        for text in texts:
            settings.setdefault(point.model, {}).setdefault(text, []).append(point.asked)
    return [
        (f"{model}: " if named else "") + "; ".join(f"{text} (at {', '.join(where)})" for text, where in texts.items())
        for model, texts in settings.items()
    ]


def _notes(sweep: Sweep, points: Sequence[Point], drawn: Iterable[Estimate], curves: Curves) -> list[str]:
    missing = [] if sweep.complete else ["INCOMPLETE: items or runs are missing from these scores."]
    if any(run.scores.closed_without_failed for run in sweep.runs):
        missing.append("Failed items are outside these scores.")
    sent = f"Sampler: {samplers(points)}. Under each value is the mean number of frames sent, over a run's items."
    return [
        *missing,
        *([sent] if curves.axis.name in _ABOVE_FRAMES_SENT else []),
        *seeds_note(curves),
        *interval_notes(drawn),
        *overall_remarks(
            sweep.runs[0], [p.score for p in points if (p.task, p.part) == (OVERALL, ALL_ITEMS)], sweep.runs[0].headline
        ),
        *caveats(sweep.runs),
        extractor_note(sweep.runs),
    ]


def _scores(sweep: Sweep, curves: Curves, points: Sequence[Point], name: str) -> Drawing:
    models, warnings = list(dict.fromkeys(point.model for point in points)), SweepWarnings(curves.runs)
    folders = {folder for point in points for folder in point.folders}
    runs, panels = [run for run in sweep.runs if run.path in folders], []
    for task in overall_last(point.task for point in points):
        of_task = [point for point in points if point.task == task]
        lines = {model: {p.asked: p.score for p in of_task if p.model == model and not p.same_as} for model in models}
        shapes = _curves(points, Axis(), lines, shared_chance(runs, task), curves.axis)
        panels.append(Panel(shapes, words(task), remarks=_remarks(of_task, warnings.of_score, named=len(models) > 1)))
    title = f"{capitalised(metric_name(points))} against {curves.axis.title}, in percent"
    notes = _notes(sweep, points, (point.score for point in points), curves)
    return Drawing(name, title, "grid", panels, models, level="chance, where the runs share it", notes=notes)


def _differences(sweep: Sweep, curves: Curves, points: Sequence[Point]) -> Drawing:
    warnings = SweepWarnings(curves.runs)
    parts = {point.part: "all items" if point.part == ALL_ITEMS else point.part for point in points}
    estimates = [point.contrast.difference for point in points if point.contrast]
    widest = max((abs(end) for estimate in estimates for end in estimate.ci95 or [estimate.value or 0.0]), default=0.0)
    limit = next((step for step in (0.05, 0.1, 0.2, 0.4, 0.6) if widest <= step), 1.0)
    panels = []
    for task in overall_last(point.task for point in points):
        of_task = [point for point in points if point.task == task]
        lines = {
            name: {p.asked: p.contrast.difference for p in of_task if p.part == part and p.contrast}
            for part, name in parts.items()
        }
        remarks = _remarks((point for point in of_task if point.part == ALL_ITEMS), warnings.of_difference, named=False)
        panels.append(
            Panel(_curves(points, Axis(-limit, limit), lines, 0.0, curves.axis), words(task), remarks=remarks)
        )
    title = f"Paired difference from the transcript alone, in points · {points[0].model}"
    notes = [
        *_notes(sweep, points, estimates, curves),
        "The intervals are not corrected for the number of comparisons. One that misses zero could still be luck.",
    ]
    return Drawing(DIFFERENCES, title, "grid", panels, list(parts.values()), level="no difference", notes=notes)
