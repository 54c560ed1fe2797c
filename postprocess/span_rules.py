"""Read the spans of time in a reply by rules."""

import re

from postprocess.markup import strip_markup, words
from postprocess.records import Answer
from postprocess.spans import span_keys

_RANGE = re.compile(r"(\d+(?:\.\d+)?) ?s? ?(?:to|-) ?(\d+(?:\.\d+)?) ?(?:seconds|s\b)?")


def apply_span_rules(question: str, reply: str, *, cut_off: bool = False) -> Answer:
    text = strip_markup(reply)
    if cut_off:
        return Answer((), "no_answer", "rule", "cut_off")
    if not words(text):
        return Answer((), "no_answer", "rule", "empty")
    spans = [(float(start), float(end)) for start, end in _RANGE.findall(text)]
    other_words = set(words(_RANGE.sub(" ", text))) - {"answer", "from", "and"}
    if other_words == (set() if spans else {"none"}):
        return Answer(span_keys(spans), "answered", "rule", "plain", reply.strip())
    return Answer((), "undecided", "rule", "prose")
