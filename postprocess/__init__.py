"""Extract the chosen options from a free-form reply, as an `Answer` that says how it was found. Nothing guesses."""

from postprocess.extractor import JUDGE_VERSION, VERSION, Extractor
from postprocess.records import REASONS, UNDECIDED_REASONS, Answer, Question
from postprocess.thinking import split_thinking

__all__ = [
    "JUDGE_VERSION",
    "REASONS",
    "UNDECIDED_REASONS",
    "VERSION",
    "Answer",
    "Extractor",
    "Question",
    "split_thinking",
]
