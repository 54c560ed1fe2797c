"""A table as LaTeX for the full width of a two-column paper. One that does not fit continues, and is never scaled."""

import math
import re
from collections.abc import Iterator, Sequence
from itertools import groupby, product

from hsri_eval.report.table import MARK, MISSING, Table, as_cell, printable

_ESCAPES = {character: "\\" + character for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "*": "{*}",
    MISSING: "--",
    MARK: r"\dag{}",
    "·": r"\textperiodcentered{}",
    "±": r"$\pm$",
    "\n": " ",
}
_PAGE_LINES = 48
"""This many fit a page under a caption."""
_PAGE_POINTS = 455
"""The width of the text in ACL's style, which is narrower than that of CVPR, ICML or a two-column article."""
_LONGEST_NAME = 16
"""A column of names with more characters than this wraps."""
_WRAPPED_POINTS, _GAP_POINTS, _MARK_POINTS = 68, 6, 8
_MARKS = "*" + MARK


def tex(text: str) -> str:
    return "".join(_ESCAPES.get(character, character) for character in printable(text))


def _points(text: str) -> float:
    """About the width of the text in Computer Modern at 8 points."""
    return sum(
        2.4 if c in " .,[]()ilfj" else 3.4 if c in "rts" else 7 if c.isupper() or c in "mw%±+" else 4.25 for c in text
    )


def _stacked(lines: Sequence[str], place: str, side: str) -> str:
    if len(lines) < 2:
        return "".join(lines)
    return rf"\begin{{tabular}}[{place}]{{@{{}}{side}@{{}}}}" + r"\\".join(lines) + r"\end{tabular}"


def _groups(table: Table, columns: int) -> int:
    return len(list(groupby(tuple(row[:columns]) for row in table.rows)))


def _headings(table: Table) -> int:
    """How many of the first columns repeat enough to become headings over their rows, which saves width."""
    for count in range(table.labels - 1, 1, -1):
        if len(table.rows) > 2 and 2 * (_groups(table, count) - 1) < len(table.rows):
            return count
    return int(table.labels > 1 and _groups(table, 1) < len(table.rows))


