"""The rules. Each step decides only what is certain, and otherwise passes the reply on."""

import re
from collections.abc import Iterable
from functools import lru_cache

from postprocess.mentions import NO_SUCH_KEY, catch_all
from postprocess.reading import Claim, Reading, read
from postprocess.records import Answer, Question
from postprocess.stance import Stance, is_doubtful
from postprocess.wording import negative_option, reworded_option, words

_PREAMBLE = re.compile(
    r"\W*(?:(?:assistant|yes|no|sure|okay|ok)[,.:!-]\W*)?"
    r"(?:(?:probably|likely|definitely|clearly) )?(?:an? |both |1[.)] )?\W*",
    re.I,
)
_STANDS_ALONE = re.compile(r" {0,12}(?:[^\w ]|$|(?:because|since|appl(?:y|ies))\b)")
_CAPITAL = re.compile(r" {1,6}[A-Z]")
_FIRST_STEP = re.compile(r"\s*1[.)] +\S[^\n]*(?:(\n\s*2[.)] )|$)")
_NEXT_QUESTION = re.compile(r"\n[ *#]{0,6}(Question|Q|Transcript)(?: ?[0-9]{1,3})?[ *]{0,3}:([^\n]{0,300})")
_FLAT_DENIAL = re.compile(
    r"(?:(?:\w+ ){1,5}(?:is|was|s|shows) )?neither(?: an?)?|"
    r"(?:\w+ ){1,5}(?:not|t|no) (?:(?:think|believe) (?:\w+ ){1,3}|(?:appear|seem) to (?:have )?)?"
    r"(?:makes?|made|commit\w*|shows?|see|demonstrates?|displays?|exhibits?|constitutes?|be|is|"
    r"(?:evidence|signs?|indication) of)(?: either)?(?: an?| any)?"
)
_CONTRAST = re.compile(r"\b(?:but|however|yet|although|though|other hand|then again|alternatively)\b", re.I)


def apply_rules(question: Question, reply: str, *, cut_off: bool = False) -> Answer | None:
    """The answer if it is certain, else None."""
    if not cut_off and (answer := _plain(tuple(question.options.items()), reply)):
        return answer
    if answer := _before_another_question(question, reply):
        return answer
    reading = read(question, reply, cut_off)
    for step in (_blank, _stated, _checklist, _opening, _closing, _asserted, _ruled_out, _declined):
        if answer := step(reading):
            return answer
    return None


def _before_another_question(question: Question, reply: str) -> Answer | None:
    """A model may answer, and then run on to invent the next question and answer that too."""
    match = _NEXT_QUESTION.search(reply)
    if match is None:
        return None
    own, asked = reply[: match.start()], set(words(match[2]))
    # After some reasoning, a reply may only be quoting the transcript, or our own question.
    is_new = match[1] != "Transcript" and len(asked & set(words(question.text))) <= 0.7 * len(asked)
    if not is_new and ("\n" in own.strip() or read(question, reply, False).second_thoughts):
        return None
    answer = apply_rules(question, own)
    return answer if answer and answer.answer and (is_new or answer.reason != "asserted") else None


@lru_cache(maxsize=256)
def _plain(options: tuple[tuple[str, str], ...], reply: str) -> Answer | None:
    """The whole reply is one key, one option's text, or one option as the prompt prints it."""
    said = reply.strip()
    folded = said.lower()
    keys = [
        key for key, text in options if folded in (key.lower(), text.lower()) or said in (f"({key})", f"({key}) {text}")
    ]
    return Answer((keys[0],), "answered", "rule", "plain", said) if said and len(keys) == 1 else None


def _blank(reading: Reading) -> Answer | None:
    """There are no words outside the thinking block."""
    return None if words(reading.text) else _nothing("cut_off" if reading.cut_off else "empty")


def _stated(reading: Reading) -> Answer | None:
    """'Answer: B', 'I choose B', 'B is correct'. The last counts, if it is plainly meant to replace the others."""
    stated = [
        claim
        for claim in reading.claims
        if claim.stance >= Stance.CHOSEN and (claim.ends_clause or claim.mention.form == "label")
    ]
    if not stated:
        return None
    last = stated[-1]
    if earlier := [claim for claim in stated if claim.keys != last.keys]:
        outranks = last.stance > max(claim.stance for claim in earlier)
        if not outranks and not reading.has_second_thoughts(earlier[-1].mention.end, last.mention.end):
            return None
    return _settle(reading, last, "stated")


