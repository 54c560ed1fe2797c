"""The ways to write an option's text, and how close other words come to it."""

import re
from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache
from itertools import permutations, product

WORD = re.compile(r"[^\W_]+|&")
_OPPOSITES = ({"true", "false"}, {"possible", "impossible"})
_NEGATIONS = [
    "no",
    *map(
        " ".join,
        product(
            ("not", "isn't", "wasn't", "don't", "doesn't", "didn't"),
            ("", "make", "commit", "show", "see"),
            ("", "a", "an", "any"),
        ),
    ),
]
_NEGATIVE = re.compile(r"\b(?:not|no|never|without|cannot|fail\w*)\b|n't", re.I)
_FUNCTION_WORD = re.compile(
    r"an?|the|and|or|but|of|to|in|on|at|by|for|with|from|as|is|are|was|were|be|been|has|have|had|do|does|did|its?|"
    r"he|she|they|his|her|their|them|i|you|your|that|this|should|would|could|s|t|robot|user|agent"
)
_ENDING = re.compile(r"(?<=\w{3})(?:ing|ed|es|e|s|ly)$")

Words = tuple[str, ...]
Names = dict[Words, frozenset[str]]


def words(text: str) -> Words:
    """The text without case or punctuation."""
    return tuple("and" if word == "&" else word for word in WORD.findall(text.lower()))


def is_label(key: str) -> bool:
    """Whether a key is a mere letter or number, as against a word such as TRUE."""
    return key.isascii() and (key.isdigit() or (len(key) == 1 and key.isalpha()))


def full_names(options: Mapping[str, str]) -> Names:
    """Each phrase that names an option, with the keys it could mean: more than one where options read alike."""
    exact = [(text, key) for key, text in options.items() if not (is_label(key) and text == key)]
    exact += [(key, key) for key in options if not is_label(key)]
    derived = [(name, key) for key, text in options.items() for name in (*_variants(text), *_by_negation(key, options))]
    return _index(derived) | _index(exact)


def nicknames(options: Mapping[str, str]) -> Names:
    """The words that tell short options apart, such as 'error' for 'Social error'."""
    every_word = _index((word, key) for key, text in options.items() for word in words(text))
    short = {key for key, text in options.items() if len(words(text)) <= 4 and not _NEGATIVE.search(text)}
    return {name: keys for name, keys in every_word.items() if len(keys) == 1 and keys <= short and len(name[0]) >= 5}


def _index(named: Iterable[tuple[str, str]]) -> Names:
    names: Names = {}
    for text, key in named:
        if name := words(text):
            names[name] = names.get(name, frozenset()) | {key}
    return names


def _variants(text: str) -> list[str]:
    """'Emotions' is also 'Emotion', and 'Social Norms & Routines' also 'Social Norms' and 'Social Routines'."""
    left, _, right = text.partition("&")
    if len(words(left)) == 2 and len(words(right)) == 1:
        return [left, f"{words(left)[0]} {right}"]
    if len(words(text)) <= 2 and re.search(r"[a-z]{5}$", text):
        return [text[:-1] if text.endswith("s") else f"{text}s"]
    return []


def _by_negation(key: str, options: Mapping[str, str]) -> list[str]:
    """'Not possible' names IMPOSSIBLE, and 'did not make an error' names 'No error'."""
    if len(options) != 2:
        return []
    own = " ".join(words(options[key]))
    other = next(" ".join(words(text)) for other_key, text in options.items() if other_key != key)
    return [f"{negation} {other}" for negation in _NEGATIONS] if _negates(own, other) else []


def _negates(own: str, other: str) -> bool:
    return {own, other} in _OPPOSITES or bool(re.fullmatch(rf"(?:no|not|not an?) {other}", own))


def negative_option(options: Mapping[str, str]) -> str | None:
    """The key of 'No social error', where the only other option is 'Social error'."""
    for one, other in permutations(options) if len(options) == 2 else ():
        if words(options[one]) == ("no", *words(options[other])):
            return one
    return None


def yes_and_no(question: str, options: Mapping[str, str]) -> dict[str, str]:
    """The keys that 'yes' and 'no' stand for, where the question asks for one of two opposites and denies nothing."""
    asked = f" {' '.join(words(question))} "
    texts = {key: " ".join(words(text)) for key, text in options.items()}
    if len(texts) != 2 or _NEGATIVE.search(question):
        return {}
    for yes, no in permutations(texts):
        is_asked = f" {texts[yes]} " in asked and (f" {texts[no]} " not in asked or texts[yes] == "true")
        if is_asked and _negates(texts[no], texts[yes]):
            return {"yes": yes, "no": no}
    return {}


@lru_cache(maxsize=1024)
def _stems(text: str) -> frozenset[str]:
    return frozenset(_ENDING.sub("", word) for word in words(text) if not _FUNCTION_WORD.fullmatch(word))


def reworded_option(options: Mapping[str, str], sentence: str) -> str | None:
    """The one option that a sentence rewords: it has most of the words peculiar to it, and two at least.

    A single shared word is not enough, because a description of the scene shares one with some option by chance.
    """
    return _only(options, sentence, lambda shared, peculiar: shared > max(1, peculiar / 2))


def nearest_option(options: Mapping[str, str], sentence: str) -> str | None:
    """The one option of which a sentence has any peculiar word. That fits a paraphrase, but does not show one."""
    return _only(options, sentence, lambda shared, peculiar: shared > 0)


def _only(options: Mapping[str, str], sentence: str, enough: Callable[[int, int], bool]) -> str | None:
    said = _stems(_NEGATIVE.sub(" ", sentence))
    close = []
    for key, text in options.items():
        if _stems(text) & said:
            peculiar = _stems(text).difference(*(_stems(other) for name, other in options.items() if name != key))
            if enough(len(peculiar & said), len(peculiar)):
                close.append(key)
    if len(close) != 1 or bool(_NEGATIVE.search(sentence)) != bool(_NEGATIVE.search(options[close[0]])):
        return None
    return close[0]


def belongs_to_another(options: Mapping[str, str], key: str, caption: str) -> bool:
    """Whether the words after a key are a part or a rewording of another option, as in '(A) error'."""
    said = _stems(caption)
    owners = {owner for owner, text in options.items() if said <= _stems(text)}
    return key not in owners and (bool(owners) or reworded_option(options, caption) not in (None, key))
