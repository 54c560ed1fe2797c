"""Comparisons and sweeps as tables."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from hsri_eval.analysis.compare import Comparison, Contrast
from hsri_eval.analysis.sweep import ALL_ITEMS, Point, Sweep
from hsri_eval.report.captions import samplers
from hsri_eval.report.table import MISSING, Table, percent, with_interval

_CORRECTION = "p is two-sided, respects the clusters, and is Holm-corrected for all of the comparisons."
_SAME_CHOICE = "Same choice is of the items on which both chose an option."
_NO_INTERVAL = "A figure with no interval rests on fewer than five clusters."


def _p(contrast: Contrast | None) -> str:
    p = contrast.p_corrected if contrast else None
    return MISSING if p is None else "<0.001" if p < 0.001 else f"{p:.3f}"


def comparison_table(comparison: Comparison, inputs: Sequence[str]) -> Table:
    """`inputs` say what the reference and the run saw."""
    rows = [
        [
            c.task,
            f"{c.n:,}",
            percent(c.reference),
            percent(c.accuracy),
            with_interval(c.difference, signed=True),
            _p(c),
            percent(c.same_choice.value),
            f"{c.gained:,}",
            f"{c.lost:,}",
        ]
        for c in comparison.contrasts
    ]
    changes = "; ".join(f"{name} {old} → {new}" for name, (old, new) in comparison.settings.items())
    notes = [f"Reference: {inputs[0]}. Run: {inputs[1]}.", f"Settings that differ: {changes or 'none'}."]
    notes += [_CORRECTION, _SAME_CHOICE]
    if any(c.p is None for c in comparison.contrasts):
        notes.append(_NO_INTERVAL)
    if comparison.left_out:
        notes.append(f"{comparison.left_out:,} items that the two did not both score are left out.")
    if "method" in comparison.settings:
        notes.append("The methods differ, so this compares methods rather than models.")
    for change in ("gained", "lost"):
        if ids := [row["id"] for row in comparison.flipped if row["change"] == change]:
            more = f", and {len(ids) - 3:,} more, which --out writes" if len(ids) > 3 else ""
            notes.append(f"{change.capitalize()}: {', '.join(ids[:3])}{more}.")
    columns = ["task", "n", "reference", "run", "difference", "p", "same choice", "gained", "lost"]
    return Table(f"{comparison.run} against {comparison.reference}", columns, rows, notes)


def sweep_tables(sweep: Sweep) -> list[Table]:
    tables = []
    for model in dict.fromkeys(point.model for point in sweep.points):
        points = [point for point in sweep.points if point.model == model]
        about = f"{model} · sampler {samplers(points)}"
        curve, controls = [p for p in points if not p.control], [p for p in points if p.control]
        tables.append(_accuracy_matrix(about, [point for point in curve if point.part == ALL_ITEMS]))
        if any(point.contrast for point in curve):
            tables.append(_difference_matrix(about, [point for point in curve if point.against]))
        if controls:
            tables.append(_controls(about, [point for point in controls if point.part == ALL_ITEMS]))
    if tables:
        incomplete = [] if sweep.complete else ["INCOMPLETE: the same command continues the sweep."]
        tables[-1] = replace(tables[-1], notes=[*tables[-1].notes, *sweep.notes, *incomplete])
    return tables


def _sent(point: Point) -> str:
    return MISSING if point.frames_sent is None else f"{point.frames_sent:.1f}"


def _header(points: Sequence[Point]) -> tuple[list[str], list[str], list[str]]:
    """The settings, the frames that each asked for, and the mean that each sent."""
    first = {point.setting: point for point in points}
    return list(first), [name.removeprefix("frames-") for name in first], [*map(_sent, first.values())]


def _accuracy_matrix(about: str, points: Sequence[Point]) -> Table:
    settings, asked, sent = _header(points)
    cells = {(point.task, point.setting): with_interval(point.accuracy) for point in points}
    tasks = dict.fromkeys(point.task for point in points)
    rows = [["frames sent", *sent], *([task, *(cells.get((task, s), MISSING) for s in settings)] for task in tasks)]
    notes = [_NO_INTERVAL] if any(point.accuracy.ci95 is None for point in points) else []
    return Table(f"Accuracy against frames · {about}", ["frames asked", *asked], rows, notes)


def _starred(contrast: Contrast) -> str:
    is_significant = contrast.p_corrected is not None and contrast.p_corrected < 0.05
    return with_interval(contrast.difference, signed=True) + ("*" if is_significant else "")


def _difference_matrix(about: str, points: Sequence[Point]) -> Table:
    settings, asked, sent = _header(points)
    cells = {(p.task, p.part, p.setting): _starred(p.contrast) for p in points if p.contrast}
    tasks = list(dict.fromkeys(point.task for point in points))
    lines = sorted(dict.fromkeys((point.task, point.part) for point in points), key=lambda line: tasks.index(line[0]))
    rows = [
        ["frames sent", "", *sent],
        *([*line, *(cells.get((*line, s), MISSING) for s in settings)] for line in lines),
    ]
    title = f"Paired difference from the transcript alone · {about}"
    return Table(title, ["frames asked", "source", *asked], rows, [f"* marks p < 0.05. {_CORRECTION}"], labels=2)


def _controls(about: str, points: Sequence[Point]) -> Table:
    rows = [
        [
            str(point.control),
            point.task,
            _sent(point),
            with_interval(point.accuracy),
            with_interval(point.contrast.difference if point.contrast else None, signed=True),
            _p(point.contrast),
            percent(point.contrast.same_choice.value if point.contrast else None),
        ]
        for point in points
    ]
    notes = [
        f"Differences are from {points[0].against}.",
        f"{_SAME_CHOICE} Under `rotated`, it is how often the choice holds.",
    ]
    columns = ["control", "task", "frames sent", "accuracy", "difference", "p", "same choice"]
    return Table(f"Controls · {about}", columns, rows, notes, labels=2)


def sweep_rows(sweep: Sweep) -> list[dict[str, Any]]:
    """Every point, unrounded, for sweep.csv."""
    rows = []
    for point in sweep.points:
        contrast = point.contrast
        row = {name: value for name, value in vars(point).items() if name not in ("accuracy", "contrast")}
        for name, estimate in (("accuracy", point.accuracy), ("difference", contrast.difference if contrast else None)):
            low, high = estimate.ci95 if estimate and estimate.ci95 else (None, None)
            row |= {name: estimate and estimate.value, f"{name}_low": low, f"{name}_high": high}
        row |= {
            "paired_n": contrast and contrast.n,
            "p": contrast and contrast.p,
            "p_corrected": contrast and contrast.p_corrected,
        }
        rows.append(row | {"same_choice": contrast and contrast.same_choice.value, "complete": sweep.complete})
    return rows
