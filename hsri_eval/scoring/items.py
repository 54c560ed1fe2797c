"""Runs that have the same items share one copy of them in memory, which is read and checked once."""

from collections.abc import Iterable
from weakref import WeakValueDictionary

from hsri_eval.records import Item, Prompt
from hsri_eval.store.folder import RunFolder


class Items(list[Item]):
    """A plain list cannot be the target of a weak reference, and a subclass can."""


_LOADED: WeakValueDictionary[str, Items] = WeakValueDictionary()
_CHECKED: WeakValueDictionary[tuple[str, str], Items] = WeakValueDictionary()


def shared_items(digest: str, pairs: Iterable[tuple[Item, Prompt]]) -> Items:
    """The items without their prompts, which differ between runs and are too large to keep."""
    known, items = _LOADED.get(digest, Items()), Items()
    for place, (item, _) in enumerate(pairs):
        # The digest leaves out `meta`.
        items.append(known[place] if place < len(known) and known[place] == item else item)
    if items == known:
        return known
    _LOADED[digest] = items
    return items


def saved_items(folder: RunFolder, digest: str) -> Items:
    """The folder's items, which must have this digest."""
    key = digest, folder.items_fingerprint()
    if (items := _CHECKED.get(key)) is None:
        items = shared_items(digest, folder.each_item())
        folder.verify(items)
        _CHECKED[key] = items
    return items