class _Layout:
    """Which columns become headings, wrap or have marks, and whether an interval fits beside its figure."""

    def __init__(self, table: Table) -> None:
        self.table, self.first = table, _headings(table)
        self.names, self.figures = range(self.first, table.labels), range(table.labels, len(table.columns))
        self.wrapped = [at for at in self.names if any(len(row[at]) > _LONGEST_NAME for row in table.texts)]
        self.marked = [
            at for at in self.figures if any(as_cell(row[at]).text.endswith(tuple(_MARKS)) for row in table.rows)
        ]
        self.is_stacked = False
        self.is_stacked = self._width([*self.names, *self.figures]) > _PAGE_POINTS

    def _column_width(self, at: int) -> float:
        if at in self.wrapped:
            return _WRAPPED_POINTS
        widths = [*map(_points, self.table.columns[at].split())]
        for place, cell in enumerate(as_cell(row[at]) for row in self.table.rows):
            weight = 1.15 if (place, at) in self.table.bold else 1.0
            number = weight * _points(cell.text.rstrip(_MARKS)) + _MARK_POINTS * (at in self.marked)
            spread = _points(f" {cell.spread}") if cell.spread else 0
            widths += [max(number, spread) if self.is_stacked else number + spread, *map(_points, cell.remarks)]
        return max(widths, default=0)

    def _width(self, columns: Sequence[int]) -> float:
        return sum(self._column_width(at) + _GAP_POINTS for at in columns) - _GAP_POINTS

    def parts_across(self) -> list[list[int]]:
        """The columns of figures in each part. Every part repeats the names."""
        parts: list[list[int]] = [[]]
        for at in self.figures:
            if parts[-1] and self._width([*self.names, *parts[-1], at]) > _PAGE_POINTS:
                parts.append([])
            parts[-1].append(at)
        return parts

    def parts_down(self) -> list[range]:
        rows = self.table.rows
        cells = [[as_cell(row[at]) for at in self.figures] for row in rows]
        lines = sum(
            1 + max((len(c.remarks) + bool(c.spread and self.is_stacked) for c in row), default=0) for row in cells
        )
        lines = max(lines, 2 * len(rows)) if self.wrapped else lines
        pages = math.ceil((lines + 1.4 * (_groups(self.table, self.first) if self.first else 0)) / _PAGE_LINES)
        size = math.ceil(len(rows) / pages) if rows else 1
        return [range(start, min(len(rows), start + size)) for start in range(0, len(rows), size)]

    def _figure(self, place: int, at: int) -> str:
        cell = as_cell(self.table.rows[place][at])
        number = cell.text.rstrip(_MARKS)
        value = rf"\textbf{{{tex(number)}}}" if (place, at) in self.table.bold else tex(number)
        if at in self.marked:  # Marks have a box of their own, so that the digits stay in line.
            value += rf"\makebox[1em][l]{{{tex(cell.text.removeprefix(number))}}}"
        lines = [value, tex(cell.spread)] if self.is_stacked else [f"{value} {tex(cell.spread)}".rstrip()]
        return _stacked([*filter(None, lines), *map(tex, cell.remarks)], "t", "r")

    def _rows(self, places: range, figures: Sequence[int]) -> Iterator[str]:
        table, first, above = self.table, self.first, None
        for place in places:
            row = table.texts[place]
            settings = [f"{table.columns[at]}: {row[at]}" for at in range(1, first) if row[at]]
            heading, names = " · ".join([row[0], *settings]), [row[at] for at in self.names]
            if first and not any(names):
                yield r"\addlinespace"
                names[0] = heading
            elif first and heading != above:
                span = len(names) + len(figures)
                yield rf"\addlinespace\multicolumn{{{span}}}{{@{{}}l}}{{\itshape {tex(heading)}}} \\"
            above = heading
            cells = [
                r"\raggedright " + re.sub("[/:]", r"\g<0>\\allowbreak{}", tex(name))
                if at in self.wrapped
                else tex(name)
                for at, name in enumerate(names, first)
            ]
            yield " & ".join([*cells, *(self._figure(place, at) for at in figures)]) + r" \\"

    def tabular(self, places: range, figures: Sequence[int]) -> list[str]:
        sides = dict.fromkeys(self.names, "l") | dict.fromkeys(figures, "r")
        heads = [_stacked([*map(tex, self.table.columns[at].split())], "b", side) for at, side in sides.items()]
        alignment = "".join("p{8em}" if at in self.wrapped else side for at, side in sides.items())
        head = [rf"\begin{{tabular}}{{@{{}}{alignment}@{{}}}}", r"\toprule", " & ".join(heads) + r" \\", r"\midrule"]
        return [*head, *self._rows(places, figures), r"\bottomrule", r"\end{tabular}"]


def as_latex(table: Table) -> str:
    layout = _Layout(table)
    lines = [
        r"% Needs \usepackage{booktabs}.",
        *("% " + " ".join(printable(line).splitlines()) for line in table.advice),
    ]
    for number, (places, figures) in enumerate(product(layout.parts_down(), layout.parts_across())):
        caption = (
            f"{table.title}, continued." if number else " ".join([*table.lead, f"{table.title}.", *table.every_note])
        )
        label = [rf"\label{{{table.label}{f'-{number + 1}' if number else ''}}}"] if table.label else []
        lines += [r"\begin{table*}", r"\centering", rf"\caption{{{tex(caption)}}}", *label]
        lines += [
            r"\smallskip\footnotesize\setlength{\tabcolsep}{3pt}",
            *layout.tabular(places, figures),
            r"\end{table*}",
        ]
    return "\n".join(lines) + "\n"
