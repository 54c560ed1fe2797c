"""A table's rows that have no options. Their `answer` is a reference text, or a list of them."""

import re
from collections.abc import Sequence

from hsri_eval.benchmarks.base import Fault
from hsri_eval.benchmarks.table.answers import ANSWER_COLUMNS
from hsri_eval.benchmarks.table.columns import listed, unread
from hsri_eval.benchmarks.table.faults import Faults
from hsri_eval.errors import InputError
from hsri_eval.files.cells import Row, is_blank

SUFFIX = " (written)"
"""Ends the name of a task whose answers are written. A saved run knows its tasks by their names alone."""
NO_REFERENCE = "rows with no options and no reference answer"


def read_references(rows: Sequence[Row], faults: Faults) -> list[list[str] | None]:
    """Each row's references. A row with none gets None, and is added to `faults`."""
    references = [*map(_references, rows)]
    faults += [
        Fault(NO_REFERENCE, f"{row.where('answer')} is empty.")
        for row, texts in zip(rows, references, strict=True)
        if not texts
    ]
    keys = [row for row, texts in zip(rows, references, strict=True) if texts and _is_an_options_key(texts[0], row)]
    if 2 * len(keys) > len(rows):
        raise InputError(
            f"{keys[0].where()} has no options, and its answer looks like an option's letter or index. That is so of "
            f"{len(keys):,} rows. Name the column of their options with --rename COLUMN=options."
        )
    return [texts or None for texts in references]


def _references(row: Row) -> list[str]:
    column = next(filter(row.has, reversed(ANSWER_COLUMNS)), "answer")
    try:
        cells = listed(row, column)
    except InputError:  # A text can begin with a bracket, as a chemical formula does.
        cells = [row.text(column)]
    if any(isinstance(cell, dict | list) for cell in cells):
        raise InputError(f"{row.where(column)} should be a text, or a list of texts.")
    return list(dict.fromkeys(str(cell).strip() for cell in cells if not is_blank(cell)))


def _is_an_options_key(reference: str, row: Row) -> bool:
    """A digit can be a count, so it passes unless the row has a list that nothing reads."""
    if re.fullmatch(r"\d", reference):
        return any(isinstance(row.cells[name], list) or str(row.cells[name])[:1] == "[" for name in unread(row.cells))
    return bool(re.fullmatch(r"\(?[A-J]\)?", reference))
