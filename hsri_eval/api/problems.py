"""The small interface: one benchmark, and any function from prompt to reply."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

from hsri_eval.api.preflight import load_items
from hsri_eval.api.running import aevaluate, evaluate
from hsri_eval.benchmarks.base import open_benchmark
from hsri_eval.models.function import ReplyFunction
from hsri_eval.records import Item
from hsri_eval.scoring.run import Run
from hsri_eval.spec.flat import as_settings, parse


class Problems:
    """One benchmark, ready to load or to evaluate a function on. `get_benchmark` makes it."""

    def __init__(self, name: str, settings: Mapping[str, Any]) -> None:
        self.name = name
        self._settings = dict(settings)
        benchmark = open_benchmark(as_settings(parse(self._settings | {"benchmark": name})))
        self.description: str = benchmark.description
        # A function is given text alone.
        self._for_functions: dict[str, Any] = {"frames": 0} if benchmark.has_footage else {}

    @cached_property
    def _items(self) -> list[Item]:
        return load_items(self.name, **self._settings)

    @property
    def total(self) -> int:
        return len(self._items)

    def load(self, first: int | None = None) -> list[Item]:
        """All the items, or the first so many."""
        if first is not None and first < 0:
            raise ValueError(f"cannot load the first {first} items")
        return self._items[:first]

    def evaluate(self, function: ReplyFunction, **settings: Any) -> Run:
        """Takes `sample`, `seed`, `cancel`, `out`, and whatever else `hsri_eval.evaluate` does."""
        return evaluate(self.name, function, **self._for_functions | self._settings | settings)

    async def aevaluate(self, function: ReplyFunction, **settings: Any) -> Run:
        return await aevaluate(self.name, function, **self._for_functions | self._settings | settings)


def get_benchmark(name: str, **settings: Any) -> Problems:
    return Problems(name, settings)
