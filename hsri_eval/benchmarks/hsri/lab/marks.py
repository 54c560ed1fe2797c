"""A lab's marks as people type them: clock times, yes and no, and several attributes in a cell."""

import re
from collections.abc import Sequence
from contextlib import suppress

from hsri_eval.benchmarks.hsri.annotations import Annotation, parse_annotation
from hsri_eval.benchmarks.hsri.damage import Damaged, Ledger
from hsri_eval.benchmarks.hsri.names import MARK_COLUMNS, Names, plain
from hsri_eval.errors import InputError
from hsri_eval.files.cells import Row, as_flag, composed
from hsri_eval.files.columns import Columns
from hsri_eval.files.subtitles import as_seconds

PLURALS = {"attributes": "attribute", "sources": "source", "errors": "error"}
_ERROR_WORDS = {
    "y": True,
    "error": True,
    "socialerror": True,
    "n": False,
    "competence": False,
    "socialcompetence": False,
}
_NOTHING = ("", "na", "nan", "none", "null")


def sheet_columns(names: Names, required: Sequence[str] = MARK_COLUMNS) -> Columns:
    def rename(header: list[str]) -> list[str]:
        # "Participant=User A" is about a speaker, and must not take away the column of that name.
        return [
            old if names.speaker(old) else new for old, new in zip(header, names.renames.of_header(header), strict=True)
        ]

    return Columns(required, aliases=PLURALS | {"participant_id": "participant"}, rename=rename)


def says_error(text: str) -> bool | None:
    with suppress(InputError):
        return as_flag(text, "")
    return _ERROR_WORDS.get(plain(text))


def parse_mark(row: Row, spoken_until: float, names: Names, ledger: Ledger) -> Annotation:
    """`spoken_until` is when the recording's transcript ends."""
    is_error = says_error(row.text("error"))
    fields = {
        "timestamp": {column: _seconds(row, column, spoken_until) for column in ("start", "end")},
        "error": row.text("error") if is_error is None else is_error,
        "attribute": _ticks(row.text("attribute")),
        "source": _ticks("verbal, non-verbal" if plain(row.text("source")) == "both" else row.text("source")),
        "rationale": composed(row.text("rationale")),
        "correction": composed(row.text("correction")),
    }
    return parse_annotation(fields, row.where(), names, ledger)


def _ticks(cell: str) -> dict[str, bool]:
    listed = [] if plain(cell) in _NOTHING else re.split(r"[,;|/+\n]", cell)
    return {name.strip(): True for name in listed if plain(name)}


def _seconds(row: Row, column: str, spoken_until: float) -> float | None:
    text = row.text(column).strip().removesuffix("s").strip()
    # The comma of 12,500 is a decimal one, unless the recording could last 12500 seconds.
    if re.fullmatch(r"\d+,\d{3}", text) and (text[0] == "0" or int(text.replace(",", "")) > 2 * spoken_until):
        text = text.replace(",", ".")
    try:
        return round(as_seconds(text, row.where(column)), 6) if text else None
    except InputError:
        message = f"{row.where(column)} should be seconds or a clock time, such as 65.5 or 1:05.5, not {text!r}."
        raise Damaged("with a time that is not a number", message) from None
