"""Find where a reply names options: by key, by text, by position, or in a list of these.

Every pattern here repeats a bounded number of times, which keeps the search linear.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Literal

from postprocess.records import Question
from postprocess.wording import Words, belongs_to_another, is_label, phrases, words

NO_SUCH_KEY = ""

_LINKS = (
    r"and|or|nor|but|because|since|as|so|is|was|are|would|does|doesn't|isn't|seems?|fits?|appl(?:y|ies)|here|given|"
    r"which|though|although|only|based|due|rather|instead"
)
CLAUSE_END = re.compile(rf" {{0,12}}(?:[^\w '-]|-(?!\w)|$|(?:{_LINKS})\b)", re.I)
_LINE_END = re.compile(r"[ .,;)\]]{0,12}(?:\n|$)")
_KEY = re.compile(
    r"(?<![A-Za-z0-9'])(?:"
    r"(?P<named>(?i:option|choice|letter|ending|number)s? {1,4})?"
    r"(?:[(\[] {0,10}(?P<bracketed>[A-Za-z]|[0-9]{1,2}) {0,3}[)\]]"
    r"|(?<!\w[.:-])(?<!N/)(?P<bare>[A-Za-z]|[0-9]{1,2})(?![A-Za-z0-9'%]|[.:-][0-9]|-\w|\.[A-Za-z]\.|/A\b(?<=N/A))"
    r"(?P<mark>[.):])?)"
    r"|(?P<run>[A-Z]{2,9})\b)"
)
_NAMES_A_THING = re.compile(
    r"\b(?:user|speaker|person|participant|agent|robot|plan|vitamin|step|turn|frame|image|clip|video|question|line|"
    r"example|figure|part)s? (?:\w (?:and|or) )?\Z",
    re.I,
)
_FIRST_STEP = re.compile(r"^ {0,4}1[.)] ", re.M)
_ORDINALS = ("first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth", "ninth")
_COUNTS = ("one", "two", "three", "four", "five", "six", "seven", "eight", "nine")
_POSITION = re.compile(rf"\b(?:the )?({'|'.join(_ORDINALS)}|last) (?:option|choice|ending|answer|(one))\b", re.I)
_ALL_OR_NONE = re.compile(
    rf"\b(?:all|(none)) (?:of (?:the above|them|these)|(?:of )?(?:the )?(?:({'|'.join(_COUNTS)}|[2-9])\b ?)?"
    r"(?:options|attributes|choices|(?<=\w)(?<!the)(?<!of)))(?!\w)",
    re.I,
)
_CAPTION_GAP = re.compile(r"[ .:(=-]{0,12}(?:an? )?", re.I)
_SAME_OPTION_GAP = re.compile(r"[\s.,:(=-]{0,12}(?:(?:i\.e\.,?|which is) )?(?:an? )?", re.I)
_CAPTION = re.compile(r"[ .:-]{0,6}([^\W\d][^\n.,;:!?()]{0,200})")
_LIST_GAP = re.compile(
    r"[\s.,;&+-]{0,16}(?:[0-9][.)] {1,4})?(?:(and|nor|as well as)|(or|/|and/or))? {0,6}(?:an? )?", re.I
)


@dataclass(frozen=True)
class Mention:
    """A span that names options.

    A `label` points on purpose, as `(B)` does; `text` is an option's wording; `loose` may be there by chance, as a
    number is, or the word "true" in mid-sentence. `fault` is why the span can be no answer, one of `REASONS`.
    """

    keys: frozenset[str]
    start: int
    end: int
    form: Literal["label", "text", "loose"]
    fault: str | None = None


def find_mentions(question: Question, text: str) -> list[Mention]:
    """The mentions in order, with a key joined to its text, and the members of a list to one another."""
    found = [*_by_text(question, text), *_by_position(question, text), *_by_key(question, text)]
    longest_first = sorted(found, key=lambda mention: (mention.start, -mention.end))
    return _join_lists(_join_captions(_without_overlaps(longest_first), question.options, text), text)


@lru_cache(maxsize=256)
def _text_pattern(options: tuple[tuple[str, str], ...]) -> tuple[re.Pattern[str], dict[Words, frozenset[str]]]:
    names = phrases(dict(options))
    spellings = (
        r"[^\w\n]{1,6}?".join("(?:and|&)" if word == "and" else re.escape(word) for word in name)
        for name in sorted(names, key=len, reverse=True)
    )
    return re.compile(rf"(?<![\w'-])(?:{'|'.join(spellings) or '(?!)'})(?![\w']|-\w)", re.I), names


def _by_text(question: Question, text: str) -> Iterator[Mention]:
    pattern, names = _text_pattern(tuple(question.options.items()))
    for match in pattern.finditer(text):
        name = words(match[0])
        if name in names:
            by_chance = len(name) == 1 and not question.multiple and not CLAUSE_END.match(text, match.end())
            fault = "several" if len(names[name]) > 1 else None
            yield Mention(names[name], *match.span(), "loose" if by_chance else "text", fault)


def _by_position(question: Question, text: str) -> Iterator[Mention]:
    keys = list(question.options)
    for match in _POSITION.finditer(text):
        place = len(keys) - 1 if match[1].lower() == "last" else _ORDINALS.index(match[1].casefold())
        yield Mention(
            frozenset(keys[place : place + 1] or [NO_SUCH_KEY]), *match.span(), "loose" if match[2] else "label"
        )
    counts = (None, str(len(keys)), *_COUNTS[len(keys) - 1 : len(keys)])
    for match in _ALL_OR_NONE.finditer(text):
        if match[1]:
            catch_all = [key for key in keys if words(question.options[key])[:1] in (("none",), ("neither",))]
            yield Mention(frozenset(catch_all[:1] or [NO_SUCH_KEY]), *match.span(), "loose")
        elif (match[2] and match[2].lower()) in counts:
            yield Mention(frozenset(keys), *match.span(), "loose")


def _by_key(question: Question, text: str) -> Iterator[Mention]:
    keys = {key.upper(): key for key in question.options if is_label(key)}
    kinds = {key.isdigit() for key in keys}
    has_steps = bool(_FIRST_STEP.search(text))
    for match in _KEY.finditer(text):
        if run := match["run"]:
            if question.multiple and list(run) == [key for key in keys if key in run]:
                yield Mention(frozenset(keys[key] for key in run), *match.span(), "label")
            continue
        written = match["bracketed"] or match["bare"]
        if written.isdigit() not in kinds:
            continue
        key = written if written in question.options else keys.get(written.upper(), NO_SUCH_KEY)
        end = match.end() - (match["mark"] in (".", ":"))
        if match["bracketed"] or (match["named"] and written not in ("a", "I")):
            yield Mention(frozenset([key]), match.start(), end, "label")
        elif form := _bare_key_form(match, text, key, has_steps):
            yield Mention(frozenset([key]), match.start(), end, form)


def _bare_key_form(match: re.Match[str], text: str, key: str, has_steps: bool) -> Literal["label", "loose"] | None:
    """Tell the key A from the article, a speaker's name or a number in a sentence."""
    written, start, end = match["bare"], *match.span("bare")
    if _NAMES_A_THING.search(text, max(0, start - 24), start):
        return None
    is_ordinary_word = written.isdigit() or written.islower() or written in ("A", "I") or key == NO_SUCH_KEY
    if is_ordinary_word and not (CLAUSE_END.match(text, end) or re.match(r" {1,4}[A-Z]\b", text[end : end + 6])):
        return None
    if written == "I" and key == NO_SUCH_KEY:
        return None
    if written.isdigit():
        return "label" if match["mark"] == ")" and not has_steps else "loose"
    return "loose" if written.islower() and match["mark"] != ")" else "label"


