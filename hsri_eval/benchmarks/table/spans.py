"""A table's rows that ask when something happens. Their `spans` are the right stretches of time."""

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from hsri_eval.benchmarks.table.answers import ANSWER_COLUMNS
from hsri_eval.errors import InputError
from hsri_eval.files.cells import Row, fold, is_blank
from hsri_eval.files.literals import parse_literal
from hsri_eval.files.subtitles import as_seconds
from hsri_eval.records import Clip

SUFFIX = " (spans)"
"""Ends the name of a task whose answers are spans. A saved run knows its tasks by their names alone."""
NO_SPANS = "rows with no options and no span"
_TIME = r"((?:\d+:){0,2}\d+(?:[.,]\d+|\.)?)(?:\s*(?:s|secs?|seconds?))?"
_SPAN = re.compile(rf"{_TIME}(?:\s*(?:[-‐‑–—−~]|--?>|to)\s*|,?\s+){_TIME}", re.IGNORECASE)
_BETWEEN_SPANS = (r"[;|\n\[\]()]", r",\s|\sand\s", ",")
"""In the order that they are tried, since a comma can also be a decimal point, or part a start from its end."""


def is_for_spans(row: Row) -> bool:
    """Whether a row asks for spans, if it has no options. In a test split, its `spans` are empty."""
    return row.has("spans") or ("spans" in row.cells and not any(map(row.has, ANSWER_COLUMNS)))


def read_duration(row: Row) -> float | None:
    if not row.has("duration"):
        return None
    duration = as_seconds(row.cells["duration"], row.where("duration"))
    if duration <= 0:
        raise InputError(f"{row.where('duration')} should be above 0 seconds, not {duration:g}.")
    return duration


def read_spans(row: Row, clip: Clip, duration: float | None) -> list[list[float]]:
    """A span may run past the end of the video, as many published ones do, but must begin before that end."""
    where, video_end = row.where("spans"), clip.end or duration
    spans = [[as_seconds(time, where) for time in pair] for pair in _pairs(row.cells["spans"], where)]
    for start, end in spans:
        if not 0 <= start < end:
            raise InputError(f"{where}: a span cannot run from {start:g} s to {end:g} s.")
        if end <= clip.start or (video_end is not None and start >= video_end):
            raise InputError(
                f"{where}: {start:g} s to {end:g} s is outside the video that the row shows. Spans are in seconds "
                "from the start of the file, not in frames or milliseconds."
            )
    return spans


def ask_when(query: str, clip: Clip, duration: float | None) -> str:
    if clip != Clip():
        end = f"{clip.end:.10g} seconds" if clip.end else "its end"
        length = f"The video shows a recording from {clip.start:.10g} seconds to {end}. "
    else:
        length = f"The video is {duration:.10g} seconds long. " if duration else ""
    return f'{length}Which parts of the video match the query "{query}"? Put the best match first.'


def _pairs(cell: Any, where: str) -> list[tuple[Any, Any]]:
    if is_blank(cell):
        return []
    if isinstance(cell, str):
        return _pairs_in_text(cell.strip(), where)
    if isinstance(cell, Mapping):
        fields = {fold(str(name)): value for name, value in cell.items()}
        if "start" in fields and "end" in fields:
            return [(fields["start"], fields["end"])]
    if isinstance(cell, list | tuple):
        if len(cell) == 2 and all(map(_is_one_time, cell)):
            return [(cell[0], cell[1])]
        if not any(map(is_blank, cell)):
            return [pair for part in cell for pair in _pairs(part, where)]
    raise _unreadable(cell, where)


def _is_one_time(value: Any) -> bool:
    return isinstance(value, int | float) or (isinstance(value, str) and bool(re.fullmatch(_TIME, value.strip())))


def _pairs_in_text(text: str, where: str) -> list[tuple[Any, Any]]:
    literal = None
    if text[0] in "[({":
        with suppress(InputError):  # Brackets also go round text, and NumPy prints a list with no commas.
            literal = parse_literal(text, where)
    if literal is not None:
        return _pairs(literal, where)
    parts = [text]
    for separator in _BETWEEN_SPANS:
        pieces = (piece for part in parts for piece in ([part] if _SPAN.fullmatch(part) else re.split(separator, part)))
        parts = [part for piece in pieces if (part := piece.strip(", \t\r"))]
    matches = [match for part in parts if (match := _SPAN.fullmatch(part))]
    if not parts or len(matches) < len(parts):
        raise _unreadable(text, where)
    return [(match[1], match[2]) for match in matches]


def _unreadable(cell: Any, where: str) -> InputError:
    return InputError(
        f'{where} should be a start and an end, or several, such as [12, 15] or "12-15; 20-24", not '
        f"{str(cell)[:60]!r}. If a spreadsheet made a date of it, save the column as text."
    )
