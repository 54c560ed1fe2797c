"""From a run's outcomes to its scores."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from operator import attrgetter
from statistics import fmean

import numpy as np
from numpy.typing import NDArray

from hsri_eval.benchmarks.base import FullBenchmark, estimate_of, headline, in_order, metric_of, scores_keys
from hsri_eval.metrics.columns import ITEM, TASK, Selection, column, labels_of
from hsri_eval.metrics.intervals import mean_of_estimates
from hsri_eval.records import Estimate, Grade, Item, Judgement, Outcome, Scores, Section, grouped
from hsri_eval.scorers.base import Asked
from hsri_eval.scoring.people import agreement
from hsri_eval.scoring.spending import spending_metrics
from postprocess import Answer

STATUSES = ("answered", "no_answer", "undecided", "failed", "pending")
NO_FRAMES = "no_frames"
OVERALL = "overall"
Measure = Callable[[Sequence[Outcome]], Mapping[str, Estimate]]
Breakdowns = Callable[[Outcome], tuple[tuple[str, ...], ...]]
_IS_SCORED, _STATUS, _LATER, _HAS_NO_FRAMES = map(attrgetter, ("scored", "status", "later", "no_frames"))


def by_task(outcomes: Sequence[Outcome], benchmark: FullBenchmark) -> dict[str, list[Outcome]]:
    tasks = grouped(outcomes, lambda outcome: outcome.item.task)
    return {task: tasks[task] for task in in_order(benchmark, tasks)}


def score_sections(
    outcomes: Sequence[Outcome], benchmark: FullBenchmark, known: Mapping[str, Mapping[str, float]]
) -> tuple[Section, dict[str, Section]]:
    """The overall section and each task's. `known` holds the baselines that came with the data."""
    tasks, every = {}, Selection(outcomes)
    breakdowns = partial(_breakdowns, benchmark)
    every_scored = _scored(every)
    for read in (breakdowns, _STATUS, _LATER, _HAS_NO_FRAMES, _is_undecided):
        column(every_scored, read)  # Every task and every part of one then takes its values from here.
    for task in in_order(benchmark, column(every, TASK).distinct):
        of_task, scored = _of_task(every, task), _of_task(every_scored, task)
        has_targets = scored and of_task[0].item.target is not None
        baselines = _baselines(scored, benchmark) | dict(known.get(task, {})) if has_targets else {}
        tasks[task] = _section(of_task, scored, benchmark, benchmark.metrics, baselines, breakdowns)
    baselines = {}
    if parts := [section for section in tasks.values() if section.n]:
        pooled = labels_of(every, benchmark.strata) is None
        pooled &= not headline(benchmark, tasks).by_task
        weights = [section.n if pooled else 1 for section in parts]
        names = [name for name in parts[0].baselines if all(name in section.baselines for section in parts)]
        # A baseline's own denominators would weigh the tasks in a pooled ratio, and those are not known.
        if not (pooled and len(parts) > 1 and headline(benchmark, tasks).size_of_item):
            baselines = {name: fmean([section.baselines[name] for section in parts], weights) for name in names}
    return _section(every, every_scored, benchmark, benchmark.overall, baselines, breakdowns), tasks


def _of_task(outcomes: Selection, task: str) -> Selection:
    tasks = column(outcomes, TASK)
    code = tasks.distinct.index(task) if task in tasks.distinct else -1
    return outcomes.part(np.flatnonzero(tasks.codes == code))


def _scored(outcomes: Selection) -> Selection:
    is_scored = column(outcomes, _IS_SCORED)
    return outcomes if all(is_scored) else outcomes.part(np.flatnonzero(is_scored))


def _breakdowns(benchmark: FullBenchmark, outcome: Outcome) -> tuple[tuple[str, ...], ...]:
    return tuple(map(tuple, benchmark.breakdowns(outcome.item)))


