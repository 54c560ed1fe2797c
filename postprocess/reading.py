"""What a reply says about each option that it names: chooses it, asserts it, doubts it or rules it out."""

import re
from bisect import bisect_right
from dataclasses import dataclass
from enum import IntEnum

from postprocess.markup import strip_markup
from postprocess.mentions import CLAUSE_END, Mention, find_mentions
from postprocess.records import Question

# Patterns see only this much on each side of a mention, which keeps the reading linear.
_WINDOW = 160
_MASK = "\0"


def _pattern(source: str) -> re.Pattern[str]:
    return re.compile(source, re.I)


_SENTENCE = re.compile(r"[^\s.!?](?:[^\n.!?]|[.!?](?![\s.!?]|$))*[.!?]*")
_CLAUSE_BREAK = _pattern(
    r"[,;:]| - |\b(?:but|so|therefore|thus|hence|because|since|which|and(?= (?:it|this|the|i)\b))\b"
)
_DENIES_BEFORE = _pattern(
    r"\b(?:not(?! only)|no(?! doubt)|never|neither|nor|cannot|without|except|than|instead of|unlike|hardly|lack\w*|"
    r"absence|fail\w*|rul\w+ out|eliminat\w+|exclud\w+|reject\w*|discard\w*|avoid\w*|incorrect|wrong (?:answer|option|"
    r"choice)s?|least|worst|unlikely|apart from|far from)\b|n't"
)
_DENIES_AFTER = _pattern(
    r"[ )]*(?:[:=-] *(?:no|false|n/a|absent|incorrect|wrong) *(?:[.,;(-]|$)|[:=(-] *not\b|[\u2717\u2718\u274c]|"
    r"(?:[:,-] *(?:this|that|it|which) )?(?:\w+ ){0,2}?(?:(?:is|are|was|were|does|do|did|would|can|has|seems?)"
    r"(?: ?not|n't|'t)(?! only)|(?:is|are|was|seems?|be) (?:\w+ )?(?:wrong|incorrect|out|unlikely|irrelevant|absent|"
    r"false|less|least|too|ruled|excluded|eliminated|fine|implausible|unrelated)|(?:plays?|has|have|makes?) "
    r"(?:little|no)|fails?)\b)"
)
_DOUBTS_BEFORE = _pattern(
    r"\b(?:if|whether|unless|either|maybe|perhaps|possibly|might|may|could|can be|suppose|assum\w+|at first|"
    r"initially|tempt\w+|between|e\.g|example|such as|format|depend\w*|unsure|not sure|unclear|(?:some|others?|people) "
    r"(?:\w+ )?(?:say|argue|think|choose|pick)|thought|consider(?:ing)? *$|(?:options|choices)(?= are|:)|defin\w+)\b"
)
_DOUBTS_AFTER = _pattern(
    r"[ )]*(?:\?|,? *(?:only )?(?:if|unless|or|maybe|perhaps)\b|(?:might|may|could|means|refers|occurs|is when|is defined|"
    r"requires|would(?! (?:be|fit) (?:the |my )?(?:best|most|correct|right|answer|choice)))\b)|[^.!?]*\?"
)
_ADVERBS = r"(?:(?:\w+ly|most|therefore|thus|then|still|indeed|just|now|of course)[ ,]+){0,3}"
_LEAD_IN = rf"[\s:=,(\[-]*{_ADVERBS}(?:(?:an?|the|option|choice|answer|both|that)[ :]+)?[\s(\[-]*\Z"
_IS = rf"{_ADVERBS}(?:is|are|(?:would|should|must|will|has to|seems to|appears to) be) "
_ANSWER_FIELD = _pattern(
    rf"(?:\banswers?(?:\(s\))?|(?:^|\n)\W*(?:choice|option|selection|verdict|label)) *[:=]{_LEAD_IN}"
)
_CHOOSES_BEFORE = _pattern(
    r"(?:\b(?:answers?|(?:my|correct|right|best|final|closest|most \w+) (?:option|choice|ending|response|guess|fit|"
    rf"match|one)s?)(?: (?:to|for|here|in|among|from)\b[^.\n:]{{0,60}}?)?,? +(?:{_IS[:-1]}\b|:)|"
    rf"\b(?:i|we)(?:'d|'ll|'m| would| will| must| am| have to| have)? +{_ADVERBS}(?:choose|chose|chosen|select|selected|"
    rf"pick|answer|say|go(?:ing)? (?:with|for)|opt for|vote for)\b){_LEAD_IN}"
)
_CHOOSES_AFTER = _pattern(
    rf"[ ).]*(?:{_IS}{_ADVERBS}(?:(?:the|my) (?:\w+ )?(?:answer|choice)|(?:the )?(?:correct|right|best)|the most "
    r"(?:likely|plausible|appropriate|accurate|fitting|suitable))|(?:fits|matches) best|best (?:fits|describes|matches))\b"
)
_CONCLUDES = _pattern(
    rf"\b(?:so|therefore|thus|hence|overall|in conclusion|leaves|leaving)(?:,? it(?:'s| is))?{_LEAD_IN}"
)
_ASSERTS = _pattern(
    r"(?:\b(?:is|was|are|be|shows?|showed|demonstrates?|displays?|exhibits?|commits?|committed|makes?|made|involves?|"
    rf"represents?|constitutes?|counts as)|'s) (?:{_ADVERBS}an? (?:clear )?(?:case|instance|sign) of )?{_LEAD_IN}"
)
_BARE_LINE = _pattern(r"(?:\A|\n)[ (\[-]*(?:[0-9][.)] +)?\Z")
_REFUSES = _pattern(
    r"\b(?:i|i'm|ai)\b[^.!?\n]{0,60}?\b(?:cannot|can ?not|can't|won't|will not|unable to|not able to|decline to|refuse to|"
    r"rather not|not going to) ?(?:\w+ly )?(?P<verb>provide|answer|give|offer|choose|select|pick|help|assist|analy[sz]e|"
    r"comply|make|express|take|say|tell|determine|identify|judge|see|view|watch|access|process|respond|comment|fulfil)|"
    r"\bi (?:do not|don't) (?:have (?:any |the )?(?:personal|opinions?|access|ability|enough)|know)\b"
)


