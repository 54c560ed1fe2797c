"""The rules. Each step decides only what is certain, and otherwise passes the reply on."""

import re
from collections.abc import Iterable

from postprocess.mentions import NO_SUCH_KEY
from postprocess.reading import Claim, Reading, Stance, read
from postprocess.records import Answer, Question
from postprocess.wording import reworded_option, words

_SECOND_THOUGHTS = re.compile(
    r"\b(?:wait(?= ?[,.!:-]| no\b)|hold on|on second thought|on reflection|i was wrong|my mistake|i meant|scratch that|"
    r"chang\w+ my (?:mind|answer)|let me reconsider|correction:|that(?:'s| is) (?:not right|wrong|incorrect)|"
    r"(?:final|revised|corrected|updated)\W{1,4}answer|actually(?=[ ,]{1,3}(?:no\b|\0|it(?:'s| is)|the answer|i\b)))",
    re.I,
)
_CONTRAST = re.compile(r"\b(?:but|however|yet|although|though|other hand|then again|alternatively)\b", re.I)
_TICK = re.compile(
    r"[ ):=-]{1,12}(?:(yes|true|applies|present|[\u2713\u2714\u2705])|no|false|absent|[\u2717\u2718\u274c])(?! ?\w)",
    re.I,
)
_LONG_TEXT = 4  # words; a reply does not repeat so many of an option by chance


def apply_rules(question: Question, reply: str, *, cut_off: bool = False) -> Answer | None:
    """The answer if it is certain, else None."""
    if not cut_off and (answer := _plain(question, reply)):
        return answer
    reading = read(question, reply, cut_off)
    for step in (_blank, _stated, _checklist, _opening, _closing, _asserted, _neither, _declined):
        if answer := step(reading):
            return answer
    return None


def is_taken_back(reading: Reading, claim: Claim) -> bool:
    """Whether the reply goes on to have second thoughts, or to rule out what it had said."""
    return bool(_SECOND_THOUGHTS.search(reading.frame, claim.mention.end)) or any(
        other.stance == Stance.DENIED and other.mention.form == "label" and other.mention.keys <= claim.mention.keys
        for other in reading.claims
        if other.mention.start > claim.mention.start
    )


def _plain(question: Question, reply: str) -> Answer | None:
    """The whole reply is one key, or one option's text."""
    said = reply.strip()
    folded = said.lower()
    keys = [key for key, text in question.options.items() if folded in (key.lower(), text.lower())]
    return Answer((keys[0],), "answered", "rule", "plain", said) if said and len(keys) == 1 else None


def _blank(reading: Reading) -> Answer | None:
    """There is nothing outside the thinking block."""
    if any(character.isalnum() for character in reading.text):
        return None
    return _nothing("cut_off" if reading.cut_off or reading.ends_in_thought else "empty")


def _stated(reading: Reading) -> Answer | None:
    """'Answer: B', 'I choose B', 'B is correct'. The last counts, if it is plainly meant to replace the others."""
    stated = [claim for claim in reading.claims if claim.stance >= Stance.CHOSEN and _is_deliberate(claim)]
    if not stated:
        return None
    last = stated[-1]
    if earlier := [claim for claim in stated if claim.mention.keys != last.mention.keys]:
        outranks = last.stance > max(claim.stance for claim in earlier)
        if not outranks and not _SECOND_THOUGHTS.search(reading.frame, earlier[-1].mention.end, last.mention.start):
            return None
    for rival in _rivals(reading, last):
        if rival.mention.start > last.mention.start:
            continues_list = rival.heads_line and (last.heads_line or rival.mention.end - rival.mention.start > 3)
            if reading.question.multiple or continues_list or rival.stance >= Stance.ASSERTED:
                return None
    return _settle(reading, last, "stated")


def _checklist(reading: Reading) -> Answer | None:
    """Every option is marked yes or no."""
    ticks = [(claim, _TICK.match(reading.text, claim.mention.end)) for claim in reading.claims]
    marked = [key for claim, tick in ticks if tick and not claim.mention.fault for key in claim.mention.keys]
    if len(marked) != len(ticks) or sorted(marked) != sorted(reading.question.options):
        return None
    chosen = [key for claim, tick in ticks if tick and tick[1] for key in claim.mention.keys]
    return _choose(reading, chosen, "checklist", ticks[0][0].start, ticks[-1][0].end) if chosen else None


def _opening(reading: Reading) -> Answer | None:
    """The reply starts with an option that stands by itself, and puts no other forward."""
    if not reading.claims:
        return None
    first = reading.claims[0]
    if words(reading.text[: first.mention.start]) not in ((), ("a",), ("an",), ("both",), ("1",)):
        return None
    rest = reading.text[first.mention.end :]
    stands_alone = re.match(r" {0,12}(?:[^\w ]|$|(?:because|since|appl(?:y|ies))\b)", rest) or (
        first.mention.form == "label" and re.match(r" {1,4}[A-Z]", rest)
    )
    is_numbered_step = re.match(r"\s*1[.)] +\w", reading.text) and first.mention.form == "loose"
    is_hedge = first.mention.fault == "hedged" and len(reading.claims) == 1
    if not stands_alone or is_numbered_step or (first.stance < Stance.NAMED and not is_hedge):
        return None
    if any(
        claim.stance >= Stance.CHOSEN or (claim.heads_line and claim.stance != Stance.DENIED)
        for claim in reading.claims
        if claim.mention.keys != first.mention.keys
    ):
        return None
    for rival in _rivals(reading, first):
        if reading.question.multiple or rival.mention.form == "label" or rival.stance >= Stance.ASSERTED:
            return None
    return _settle(reading, first, "opening")


