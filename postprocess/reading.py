"""Take a reply apart into sentences and claims. The rules and the check on the LLM both work from this."""

import re
from bisect import bisect_right
from collections.abc import Mapping
from dataclasses import dataclass, replace

from postprocess.grouping import group
from postprocess.lists import list_verdicts
from postprocess.markup import strip_markup
from postprocess.mentions import CLAUSE_END, Mention, find_mentions
from postprocess.records import Question
from postprocess.stance import ADDS, Stance, stance
from postprocess.wording import WORD, words

_WINDOW = 160  # characters seen on each side of a mention; the bound keeps reading linear
_MASK = "\0"
_LONG_TEXT = 4  # words; a reply does not repeat so many of an option by chance

_SENTENCE = re.compile(r"[^\s.!?](?:[^\n.!?]|[.!?](?![\s.!?]|$))*+[.!?]*")
_GAP = re.compile(r"\s{2,}")
_LINE_START = re.compile(r"(?:\A|\n)[ (\[-]*(?:[0-9][.)] +)?\Z")
_KEY_ABOVE_PROSE = re.compile(r"\s{0,20}\0{1,5}[ .]{0,20}\n\s{0,20}\w")
_SIGNS = re.compile(r"[<>=\u2260\u2264\u2265]|(?<![\w-])-(?=\d)")
_THOUSANDS = re.compile(r",\d{3}\b")
_NEGATED_VERB = re.compile(r"(?:\w+n't|not) ", re.I)
_DEFINITION = re.compile(r" (?:is|are) (?:an?|the|behaviou?r|something|what)\b")
_MORE_KEYS = re.compile(
    r"[ ,]{0,12}(?:except|apart from|other than|through|to|"
    r"and(?! (?:both|all|it|this|they|the robot)\b)|but(?! not +\0))\b|, {1,12}[A-Z]"
)
_MORE_WORDS = re.compile(rf"{_MORE_KEYS.pattern}|, {{1,12}}(?!(?:as|because|since|which|given|but|not|so)\b)[a-z]")
_PREFERS = re.compile(
    r"\b(?:best|better|correct|closest|fits?|appl(?:y|ies)|captures|answer|choice|choos\w+|pick|select|prefer|"
    r"switch\w*|land on|lean\w*|"
    r"money|bet|vote|verdict|wins?|go(?:es|ing)? with|settle\w*|leaves|remains|therefore|thus|hence|overall|"
    r"ultimately|on balance|in the end|for me|i(?:'d| would| think| believe)|"
    r"(?:most|more) (?:likely|plausible|accurate|appropriate|fitting|suitable|sense))\b",
    re.I,
)
_SECOND_THOUGHTS = re.compile(
    r"\b(?:wait(?= ?[,.!:-]| no\b)|hold on|on second thought|on reflection|i was wrong|my mistake|was a mistake|oops|"
    r"(?:i meant?|(?<=[.!?] )no|sorry)(?=[ ,]{1,6}(?:it's |it is )?\0)|"
    r"scratch that|make that|just kidding|(?:chang|revis|correct)\w* my (?:mind|answer)|take (?:\w+ )?back|i misread|"
    r"on (?:a )?(?:closer|second) (?:look|viewing|reading|inspection)|let me (?:reconsider|rethink)|"
    r"(?:correction|edit|update):|"
    r"(?:that|this)(?:'s| is| was) (?:not right|not correct|wrong|incorrect)(?= ?[.,!])|"
    r"(?:final|revised|corrected|updated)\W{1,4}answer(?= *(?::|is\b|\n))|"
    r"actually(?=[ ,]{1,3}(?:no\b|\0|it(?:'s| is)|the answer|i\b)))",
    re.I,
)
_REFUSES = re.compile(
    r"\b(?:i|ai)\b[^.!?\n]{0,60}?\b(?:can ?not|can't|won't|will not|unable to|not able to|decline to|refuse to|"
    r"rather not|not going to) (?:\w{1,20}ly )?(?:provide|answer|give|offer|choose|select|pick|help(?! but| \w+ing)|"
    r"assist|analy[sz]e|comply|make|express|take|say|tell|determine|identify|judge|see(?! an?y?\b)|view|watch|access|"
    r"process|respond|comment|fulfill?)\b|"
    r"\b(?:not enough|insufficient) (?:information|context)(?: \w+){0,3}? to (?:tell|say|know|answer)\b|"
    r"\bi\b[^.!?\n]{0,60}?\b(?:do not|don't) "
    r"(?:have (?:any |the )?(?:personal|opinions?|access|ability|enough)|know)\b",
    re.I,
)


