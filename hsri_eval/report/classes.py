"""How a run did on each class of the tasks whose items share their options."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from hsri_eval.records import Outcome
from hsri_eval.report.sharing import SharedRun
from hsri_eval.report.table import Cell, Rows, Table, count_of_items, percent
from hsri_eval.scorers.choice.labels import f1_by_label
from hsri_eval.scoring.run import Run


@dataclass(frozen=True)
class Confusion:
    """For each gold class, how often each of `classes` was chosen, and last how often none was."""

    task: str
    classes: Sequence[str]
    counts: dict[str, list[int]]


def class_results(run: Run) -> tuple[list[Confusion], list[Table]]:
    """A confusion matrix for each single-choice task, and F1 by class for each task that takes several.

    Classes are known by their text, because the `rotated` control moves the keys.
    """
    tasks = {
        task: _Tally() for task, section in run.scores.tasks.items() if section.n and run.benchmark.task(task).classes
    }
    # One pass in the run's order: with tens of thousands of items, a pass for each task would be slow.
    for outcome in run.outcomes:
        if (tally := tasks.get(outcome.item.task)) and outcome.scored:
            tally.add(outcome)
    if isinstance(run, SharedRun):
        tasks = {task: tally for task, tally in tasks.items() if run.may_show([*tally.classes])}
    return (
        [_confusion(task, tally) for task, tally in tasks.items() if not tally.multiple],
        [_f1_table(task, tally) for task, tally in tasks.items() if tally.multiple],
    )


class _Tally:
    """How often each pair of gold and choice came up in a task, and its classes in the order that it lists them."""

    def __init__(self) -> None:
        self.pairs: Counter[tuple[tuple[str, ...], tuple[str, ...]]] = Counter()
        self.classes: dict[str, None] = {}
        self.multiple = False

    def add(self, outcome: Outcome) -> None:
        item, text = outcome.item, outcome.item.options.__getitem__
        pair = tuple(map(text, item.gold)), tuple(map(text, outcome.chosen))
        self.pairs[pair] += 1
        if self.pairs[pair] == 1:
            self.classes |= dict.fromkeys(item.options.values())
            self.multiple |= item.multiple


def _confusion(task: str, tally: _Tally) -> Confusion:
    choices = [*((name,) for name in tally.classes), ()]
    counts = {gold: [tally.pairs[(gold,), chosen] for chosen in choices] for gold in tally.classes}
    return Confusion(task, list(tally.classes), counts)


def _f1_table(task: str, tally: _Tally) -> Table:
    gold, chosen = zip(*tally.pairs.elements(), strict=True)
    f1 = f1_by_label(gold, chosen)

    def count(name: str, side: str, answers: Sequence[tuple[str, ...]]) -> Cell:
        number = sum(name in texts for texts in answers)
        return count_of_items(number, {"task": task, side: name, "outcome": "scored"})

    rows: Rows = [
        [name, count(name, "gold", gold), count(name, "chosen", chosen), percent(f1.get(name))]
        for name in tally.classes
    ]
    notes = ["An option that is in no gold answer has no F1, and is outside macro-F1."] if len(f1) < len(rows) else []
    return Table(f"F1 for each option · {task}", ["option", "in the gold", "chosen", "F1"], rows, notes)
