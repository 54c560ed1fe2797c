"""A row's transcript: its own text, or the lines of a subtitle file that fall within its clip."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from hsri_eval.benchmarks.table.columns import listed
from hsri_eval.benchmarks.table.footage import Footage
from hsri_eval.benchmarks.table.media import Media, without_suffix
from hsri_eval.errors import InputError
from hsri_eval.files.cells import Row
from hsri_eval.files.subtitles import JSON_SUFFIX, SUBTITLE_SUFFIXES, as_seconds, read_cues
from hsri_eval.records import Clip, Line

_READABLE = (*SUBTITLE_SUFFIXES, JSON_SUFFIX)
_FILE_NAME = re.compile(r"\S+\.[a-z][a-z0-9]{1,4}|.+\.(jsonl|txt|[ct]sv|xml|lrc|sbv|sub|smi|ttml|json3|srv\d)")


@dataclass(frozen=True)
class Transcript:
    text: str = ""
    lines: tuple[Line, ...] = ()
    lacks_a_file: bool = False


class Transcripts:
    def __init__(self, media: Media, footage: Footage) -> None:
        self._media, self._cues, self._duration = media, cache(read_cues), cache(footage.duration)
        self._subtitled: set[str] = set()
        self._missing: dict[str, str] = {}
        """For each subtitle file that is missing, the first cell that names it."""
        self.found_any = False
        """Whether any row has a transcript."""

    def of_row(self, row: Row, videos: Sequence[str], clip: Clip) -> Transcript:
        names = _file_names(row)
        if row.has("transcript") and not names:
            self.found_any = True
            return Transcript(_own_text(row))
        if names and len(names) != len(videos):
            raise InputError(
                f"{row.where('transcript')} must name one subtitle file for each video, but has {len(names)} for "
                f"{len(videos)}."
            )
        paths = [*map(self._media.subtitles, names or videos)]
        if not names:  # Subtitles are often kept in one folder, while a `prefix` sorts the videos into several.
            paths = [path or self._unprefixed(row, video) for path, video in zip(paths, videos, strict=True)]
        for name, path in zip(names, paths, strict=False):
            if path is None:
                self._missing.setdefault(name, row.where("transcript"))
        self._subtitled.update(without_suffix(video) for video, path in zip(videos, paths, strict=True) if path)
        lacks_a_file = bool(names) and None in paths
        if not any(paths):
            return Transcript(lacks_a_file=lacks_a_file)
        self.found_any = True
        lines: list[Line] = []
        start = 0.0
        for number, (video, path) in enumerate(zip(videos, paths, strict=True), 1):
            label = f"(Video {number}) " if videos[1:] else ""
            own_lines = self._lines(row, video, path, clip) if path else []
            length = (self._duration(video) or math.inf) if videos[1:] else math.inf
            for line in own_lines:
                if line.start < length:
                    lines.append(Line(start + line.start, start + min(line.end, length), label + line.text))
            start += length if length < math.inf else 0.0
        return Transcript("\n".join(line.text for line in lines), tuple(lines), lacks_a_file)

    def _unprefixed(self, row: Row, video: str) -> Path | None:
        """Subtitles in subtitles/ that have the video's file name, if no other video has that name too."""
        if not row.has("prefix") or self._media.has_namesakes(video):
            return None
        found = (self._media.subtitles(f"{folder}/{Path(video).name}") for folder in ("subtitles", "subtitle"))
        return next(filter(None, found), None)

    def _lines(self, row: Row, video: str, path: Path, clip: Clip) -> list[Line]:
        offset, end = 0.0, math.inf if clip.end is None else clip.end
        if row.has("subtitle_offset"):
            # The video is a piece of what the subtitles cover, so they may also run on after its end.
            offset = as_seconds(row.cells["subtitle_offset"], row.where("subtitle_offset"))
            end = min(end, _stated_duration(row) or self._duration(video) or math.inf)
        lines = []
        for cue in self._cues(path):
            cue_start, cue_end = cue.start - offset, cue.end - offset
            if cue_end > clip.start and cue_start < end:
                if cue_end == math.inf:
                    cue_end = end if end < math.inf else max(cue_start, self._duration(video) or 0.0)
                lines.append(Line(max(0.0, cue_start), cue_end, cue.text))
        return lines

    def notices(self, video_count: int) -> list[str]:
        """What to say beside the scores. If no subtitle file is found at all, they were not looked for rightly."""
        notices = []
        if self._subtitled:
            notices.append(
                f"Subtitle files give the transcripts of {len(self._subtitled):,} of {video_count:,} videos."
            )
        if self._missing:
            name, where = next(iter(self._missing.items()))
            problem = f"{name} is not among the footage. {self._media.advice()}"
            if not self._subtitled:
                raise InputError(f"{where}: {problem} To ask with no subtitles, pass --rename COLUMN= for its column.")
            notices.append(f"Subtitle files that are missing: {len(self._missing):,}. The first is {name}.")
        return notices


def _file_names(row: Row) -> list[str]:
    cell = row.cells.get("transcript")
    if isinstance(cell, str) and not cell.rstrip("'\"] \n").lower().endswith(_READABLE):
        return []
    names = [str(name).strip() for name in listed(row, "transcript")]
    return names if all(name.lower().endswith(_READABLE) for name in names) else []


def _own_text(row: Row) -> str:
    text = row.text("transcript").strip()
    if _FILE_NAME.fullmatch(text):
        raise InputError(
            f"{row.where('transcript')} names the file {text}, and we read only {', '.join(_READABLE)}. Convert it, "
            "or ignore its column with --rename COLUMN=."
        )
    return text


def _stated_duration(row: Row) -> float | None:
    """None also for a word, such as Video-MME's "short"."""
    try:
        return as_seconds(row.cells.get("duration"), "")
    except InputError:
        return None
