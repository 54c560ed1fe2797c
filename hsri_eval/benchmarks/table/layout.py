"""Read a table in the layout that its description states, and give its rows under our column names."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

from hsri_eval.benchmarks.table.columns import check_times_are_read
from hsri_eval.benchmarks.table.description import Description
from hsri_eval.errors import InputError
from hsri_eval.files.cells import Row, fold, is_blank
from hsri_eval.files.columns import Columns, Renames
from hsri_eval.files.rows import read_rows_or_errors
from hsri_eval.files.text import read_text

BREAKDOWN = "breakdown "
"""Starts the name of a cell that holds a row's part in a breakdown. No folded name has a space."""
_FIELD = re.compile(r"\{([^{}]+)\}")
_FILE, _ROW = "_file", "_row"
_ABSENT = object()
_ANSWER_COLUMN = {"letter": "answer_letter", "text": "answer_text"}


class Layout:
    def __init__(self, description: Description, renames: Renames) -> None:
        self._description, self._renames = description, renames
        self._sources = dict(description.columns)
        self._sources |= {BREAKDOWN + name: breakdown.column for name, breakdown in description.breakdowns.items()}
        self._task_of = {value: name for name, task in description.tasks.items() for value in task.values or [name]}
        marks = [_column(field) for source in description.columns["question"] for field in _fields(source)]
        self._columns = Columns(marks[:1] if len(marks) == 1 else (), rename=renames.of_header, marks=marks)

    def rows(self, tables: Sequence[Path], exempt: Sequence[str]) -> list[Row | InputError]:
        """`exempt` names the columns that are known not to be times of the video."""
        rows: list[Row | InputError] = []
        for table in tables:
            for number, row in enumerate(chain.from_iterable(map(self._split, self._read(table)))):
                if isinstance(row, Row):
                    row = self._under_our_names(row, number)
                rows.append(row)
        if read := [row for row in rows if isinstance(row, Row)]:
            self._check_columns(read, exempt)
        return rows

    def _read(self, table: Path) -> Iterator[Row | InputError]:
        levels = self._description.nested_under
        if not levels or table.suffix.lower() != ".json":
            return read_rows_or_errors(table, self._columns)
        try:
            return self._nested(table, json.loads(read_text(table)), levels, {})
        except (ValueError, RecursionError) as error:
            raise InputError(f"{table} is not valid JSON: {error}.") from None

    def _nested(self, table: Path, value: Any, levels: Sequence[str], keys: Mapping[str, str]) -> Iterator[Row]:
        """The rows of JSON objects whose keys are the values of `levels`."""
        if levels and isinstance(value, dict):
            for key, inner in value.items():
                yield from self._nested(table, inner, levels[1:], {**keys, fold(levels[0]): key})
        elif not levels and isinstance(value, dict) and self._description.parallel_lists:
            yield from self._nested(table, [value], levels, keys)
        elif not levels and isinstance(value, list) and all(isinstance(record, dict) for record in value):
            for number, record in enumerate(value):
                cells = dict(zip(self._columns.names(list(record)), record.values(), strict=True))
                place = ", ".join([*map(repr, keys.values()), f"entry {number + 1}"])
                yield Row(table, place, {**cells, **keys, _ROW: number})
        else:
            nesting = ", then by ".join(self._description.nested_under)
            raise InputError(f"{table} should hold lists of rows, in objects that are keyed by {nesting}.")

    def _split(self, row: Row | InputError) -> list[Row | InputError]:
        """A row for each place in the parallel lists. A test split may lack one of them."""
        if isinstance(row, InputError):
            return [row]
        try:
            lists = {name: row.sequence(name) for name in map(fold, self._description.parallel_lists) if row.has(name)}
        except InputError as error:
            return [error]
        if len({len(values) for values in lists.values()}) > 1:
            unequal = InputError(f"{row.where()}: {' and '.join(lists)} should be lists of one length.")
            return [unequal] * max(map(len, lists.values()))
        places = enumerate(dict(zip(lists, values, strict=True)) for values in zip(*lists.values(), strict=True))
        parts: list[Row | InputError] = [
            Row(row.path, f"{row.place}, place {number + 1}", {**row.cells, **cells, _ROW: number})
            for number, cells in places
        ]
        return parts if lists else [row]

    def _under_our_names(self, row: Row, number: int) -> Row:
        description, theirs = self._description, {_FILE: row.path.stem, _ROW: number, **row.cells}
        cells: dict[str, Any] = {}
        for ours, sources in self._sources.items():
            found = (value for source in sources if (value := _value(source, theirs)) is not _ABSENT)
            if (value := next(found, _ABSENT)) is not _ABSENT:
                cells[ours] = value
        if "spans" in self._sources:
            cells.setdefault("spans", None)  # A test split has none, and is still asked for them.
        if "answer" in cells:
            cells[_ANSWER_COLUMN.get(description.answers or "", "answer")] = cells.pop("answer")
        if isinstance(cells.get("video"), str):
            cells["video"] = cells["video"].removeprefix(description.video_url)
        if task := self._task_of.get(str(cells.get("task")).strip()):
            cells["task"] = task
            if folder := description.tasks[task].folder:
                cells["prefix"] = folder
        return Row(row.path, row.place, cells, row.cells)

    def _check_columns(self, rows: Sequence[Row], exempt: Sequence[str]) -> None:
        description, where = self._description, str(rows[0].path)
        found = {name for row in rows for name in row.cells}
        theirs = [*dict.fromkeys(name for row in rows for name in row.originals or () if name and name != _ROW)]
        for ours, sources in self._sources.items():
            name = ours.removeprefix(BREAKDOWN)
            # A test split may have no answers.
            if ours not in found and ours != "answer" and name not in description.optional:
                raise InputError(
                    f"{where}: {description.name} reads its {name} from {' or '.join(sources)}, which no row has. The "
                    f"columns are: {', '.join(theirs[:20])}. If one of them is meant, pass --rename OLD=NEW."
                )
        used = {_column(field) for sources in self._sources.values() for source in sources for field in _fields(source)}
        if "end" not in self._sources:
            unread = [name for name in theirs if name not in used and name not in exempt]
            check_times_are_read(unread, where, "add `end: {}` to the description's columns")


def _fields(source: str) -> list[str]:
    return _FIELD.findall(source) or [source]


def _column(field: str) -> str:
    return field if field in (_FILE, _ROW) else fold(field.partition(".")[0])


def _value(source: str, cells: Mapping[str, Any]) -> Any:
    """A source is a column, a field of an object such as metadata.subject, or a text such as "{video}_{qid}"."""
    values = {field: _field(field, cells) for field in _fields(source)}
    if any(value is _ABSENT for value in values.values()):
        return _ABSENT
    if source in values:
        return values[source]
    if any(map(is_blank, values.values())):
        return None
    return _FIELD.sub(lambda match: str(values[match[1]]).strip(), source)


def _field(field: str, cells: Mapping[str, Any]) -> Any:
    value = cells.get(_column(field), _ABSENT)
    for key in field.split(".")[1:]:
        value = value.get(key, _ABSENT) if isinstance(value, Mapping) else _ABSENT
    return value
