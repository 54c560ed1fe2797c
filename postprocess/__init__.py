"""Extract the chosen options or times from a reply, as an `Answer` that says how it was found. Nothing guesses."""

from postprocess.extractor import JUDGE_VERSION, VERSION, Extractor
from postprocess.records import REASONS, UNDECIDED_REASONS, Answer, Question
from postprocess.spans import NO_SPAN, span_keys, spans_of
from postprocess.thinking import split_thinking

__all__ = [
    "JUDGE_VERSION",
    "NO_SPAN",
    "REASONS",
    "UNDECIDED_REASONS",
    "VERSION",
    "Answer",
    "Extractor",
    "Question",
    "span_keys",
    "spans_of",
    "split_thinking",
]
