"""Decide by rules which of a reply's times are its answer. A reply that could be read in two ways is undecided."""

import re
from collections.abc import Sequence
from itertools import pairwise

from postprocess.english import has_unknown_words
from postprocess.markup import BOX, DISMISSAL, NEGATION, sentences, stems, words
from postprocess.records import Answer, Question
from postprocess.spans import TimeSpan, span_keys
from postprocess.times import Mention, find_times, plain_text

_DECLARATION = re.compile(rf"{BOX}|\banswers?\b *(?:is|are|:)[ :]*|^ *(?:final )?answers? *$", re.I | re.M)
_REPORTED = re.compile(r"\b(?:robot|user|agent|it|he|she) +(?:\w+ +)?(?:sa(?:ys|id)|repl\w+|respond\w+)[ ,:]*\Z", re.I)
_FILLER = re.compile(
    r"and|also|again|then|from|at|in|yes|about|around|approximately|s|sec|seconds?|of|the|recording|start|end|to|"
    r"(?:time|timestamp|span|segment|moment|interval|window|error)s?|social|relevant|final|answers?"
)
_BARE_NONE = re.compile(r"\W*(?:none|no|null|nothing|never)\W*|[\w\s:]*\[\s*\]\W*", re.I)
_FAULT = r"(?:errors?|mistakes?|faux pas|missteps?|violations?)"
_DENIAL = re.compile(
    rf"\b(?:no (?:(?:social|such|clear|obvious|noticeable|apparent) ){{0,2}}{_FAULT}|no such \w+|"
    rf"(?:not|\w+n't|never|cannot) (?:appear to |seem to )?"
    r"(?:ma[kd]es?|commits?|see|find|observe|notice|detect|contain) "
    rf"(?:an?|any) (?:\w+ ){{0,2}}{_FAULT}|(?:not|\w+n't|never) (?:happen|occur)s?|there (?:is|are|was|were) none|"
    r"nothing wrong)\b",
    re.I,
)
_CONTRAST = re.compile(r"\b(?:but|however|except|although|though|apart|other than|besides|until|unless|if)\b", re.I)
_REVISION = re.compile(r"\b(?:wait(?= *[,.!-])|actually|correction|on second|i mean|scratch that|reconsider)", re.I)
_REFUSAL = re.compile(
    r"\b(?:i|we)\b[^.!?\n]{0,40}?\b(?:can ?not|can't|unable to|not able to|won't) "
    r"(?:\w+ )?(?:help|assist|answer|watch|view|access|process|analy[sz]e|determine|tell|provide)\b",
    re.I,
)
_DOUBT = re.compile(
    r"\?|\b(?:maybe|perhaps|possibly|might|could be|either|unsure|unclear|whether|if|for example|e\.g|"
    r"rather than|except|other than|apart from|outside|timeline|transcript|subtitles?|let me|let's)\b|"
    r"\0[ ,]*or\b|\b(?:before|after|since|by|until|last|final) +(?:the +)?\0|"
    r"\0 *(?:later|earlier|before|after|onwards?)\b|"
    r"\0[ \]):-]*(?:robot|user|agent|participant|speaker \w+) *:|(?:^|[ (])-\0|"
    r"\b(?:half|hundred|thousand|minutes?)\b",
    re.I | re.M,
)
_APPROVAL = re.compile(
    r"\b(?:fine|okay|ok|well|good|normal|correct|proper|appropriate|polite|acceptable|smooth|competent|natural)(?:ly)?\b",
    re.I,
)
# These negations describe an error, or close a list, and do not rule a time out.
_HARMLESS = re.compile(
    r"(?:\bnot|n't|\bnever|\bwithout|\bno) (?:\w+ly )?(?:respon|repl|answer|react|acknowledg|listen|wait|understand|"
    r"notic|greet|apologi|let|follow|address|recogni|hear|appropriate|polite|acceptable)\w*|\bno (?:other|further) \w+",
    re.I,
)
_CLIP = r"(?:video|clip|stretch|recording|footage|excerpt)"
_BOUNDS_BEFORE = re.compile(
    rf"(?:(?:\A|[.\n,]) *(?:(?:in|within|during|watching|reviewing) )?(?:the|this) (?:\w+ )?{_CLIP}"
    r"(?: (?:segment|clip))?|"
    rf"\b{_CLIP} (?:runs|lasts|spans|covers|goes|is))[ ,(]*(?:from +)?\Z",
    re.I,
)
_BOUNDS_AFTER = re.compile(rf" (?:long\b|{_CLIP})", re.I)
_LENGTH_BEFORE = re.compile(r"\b(?:for|last(?:s|ed|ing)|duration *(?:of|:)?|an?) +(?:about +)?\Z", re.I)
_HAPPENS = re.compile(r"\b(?:happen|occur|takes? place)\w*(?: (?:in|from|at))? *\Z", re.I)
_NOUN_AFTER = re.compile(r" (?!(?:and|when|where|as|because|while|in|the|it|is|was|of|by|a|an|she|he)\b)[a-z]")
_JUDGEMENT = re.compile(
    rf"\b(?:{_FAULT}|interrupt|ignor|fail|inappropriate|rude|wrong|awkward|irrelevant|mis(?:under|hear|interpret)|"
    r"(?:talk|speak|spoke)\w* over|cut\w* (?:\w+ ){0,2}off|happen|occur|takes? place)",
    re.I,
)
_ABOUT_THE_ANSWER = "event query moment segment action seen found sure time timestamp second long frame given relevant"
_LEAST_ECHO = 5
"""A sentence with this many of the question's words in a row is an echo."""


