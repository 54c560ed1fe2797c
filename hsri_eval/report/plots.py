"""Draw any `Drawing` as a Matplotlib figure. Sizes are in inches, and are set here because a layout engine is slow."""

import math
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from hsri_eval.report.drawing import Dot, Drawing, Label, Line, Panel, Spot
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
}
_COLOURS = ("#1f63c6", "#d9640d", "#12906b", "#b8479b", "#8a7400", "#1aa3c4", "#c62f3e", "#6b54c9")
_GREY = "#4a5364"
_LEVEL: dict[str, Any] = {"color": _GREY, "linestyle": "--", "linewidth": 1}
_LINES: dict[str, dict[str, Any]] = {
    "grid": {"color": "#e3e6ec", "linewidth": 0.8},
    "zero": {"color": "#9aa3b2", "linewidth": 0.8},
    "level": _LEVEL,
    "line": {"linewidth": 1.5},
    "interval": {"linewidth": 3, "alpha": 0.4},
}
_DOUBT = "#9a4a00"
_ALIGNMENTS = {"start": "left", "middle": "center", "end": "right"}
_PIXEL = 1 / 96
_TEXT_LINE = 0.15
_EDGE = 0.2


@dataclass(frozen=True)
class _Box:
    """Where a panel lies, from the top left of all the panels."""

    left: float
    top: float
    width: float
    height: float

    def place(self, spot: Spot) -> Spot:
        return self.left + spot[0] * self.width, self.top + (1 - spot[1]) * self.height


@dataclass
class _Plan:
    """The panels' boxes, and the words around them with their places and styles."""

    width: float
    height: float = 0.0
    boxes: list[_Box] = field(default_factory=list)
    words: list[tuple[float, float, str, dict[str, Any]]] = field(default_factory=list)

    def remark(self, panel: Panel, left: float, top: float, width: float) -> float:
        """Add the panel's remarks, and return the height that they take."""
        lines = _wrapped(panel.remarks, 17 * width)
        self.words.append((left, top, "\n".join(lines), {"va": "top", "fontsize": 7, "color": _DOUBT}))
        return 0.12 * len(lines)


def _baseline(number: int) -> dict[str, Any]:
    return {"marker": "|D^sxv"[number % 6], "color": _GREY, "markerfacecolor": "none", "linestyle": "", "markersize": 7}


def _series(number: int) -> dict[str, Any]:
    return {"marker": "o", "color": _COLOURS[number], "linestyle": "", "markersize": 5}


def _wrapped(texts: Sequence[str], characters: float) -> list[str]:
    return [line for text in texts for line in textwrap.wrap(printable(text), int(characters))]


def _canvas(
    chart: Drawing,
    size: tuple[float, float],
    keys: Sequence[tuple[str, dict[str, Any]]],
    notices: Sequence[str],
) -> tuple[Figure, float]:
    """A figure with its title above and its legend and notes below, and the bottom of the space left for `size`."""
    width = size[0]
    title, notes = _wrapped([chart.title], 9.5 * width), _wrapped([*chart.notes, *notices], 16 * (width - 2 * _EDGE))
    keys = [*((name, _series(number)) for number, name in enumerate(chart.series)), *keys]
    labels = ["\n".join(_wrapped([name], 13 * (width - 1))) for name, _ in keys]
    columns = max(1, min(len(keys), int(width / (0.7 + max(map(len, labels), default=0) / 14))))
    lines = math.ceil(len(keys) / columns) + sum(label.count("\n") for label in labels)
    notes_top = _EDGE + 0.15 * len(notes)
    bottom = notes_top + 0.2 * lines + _EDGE
    height = bottom + size[1] + 0.22 * len(title) + _EDGE
    figure = Figure(figsize=(width, height))
    figure.text(_EDGE / width, 1 - _EDGE / height, "\n".join(title), va="top", fontsize=11, fontweight="bold")
    figure.text(_EDGE / width, notes_top / height, "\n".join(notes), va="top", fontsize=7.5, color=_GREY)
    handles = [Line2D([], [], **style) for _, style in keys]
    anchor = (0.1 / width, notes_top / height)
    if keys:
        figure.legend(handles, labels, loc="lower left", bbox_to_anchor=anchor, ncols=columns, frameon=False)
    return figure, bottom


