"""Pair the items of two runs, and compare the runs task by task."""

from collections import Counter
from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass, replace
from itertools import product
from statistics import fmean
from typing import Any

from hsri_eval.analysis.conditions import (
    changed_conditions,
    conditions,
    differing,
    explained_by_people,
    key,
    scored_otherwise,
    shown_conditions,
)
from hsri_eval.analysis.differences import Contrast, Pairs, corrected, difference, headline_difference
from hsri_eval.benchmarks.base import Benchmark, in_order, scores_keys
from hsri_eval.errors import InputError
from hsri_eval.identity import differences
from hsri_eval.metrics.intervals import share
from hsri_eval.records import Item, Outcome, grouped
from hsri_eval.scorers.choice.probabilities import GOLD_PROBABILITY
from hsri_eval.scorers.choice.rotation import is_rotated
from hsri_eval.scorers.task import what_was_answered
from hsri_eval.scoring.items import content
from hsri_eval.scoring.run import Run
from hsri_eval.scoring.sections import OVERALL


@dataclass(frozen=True)
class Comparison:
    reference: str
    run: str
    settings: dict[str, tuple[Any, Any]]
    """The settings that differ, each as the reference's value and the run's."""
    left_out: int
    """Items that only one of the two has scored, or that a control could not rotate."""
    contrasts: list[Contrast]
    flipped: list[dict[str, Any]]
    unlike_choices: tuple[int, int] | None = None
    """Where the methods differ: on how many items they chose differently, and on how many both chose an option."""


def compare_pairs(pairs: Sequence[tuple[Run, Run]]) -> list[Comparison]:
    """Each pair is a reference and a run."""
    if not pairs:
        raise InputError("Comparing needs two runs or more.")
    comparisons = [_compare(reference, run) for reference, run in pairs]
    adjusted = iter(corrected([contrast for comparison in comparisons for contrast in comparison.contrasts]))
    return [replace(comparison, contrasts=[next(adjusted) for _ in comparison.contrasts]) for comparison in comparisons]


def _compare(reference: Run, run: Run) -> Comparison:
    pairs = without_unrotated(reference, run, pair_outcomes(reference, run))
    if not pairs:
        raise InputError(f"{reference.path} and {run.path} have no scored item in common.")
    alike = [is_alike for _, is_alike in _chosen_alike(pairs)]
    every_id = {outcome.item.id for outcome in (*reference.outcomes, *run.outcomes)}
    return Comparison(
        reference=str(reference.path),
        run=str(run.path),
        settings=_what_differs(reference, run),
        left_out=len(every_id) - len(pairs),
        contrasts=contrasts([pairs], run.benchmark),
        flipped=[
            {
                "run": str(run.path),
                "id": new.item.id,
                "task": new.item.task,
                "change": "gained" if new.score > old.score else "lost",
                "gold": list(new.item.gold) or new.item.target,
                "reference_answer": old.value,
                "answer": new.value,
                "reference_reply": old.text,
                "reply": new.text,
                "reference_extractor": reference.extractor,
                "extractor": run.extractor,
                "reference": str(reference.path),
                "question": new.item.question,
                "options": dict(new.item.options),
                "reference_options": dict(old.item.options),
                "source": [value for name, value in run.benchmark.breakdowns(new.item) if name == "source"],
            }
            for old, new in pairs
            if old.score != new.score
        ],
        unlike_choices=(alike.count(False), len(alike)) if reference.settings.method != run.settings.method else None,
    )


def _chosen_alike(pairs: Pairs) -> list[tuple[Item, float]]:
    """The items that both runs answered, each with whether the answers are the same, as a mean over any people."""

    def answers(outcome: Outcome) -> list[Hashable]:
        given = map(what_was_answered, outcome.rounds if outcome.item.answered_by else [outcome])
        return [answer for answer in given if answer is not None]

    alike = ((new.item, [one == other for one, other in product(answers(old), answers(new))]) for old, new in pairs)
    return [(item, fmean(matches)) for item, matches in alike if matches]


def _what_differs(reference: Run, run: Run) -> dict[str, tuple[Any, Any]]:
    """The settings that differ, and whatever else does. A path that leads to the same content is no difference."""
    before, after = shown_conditions(reference), shown_conditions(run)
    names = changed_conditions(reference, run)
    shown = {name: (before.get(name), after.get(name)) for name in names if name not in ("model", "spec")}
    changes = {
        "model": (reference.settings.model, run.settings.model),
        "extractor": (reference.answers.path.name, run.answers.path.name),
        "reviewed": (bool(reference.as_extracted), bool(run.as_extracted)),
    }
    shown = {name: (old, new) for name, (old, new) in (shown | changes).items() if old != new}
    found = differences(reference.identity, run.identity, ["answers", *explained_by_people(reference, run)])
    unshown = {change.name: (change.before, change.after) for change in found}
    return shown | {name: pair for name, pair in unshown.items() if name not in shown}


