"""A chart as plain shapes. `templates/charts.html` draws any of these as SVG, and `plots` with Matplotlib.

Within a panel, x runs from 0 at the left to 1 at the right, and y from 0 at the bottom to 1 at the top.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar, Literal

Spot = tuple[float, float]
Layout = Literal["rows", "grid", "square"]
LineStyle = Literal["grid", "zero", "level", "line", "interval"]


@dataclass(frozen=True)
class Line:
    """A `level` is dashed, to read the scores against. A `line` and an `interval` have their series' colour."""

    kind: ClassVar[str] = "line"
    start: Spot
    end: Spot
    style: LineStyle
    series: int = 0


@dataclass(frozen=True)
class Dot:
    """A score. The page shows its `tip` under the pointer."""

    kind: ClassVar[str] = "dot"
    at: Spot
    series: int
    tip: str
    hollow: bool = False


@dataclass(frozen=True)
class Symbol:
    """A baseline, by its place in the drawing's `symbols`."""

    kind: ClassVar[str] = "symbol"
    at: Spot
    number: int


@dataclass(frozen=True)
class Label:
    """`nudge` moves it right and down, in pixels. A label that `is_turned` reads upwards."""

    kind: ClassVar[str] = "label"
    at: Spot
    text: str
    anchor: Literal["start", "middle", "end"] = "middle"
    nudge: tuple[int, int] = (0, 0)
    strong: bool = False
    is_turned: bool = False


Shape = Line | Dot | Symbol | Label


@dataclass(frozen=True)
class Panel:
    """In rows, its `title` stands to its left and its `value` to its right. `remarks` stand under it."""

    shapes: Sequence[Shape]
    title: str = ""
    value: str = ""
    remarks: Sequence[str] = ()


@dataclass(frozen=True)
class Drawing:
    """`name` is its file's. `series`, `symbols` and `level` are its legend.

    The panels are thin `rows` one under another, a `grid` with room for axes, or a `square` with room for names.
    """

    name: str
    title: str
    layout: Layout
    panels: Sequence[Panel]
    series: Sequence[str] = ()
    symbols: Sequence[str] = ()
    level: str = ""
    notes: Sequence[str] = ()

    @property
    def has_level(self) -> bool:
        shapes = (shape for panel in self.panels for shape in panel.shapes)
        return bool(self.level) and any(isinstance(shape, Line) and shape.style == "level" for shape in shapes)


def y_axis(ticks: Mapping[float, str]) -> list[Shape]:
    """A grid line and a label at each height."""
    lines: list[Shape] = [Line((0, y), (1, y), "grid") for y in ticks]
    return [*lines, *(Label((0, y), text, "end", (-6, 0)) for y, text in ticks.items())]


def x_axis(ticks: Mapping[float, str], *, line: int = 0) -> list[Shape]:
    """Labels under a panel of a grid, on the first `line` or the second."""
    return [Label((x, 0), text, nudge=(0, 14 + 15 * line), strong=not line) for x, text in ticks.items()]
