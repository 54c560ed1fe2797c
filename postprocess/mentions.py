"""Find the single places where a reply names an option: by its key, its text or its position."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Literal

from postprocess.records import Question
from postprocess.wording import WORD, Names, Words, full_names, is_label, nicknames, words, yes_and_no

NO_SUCH_KEY = ""

CLAUSE_END = re.compile(
    r" {0,12}(?:[^\w '-]|-(?!\w)|$|(?:and|or|nor|but|because|since|as|so|is|was|are|would|does|doesn't|isn't|seems?|"
    r"fits?|appl(?:y|ies)|here|given|which|though|although|only|based|due|rather|instead)\b)",
    re.I,
)
_KEY = re.compile(
    r"""(?<![A-Za-z0-9'])(?:
        (?P<named>(?i:option|choice|letter|ending|number|alternative|explanation|rationale|correction)s?\ {1,4})?
        (?: [(\[]\ {0,20}(?P<bracketed>[A-Za-z]|[0-9]{1,2})\ {0,6}[)\]]
          | (?<![0-9][.:])(?<!\b[A-Za-z]\.)(?<!\w-)(?<!N/)(?!N/A)     # not in 2.5, 00:03, e.g., non-A or N/A
            (?P<bare>[A-Za-z]|[0-9]{1,2})
            (?![A-Za-z0-9'%]|(?<=[0-9])[.:][0-9]|-\w|\.[A-Za-z]\.)
            (?P<bracket>\))? )
      | (?P<run>[A-Z]{2,9})\b )""",
    re.X,
)
_NAMES_A_THING = re.compile(
    r"\b(?:user|speaker|person|participant|agent|robot|plan|vitamin|step|turn|frame|image|clip|video|question|line|"
    r"example|figure|part|position)s? (?:(?<=speaker )is |(?<=user )is |\w (?:and|or) )?\Z",
    re.I,
)
_NEXT_KEY = re.compile(r" {1,4}(?:[A-Z]|[0-9]{1,2})\b")
_VERB = re.compile(r" (?:[a-z]{1,12}[^\Wsuia]s|has|will|should|might|may|could|best)\b")
_SECOND_STEP = re.compile(r"^ {0,4}2[.)] ", re.M)
_STANDS_FREE = re.compile(r"(?:\A|[^\w ]|\b(?:an?|and|or|is)) *\Z", re.I)
_AFTER_A_KEY = re.compile(r"(?<![A-Za-z0-9])\w[).:] *\Z")
_PAUSE_AFTER_NO = re.compile(r"\b(?:no|not|t) *[^\w ]", re.I)
_RANGE = re.compile(r"(?:\b[Oo]ptions )?\(?\b([A-Z])\)?(?:-| through | to )\(?([A-Z])\b\)?")
# Not "Yes, I can help" or "No one speaks".
_YES_OR_NO = re.compile(
    r"\W{0,20}(?:(?:answer|assistant)\W{1,20})?(yes|no)"
    r"(?= {0,6}(?:[.!\n]|$|[,;:-](?! {0,6}(?:i|we|you|let|sure|of course|happy|please|sorry|here)\b)))"
    r"(?![^.!?\n]{0,80}\b(?:to (?:tell|say|know|answer|determine|judge)|cannot be determined|unclear)\b)",
    re.I,
)
_INTERJECTION = re.compile(
    r"(?:ok|okay|yes|yeah|no|sure|well|right|alright|all right|h?m+|great|certainly|sorry|hello|hi|thanks|thank you)"
)
_GOES_ON = re.compile(r"[ ,.!:-]{1,12}\w")
_A_STEP = re.compile(r"[.)] {1,6}(?:First|Start|Begin|Let|Look|Identify|Analy[sz]e|Consider|Read|Examine|Understand)\b")
_DETERMINERS = {"no", "neither", "none", "some", "all", "both", "more", "less", "most", "other"}
_ORDINALS = ("first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth", "ninth")
_COUNTS = ("one", "two", "three", "four", "five", "six", "seven", "eight", "nine")
_POSITION = re.compile(rf"\b(?:the )?({'|'.join(_ORDINALS)}|last) (?:option|choice|ending|answer|(one))\b", re.I | re.A)
_ALL_OR_NONE = re.compile(
    rf"\b(?:all|(none))(?: of (?:the above|them)|(?: of)?(?: the| these)?(?: ({'|'.join(_COUNTS)}|[2-9]))?"
    r"(?: options| attributes| choices|(?(2)|(?!))))\b",
    re.I | re.A,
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
    is_key: bool = False


def find_mentions(question: Question, text: str) -> list[Mention]:
    """The mentions in order. Of two that overlap, as 'error' and 'no error' do, the earlier and longer one stays."""
    finders = (_by_text, _cut_short, _by_position, _by_range, _by_key, _by_yes_or_no)
    found = [mention for find in finders for mention in find(question, text)]
    kept: list[Mention] = []
    for mention in sorted(found, key=lambda mention: (mention.start, -mention.end)):
        if not kept or mention.start >= kept[-1].end:
            kept.append(mention)
            continue
        is_same_span = (mention.start, mention.end) == (kept[-1].start, kept[-1].end)
        if is_same_span and mention.is_key and mention.keys not in (kept[-1].keys, {NO_SUCH_KEY}):
            # With options such as {"1": "2", "2": "3"}, "(2)" is the key, and a bare 2 could be either.
            kept[-1] = mention if text[mention.start] == "(" else replace(mention, fault="conflict")
    return kept


def catch_all(question: Question) -> str:
    """The key of an option such as 'Neither' or 'None of these'."""
    keys = (key for key, text in question.options.items() if words(text)[:1] in (("none",), ("neither",)))
    return next(keys, NO_SUCH_KEY)


@lru_cache(maxsize=256)
def _text_pattern(options: tuple[tuple[str, str], ...]) -> tuple[re.Pattern[str], Names, Names]:
    full, nick = full_names(dict(options)), nicknames(dict(options))
    paused = {words(text) for _, text in options if _PAUSE_AFTER_NO.search(text)}
    spellings = "|".join(_spelling(name, name in paused) for name in sorted(full | nick, key=len, reverse=True))
    return (
        re.compile(rf"(\( ?)?(?<!\w)(?<!\w['-])(?:{spellings or '(?!)'})(?![\w']|-\w)(?(1)\.? ?\))", re.I),
        full,
        nick,
    )


def _spelling(name: Words, paused: bool) -> str:
    """Any punctuation may part the words, except a negation from what it negates: 'No, false' is not 'no false'."""
    gaps = [" {1,12}" if word in ("no", "not", "t") and not paused else r"[^\w\n]{1,12}?" for word in name[:-1]]
    parts = ("(?:and|&)" if word == "and" else re.escape(word) for word in name)
    return "".join(part + gap for part, gap in zip(parts, [*gaps, ""], strict=True))


def _by_yes_or_no(question: Question, text: str) -> Iterator[Mention]:
    if (match := _YES_OR_NO.match(text)) and (key := yes_and_no(question.text, question.options).get(match[1].lower())):
        yield Mention(frozenset([key]), *match.span(1), "text")


def _by_range(question: Question, text: str) -> Iterator[Mention]:
    keys = list(question.options)
    for match in _RANGE.finditer(text) if question.multiple else ():
        if {match[1], match[2]} <= set(keys) and (span := keys[keys.index(match[1]) : keys.index(match[2]) + 1]):
            yield Mention(frozenset(span), *match.span(), "label")


def _by_text(question: Question, text: str) -> Iterator[Mention]:
    pattern, full, nick = _text_pattern(tuple(question.options.items()))
    is_yes_or_no = {("yes",), ("no",)} <= full.keys() and len(question.options) <= 3
    for match in pattern.finditer(text):
        name, (start, end) = words(match[0]), match.span()
        ends_clause = bool(match[1] or CLAUSE_END.match(text, end))
        if keys := full.get(name):
            if name[0] in _DETERMINERS and len(name) == 1 and not ends_clause:
                continue
            # "Okay, let me think" does not choose the turn "Okay.", but "Yes, it is" does choose between yes and no.
            is_habit = _INTERJECTION.fullmatch(" ".join(name)) and not is_yes_or_no
            if is_habit and not WORD.search(text, 0, start) and _GOES_ON.match(text, end):
                continue
            # An option's own question mark is not the reply's doubt.
            end += text.startswith("?", end) and any(question.options[key].rstrip().endswith("?") for key in keys)
            by_chance = len(name) == 1 and not ends_clause and not question.multiple
            yield Mention(keys, start, end, "loose" if by_chance else "text", "several" if len(keys) > 1 else None)
        elif name in nick and ends_clause and _STANDS_FREE.search(text[max(0, start - 12) : start]):
            yield Mention(nick[name], start, end, "loose")


def _cut_short(question: Question, text: str) -> Iterator[Mention]:
    """The reply ends inside an option's text: half way through it at least, or anywhere if it follows a key."""
    tail = list(WORD.finditer(text, max(0, len(text) - 2000)))
    said = words(" ".join(word[0] for word in tail))
    begun: dict[int, set[str]] = {}
    for key, option in question.options.items():
        own = words(option)
        for count in range(2, min(len(own) - 1, len(tail), len(said)) + 1):
            if said[-count:-1] == own[: count - 1] and own[count - 1].startswith(said[-1]):
                start = tail[-count].start()
                if count >= max(5, len(own) / 2) or _AFTER_A_KEY.search(text[max(0, start - 8) : start]):
                    begun.setdefault(start, set()).add(key)
    for start, keys in begun.items():
        yield Mention(frozenset(keys), start, tail[-1].end(), "text", "several" if len(keys) > 1 else None)


def _by_position(question: Question, text: str) -> Iterator[Mention]:
    keys = list(question.options)
    for match in _POSITION.finditer(text):
        place = len(keys) - 1 if match[1].lower() == "last" else _ORDINALS.index(match[1].lower())
        key = keys[place] if 0 <= place < len(keys) else NO_SUCH_KEY
        yield Mention(frozenset([key]), *match.span(), "loose" if match[2] else "label")
    counts = (None, str(len(keys)), *_COUNTS[len(keys) - 1 : len(keys)])
    for match in _ALL_OR_NONE.finditer(text):
        if match[1]:
            yield Mention(frozenset([catch_all(question)]), *match.span(), "loose")
        elif (match[2] and match[2].lower()) in counts:
            yield Mention(frozenset(keys), *match.span(), "loose")


def _by_key(question: Question, text: str) -> Iterator[Mention]:
    keys = {key.upper(): key for key in question.options if is_label(key)}
    kinds = {key.isdigit() for key in keys}
    has_steps = bool(_SECOND_STEP.search(text))
    for match in _KEY.finditer(text):
        if run := match["run"]:
            if question.multiple and len(set(run) & set(keys)) == len(run):
                yield Mention(frozenset(keys[key] for key in run), *match.span(), "label")
            continue
        written = match["bracketed"] or match["bare"]
        if written.isdigit() not in kinds or (match[0].lower() == "[x]" and "X" not in keys):
            continue
        key = written if written in question.options else keys.get(written.upper(), NO_SUCH_KEY)
        if match["bracketed"] or (match["named"] and written not in ("a", "I")):
            yield Mention(frozenset([key]), *match.span(), "label", is_key=True)
        elif _could_be_key(match, text, key):
            marked = match["bracket"] and not (written.isdigit() and has_steps)
            yield Mention(
                frozenset([key]), *match.span(), "label" if marked or written.isupper() else "loose", None, True
            )


def _could_be_key(match: re.Match[str], text: str, key: str) -> bool:
    """Tell the key A from the article, from a speaker's name, and the key 2 from a count."""
    written, (start, end) = match["bare"], match.span("bare")
    if _NAMES_A_THING.search(text, max(0, start - 24), start) or (written == "I" and key == NO_SUCH_KEY):
        return False
    if written == "1" and _A_STEP.match(text, end):
        return False
    is_also_a_word = not written.isupper() or written in ("A", "I") or key == NO_SUCH_KEY
    if written == "A" and _VERB.match(text, end):
        return True
    return not is_also_a_word or bool(CLAUSE_END.match(text, end) or _NEXT_KEY.match(text, end))
