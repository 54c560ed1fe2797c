"""Our name for each of a table's columns. Any other column is never read."""

import re
from collections.abc import Sequence

from hsri_eval.errors import InputError
from hsri_eval.files.cells import fold

SPELLINGS = {
    "id": ("question_id", "qid"),
    "question": ("q",),
    "options": ("candidates", "choices"),
    "answer": ("answer_idx", "correct_choice"),
    # Video-MME's `videoID` is the file, and its `video_id` is a serial number.
    "video": ("video_path", "videoid", "vid_name", "video_id"),
    "start": (),
    "end": (),
    "task": ("task_type", "dim", "type"),
    "transcript": (),
    "answer_text": (),
    "answer_letter": (),
}
"""Where a table lacks one of our columns, the first of these that it has stands in."""
OPTION_COLUMN = re.compile(r"(?P<stem>(?:option|choice)_?|a(?=\d)|(?=[a-j]$))(?P<place>\d+|[a-z])")


class Columns:
    """`renames` are the user's OLD=NEW. With no NEW, the column is ignored."""

    def __init__(self, renames: Sequence[str]) -> None:
        self._renames: dict[str, str] = {}
        self._seen: set[str] = set()
        for rename in renames:
            old, equals, new = rename.partition("=")
            old, new = fold(old), fold(new)
            if not equals or not old or old in self._renames:
                raise InputError(f"--rename {rename!r} should be OLD=NEW, with each OLD given once.")
            if new and new not in SPELLINGS and not OPTION_COLUMN.fullmatch(new):
                raise InputError(f"--rename {rename!r}: the columns are {', '.join(SPELLINGS)}, and option0 onwards.")
            self._renames[old] = new

    def __call__(self, header: Sequence[str]) -> list[str]:
        given = [fold(str(name)) for name in header]
        self._seen.update(given)
        taken = {self._renames[name] for name in given if name in self._renames}
        names = [self._renames.get(name, "" if name in taken else name) for name in given]
        for ours, others in SPELLINGS.items():
            present = [name for name in others if name in names]
            if present and ours not in names:
                names[names.index(present[0])] = ours
        return names

    def check_all_used(self) -> None:
        if unused := self._renames.keys() - self._seen:
            raise InputError(f"--rename: the table has no column {min(unused)}.")
