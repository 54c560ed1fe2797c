"""How a run did on each class of the tasks whose items share their options."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from hsri_eval.engine.run import Run
from hsri_eval.engine.scoring import by_task
from hsri_eval.metrics.labels import f1_by_label
from hsri_eval.records import Outcome
from hsri_eval.report.table import Table, percent


@dataclass(frozen=True)
class Confusion:
    """For each gold class, how often each of `classes` was chosen, and last how often none was."""

    task: str
    classes: Sequence[str]
    counts: dict[str, list[int]]


def class_results(run: Run) -> tuple[list[Confusion], list[Table]]:
    """A confusion matrix for each single-choice task, and F1 by class for each task that takes several."""
    matrices, tables = [], []
    for task, outcomes in _class_tasks(run):
        # By text, because the `rotated` control moves the keys.
        classes = list(dict.fromkeys(text for outcome in outcomes for text in outcome.item.options.values()))
        if any(outcome.item.multiple for outcome in outcomes):
            tables.append(_f1_table(task, classes, outcomes))
        else:
            matrices.append(_confusion(task, classes, outcomes))
    return matrices, tables


def _class_tasks(run: Run) -> Iterator[tuple[str, list[Outcome]]]:
    for task, outcomes in by_task(run.outcomes, run.benchmark).items():
        if run.benchmark.classes(task) and (scored := [outcome for outcome in outcomes if outcome.scored]):
            yield task, scored


def _confusion(task: str, classes: Sequence[str], outcomes: Sequence[Outcome]) -> Confusion:
    pairs = Counter(
        (o.item.options[o.item.gold[0]], o.item.options[chosen[0]] if (chosen := o.chosen) else None) for o in outcomes
    )
    return Confusion(task, classes, {gold: [pairs[gold, chosen] for chosen in (*classes, None)] for gold in classes})


def _f1_table(task: str, classes: Sequence[str], outcomes: Sequence[Outcome]) -> Table:
    gold, chosen = [o.item.texts(o.item.gold) for o in outcomes], [o.item.texts(o.chosen) for o in outcomes]
    f1 = f1_by_label(gold, chosen)
    rows = [
        [name, *(f"{sum(name in texts for texts in side):,}" for side in (gold, chosen)), percent(f1.get(name))]
        for name in classes
    ]
    notes = ["An option that is in no gold answer has no F1, and is outside macro-F1."] * (len(f1) < len(classes))
    return Table(f"F1 for each option · {task}", ["option", "in the gold", "chosen", "F1"], rows, notes)
