"""A table of text, and the formats that it prints in. Each format escapes the cells, so that none becomes markup."""

import json
import math
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from rich import box
from rich.console import Console, JustifyMethod
from rich.table import Table as RichTable
from rich.text import Text

from hsri_eval.files.write import csv_text
from hsri_eval.records import Estimate

MISSING = "–"
MARK = "†"
"""Follows a rank, a star or a verdict that undecided replies could overturn."""
_WIDEST = 160
_GAP = 2
_PROSE = 20
"""Sentences wrap, so their column needs no more room than this."""
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


@dataclass(frozen=True)
class Cell:
    """A figure, its interval or deviation, and remarks on it. `number` is the figure as it is rounded here.

    In a column of sentences, `text` is the answer and `reason` says why.
    """

    text: str
    spread: str = ""
    remarks: tuple[str, ...] = ()
    number: float | None = None
    leads_to: Mapping[str, str] | None = None
    """The filters by which the page's browser shows the items behind it."""
    reason: str = ""
    has_warning: bool = False
    """Whether the reason for an answer holds a warning."""

    def __str__(self) -> str:
        line = f"{self.text}: {self.reason}" if self.reason else f"{self.text} {self.spread}".rstrip()
        return "\n".join([line, *self.remarks])


Rows = list[list[str | Cell]]


@dataclass(frozen=True)
class Table:
    """The first `labels` columns are names, and the rest are figures. `bold` holds the row and column of some cells."""

    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[str | Cell]]
    notes: Sequence[str] = ()
    labels: int = 1
    bold: Collection[tuple[int, int]] = ()
    prose: Collection[int] = ()
    """Later columns that hold sentences."""
    lead: Sequence[str] = ()
    """Warnings that are printed above the table."""
    mark_note: str = ""
    """What its † means, if it has any. It follows the notes."""
    advice: Sequence[str] = ()
    """Sentences that end in a command. They are for the table's author, so LaTeX has them as comments."""
    caveats: Sequence[str] = ()
    """Notes that even a brief form of the table keeps."""
    label: str = ""
    """The name by which LaTeX refers to it."""

    @property
    def every_note(self) -> list[str]:
        return [*self.notes, *self.caveats, *filter(None, [self.mark_note])]

    @cached_property
    def texts(self) -> list[list[str]]:
        return [[*map(str, row)] for row in self.rows]


def as_cell(given: str | Cell) -> Cell:
    return given if isinstance(given, Cell) else Cell(given)


def count_of_items(count: int, filters: Mapping[str, str] | None) -> Cell:
    """A count that leads to its items on the page, if it has any."""
    return Cell(f"{count:,}", leads_to=filters if count else None)


def table_of(
    title: str, rows: Sequence[Mapping[str, str | Cell | int | None]], notes: Sequence[str], labels: int = 1
) -> Table:
    """From rows that name their cells. A whole number is a count, and None or an absent cell is missing."""
    columns = list(dict.fromkeys(name for row in rows for name in row))
    cells = [[row.get(name) for name in columns] for row in rows]
    texts = [
        [MISSING if cell is None else f"{cell:,}" if isinstance(cell, int) else cell for cell in row] for row in cells
    ]
    return Table(title, columns, texts, notes, labels)


def with_remarks(figure: str | Cell, remarks: Sequence[str]) -> Cell:
    return replace(as_cell(figure), remarks=tuple(remarks))


def percent(value: float | None, *, signed: bool = False) -> str:
    return MISSING if value is None else f"{100 * value:{'+' if signed else ''}.1f}"


def with_interval(estimate: Estimate | None, *, signed: bool = False) -> Cell:
    if estimate is None:
        return Cell(MISSING)
    ends = f"[{', '.join(percent(end, signed=signed) for end in estimate.ci95)}]" if estimate.ci95 else ""
    number = None if estimate.value is None else round(100 * estimate.value, 1)
    return Cell(percent(estimate.value, signed=signed), ends, number=number)


def answer_text(value: object) -> str:
    """An answer or a target. Keys stand with commas between them, and anything else as JSON."""
    if isinstance(value, list | tuple) and all(isinstance(key, str) for key in value):
        return ", ".join(value)
    return "" if value is None else json.dumps(value, ensure_ascii=False)


