"""What the page's browser knows of every item, so that its filters and counts are of whole runs."""

import json
import math
from collections.abc import Hashable, Mapping, Sequence
from textwrap import shorten
from typing import Any, NamedTuple, cast

from hsri_eval.analysis.audit import Audit, reason_of
from hsri_eval.benchmarks.base import scores_keys
from hsri_eval.files.digests import digest
from hsri_eval.records import Item, Outcome
from hsri_eval.report.glossary import EXTRACTION, STATUSES, clusters_of
from hsri_eval.report.reasons import reason_meanings, reason_name
from hsri_eval.report.table import answer_text, spans_text
from hsri_eval.scorers.choice.probabilities import confidences, has_probabilities
from hsri_eval.scorers.choice.rotation import option_meanings
from hsri_eval.scorers.task import Task, what_was_answered
from hsri_eval.scoring.run import Run

MOST_CLUSTERS = 1_000
"""With more clusters than this, the page offers no filter by cluster."""
SHORT_REPLY = 200
SHORT_REPLY_BYTES = 2_000_000
"""Replies of at most SHORT_REPLY characters are kept for every item, until they fill this. Equal ones count once."""
_LINE = 80
NO_ANSWER = "(no answer)"
Facets = tuple[tuple[str, str], ...]
"""Each is a filter's name, and a value that lets the item through."""
_METHODS = {"llm": "by LLM", "review": "by review", "judge": "by judge", "likelihood": "by likelihood"}
"""As in the audit, any other method is a rule."""


class Result(NamedTuple):
    """An outcome's facets, its line in the list, and its answer in a form that ignores the order of the options."""

    facets: Facets
    line: str
    answer: Hashable


class _Shape(NamedTuple):
    """All that a result needs of an item's options. `numbers` tell them apart, and are the same in any rotation."""

    keys: tuple[str, ...]
    names: tuple[str, ...]
    numbers: tuple[int, ...]
    gold: tuple[str, ...]


class Codes(dict[Hashable, int]):
    """Numbers its keys from 0, as they come."""

    def __missing__(self, key: Hashable) -> int:
        self[key] = len(self)
        return self[key]


def _list_of(run: Run) -> tuple[str, int]:
    return run.benchmark_name, id(run.items)


class ItemIndex:
    """Items that differ only in the order of their options share an entry.

    For each run and each of its items, `places` has the item's position in the index, and `answers` has a number that
    is equal for equal answers, or None if the item is not scored.
    """

    def __init__(self, runs: Sequence[Run], audits: Mapping[Run, Audit]) -> None:
        self._runs = runs
        self._items, self._kinds, self._results, self._entries = (Codes() for _ in range(4))
        self._ids: list[str] = []
        self._facets_of_item: list[Facets] = []
        self._first_orders: list[tuple[str, ...]] = []
        self._shapes: dict[_Shape, _Shape] = {}
        self._known: dict[Hashable, int] = {}
        # Runs of the same items share one list of them, which is indexed once.
        lists = {_list_of(run): run for run in runs}
        self._by_cluster = len({item.cluster for run in lists.values() for item in run.items}) <= MOST_CLUSTERS
        places, shapes = {}, {}
        for key, run in lists.items():
            added = [self._add(run, item) for item in run.items]
            places[key], shapes[key] = [place for place, _ in added], [shape for _, shape in added]
        self._kind_of_item = [self._kinds[facets] for facets in self._facets_of_item]
        self.places = [places[_list_of(run)] for run in runs]
        self._codes = [self._entries_of(run, shapes[_list_of(run)], _findings(audits.get(run))) for run in runs]
        results, answers = cast(list[Result], list(self._results)), Codes()
        of_result = [answers[result.answer] if ("outcome", "scored") in result.facets else None for result in results]
        of_entry = [of_result[result] for result, _ in cast(list[tuple[int, str | None]], list(self._entries))]
        self.answers = [[of_entry[code] for code in codes] for codes in self._codes]

    def _add(self, run: Run, item: Item) -> tuple[int, _Shape]:
        meant = option_meanings(item)
        gold = frozenset(map(meant.__getitem__, item.gold)) or answer_text(item.target)
        place = self._items[run.benchmark_name, item.id, item.task, frozenset(meant.values()), gold]
        parts = [(f"by-{name}", str(value)) for name, value in run.benchmark.breakdowns(item)]
        facets = (("task", item.task), *parts, *([("cluster", item.cluster)] if self._by_cluster else []))
        if place == len(self._ids):
            self._ids.append(item.id)
            self._facets_of_item.append(facets)
            self._first_orders.append(tuple(meant.values()))
        elif facets != (known := self._facets_of_item[place]):
            # This run has breakdowns that an earlier run lacks.
            self._facets_of_item[place] = tuple(dict.fromkeys((*known, *facets)))
        keys, numbers = tuple(item.options), tuple(map(self._first_orders[place].index, meant.values()))
        shape = _Shape(keys, tuple(item.options.values()) if run.tasks[item.task].classes else keys, numbers, item.gold)
        return place, self._shapes.setdefault(shape, shape)

    def _entries_of(self, run: Run, shapes: Sequence[_Shape], findings: Mapping[str, Facets]) -> list[int]:
        """Each outcome's result and short reply, as one number."""
        codes: list[int] = []
        room = SHORT_REPLY_BYTES // len(self._runs)
        for shape, outcome in zip(shapes, run.outcomes, strict=True):
            # Most replies of a large run are one of a few. Equal shapes are one object, and so are most equal answers.
            is_simple = outcome.scored and shape.gold and not (outcome.later or outcome.grade)
            reply = outcome.reply.reply if outcome.reply else None
            key = id(shape), id(outcome.answer), outcome.correct, reply, findings.get(outcome.item.id)
            if not is_simple or (code := self._known.get(key)) is None:
                result = self._results[_result(outcome, shape, run.tasks[outcome.item.task], findings)]
                if reply is not None and (result, reply) not in self._entries:
                    size = len(json.dumps([result, reply[: SHORT_REPLY + 1]]))
                    room, reply = (room - size, reply) if len(reply) <= SHORT_REPLY and size <= room else (room, None)
                code = self._entries[result, reply]
                if is_simple:
                    self._known[key] = code
            codes.append(code)
        return codes

    def _by_place(self, number: int, values: Sequence[int]) -> list[int]:
        spread = [-1] * len(self._ids)
        for place, value in zip(self.places[number], values, strict=True):
            spread[place] = value
        return spread

    def as_json(self) -> dict[str, Any]:
        """`kind` holds places in `kinds`, and `runs` holds places in `entries`, or -1 for an item that a run lacks.

        An entry is a place in `results`, and the reply if it is short. A `confidence` is in hundredths of a percent.
        """

        def confidence_in(run: Run) -> list[int]:
            return [-1 if share is None else round(10_000 * share) for share in map(confidence_of, run.outcomes)]

        facets = {value for result in cast(list[Result], list(self._results)) for _, value in result.facets}
        terms = STATUSES | EXTRACTION | reason_meanings()
        return {
            "ids": self._ids,
            "kind": self._kind_of_item,
            "kinds": list(self._kinds),
            "runs": [self._by_place(number, codes) for number, codes in enumerate(self._codes)],
            "entries": list(self._entries),
            "results": list(self._results),
            "confidence": [
                self._by_place(number, confidence_in(run)) if scores_keys(run.benchmark) else None
                for number, run in enumerate(self._runs)
            ],
            "cluster": clusters_of(self._runs),
            "terms": {term: meaning for term, meaning in terms.items() if term in facets},
        }


