"""The check on the LLM: a choice counts only if the words that it quotes are the reply's, and do make that choice."""

from collections.abc import Set

from postprocess.reading import Claim, Reading
from postprocess.stance import ADDS, Stance, is_doubtful
from postprocess.wording import nearest_option, reworded_option, words

_NOT_CHOSEN = "that sentence does not choose that answer"
_NOT_KEPT = "the reply does not keep to that choice"


class UnsupportedError(ValueError):
    """The reply does not bear out what the LLM says of it. The message goes back to the LLM."""


def locate(reading: Reading, quote: str) -> tuple[int, int]:
    """The span of the whole sentences that hold the quote, so that no 'not' can be left outside it.

    Case, punctuation and markup may differ. Of several places, a sentence that is the quote wins, then the last.
    """
    wanted = f" {' '.join(words(quote))} "
    prose, places = " ", []
    for start, end in reading.sentences:
        if said := " ".join(words(reading.text[start:end])):
            places.append((len(prose), len(prose) + len(said), start, end))
            prose += f"{said} "
    at = prose.rfind(wanted) if wanted.strip() else -1
    if at < 0:
        raise UnsupportedError("the evidence is not in the reply: copy one of its sentences")
    whole = [(start, end) for first, last, start, end in places if prose[first:last] == wanted[1:-1]]
    touched = [(start, end) for first, last, start, end in places if first < at + len(wanted) and last > at]
    return whole[-1] if whole else (touched[0][0], touched[-1][1])


def check_choice(reading: Reading, keys: Set[str], start: int, end: int) -> None:
    """Raise unless the sentences from `start` to `end` choose `keys`, and the rest of the reply lets that stand."""
    if reading.cut_off and not words(reading.text[end:]) and not reading.text[:end].endswith((".", "!")):
        raise UnsupportedError("that sentence was cut off before its end")
    named = [
        claim
        for claim in reading.claims
        if claim.offered or (claim.stance >= Stance.NAMED and claim.mention.form != "loose")
    ]
    quoted = [claim for claim in named if start <= claim.mention.start < end]
    if not any(claim.offered for claim in quoted):
        _check_rewording(reading, keys, start, end)
    elif any(claim.mention.fault for claim in quoted) or reading.takes_back(quoted[-1]):
        raise UnsupportedError(_NOT_KEPT)
    elif reading.list_goes_on(quoted[-1]):
        raise UnsupportedError("the reply's list goes on with something that is no option")
    elif reading.question.multiple and keys == _keys(named):
        _check_scattered_list(reading, named)
    else:
        strongest = max(claim.stance for claim in quoted)
        if strongest >= Stance.CONCLUDED and not reading.question.multiple:
            quoted = [claim for claim in quoted if claim.stance == strongest]
        if keys != _keys(quoted):
            raise UnsupportedError(_NOT_CHOSEN)
        _check_rivals(reading, quoted, named)


def check_quote(reading: Reading, keys: Set[str], start: int, end: int) -> None:
    """The check on a trusted LLM, which is left to weigh the options that a reply discusses.

    The quote must still speak for the choice, and the reply must not go on to state, add or take back one.
    """
    spoken_for = [c for c in reading.claims if c.stance >= Stance.NAMED and c.keys <= keys and not c.mention.fault]
    quoted = [claim for claim in spoken_for if start <= claim.mention.start < end]
    if not quoted:
        sentence = reading.frame[start:end]
        names_any = any(start <= c.mention.start < end and c.mention.form != "loose" for c in reading.claims)
        if names_any or is_doubtful(sentence) or {nearest_option(reading.question.options, sentence)} != keys:
            raise UnsupportedError(_NOT_CHOSEN)
    elif _keys(spoken_for) != keys:
        raise UnsupportedError("the reply does not speak for all of those options")
    if reading.cut_off and (reading.question.multiple or not any(claim.stance > Stance.NAMED for claim in quoted)):
        raise UnsupportedError("the reply was cut off while it was still weighing the options")
    others = [claim for claim in reading.claims if not claim.keys <= keys and claim.stance != Stance.DENIED]
    if any(other.stance >= Stance.CHOSEN and other.mention.start >= start for other in others):
        raise UnsupportedError("the reply states another answer")
    if quoted and any(o.start == quoted[-1].start and reading.adds(quoted[-1], o) for o in others):
        raise UnsupportedError("the reply puts another option forward just as firmly")
    if reading.takes_back(quoted[-1]) if quoted else reading.has_second_thoughts(end, len(reading.frame)):
        raise UnsupportedError(_NOT_KEPT)


