"""The ids that --only names, on the command line or in files."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path

from hsri_eval.errors import InputError
from hsri_eval.files.columns import Columns
from hsri_eval.files.literals import parse_literal
from hsri_eval.files.rows import read_rows
from hsri_eval.files.text import read_text


def named_ids(given: Sequence[str], known: Collection[str]) -> tuple[str, ...]:
    ids = set()
    for entry in given:
        is_file = False
        with suppress(OSError):  # A list of ids can be longer than any path.
            is_file = entry not in known and Path(entry).expanduser().is_file()
        names = _in_file(Path(entry).expanduser()) if is_file else [entry]
        if not names:
            raise InputError(f"--only {entry} holds no id.")
        for name in (piece for line in names for piece in ([line] if line in known else line.split(","))):
            if name.strip():
                ids.add(_known_id(name.strip(), known, f", in {entry}," if is_file else ""))
    return tuple(sorted(ids))


def _in_file(path: Path) -> list[str]:
    """A table with an `id` column, a JSON list, or an id on each line."""
    with suppress(InputError):
        return [row.name("id") for row in read_rows(path, Columns(["id"]))]
    text = read_text(path).strip()
    if text.startswith("["):
        return [*map(str, parse_literal(text, str(path)))]
    return [line.strip() for line in text.splitlines() if line.strip() and not line.startswith("#")]


def _known_id(name: str, known: Collection[str], place: str) -> str:
    """Our CSV files put an apostrophe before what would be a formula, and a review's sheet has "item" before an id."""
    for form in (name, name.strip('"').removeprefix("'"), name.removeprefix("item ")):
        if form in known:
            return form
    raise InputError(f"--only: {name[:100]}{place} is no file, and no item of this data, split and seed.")
