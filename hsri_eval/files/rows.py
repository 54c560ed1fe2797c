"""Read a user's table. JSON, JSON Lines, delimited text and parquet are told by content, and a workbook by name."""

import csv
import io
import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any

from hsri_eval.errors import InputError
from hsri_eval.files.cells import Row, fold
from hsri_eval.files.columns import Columns
from hsri_eval.files.literals import MAX_LITERAL_CHARACTERS, check_depth, parse_literal
from hsri_eval.files.nesting import flattened
from hsri_eval.files.text import read_text

ROWS_ABOVE_HEADER = 20
WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_BETWEEN_VALUES = re.compile(r"(?:[\s,\ufeff]+|(?:#|//|```).*)*")
_OPENS_JSON = re.compile(r"\{|\[\s*[{\[\]]")
_JSON = json.JSONDecoder()
_Numbered = Iterator[tuple[str, Any]]
"""Each row's location in the file, and its record or the error that says why it has none."""


def read_rows(path: Path, columns: Columns) -> Iterator[Row]:
    for row in read_rows_or_errors(path, columns):
        if isinstance(row, InputError):
            raise row
        yield row


def read_rows_or_errors(path: Path, columns: Columns, skip: Sequence[str] = ()) -> Iterator[Row | InputError]:
    """Yield each row, or the error of a row that cannot be read. `skip` names parquet columns to leave unread."""
    names: dict[tuple[str, ...], list[str]] = {}
    is_empty = True
    for place, record in _records(path, columns, skip):
        is_empty = False
        try:
            if isinstance(record, InputError):
                raise record
            if not isinstance(record, dict):
                raise InputError(f"{path}, {place}: expected an object with {', '.join(columns.required)}.")
            header = tuple(record)
            if header not in names:
                names[header] = columns.checked_names(header, f"{path}, {place}")
        except InputError as error:
            yield error
        else:
            originals = {fold(str(name)): cell for name, cell in record.items()} if columns.keeps_originals else None
            yield Row(path, place, dict(zip(names[header], record.values(), strict=True)), originals)
    if is_empty:
        raise InputError(f"{path} holds no rows.")


def _records(path: Path, columns: Columns, skip: Sequence[str]) -> _Numbered:
    if path.is_fifo():
        raise InputError(f"{path} is a pipe, which can be read only once. Save the table to a file.")
    if path.suffix.lower() in WORKBOOKS:
        return _delimited(path, _sheet_as_csv(path, columns), columns)
    # `read_text` says why a file cannot be opened.
    with suppress(OSError), path.open("rb") as file:
        if file.read(4) == b"PAR1":
            return _parquet(path, skip)
    text = read_text(path)
    if not text or text.isspace():
        return iter(())
    if _OPENS_JSON.match(text, _next_value(text, 0)):
        return _json(path, text, columns)
    return _delimited(path, text, columns)


def _next_value(text: str, position: int) -> int:
    between = _BETWEEN_VALUES.match(text, position)
    return between.end() if between else position


def _parquet(path: Path, skip: Sequence[str]) -> _Numbered:
    import pyarrow as pa
    import pyarrow.parquet as pq

    number = 0
    try:
        with pq.ParquetFile(path) as table:
            columns = [name for name in table.schema_arrow.names if fold(name) not in skip]
            for batch in table.iter_batches(batch_size=256, columns=columns):
                for record in batch.to_pylist():
                    number += 1
                    yield f"row {number}", record
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{path} is damaged at or after row {number + 1}: {error} Fetch it again.") from None


