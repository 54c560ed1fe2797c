"""Our name for each of a table's columns. Any other column is never read."""

import re

from hsri_eval.errors import InputError
from hsri_eval.files.cells import fold
from hsri_eval.files.columns import Columns, Renames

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


def table_columns(renames: Renames) -> Columns:
    for old, new in renames.new.items():
        if new and fold(new) not in SPELLINGS and not OPTION_COLUMN.fullmatch(fold(new)):
            raise InputError(f"--rename {old}={new}: the columns are {', '.join(SPELLINGS)}, and option0 onwards.")

    def our_names(header: list[str]) -> list[str]:
        names = [fold(name) for name in renames.of_header(header)]
        for ours, others in SPELLINGS.items():
            present = [name for name in others if name in names]
            if present and ours not in names:
                names[names.index(present[0])] = ours
        return names

    return Columns(("question", "video"), rename=our_names)
