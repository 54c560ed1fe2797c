"""Read from the words around a mention whether the reply chooses it, asserts it, doubts it or rules it out."""

import re
from enum import IntEnum
from functools import lru_cache


class Stance(IntEnum):
    """From ruled out to chosen."""

    DENIED = 0  # not (A)
    DOUBTED = 1  # it could be (A)
    NAMED = 2  # (A) is about timing
    ASSERTED = 3  # this is a social error
    CONCLUDED = 4  # so, (A)
    CHOSEN = 5  # the answer is (A)
    FILLED_IN = 6  # Answer: (A)


def _pattern(*alternatives: str) -> re.Pattern[str]:
    return re.compile("|".join(alternatives), re.I)


ADDS = re.compile(r"\b(?:also|too|as well|add\w*|equally|just as|alternatively|or)\b", re.I)
_TURN = _pattern(r";|\b(?:(?<!thing )but|(?<!if )so|therefore|thus|hence)\b")
_CLAUSE_BREAK = _pattern(_TURN.pattern, r"[,:]| - |\b(?:because|since|which|and(?= (?:it|this|the|i)\b))\b")
_AFTER_A_COLON = _pattern(r"\b(?:so|therefore|thus|hence)\b[^:]*: *\Z")
_DENIES_OPTIONS = _pattern(r"\b(?:wrong|incorrect|not|out|eliminate\w*|exclude\w*) *: *\Z")
# "isn't, I think, an error"; "Engagement (it doesn't notice) and Intention"; "No, false"
_ASIDE = _pattern(r"(?<=n't|not),[^,]{1,30},", r"\(\w+ [^()\0]*\)", r"\A\W*no,")

_DENIES_BEFORE = _pattern(
    r"n't|\b(?:not(?! only)|no(?! doubt)|never|neither|nor|cannot|nothing|nobody)\b",
    r"\b(?:without(?! (?:a )?doubt)|hardly)\b",
    r"\b(?:except|but|instead of|unlike|apart from|far from|short of|opposite of|as opposed to)\b",
    r"\bfree (?:of|from)\b|\bthan\b(?!.* (?:is|are|was)\b)|\bleav\w+ out\b",
    r"\b(?:lack|fail|eliminat|exclud|remov|reject|discard|dismiss|avoid|prevent|disagree)\w*|\brul\w+ out\b",
    r"\b(?:absence|little|incorrect|least|worst|weakest|unlikely|(?:i|we) doubt)\b",
    r"\b(?:wrong|false|mistake|unfair|stretch) (?:answer|option|choice|to|that)",
)
_DENIES_AFTER = _pattern(
    r"[:=?-] *(?:(?:no|false|n/a|none) *(?:[.,;(-]|$)|(?:not|absent|incorrect|wrong|irrelevant|unlikely)\b)",
    r"[:,-] (?:\w+ ){1,3}(?:does|did|do)(?: not|n't) (?:show|see|make|commit|display|demonstrate|exhibit|involve) "
    r"(?:this|that|one|any)(?: here)?\W*\Z|[:,-] there (?:is|was) none\b",
    r"\(not\b|[\u2717\u2718\u274c]",
    # In "Emotions: it doesn't notice her tears", what falls short is the robot and not the option.
    r"(?:[:,-] *(?:this|that|it|which) (?!(?:\w+ )?(?:(?:does|did)(?: not|n't)|fails? to) (?!appl|fit|match|seem|make|"
    r"hold|work|follow|describe|explain|capture|address|align|relate)))?(?:\w+ ){0,2}?(?:"
    r"(?:is|are|was|were|does|do|did|would|can|has|seems?)(?: ?not|n't|'t)(?! only)|fails?|"
    r"(?:plays?|has|have|makes?) (?:little|no)|"
    r"(?:is|are|was|seems?|be) (?:\w+ )?(?:wrong|incorrect|out|unlikely|irrelevant|absent|missing|lacking|false|less|"
    r"least|worst|too|ruled|excluded|eliminated|fine|implausible|absurd|unrelated))\b",
)
_SUPPOSES = _pattern(
    r"\b(?:if(?! (?:i|we) (?:had|have) to| i must| forced)|whether|unless|otherwise|suppose|assum\w+|depend\w*)\b",
    r"\b(?:at first|initial\w*|first (?:thought|guess|instinct|impression)|alternatively|on the one hand)\b",
    r"\A\W*(?:for\b[^,]{0,40}\bto (?:be|count|qualify)|to (?:answer|choose|pick|be|count|qualify))\b[^,]*\Z",
    r"\A\W*(?:\w+ing|to \w+) .{0,100}\bwould (?:be|have been)\b",
    r"\b(?:e\.g|for (?:example|instance)|example:|format|in the form)",
    r"\b(?:(?:\A\W*|(?:the|these|your|given|available|possible|answer) )(?<!of the )(?:options|choices)(?: are|:)|"
    r"defin(?:e|ition))",
)
_HEDGES = _pattern(
    r"\b(?:either|maybe|perhaps|possibly|potential\w*|might|may|could|can be)\b",
    r"\b(?:tempt\w+|between|such as|(?<!second )thought)\b",
    r"\b(?:unsure|unclear|hard to|difficult to|case (?:can be made )?for|consider(?:ing)? *$)",
    r"\b(?:possible|another|alternative) (?:answer|choice|option)",
    r"\b(?:some|others?|people|many) (?:\w+ )?(?:say|argue|think|choose|pick|answer)",
    r"\b(?:competitor|runner-up|second[ -]best|next[ -]best|(?:i|we) considered)\b",
)
_DOUBTS_AFTER = _pattern(
    r"[^.!?]*\?|,? *(?:only )?(?:if(?! pressed| forced| i had to| i must)|unless|or|maybe|perhaps)\b",
    r"(?:for (?:me|us|anyone) )?to (?:tell|say|know|determine|decide|answer|hold|apply)\b",
    r"(?:might|may|could|means|refers|occurs|is when|is defined|is (?:\w+ )?(?:possible|tempting)|requires)\b",
    r"(?:[:-] *(?:this|that|it) )?would (?:[^,;]{0,40}\bif|apply|require|mean|need)\b",
    r"would(?! (?:be|fit) (?:the |my )?(?:best|most|correct|right|answer|choice))\b",
)