def _keys(claims: list[Claim]) -> set[str]:
    return {key for claim in claims for key in claim.keys}


def _check_scattered_list(reading: Reading, named: list[Claim]) -> None:
    """The choice is every option that the reply speaks for, wherever it does."""
    doubted = _keys([claim for claim in reading.claims if claim.stance == Stance.DOUBTED]) - _keys(named)
    if reading.cut_off or doubted or any(claim.mention.fault for claim in named):
        raise UnsupportedError("the reply's list is unfinished or unclear")
    if _keys(named) == set(reading.question.options) and not all(claim.preferred for claim in named):
        raise UnsupportedError("the reply goes through every option without choosing")


def _check_rivals(reading: Reading, quoted: list[Claim], named: list[Claim]) -> None:
    """Where the reply weighs several options, the quoted one must be the one that it favours most, and last."""
    keys, first = _keys(quoted), quoted[0]
    fresh_start = max((place for place in reading.second_thoughts if place < first.mention.start), default=0)
    rivals = [claim for claim in named if not claim.keys <= keys and claim.mention.start >= fresh_start]
    doubts = [
        claim
        for claim in reading.claims
        if claim.stance == Stance.DOUBTED and claim.mention.form != "loose" and not claim.keys <= keys
    ]
    last_sentence = reading.sentences[-1][0]
    own = max((claim.stance, claim.preferred) for claim in quoted)
    # A reply that was cut off may have been about to weigh the others.
    if _sums_up(reading, quoted[-1], rivals):
        return
    if (rivals or doubts or reading.cut_off) and own < (Stance.NAMED, True):
        raise UnsupportedError("the reply weighs several options, and that sentence does not choose among them")
    if doubts and doubts[-1].mention.start > first.mention.start and doubts[-1].start in (first.start, last_sentence):
        wavers = reading.adds(first, doubts[-1]) or "?" in reading.frame[doubts[-1].start : doubts[-1].end]
        if wavers or own[0] < Stance.ASSERTED or reading.question.multiple:
            raise UnsupportedError(_NOT_KEPT)
    for rival in rivals:
        is_firm = (rival.preferred and rival.stance >= min(own[0], Stance.CONCLUDED)) or reading.adds(first, rival)
        has_last_word = rival.mention.start > first.mention.start and (
            is_firm or reading.question.multiple or reading.cut_off
        )
        if has_last_word or (rival.stance, rival.preferred) >= own:
            raise UnsupportedError("the reply puts another option forward just as firmly")


def _sums_up(reading: Reading, claim: Claim, rivals: list[Claim]) -> bool:
    """Whether the reply, having only discussed other options, closes on this one in a sentence that is no list's."""
    return (
        claim is reading.claims[-1]
        and claim.mention.form != "loose"
        and (claim.mention.form == "label" or all(rival.heads_line or rival.keys == claim.keys for rival in rivals))
        and not (reading.cut_off or reading.question.multiple or claim.heads_line or claim.start == claim.mention.start)
        and claim.ends_clause
        and all(rival.stance < Stance.CONCLUDED and rival.end <= claim.start for rival in rivals)
        and not ADDS.search(reading.frame, claim.start, claim.end)
    )


def _check_rewording(reading: Reading, keys: Set[str], start: int, end: int) -> None:
    options = reading.question.options
    sentence = reading.frame[start:end]
    if {reworded_option(options, sentence)} != keys or is_doubtful(sentence):
        raise UnsupportedError(_NOT_CHOSEN)
    reworded = {reworded_option(options, reading.frame[first:last]) for first, last in reading.sentences} - {None}
    named = [claim for claim in reading.claims if claim.mention.form != "loose"]
    contradicted = any((claim.stance == Stance.DENIED) == (claim.keys == keys) for claim in named)
    if reworded != keys or contradicted or reading.has_second_thoughts(end, len(reading.frame)):
        raise UnsupportedError(_NOT_KEPT)