def _checklist(reading: Reading) -> Answer | None:
    """Every option that the reply speaks for is marked right in a list, and every other is marked wrong."""
    marked = [claim for claim in reading.claims if claim.marked]
    chosen = {key for claim in marked if claim.offered for key in claim.keys}
    refused = {key for claim in marked if not claim.offered for key in claim.keys}
    is_whole = chosen | refused == set(reading.question.options)
    if not chosen or chosen & refused or not (is_whole or (reading.question.multiple and not reading.cut_off)):
        return None
    if any(claim.mention.fault for claim in marked) or reading.has_second_thoughts(marked[0].start, len(reading.frame)):
        return None
    for claim in reading.claims:
        is_unsettled = claim.heads_line or claim.offered or claim.stance == Stance.DOUBTED
        if not claim.marked and claim.stance != Stance.DENIED and is_unsettled and not claim.keys <= chosen:
            return None
    return _choose(reading, chosen, "checklist", marked[0].start, marked[-1].end)


def _opening(reading: Reading) -> Answer | None:
    """The reply starts with an option that stands by itself, and is not the first of a walk through them."""
    if not reading.claims or reading.claims[0].stance < Stance.NAMED:
        return None
    first = reading.claims[0]
    mention = first.mention
    if mention.start > 200 or not _PREAMBLE.fullmatch(reading.text, 0, mention.start):
        return None
    is_captioned = mention.form == "label" and (mention.fault or _CAPITAL.match(reading.text, mention.end))
    if not (is_captioned or _STANDS_ALONE.match(reading.text, mention.end)):
        return None
    listing = " ".join(f"{key} {text}" for key, text in reading.question.options.items())
    if len(first.keys) > 1 and words(reading.text[mention.start : mention.end]) == words(listing):
        # The option list copied out is no choice, even where several may be chosen.
        return None if reading.after(first) else _nothing("several", reading.reply[first.start : first.end])
    step = _FIRST_STEP.match(reading.text) if mention.is_key else None
    if step and (step[1] or reading.cut_off):
        return None
    for other in reading.after(first):
        heads_sentence = other.heads_line or other.start == other.mention.start
        walks_on = heads_sentence and other.stance != Stance.DENIED and (other.heads_line or other.ends_clause)
        if other.keys != first.keys and (walks_on or (reading.question.multiple and other.offered)):
            return None
    return _settle(reading, first, "opening")


def _closing(reading: Reading) -> Answer | None:
    """The last option named is 'so B', or ends the reply on a line of its own that is not the end of a list."""
    if not reading.claims or reading.cut_off:
        return None
    last = reading.claims[-1]
    others = [claim for claim in reading.claims if claim.keys != last.keys]
    if any(claim.stance >= Stance.CONCLUDED for claim in others) or _CONTRAST.search(reading.frame, last.mention.end):
        return None
    if words(reading.text[last.mention.end :]) and (last.mention.form == "loose" or len(reading.text) > last.end + 200):
        return None
    alone = last.heads_line and last.stance >= Stance.NAMED and not any(claim.heads_line for claim in others)
    alone &= not words(reading.text[last.mention.end :])
    return _settle(reading, last, "closing") if last.stance == Stance.CONCLUDED or alone else None


def _asserted(reading: Reading) -> Answer | None:
    """'This is a social error', or an option's sentence quoted whole, and every other option named is ruled out."""
    live = [
        claim
        for claim in reading.claims
        if claim.offered or (claim.stance != Stance.DENIED and claim.mention.form != "loose")
    ]
    if reading.cut_off or reading.refusal or len({claim.keys for claim in live}) != 1:
        return None
    last = live[-1]
    is_quoted = (
        last.stance == Stance.NAMED
        and len(words(reading.text[last.mention.start : last.mention.end])) >= 4
        and len(words(reading.frame[last.start : last.end])) <= 3
    )
    # A reply that reasons at length asserts things on the way, so only its first or last sentence counts.
    is_at_edge = (last.start, last.end) in (reading.sentences[0], reading.sentences[-1])
    if last.mention.form == "loose" or not (last.stance >= Stance.ASSERTED or is_quoted) or not is_at_edge:
        return None
    if not last.ends_clause or _CONTRAST.search(reading.frame, last.mention.end):
        return None
    return _settle(reading, last, "asserted")


