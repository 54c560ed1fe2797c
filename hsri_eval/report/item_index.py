"""What the page's browser knows of every item, so that its filters and counts are of whole runs."""

from collections.abc import Hashable, Sequence
from textwrap import shorten
from typing import Any

from hsri_eval.files.digests import digest
from hsri_eval.records import Item, Outcome
from hsri_eval.report.glossary import clusters_of
from hsri_eval.report.table import answer_text, spans_text
from hsri_eval.scorers.choice.rotation import meanings
from hsri_eval.scorers.task import Task, what_was_answered
from hsri_eval.scoring.run import Run

MOST_CLUSTERS = 1_000
"""With more clusters than this, the page offers no filter by cluster."""
_LINE = 80
NO_ANSWER = "(no answer)"
Facets = tuple[tuple[str, str], ...]
"""Each is a filter's name, and a value that lets the item through."""


class _Codes(dict[Hashable, int]):
    """Numbers its keys from 0, as they come."""

    def __missing__(self, key: Hashable) -> int:
        self[key] = len(self)
        return self[key]


class ItemIndex:
    """Items that differ only in the order of their options share an entry.

    `places` has, for each run, the position in the index of each of its items.
    """

    def __init__(self, runs: Sequence[Run]) -> None:
        self._runs = runs
        self._by_cluster = len({item.cluster for run in runs for item in run.items}) <= MOST_CLUSTERS
        self._items, self._kinds, self._results = _Codes(), _Codes(), _Codes()
        self._ids: list[str] = []
        self._kind_of_item: list[int] = []
        # The runs of a sweep share their item objects, so each object is indexed once.
        known = {id(outcome.item): (run, outcome.item) for run in runs for outcome in run.outcomes}
        places = {address: self._add(run, item) for address, (run, item) in known.items()}
        self.places = [[places[id(outcome.item)] for outcome in run.outcomes] for run in runs]

    def _add(self, run: Run, item: Item) -> int:
        place = self._items[
            item.id,
            item.task,
            meanings(item, tuple(item.options)),
            meanings(item, item.gold) or answer_text(item.target),
        ]
        if place == len(self._ids):
            parts = [(f"by-{name}", str(value)) for name, value in run.benchmark.breakdowns(item)]
            cluster = [("cluster", item.cluster)] if self._by_cluster else []
            self._ids.append(item.id)
            self._kind_of_item.append(self._kinds[("task", item.task), *parts, *cluster])
        return place

    def as_json(self) -> dict[str, Any]:
        """An item's `kind` and its result in a run are places in `kinds` and `results`. -1 is a run that lacks it."""
        runs = []
        for run, places in zip(self._runs, self.places, strict=True):
            results = [-1] * len(self._ids)
            for place, outcome in zip(places, run.outcomes, strict=True):
                results[place] = self._results[_result(outcome, run.tasks[outcome.item.task])]
            runs.append(results)
        return {
            "ids": self._ids,
            "kind": self._kind_of_item,
            "kinds": list(self._kinds),
            "runs": runs,
            "results": list(self._results),
            "cluster": clusters_of(self._runs),
        }


def verdict_of(outcome: Outcome) -> str:
    if not outcome.scored or outcome.item.target is None:
        return "not scored"
    return "right" if outcome.correct else "partial" if outcome.grade and outcome.grade.score else "wrong"


def value_text(value: Any, task: Task) -> str:
    """An answer or a target of the task."""
    return spans_text(value) if task.is_spans and value is not None else answer_text(value)


def line_of(outcome: Outcome, task: Task) -> str:
    status = outcome.status.replace("_", " ")
    if not outcome.grade:
        return f"{', '.join(outcome.chosen) or status} · gold {value_text(outcome.item.target, task)}"
    answer = value_text(outcome.value, task) if outcome.status == "answered" else status
    target = value_text(outcome.item.target, task)
    return f"{shorten(answer, _LINE)} · gold {shorten(target, _LINE)} · score {outcome.grade.score:.2f}"


def _result(outcome: Outcome, task: Task) -> tuple[Facets, str, Hashable]:
    """The outcome's facets, its line in the list, and its answer in a form that ignores the order of the options."""
    item, verdict, rounds = outcome.item, verdict_of(outcome), outcome.rounds

    def names(keys: tuple[str, ...]) -> list[str]:
        return [item.options[key] if task.classes else key for key in keys]

    facets = [("outcome", verdict), *(("gold", name) for name in names(item.gold))]
    facets += dict.fromkeys(("status", round_.status.replace("_", " ")) for round_ in rounds)
    if outcome.scored:
        facets.append(("outcome", "scored"))
        facets += [] if outcome.grade else [("chosen", name) for name in names(outcome.chosen) or [NO_ANSWER]]
    facets += dict.fromkeys(("method", round_.answer.method) for round_ in rounds if round_.answer)
    if outcome.later and verdict != "not scored":
        right = {round_.correct for round_ in outcome.rounds}
        how_many = "some" if len(right) > 1 else "all" if True in right else "none"
        facets.append(("rounds", f"right in {how_many}"))
    if outcome.grade:
        return tuple(facets), line_of(outcome, task), digest([str(what_was_answered(outcome))])[:8]
    every = sorted(meanings(item, tuple(item.options)))
    return tuple(facets), line_of(outcome, task), tuple(sorted(map(every.index, meanings(item, outcome.chosen))))