def pair_outcomes(reference: Run, run: Run) -> Pairs:
    refusal = f"{reference.path} and {run.path} cannot be compared"
    if reference.benchmark_name != run.benchmark_name:
        raise InputError(f"{refusal}: one is {reference.benchmark_name} and one is {run.benchmark_name}.")
    if why := scored_otherwise(reference, run):
        raise InputError(f"{refusal}: {why}.")
    for name in reference.tasks.keys() & run.tasks.keys():
        if reference.tasks[name].scorer_signature != run.tasks[name].scorer_signature:
            raise InputError(f"{refusal}: they score {name} in other ways.")
    known = {outcome.item.id: outcome for outcome in reference.outcomes}
    pairs = [(known[outcome.item.id], outcome) for outcome in run.outcomes if outcome.item.id in known]
    for old, new in pairs:
        if (
            old.item is not new.item
            and old.item != new.item
            and (before := content(old.item)) != (after := content(new.item))
        ):
            parts = " and ".join(name for name in before if before[name] != after[name])
            if parts == "question" and reference.settings.excerpt != run.settings.excerpt:
                continue
            seeds = reference.settings.seed, run.settings.seed
            why = "their data differ" if seeds[0] == seeds[1] else f"their seeds are {seeds[0]} and {seeds[1]}"
            raise InputError(f"{refusal}: {why}, and the item {new.item.id} has other {parts} in each.")
    return [(old, new) for old, new in pairs if old.scored and new.scored and new.item.target is not None]


def without_unrotated(reference: Run, run: Run, pairs: Pairs) -> Pairs:
    """Against the `rotated` control, drop the items whose options did not move, which would dilute the difference."""
    if (reference.settings.control == "rotated") == (run.settings.control == "rotated"):
        return pairs
    return [(old, new) for old, new in pairs if is_rotated(new.item if run.settings.control == "rotated" else old.item)]


def by_task(runs: Sequence[Pairs], benchmark: Benchmark) -> dict[str, list[Pairs]]:
    """For each task, the pairs of each run that has any. Where there are several tasks, all are the overall ones."""
    of_runs = [grouped(pairs, lambda pair: pair[1].item.task) for pairs in runs]
    tasks = in_order(benchmark, dict.fromkeys(task for of_run in of_runs for task in of_run))
    parts: dict[str, list[Pairs]] = {task: [of_run[task] for of_run in of_runs if task in of_run] for task in tasks}
    return parts | {OVERALL: [pairs for pairs in runs if pairs]} if len(parts) > 1 else parts


def contrasts(
    runs: Sequence[Pairs], benchmark: Benchmark, *, mean_over: Collection[str] = (), with_no_answer: bool = False
) -> list[Contrast]:
    """Each task's difference in its headline and in the gold's probability, and the share of equal answers."""
    task_contrasts = []
    for task, parts in by_task(runs, benchmark).items():
        pairs = [pair for part in parts for pair in part]
        alike = _chosen_alike(pairs)
        items = [item for item, _ in alike]
        same = share([is_alike for _, is_alike in alike], [item.cluster for item in items], benchmark.strata(items))
        has_probabilities = scores_keys(benchmark) and any(old.reply and old.reply.loglikelihoods for old, _ in pairs)
        gold = (
            difference(task, parts, benchmark, GOLD_PROBABILITY, mean_over=mean_over, with_no_answer=with_no_answer)
            if has_probabilities
            else None
        )
        contrast = headline_difference(task, parts, benchmark, mean_over=mean_over, with_no_answer=with_no_answer)
        task_contrasts.append(replace(contrast, same_choice=same, gold_probability=gold))
    return task_contrasts


def partners_of(references: Sequence[Run], runs: Sequence[Run], mean_over: Sequence[str]) -> list[tuple[Run, Run]]:
    """Pair each run with the reference that has the same values of the `mean_over` settings.

    The list is empty unless every reference is used equally often. A setting that is the same in all the references
    need not match, so that a base model can be the reference for several adapters.
    """
    names = [name for name in mean_over if len({key(conditions(run), [name]) for run in references}) > 1]
    by_setting = {key(conditions(reference), names): reference for reference in references}
    uses = Counter(key(conditions(run), names) for run in runs)
    if by_setting.keys() != uses.keys() or len(set(uses.values())) > 1:
        return []
    return [(by_setting[key(conditions(run), names)], run) for run in runs]


def pairs_or_none(reference: Run, run: Run) -> Pairs:
    """Empty where the runs cannot be compared."""
    try:
        return pair_outcomes(reference, run)
    except InputError:
        return []


def match_cells(sweeps: Sequence[Sequence[Run]]) -> list[tuple[Run, Run]]:
    """Pair each run of the later sweeps with the matching run of the first sweep.

    Two runs match if they agree in every setting that varies within either sweep. The sweeps are then compared on the
    settings that are constant within each.
    """
    first, *later = sweeps
    pairs = []
    for runs in later:
        names = list(dict.fromkeys([*differing(first), *differing(runs)]))
        for run in runs:
            cell = key(conditions(run), names)
            pairs += [(reference, run) for reference in first if key(conditions(reference), names) == cell]
        if not any(run in runs for _, run in pairs):
            raise InputError(
                f"The sweeps have no cell in common: none agree in {', '.join(names) or 'their settings'}. "
                "Name the runs' own folders to compare those."
            )
    return pairs
