"""Join mentions that are read as one: a key with the text beside it, and the members of a list."""

import re
from collections.abc import Mapping
from dataclasses import replace

from postprocess.mentions import CLAUSE_END, Mention
from postprocess.records import Question
from postprocess.wording import belongs_to_another

_SAME_OPTION_GAP = re.compile(r"[\s.,:(=-]{0,24}(?:(?:i\.e\.,?|which is) )?(?:an? )?", re.I)
_CAPTION_GAP = re.compile(r"[ .:(=-]{0,24}(?:an? )?", re.I)
_CAPTION = re.compile(r"[ .:-]{0,6}([^\W\d][^\n.,;:!?()]{0,200})")
_LIST_GAP = re.compile(
    r"[\s.,;&+-]{0,24}(?:[0-9][.)] {1,6})?(?:(?:and|nor|as well as|along with|plus)(?: also)?|(?P<either>or|/|and/or))?"
    r" {0,12}(?:an? )?",
    re.I,
)
_LINE_END = re.compile(r"[ .,;)\]]{0,12}(?:\n|$)")
_AFTER_A_WORD = re.compile(r"[A-Za-z]{2}(?<!\bis)(?<!\bbe) +\Z")
_VERB = re.compile(r" {1,6}(?:is|was|would|does|isn't|doesn't)\b")


def group(mentions: list[Mention], question: Question, text: str) -> list[Mention]:
    return _join_lists(_join_captions(mentions, question.options, text), text, question.multiple)


def _join_captions(mentions: list[Mention], options: Mapping[str, str], text: str) -> list[Mention]:
    joined: list[Mention] = []
    index = 0
    while index < len(mentions):
        mention = mentions[index]
        pair = _pair(mention, mentions[index + 1], text) if index + 1 < len(mentions) else None
        index += 2 if pair else 1
        joined.append(pair or _check_caption(mention, options, text))
    return joined


def _pair(first: Mention, second: Mention, text: str) -> Mention | None:
    """A key and a text side by side, in either order. If they are of different options, that is a conflict."""
    shared = first.keys & second.keys
    if (
        1 in (len(first.keys), len(second.keys))
        and shared
        and _SAME_OPTION_GAP.fullmatch(text, first.end, second.start)
    ):
        is_caption = (first.is_key and not second.is_key) or first.keys == second.keys
        if is_caption or second.is_key:
            return Mention(shared, first.start, second.end, "label")
    key_first = first.is_key and second.form == "text" and _CAPTION_GAP.fullmatch(text, first.end, second.start)
    key_last = first.form == "text" and second.is_key and not text[first.end : second.start].strip(" ")
    if key_first or key_last:
        return Mention(first.keys | second.keys, first.start, second.end, "label", "conflict")
    return None


def _check_caption(mention: Mention, options: Mapping[str, str], text: str) -> Mention:
    caption = _CAPTION.match(text, mention.end) if mention.is_key else None
    if caption and "." in text[mention.end : caption.start(1)] and _ends_prose(mention, text):
        return mention
    if caption and not CLAUSE_END.match(caption[1]) and belongs_to_another(options, min(mention.keys), caption[1]):
        return replace(mention, fault="conflict")
    return mention


def _ends_prose(mention: Mention, text: str) -> bool:
    """In 'It is not C. D.' and 'It falls under G. Intention is absent', the full stop is the sentence's."""
    return bool(_AFTER_A_WORD.search(text, max(0, mention.start - 12), mention.start))


def _join_lists(mentions: list[Mention], text: str, multiple: bool) -> list[Mention]:
    joined: list[Mention] = []
    for mention in mentions:
        gap = _LIST_GAP.fullmatch(text, joined[-1].end, mention.start) if joined else None
        if gap and _continues_list(gap[0], joined[-1], mention, text):
            last = joined.pop()
            form = last.form if last.form != "loose" else mention.form
            either = gap["either"] and last.keys != mention.keys and not (multiple and gap["either"] == "/")
            fault = last.fault or mention.fault or ("hedged" if either else None)
            mention = Mention(last.keys | mention.keys, last.start, mention.end, form, fault)
        joined.append(mention)
    return joined


def _continues_list(gap: str, last: Mention, mention: Mention, text: str) -> bool:
    """In 'B. A is wrong' and 'B, and C would not fit' the second key starts a new clause."""
    if "\n" in gap or "." in gap:
        if len(last.keys) > 1 and mention.keys <= last.keys:
            return False
        if "." in gap and _ends_prose(last, text):
            return False
        return bool(_LINE_END.match(text, mention.end))
    return not (gap.strip().startswith((",", ";", "-")) and _VERB.match(text, mention.end))
