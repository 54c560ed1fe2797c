"""Read one value from each of many outcomes. A run's scores need the same values for every task and breakdown."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import cached_property
from operator import attrgetter
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from hsri_eval.records import Item, Outcome

T = TypeVar("T")
ITEM: Callable[[Outcome], Item] = attrgetter("item")
ID: Callable[[Outcome], str] = attrgetter("item.id")
TASK: Callable[[Outcome], str] = attrgetter("item.task")
CLUSTER: Callable[[Outcome], str] = attrgetter("item.cluster")
_OF_ITEMS = (ITEM, ID, TASK, CLUSTER)
Labelling = Callable[[Sequence[Item]], Sequence[str] | None]


class Column(list[T]):
    """Values that are shared, and so must not be changed."""

    @cached_property
    def distinct(self) -> list[T]:
        return list(dict.fromkeys(self))

    @cached_property
    def codes(self) -> NDArray[np.intp]:
        """Each value's place in `distinct`."""
        numbers = {value: number for number, value in enumerate(self.distinct)}
        return np.fromiter(map(numbers.__getitem__, self), np.intp, len(self))

    @cached_property
    def floats(self) -> NDArray[np.float64]:
        return np.array(self, np.float64)


class _SharedColumn(Column[T]):
    """Some rows of a column that has been read, whose codes and floats are worked out once for all its rows."""

    def __init__(self, whole: Column[T], values: NDArray[np.object_], rows: NDArray[np.intp]) -> None:
        super().__init__(values[rows].tolist())
        self._whole, self._rows = whole, rows

    @cached_property
    def _in_order_of_coming(self) -> NDArray[np.intp]:
        first = np.full(len(self._whole.distinct), len(self))
        np.minimum.at(first, self._whole.codes[self._rows], np.arange(len(self)))
        return np.argsort(first)[: np.count_nonzero(first < len(self))]

    @cached_property
    def distinct(self) -> list[T]:
        return [self._whole.distinct[code] for code in self._in_order_of_coming]

    @cached_property
    def codes(self) -> NDArray[np.intp]:
        numbers = np.zeros(len(self._whole.distinct), np.intp)
        numbers[self._in_order_of_coming] = np.arange(len(self._in_order_of_coming))
        return numbers[self._whole.codes[self._rows]]

    @cached_property
    def floats(self) -> NDArray[np.float64]:
        return self._whole.floats[self._rows]


def as_column(values: Iterable[T]) -> Column[T]:
    return values if isinstance(values, Column) else Column(values)


class Selection(tuple[Outcome, ...]):
    """Outcomes that remember their columns. A `part` takes its values from any column that its whole has read."""

    def __init__(self, outcomes: Iterable[Outcome]) -> None:
        self._whole: Selection | None = None
        self._rows: NDArray[np.intp] = np.empty(0, np.intp)
        self._columns: dict[Hashable, Any] = {}
        self._of_items: dict[Hashable, Any] = {}
        self._arrays: dict[Hashable, NDArray[np.object_]] = {}
        self._changed: dict[Hashable, Selection] = {}

    def _array(self, read: Callable[[Outcome], Any] | None) -> NDArray[np.object_]:
        if read not in self._arrays:
            self._arrays[read] = np.fromiter(self.column(read) if read else self, object, len(self))
        return self._arrays[read]

    def _has_read(self, read: Hashable) -> bool:
        return read in self._columns or (self._whole is not None and self._whole._has_read(read))

    def part(self, rows: NDArray[np.intp]) -> "Selection":
        part = Selection(self._array(None)[rows].tolist())
        part._whole, part._rows = self, rows
        return part

    def changed(self, change: Callable[[Outcome], Outcome]) -> "Selection":
        """`change` must keep each outcome's item."""
        if change not in self._changed:
            whole = self._whole
            changed = whole.changed(change).part(self._rows) if whole else Selection(map(change, self))
            self._changed[change], changed._of_items = changed, self._of_items
        return self._changed[change]

    def column(self, read: Callable[[Outcome], T]) -> Column[T]:
        known = self._of_items if read in _OF_ITEMS else self._columns
        if read not in known:
            # A metric that the whole has not read may not apply to its other outcomes.
            if self._whole and (read in _OF_ITEMS or self._whole._has_read(read)):
                known[read] = _SharedColumn(self._whole.column(read), self._whole._array(read), self._rows)
            else:
                known[read] = Column(map(read, self))
        values: Column[T] = known[read]
        return values

    def labels(self, label: Labelling) -> Column[str] | None:
        if label not in self._of_items:
            self._of_items[label] = _labels(self, label)
        labels: Column[str] | None = self._of_items[label]
        return labels


def column(outcomes: Sequence[Outcome], read: Callable[[Outcome], T]) -> Column[T]:
    """`read` must depend on the outcome alone."""
    return outcomes.column(read) if isinstance(outcomes, Selection) else Column(map(read, outcomes))


def _labels(outcomes: Sequence[Outcome], label: Labelling) -> Column[str] | None:
    labels, tasks = label(list(column(outcomes, ITEM))), column(outcomes, TASK)
    return None if labels is None else tasks if labels == tasks else Column(labels)


def labels_of(outcomes: Sequence[Outcome], label: Labelling) -> Column[str] | None:
    """What a function of all the items, such as a benchmark's `strata`, gives for these outcomes."""
    return outcomes.labels(label) if isinstance(outcomes, Selection) else _labels(outcomes, label)
