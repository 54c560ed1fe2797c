"""What the charts of scores show: each task beside its baselines, and a radar of all of them."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from hsri_eval.analysis.compare import OVERALL
from hsri_eval.records import Estimate, Metric
from hsri_eval.report.captions import extractor_note, run_names, unlike_items
from hsri_eval.report.charts import INTERVALS, Axis, batches, overall_notes, shared_chance
from hsri_eval.report.score_tables import metrics_in, overall_last, sections
from hsri_eval.scoring.run import Run


@dataclass(frozen=True)
class Mark:
    """One run's score on one task. Baselines are its own, because they depend on its items and its answers."""

    series: int
    estimate: Estimate
    baselines: Mapping[str, float]


@dataclass(frozen=True)
class ScoreChart:
    title: str
    benchmark: str
    metric: Metric
    series: Sequence[str]
    tasks: Mapping[str, Sequence[Mark]]
    axis: Axis
    notes: Sequence[str]

    @property
    def baselines(self) -> list[str]:
        return list(dict.fromkeys(name for marks in self.tasks.values() for mark in marks for name in mark.baselines))


@dataclass(frozen=True)
class Radar:
    """`values` has a row for each series and a column for each task. None is a task with no score, never a zero."""

    title: str
    benchmark: str
    series: Sequence[str]
    tasks: Sequence[str]
    values: Sequence[Sequence[float | None]]
    chance: Sequence[float | None]
    notes: Sequence[str]

    def spot(self, task: int, value: float) -> tuple[float, float]:
        """Right and up from the centre, in a circle of radius 1. The tasks go clockwise from the top."""
        angle = math.tau * task / len(self.tasks)
        return value * math.sin(angle), value * math.cos(angle)

    def edges(self, values: Sequence[float | None]) -> list[tuple[tuple[float, float], tuple[float, float]]]:
        """The sides of a polygon, without those that would cross a task with no value."""
        spots = [None if value is None else self.spot(task, value) for task, value in enumerate(values)]
        return [(one, other) for one, other in zip(spots, [*spots[1:], spots[0]], strict=True) if one and other]


def by_benchmark(runs: Sequence[Run]) -> list[list[Run]]:
    names = dict.fromkeys(run.settings.benchmark for run in runs)
    return [[run for run in runs if run.settings.benchmark == name] for name in names]


def _caveats(runs: Sequence[Run]) -> list[str]:
    return [*unlike_items(runs), extractor_note(runs)]


def score_charts(runs: Sequence[Run]) -> list[ScoreChart]:
    """One for each benchmark and headline metric."""
    charts = []
    for own in (own for group in by_benchmark(runs) for own in batches(group)):
        metrics = metrics_in(own[0], [section for run in own for section in sections(run).values()], ["chart"])
        charts += [_score_chart(own, metric) for metric in metrics if metric.unit != "number"]
    return [chart for chart in charts if chart.tasks]


def _score_chart(runs: Sequence[Run], metric: Metric) -> ScoreChart:
    marks: dict[str, list[Mark]] = {}
    for series, run in enumerate(runs):
        for task, section in sections(run).items():
            if (estimate := section.metrics.get(metric.name)) and estimate.value is not None:
                baselines = section.baselines if metric.against_baselines else {}
                marks.setdefault(task, []).append(Mark(series, estimate, baselines))
    benchmark = runs[0].settings.benchmark
    return ScoreChart(
        title=f"{benchmark}: {metric}, in percent",
        benchmark=benchmark,
        metric=metric,
        series=run_names(runs),
        tasks={task: marks[task] for task in overall_last(marks)},
        axis=Axis(-1.0 if metric.unit == "signed share" else 0.0),
        notes=[INTERVALS, *overall_notes(mark.estimate for mark in marks.get(OVERALL, ())), *_caveats(runs)],
    )


def radars(runs: Sequence[Run]) -> list[Radar]:
    """One for each benchmark on which three tasks or more were scored."""
    charts = (_radar(own) for group in by_benchmark(runs) for own in batches(group))
    return [chart for chart in charts if len(chart.tasks) >= 3]


def _radar(runs: Sequence[Run]) -> Radar:
    scored = [{task: s.metrics["accuracy"].value for task, s in run.scores.tasks.items() if s.n} for run in runs]
    tasks = list(dict.fromkeys(task for own in scored for task in own))
    chance = [shared_chance(runs, task) for task in tasks]
    return Radar(
        title=f"{runs[0].settings.benchmark}: accuracy by task, in percent",
        benchmark=runs[0].settings.benchmark,
        series=run_names(runs),
        tasks=tasks,
        values=[[own.get(task) for task in tasks] for own in scored],
        chance=chance,
        notes=(["Chance is left out where it differs between the runs."] if None in chance else []) + _caveats(runs),
    )