@dataclass(frozen=True)
class Claim:
    """A mention in its sentence, which spans `start` to `end`."""

    mention: Mention
    stance: Stance
    start: int
    end: int
    heads_line: bool
    ends_clause: bool
    preferred: bool  # words of choosing stand near it
    offered: bool  # it could be the reply's choice: not denied, not doubted, not there by chance
    marked: bool = False  # a list gives a verdict on it

    @property
    def keys(self) -> frozenset[str]:
        return self.mention.keys


@dataclass(frozen=True)
class Reading:
    """`text` is the reply's prose, and `frame` the same with every mention masked, so that an option's own words
    ("Wait, ...", "No error") are never taken for the reply's. A span is the same in all three.
    """

    question: Question
    reply: str
    text: str
    frame: str
    sentences: list[tuple[int, int]]
    claims: list[Claim]
    second_thoughts: list[int]
    cut_off: bool
    refusal: str | None

    def after(self, claim: Claim) -> list[Claim]:
        return [other for other in self.claims if other.mention.start > claim.mention.start]

    def has_second_thoughts(self, start: int, end: int) -> bool:
        return any(start <= place < end for place in self.second_thoughts)

    def list_goes_on(self, claim: Claim) -> bool:
        """Whether a list of options has a further member that was not understood."""
        if not self.question.multiple:
            return False
        pattern = _MORE_WORDS if claim.mention.form == "text" else _MORE_KEYS
        return bool(pattern.match(self.frame, claim.mention.end))

    def adds(self, claim: Claim, later: Claim) -> bool:
        """Whether a later mention is joined to the claim with words such as 'also' or 'or'."""
        mention = later.mention
        around = max(later.start, claim.mention.end, mention.start - 30), min(later.end, mention.end + 30)
        return (mention.form == "label" or later.ends_clause) and bool(ADDS.search(self.frame, *around))

    def takes_back(self, claim: Claim) -> bool:
        """Whether the reply goes on to have second thoughts, or to rule out what it had said."""
        return self.has_second_thoughts(claim.mention.end, len(self.frame)) or any(
            other.stance == Stance.DENIED and other.mention.form == "label" and other.keys <= claim.keys
            for other in self.after(claim)
        )


def read(question: Question, reply: str, cut_off: bool) -> Reading:
    text, ends_in_thought = strip_markup(reply)
    found = [mention for mention in find_mentions(question, text) if _keeps_signs(question, reply, mention)]
    mentions = group(found, question, text)
    frame = _mask(text, mentions)
    sentences = [match.span() for match in _SENTENCE.finditer(frame)]
    starts = [start for start, _ in sentences]
    refuses = _REFUSES.search(frame)
    claims = [
        _claim(text, frame, mention, sentences[bisect_right(starts, mention.start) - 1], bool(refuses))
        for mention in mentions
    ]
    claims = _by_layout(question, frame, _without_echoes(question, claims), list_verdicts(reply, frame, mentions))
    refusal = reply[refuses.start() : refuses.end()] if refuses else None
    doubts = [match.start() for match in _SECOND_THOUGHTS.finditer(frame)]
    return Reading(question, reply, text, frame, sentences, claims, doubts, cut_off or ends_in_thought, refusal)


def _keeps_signs(question: Question, reply: str, mention: Mention) -> bool:
    """Words are matched without their punctuation, but -5 is not 5, and x < 1 is not x > 1."""
    written = reply[max(0, mention.start - 1) : mention.end]
    if not any(map(str.isdigit, written[:_WINDOW])):
        return True
    if mention.is_key:
        return not (_SIGNS.match(reply, mention.start - 1) and written[0] == "-") and not _THOUSANDS.match(
            reply, mention.end
        )
    own = [question.options[key] for key in mention.keys if mention.form != "label" and key in question.options]
    return not own or any(_SIGNS.findall(text) == _SIGNS.findall(written.lstrip("<>= ")) for text in own)


