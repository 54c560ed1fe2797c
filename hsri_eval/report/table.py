"""A table of text, and the formats that it prints in. In each of them, a cell stays text."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from rich import box
from rich.console import Console, JustifyMethod
from rich.table import Table as RichTable
from rich.text import Text

from hsri_eval.files.write import csv_text
from hsri_eval.records import Estimate

Format = Literal["markdown", "csv", "latex"]
MISSING = "–"
_WIDEST = 160
_GAP = 2
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")
_LATEX = {character: "\\" + character for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "*": "{*}",
    MISSING: "--",
    "·": r"\textperiodcentered{}",
    "\n": " ",
}


@dataclass(frozen=True)
class Table:
    """The first `labels` columns are names, and the rest are figures."""

    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[str]]
    notes: Sequence[str] = ()
    labels: int = 1


def percent(value: float | None, *, signed: bool = False) -> str:
    return MISSING if value is None else f"{100 * value:{'+' if signed else ''}.1f}"


def with_interval(estimate: Estimate | None, *, signed: bool = False) -> str:
    if estimate is None:
        return MISSING
    ends = f" [{', '.join(percent(end, signed=signed) for end in estimate.ci95)}]" if estimate.ci95 else ""
    return percent(estimate.value, signed=signed) + ends


def printable(text: str) -> str:
    """Without the characters that would drive a terminal."""
    return _CONTROL.sub("\N{REPLACEMENT CHARACTER}", text)


def show(tables: Sequence[Table]) -> None:
    console = Console(highlight=False)
    if not console.is_terminal:
        console.width = _WIDEST
    for table in tables:
        console.print(Text(printable(table.title), style="bold"), soft_wrap=True)
        for number, indices in enumerate(_pages(table, console.width)):
            drawn = RichTable(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
            for index in indices:
                header = table.columns[index].replace(" ", "\n") if index >= table.labels else table.columns[index]
                justify: JustifyMethod = "left" if index < table.labels else "right"
                drawn.add_column(Text(printable(header)), justify=justify, overflow="fold")
            for row in table.rows:
                drawn.add_row(*(Text(printable(row[index])) for index in indices))
            if number:
                console.print()
            console.print(drawn)
        for note in table.notes:
            console.print(Text(printable(note)), soft_wrap=True)
        console.print()


def _pages(table: Table, room: int) -> list[list[int]]:
    """The columns of each part of a table that is too wide. Every part repeats the names, and no figure is broken."""
    widths = [
        _GAP + max(map(len, [*column.split(), "", *(row[index] for row in table.rows)]))
        for index, column in enumerate(table.columns)
    ]
    names = list(range(table.labels))
    pages = [list(names)]
    for index in range(table.labels, len(widths)):
        if pages[-1] != names and sum(widths[own] for own in pages[-1]) + widths[index] > room + _GAP:
            pages.append(list(names))
        pages[-1].append(index)
    return pages


def render(table: Table, form: Format) -> str:
    return {"markdown": _markdown, "csv": _csv, "latex": _latex}[form](table)


def _csv(table: Table) -> str:
    def number(cell: str) -> float | str:
        if cell == MISSING:
            return ""
        return float(cell) if re.fullmatch(r"[-+]?\d+\.\d+", cell) else cell

    return csv_text(table.columns, ([*row[: table.labels], *map(number, row[table.labels :])] for row in table.rows))


def _markdown(table: Table) -> str:
    def text(cell: str) -> str:
        return re.sub(r"[\\`*|<>\[\]&~$]|(?<!\w)_|_(?!\w)", r"\\\g<0>", " ".join(cell.split()))

    rule = ["---" if index < table.labels else "---:" for index in range(len(table.columns))]
    lines = [[*map(text, table.columns)], rule, *([*map(text, row)] for row in table.rows)]
    body = "\n".join(f"| {' | '.join(line)} |" for line in lines)
    return "\n\n".join([f"**{text(table.title)}**", body, *map(text, table.notes)]) + "\n"


def _latex(table: Table) -> str:
    def text(cell: str) -> str:
        return "".join(_LATEX.get(character, character) for character in cell)

    head, *body = (" & ".join(map(text, row)) + r" \\" for row in (table.columns, *table.rows))
    alignment = "l" * table.labels + "r" * (len(table.columns) - table.labels)
    caption = text(" ".join([f"{table.title}.", *table.notes]))
    lines = [r"% Needs \usepackage{booktabs}.", r"\begin{table*}", r"\centering", rf"\caption{{{caption}}}"]
    lines += [rf"\begin{{tabular}}{{{alignment}}}", r"\toprule", head, r"\midrule", *body, r"\bottomrule"]
    return "\n".join([*lines, r"\end{tabular}", r"\end{table*}"]) + "\n"
