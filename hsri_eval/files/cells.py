"""The cells of a user's table as names, numbers, flags and lists, however they were typed."""

import math
import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from hsri_eval.errors import InputError
from hsri_eval.files.literals import parse_literal

_FLAGS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


@lru_cache(maxsize=4096)
def fold(name: str) -> str:
    """A column's name without its case, spacing and punctuation."""
    return re.sub(r"[\W_]+", "_", name.casefold()).strip("_")


def composed(text: str) -> str:
    """A text with each accent joined to its letter. macOS keeps them apart, so names that look alike would differ."""
    return unicodedata.normalize("NFC", text)


def is_blank(value: Any) -> bool:
    return (
        value is None
        or (isinstance(value, float) and math.isnan(value))
        or (isinstance(value, str) and not value.strip())
    )


def as_flag(value: Any, where: str) -> bool:
    word = str(value).strip().lower().removesuffix(".0")
    if word not in _FLAGS:
        raise InputError(f"{where} should be true or false, not {value!r}.")
    return _FLAGS[word]


def as_number(value: Any, where: str) -> float:
    # Read a comma as a decimal point, unless exactly three digits follow it and it may separate thousands.
    text = re.sub(r"^(-?\d+),(?!\d{3}$)(\d+)$", r"\1.\2", str(value).strip())
    try:
        number = float(text)
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        raise InputError(f"{where} should be a number, not {value!r}.")
    return number


@dataclass(frozen=True, slots=True)
class Row:
    """One row of a table. Its getters take folded column names, and their errors name the file and the line."""

    path: Path
    place: str
    cells: Mapping[str, Any]
    originals: Mapping[str, Any] | None = None

    def where(self, column: str = "") -> str:
        return f"{self.path}, {self.place}" + (f", {column}" if column else "")

    def has(self, column: str) -> bool:
        return not is_blank(self.cells.get(column))

    def text(self, column: str) -> str:
        """The cell as text. A blank cell gives an empty string."""
        value = self.cells.get(column)
        if isinstance(value, str):
            return value
        if isinstance(value, dict | list):
            raise InputError(f"{self.where(column)} should be text, not a {type(value).__name__}.")
        return "" if is_blank(value) else str(value)

    def name(self, column: str) -> str:
        """The cell as an id or a label, which is never empty."""
        value = self.cells.get(column)
        if type(value) is int:
            return str(value)
        name = (value if isinstance(value, str) else self.text(column)).strip()
        if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
            return str(int(value))
        if not name:
            raise InputError(f"{self.where(column)} is empty.")
        if isinstance(value, float) or ("+" in name and re.fullmatch(r"-?\d([.,]\d+)?[eE]\+\d+", name)):
            raise InputError(f"{self.where(column)}: {name} was saved as a rounded number. Save the column as text.")
        return name

    def integer(self, column: str) -> int:
        if type(value := self.cells.get(column)) is int:
            return value
        number = as_number(value, self.where(column))
        if not number.is_integer():
            raise InputError(f"{self.where(column)} should be a whole number, not {number}.")
        return int(number)

    def flag(self, column: str) -> bool:
        return self.has(column) and as_flag(self.cells[column], self.where(column))

    def value(self, column: str) -> Any:
        """The cell's value, with text parsed as a Python or JSON literal. A blank cell gives None."""
        value = self.cells.get(column)
        if is_blank(value):
            return None
        return parse_literal(value, self.where(column)) if isinstance(value, str) else value

    def sequence(self, column: str) -> list[Any]:
        value = self.value(column)
        if value is not None and not isinstance(value, list | tuple):
            raise InputError(f"{self.where(column)} should be a list, not {str(value)[:60]!r}.")
        return list(value or ())