def spans_text(spans: Sequence[Sequence[float]]) -> str:
    """Such as "12 to 15.5 s, 40 to 42 s"."""
    return ", ".join(f"{round(start, 3):.10g} to {round(end, 3):.10g} s" for start, end in spans) or "none"


def printable(text: str) -> str:
    """Without the characters that would drive a terminal."""
    return _CONTROL.sub("\N{REPLACEMENT CHARACTER}", text)


def _console() -> Console:
    console = Console(highlight=False)
    if not console.is_terminal:
        console.width = _WIDEST
    return console


def show(tables: Sequence[Table]) -> None:
    _draw(tables, _console())


def height(tables: Sequence[Table]) -> int:
    """How many lines of the terminal they take, with those that wrap."""
    console = _console()
    with console.capture() as drawn:
        _draw(tables, console)
    return sum(max(1, math.ceil(Text.from_ansi(line).cell_len / console.width)) for line in drawn.get().splitlines())


def _draw(tables: Sequence[Table], console: Console) -> None:
    for table in tables:
        for line in (*table.lead, table.title):
            console.print(Text(printable(line), style="bold"), soft_wrap=True)
        for number, indices in enumerate(_pages(table, console.width) if table.columns else []):
            drawn = RichTable(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
            for index in indices:
                header = table.columns[index].replace(" ", "\n") if index >= table.labels else table.columns[index]
                justify: JustifyMethod = "left" if index < table.labels or index in table.prose else "right"
                drawn.add_column(Text(printable(header)), justify=justify, overflow="fold")
            for place, row in enumerate(table.texts):
                styles = {index: "bold" if (place, index) in table.bold else "" for index in indices}
                drawn.add_row(*(Text(printable(row[index]), style) for index, style in styles.items()))
            if number:
                console.print()
            console.print(drawn)
        for note in (*table.every_note, *table.advice):
            console.print(Text(printable(note)), soft_wrap=True)
        console.print()


def _pages(table: Table, room: int) -> list[list[int]]:
    """The columns of each part of a table that is too wide. Every part repeats the names, and no figure is broken."""
    widths = [
        _GAP + max(map(len, [*column.split(), "", *(line for row in table.texts for line in row[index].splitlines())]))
        for index, column in enumerate(table.columns)
    ]
    widths = [min(width, _PROSE) if index in table.prose else width for index, width in enumerate(widths)]
    names = list(range(table.labels))
    pages = [list(names)]
    for index in range(table.labels, len(widths)):
        if pages[-1] != names and sum(widths[column] for column in pages[-1]) + widths[index] > room + _GAP:
            pages.append(list(names))
        pages[-1].append(index)
    return pages


def as_csv(table: Table) -> str:
    def value(cell: Cell) -> float | str:
        if cell.number is not None:
            return cell.number
        return "" if cell.text == MISSING else str(cell)

    rows = ([*row[: table.labels], *map(value, map(as_cell, row[table.labels :]))] for row in table.rows)
    return csv_text(table.columns, rows)


def as_markdown(table: Table) -> str:
    def text(cell: str) -> str:
        return re.sub(r"[\\`*|<>\[\]&~$]|(?<!\w)_|_(?!\w)", r"\\\g<0>", " ".join(cell.split()))

    rule = ["---" if index < table.labels else "---:" for index in range(len(table.columns))]
    lines = [[*map(text, table.columns)], rule, *([*map(text, row)] for row in table.texts)]
    for row, column in table.bold:
        cell = as_cell(table.rows[row][column])
        lines[2 + row][column] = " ".join([f"**{text(cell.text)}**", *map(text, (cell.spread, *cell.remarks))]).rstrip()
    body = "\n".join(f"| {' | '.join(line)} |" for line in lines)
    advice = ["    " + " ".join(printable(line).splitlines()) for line in table.advice]
    return (
        "\n\n".join([*map(text, table.lead), f"**{text(table.title)}**", body, *map(text, table.every_note), *advice])
        + "\n"
    )
