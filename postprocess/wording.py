"""The ways to write an option's text, and how close other words come to it."""

import re
from collections.abc import Mapping

_WORD = re.compile(r"[^\W_]+|&")
_OPPOSITES = ({"true", "false"}, {"possible", "impossible"})
_NEGATIONS = ("no", "not", "not a", "not an", "isn t", "isn t a", "isn t an", "wasn t", "wasn t a", "wasn t an")
_NEGATIVE = re.compile(r"\b(?:not|no|never|without|cannot|fail\w*)\b|n't", re.I)
_FUNCTION_WORD = re.compile(
    r"an?|the|and|or|but|of|to|in|on|at|by|for|with|from|as|is|are|was|were|be|been|has|have|had|do|does|did|its?|"
    r"he|she|they|his|her|their|them|i|you|your|that|this|should|would|could|s|t|robot|user|agent"
)
_ENDING = re.compile(r"(?<=\w{3})(?:ing|ed|es|e|s|ly)$")

Words = tuple[str, ...]


def words(text: str) -> Words:
    """The text without case or punctuation."""
    return tuple("and" if word == "&" else word for word in _WORD.findall(text.lower()))


def is_label(key: str) -> bool:
    """Whether a key is a mere letter or number, as against a word such as TRUE."""
    return key.isascii() and (key.isdigit() or (len(key) == 1 and key.isalpha()))


def phrases(options: Mapping[str, str]) -> dict[Words, frozenset[str]]:
    """Each phrase that names an option, with the keys it could mean: more than one where options read alike."""
    exact: dict[Words, frozenset[str]] = {}
    for key, text in options.items():
        for name in (text,) if is_label(key) else (text, key):
            if words(name) and not (is_label(key) and name == key):
                exact[words(name)] = exact.get(words(name), frozenset()) | {key}
    derived: dict[Words, frozenset[str]] = {}
    for key, text in options.items():
        for name in (*_short_names(text), *_negated_opposite(key, options)):
            derived[words(name)] = derived.get(words(name), frozenset()) | {key}
    return derived | exact


def _short_names(text: str) -> list[str]:
    """'Social Norms & Routines' also goes by 'Social Norms' and 'Social Routines'."""
    left, _, right = text.partition("&")
    if len(words(left)) != 2 or len(words(right)) != 1:
        return []
    return [left, f"{words(left)[0]} {right}"]


def _negated_opposite(key: str, options: Mapping[str, str]) -> list[str]:
    """'Not possible' names IMPOSSIBLE, and 'not an error' names 'No error'."""
    if len(options) != 2:
        return []
    own = " ".join(words(options[key]))
    other = next(" ".join(words(text)) for other_key, text in options.items() if other_key != key)
    if {own, other} in _OPPOSITES or own in (f"{negation} {other}" for negation in _NEGATIONS):
        return [f"{negation} {other}" for negation in _NEGATIONS]
    return []


def _stems(text: str) -> set[str]:
    return {_ENDING.sub("", word) for word in words(text) if not _FUNCTION_WORD.fullmatch(word)}


def reworded_option(options: Mapping[str, str], sentence: str) -> str | None:
    """The one option that a sentence rewords: it has two or more, and at least half, of the words peculiar to it.

    A single shared word is not enough, because a description of the scene shares one with some option by chance.
    """
    said = _stems(sentence)
    stems = {key: _stems(text) for key, text in options.items()}
    close = []
    for key, own in stems.items():
        peculiar = own.difference(*(other for other_key, other in stems.items() if other_key != key))
        if len(peculiar & said) >= max(2, len(peculiar) / 2):
            close.append(key)
    if len(close) != 1 or bool(_NEGATIVE.search(sentence)) != bool(_NEGATIVE.search(options[close[0]])):
        return None
    return close[0]


def belongs_to_another(options: Mapping[str, str], key: str, caption: str) -> bool:
    """Whether the words after a key are a part or a rewording of another option, as in '(A) error'."""
    said = set(words(caption)) - {"a", "an", "the"}
    owners = {owner for owner, text in options.items() if said <= set(words(text))}
    return key not in owners and (bool(owners) or reworded_option(options, caption) not in (None, key))
