"""Parse a transcript in either of the release's two layouts, and find the turns that belong to a window."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from hsri_eval.benchmarks.hsri.damage import Damaged, Ledger, rename_advice
from hsri_eval.benchmarks.hsri.names import ROBOT, Names
from hsri_eval.records import Line

UNNAMED = "Speaker"
"""Who speaks each turn of a transcript that names no speakers."""
MARGIN_SECONDS = 5
WORDS_A_SECOND = 2.5
"""Used to estimate how long a turn lasts when only its start has a time."""
_TIME = re.compile(r"[(\[](\d+):(\d\d):(\d\d(?:\.\d+)?)[)\]]")
_LAST_TIME = re.compile(f".*{_TIME.pattern}(.*)", re.DOTALL)
_ANY_TIME = r"[(\[]?\d+:\d\d(?::\d\d)?(?:\.\d+)?[)\]]?"
_LABELLED = re.compile(
    rf"[\s*>-]*(?P<before>{_ANY_TIME})?[\s*-]*(?P<label>[^\W\d](?:(?!{_ANY_TIME})[^:]){{0,40}}?)[\s*,-]*"
    rf"(?:(?P<after>{_ANY_TIME})[\s*]*)?(?:(?P<colon>:)[\s*]*|(?(after)|$))(?P<speech>.*)"
)
"""A line that begins with a few words and then has a colon, a time or nothing."""
_NAME = re.compile(r"[^\W\d_a-z][\w'-]*(?: (?:[^\W_a-z][\w'-]*|\(\w+\))){0,2}")
_RUN_TOGETHER = re.compile(rf"(AI Agent|User [A-Z0-9]+)(?::(?:\s|\\n)*{_TIME.pattern}| {_TIME.pattern}:)")


@dataclass(frozen=True)
class Turn:
    """`timed` is the text with its timestamps left in. `after_loss` says that the previous turn was left out."""

    speaker: str
    start: float
    text: str
    timed: str = ""
    after_loss: bool = False
    cut_at: float | None = None
    """If `text` is only a part of the turn, when that part ends."""
    cue_ends: Mapping[float, float] = field(default_factory=dict, compare=False)
    """For a turn that is made of subtitles, the stated end of each, by its start."""

    @property
    def by_robot(self) -> bool:
        return self.speaker == ROBOT

    @cached_property
    def pieces(self) -> list[tuple[float, list[str]]]:
        """Each timestamp in seconds, with the word or the words that follow it."""
        untimed, *parts = _TIME.split(self.timed)
        timed = [(_seconds(*parts[at : at + 3]), parts[at + 3].split()) for at in range(0, len(parts), 4)]
        return [(self.start, untimed.split()), *timed]

    @cached_property
    def line(self) -> Line:
        """Its end comes from the turn alone. The next turn's start would say something about that turn."""
        last = _LAST_TIME.match(self.timed)
        time, words = (_seconds(*last.groups()[:3]), last[4]) if last else (self.start, self.text)
        return Line(self.start, max(self.start, self.cut_at or self.end_of(time, words.split())), str(self))

    def end_of(self, time: float, words: Sequence[str]) -> float:
        """When one of its `pieces` ends: as the transcript states, or else as its number of words suggests."""
        return self.cue_ends.get(round(time, 3)) or round(time + len(words) / WORDS_A_SECOND, 3)

    def last_word_at(self, time: float, words: Sequence[str]) -> float:
        if words and (end := self.cue_ends.get(round(time, 3))):
            return end - (end - time) / len(words)
        return time + (len(words) - 1) / WORDS_A_SECOND

    def has_begun_by(self, time: float) -> bool:
        """Annotators copy a subtitle's start to mark that subtitle. The release's turns follow its authors' rule."""
        return self.start <= time if self.cue_ends else self.start < time

    def __str__(self) -> str:
        return spoken_by(self.speaker, self.text)


def spoken_by(speaker: str, text: str) -> str:
    return f"{'Robot' if speaker == ROBOT else speaker}: {text}"


def _seconds(hours: str, minutes: str, seconds: str) -> float:
    return int(hours) * 3600 + int(minutes) * 60 + float(seconds)


@dataclass
class _Block:
    """A speaker's label and the lines under it. The label is None for lines before the first speaker."""

    label: str | None
    line: int
    speech: list[str] = field(default_factory=list)


def parse_transcript(transcript: str, where: str, names: Names, ledger: Ledger) -> tuple[Turn, ...]:
    turns, after_loss = [], False
    blocks = [block for block in _blocks(transcript, names) if block.speech]
    ledger.totals["turns"] += len(blocks)
    for block in blocks:
        try:
            turns.append(_turn(block, f"{where}, its line {block.line}", names, ledger, after_loss))
            after_loss = False
        except Damaged as damage:
            ledger.leave_out("turns", damage.reason, str(damage))
            after_loss = True
    return tuple(turns)


