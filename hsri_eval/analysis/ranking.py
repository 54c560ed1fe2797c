"""The ranking: figures in order, and the runs of one benchmark each tested against the best."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeVar

from hsri_eval.analysis.compare import pairs_or_none
from hsri_eval.analysis.conditions import conditions, differing, key, unshown_differences
from hsri_eval.analysis.contenders import ranked_runs
from hsri_eval.analysis.differences import Contrast, corrected_within, headline_difference
from hsri_eval.analysis.estimates import estimate
from hsri_eval.records import Estimate, Metric
from hsri_eval.scoring.run import Run
from hsri_eval.scoring.sections import OVERALL

K = TypeVar("K")


class Place(NamedTuple):
    """A `rank` from 1, and the `best` and the `worst` that it could be if the undecided replies were read."""

    rank: int
    best: int
    worst: int


def rank(estimates: Mapping[K, Estimate], metric: Metric) -> dict[K, Place]:
    """Figures that print alike share a rank. A metric that is best neither high nor low ranks nothing."""
    if not (metric.best or metric.against_baselines):
        return {}
    sign = -1 if metric.best == "lowest" else 1
    ends = {}
    for name, figure in estimates.items():
        if figure.value is not None:
            at_most = figure.value if figure.at_most is None else figure.at_most
            ends[name] = sign * metric.as_printed(figure.value), sign * metric.as_printed(at_most)
    places = {}
    for name, (value, at_most) in ends.items():
        rivals = [rival for other, rival in ends.items() if other != name]
        places[name] = Place(
            rank=1 + sum(rival > value for rival, _ in rivals),
            best=1 + sum(rival > at_most for rival, _ in rivals),
            worst=1 + sum(rival > value for _, rival in rivals),
        )
    return places


@dataclass(frozen=True)
class Standing:
    """A run's row in the ranking. `contrast` is the run minus its `reference`, if the two can be paired.

    A run that is not ranked, such as a control, has no `place`. The reference is the best run. Another seed can make
    other items, so a run with another seed is tested against the best's settings at that seed, if they were run.
    """

    run: Run
    place: Place | None
    reference: Run | None
    contrast: Contrast | None

    @property
    def rank(self) -> int | None:
        return self.place.rank if self.place else None


def ranking(runs: Sequence[Run]) -> list[Standing]:
    """By the overall headline. The p-values are corrected for the number of runs tested, each control apart."""
    rivals = ranked_runs(runs)
    metric = (rivals or runs)[0].headline
    places = rank({run: estimate([run], OVERALL, metric) for run in rivals}, metric)
    ordered = sorted(runs, key=lambda run: (run not in places, run.score is None, -round(run.score or 0.0, 9)))
    best_by_seed = _best_by_seed(ordered[0], list(places)) if places else {}
    standings = []
    for run in ordered:
        reference = best_by_seed.get(run.settings.seed, ordered[0]) if places else None
        contrast = _against(reference, run) if reference and reference is not run else None
        standings.append(Standing(run, places.get(run), reference, contrast))
    tests = [(standing.run.settings.control, standing.contrast) for standing in standings if standing.contrast]
    adjusted = iter(corrected_within(tests))
    return [replace(standing, contrast=next(adjusted)) if standing.contrast else standing for standing in standings]


def _best_by_seed(best: Run, runs: Sequence[Run]) -> dict[int, Run]:
    """The runs that differ from the best in their seed alone, by seed."""
    names = differing(runs, ["seed"])
    best_settings = key(conditions(best), names)
    alike = [run for run in runs if key(conditions(run), names) == best_settings and not unshown_differences(best, run)]
    return {run.settings.seed: run for run in (*alike, best)}


def _against(reference: Run, run: Run) -> Contrast | None:
    is_unjudged = run.has_written and not run.judge
    pairs = [] if is_unjudged else pairs_or_none(reference, run)
    return headline_difference(OVERALL, [pairs], run.benchmark) if pairs else None