def apply_span_rules(question: str, reply: str, *, cut_off: bool = False) -> Answer:
    """Read a reply that is given without its thinking."""
    whole = plain_text(reply)
    text = _without_echo(question, whole)
    if not words(text) and not _BARE_NONE.fullmatch(text):
        return Answer((), "no_answer", "rule", "cut_off" if cut_off else "off_topic" if words(whole) else "empty")
    declared = [match for match in _DECLARATION.finditer(text) if text[match.end() :].strip()]
    if len(declared) > 1 and all(match[0] == BOX for match in declared) and _is_plain(text[declared[0].end() :]):
        declared = declared[:1]  # one box for each span
    if declared and not _starts_a_declaration(text, declared[-1]):
        declared = []
    start = declared[-1].end() if declared else 0
    found = _read(question, text[start:], is_declared=bool(declared), cut_off=cut_off)
    if isinstance(found, Answer):
        return found
    rule = "stated" if declared else "plain" if _is_plain(text) else "described"
    first = declared[-1].start() if declared else 0
    return Answer(span_keys(found), "answered", "rule", rule, reply[first:].strip())


def listed_spans(text: str) -> list[TimeSpan] | None:
    """The spans of a text that lists spans and says nothing else, or None. A bare number could be a count."""
    mentions, rest = find_times(text)
    is_clear = all(mention.has_unit or mention.follows_at or not mention.is_lone for mention in mentions)
    has_lone = any(mention.is_lone for mention in mentions)
    if not mentions or not is_clear or not all(map(_FILLER.fullmatch, words(rest))):
        return None
    if re.search(r"\?|(?:^|[ (])-\0", rest) or (has_lone and re.search(r"\b(?:from|to|start|end)\b|\0 *-", rest, re.I)):
        return None
    if has_lone and len(mentions) > 1 and not mentions[0].follows_at and not re.search(r"\0[ .]*[;\n]", rest):
        return None  # "12 s, 15 s" is one span or two moments
    if re.search(r"\b(?:to|start|end|from|and)\Z|\bthe (?:start|end)\b", " ".join(words(rest))):
        return None
    return [mention.span for mention in mentions]


def _starts_a_declaration(text: str, match: re.Match[str]) -> bool:
    """Whether "answer" is the reply's own, unlike in "the robot's answer is late"."""
    before = re.split(r"[\n.,:;!]", text[: match.start()])[-1]
    own_words = {"the", "my", "final", "so", "therefore", "thus", "correct", "best"}
    if _REPORTED.search(text[: match.start()]):
        return False
    is_label = match[0][0] == "A" and ":" in match[0]
    is_followed_by_a_time = "is" not in match[0] or _is_plain(_opening(text[match.end() :]))
    return match[0] == BOX or is_label or (set(words(before)) <= own_words and is_followed_by_a_time)


def _is_plain(text: str) -> bool:
    return bool(_BARE_NONE.fullmatch(text) or listed_spans(text))


def _opening(text: str) -> str:
    return next((text[:end] for start, end in sentences(text) if words(text[start:end])), text)


def _without_echo(question: str, text: str) -> str:
    """Blank the sentences that are copied from the question. A bare answer is never an echo."""
    asked = f" {' '.join(words(plain_text(question)))} "
    for start, end in sentences(text):
        said = words(text[start:end])
        if len(said) >= _LEAST_ECHO and f" {' '.join(said)} " in asked and not _is_plain(text[start:end]):
            text = text[:start] + " " * (end - start) + text[end:]
    return text


