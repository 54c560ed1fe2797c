"""Put an item's options in another order, without changing what any of them means."""

import re
from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache

from hsri_eval.records import Item

_OTHERS = r"(?:options|choices|answers|statements)"
_OF_THE_REST = re.compile(
    rf"\b(?:all|none|neither|both|either|any)(?: of)?(?: the)? (?:other |listed |given |previous )?{_OTHERS}\b|"
    r"^\W*(?:all|none|neither|both|either|any) of (?:these|those|them)\W*(?:(?:is|are) (?:correct|true)\W*)?$",
    re.IGNORECASE,
)
_BY_PLACE = re.compile(
    rf"\b(?:all|none|neither|both|either|any)(?: of)?(?: the)? (?:{_OTHERS} )?(?:above|below|preceding)"
    rf"(?: {_OTHERS}| is\b| are\b|\W*$)|^\W*(?:the )?above {_OTHERS}",
    re.IGNORECASE,
)
_JOINING = re.compile(
    r"both|neither|either|only|and|or|nor|not|but|of|same|as|options?|choices?|answers?|is|are|correct|true|right",
    re.IGNORECASE,
)
_WORD = re.compile(r"[^\W_]+")
Options = tuple[tuple[str, str], ...]


@lru_cache(4096)
def _references(options: Options) -> dict[str, set[str]]:
    """For each option such as "Both A and B", the keys that it names."""
    keys, found = {key for key, _ in options}, {}
    for key, text in options:
        words = _WORD.findall(text)
        named = {word for word in words if word in keys}
        joining = [word for word in words if word not in keys]
        # "1 and 2" is more often a pair of numbers than of options.
        is_plain = not key.isdigit() or re.search("option|choice|answer", text, re.IGNORECASE)
        if named and joining and is_plain and key not in named and all(map(_JOINING.fullmatch, joining)):
            found[key] = named
    # Where they would name each other, the letters stand for something in the question.
    return {} if any(named & found.keys() for named in found.values()) else found


def _rings(options: Options) -> list[list[str]]:
    """The keys among which options move. None passes an option that speaks of those above or below it."""
    rings: list[list[str]] = [[]]
    for key, text in options:
        if _BY_PLACE.search(text):
            rings.append([])
        elif key not in _references(options) and not _OF_THE_REST.search(text):
            rings[-1].append(key)
    return rings


def rotations(item: Item) -> int:
    """How many orders it takes for each option to have stood in each of its places."""
    return max(1, *map(len, _rings(tuple(item.options.items()))))


def rotated(item: Item, steps: int = 1) -> Item:
    """Move each option so many places down. A key that is a word, such as TRUE, moves with its option."""
    options = tuple(item.options.items())
    came_from = {key: key for key in item.options}
    for ring in _rings(options):
        came_from |= {key: ring[(place - steps) % len(ring)] for place, key in enumerate(ring)}
    if any(len(key) > 1 and not key.isdigit() for key in item.options):
        return replace(item, options={old: item.options[old] for old in came_from.values()})
    went_to = {old: key for key, old in came_from.items()}
    texts = {key: item.options[old] for key, old in came_from.items()}
    texts |= {key: _renamed(texts[key], went_to) for key in _references(options)}
    return replace(item, options=texts, gold=tuple(key for key, old in came_from.items() if old in item.gold))


def _renamed(text: str, names: Mapping[str, str]) -> str:
    return _WORD.sub(lambda word: names.get(word[0], word[0]), text)


def meanings(item: Item, keys: tuple[str, ...]) -> frozenset[str]:
    """The options behind some keys, in words that are the same in every order."""
    references = _references(tuple(item.options.items()))
    return frozenset(
        _renamed(item.options[key], item.options) if key in references else item.options[key] for key in keys
    )
