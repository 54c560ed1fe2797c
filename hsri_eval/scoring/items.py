"""A run's items, held once however many runs of a sweep have them."""

from array import array
from collections.abc import Iterable
from weakref import WeakValueDictionary

from hsri_eval.records import Item, Prompt


class Items(list[Item]):
    """A list that others can refer to weakly."""


_LOADED: WeakValueDictionary[str, Items] = WeakValueDictionary()


def shared_items(digest: str, pairs: Iterable[tuple[Item, Prompt]]) -> tuple[Items, "array[int]"]:
    """The items, and the length of each one's prompt. Prompts differ between runs, and are too large to keep."""
    known = _LOADED.get(digest, Items())
    items, lengths = Items(), array("L")
    for place, (item, prompt) in enumerate(pairs):
        # The digest leaves out `meta`.
        items.append(known[place] if place < len(known) and known[place] == item else item)
        lengths.append(len(prompt.setting) + len(prompt.text))
    if items == known:
        return known, lengths
    _LOADED[digest] = items
    return items, lengths