def _read(question: str, text: str, *, is_declared: bool, cut_off: bool) -> list[TimeSpan] | Answer:
    if not cut_off and _is_plain(text):
        return listed_spans(text) or []
    mentions, rest = find_times(text)
    mentions = [mention for mention in mentions if not _is_bounds_or_length(text, mention)]
    if _REVISION.search(text):
        return _undecided("reconsidered")
    opening = _opening(text)
    is_explained = bool(words(text[len(opening) :]))
    if is_explained and _BARE_NONE.fullmatch(opening) and (is_declared or words(opening) == ["none"]):
        is_alone = not _CONTRAST.search(text) and all(mention.is_lone for mention in mentions)
        return [] if is_alone and not (mentions and _JUDGEMENT.search(text)) else _undecided()
    if is_explained and is_declared and (spans := listed_spans(opening)):
        is_whole = not cut_off or not rest.rstrip(" \n-to").endswith("\0")
        if is_whole and not re.search(r"\d", rest) and all(_is_within(mention, spans) for mention in mentions):
            return spans
    if cut_off:
        # The list may be unfinished, and so may its last number.
        return _undecided() if mentions or _DENIAL.search(text) else Answer((), "no_answer", "rule", "cut_off")
    if has_unknown_words(Question(question, {}), re.sub(rf"\0+|{_JUDGEMENT.pattern}\w*", " ", rest)):
        return _undecided("unknown_words")
    if not mentions and _REFUSAL.search(text):
        return _undecided() if _DENIAL.search(text) else Answer((), "no_answer", "rule", "refusal")
    if re.search(r"\d", rest) or _DOUBT.search(rest):
        return _undecided()
    bounds = _bounds(question)
    if all(mention.span in bounds for mention in mentions) and _denies(text):
        return []
    return _described(question, text, rest, mentions, bounds) or _undecided()


def _bounds(question: str) -> list[TimeSpan]:
    """The spans that the question gives in its sentences, unlike those that head the lines of a transcript."""
    text = plain_text(question)
    mentions, _ = find_times(text)
    return [mention.span for mention in mentions if words(text[: mention.first].rpartition("\n")[2])]


def _is_bounds_or_length(text: str, mention: Mention) -> bool:
    before = text[: mention.first][-80:]
    is_length = mention.is_lone and mention.has_unit and not mention.follows_at and _LENGTH_BEFORE.search(before)
    return bool(is_length or _BOUNDS_BEFORE.search(before) or _BOUNDS_AFTER.match(text, mention.last))


def _is_within(mention: Mention, spans: Sequence[TimeSpan]) -> bool:
    return any(min(span) <= min(mention.span) and max(mention.span) <= max(span) for span in spans)


def _denies(text: str) -> bool:
    """Whether the text says that there is no such moment, and nothing in it suggests that there is one."""
    others = _DENIAL.sub(" ", text)
    is_qualified = _CONTRAST.search(text) or _JUDGEMENT.search(re.sub(r"\b(?:occur|happen)\w*", " ", others))
    return (
        others != text
        and not is_qualified
        and not NEGATION.search(re.sub(r"\A\W*no\b|\bnone\b", "", others, flags=re.I))
    )


def _described(question: str, text: str, rest: str, mentions: list[Mention], bounds: list[TimeSpan]) -> list[TimeSpan]:
    """The spans of prose that gives every one of them as an answer. Otherwise no spans."""
    claims = _HARMLESS.sub(" ", rest)
    if NEGATION.search(claims) or DISMISSAL.search(claims) or _APPROVAL.search(claims):
        return []
    ranges = [mention.span for mention in mentions if not mention.is_lone]
    # A moment inside a span explains that span.
    given = [mention for mention in mentions if not (mention.is_lone and _is_within(mention, ranges))]
    for mention in given:
        is_echo = mention.span in bounds and not _HAPPENS.search(text[: mention.first][-40:])
        is_count = not mention.has_unit and _NOUN_AFTER.match(text, mention.last)
        if is_echo or is_count or (mention.is_lone and not mention.follows_at):
            return []
    spans = list(dict.fromkeys(mention.span for mention in given))
    is_in_the_asked_form = len(ranges) == 1 == len(spans) and not re.match(r"\W*[^\W\d]", text)
    if not (is_in_the_asked_form or _JUDGEMENT.search(text) or claims != rest or _repeats_the_question(question, rest)):
        return []
    return spans if len(spans) == 1 or _are_alike(text, given) else []


def _repeats_the_question(question: str, text: str) -> bool:
    """Whether the text speaks of what was asked, and does not narrate some other event."""
    said = set(stems(text)) - set(stems(_ABOUT_THE_ANSWER))
    return len(said - set(stems(question))) <= len(said) / 4


def _are_alike(text: str, mentions: list[Mention]) -> bool:
    """Whether several times form one series, or one list. In other prose, some may only set the scene."""
    gaps = [text[before.last : after.first] for before, after in pairwise(mentions)]
    if all(_FILLER.fullmatch(word) for gap in gaps for word in words(gap)):
        return True
    if not all("\n" in gap or ";" in gap for gap in gaps):
        return False
    entries = [re.split(r"[\n;]", text[: mention.first])[-1] for mention in mentions]
    heads_each_entry = all(_FILLER.fullmatch(word) or word.isdigit() for entry in entries for word in words(entry))
    ends = [*(mention.first for mention in mentions[1:]), len(text)]
    remarks = [entry + text[mention.last : end] for entry, mention, end in zip(entries, mentions, ends, strict=True)]
    judged = [bool(_JUDGEMENT.search(remark)) for remark in remarks]
    is_announced = bool(_JUDGEMENT.search(text[: mentions[0].first]))
    return all(judged) or (heads_each_entry and (is_announced or not any(judged)))


def _undecided(reason: str = "prose") -> Answer:
    return Answer((), "undecided", "rule", reason)