def _parts(outcomes: Selection, breakdowns: Breakdowns) -> dict[str, dict[str, NDArray[np.intp]]]:
    """For each breakdown and each of its values, the positions of the outcomes that have it."""
    kinds = column(outcomes, breakdowns)
    positions = np.split(np.argsort(kinds.codes, kind="stable"), np.bincount(kinds.codes).cumsum()[:-1])
    parts: dict[str, dict[str, list[NDArray[np.intp]]]] = defaultdict(lambda: defaultdict(list))
    for kind, of_kind in zip(kinds.distinct, positions, strict=False):
        for name, value in kind:
            parts[name][value].append(of_kind)
    return {
        name: {value: np.sort(np.concatenate(values[value])) for value in sorted(values)}
        for name, values in sorted(parts.items())
    }


def _samples(outcomes: Sequence[Outcome]) -> Iterator[Sequence[Outcome]]:
    """Each item's first sample, then each item's second, and so on. An item that fewer people answered repeats them."""
    rounds = [(replace(outcome, later=()), *outcome.later) for outcome in outcomes]
    for number in range(math.lcm(*map(len, rounds))):
        yield [of_item[number % len(of_item)] for of_item in rounds]


def _baselines(outcomes: Sequence[Outcome], benchmark: FullBenchmark) -> dict[str, float]:
    """Chance can depend on how many options a reply chose, so it is a mean over the samples as the score is."""
    if not outcomes[0].is_sampled:
        return benchmark.baselines(outcomes)
    samples = [*map(benchmark.baselines, _samples(outcomes))]
    return {name: fmean(sample[name] for sample in samples) for name in samples[0]}


def count_statuses(outcomes: Sequence[Outcome]) -> dict[str, int]:
    """Counts every rotation and sample. An item that is not scored counts once."""
    statuses = column(outcomes, _STATUS)
    counts = Counter(dict(zip(statuses.distinct, np.bincount(statuses.codes).tolist(), strict=True)))
    counts.update(later.status for later in chain.from_iterable(filter(None, column(outcomes, _LATER))))
    return {status: counts[status] for status in STATUSES}


def sections(scores: Scores) -> Mapping[str, Section]:
    """Each task's section, and the overall section where there are several tasks."""
    return {**scores.tasks, OVERALL: scores.overall} if len(scores.tasks) > 1 else scores.tasks


def _section(
    outcomes: Selection,
    scored: Selection,
    benchmark: FullBenchmark,
    measure: Measure,
    baselines: dict[str, float],
    breakdowns: Breakdowns,
) -> Section:
    in_every_round = partial(_in_every_round, measure, benchmark)

    def headline_name(members: Selection) -> str:
        return headline(benchmark, column(members or outcomes, TASK).distinct).name

    def part(members: Selection) -> Section:
        no_frames = count_caveats([], sum(column(members, _HAS_NO_FRAMES)), benchmark)
        counts = count_statuses(members)
        return Section(len(members), measured(members), counts, caveats=no_frames, headline=headline_name(members))

    def measured(members: Selection) -> Mapping[str, Estimate]:
        if members and members[0].item.target is not None:
            return _with_at_most(in_every_round, benchmark, members)
        note = "there are no answers to score against" if members else "no item was scored"
        return {headline_name(members): Estimate(None, note=note)}

    return Section(
        n=len(scored),
        metrics={**measured(scored), **spending_metrics(scored)},
        counts=count_statuses(outcomes),
        baselines=baselines,
        breakdowns={
            name: {value: part(scored.part(positions)) for value, positions in values.items()}
            for name, values in _parts(scored, breakdowns).items()
        },
        caveats=count_caveats(column(scored, ITEM), sum(column(scored, _HAS_NO_FRAMES)), benchmark),
        headline=headline_name(scored),
    )


