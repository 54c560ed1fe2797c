"""The columns that every kind of reply file shares."""

from hsri_eval.errors import InputError
from hsri_eval.files.cells import Row

ALIASES = {"key": "id", "resp": "reply", "response": "reply"}


def reply_text(row: Row) -> str:
    """A row's reply. A null is refused, because it may stand for a failed request as well as for silence."""
    if row.cells.get("reply") is None:
        raise InputError(f'{row.where()}: reply is missing or null. Write "" for an empty reply, or drop the line.')
    return row.text("reply")
