"""In words and figures: which way the score moves along a numeric setting."""

from collections.abc import Iterator, Sequence

from hsri_eval.records import grouped
from hsri_eval.report import sweep_words as say
from hsri_eval.report.contrast_tables import seems_significant
from hsri_eval.report.glossary import words
from hsri_eval.report.table import Cell, Rows, Table
from hsri_eval.report.undecided import mark_if
from hsri_eval.scoring.warnings import share_in_words
from hsri_eval.sweeps.curves import Curves
from hsri_eval.sweeps.points import Step
from hsri_eval.sweeps.trends import Trend, trends
from hsri_eval.sweeps.verdicts import SweepWarnings, difference_of, rises


def _question(every: Sequence[Trend], curves: Curves) -> str:
    if any(trend.trades_sharpness for trend in every):
        return "More frames, or sharper ones"
    return f"Do {curves.axis.more} help"


def _has_marks(trend: Trend) -> bool:
    is_marked = any(step.contrast.could_be_overturned for step in _told(trend))
    return trend.could_be_overturned or is_marked or say.may_hide_a_gain(trend.beyond_enough)


def trend_table(curves: Curves) -> Table:
    """A line for each series, over all the tasks."""
    task, warnings, every = say.main_task(curves), SweepWarnings(curves.runs), trends(curves)
    rows: Rows = [[trend.series, _with_tasks(trend, every, curves, warnings)] for trend in every if trend.task == task]
    method = "with 95% intervals in brackets. Each value is tested against each lower one."
    table = say.main_table(_question(every, curves), rows, curves, method)
    reported = [trend for trend in every if trend.task == task or trend.rises or trend.falls]
    marks = (_has_marks(trend) if trend.task == task else trend.could_be_overturned for trend in reported)
    return say.explained(table, curves, marks)


def task_trend_tables(curves: Curves) -> list[Table]:
    task, warnings, every, tables = say.main_task(curves), SweepWarnings(curves.runs), trends(curves), []
    for series, members in grouped((trend for trend in every if trend.task != task), lambda t: t.series).items():
        rows: Rows = [[words(trend.task), _cell(trend, curves, warnings)] for trend in members]
        table = Table(f"{_question(members, curves)}, by task? · {series}", ["task", "answer"], rows, prose=[1])
        tables.append(say.explained(table, curves, map(_has_marks, members)))
    return tables


def _with_tasks(trend: Trend, every: Sequence[Trend], curves: Curves, warnings: SweepWarnings) -> Cell:
    return say.with_tasks(
        _cell(trend, curves, warnings),
        [task for task in every if task.series == trend.series and task is not trend],
        {
            "rises": lambda task: task.rises,
            "falls": lambda task: task.falls,
            "could not be measured": lambda task: trend.steps and not task.steps,
        },
    )


def _cell(trend: Trend, curves: Curves, warnings: SweepWarnings) -> Cell:
    axis, distinct = trend.axis, [point for point in trend.points if not point.same_as]
    tested = [point for point in distinct if any(point.stop in (step.lower, step.higher) for step in trend.steps)]
    doubts = [
        f"not measured at {point.asked}: {warning.text}" if warning.is_fatal else warning.text
        for point in distinct
        for warning in warnings.of_score(point)
        if warning.is_fatal or warning.topic != "replies"
    ]
    sentences = [*_along(trend), *say.same_requests(trend.points, axis), *_sharpness(trend, curves)]
    if len(trend.points) == 1:
        sentences.append(f"It has run only with {axis.amount(trend.points[0].stop)}.")
    elif len(distinct) > 1 and not trend.steps:
        sentences.append("No two values have enough comparable items, in enough clusters, for a test.")
    sentences += [*say.over_seeds(tested, curves), *say.no_option(tested, curves)]
    return say.with_doubts(trend.answer + mark_if(trend.could_be_overturned), sentences, doubts)


def _told(trend: Trend) -> list[Step]:
    """The significant steps, or if there are none the one that gains the most."""
    return [*trend.rises, *trend.falls] or sorted(trend.steps, key=lambda step: -difference_of(step.contrast))[:1]


def _along(trend: Trend) -> Iterator[str]:
    if not trend.rises and not trend.falls:
        for best in _told(trend):
            where = f" from {trend.axis.span(best.lower, best.higher)}"
            yield f"at best {say.size(best.contrast, where)}{mark_if(best.contrast.could_be_overturned)}."
            if seems_significant(best.contrast):
                yield "The interval misses zero, but among so many comparisons that could be luck."
        return
    yield from say.steps_in_words(trend.rises, trend.axis, "rises")
    if trend.beyond_enough:
        yield say.plateau(trend.beyond_enough, trend.axis)
    elif len(trend.steps) > 1 and rises(trend.steps[-1].contrast):
        yield f"The score is still rising at {trend.axis.amount(trend.steps[-1].higher)}."
    yield from say.steps_in_words(trend.falls, trend.axis)


def _sharpness(trend: Trend, curves: Curves) -> Iterator[str]:
    """What a budget of tokens did to the frames, since the count or the rate is then not all that changes."""
    folders = {folder for point in trend.points for folder in point.folders}
    has_budget = any(run.settings.clip_tokens for run in curves.runs if run.path in folders)
    if not has_budget or not trend.axis.changes_footage:
        return
    shares = [f"{share_in_words(p.shrunk)} with {trend.axis.amount(p.stop)}" for p in trend.points if not p.same_as]
    if any(point.shrunk for point in trend.points):
        yield f"Items whose frames the budget shrank: {', '.join(shares)}."
    else:
        yield "The budget shrank no frame."