def _ruled_out(reading: Reading) -> Answer | None:
    """'Neither X nor Y' or 'I don't think it makes an X', where the one option left is 'Neither' or 'No X'."""
    options, last = reading.question.options, reading.claims[-1] if reading.claims else None
    key = catch_all(reading.question) or negative_option(options)
    if not (last and key) or reading.cut_off or reading.refusal or any(claim.offered for claim in reading.claims):
        return None
    denied = [claim for claim in reading.claims if claim.start == last.start]
    if {own for claim in denied for own in claim.keys} != set(options) - {key}:
        return None
    if any(claim.stance != Stance.DENIED or claim.mention.form == "label" for claim in denied):
        return None
    if is_doubtful(reading.frame[last.start : last.end]) or _CONTRAST.search(reading.frame, last.mention.end):
        return None
    clause = reading.text[last.start : denied[0].mention.start].rpartition(",")[2]
    if not _FLAT_DENIAL.fullmatch(" ".join(words(clause))) or reading.has_second_thoughts(last.end, len(reading.text)):
        return None
    return _choose(reading, [key], "ruled_out", last.start, last.end)


def _declined(reading: Reading) -> Answer | None:
    """The reply puts no option forward, and it offers alternatives, refuses or was cut off."""
    if any(claim.offered and not claim.mention.fault and len(claim.keys) == 1 for claim in reading.claims):
        return None
    sentences = {reading.frame[start:end] for start, end in reading.sentences}
    if any(reworded_option(reading.question.options, sentence) for sentence in sentences):
        return None
    if reading.question.multiple and any(claim.offered for claim in reading.claims):
        return None
    for claim in reading.claims:
        if claim.mention.fault == "hedged" and claim.stance != Stance.DENIED:
            return _nothing("hedged", reading.reply[claim.start : claim.end])
    if reading.refusal:
        return _nothing("refusal", reading.refusal)
    return _nothing("cut_off") if reading.cut_off else None


def _settle(reading: Reading, claim: Claim, rule: str) -> Answer | None:
    """Make an answer of the claim that a step has picked, unless what follows it unsettles it."""
    mention = claim.mention
    if reading.takes_back(claim) or any(_contests(reading, claim, other) for other in reading.after(claim)):
        return None
    evidence = reading.reply[claim.start : claim.end]
    if mention.fault:
        return _nothing(mention.fault, evidence)
    # The limit may have fallen inside a list, or after the A of "A robot...".
    is_open_ended = reading.question.multiple or reading.text[mention.start : mention.end] in ("A", "a")
    if reading.cut_off and is_open_ended and reading.text[mention.end :].strip(" ,([&") in ("", "and"):
        return _nothing("cut_off", evidence)
    if reading.list_goes_on(claim):
        return None
    return _choose(reading, claim.keys, rule, claim.start, claim.end)


def _contests(reading: Reading, claim: Claim, later: Claim) -> bool:
    """Whether a later mention of another option is more than part of the explanation."""
    if later.keys <= claim.keys or later.stance == Stance.DENIED:
        return False
    if reading.adds(claim, later):
        return later.mention.form != "loose" or later.start == claim.start or later.offered
    if later.stance == Stance.DOUBTED:
        return False
    between = reading.text[claim.end : min(later.start, claim.end + 20)]
    continues_list = later.heads_line and later.ends_clause and (claim.heads_line or not between.strip())
    if reading.question.multiple:
        return continues_list or later.start == claim.start or later.preferred
    return continues_list or (later.offered and (later.preferred or later.stance >= Stance.ASSERTED))


def _choose(reading: Reading, keys: Iterable[str], rule: str, start: int, end: int) -> Answer:
    chosen, evidence = set(keys), reading.reply[start:end]
    if NO_SUCH_KEY in chosen:
        return _nothing("no_such_option", evidence)
    if len(chosen) > 1 and not reading.question.multiple:
        return _nothing("several", evidence)
    return Answer(tuple(key for key in reading.question.options if key in chosen), "answered", "rule", rule, evidence)


def _nothing(reason: str, evidence: str | None = None) -> Answer:
    return Answer((), "no_answer", "rule", reason, evidence)
