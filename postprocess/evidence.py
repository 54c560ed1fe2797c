"""The check on the LLM: a choice counts only if the words that it quotes are the reply's, and do make that choice."""

import re
from collections.abc import Set

from postprocess.mentions import NO_SUCH_KEY
from postprocess.reading import Claim, Reading, Stance, is_doubtful
from postprocess.rules import is_taken_back
from postprocess.wording import reworded_option, words

_PREFERS = re.compile(
    r"\b(?:best|better|correct|right|closest|most|fits?|appl(?:y|ies)|answer|choice|choose|pick|select|prefer|lean\w*|"
    r"money|bet|vote|verdict|wins?|go(?:es|ing)? with|settle\w*|leaves?|remains?|so|therefore|thus|hence|overall|"
    r"ultimately|on balance|in the end|i(?:'d| would))\b",
    re.I,
)
_DETERMINERS = {"no", "neither", "none", "some", "all", "both", "more", "less", "most", "other"}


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
    if reading.cut_off and not words(reading.text[end:]) and not reading.text[:end].rstrip().endswith((".", "!")):
        raise UnsupportedError("that sentence was cut off before its end")
    offered = [claim for claim in reading.claims if _puts_forward(reading, claim)]
    quoted = [claim for claim in offered if start <= claim.mention.start < end]
    if not quoted:
        _check_rewording(reading, keys, start, end)
        return
    if any(claim.mention.fault for claim in quoted) or is_taken_back(reading, quoted[-1]):
        raise UnsupportedError("the reply does not keep to that choice")
    if reading.question.multiple and keys == _keys(offered):
        if keys == set(reading.question.options) and len(offered) > 1:
            raise UnsupportedError("the reply goes through every option without choosing")
        if any(claim.mention.fault for claim in offered):
            raise UnsupportedError("the reply does not keep to that choice")
        return
    strongest = max(claim.stance for claim in quoted)
    if not reading.question.multiple and strongest >= Stance.CONCLUDED:
        quoted = [claim for claim in quoted if claim.stance == strongest]
    if keys != _keys(quoted) or NO_SUCH_KEY in keys:
        raise UnsupportedError("that sentence does not choose that answer")
    _check_rivals(reading, quoted, offered)


def _keys(claims: list[Claim]) -> set[str]:
    return {key for claim in claims for key in claim.mention.keys}


def _prefers(reading: Reading, claim: Claim) -> bool:
    """Whether the words around a mention speak of choosing."""
    around = max(claim.start, claim.mention.start - 80), min(claim.end, claim.mention.end + 80)
    return claim.stance >= Stance.CONCLUDED or bool(_PREFERS.search(reading.frame, *around))


def _puts_forward(reading: Reading, claim: Claim) -> bool:
    mention = claim.mention
    if claim.stance < Stance.NAMED:
        return False
    if mention.form == "label":
        return True
    if mention.form == "text":
        return claim.ends_clause or not reading.refusal
    written = reading.text[mention.start : mention.end].lower()
    if written in _DETERMINERS or written.isdigit() or len(written) == 1 or reading.refusal:
        is_step = claim.heads_line and bool(words(reading.text[mention.end : mention.end + 8]))
        return claim.ends_clause and not is_step and _prefers(reading, claim)
    return True


def _check_rivals(reading: Reading, quoted: list[Claim], offered: list[Claim]) -> None:
    """Where the reply puts several options forward, the quoted one must be the only one that it prefers."""
    keys = _keys(quoted)
    rivals = [claim for claim in offered if not claim.mention.keys <= keys]
    doubted = any(
        claim.stance == Stance.DOUBTED and claim.mention.form != "loose" and not claim.mention.keys <= keys
        for claim in reading.claims
    )
    if not rivals and not doubted:
        return
    own = max((claim.stance, _prefers(reading, claim)) for claim in quoted)
    if own < (Stance.NAMED, True) and not (quoted[0] is reading.claims[0] and quoted[0].heads_line and not rivals):
        raise UnsupportedError("the reply weighs several options, and that sentence does not choose among them")
    for rival in rivals:
        is_later = rival.mention.start > quoted[0].mention.start
        if (rival.stance, _prefers(reading, rival)) >= own or (
            is_later and (reading.question.multiple or _prefers(reading, rival))
        ):
            raise UnsupportedError("the reply puts another option forward just as firmly")


def _check_rewording(reading: Reading, keys: Set[str], start: int, end: int) -> None:
    options = reading.question.options
    sentence = reading.frame[start:end]
    if {reworded_option(options, sentence)} != keys or is_doubtful(sentence):
        raise UnsupportedError("that sentence does not choose that answer")
    reworded = {reworded_option(options, reading.frame[first:last]) for first, last in reading.sentences} - {None}
    named = [claim for claim in reading.claims if claim.mention.form != "loose"]
    if reworded != keys or any((claim.stance == Stance.DENIED) == (claim.mention.keys == keys) for claim in named):
        raise UnsupportedError("the reply does not keep to that choice")
