"""Checks on the LLM's quote. They compare words, and owe nothing to the rules' reading of the reply."""

import re

from postprocess.markup import Span, sentences, strip_markup, words
from postprocess.records import Question

_FUNCTION_WORD = re.compile(
    r"an?|the|and|or|but|of|to|in|on|at|by|for|with|from|as|is|are|was|were|be|been|has|have|had|do|does|did|its?|"
    r"he|she|they|his|her|their|them|i|you|your|that|this|should|would|could|s|t|robot|user|agent"
)
_ENDING = re.compile(r"(?<=\w{3})(?:ing|ed|es|e|s|ly)$")


def locate(reply: str, quote: str) -> Span | None:
    """The span of the whole sentences that hold the quote, so that no "not" can be left outside it.

    Case, punctuation and markup may differ. Of several places, a sentence that is the quote wins, then the last.
    """
    text = strip_markup(reply)
    wanted = f" {' '.join(words(strip_markup(quote)))} "
    prose, places = " ", []
    for start, end in sentences(text):
        if said := " ".join(words(text[start:end])):
            places.append((len(prose), len(prose) + len(said), start, end))
            prose += f"{said} "
    at = prose.rfind(wanted) if wanted.strip() else -1
    if at < 0:
        return None
    whole = [(start, end) for first, last, start, end in places if prose[first:last] == wanted[1:-1]]
    touched = [(start, end) for first, last, start, end in places if first < at + len(wanted) and last > at]
    return whole[-1] if whole else (touched[0][0], touched[-1][1])


def overlap(question: Question, key: str, quote: str) -> float:
    """How much of an option a quote repeats, from 0 to 1. Its key is all of it, and a yes or no is its question."""
    if re.search(rf"(?<![\w.']){re.escape(key)}(?![\w']|\.\d)", quote) and not re.fullmatch(r"A|I", key):
        return 1.0
    if re.search(rf"(?i:\({re.escape(key)}\))|(?<=\w ){re.escape(key)}\b|^{re.escape(key)}(?! [a-z])\b", quote):
        return 1.0
    option, said = _stems(question.options[key]), _stems(quote)
    if option in ({"yes"}, {"no"}, {"tru"}, {"fals"}) and not option <= said:
        option = _stems(question.text)
    return len(option & said) / len(option) if option else 0.0


def _stems(text: str) -> set[str]:
    """Numbers stay whole, so that 2.5 does not repeat 2."""
    terms = re.findall(r"\d+(?:[.,:/]\d+)*|[^\W\d_]+", strip_markup(text).lower())
    return {
        _ENDING.sub("", term)[:5] if term.isalpha() else term for term in terms if not _FUNCTION_WORD.fullmatch(term)
    }
