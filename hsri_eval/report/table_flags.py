"""What the flags of `report` ask of its tables and charts."""

from collections.abc import Sequence
from dataclasses import dataclass

EXTRAS = ("n", "majority")
CELLS = ("score", "interval", "sd")


@dataclass(frozen=True)
class TableFlags:
    mean_over: Sequence[str] = ()
    metrics: Sequence[str] = ()
    show: Sequence[str] = ()
    """Any of `EXTRAS`."""
    against: str | None = None
    """The row that the others are tested against, or NAME=VALUE for each model's row with that setting."""
    x_axis: str | None = None
    cells: str | None = None
    """One of `CELLS`. Without it a paper has scores alone, and the terminal and the page have everything."""

    @property
    def shape_the_table(self) -> bool:
        return bool(self.mean_over or self.metrics or self.show or self.against or self.cells)