def at_best(outcome: Outcome, statuses: Sequence[str] = ("undecided",)) -> Outcome:
    """The outcome as it would be if each reply with one of these statuses were right."""
    if not outcome.has_status(*statuses):
        return outcome
    outcome = replace(outcome, later=tuple(at_best(later, statuses) for later in outcome.later))
    if outcome.status not in statuses:
        return outcome
    grade = None
    if outcome.grade:
        denominator = outcome.grade.size_if_right or outcome.grade.counts[1]
        grade = Grade(outcome.item.target, 1.0, (denominator, denominator))
    return replace(outcome, answer=Answer(outcome.item.gold, "answered", "supposed"), grade=grade)


def _is_undecided(outcome: Outcome) -> bool:
    return outcome.has_status("undecided")


def _with_at_most(measure: Measure, benchmark: FullBenchmark, outcomes: Selection) -> Mapping[str, Estimate]:
    metrics = dict(measure(outcomes))
    if any(column(outcomes, _is_undecided)):
        for name, best in measure(outcomes.changed(at_best)).items():
            if metric_of(benchmark, name).improves_with_right_answers and best.value != metrics[name].value:
                metrics[name] = replace(metrics[name], at_most=best.value)
    return metrics


def _in_every_round(measure: Measure, benchmark: FullBenchmark, outcomes: Sequence[Outcome]) -> Mapping[str, Estimate]:
    """The benchmark's metrics, averaged over any samples, and the scorer's own for rotations, votes and likelihoods."""
    if outcomes[0].is_sampled:
        samples = [*map(measure, _samples(outcomes))]
        metrics = {
            name: mean_of_estimates([sample[name] for sample in samples], metric_of(benchmark, name))
            for name in samples[0]
        }
        is_of_people = bool(outcomes[0].item.answered_by)
        for name, mean in metrics.items():
            if (metric := metric_of(benchmark, name)).of_item:
                pooled = estimate_of(benchmark, metric, outcomes)
                metrics[name] = pooled if is_of_people else replace(pooled, note=mean.note)
            elif is_of_people:
                # It is no mean of items, so its interval could not allow for the people.
                metrics[name] = replace(mean, ci95=None)
        if is_of_people:
            metrics |= agreement(outcomes, benchmark)
    else:
        metrics = dict(measure(outcomes))
    scoring, *others = {benchmark.task(task).scoring for task in column(outcomes, TASK).distinct}
    asked = Asked(
        benchmark.settings.circular, scores_keys(benchmark), partial(estimate_of, benchmark), benchmark.baselines
    )
    return metrics if others else metrics | scoring.further_metrics(outcomes, asked)


def count_caveats(items: Sequence[Item], no_frames: int, benchmark: FullBenchmark) -> dict[str, int]:
    counts = Counter(chain.from_iterable(item.meta for item in items))
    counts[NO_FRAMES] = no_frames
    return {name: counts[name] for name in (*benchmark.caveats, NO_FRAMES) if counts[name]}


def frames_sent(outcomes: Sequence[Outcome]) -> float | None:
    """The mean over items; None where no reply says, as for a replay or a server that samples a video itself."""
    counts = [len(outcome.reply.frames) for outcome in outcomes if outcome.reply and outcome.reply.frames is not None]
    return fmean(counts) if counts else None


def versions(outcomes: Sequence[Outcome]) -> dict[str, list[str]]:
    """The versions that answered and extracted, since a served name can stand for other weights from day to day."""
    answers = [outcome.answer for outcome in outcomes if outcome.answer and outcome.answer.model]
    return {
        "model": sorted({str(o.reply.model) for o in outcomes if o.reply and o.reply.model and o.reply.final}),
        "extractor": sorted({str(answer.model) for answer in answers if not isinstance(answer, Judgement)}),
        "judge": sorted({str(answer.model) for answer in answers if isinstance(answer, Judgement)}),
    }


def failures(outcomes: Sequence[Outcome]) -> dict[str, list[Outcome]]:
    """The failed items, by cause."""
    failed = (outcome for outcome in outcomes if outcome.cause)
    return dict(sorted(grouped(failed, lambda outcome: str(outcome.cause)).items()))
