"""The cells of a review sheet for a reply that gives spans of time."""

import re

from hsri_eval.errors import InputError
from hsri_eval.files.cells import Row
from hsri_eval.records import Outcome
from postprocess import NO_SPAN, span_keys

NO_ANSWER = "no answer"
_HOW = f"spans in seconds, such as 12 to 15.5; 40 to 40, or {NO_SPAN} if the reply says there is none, or {NO_ANSWER}"
_SPAN = re.compile(r"(-?\d+(?:\.\d+)?) *s? *(?:to|[-\u2013]) *(\d+(?:\.\d+)?) *s?")
# A spreadsheet turns 12-15 into a date. Most forms of a date are no span, but 03-04 and 2015-12 would pass for one.
_DATE = re.compile(r"0\d-\d+|\d+-0\d|(?:19|20)\d\d-\d\d?|\d\d?-(?:19|20)\d\d")


def span_cells(outcome: Outcome) -> dict[str, str]:
    """The reply has a prefix, or a spreadsheet would show the reply 12-15 as a date."""
    return {
        "question": outcome.item.question,
        "options": "",
        "choose": _HOW,
        "reply": f"Reply: {outcome.text}",
        "chose": "",
    }


def reviewed_spans(row: Row) -> list[str]:
    """The keys of the spans in a `chose` cell. A lone number is refused, since a spreadsheet stores a date as one."""
    text = row.text("chose").strip()
    if text.lower() in (NO_SPAN, NO_ANSWER):
        return [NO_SPAN] if text.lower() == NO_SPAN else []
    spans = []
    for entry in re.split(r"\s*(?:[;\n]|, )\s*", text.lower().removesuffix(";")):
        match = _SPAN.fullmatch(entry)
        if not match or _DATE.fullmatch(entry):
            raise InputError(
                f"{row.where('chose')}: {text!r} should be {_HOW}. "
                'A spreadsheet may turn 12-15 into a date, so write it again with "to".'
            )
        spans.append((float(match[1]), float(match[2])))
    return list(span_keys(spans))