def _without_overlaps(mentions: list[Mention]) -> list[Mention]:
    kept: list[Mention] = []
    for mention in mentions:
        if not kept or mention.start >= kept[-1].end:
            kept.append(mention)
        elif (mention.start, mention.end) == (kept[-1].start, kept[-1].end) and NO_SUCH_KEY not in mention.keys:
            # One option's key is another's text. "All of the above" as an option's text is no such clash.
            if len(mention.keys) == 1 and mention.keys != kept[-1].keys:
                kept[-1] = replace(kept[-1], fault="conflict")
    return kept


def _join_captions(mentions: list[Mention], options: Mapping[str, str], text: str) -> list[Mention]:
    """Make one mention of a key and the text beside it, and mark those that disagree."""
    joined: list[Mention] = []
    index = 0
    while index < len(mentions):
        mention = mentions[index]
        pair = _pair(mention, mentions[index + 1], text) if index + 1 < len(mentions) else None
        index += 2 if pair else 1
        if not pair and _is_key(mention, text) and (caption := _CAPTION.match(text, mention.end)):
            (key,) = mention.keys
            if not CLAUSE_END.match(text, caption.start(1)) and belongs_to_another(options, key, caption[1]):
                mention = replace(mention, fault="conflict")
        joined.append(pair or mention)
    return joined


def _is_key(mention: Mention, text: str) -> bool:
    match = _KEY.match(text, mention.start)
    return len(mention.keys) == 1 and match is not None and not match["run"] and match.end() >= mention.end


def _pair(first: Mention, second: Mention, text: str) -> Mention | None:
    if first.keys & second.keys and _SAME_OPTION_GAP.fullmatch(text, first.end, second.start):
        keys = first.keys & second.keys
        if min(len(first.keys), len(second.keys)) == 1:
            return Mention(keys, first.start, second.end, "label", "several" if len(keys) > 1 else None)
    if _is_key(first, text) and second.form == "text" and _CAPTION_GAP.fullmatch(text, first.end, second.start):
        return Mention(first.keys | second.keys, first.start, second.end, "label", "conflict")
    if first.form == "text" and _is_key(second, text) and not text[first.end : second.start].strip(" "):
        return Mention(first.keys | second.keys, first.start, second.end, "label", "conflict")
    return None


def _join_lists(mentions: list[Mention], text: str) -> list[Mention]:
    joined: list[Mention] = []
    for mention in mentions:
        gap = _LIST_GAP.fullmatch(text, joined[-1].end, mention.start) if joined else None
        if gap and _continues_list(gap, mention, text):
            last = joined.pop()
            form = last.form if last.form != "loose" else mention.form
            fault = last.fault or mention.fault or ("hedged" if gap[2] and last.keys != mention.keys else None)
            mention = Mention(last.keys | mention.keys, last.start, mention.end, form, fault)
        joined.append(mention)
    return joined


def _continues_list(gap: re.Match[str], mention: Mention, text: str) -> bool:
    """In 'B. A is wrong' and 'B, and C would not fit' the second key starts a new clause."""
    if "\n" in gap[0] or "." in gap[0]:
        return bool(_LINE_END.match(text, mention.end)) or ("\n" not in gap[0] and mention.end - mention.start > 12)
    starts_clause = re.match(r" {1,4}(?:is|was|would|does|isn't|doesn't)\b", text[mention.end : mention.end + 16])
    return not (starts_clause and gap[0].strip()[:1] in (",", ";", "-"))
