"""A recording's turns, from Whisper's JSON or from subtitles. Only the file or the user says who the robot is."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path

from hsri_eval.benchmarks.hsri.damage import Ledger
from hsri_eval.benchmarks.hsri.names import ROBOT, Names, plain
from hsri_eval.benchmarks.hsri.transcript import UNNAMED, Turn
from hsri_eval.errors import InputError
from hsri_eval.files.cells import composed
from hsri_eval.files.subtitles import Cue, read_cues_with_lines

_LABEL = re.compile(
    r"[->\s]*(?:\[(?P<bracketed>[^\]]{1,40})\](?P<colon>:)?|(?P<bare>[^\W\d][^:.!?]{0,40}):(?!\d))\s*(?P<speech>.*)"
)
_NUMBERED = re.compile(r"(?i:speaker|spk)[\s_-]*(?:\d+|[A-Z])")
"""A diarizer's label, which says nothing about who has it in another recording."""


@dataclass(frozen=True)
class Transcript:
    """Each cue has one speaker's words, and that speaker's label if the file gives it."""

    path: Path
    cues: Sequence[Cue]

    @property
    def has_speakers(self) -> bool:
        return any(cue.speaker for cue in self.cues)

    @property
    def end(self) -> float:
        return max((cue.end if math.isfinite(cue.end) else cue.start for cue in self.cues), default=0)


def read_transcript(path: Path, recording: str, names: Names) -> Transcript:
    cues = [replace(cue, text=composed(cue.text)) for cue in read_cues_with_lines(path)]
    cues.sort(key=lambda cue: cue.start)
    if not any(cue.speaker for cue in cues):
        labels = _labels_in(cues, recording, names)
        cues = [part for cue in cues for part in _by_speaker(cue, labels)]
    return Transcript(path, [replace(cue, text=" ".join(cue.text.split())) for cue in cues if cue.text.strip()])


def _label_of(match: re.Match[str]) -> str:
    return (match["bracketed"] or match["bare"]).strip()


def _labels_in(cues: Sequence[Cue], recording: str, names: Names) -> set[str]:
    """The speakers' labels in the cues' text. Speech has colons too, and [music] is nobody."""
    matches = [match for cue in cues for line in cue.text.splitlines() if (match := _LABEL.match(line))]
    labels = set(map(_label_of, matches))
    sure = {label for label in labels if _NUMBERED.fullmatch(label) or _speaker(label, recording, names) is not None}
    openings = [match for cue in cues if (match := _LABEL.match(cue.text)) and (match["bare"] or match["colon"])]
    if sure or 2 * len(openings) >= len(cues):
        return sure | set(map(_label_of, openings))
    return set()


def _by_speaker(cue: Cue, labels: set[str]) -> Iterator[Cue]:
    part = replace(cue, text="")
    for line in cue.text.splitlines():
        match = _LABEL.match(line)
        if match and _label_of(match) in labels:
            yield part
            part = replace(cue, text=match["speech"], speaker=_label_of(match))
        else:
            part = replace(part, text=f"{part.text} {line}")
    yield part


def _speaker(label: str, recording: str, names: Names) -> str | None:
    """Our name for a speaker. It is None if nothing says who that is, and empty if the user said to ignore them."""
    for name in (f"{recording}/{label}", label):
        if plain(name) in names.renames.new:
            return names.speaker(name) if names.renames(name) else ""
    return ROBOT if plain(label) == "robot" else names.speaker(label)


def shared_numbered_labels(transcript: Transcript, recording: str, names: Names) -> set[str]:
    """The diarizer's labels that are renamed for all recordings at once."""
    labels = {cue.speaker for cue in transcript.cues if _NUMBERED.fullmatch(cue.speaker)}
    return {label for label in labels if plain(f"{recording}/{label}") not in names.renames.new}


def turns_of(transcript: Transcript, recording: str, names: Names, ledger: Ledger) -> tuple[Turn, ...]:
    """A speaker's consecutive cues are one turn. With no speakers, each cue is a turn."""
    if not transcript.has_speakers:
        return tuple(_turn(UNNAMED, [cue], after_loss=False) for cue in transcript.cues)
    speakers = {cue.speaker: _speaker(cue.speaker, recording, names) for cue in transcript.cues if cue.speaker}
    if unknown := [label for label, speaker in speakers.items() if speaker is None]:
        raise InputError(_who_is(unknown, transcript, recording))
    turns, after_loss = [], False
    for speaker, group in groupby(transcript.cues, lambda cue: speakers.get(cue.speaker)):
        cues = list(group)
        ledger.totals["turns"] += len(cues)
        if speaker:
            turns.append(_turn(speaker, cues, after_loss))
        for cue in cues if speaker is None else ():
            place = f"{transcript.path}, at {cue.start:g} s, names no speaker for {cue.text[:40]!r}."
            ledger.leave_out("turns", "with no speaker", place)
        after_loss = not speaker
    return tuple(turns)


def _who_is(labels: Sequence[str], transcript: Transcript, recording: str) -> str:
    first_words = {cue.speaker: cue.text[:40] for cue in reversed(transcript.cues)}
    listed = " and ".join(f"{label} ({first_words[label]!r})" for label in labels[:5])
    old = f"{recording}/NAME" if _NUMBERED.fullmatch(labels[0]) else "NAME"
    return (
        f'{transcript.path} has speech by {listed}. Say who each is: --rename "{old}={ROBOT}" for the robot, '
        f'--rename "{old}=User A" for a person, or --rename "{old}=" to leave their words out.'
    )


def _turn(speaker: str, cues: Sequence[Cue], after_loss: bool) -> Turn:
    timed = " ".join(f"({_clock(cue.start)}) {cue.text}" for cue in cues)
    ends = {round(cue.start, 3): round(cue.end, 3) for cue in cues if cue.start < cue.end < math.inf}
    text = " ".join(cue.text for cue in cues)
    return Turn(speaker, round(cues[0].start, 3), text, timed, after_loss, cue_ends=ends)


def _clock(seconds: float) -> str:
    minutes, milliseconds = divmod(round(max(0, seconds) * 1000), 60_000)
    return f"{minutes // 60}:{minutes % 60:02}:{milliseconds / 1000:06.3f}"
