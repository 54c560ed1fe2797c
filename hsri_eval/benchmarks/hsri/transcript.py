"""Turns of speech, from either of the release's two layouts."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from hsri_eval.errors import InputError

ROBOT = "AI Agent"
_TIME = re.compile(r"\((\d+):(\d\d):(\d\d(?:\.\d+)?)\)")
# Only a name at the start of a line, with its colon, opens a turn: speech may hold "User" too.
_SPEAKER = re.compile(r"^[ \t]*(AI Agent|User(?: [A-Z0-9]+)?)[ \t]*:", re.MULTILINE)
_STRANGER = re.compile(rf"^[ \t]*([^\W\d][^\n:]{{0,40}}):\s*{_TIME.pattern}", re.MULTILINE)
_RUN_TOGETHER = re.compile(rf"(AI Agent|User [A-Z0-9]+):(?:\s|\\n)*{_TIME.pattern}")


@dataclass(frozen=True, slots=True)
class Turn:
    speaker: str
    start: float
    text: str

    @property
    def by_robot(self) -> bool:
        return self.speaker == ROBOT

    def __str__(self) -> str:
        return f"{'Robot' if self.by_robot else self.speaker}: {self.text}"


def parse_transcript(transcript: str, where: str) -> tuple[Turn, ...]:
    before, *pieces = _SPEAKER.split(transcript.replace("\r", "\n"))
    if before.strip():
        raise InputError(f"{where} should begin with a speaker, such as 'AI Agent:', not {before.strip()[:40]!r}.")
    turns = []
    for speaker, speech in zip(pieces[::2], pieces[1::2], strict=True):
        if inline := _RUN_TOGETHER.search(speech):
            raise InputError(f"{where} has a turn by {inline[1]} within a line. Its line breaks may have been lost.")
        if stranger := _STRANGER.search(speech):
            raise InputError(
                f"{where} has the speaker {stranger[1]!r}. Speakers are 'AI Agent' and 'User A', 'User B'."
            )
        if time := _TIME.search(speech):
            seconds = int(time[1]) * 3600 + int(time[2]) * 60 + float(time[3])
            turns.append(Turn(speaker, seconds, " ".join(_TIME.sub(" ", speech).split())))
        elif speech.strip():
            raise InputError(f"{where} has a turn with no time such as (00:01:05): {speech.strip()[:40]!r}.")
    return tuple(turns)


def excerpt(turns: Sequence[Turn], start: float) -> range:
    """The indices of the turns that belong to a window which starts at `start`."""
    anchor = max((index for index, turn in enumerate(turns) if turn.start < start), default=0)
    if turns[anchor].by_robot:
        return range(max(0, anchor - 1), anchor + 1)
    return range(anchor, min(len(turns), anchor + 2))