def _blocks(transcript: str, names: Names) -> list[_Block]:
    lines = [(number, line) for number, line in enumerate(re.split(r"\r\n?|\n", transcript), 1) if line.strip()]
    blocks = [_Block(None, 1)]
    for (number, line), (_, following) in zip(lines, [*lines[1:], (0, "")], strict=False):
        # The line under a bare label is its speech, even if that begins "(00:00:05) Note:".
        awaits_speech = blocks[-1].label is not None and not blocks[-1].speech
        match = None if awaits_speech and _TIME.match(line.lstrip()) else _LABELLED.match(line)
        if match and _starts_turn(match, following, names):
            blocks.append(_Block(match["label"], number))
            line = f"{match['before'] or match['after'] or ''} {match['speech']}"
        if line.strip():
            blocks[-1].speech.append(line)
    return blocks


def _starts_turn(match: re.Match[str], following: str, names: Names) -> bool:
    """Whether a line starts a turn. If unsure, say yes: an unknown speaker is reported, and a merged turn is not."""
    is_known, is_name = names.speaker(match["label"]) is not None, _NAME.fullmatch(match["label"]) is not None
    time_follows = _TIME.match(match["speech"] or following.lstrip()) is not None
    if match["before"]:
        # Where each word has its time, a word can end in a colon.
        return bool(match["colon"]) and (is_known or (is_name and not _TIME.match(match["speech"])))
    if match["colon"]:
        return is_known or is_name or time_follows or bool(match["after"])
    return is_known or (is_name and (bool(match["after"]) or time_follows))


def _turn(block: _Block, where: str, names: Names, ledger: Ledger, after_loss: bool) -> Turn:
    timed = " ".join(block.speech)
    if block.label is None:
        raise Damaged("with no speaker", f"{where} has words before the first speaker: {timed.strip()[:40]!r}.")
    speaker = names.speaker(block.label)
    if speaker is None:
        ledger.note_unknown_name("turns", "speaker", block.label)
        advice = rename_advice("speaker", block.label)
        raise Damaged("by an unknown speaker", f"{where} has the speaker {block.label!r}. {advice}")
    if inline := _RUN_TOGETHER.search(timed):
        message = f"{where} has a turn by {inline[1]} within it. Its line breaks may have been lost."
        raise Damaged("that run into another speaker's", message)
    time = _TIME.search(timed)
    if time is None:
        raise Damaged("with no time", f"{where} has no time such as (00:01:05): {timed.strip()[:40]!r}.")
    return Turn(speaker, _seconds(*time.groups()), " ".join(_TIME.sub(" ", timed).split()), timed, after_loss)


def two_turns(turns: Sequence[Turn], start: float) -> range:
    """The indices of a window's excerpt: the last turn to begin before `start`, and the turn that pairs with it."""
    anchor = max((index for index, turn in enumerate(turns) if turn.has_begun_by(start)), default=0)
    if turns[anchor].by_robot:
        return range(max(0, anchor - 1), anchor + 1)
    return range(anchor, min(len(turns), anchor + 2))


def spoken_near(turns: Sequence[Turn], start: float, end: float) -> dict[int, Turn]:
    return spoken_between(turns, start - MARGIN_SECONDS, end + MARGIN_SECONDS)


def spoken_between(turns: Sequence[Turn], earliest: float, latest: float) -> dict[int, Turn]:
    """The turns that have words between two times, by index. Each keeps only those words."""
    near = {}
    for index, turn in enumerate(turns):
        if pieces := _pieces_between(turn, earliest, latest):
            text = " ".join(word for _, words in pieces for word in words)
            near[index] = replace(turn, start=pieces[0][0], text=text, cut_at=turn.end_of(*pieces[-1]))
    return near


def is_near(turns: Sequence[Turn], start: float, end: float) -> bool:
    """Whether any word of these turns is within the margin of a window."""
    earliest, latest = start - MARGIN_SECONDS, end + MARGIN_SECONDS
    if any(turn.text and earliest <= turn.start <= latest for turn in turns):
        return True
    return any(_pieces_between(turn, earliest, latest) for turn in turns)


def _pieces_between(turn: Turn, earliest: float, latest: float) -> list[tuple[float, list[str]]]:
    if turn.start > latest:
        return []
    return [
        (time, words)
        for time, words in turn.pieces
        if words and time <= latest and turn.last_word_at(time, words) >= earliest
    ]
