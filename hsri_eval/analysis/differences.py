"""The paired difference: one run minus another on the items that both scored, or the mean of several such."""

from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass, replace
from itertools import chain

from hsri_eval.analysis.estimates import runs_shift
from hsri_eval.benchmarks.base import Benchmark, headline, sample_of
from hsri_eval.metrics.intervals import Sample, Test, holm, mean_of_runs, paired_samples
from hsri_eval.metrics.power import Power
from hsri_eval.records import NO_OPTION, Estimate, Metric, Outcome, grouped
from hsri_eval.scoring.sections import at_best, count_statuses

Pairs = Sequence[tuple[Outcome, Outcome]]
"""Each item's outcome in the reference, and in the run."""
SIGNIFICANCE = 0.05
_NO_FIGURE = Estimate(None)


@dataclass(frozen=True)
class Extreme:
    """The test as it would be if one side's undecided replies were all right, and the other's all wrong."""

    difference: float
    p: float | None
    p_corrected: float | None = None


@dataclass(frozen=True)
class Contrast:
    """A run minus its reference, on the `n` items that both scored. `reference` and `score` are their two figures."""

    task: str
    metric: str
    n: int
    reference: float | None
    score: float | None
    difference: Estimate
    p: float | None
    gained: int
    lost: int
    reference_ci95: tuple[float, float] | None
    ci95: tuple[float, float] | None
    reference_undecided: float
    undecided: float
    extremes: tuple[Extreme, ...]
    p_corrected: float | None = None
    same_choice: Estimate = _NO_FIGURE
    """The share answered alike, of the items on which both have an answer."""
    gold_probability: "Contrast | None" = None
    """The same comparison of the gold's probability, where both runs have probabilities."""
    power: Power | None = None

    @property
    def sign(self) -> int:
        """1 for a significant rise, -1 for a significant fall, and otherwise 0."""
        return _sign(self.difference.value or 0.0, self.p_corrected)

    @property
    def possible_signs(self) -> set[int]:
        return {self.sign, *(_sign(extreme.difference, extreme.p_corrected) for extreme in self.extremes)}

    @property
    def could_be_overturned(self) -> bool:
        return len(self.possible_signs) > 1


def _sign(value: float, p: float | None) -> int:
    if p is None or p >= SIGNIFICANCE:
        return 0
    return 1 if value > 0 else -1


def difference(
    task: str,
    runs: Sequence[Pairs],
    benchmark: Benchmark,
    metric: Metric,
    *,
    mean_over: Collection[str] = (),
    with_no_answer: bool = False,
) -> Contrast:
    """`runs` has the pairs of one run, or of each of the runs that a mean is taken over.

    With `with_no_answer`, the extremes also ask whether the replies with no answer could explain the difference.
    """
    olds = [[old for old, _ in pairs] for pairs in runs]
    news = [[new for _, new in pairs] for pairs in runs]
    before, after = ([sample_of(benchmark, metric, outcomes) for outcomes in side] for side in (olds, news))
    shift, step = runs_shift(mean_over), metric.step

    def test(references: Sequence[Sample], samples: Sequence[Sample]) -> Test:
        return paired_samples([*zip(references, samples, strict=True)], runs_shift=shift, step=step)

    every_old, every_new = ([*chain.from_iterable(side)] for side in (olds, news))
    statuses = NO_OPTION if with_no_answer else ("undecided",)
    observed, extremes = test(before, after), []
    if any(outcome.has_status(*statuses) for outcome in (*every_old, *every_new)):
        best_before = [_at_best(*run, metric, statuses) for run in zip(before, olds, news, strict=True)]
        best_after = [_at_best(*run, metric, statuses) for run in zip(after, news, olds, strict=True)]
        extremes = [Extreme(end.value or 0.0, p) for end, p, _ in (test(best_before, after), test(before, best_after))]
    reference, score = (mean_of_runs(samples, runs_shift=shift) for samples in (before, after))
    changes = [new.score - old.score for old, new in zip(every_old, every_new, strict=True)]
    return Contrast(
        task=task,
        metric=metric.name,
        n=len(changes),
        reference=reference.value,
        score=score.value,
        difference=observed.estimate,
        p=observed.p,
        gained=sum(change > 0 for change in changes),
        lost=sum(change < 0 for change in changes),
        reference_ci95=reference.ci95,
        ci95=score.ci95,
        reference_undecided=_undecided_share(every_old),
        undecided=_undecided_share(every_new),
        extremes=tuple(extremes),
        power=observed.power,
    )


def headline_difference(
    task: str,
    runs: Sequence[Pairs],
    benchmark: Benchmark,
    *,
    mean_over: Collection[str] = (),
    with_no_answer: bool = False,
) -> Contrast:
    metric = headline(benchmark, (new.item.task for pairs in runs for _, new in pairs))
    return difference(task, runs, benchmark, metric, mean_over=mean_over, with_no_answer=with_no_answer)


def _at_best(
    sample: Sample, outcomes: Sequence[Outcome], others: Sequence[Outcome], metric: Metric, statuses: Sequence[str]
) -> Sample:
    """The sample if every undecided reply were right.

    Where `statuses` includes replies with no answer, each scores no higher than the other run did on the same item.
    """

    def counts(outcome: Outcome) -> tuple[float, float]:
        assert metric.of_item is not None
        return metric.of_item(outcome), metric.size_of_item(outcome) if metric.size_of_item else 1.0

    def ratio(counts: tuple[float, float]) -> float:
        value, size = counts
        return value / size if size else 1.0

    values = list(sample.values)
    sizes = [1.0] * len(outcomes) if sample.sizes is None else list(sample.sizes)
    for place, (outcome, other) in enumerate(zip(outcomes, others, strict=True)):
        if outcome.has_status(*statuses):
            with_refusals = min(counts(other), counts(at_best(outcome, statuses)), key=ratio)
            values[place], sizes[place] = max(counts(at_best(outcome)), with_refusals, key=ratio)
    return sample._replace(values=values, sizes=None if sample.sizes is None else sizes)


def _undecided_share(outcomes: Sequence[Outcome]) -> float:
    counts = count_statuses(outcomes)
    return counts["undecided"] / sum(counts.values())


def corrected(contrasts: Sequence[Contrast]) -> list[Contrast]:
    """Apply Holm's correction. The contrasts are one family of tests, and the gold's probabilities are another."""
    golds = iter(_holm([test.gold_probability for test in contrasts if test.gold_probability]))
    return [replace(test, gold_probability=next(golds)) if test.gold_probability else test for test in _holm(contrasts)]


def corrected_within(tests: Sequence[tuple[Hashable, Contrast]]) -> list[Contrast]:
    """Holm's correction within each family of tests. Each contrast comes with a key that names its family."""
    families = grouped(tests, lambda test: test[0])
    adjusted = {
        question: iter(corrected([contrast for _, contrast in family])) for question, family in families.items()
    }
    return [next(adjusted[question]) for question, _ in tests]


def _holm(contrasts: Sequence[Contrast]) -> list[Contrast]:
    p_values = [contrast.p for contrast in contrasts]

    def in_place_of(place: int, extreme: Extreme) -> Extreme:
        return replace(extreme, p_corrected=holm([*p_values[:place], extreme.p, *p_values[place + 1 :]])[place])

    return [
        replace(contrast, p_corrected=p, extremes=tuple(in_place_of(place, end) for end in contrast.extremes))
        for place, (contrast, p) in enumerate(zip(contrasts, holm(p_values), strict=True))
    ]
