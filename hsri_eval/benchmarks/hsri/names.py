"""Recognise the names of columns, speakers, attributes and sources, however a table spells them."""

import re
from collections.abc import Sequence
from functools import lru_cache

from hsri_eval.errors import InputError
from hsri_eval.files.cells import composed
from hsri_eval.files.columns import Columns, Renames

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
SOURCES = ("verbal", "non-verbal")
ANNOTATOR_COLUMNS = ("annotations_a", "annotations_b", "annotations_c")
MARK_COLUMNS = ("recording", "annotator", "start", "end", "error", "attribute", "rationale", "correction")
"""What a lab's sheet of marks must have."""
_LAB_COLUMNS = (*MARK_COLUMNS, "participant", "source")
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
    words = re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", composed(name)).casefold())
    return "".join(word for word in words if word != "and")


_TICKS = {
    "attribute": {plain(name): key for key, name in ATTRIBUTES.items()}
    | {plain(name): key for name, key in _OTHER_SPELLINGS.items()},
    "source": {"verbal": "verbal", "nonverbal": "non-verbal"},
}
_COLUMNS = {plain(name): name for name in ("id", "transcript", "framerate", "frame_paths", *ANNOTATOR_COLUMNS)}


@lru_cache(maxsize=4096)
def _speaker(label: str) -> str | None:
    if plain(label) == plain(ROBOT):
        return ROBOT
    # Speech may begin "User guide:" or "Users:", so a suffix of several letters must be in capitals and separate.
    user = re.fullmatch(r"(?i:user)(?:[\s_-]+([A-Z0-9]+|[a-z])|([A-Z]|\d+))?", label.strip())
    return user and f"User {(user[1] or user[2] or '').upper()}".strip()


class Names:
    """Maps a table's names to ours, after applying the user's `renames`, which are OLD=NEW."""

    def __init__(self, renames: Sequence[str] = ()) -> None:
        self.renames = Renames(renames, plain)
        for new in filter(None, self.renames.new.values()):
            if plain(new.partition("@")[0]) in _LAB_COLUMNS:
                continue
            if not _speaker(new) and not any(plain(new) in names for names in (_COLUMNS, *_TICKS.values())):
                raise InputError(
                    f"--rename: {new!r} is not a column ({', '.join(_COLUMNS.values())}), a speaker "
                    f"({ROBOT}, User A, User B, ...) or an attribute ({', '.join(ATTRIBUTES.values())}). "
                    f"A lab's folder has the columns {', '.join(_LAB_COLUMNS)}, and tiers such as error@Ann."
                )

    def speaker(self, label: str) -> str | None:
        return _speaker(self.renames(label))

    def tick(self, kind: str, name: str) -> str | None:
        """The key of an "attribute" or a "source". It is empty for a name that was renamed to nothing."""
        renamed = self.renames(name)
        return _TICKS[kind].get(plain(renamed)) if renamed else ""

    def columns(self, annotators: int) -> Columns:
        return Columns(
            ("id", "transcript", *ANNOTATOR_COLUMNS[:annotators]),
            aliases={"file_name": "id", "filename": "id", "new_transcript": "transcript"},
            rename=lambda header: [_COLUMNS.get(plain(name), name) for name in self.renames.of_header(header)],
            advice={"annotations_b": " For one annotator, pass --annotators 1."},
        )