def _as_rows(panels: Sequence[Panel]) -> _Plan:
    plan = _Plan(7.5)
    left = min(3.6, 0.45 + max(len(text) for panel in panels for text in (panel.title, *panel.remarks)) / 13)
    for panel in panels:
        lines = _wrapped([panel.title], 14.5 * (left - _EDGE - 0.1))
        named = _TEXT_LINE * max(1, len(lines))
        height = 0.08 + named + plan.remark(panel, _EDGE, plan.height + 0.04 + named, left - _EDGE)
        plan.words.append((_EDGE, plan.height + 0.05, "\n".join(lines), {"va": "top", "fontsize": 8.5}))
        plan.words.append((7.3, plan.height + height / 2, panel.value, {"ha": "right", "va": "center"}))
        plan.boxes.append(_Box(left, plan.height, 6.7 - left, height))
        plan.height += height
    return plan


def _as_grid(panels: Sequence[Panel]) -> _Plan:
    columns = min(3, len(panels))
    across, up = max(6.5 / columns, 3.6), 1.5 if columns > 1 else 2.6
    plan = _Plan(across * columns + _EDGE)
    for start in range(0, len(panels), columns):
        top, remarks = plan.height + 0.3, 0.0
        for column, panel in enumerate(panels[start : start + columns]):
            box = _Box(across * column + 0.65, top, across - 0.7, up)
            plan.boxes.append(box)
            plan.words.append((box.left + box.width / 2, top - 0.1, printable(panel.title), {"ha": "center"}))
            remarks = max(remarks, plan.remark(panel, box.left, top + up + 0.42, box.width))
        plan.height = top + up + 0.5 + remarks
    return plan


def _as_squares(panels: Sequence[Panel]) -> _Plan:
    plan = _Plan(6.5)
    for panel in panels:
        plan.words.append((3.25, plan.height + 0.1, printable(panel.title), {"ha": "center"}))
        plan.boxes.append(_Box(1.5, plan.height + 0.45, 3.5, 3.5))
        plan.height += 4.35 + plan.remark(panel, _EDGE, plan.height + 4.35, 6)
    return plan


def draw(chart: Drawing, notices: Sequence[str]) -> Figure:
    plan = {"rows": _as_rows, "grid": _as_grid, "square": _as_squares}[chart.layout](chart.panels)
    keys = [(name, _baseline(number)) for number, name in enumerate(chart.symbols)]
    if chart.has_level:
        keys.append((chart.level, _LEVEL))
    figure, bottom = _canvas(chart, (plan.width, plan.height + 0.1), keys, notices)
    height = figure.get_figheight()
    axes = figure.add_axes((0, bottom / height, 1, plan.height / height), xlim=(0, plan.width), ylim=(plan.height, 0))
    axes.set_axis_off()
    for x, y, text, style in plan.words:
        axes.text(x, y, text, **style)
    for panel, box in zip(chart.panels, plan.boxes, strict=True):
        _draw_panel(axes, panel, box)
    return figure


def _draw_panel(axes: Axes, panel: Panel, box: _Box) -> None:
    lines: dict[tuple[str, int], list[list[Spot]]] = {}
    for shape in panel.shapes:
        if isinstance(shape, Line):
            lines.setdefault((shape.style, shape.series), []).append([box.place(shape.start), box.place(shape.end)])
            continue
        x, y = box.place(shape.at)
        if isinstance(shape, Label):
            x, y = x + _PIXEL * shape.nudge[0], y + _PIXEL * shape.nudge[1]
            colour, side = "black" if shape.strong else _GREY, _ALIGNMENTS[shape.anchor]
            angle = 90 if shape.is_turned else 0
            axes.text(x, y, printable(shape.text), ha=side, va="center", fontsize=8, color=colour, rotation=angle)
        elif isinstance(shape, Dot):
            face: dict[str, Any] = {"markerfacecolor": "white"} if shape.hollow else {}
            axes.add_line(Line2D([x], [y], **_series(shape.series), **face, zorder=3))
        else:
            axes.add_line(Line2D([x], [y], **_baseline(shape.number)))
    for (style, series), segments in lines.items():
        look = {"color": _COLOURS[series]} | _LINES[style]
        axes.add_collection(LineCollection(segments, **look, zorder=1), autolim=False)
