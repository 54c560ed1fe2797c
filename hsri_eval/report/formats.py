"""The formats that a table can be written in."""

from typing import Literal

from hsri_eval.report.latex import as_latex
from hsri_eval.report.table import Table, as_csv, as_markdown

Format = Literal["markdown", "csv", "latex"]


def render(table: Table, form: Format) -> str:
    return {"markdown": as_markdown, "csv": as_csv, "latex": as_latex}[form](table)