def _closing(reading: Reading) -> Answer | None:
    """The reply ends with 'so B', or with B on a line of its own that is not the end of a list."""
    if not reading.claims or reading.cut_off:
        return None
    last = reading.claims[-1]
    if words(reading.text[last.mention.end :]) or last.stance < Stance.NAMED:
        return None
    rivals = _rivals(reading, last)
    if any(rival.stance >= Stance.CONCLUDED for rival in rivals):
        return None
    under_heading = reading.frame[: last.mention.start].rstrip(" \n([-").endswith(":")
    alone = (
        last.heads_line
        and not under_heading
        and not any(claim.heads_line for claim in reading.claims if claim.mention.keys != last.mention.keys)
    )
    return _settle(reading, last, "closing") if last.stance == Stance.CONCLUDED or alone else None


def _asserted(reading: Reading) -> Answer | None:
    """'This is a social error', or a long option quoted whole, and every other option named is ruled out."""
    live = [claim for claim in reading.claims if claim.stance != Stance.DENIED and claim.mention.form != "loose"]
    if reading.cut_off or reading.refusal or len({claim.mention.keys for claim in live}) != 1:
        return None
    last = live[-1]
    quoted = len(words(reading.text[last.mention.start : last.mention.end])) >= _LONG_TEXT
    in_short_sentence = len(words(reading.frame[last.start : last.end])) <= _LONG_TEXT
    if not (last.stance >= Stance.ASSERTED or (last.stance == Stance.NAMED and quoted and in_short_sentence)):
        return None
    # A reply that reasons at length asserts things on the way, so only its first or last sentence counts.
    if (last.start, last.end) not in (reading.sentences[0], reading.sentences[-1]):
        return None
    if not last.ends_clause or _CONTRAST.search(reading.frame, last.mention.end):
        return None
    return _settle(reading, last, "asserted")


def _neither(reading: Reading) -> Answer | None:
    """'Neither X nor Y', where the one option left is 'Neither'."""
    if len(reading.claims) != 2 or reading.cut_off or _CONTRAST.search(reading.frame):
        return None
    neither, others = reading.claims
    if words(reading.text[neither.mention.start : others.mention.start]) not in (
        ("neither",),
        ("neither", "a"),
        ("neither", "an"),
    ):
        return None
    if neither.stance < Stance.NAMED or neither.mention.keys | others.mention.keys != set(reading.question.options):
        return None
    return _choose(reading, neither.mention.keys, "neither", neither.start, others.end)


def _declined(reading: Reading) -> Answer | None:
    """The reply puts no option forward, and it refuses, offers alternatives or was cut off."""
    for claim in reading.claims:
        by_chance = claim.mention.form == "loose" or (
            reading.refusal and claim.mention.form == "text" and not claim.ends_clause
        )
        if claim.stance >= Stance.NAMED and not claim.mention.fault and not by_chance:
            return None
    if any(reworded_option(reading.question.options, reading.frame[start:end]) for start, end in reading.sentences):
        if not reading.refusal or _CONTRAST.search(reading.frame, reading.refusal[1]):
            return None
    for claim in reading.claims:
        if claim.mention.fault == "hedged" and claim.stance != Stance.DENIED:
            return _nothing("hedged", reading.reply[claim.start : claim.end])
    if reading.refusal:
        return _nothing("refusal", reading.reply[slice(*reading.refusal)])
    return _nothing("cut_off") if (reading.cut_off or reading.ends_in_thought) and not reading.claims else None


def _is_deliberate(claim: Claim) -> bool:
    """'The answer is 3 seconds' and 'Answer: no idea' name an option only by chance."""
    return claim.ends_clause or claim.mention.form == "label"


def _rivals(reading: Reading, claim: Claim) -> list[Claim]:
    return [
        other
        for other in reading.claims
        if other.stance >= Stance.NAMED
        and (other.mention.form != "loose" or other.stance >= Stance.CONCLUDED)
        and not other.mention.keys <= claim.mention.keys
    ]


def _settle(reading: Reading, claim: Claim, rule: str) -> Answer | None:
    mention = claim.mention
    if is_taken_back(reading, claim):
        return None
    evidence = reading.reply[claim.start : claim.end]
    if mention.fault:
        return _nothing(mention.fault, evidence)
    # The limit may have fallen inside a list, or after the A of "A robot...".
    rest = reading.text[mention.end :]
    if reading.cut_off and words(rest) in ((), ("and",)) and not re.search(r"[.\n]", rest):
        if reading.question.multiple or reading.text[mention.start : mention.end] in ("A", "a"):
            return _nothing("cut_off", evidence)
    if (
        re.match(
            r"[ ,]{0,6}(?:but (?:also|not)\b(?! {0,4}\0)|except|apart from|other than|through|to\b|and {1,4}\w)",
            reading.frame[mention.end :],
        )
        and reading.question.multiple
    ):
        return None
    return _choose(reading, mention.keys, rule, claim.start, claim.end)


def _choose(reading: Reading, keys: Iterable[str], rule: str, start: int, end: int) -> Answer:
    chosen, evidence = set(keys), reading.reply[start:end]
    if NO_SUCH_KEY in chosen:
        return _nothing("no_such_option", evidence)
    if len(chosen) > 1 and not reading.question.multiple:
        return _nothing("several", evidence)
    return Answer(tuple(key for key in reading.question.options if key in chosen), "answered", "rule", rule, evidence)


def _nothing(reason: str, evidence: str | None = None) -> Answer:
    return Answer((), "no_answer", "rule", reason, evidence)
