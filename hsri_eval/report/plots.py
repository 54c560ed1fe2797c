"""Draw a chart as a Matplotlib figure. Sizes are in inches, and are set here because a layout engine is slow."""

import math
import textwrap
from collections.abc import Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from hsri_eval.records import Estimate
from hsri_eval.report.charts import Axis, Curves, Panel, Radar, ScoreChart
from hsri_eval.report.score_tables import figure as figure_text
from hsri_eval.report.score_tables import words
from hsri_eval.report.table import printable

STYLE: dict[Any, Any] = {
    # A name with a dollar sign in it is not a formula.
    "text.parse_math": False,
    "text.usetex": False,
    # Publishers refuse the default, Type 3 fonts.
    "pdf.fonttype": 42,
    # The default cap would draw an interval longer than it is.
    "lines.solid_capstyle": "butt",
    "font.size": 9,
    "savefig.dpi": 160,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#9aa3b2",
    "axes.axisbelow": True,
    "grid.color": "#e3e6ec",
}
_COLOURS = ("#1f63c6", "#d9640d", "#12906b", "#b8479b", "#8a7400", "#1aa3c4", "#c62f3e", "#6b54c9")
_GREY = "#4a5364"
_LEVEL: dict[str, Any] = {"color": _GREY, "linestyle": "--", "linewidth": 1}
_LINE_HEIGHT = 0.18
_EDGE = 0.2


def _baseline(number: int) -> dict[str, Any]:
    return {"marker": "|D^sxv"[number % 6], "color": _GREY, "markerfacecolor": "none", "linestyle": "", "markersize": 7}


def _series(number: int) -> dict[str, Any]:
    return {"marker": "o", "color": _COLOURS[number], "linestyle": "", "markersize": 5}


def _point(series: int, estimate: Estimate) -> dict[str, Any]:
    return _series(series) | ({} if estimate.ci95 else {"markerfacecolor": "white"})


def _wrapped(texts: Sequence[str], characters: float) -> list[str]:
    return [line for text in texts for line in textwrap.wrap(printable(text), int(characters))]


def _canvas(
    chart: ScoreChart | Radar | Curves,
    size: tuple[float, float],
    keys: Sequence[tuple[str, dict[str, Any]]],
    notices: Sequence[str],
) -> tuple[Figure, float]:
    """A figure with its title above and its legend and notes below, and the height at which `size` is left free."""
    width = size[0]
    title, notes = _wrapped([chart.title], 9.5 * width), _wrapped([*chart.notes, *notices], 16 * (width - 2 * _EDGE))
    keys = [*((name, _series(number)) for number, name in enumerate(chart.series)), *keys]
    labels = ["\n".join(_wrapped([name], 13 * (width - 1))) for name, _ in keys]
    columns = max(1, min(len(keys), int(width / (0.7 + max(map(len, labels)) / 14))))
    lines = math.ceil(len(keys) / columns) + sum(label.count("\n") for label in labels)
    notes_top = _EDGE + 0.15 * len(notes)
    bottom = notes_top + 0.2 * lines + _EDGE
    height = bottom + size[1] + 0.22 * len(title) + _EDGE
    figure = Figure(figsize=(width, height))
    figure.text(_EDGE / width, 1 - _EDGE / height, "\n".join(title), va="top", fontsize=11, fontweight="bold")
    figure.text(_EDGE / width, notes_top / height, "\n".join(notes), va="top", fontsize=7.5, color=_GREY)
    handles = [Line2D([], [], **style) for _, style in keys]
    anchor = (0.1 / width, notes_top / height)
    figure.legend(handles, labels, loc="lower left", bbox_to_anchor=anchor, ncols=columns, frameon=False)
    return figure, bottom


def _axes(figure: Figure, left: float, bottom: float, width: float, height: float) -> Axes:
    across, up = figure.get_size_inches()
    return figure.add_axes((left / across, bottom / up, width / across, height / up))


def _limits(axis: Axis) -> tuple[float, float]:
    margin = 0.03 * (axis.high - axis.low)
    return axis.low - margin, axis.high + margin


