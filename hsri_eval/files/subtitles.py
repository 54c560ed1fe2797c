"""The cues of a subtitle file, and times as tables write them."""

import html
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import Any

from hsri_eval.errors import InputError
from hsri_eval.files.cells import as_number, fold, is_blank
from hsri_eval.files.literals import parse_literal
from hsri_eval.files.text import read_text

SUBTITLE_SUFFIXES = (".srt", ".vtt", ".ass", ".ssa")
JSON_SUFFIX = ".json"
_LISTS = ("segments", "chunks", "subtitles")
"""Where Whisper, transformers' speech pipeline and others keep the cues in an object."""
_CLOCK = re.compile(r"(?:(\d+):)?(\d+):([0-5]\d(?:[.,]\d+)?)")
_VOICE = re.compile(r"<v(?:\.\S+)? ([^>]+)>")
_MARKUP = re.compile(r"</?(?:[biucv]|font|lang|ruby|rt)\b[^>]*>|<[\d:.]+>|\{\\[^{}]*\}", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Cue:
    """`end` is infinite for a last cue that states no end. `speaker` is JSON's field of that name."""

    start: float
    end: float
    text: str
    speaker: str = ""


def as_seconds(value: object, where: str) -> float:
    """A number of seconds, MM:SS or H:MM:SS."""
    if clock := _CLOCK.fullmatch(str(value).strip()):
        return int(clock[1] or 0) * 3600 + int(clock[2]) * 60 + float(clock[3].replace(",", "."))
    return as_number(value, where)


def read_cues(path: Path) -> list[Cue]:
    return [replace(cue, text=" ".join(cue.text.split())) for cue in read_cues_with_lines(path)]


def read_cues_with_lines(path: Path) -> list[Cue]:
    cues = _json_cues(path) if path.suffix.lower() == JSON_SUFFIX else _subtitle_cues(path)
    cues = _without_rolling_repeats([cue for cue in cues if cue.text])
    return [cue for cue in cues if cue.text]


def _json_cues(path: Path) -> list[Cue]:
    content = parse_literal(read_text(path), str(path))
    if isinstance(content, dict):
        content = next((value for name, value in content.items() if fold(str(name)) in _LISTS), None)
    if not isinstance(content, list):
        raise InputError(f"{path} should hold a list of subtitles, or an object with one under {' or '.join(_LISTS)}.")
    cues = [_json_cue(entry, f"{path}, entry {number}") for number, entry in enumerate(content, 1)]
    cues.sort(key=lambda cue: cue.start)
    # A cue that states no end lasts until the next begins.
    ended = (replace(cue, end=after.start) if cue.end == math.inf else cue for cue, after in pairwise(cues))
    return [*ended, *cues[-1:]]


def _json_cue(entry: Any, where: str) -> Cue:
    fields = {fold(str(name)): value for name, value in entry.items()} if isinstance(entry, dict) else {}
    if isinstance(pair := fields.get("timestamp"), list | tuple) and len(pair) == 2:
        fields["start"], fields["end"] = pair
    has_end, has_text = "end" in fields or "duration" in fields, "text" in fields or "line" in fields
    text = fields.get("line", fields.get("text"))
    if not ("start" in fields and has_end and has_text) or isinstance(text, list | dict):
        raise InputError(f"{where} should have `text` or `line`, with `start` and `end` or a pair in `timestamp`.")
    start, end = as_seconds(fields["start"], f"{where}, start"), math.inf
    if not is_blank(fields.get("end")):
        end = as_seconds(fields["end"], f"{where}, end")
    elif not is_blank(fields.get("duration")):
        end = start + as_seconds(fields["duration"], f"{where}, duration")
    speaker = "" if is_blank(fields.get("speaker")) else str(fields["speaker"]).strip()
    # Whisper sometimes ends a cue before it starts.
    return Cue(start, max(start, end), "" if is_blank(text) else _spoken(str(text)), speaker)


def _subtitle_cues(path: Path) -> list[Cue]:
    from pysubs2 import SSAFile

    text, form = read_text(path), path.suffix.lower()[1:]
    try:
        events = SSAFile.from_string(text, form, keep_html_tags=True)
    except Exception as error:  # Each format has errors of its own.
        raise InputError(f"{path} cannot be read as subtitles: {error}.") from None
    if not events and text.strip() and not text.startswith("WEBVTT"):
        raise InputError(f"{path} has no line such as 00:00:01,000 --> 00:00:02,000, so it is not a subtitle file.")
    return [Cue(event.start / 1000, event.end / 1000, _spoken(event.text)) for event in events if not event.is_comment]


def _spoken(text: str) -> str:
    """A cue's plain text. pysubs2 leaves a note or the next cue's name after an empty line, so that part is cut."""
    lines = text.partition(r"\N\N")[0].replace(r"\N", "\n")
    return html.unescape(_MARKUP.sub("", _VOICE.sub(r"\n\1: ", lines))).strip()


def _without_rolling_repeats(cues: Sequence[Cue]) -> list[Cue]:
    """In rolling captions each cue repeats the end of the previous one, so drop the repeat.

    Other captions stay as is.
    """
    repeated = [_repeated_words(before, after) for before, after in pairwise(cues)]
    goes_on = any(0 < count < len(cue.text.split()) for count, cue in zip(repeated, cues[1:], strict=True))
    if not goes_on or 2 * sum(map(bool, repeated)) < len(repeated):
        return list(cues)
    rest = zip(repeated, cues[1:], strict=True)
    return [cues[0], *(replace(cue, text=" ".join(cue.text.split()[count:])) for count, cue in rest)]


def _repeated_words(before: Cue, after: Cue) -> int:
    """The number of words in the whole lines that end `before` and also begin `after`."""
    lines, words = before.text.splitlines(), after.text.split()
    tails = (" ".join(lines[first:]).split() for first in range(len(lines)))
    return next((len(tail) for tail in tails if words[: len(tail)] == tail), 0)
