"""Paired differences between runs, on the items that they have in common."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from hsri_eval.analysis.conditions import conditions, differing, key, shown_conditions
from hsri_eval.benchmarks.base import Benchmark, in_order, scores_keys
from hsri_eval.errors import InputError
from hsri_eval.identity import differences
from hsri_eval.metrics.intervals import holm, paired, share
from hsri_eval.metrics.probabilities import gold_probability, has_probabilities
from hsri_eval.records import Estimate, Item, Outcome, grouped
from hsri_eval.rotation import meanings
from hsri_eval.scoring.run import Run
from hsri_eval.scoring.sections import OVERALL, at_best, is_open

Pairs = Sequence[tuple[Outcome, Outcome]]
SIGNIFICANCE = 0.05
_ROUNDING = 0.01
"""About what half precision can move one probability by."""


@dataclass(frozen=True)
class Contrast:
    """A run less its reference, on the `n` items that both scored.

    `same_choice` is the share chosen alike, of the items on which both chose something.
    """

    task: str
    n: int
    reference: float | None
    accuracy: float | None
    difference: Estimate
    p: float | None
    same_choice: Estimate
    gained: int
    lost: int
    p_corrected: float | None = None
    gold_probability: "Contrast | None" = None
    """The same for the gold's probability in the place of accuracy, where both runs have it."""
    reference_at_most: float | None = None
    at_most: float | None = None
    """The upper ends of the two accuracies, where they are ranges."""


@dataclass(frozen=True)
class Comparison:
    reference: str
    run: str
    settings: dict[str, tuple[Any, Any]]
    """Those that differ, as the reference's value and the run's."""
    left_out: int
    """Items that only one of the two has scored."""
    contrasts: list[Contrast]
    flipped: list[dict[str, Any]]
    unlike_choices: tuple[int, int] | None = None
    """Between methods: the items whose likeliest option is not the reply's, and the items on which both chose."""


def compare(runs: Sequence[Run]) -> list[Comparison]:
    """Each later run against the first. The p-values are corrected for every row of every comparison."""
    return compare_pairs([(runs[0], run) for run in runs[1:]])


def compare_pairs(pairs: Sequence[tuple[Run, Run]]) -> list[Comparison]:
    """Each pair is a reference and a run."""
    if not pairs:
        raise InputError("Comparing needs two runs or more.")
    comparisons = [_compare(reference, run) for reference, run in pairs]
    fixed = iter(corrected([contrast for comparison in comparisons for contrast in comparison.contrasts]))
    return [replace(one, contrasts=[next(fixed) for _ in one.contrasts]) for one in comparisons]


def is_significant(contrast: Contrast | None) -> bool:
    return contrast is not None and contrast.p_corrected is not None and contrast.p_corrected < SIGNIFICANCE


def corrected(contrasts: Sequence[Contrast]) -> list[Contrast]:
    """The accuracies are one family of tests, and the gold's probabilities another."""
    golds = iter(_holm([c.gold_probability for c in contrasts if c.gold_probability]))
    return [replace(c, gold_probability=next(golds)) if c.gold_probability else c for c in _holm(contrasts)]


def corrected_within(tests: Sequence[tuple[Hashable, Contrast]]) -> list[Contrast]:
    """Each contrast comes with the question that it asks, and is corrected only for those that ask the same."""
    families = grouped(tests, lambda test: test[0])
    fixed = {question: iter(corrected([contrast for _, contrast in own])) for question, own in families.items()}
    return [next(fixed[question]) for question, _ in tests]


def _holm(contrasts: Sequence[Contrast]) -> list[Contrast]:
    return [replace(c, p_corrected=p) for c, p in zip(contrasts, holm([c.p for c in contrasts]), strict=True)]


