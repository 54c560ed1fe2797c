"""The names in a table, however they are spelt: of columns, speakers, attributes and sources."""

import re
from collections.abc import Sequence
from functools import lru_cache

from hsri_eval.errors import InputError
from hsri_eval.files.rows import column_names

ROBOT = "AI Agent"
ATTRIBUTES = {
    "A": "Emotions",
    "B": "Engagement",
    "C": "Conversational Mechanics",
    "D": "Knowledge State",
    "E": "Intention",
    "F": "Social Context & Relationships",
    "G": "Social Norms & Routines",
}
ANNOTATOR_COLUMNS = ("annotations_a", "annotations_b", "annotations_c")
_OTHER_SPELLINGS = {
    "Recognizing Emotions": "A",
    "Recongizing Engamenet": "B",
    "Recognizing Engagement": "B",
    "Recognition of Conversational Mechanics": "C",
    "Understanding Knowledge State of Others and Self": "D",
    "Understanding Intention of Others": "E",
    "Recognizing Social and Context Relationships": "F",
    "Social Relationships": "F",
    "Recognizing Social Norms (Toxicity)": "G",
    "Recognizing Social Norms including toxicity": "G",
}


@lru_cache(maxsize=4096)
def plain(name: str) -> str:
    """A name without its case, spacing and punctuation, and without any "and" or "&"."""
    words = re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())
    return "".join(word for word in words if word != "and")


_TICKS = {
    "attribute": {plain(name): key for key, name in ATTRIBUTES.items()}
    | {plain(name): key for name, key in _OTHER_SPELLINGS.items()},
    "source": {"verbal": "verbal", "nonverbal": "non-verbal"},
}
_COLUMNS = {plain(name): name for name in ("id", "transcript", "framerate", "frame_paths", *ANNOTATOR_COLUMNS)}
_STAND_INS = {"file_name": "id", "filename": "id", "new_transcript": "transcript"}
"""These serve where the table lacks the column itself."""


@lru_cache(maxsize=4096)
def _speaker(label: str) -> str | None:
    if plain(label) == plain(ROBOT):
        return ROBOT
    # Speech may begin "User guide:" or "Users:", so a longer suffix must be in capitals and stand apart.
    user = re.fullmatch(r"(?i:user)(?:[\s_-]+([A-Z0-9]+|[a-z])|([A-Z]|\d+))?", label.strip())
    return user and f"User {(user[1] or user[2] or '').upper()}".strip()


class Names:
    """Our name for each of a table's, after the user's `renames`, which are OLD=NEW."""

    def __init__(self, renames: Sequence[str] = ()) -> None:
        self._renames: dict[str, str] = {}
        self._unused: dict[str, str] = {}
        for rename in renames:
            old, equals, new = rename.partition("=")
            if not equals or not plain(old) or plain(old) in self._renames:
                raise InputError(f"--rename {rename!r} should be OLD=NEW, with each OLD given once.")
            is_known = any(plain(new) in names for names in (_COLUMNS, *_TICKS.values())) or _speaker(new)
            if new.strip() and not is_known:
                raise InputError(
                    f"--rename {rename!r}: {new!r} is not a column ({', '.join(_COLUMNS.values())}), a speaker "
                    f"({ROBOT}, User A, User B, ...) or an attribute ({', '.join(ATTRIBUTES.values())})."
                )
            self._renames[plain(old)], self._unused[plain(old)] = new.strip(), rename

    def _renamed(self, name: str) -> str:
        self._unused.pop(plain(name), None)
        return self._renames.get(plain(name), name)

    def unused(self) -> list[str]:
        return list(self._unused.values())

    def speaker(self, label: str) -> str | None:
        return _speaker(self._renamed(label))

    def tick(self, kind: str, name: str) -> str | None:
        """The key of an "attribute" or a "source". It is empty for a name that was renamed to nothing."""
        renamed = self._renamed(name)
        return _TICKS[kind].get(plain(renamed)) if renamed else ""

    def columns(self, header: Sequence[str]) -> list[str]:
        """A column that is renamed takes the place of one that had the new name."""
        given = [str(name) for name in header]
        renamed = {name: self._renamed(name) for name in given if plain(name) in self._renames}
        displaced = {plain(name) for name in renamed.values()}
        names = [renamed.get(name, "" if plain(name) in displaced else name) for name in given]
        return column_names([_COLUMNS.get(plain(name), name) for name in names], _STAND_INS)