_ADVERBS = r"(?:(?:\w+ly|most|therefore|thus|then|still|indeed|just|now|of course)[ ,]+){0,3}"
_IS = rf"{_ADVERBS}(?:is|are|(?:would|should|must|will|has to|seems to|appears to) be)\b"
_LEAD_IN = rf"[\s:=,(\[-]*{_ADVERBS}(?:(?:an?|the|option|choice|answer|both|that)[ :]+)?(?:\d[.)] )?[\s(\[-]*\Z"
_FILLS_IN = _pattern(
    rf"(?:\banswers?(?:\(s\))?|(?:^|\n)\W*(?:(?:my|final|best) )?"
    rf"(?:choice|option|selection|selected|verdict|label|classification|assistant))"
    rf" *(?:[:=\n]|- ){_LEAD_IN}",
    rf"(?:\A|[.!?\n]) *answer +\Z|\u7b54\u6848[\u662f\u4e3a:]{_LEAD_IN}",  # Qwen's "the answer is"
)
_CHOOSES_BEFORE = _pattern(
    r"\b(?:answers?|the (?:reason|rationale|correction)|"
    r"(?:my|correct|right|best|final|closest|most \w+) (?:option|choice|ending|response|guess|fit|"
    r"match|one|explanation|continuation|statement|reason|verdict|attribute)s?)"
    rf"(?: (?:to|for|here|in|among|from)\b[^.\n:]{{0,60}}?)?,? *(?:{_IS}|:){_LEAD_IN}",
    rf"\b(?:i|we)(?:'d|'ll|'m| would| will| must| am| have to| have)? +{_ADVERBS}(?:choose|chose|chosen|select|"
    rf"selected|pick|answer|say|guess|go(?:ing)? (?:with|for)|opt for|vote for)\b{_LEAD_IN}",
)
_CHOOSES_AFTER = _pattern(
    rf"{_IS} {_ADVERBS}(?:(?:the|my) (?:\w+ )?(?:answer|choice)|(?:the )?(?:correct|right|best)|"
    r"the most (?:likely|plausible|appropriate|accurate|fitting|suitable))\b",
    r"is the (?:reason|rationale|correction)\W*\Z",
    r"(?:fits|matches) best\b|best (?:fits|describes|matches)\b|comes closest\b|seems (?:the )?(?:best|most)\b",
)
_CONCLUDES = _pattern(
    r"\b(?:so|therefore|thus|hence|overall|in conclusion|leaves|leaving|on second thoughts?|i meant?)"
    rf"(?:,? it(?:'s| is))?{_LEAD_IN}",
    rf"\b(?:(?:which|that|this) (?:makes (?:it|this|the \w+)|corresponds to|is option)|making (?:it|this)|"
    rf"points? to|leaves (?:us|me) with|(?:has to|must) (?:be|have been)){_LEAD_IN}",
    rf"(?:\A\W*|, )(?:so|therefore|thus|hence|overall|in (?:conclusion|summary|short))\b[^;]{{0,80}}?"
    rf"(?:\b(?:is|was|are|be|said|as|shows|demonstrates|involves)|'s){_LEAD_IN}",
    rf"\b(?:is|are|was) (?:therefore|thus){_LEAD_IN}",
)
_ONLY_EXCEPTION = _pattern(
    rf"\b(?:none|nothing|no \w+|(?:can't|cannot) be anything)\b[^,;]{{0,60}}?\b(?:except|but|other than){_LEAD_IN}"
)
_RESTS = _pattern(r"[.!]*\Z|,? *(?:and both|because|since|as|rather than|here)\b")
_ASSERTS = _pattern(
    r"(?:\b(?:is|was|are|be|shows?|showed|demonstrat\w+|display\w*|exhibit\w*|commit\w*|makes?|made|involves?|"
    rf"represents?|constitutes?|counts as)|'s) (?:an? (?:clear )?(?:case|example|instance|sign) of )?{_LEAD_IN}"
)