def _sheet_as_csv(path: Path, columns: Columns) -> str:
    """The one sheet that has the columns, or else the first."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with CalamineWorkbook.from_path(path) as book:
            sheets = {
                name: book.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False)
                for name in book.sheet_names
            }
    except (CalamineError, OSError) as error:
        raise InputError(f"Cannot read the workbook {path}: {error}.") from None
    fitting = [
        name
        for name, rows in sheets.items()
        if any(set(columns.required) <= set(columns.names(row)) for row in rows[: ROWS_ABOVE_HEADER + 1])
    ]
    if len(fitting) > 1:
        raise InputError(f"{path} has a table in the sheets {' and '.join(fitting)}. Save each as a file of its own.")
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(_typed, row) for row in sheets[(fitting or [*sheets])[0]])
    return text.getvalue()


def _typed(cell: Any) -> Any:
    """Restore integers, which a workbook holds as floats. One of over 15 digits was rounded, and is marked so."""
    if not isinstance(cell, float) or not cell.is_integer():
        return cell
    return int(cell) if abs(cell) < 1e15 else f"{cell:E}"


def _json(path: Path, text: str, columns: Columns) -> _Numbered:
    @cache
    def has_columns(header: tuple[str, ...]) -> bool:
        return not set(columns.marks or columns.required[:1]).isdisjoint(columns.names(header))

    position, line, counted = 0, 1, 0
    while (position := _next_value(text, position)) < len(text):
        line += text.count("\n", counted, position)
        counted, place = position, f"line {line}"
        try:
            value, position = _json_value(text, position)
            check_depth(value, text[counted:position], "it")
        except (ValueError, RecursionError, InputError) as error:
            cause = "it is nested too deeply" if isinstance(error, RecursionError) else str(error).rstrip(".")
            value = InputError(f"{path}, {place} is not valid JSON: {cause}.")
            if _spans_lines(text, counted):
                raise value from None  # What follows is the inside of that value, and no rows of its own.
            position = _line_end(text, counted)
        yield from flattened(value, "" if isinstance(value, list) else place, lambda row: has_columns(tuple(row)), {})


def _line_end(text: str, start: int) -> int:
    end = text.find("\n", start)
    return len(text) if end < 0 else end


def _spans_lines(text: str, start: int) -> bool:
    """Whether a value was written over several lines, with the later ones indented."""
    end = _line_end(text, start)
    return text[start:end].rstrip().endswith(("[", "{")) or text[end + 1 : end + 2] in (" ", "\t")


def _json_value(text: str, start: int) -> tuple[Any, int]:
    """The value and its end. It may be a line of JSON, JSON over several lines, or a line that Python printed."""
    try:
        return _JSON.raw_decode(text, start)
    except ValueError:
        end = len(text) if _spans_lines(text, start) else _line_end(text, start)
        with suppress(InputError):
            return parse_literal(text[start:end], ""), end
        raise


def _delimited(path: Path, text: str, columns: Columns) -> _Numbered:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LITERAL_CHARACTERS))
    delimiter, above = _find_header(text, columns)
    reader = csv.reader(
        io.StringIO(text.split("\n", above)[-1]), delimiter=delimiter, skipinitialspace=True, strict=True
    )
    line = above + 1
    try:
        header = next(reader)
        columns.checked_names(header, f"{path}, line {line}")
        width = max(index + 1 for index, name in enumerate(header) if fold(name))
        line = above + reader.line_num + 1
        for cells in reader:
            if any(cell.strip() for cell in cells) and cells != header:
                if len(cells) < width or any(cell.strip() for cell in cells[len(header) :]):
                    message = f"{path}, line {line} has {len(cells)} cells, and the header has {width}."
                    yield f"line {line}", InputError(message)
                else:
                    yield f"line {line}", {name: cell for name, cell in zip(header, cells, strict=False) if fold(name)}
            line = above + reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{path}, line {line} is not valid CSV: {error}. Check its quotation marks.") from None


def _find_header(text: str, columns: Columns) -> tuple[str, int]:
    """The delimiter and the header's line, from 0: the pair that finds the most required columns."""
    scored = []
    for number, line in enumerate(islice(io.StringIO(text[:1_000_000]), ROWS_ABOVE_HEADER + 1)):
        for delimiter in ",;\t|":
            cells = [cell[:100] for cell in line.split(delimiter)[:1000]]
            scored.append((len(set(columns.required) & set(columns.names(cells))), -number, len(cells), delimiter))
    _, line_negated, _, delimiter = max(scored)
    return delimiter, -line_negated
