"""Runs that have the same items share one copy of them in memory, which is read and checked once."""

from collections import Counter
from collections.abc import Iterable
from functools import cached_property
from operator import attrgetter
from typing import Any
from weakref import WeakValueDictionary

from hsri_eval.records import Item, Prompt, grouped
from hsri_eval.scorers.choice.rotation import meanings
from hsri_eval.store.folder import RunFolder


def content(item: Item) -> dict[str, Any]:
    """What must be equal for two items to pair. It omits the options' order, so a rotated run pairs with its source."""
    return {
        "task": item.task,
        "clip": item.clip,
        "question": item.question,
        "options": sorted(meanings(item, tuple(item.options))),
        "gold": sorted(meanings(item, item.gold)) or item.target,
    }


class Items(list[Item]):
    """A run's items, and what is worked out once to compare them with other runs' items."""

    @cached_property
    def _by_task(self) -> dict[str, list[Item]]:
        return grouped(self, attrgetter("task"))

    @cached_property
    def ids_by_task(self) -> dict[str, set[str]]:
        return {task: {item.id for item in items} for task, items in self._by_task.items()}

    @cached_property
    def contents_by_task(self) -> dict[str, set[tuple[str, int]]]:
        """Each item's id, with a hash of its `content`."""
        return {task: {(item.id, hash(repr(content(item)))) for item in items} for task, items in self._by_task.items()}

    @cached_property
    def group_sizes(self) -> dict[str, Counter[str]]:
        """For each task, how many items each group has."""
        return {task: Counter(item.group for item in items) for task, items in self._by_task.items()}

    @cached_property
    def questions(self) -> frozenset[tuple[str, int]]:
        """Each item's id, with a hash of what it asks, its options in any order, and its right options."""
        return frozenset(
            (item.id, hash((item.ask, meanings(item, tuple(item.options)), meanings(item, item.gold)))) for item in self
        )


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
