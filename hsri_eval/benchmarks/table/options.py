"""A row's question and options: from a list, from numbered columns, or from the question's own lines."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from string import ascii_uppercase
from typing import Any

from hsri_eval.benchmarks.table.columns import OPTION_COLUMN
from hsri_eval.benchmarks.table.faults import DAMAGED, OPEN, BadRow
from hsri_eval.errors import InputError
from hsri_eval.files.cells import Row, fold, is_blank

KEYS = ascii_uppercase
# "A、B、C" is a list of letters, and no option A.
LETTERED = re.compile(
    r"\s*(?![A-Z](?:、[A-Z])+$)[(（\[【]?(?P<letter>[A-Za-zＡ-Ｚａ-ｚ])[.):．）：、\]】]\s*(?P<text>\S.*)", re.DOTALL
)
_TEXT_FIELDS = ("text", "choice", "option", "content", "value", "answer", "label")
_NAME_FIELD = re.compile(r"(\w+_)?(id|key|letter|label|index|idx)")
_NO_OPTION = ("", "N/A")


@dataclass(frozen=True)
class Question:
    row: Row
    ask: str
    options: Sequence[str]
    letters: str
    """The options' keys. They are the table's own letters, which a few tables list out of order."""


def letter_of(match: re.Match[str]) -> str:
    return unicodedata.normalize("NFKC", match["letter"]).upper()


def plain(text: str) -> str:
    """Normalise case, spacing and a final full stop, in which two copies of an option may differ."""
    return re.sub(r"[.。．]$", "", " ".join(text.casefold().split()).removesuffix(".0"))


def read_question(row: Row, *, may_be_open: bool = False) -> Question:
    if not row.has("question"):
        raise InputError(f"{row.where('question')} is empty.")
    ask = row.text("question").strip()
    cells = _listed(row) if row.has("options") else _in_columns(row)
    options = [_text(cell, row) for cell in cells]
    while options and options[-1] in _NO_OPTION:
        options.pop()
    lettered = [match for text in options if (match := LETTERED.fullmatch(text))]
    letters = "".join(map(letter_of, lettered))
    if len(options) > 1 and sorted(letters) == list(KEYS[: len(options)]):
        options = [match["text"].strip() for match in lettered]
    elif {"A", "B"} <= {letter_of(match) for match in lettered if match["letter"].isupper()}:
        raise InputError(f"{row.where()}: its options carry letters, and those do not run from A with one to each.")
    else:
        letters = KEYS
    stem, in_question = _split_lines(ask)
    repeated = [plain(text.rstrip(";,；，")) for text in in_question]
    by_letter = [plain(text) for _, text in sorted(zip(letters, options, strict=False))]
    if in_question and by_letter in ([], repeated):
        ask, options = stem, options or in_question
    elif in_question and sorted(by_letter) == sorted(repeated):
        raise InputError(f"{row.where()}: its question repeats the options under other letters. Keep one of the lists.")
    if may_be_open and not options:
        return Question(row, ask, (), "")
    if not 2 <= len(options) <= len(KEYS):
        raise BadRow(
            DAMAGED if options else OPEN,
            f"{row.where()} has {len(options)} options, and needs 2 to {len(KEYS)}: as a list in `options`, in columns "
            'such as option0 and option1, or as the question\'s last lines, such as "A. text". See --rename. '
            "An open question needs --judge, and a query about time needs the column `spans`.",
        )
    if "" in options:
        raise InputError(f"{row.where()}: option {KEYS[options.index('')]} is empty, and a later one is not.")
    return Question(row, ask, options, letters[: len(options)])


def _text(cell: Any, row: Row) -> str:
    if isinstance(cell, dict | list | tuple):
        raise InputError(f"{row.where()}: an option should be text, not a {type(cell).__name__}.")
    return "" if is_blank(cell) else str(cell).strip()


def _listed(row: Row) -> list[Any]:
    cell = row.cells["options"]
    if isinstance(cell, str) and (lines := _without_letters(cell.strip().splitlines())):
        return lines
    value = row.value("options")
    if isinstance(value, dict):
        return _in_order(value, row)
    listed = row.sequence("options")
    if not listed or not all(isinstance(option, dict) for option in listed):
        return listed
    names, texts = zip(*(_name_and_text(option, row) for option in listed), strict=True)
    if None in names or len(set(names)) < len(names):
        return list(texts)
    return _in_order(dict(zip(names, texts, strict=True)), row)


def _in_order(options: Mapping[Any, Any], row: Row) -> list[Any]:
    """The options in the order of their names, since an answer's letter or index refers to the names."""
    names = {
        (match["place"] if (match := OPTION_COLUMN.fullmatch(fold(str(name)))) else str(name)).upper(): name
        for name in options
    }
    count = len(options)
    for series in (KEYS[:count], [*map(str, range(count))], [*map(str, range(1, count + 1))]):
        if set(series) == names.keys():
            return [options[names[place]] for place in series]
    raise InputError(
        f"{row.where('options')} should be named A, B and on, or be numbered, not {', '.join(names)[:60]}."
    )


def _name_and_text(option: Mapping[str, Any], row: Row) -> tuple[Any, Any]:
    """An option object's name and text. No other field is read, since it may give the answer away."""
    fields = {fold(name): value for name, value in option.items()}
    texts = [name for name in _TEXT_FIELDS if name in fields]
    names = [name for name in fields if _NAME_FIELD.fullmatch(name) and name not in texts[:1]]
    if not texts:
        raise InputError(f"{row.where('options')}: an option's text should be in one of {', '.join(_TEXT_FIELDS)}.")
    return str(fields[names[0]]) if names else None, fields[texts[0]]


def _in_columns(row: Row) -> list[Any]:
    found = [match for name in row.cells if (match := OPTION_COLUMN.fullmatch(name))]
    if len(found) < 2:
        return []
    places = {int(m["place"]) if m["place"].isdigit() else KEYS.index(m["place"].upper()): m[0] for m in found}
    first = 0 if 0 in places or not found[0]["place"].isdigit() else 1
    is_one_series = len({(match["stem"], match["place"].isdigit()) for match in found}) == 1
    if not is_one_series or sorted(places) != list(range(first, first + len(found))):
        raise InputError(
            f"{row.where()}: the columns {', '.join(match[0] for match in found)} are not one series of options. "
            "Ignore a column with --rename NAME=, or give it a place with --rename NAME=option0."
        )
    return [row.cells[places[place]] for place in sorted(places)]


def _without_letters(lines: Sequence[str]) -> list[str]:
    """The texts of lines that are lettered from A on, or nothing if they are not."""
    matches = [match for line in lines if (match := LETTERED.fullmatch(line))]
    if len(lines) < 2 or [*map(letter_of, matches)] != list(KEYS[: len(lines)]):
        return []
    return [match["text"].strip() for match in matches]


def _split_lines(question: str) -> tuple[str, list[str]]:
    lines = question.splitlines()
    for first in range(1, len(lines) - 1):
        if options := _without_letters([line for line in lines[first:] if line.strip()]):
            return "\n".join(lines[:first]).strip(), options
    return question, []
