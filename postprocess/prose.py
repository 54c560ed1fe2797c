"""The one rule for prose.

A clause of the first or last sentence that concludes on an option ("so B", "this is a social error", "it involves A
and C", "by (B) interrupting") chooses it, if it has no word of denial or doubt and no later clause concludes otherwise.
"""

import re

from postprocess.markup import NEGATION, clause_before, rest_of_sentence, sentences, words
from postprocess.naming import CLAUSE_END, Namer, Naming

_CONCLUDES = re.compile(
    r"(?:\b(?:so|therefore|thus|hence|leaves|leaving|involves?|counts as|makes (?:it|this))|"
    r"\b(?:it|this|that|there|which|statement|claim|situation|scenario|behaviou?r|reason|attributes?|involved)"
    r"(?:'s| is| are| was| (?:has to|must|should) be))(?: therefore| \w+ly)?[ ,:]*$",
    re.I,
)
_DOUBT = re.compile(
    r"\?|\b(?:if|whether|unless|when|either|or|maybe|perhaps|possibly|might|may|could|would|tempt\w+|between|than|"
    r"except|although|though|despite|also|too|as well|wrong|incorrect|unlikely|less|least|out|eliminat\w+|exclud\w+|"
    r"avoid\w*|doubt|some|at first|initial\w*|example|means?|options|choices|other|far from|instead of)\b",
    re.I,
)
_ASIDE = re.compile(r",? (?:because|since|given|as|rather than|(?:but|and) not|not)\b")


def concluded(namer: Namer) -> Naming | None:
    text, spans = namer.text, sentences(namer.text)
    conclusions = [named for named in namer.everywhere(0, len(text)) if _concludes(namer, named)]
    if not conclusions:
        return None
    last = conclusions[-1]
    in_last_sentence = [named for named in conclusions if named.start >= spans[-1][0]]
    if in_last_sentence and not namer.question.multiple:
        rivals = [*in_last_sentence, *namer.everywhere(last.end, len(text))]
    elif in_last_sentence or (conclusions[0].start < spans[0][1] and not namer.question.multiple):
        rivals = conclusions
    else:
        rivals = list(namer.everywhere(0, len(text)))
    is_unrivalled = all(other.keys == last.keys or _is_denied(text, other) for other in rivals)
    return last if is_unrivalled else None


def _concludes(namer: Namer, named: Naming) -> bool:
    text = namer.text
    before = " ".join(clause_before(text, named.start).split())
    after = _ASIDE.split(rest_of_sentence(text, named.end), maxsplit=1)[0]
    is_question = text.startswith("?", named.end + len(after))
    is_label = bool(words(before)) and named.by_key and (named.marked or named.by_text)
    follows_so = not before and _CONCLUDES.search(text[max(0, named.start - 20) : named.start])
    if not (is_label or follows_so or _CONCLUDES.search(before)) or not CLAUSE_END.match(text, named.end):
        return False
    if NEGATION.search(before.rpartition(", which")[2]) or _DOUBT.search(before) or is_question:
        return False
    return not (NEGATION.search(after) or _DOUBT.search(after))


def _is_denied(text: str, named: Naming) -> bool:
    return bool(re.search(r"\b(?:not|rather than) +$", text[max(0, named.start - 20) : named.start]))