@lru_cache(maxsize=4096)  # a model stuck in a loop repeats the same context many times
def stance(lead: str, before: str, after: str) -> Stance:
    """`before` and `after` are the rest of the mention's sentence; `lead` reaches back into earlier lines too."""
    filled_in = _FILLS_IN.search(lead)
    chosen = filled_in or _CHOOSES_BEFORE.search(lead)
    if _AFTER_A_COLON.search(before) and not chosen and not _DENIES_OPTIONS.search(before):
        before = ""  # What a colon introduces is not denied by a "not" in the reasons before it.
    elif not before.strip(" ([-") and (chosen or lead.rstrip(" \n([-").endswith(":")):
        # A line such as "The wrong answers are:" governs the line below it.
        before = re.split(r"[.!?]\s|\n", lead.rstrip(" \n([-"))[-1]
    clause = _CLAUSE_BREAK.split(_ASIDE.sub("", before).rstrip(" :,([-"))[-1]
    after = after.lstrip(" )")
    if _ONLY_EXCEPTION.search(before) and not after.strip(" .!"):
        return Stance.CONCLUDED
    if _DENIES_BEFORE.search(clause) or _DENIES_AFTER.match(after):
        return Stance.DENIED
    if _SUPPOSES.search(_TURN.split(before)[-1]) or _HEDGES.search(clause) or _DOUBTS_AFTER.match(after):
        return Stance.DOUBTED
    if chosen or _CHOOSES_AFTER.match(after):
        return Stance.FILLED_IN if filled_in else Stance.CHOSEN
    if _CONCLUDES.search(before) and _RESTS.match(after):
        return Stance.CONCLUDED
    return Stance.ASSERTED if _ASSERTS.search(before) else Stance.NAMED


def is_doubtful(sentence: str) -> bool:
    """Whether a sentence asks, supposes or hedges."""
    return "?" in sentence or bool(_SUPPOSES.search(sentence) or _HEDGES.search(sentence))
