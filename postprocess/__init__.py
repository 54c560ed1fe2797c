"""Options and a free-form reply in, an `Answer` that says how it was reached out. Nothing here guesses."""

from postprocess.extractor import VERSION, Extractor
from postprocess.records import REASONS, UNDECIDED_REASONS, Answer, Question
from postprocess.thinking import split_thinking

__all__ = ["REASONS", "UNDECIDED_REASONS", "VERSION", "Answer", "Extractor", "Question", "split_thinking"]
