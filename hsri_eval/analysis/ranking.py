"""Runs of one benchmark in order of their overall accuracy, each tested against the best."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from hsri_eval.analysis.compare import Contrast, contrast_of, corrected_within, pair_outcomes
from hsri_eval.analysis.conditions import conditions, contenders, differing, key, unshown_differences
from hsri_eval.errors import InputError
from hsri_eval.scoring.run import Run
from hsri_eval.scoring.sections import OVERALL


@dataclass(frozen=True)
class Standing:
    """A run that is no contender has no `rank`, nor has one whose range leaves its place open.

    `contrast` is the run less its `reference`, where they can be paired.

    The reference is the best run. Another seed makes other items, so a run of another seed is tested against the run
    that has that seed and the best's other settings, if there is one.
    """

    run: Run
    rank: int | None
    reference: Run | None
    contrast: Contrast | None


def ranking(runs: Sequence[Run]) -> list[Standing]:
    """Equal scores share a rank. The p-values are corrected for the number of runs tested, each control apart."""
    rivals = contenders(runs)
    eligible = [run for run in rivals if _has_a_place(run, rivals)]
    ordered = sorted(runs, key=lambda run: (run not in eligible, run.accuracy is None, -(run.accuracy or 0.0)))
    scores = [round(run.accuracy or 0.0, 9) for run in ordered]
    twins = _twins(ordered[0], eligible) if eligible else {}
    standings = []
    for run, score in zip(ordered, scores, strict=True):
        rank = scores.index(score) + 1 if run in eligible else None
        reference = twins.get(run.settings.seed, ordered[0]) if eligible else None
        contrast = _against(reference, run) if reference and reference is not run else None
        standings.append(Standing(run, rank, reference, contrast))
    fixed = iter(corrected_within([(own.run.settings.control, own.contrast) for own in standings if own.contrast]))
    return [replace(standing, contrast=next(fixed)) if standing.contrast else standing for standing in standings]


def span(run: Run) -> tuple[float, float]:
    """The least and the most that its overall accuracy can be."""
    accuracy = run.scores.overall.metrics["accuracy"]
    return accuracy.value or 0.0, accuracy.at_most or accuracy.value or 0.0


def _has_a_place(run: Run, rivals: Sequence[Run]) -> bool:
    """A range has one only where it cannot change the order."""
    low, high = span(run)
    others = (span(other) for other in rivals if other is not run)
    return low == high or all(high < least or low > most for least, most in others)


def _twins(best: Run, runs: Sequence[Run]) -> dict[int, Run]:
    """The runs that differ from the best in their seed alone, by seed."""
    names = differing(runs, ["seed"])
    own = key(conditions(best), names)
    twins = [run for run in runs if key(conditions(run), names) == own and not unshown_differences(best, run)]
    return {run.settings.seed: run for run in (*twins, best)}


def _against(reference: Run, run: Run) -> Contrast | None:
    try:
        pairs = pair_outcomes(reference, run)
    except InputError:
        return None
    return contrast_of(OVERALL, pairs, run.benchmark) if pairs else None
