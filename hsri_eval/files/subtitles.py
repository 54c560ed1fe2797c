"""The cues of a SubRip or WebVTT file, and times as they and tables write them."""

import html
import re
from dataclasses import dataclass
from pathlib import Path

from hsri_eval.errors import InputError
from hsri_eval.files.cells import as_number
from hsri_eval.files.text import read_text

SUBTITLE_SUFFIXES = (".srt", ".vtt")
_CLOCK = re.compile(r"(?:(\d+):)?(\d+):([0-5]\d(?:[.,]\d+)?)")
_TIMING = re.compile(r"^[ \t]*(\S+?)[ \t]*-->[ \t]*(\S+).*$", re.MULTILINE)
_VOICE = re.compile(r"<v(?:\.\S+)? ([^>]+)>")
_MARKUP = re.compile(r"</?(?:[biucv]|font|lang|ruby|rt)\b[^>]*>|<[\d:.]+>|\{\\an\d\}", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Cue:
    start: float
    end: float
    text: str


def as_seconds(value: object, where: str) -> float:
    """A number of seconds, MM:SS or H:MM:SS."""
    if clock := _CLOCK.fullmatch(str(value).strip()):
        return int(clock[1] or 0) * 3600 + int(clock[2]) * 60 + float(clock[3].replace(",", "."))
    return as_number(value, where)


def read_cues(path: Path) -> list[Cue]:
    text = read_text(path)
    timings = list(_TIMING.finditer(text))
    if not timings and text.strip() and not text.startswith("WEBVTT"):
        raise InputError(f"{path} has no line such as 00:00:01,000 --> 00:00:02,000, so it is not a subtitle file.")
    cues = []
    ends = [timing.start() for timing in timings[1:]] + [len(text)]
    for timing, end in zip(timings, ends, strict=False):
        where = f"{path}: each time in {timing[0].strip()!r}"
        words = text[timing.end() : end].partition("\n\n")[0]
        if end < len(text):
            words = re.sub(r"\n\d+[ \t]*\n\Z", "", words)  # The next cue's number, with no empty line before it.
        words = html.unescape(_MARKUP.sub("", _VOICE.sub(r"\1: ", words)))
        if words.strip():
            cues.append(Cue(as_seconds(timing[1], where), as_seconds(timing[2], where), " ".join(words.split())))
    return cues
