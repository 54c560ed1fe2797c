"""The part of a transcript that goes with a window."""

from collections.abc import Sequence
from dataclasses import replace

from hsri_eval.benchmarks.hsri.transcript import Turn

MARGIN_SECONDS = 5
WORDS_A_SECOND = 2.5
"""Says how long a turn lasts where only its start has a time."""


def two_turns(turns: Sequence[Turn], start: float) -> range:
    """The indices of the turns that belong to a window which starts at `start`."""
    anchor = max((index for index, turn in enumerate(turns) if turn.start < start), default=0)
    if turns[anchor].by_robot:
        return range(max(0, anchor - 1), anchor + 1)
    return range(anchor, min(len(turns), anchor + 2))


def spoken_near(turns: Sequence[Turn], start: float, end: float) -> dict[int, Turn]:
    """By their indices, the turns that have words within the margin of a window, each cut down to those words."""
    near = {}
    for index, turn in enumerate(turns):
        if words := _words_between(turn, start - MARGIN_SECONDS, end + MARGIN_SECONDS):
            near[index] = replace(turn, text=" ".join(words))
    return near


def is_near(turns: Sequence[Turn], start: float, end: float) -> bool:
    """Whether any word of these turns is within the margin of a window."""
    earliest, latest = start - MARGIN_SECONDS, end + MARGIN_SECONDS
    if any(turn.text and earliest <= turn.start <= latest for turn in turns):
        return True
    return any(_words_between(turn, earliest, latest) for turn in turns)


def _words_between(turn: Turn, earliest: float, latest: float) -> list[str]:
    if turn.start > latest:
        return []
    kept = []
    for time, words in turn.pieces:
        last_word_at = time + (len(words) - 1) / WORDS_A_SECOND
        if time <= latest and last_word_at >= earliest:
            kept += words
    return kept