def _compare(reference: Run, run: Run) -> Comparison:
    pairs = pair_outcomes(reference, run)
    if not pairs:
        raise InputError(f"{reference.path} and {run.path} have no scored item in common.")
    alike = [is_alike for _, is_alike in _chosen_alike(pairs)]
    return Comparison(
        reference=str(reference.path),
        run=str(run.path),
        settings=_what_differs(reference, run),
        left_out=len({o.item.id for one in (reference, run) for o in one.outcomes}) - len(pairs),
        contrasts=contrasts(pairs, run.benchmark),
        flipped=[
            {
                "run": str(run.path),
                "id": new.item.id,
                "task": new.item.task,
                "change": "gained" if new.score > old.score else "lost",
                "gold": list(new.item.gold),
                "reference_answer": list(old.chosen),
                "answer": list(new.chosen),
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


def _chosen_alike(pairs: Pairs) -> list[tuple[Item, bool]]:
    """The items on which both chose something, each with whether that was the same."""
    chose = [(old, new) for old, new in pairs if old.chosen and new.chosen]
    return [(new.item, meanings(old.item, old.chosen) == meanings(new.item, new.chosen)) for old, new in chose]


def _what_differs(reference: Run, run: Run) -> dict[str, tuple[Any, Any]]:
    """The settings that differ, and whatever else does. A path that leads to the same content is no difference."""
    before, after = shown_conditions(reference), shown_conditions(run)
    contents = conditions(reference), conditions(run)
    names = [name for name in before | after if contents[0].get(name) != contents[1].get(name)]
    found = {name: (before.get(name), after.get(name)) for name in names if name not in ("model", "spec", "data")}
    changes = {
        "model": (reference.settings.model, run.settings.model),
        "extractor": (reference.answers.path.name, run.answers.path.name),
        "reviewed": (bool(reference.as_extracted), bool(run.as_extracted)),
    }
    found = {name: pair for name, pair in (found | changes).items() if pair[0] != pair[1]}
    unshown = {own.name: (own.before, own.after) for own in differences(reference.identity, run.identity)}
    return found | {name: pair for name, pair in unshown.items() if name not in found}


def _substance(item: Item) -> dict[str, Any]:
    """The options' order is not substance, so a rotated run pairs with its original."""
    return {
        "task": item.task,
        "clip": item.clip,
        "question": item.question,
        "options": sorted(meanings(item, tuple(item.options))),
        "gold": meanings(item, item.gold),
    }


def pair_outcomes(reference: Run, run: Run) -> Pairs:
    refusal = f"{reference.path} and {run.path} cannot be compared"
    if reference.settings.benchmark != run.settings.benchmark:
        raise InputError(f"{refusal}: one is {reference.settings.benchmark} and one is {run.settings.benchmark}.")
    known = {outcome.item.id: outcome for outcome in reference.outcomes}
    pairs = [(known[outcome.item.id], outcome) for outcome in run.outcomes if outcome.item.id in known]
    for old, new in pairs:
        if old.item != new.item and (before := _substance(old.item)) != (after := _substance(new.item)):
            parts = " and ".join(name for name in before if before[name] != after[name])
            if parts == "question" and reference.settings.excerpt != run.settings.excerpt:
                continue
            seeds = reference.settings.seed, run.settings.seed
            why = "their data differ" if seeds[0] == seeds[1] else f"their seeds are {seeds[0]} and {seeds[1]}"
            raise InputError(f"{refusal}: {why}, and the item {new.item.id} has other {parts} in each.")
    return [(old, new) for old, new in pairs if old.scored and new.scored and new.item.gold]


def contrasts(pairs: Pairs, benchmark: Benchmark) -> list[Contrast]:
    """One for each task, and one overall where there are several."""
    tasks = in_order(benchmark, (new.item.task for _, new in pairs))
    parts = {task: [pair for pair in pairs if pair[1].item.task == task] for task in tasks}
    if len(tasks) > 1:
        parts[OVERALL] = list(pairs)
    return [contrast_of(task, own, benchmark) for task, own in parts.items()]


def contrast_of(task: str, pairs: Pairs, benchmark: Benchmark) -> Contrast:
    items = [new.item for _, new in pairs]
    clusters, strata = [item.cluster for item in items], benchmark.strata(items)
    changes = [new.score - old.score for old, new in pairs]
    alike = _chosen_alike(pairs)
    held_items, held = [item for item, _ in alike], [is_alike for _, is_alike in alike]
    difference = paired(changes, clusters, strata)
    contrast = Contrast(
        task=task,
        n=len(pairs),
        reference=share([old.score for old, _ in pairs], clusters, strata).value,
        accuracy=share([new.score for _, new in pairs], clusters, strata).value,
        difference=difference.estimate,
        p=difference.p,
        same_choice=share(held, [item.cluster for item in held_items], benchmark.strata(held_items)),
        gained=sum(change > 0 for change in changes),
        lost=sum(change < 0 for change in changes),
    )
    contrast = _with_range(contrast, pairs, benchmark)
    return replace(contrast, gold_probability=_of_gold_probability(contrast, pairs, benchmark))


def _with_range(contrast: Contrast, pairs: Pairs, benchmark: Benchmark) -> Contrast:
    """Where either score is a range, so is the difference, and it is significant only if both of its ends are."""
    olds, news = zip(*pairs, strict=True)
    if not (is_open(olds) or is_open(news)):
        return contrast
    items = [new.item for new in news]
    clusters, strata = [item.cluster for item in items], benchmark.strata(items)
    old_best, new_best = ([at_best(one).score for one in side] for side in (olds, news))
    least = paired([new.score - old for old, new in zip(old_best, news, strict=True)], clusters, strata)
    most = paired([new - old.score for old, new in zip(olds, new_best, strict=True)], clusters, strata)
    low, high = least.estimate.value or 0.0, most.estimate.value or 0.0
    p = None if least.p is None or most.p is None else max(least.p, most.p) if low * high > 0 else 1.0
    return replace(
        contrast,
        difference=Estimate(low, note=least.estimate.note, at_most=high),
        p=p,
        reference_at_most=share(old_best, clusters, strata).value if is_open(olds) else None,
        at_most=share(new_best, clusters, strata).value if is_open(news) else None,
    )


def _of_gold_probability(contrast: Contrast, pairs: Pairs, benchmark: Benchmark) -> Contrast | None:
    pairs = [pair for pair in pairs if all(map(has_probabilities, pair))] if scores_keys(benchmark) else []
    if not pairs:
        return None
    items = [new.item for _, new in pairs]
    clusters, strata = [item.cluster for item in items], benchmark.strata(items)
    before, after = ([gold_probability(pair[side]) for pair in pairs] for side in (0, 1))
    moved = paired([new - old for old, new in zip(before, after, strict=True)], clusters, strata, _ROUNDING)
    means = share(before, clusters, strata).value, share(after, clusters, strata).value
    gold = replace(contrast, n=len(pairs), reference_at_most=None, at_most=None)
    return replace(gold, reference=means[0], accuracy=means[1], difference=moved.estimate, p=moved.p)


def match_cells(sweeps: Sequence[Sequence[Run]]) -> list[tuple[Run, Run]]:
    """Each later sweep's cells with the first's.

    Two cells match if they agree in all that varies within either sweep. What is the same throughout each sweep is
    what the sweeps are compared on.
    """
    first, *later = sweeps
    pairs = []
    for runs in later:
        names = list(dict.fromkeys([*differing(first), *differing(runs)]))
        for run in runs:
            own = key(conditions(run), names)
            pairs += [(reference, run) for reference in first if key(conditions(reference), names) == own]
        if not any(run in runs for _, run in pairs):
            raise InputError(
                f"The sweeps have no cell in common: none agree in {', '.join(names) or 'their settings'}. "
                "Name the runs' own folders to compare those."
            )
    return pairs