def _without_echoes(question: Question, claims: list[Claim]) -> list[Claim]:
    """Where a reply repeats all the options before it answers, that list says nothing."""
    every = set(question.options)
    return [
        claim
        for claim in claims
        if claim is claims[-1] or claim.keys != every or (question.multiple and claim.stance != Stance.DOUBTED)
    ]


def _by_layout(question: Question, frame: str, claims: list[Claim], verdicts: Mapping[int, bool | None]) -> list[Claim]:
    """A mark in a list outweighs the words around it, and an option that is a sentence by itself is a conclusion."""
    marked = []
    for claim in claims:
        verdict = verdicts.get(claim.mention.start) if len(verdicts) > 1 else None
        if verdict is not None:
            view = max(claim.stance, Stance.ASSERTED) if verdict else Stance.DENIED
            claim = replace(claim, stance=view, preferred=verdict, offered=verdict, marked=True)
        marked.append(claim)
    if question.multiple:
        return marked
    alone = [c for c in marked if c.stance == Stance.NAMED and not WORD.search(frame, c.start, c.end)]
    if len({claim.keys for claim in alone}) != 1:
        return marked
    if alone[0] is marked[0] and _KEY_ABOVE_PROSE.match(frame):
        return [replace(alone[0], stance=Stance.CHOSEN, preferred=True, offered=True), *marked[1:]]
    if any(claim.heads_line and claim.stance >= Stance.NAMED and claim.keys != alone[0].keys for claim in marked):
        return marked
    ends = [claim for claim in (marked[0], marked[-1]) if claim in (alone[0], alone[-1])]
    return [replace(c, stance=Stance.CONCLUDED, preferred=True, offered=True) if c in ends else c for c in marked]


def _mask(text: str, mentions: list[Mention]) -> str:
    parts, done = [], 0
    for mention in mentions:
        parts += [text[done : mention.start], _MASK * (mention.end - mention.start)]
        done = mention.end
    return "".join([*parts, text[done:]])


def _claim(text: str, frame: str, mention: Mention, sentence: tuple[int, int], refuses: bool) -> Claim:
    start, end = sentence
    earliest = max(0, mention.start - _WINDOW)
    lead = _close_gaps(frame[earliest : mention.start])
    before = _close_gaps(frame[max(start, earliest) : mention.start])
    after = _close_gaps(frame[mention.end : min(end, mention.end + _WINDOW)])
    written = text[mention.start : min(mention.end, mention.start + _WINDOW)]
    view = stance(lead, before, after)
    if view == Stance.NAMED and mention.form == "text" and before and _NEGATED_VERB.match(written):
        view = Stance.ASSERTED  # "That isn't true" has its verb inside the mention
    ends_clause = bool(CLAUSE_END.match(after.replace(_MASK, "x")))
    preferred = view >= Stance.CONCLUDED or bool(_PREFERS.search(f"{before[-80:]} {after[:80]}"))
    if mention.form == "loose":
        is_predicate = view >= Stance.ASSERTED and not (mention.is_key or refuses or before.endswith(" a "))
        deliberate = is_predicate or (ends_clause and preferred)
    elif mention.form == "text":
        stands_out = ends_clause and not _DEFINITION.match(after)
        is_long = len(words(written)) >= _LONG_TEXT
        deliberate = view >= Stance.ASSERTED or stands_out or (not refuses and (is_long or preferred))
    else:
        deliberate = len(written) > 1 or view >= Stance.ASSERTED or ends_clause or preferred
    offered = deliberate and view >= Stance.NAMED
    return Claim(mention, view, start, end, bool(_LINE_START.search(lead)), ends_clause, preferred, offered)


def _close_gaps(text: str) -> str:
    """Markup leaves runs of spaces."""
    return _GAP.sub(lambda gap: "\n" if "\n" in gap[0] else " ", text)
