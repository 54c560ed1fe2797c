"""Map a table's column names to ours. Other columns are ignored, so one that resembles ours is pointed out."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from difflib import get_close_matches

from hsri_eval.errors import InputError
from hsri_eval.files.cells import Row, fold, is_blank
from hsri_eval.files.columns import Columns, Renames
from hsri_eval.files.nesting import LIST_KEY, ROW_KEY


def _times(*words: str) -> tuple[str, ...]:
    forms = ("{}", "{}_time", "{}time", "time_{}", "{}_s", "{}_sec", "{}_secs", "{}_seconds", "{}_timestamp")
    return tuple(form.format(word) for word in words for form in forms)


SPELLINGS = {
    "id": (ROW_KEY, "question_id", "qid"),
    "question": ("q",),
    "options": ("candidates", "choices"),
    "answer": ("answer_idx", "correct_choice"),
    # Where a table has both, `videoID` is the file and `video_id` is a serial number.
    "video": ("video_path", "video_paths", "videos", "videoid", "vid_name", "video_id", "video_name", "video_file"),
    "prefix": ("video_prefix", "video_folder", "video_dir"),
    "image": ("images", "image_path", "image_paths", "image_file", "picture", "pictures"),
    "start": _times("start", "begin"),
    "end": _times("end", "stop"),
    "task": ("task_type", "dim", "type", "question_type", LIST_KEY),
    "transcript": ("transcription", "subtitles", "subtitle", "subtitle_path", "subtitle_file", "transcript_path"),
    "subtitle_offset": ("starting_timestamp_for_subtitles",),
    "spans": ("span", "relevant_windows"),
    "duration": (),
    "answer_text": (),
    "answer_letter": (),
}
"""Other names for each of our columns. If a table lacks ours, the first of these that it has is used."""
OPTION_COLUMN = re.compile(r"(?P<stem>(?:option|choice)_?|a(?=\d)|(?=[a-j]$))(?P<place>\d+|[a-z])")
_SERIES_COLUMN = re.compile(r"(?P<stem>video|image)_?(?P<number>\d+)")
_OPENS_LIST = re.compile(r"""\s*\[\s*(?:["'{]|\]\s*$)""")
_NEARLY = {
    "start": re.compile(r"(^|_)(start|begin|onset)"),
    "end": re.compile(r"(^|_)(end(s|ing)?|stop|finish|offset)(_|$|time|frame|sec)"),
    "transcript": re.compile("subtitle|transcri|(^|_)(subs|srt|vtt|asr)(_|$)"),
    "answer": re.compile(r"answer|correct|(^|_)(ans|gt|gold|label|solution|target|truth)(_|$)"),
}
_OF_TIME = re.compile(r"time($|_|s$|stamp)")


class _TableColumns(Columns):
    """Pictures, or numbered columns of videos, can take the place of `video`."""

    def checked_names(self, header: Sequence[object], where: str) -> list[str]:
        if any(name == "image" or _SERIES_COLUMN.fullmatch(name) for name in self.names(header)):
            return Columns.checked_names(replace(self, required=("question",)), header, where)
        return super().checked_names(header, where)


def is_ours(name: str) -> bool:
    return name in SPELLINGS or bool(OPTION_COLUMN.fullmatch(name) or _SERIES_COLUMN.fullmatch(name))


def table_columns(renames: Renames) -> Columns:
    for old, new in renames.new.items():
        if new and not is_ours(fold(new)):
            raise InputError(f"--rename {old}={new}: the columns are {', '.join(SPELLINGS)}, and option0 onwards.")

    def our_names(header: list[str]) -> list[str]:
        names = [fold(name) for name in renames.of_header(header)]
        numbered = {match["stem"] for name in names if (match := _SERIES_COLUMN.fullmatch(name))}
        for ours, others in SPELLINGS.items():
            present = [name for name in others if name in names]
            if present and ours not in names and ours not in numbered:
                names[names.index(present[0])] = ours
        return names

    return _TableColumns(("question", "video"), rename=our_names, keeps_originals=True)


def check_near_misses(names: Collection[str], exempt: Collection[str], where: str) -> None:
    """Refuse a table that lacks one of our columns and has another with a similar name."""
    has_answers = any(name in names for name in ("answer", "answer_text", "answer_letter"))
    for ours, pattern in _NEARLY.items():
        others = [name for name in unread(names) if name not in exempt]
        near = [*filter(pattern.search, others), *get_close_matches(ours, others, cutoff=0.8)]
        if near and ours not in names and not (ours == "answer" and has_answers):
            if ours in ("start", "end") and _NEARLY["transcript"].search(near[0]):
                ours = "subtitle_offset"  # As a start or an end, it would cut the video.
            unit = ", if it is in seconds" if ours in ("start", "end", "subtitle_offset") else ""
            raise InputError(
                f"{where}: the column {near[0]} may be our `{ours}`. To read it, pass --rename {near[0]}={ours}{unit}. "
                f"To ignore it, pass --rename {near[0]}=."
            )


def check_times_are_read(unread_names: Iterable[str], where: str, way_to_end: str) -> None:
    """Refuse a column such as time_stamp in a table with no `end`. It may say when a question is asked."""
    if times := sorted(filter(_OF_TIME.search, unread_names), key=lambda name: "stamp" not in name):
        raise InputError(
            f"{where}: the column {times[0]} holds times that are not read, so the model would see each video to its "
            "end, with whatever comes after the question. To end each clip at that time, "
            f"{way_to_end.format(times[0])}. "
            f"To ignore it, pass --rename {','.join(name + '=' for name in times)}."
        )


def unread(names: Iterable[str]) -> list[str]:
    return [name for name in names if name and not is_ours(name)]


def listed(row: Row, column: str) -> list[object]:
    """The values of a cell that holds none, one or a list."""
    cell = row.cells.get(column)
    if isinstance(cell, list | tuple) or (isinstance(cell, str) and _OPENS_LIST.match(cell)):
        return row.sequence(column)
    return [] if is_blank(cell) else [cell]


def series_cells(row: Row, stem: str) -> list[object]:
    """A row's videos or pictures, from the column `stem` and from numbered ones such as image_1 and image_2."""
    matches = (_SERIES_COLUMN.fullmatch(name) for name in row.cells if name.startswith(stem))
    numbered = sorted((int(match["number"]), match[0]) for match in matches if match)
    cells = listed(row, stem) + [cell for _, name in numbered for cell in listed(row, name) or [None]]
    while cells and is_blank(cells[-1]):
        cells.pop()
    if any(map(is_blank, cells)):
        raise InputError(f"{row.where()}: one {stem} is empty and a later one is not, so their numbers would be wrong.")
    return cells
