"""Checks on the LLM's quote. They compare words, and owe nothing to the rules' reading of the reply."""

import re

from postprocess.markup import Span, sentences, stems, strip_markup, words
from postprocess.records import Question

_IN_EVERY_REPLY = {"robot", "user", "agent"}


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
    option, said = set(stems(question.options[key])), set(stems(quote))
    if option in ({"yes"}, {"no"}, {"tru"}, {"fals"}) and not option <= said:
        option = set(stems(question.text))
    option -= _IN_EVERY_REPLY
    return len(option & said) / len(option) if option else 0.0
