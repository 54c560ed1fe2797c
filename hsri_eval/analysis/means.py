"""The figure of one run or of the mean of several, and the test between two such."""

from collections.abc import Sequence
from statistics import fmean

from hsri_eval.analysis.compare import pair_outcomes
from hsri_eval.analysis.conditions import conditions, key
from hsri_eval.errors import InputError
from hsri_eval.metrics.crossed import Sample, mean_of_estimates, mean_of_runs, paired_runs
from hsri_eval.metrics.intervals import Difference, paired
from hsri_eval.metrics.rounds import CIRCULAR_ACCURACY
from hsri_eval.records import Estimate, Metric, Outcome
from hsri_eval.scoring.run import Run
from hsri_eval.scoring.sections import OVERALL, sections


def estimate_of(run: Run, task: str, metric: Metric) -> Estimate:
    section = sections(run.scores).get(task)
    return section.metrics.get(metric.name, Estimate(None)) if section else Estimate(None)


def mean_of(runs: Sequence[Run], task: str, metric: Metric) -> Estimate:
    """It has no value unless every run has one, since a mean of some of the runs would pass for a mean of all."""
    estimates = [estimate_of(run, task, metric) for run in runs]
    values = [estimate.value for estimate in estimates if estimate.value is not None]
    if len(runs) == 1 or len(values) < len(runs):
        return estimates[0] if len(runs) == 1 else Estimate(None)
    if any(estimate.at_most is not None for estimate in estimates):
        return Estimate(fmean(values), at_most=fmean(own.at_most or own.value or 0.0 for own in estimates))
    if not metric.of_item or not all(estimate.ci95 for estimate in estimates):
        return mean_of_estimates(estimates)
    samples = []
    for run in runs:
        outcomes = [outcome for outcome in run.outcomes if outcome.scored and _counts(outcome, task, metric)]
        samples.append(_sample(run, outcomes, [*map(metric.of_item, outcomes)]))
    return mean_of_runs(samples)


def _counts(outcome: Outcome, task: str, metric: Metric) -> bool:
    return task in (OVERALL, outcome.item.task) and not (metric == CIRCULAR_ACCURACY and outcome.item.multiple)


def _sample(run: Run, outcomes: Sequence[Outcome], values: Sequence[float]) -> Sample:
    items = [outcome.item for outcome in outcomes]
    return Sample(values, [item.cluster for item in items], run.benchmark.strata(items))


def difference_of(
    references: Sequence[Run], runs: Sequence[Run], task: str, metric: Metric, over: Sequence[str]
) -> Difference | None:
    """Runs less their references, paired by the settings that they are means `over`. None where there is no test."""
    by_setting = {key(conditions(reference), over): reference for reference in references}
    pairs = [(by_setting.get(key(conditions(run), over)), run) for run in runs]
    estimates = [estimate_of(run, task, metric) for run in (*references, *runs)]
    if not metric.of_item or any(own.value is None or own.at_most is not None for own in estimates):
        return None
    samples = []
    for reference, run in pairs:
        try:
            both = (
                [pair for pair in pair_outcomes(reference, run) if _counts(pair[1], task, metric)] if reference else []
            )
        except InputError:
            both = []
        if not both or len(references) != len(runs):
            return None
        changes = [metric.of_item(new) - metric.of_item(old) for old, new in both]
        samples.append(_sample(run, [new for _, new in both], changes))
    return paired_runs(samples) if len(samples) > 1 else paired(*samples[0])
