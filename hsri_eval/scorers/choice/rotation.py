"""Put an item's options in another order, without changing what any of them means.

A run folder holds an item's first order alone, and its later rounds are rebuilt here. So a later release may stop
rotating an item, but must never rotate it differently: saved replies would be scored against options they never saw.
"""

import re
from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache

from hsri_eval.records import Item
from hsri_eval.scorers.choice import cross_references as xrefs

ROTATED = "rotated"
"""In an item's `meta`, whether the `rotated` control has moved its options. None if its gold is in doubt."""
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
        if not (first := _WORD.search(text)) or not (first[0] in keys or _JOINING.fullmatch(first[0])):
            continue  # The first word rules out nearly every option.
        words = _WORD.findall(text)
        named = {word for word in words if word in keys}
        joining = [word for word in words if word not in keys]
        # "1 and 2" is more often a pair of numbers than of options.
        means_keys = not key.isdigit() or re.search("option|choice|answer", text, re.IGNORECASE)
        if named and joining and means_keys and key not in named and all(map(_JOINING.fullmatch, joining)):
            found[key] = named
    # If such options would name each other, the letters stand for something in the question.
    return {} if any(named & found.keys() for named in found.values()) else found


def _keeps_its_place(text: str) -> bool:
    return bool(_BY_PLACE.search(text) or _OF_THE_REST.search(text))


def _cycles(options: Options) -> list[list[str]]:
    """The groups of keys within which options move. No option moves past one such as "None of the above"."""
    cycles: list[list[str]] = [[]]
    for key, text in options:
        if _BY_PLACE.search(text):
            cycles.append([])
        elif key not in _references(options) and not _OF_THE_REST.search(text):
            cycles[-1].append(key)
    return cycles


def may_change_meaning(item: Item) -> bool:
    """Whether the item may refer to its options in a way that we cannot rewrite exactly."""
    # Without a transcript a run folder may not keep `ask`, and a saved item must rotate as it did when it was asked.
    return _may_change_meaning(item.ask if item.transcript else item.question, tuple(item.options.items()))


@lru_cache(1 << 16)  # Every count of a run's rounds asks this of each item.
def _may_change_meaning(question: str, options: Options) -> bool:
    question = xrefs.in_plain_letters(question)
    texts = {key: xrefs.in_plain_letters(text) for key, text in options}
    kept = [key for key, text in options if _keeps_its_place(text)]
    for place, (key, text) in enumerate(texts.items()):
        is_doubtful = _is_partial(text.lower(), place, len(texts)) if key in kept else xrefs.may_speak_of_others(text)
        if is_doubtful or (xrefs.names_a_place(text) and key not in _references(options)):
            return True
    return not _has_words_as_keys(texts) and _may_name_keys(question, texts, kept, _references(options))


def _is_partial(text: str, place: int, count: int) -> bool:
    """Whether an option that keeps its place may mean only some of the options that move around it."""
    if re.search(r"\b(?:both|neither|either)\b", text) and _BY_PLACE.search(text) and place != 2:
        return True
    return bool(re.search(r"\b(?:except|but)\b", text)) or ("previous" in text and place < count - 1)


def _may_name_keys(question: str, texts: Mapping[str, str], kept: list[str], rewritten: Mapping[str, set[str]]) -> bool:
    keys = {key.upper() for key in texts}
    lists = [xrefs.bare_list(text) for key, text in texts.items() if key not in kept]
    parts, labels = {part for listed in lists for part in listed}, xrefs.labels(question, keys)
    is_repeated = sum(text in question for text in texts.values()) > 1
    # The question may list events under letters, for the options to put in order.
    lists_things = all(lists) and parts <= labels and not is_repeated
    if (len(labels) > 1 and not lists_things) or xrefs.directs_to_a_key(question, keys):
        return True
    if all(lists) and (parts <= keys | set("ABCDEFGH") or all(map(str.isdigit, parts))):
        # No option has words to which another could refer. But a lone "B" under the key A would mislead.
        return bool(rewritten) or any(len(listed) == 1 and listed[0] in keys for listed in lists)
    in_question, places = xrefs.letters_named(question, keys), {str(n + 1) for n in range(len(keys))}
    for key, text in texts.items():
        named, listed = xrefs.letters_named(text, keys), xrefs.bare_list(text)
        if key in rewritten:
            if rewritten[key] & in_question or named - rewritten[key]:
                return True
        # The question may call someone by a letter, as in "What does C pick up?".
        elif len(named) == 1 and named <= in_question and not (listed or xrefs.speaks_of_answers(text) or rewritten):
            continue
        elif named or (len(listed) > 1 and set(listed) <= places) or any(f"({key})" in text for key in keys):
            return True
    return False


def _has_words_as_keys(options: Mapping[str, str]) -> bool:
    return any(len(key) > 1 and not key.isdigit() for key in options)


def rotations(item: Item) -> int:
    """How many orders it takes for each option to have stood in each of its places. 1 means no rotation."""
    return 1 if may_change_meaning(item) else max(1, *map(len, _cycles(tuple(item.options.items()))))


def rotated(item: Item, steps: int = 1) -> Item:
    """Move each option `steps` places down. A key that is a word, such as TRUE, moves with its option."""
    if may_change_meaning(item):
        return item
    options = tuple(item.options.items())
    came_from = {key: key for key in item.options}
    for cycle in _cycles(options):
        came_from |= {key: cycle[(place - steps) % len(cycle)] for place, key in enumerate(cycle)}
    if _has_words_as_keys(item.options):
        return replace(item, options={old: item.options[old] for old in came_from.values()})
    went_to = {old: key for key, old in came_from.items()}
    texts = {key: item.options[old] for key, old in came_from.items()}
    texts |= {key: _renamed(texts[key], went_to) for key in _references(options)}
    return replace(item, options=texts, gold=tuple(key for key, old in came_from.items() if old in item.gold))


def under_control(item: Item) -> Item:
    """The item as the `rotated` control asks it."""
    return replace(rotated(item), meta={**item.meta, ROTATED: rotations(item) > 1})


def is_rotated(item: Item) -> bool:
    """Whether the `rotated` control moved this item's options safely. Only such items enter a paired difference."""
    return bool(item.meta[ROTATED])


def _renamed(text: str, names: Mapping[str, str]) -> str:
    return _WORD.sub(lambda word: names.get(word[0], word[0]), text)


def option_meanings(item: Item) -> Mapping[str, str]:
    """The options' texts by key, written so that they are the same in every rotation."""
    references = _references(tuple(item.options.items()))
    renamed = {key: _renamed(item.options[key], item.options) for key in references}
    return {**item.options, **renamed} if renamed else item.options


def meanings(item: Item, keys: tuple[str, ...]) -> frozenset[str]:
    return frozenset(map(option_meanings(item).__getitem__, keys))