def draw_scores(chart: ScoreChart, notices: Sequence[str]) -> Figure:
    baselines = chart.baselines
    lines = sum(len(marks) + 0.7 for marks in chart.tasks.values())
    keys = [(words(name), _baseline(number)) for number, name in enumerate(baselines)]
    figure, bottom = _canvas(chart, (7.5, _LINE_HEIGHT * lines + 0.45), keys, notices)
    left = min(3.0, 0.45 + max(map(len, chart.tasks)) / 13)
    axes = _axes(figure, left, bottom + 0.25, 6.8 - left, _LINE_HEIGHT * lines)
    line, middles = 0.0, []
    for marks in chart.tasks.values():
        middles.append(line + (len(marks) - 1) / 2)
        for mark in marks:
            if mark.estimate.ci95:
                axes.plot(mark.estimate.ci95, (line, line), color=_COLOURS[mark.series], linewidth=4, alpha=0.4)
            for name, level in mark.baselines.items():
                axes.plot(level, line, **_baseline(baselines.index(name)))
            axes.plot(mark.estimate.value or 0.0, line, **_point(mark.series, mark.estimate))
            value = figure_text(chart.metric, mark.estimate, interval=False)
            axes.annotate(
                value, (1, line), (34, 0), ("axes fraction", "data"), "offset points", ha="right", va="center"
            )
            line += 1
        line += 0.7
    if chart.axis.signed:
        axes.axvline(0, **_LEVEL)
    axes.set(xlim=_limits(chart.axis), ylim=(line - 0.85, -0.85))
    axes.set_xticks(list(chart.axis.ticks), list(chart.axis.ticks.values()))
    axes.set_yticks(middles, [*map(printable, chart.tasks)])
    axes.grid(axis="x")
    return figure


def draw_radar(chart: Radar, notices: Sequence[str]) -> Figure:
    figure, bottom = _canvas(chart, (6.5, 4.2), [("chance", _LEVEL)], notices)
    axes = _axes(figure, 1.15, bottom, 4.2, 4.2)
    axes.set(xlim=(-1.2, 1.2), ylim=(-1.2, 1.2))
    axes.set_axis_off()

    def outline(values: Sequence[float | None], **style: Any) -> None:
        for edge in chart.edges(values):
            axes.plot(*zip(*edge, strict=True), **style)

    for ring, label in list(Axis().ticks.items())[1:]:
        outline([ring] * len(chart.tasks), color=STYLE["grid.color"], linewidth=1)
        axes.text(0.03, ring - 0.03, label, va="top", fontsize=7.5, color=_GREY)
    for number, task in enumerate(chart.tasks):
        axes.plot(*zip((0, 0), chart.spot(number, 1), strict=True), color=STYLE["grid.color"], linewidth=1)
        x, y = chart.spot(number, 1.08)
        axes.text(x, y, printable(task), ha="left" if x > 0.1 else "right" if x < -0.1 else "center", va="center")
    outline(chart.chance, **_LEVEL)
    for series, values in enumerate(chart.values):
        outline(values, color=_COLOURS[series])
        spots = [chart.spot(number, value) for number, value in enumerate(values) if value is not None]
        axes.plot([x for x, _ in spots], [y for _, y in spots], **_series(series))
    return figure


def draw_curves(chart: Curves, notices: Sequence[str]) -> Figure:
    columns = min(3, len(chart.panels))
    rows = math.ceil(len(chart.panels) / columns)
    across, up = max(6.5 / columns, 3.3, 0.9 + 0.36 * len(chart.slots)), 2.3 if columns > 1 else 3.4
    figure, bottom = _canvas(chart, (across * columns + _EDGE, up * rows), [(chart.level, _LEVEL)], notices)
    for number, panel in enumerate(chart.panels):
        row, column = divmod(number, columns)
        axes = _axes(figure, across * column + 0.65, bottom + up * (rows - 1 - row) + 0.45, across - 0.7, up - 0.8)
        _draw_panel(axes, chart, panel)
    return figure


def _draw_panel(axes: Axes, chart: Curves, panel: Panel) -> None:
    if panel.level is not None:
        axes.axhline(panel.level, **_LEVEL)
    for number, slot in enumerate(chart.slots):
        if slot.apart:
            axes.axvline(number - 0.5, color=STYLE["axes.edgecolor"], linewidth=0.6)
    for series, line in enumerate(panel.lines):
        shift, colour = chart.shift(series), _COLOURS[series]
        values = {slot: estimate.value or 0.0 for slot, estimate in line.items()}
        for one, other in chart.joins(line):
            axes.plot((one + shift, other + shift), (values[one], values[other]), color=colour)
        for at, estimate in line.items():
            if estimate.ci95:
                axes.plot((at + shift, at + shift), estimate.ci95, color=colour, linewidth=2.2, alpha=0.4)
            axes.plot(at + shift, values[at], **_point(series, estimate))
    axes.set(xlim=(-0.5, len(chart.slots) - 0.5), ylim=_limits(chart.axis))
    axes.set_title(printable(panel.task), fontsize=9.5, y=1)
    axes.set_xticks(range(len(chart.slots)), [f"{slot.asked}\n{slot.sent}" for slot in chart.slots], fontsize=8)
    axes.set_yticks(list(chart.axis.ticks), list(chart.axis.ticks.values()), fontsize=8)
    axes.annotate("asked\nsent", (0, 0), (-4, -7), "axes fraction", "offset points", ha="right", va="top", fontsize=8)
    axes.grid(axis="y")