class Stance(IntEnum):
    """From ruled out to chosen."""

    DENIED = 0  # not (A)
    DOUBTED = 1  # it could be (A)
    NAMED = 2  # (A) is about timing
    ASSERTED = 3  # this is a social error
    CONCLUDED = 4  # so, (A)
    CHOSEN = 5  # the answer is (A)
    FILLED_IN = 6  # Answer: (A)


@dataclass(frozen=True)
class Claim:
    """A mention, with the reply's stance on it and the span of its sentence."""

    mention: Mention
    stance: Stance
    start: int
    end: int
    heads_line: bool
    ends_clause: bool


@dataclass(frozen=True)
class Reading:
    """A reply taken apart. `text` is its prose, and `frame` the same with every mention masked, so that an option's
    own words ("Wait until...", "No error") are never taken for the reply's. Spans are the same in all three.
    """

    question: Question
    reply: str
    text: str
    frame: str
    sentences: list[tuple[int, int]]
    claims: list[Claim]
    cut_off: bool
    ends_in_thought: bool
    refusal: tuple[int, int] | None


def read(question: Question, reply: str, cut_off: bool) -> Reading:
    text, ends_in_thought = strip_markup(reply)
    mentions = find_mentions(question, text)
    frame = _mask(text, mentions)
    sentences = [match.span() for match in _SENTENCE.finditer(frame)]
    starts = [start for start, _ in sentences]
    claims = [_claim(frame, mention, *sentences[bisect_right(starts, mention.start) - 1]) for mention in mentions]
    refusal = _REFUSES.search(frame)
    return Reading(
        question, reply, text, frame, sentences, claims, cut_off, ends_in_thought, refusal and refusal.span()
    )


def is_doubtful(sentence: str) -> bool:
    """Whether a sentence asks, supposes or hedges."""
    return "?" in sentence or bool(_DOUBTS_BEFORE.search(sentence))


def _mask(text: str, mentions: list[Mention]) -> str:
    parts, done = [], 0
    for mention in mentions:
        parts += [text[done : mention.start], _MASK * (mention.end - mention.start)]
        done = mention.end
    return "".join([*parts, text[done:]])


def _claim(frame: str, mention: Mention, start: int, end: int) -> Claim:
    earliest = max(0, mention.start - _WINDOW)
    lead = _squeeze(frame[earliest : mention.start])
    before = _squeeze(frame[max(start, earliest) : mention.start])
    after = _squeeze(frame[mention.end : min(end, mention.end + _WINDOW)])
    ends_clause = bool(CLAUSE_END.match(after.replace(_MASK, "x")))
    return Claim(mention, _stance(lead, before, after), start, end, bool(_BARE_LINE.search(lead)), ends_clause)


def _squeeze(text: str) -> str:
    """Close the gaps that markup leaves."""
    return re.sub(r" {2,}", " ", re.sub(r"\s{2,}", lambda gap: "\n" if "\n" in gap[0] else " ", text))


def _stance(lead: str, before: str, after: str) -> Stance:
    """`before` and `after` are the rest of the mention's sentence; `lead` reaches back into earlier lines too."""
    filled_in = _ANSWER_FIELD.search(lead)
    chosen = filled_in or _CHOOSES_BEFORE.search(lead)
    if chosen and not before.strip(" ([-"):
        # "The wrong answer is:" on the line above belongs to this sentence.
        before = re.split(r"[.!?\n]", lead[: chosen.end()].rstrip(" \n([-"))[-1]
    clause = _CLAUSE_BREAK.split(before.rstrip(" :,([-"))[-1]
    if _DENIES_BEFORE.search(clause) or _DENIES_AFTER.match(after):
        return Stance.DENIED
    supposed = _DOUBTS_BEFORE.search(re.split(r"(?i);|\b(?:but|so|therefore)\b", before)[-1])
    if supposed or _DOUBTS_AFTER.match(after):
        return Stance.DOUBTED
    if filled_in:
        return Stance.FILLED_IN
    if chosen or _CHOOSES_AFTER.match(after):
        return Stance.CHOSEN
    if _CONCLUDES.search(before) and not after.strip(" .!)"):
        return Stance.CONCLUDED
    return Stance.ASSERTED if _ASSERTS.search(before) else Stance.NAMED