def confidence_of(outcome: Outcome) -> float | None:
    """The probability of the answer. Where several options can be right, that is of every yes and no together."""
    if not (outcome.scored and has_probabilities(outcome)):
        return None
    return math.prod(confidence for confidence, _ in confidences(outcome))


def _findings(audit: Audit | None) -> dict[str, Facets]:
    """The audit's findings as facets, by the reply's name."""
    facets: dict[str, Facets] = {}
    for task in audit.tasks.values() if audit else ():
        for finding, names in (
            ("false positive", task.false_positives),
            ("false negative", task.false_negatives),
            ("disagreement", task.disagreements),
        ):
            for name in names:
                facets[name] = (*facets.get(name, ()), ("finding", finding))
    return facets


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


def _reply_facets(outcome: Outcome, findings: Mapping[str, Facets]) -> Facets:
    status, answer = outcome.status, outcome.answer
    facets = [("status", status.replace("_", " "))]
    if reason := reason_of(outcome):
        facets.append(("reason", reason_name(status, reason)))
    if answer and status == "answered":
        facets.append(("method", _METHODS.get(answer.method, "by rule")))
    if answer and answer.method == "judge" and outcome.scored:
        facets.append(("verdict", str(reason) if status == "answered" else "undecided"))
    return (*facets, *findings.get(outcome.reply_name, ()))


def _result(outcome: Outcome, shape: _Shape, task: Task, findings: Mapping[str, Facets]) -> Result:
    item, verdict = outcome.item, verdict_of(outcome)

    def names(keys: tuple[str, ...]) -> list[str]:
        return [shape.names[shape.keys.index(key)] for key in keys]

    facets = [("outcome", verdict), *(("gold", name) for name in names(item.gold))]
    facets += dict.fromkeys(facet for round_ in outcome.rounds for facet in _reply_facets(round_, findings))
    if outcome.scored:
        facets.append(("outcome", "scored"))
        facets += [] if outcome.grade else [("chosen", name) for name in names(outcome.chosen) or [NO_ANSWER]]
    if outcome.later and verdict != "not scored":
        right = {round_.correct for round_ in outcome.rounds}
        how_many = "some" if len(right) > 1 else "all" if True in right else "none"
        facets.append(("rounds", f"right in {how_many}"))
    if outcome.grade:
        return Result(tuple(facets), line_of(outcome, task), digest([str(what_was_answered(outcome))])[:8])
    chosen = tuple(sorted({shape.numbers[shape.keys.index(key)] for key in outcome.chosen}))
    return Result(tuple(facets), line_of(outcome, task), chosen)
