"""The sentences that every kind of a sweep's verdict uses."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TypeVar

from hsri_eval.analysis.differences import Contrast
from hsri_eval.analysis.score_warnings import unanswered_in_words
from hsri_eval.records import grouped
from hsri_eval.report.captions import metric_name
from hsri_eval.report.caveats import caveats
from hsri_eval.report.contrast_tables import p_in_words
from hsri_eval.report.glossary import words
from hsri_eval.report.table import MARK, Cell, Rows, Table, percent, with_interval
from hsri_eval.report.undecided import SWEEP_MARK_NOTE, mark_if, with_mark_explained
from hsri_eval.scoring.sections import OVERALL
from hsri_eval.scoring.warnings import share_in_words
from hsri_eval.settings.parts import flag
from hsri_eval.sweeps.axes import Axis
from hsri_eval.sweeps.curves import Curves, Sweep
from hsri_eval.sweeps.points import Point, Step
from hsri_eval.sweeps.trends import Trend
from hsri_eval.sweeps.verdicts import Verdict, difference_of, interval_of

_STEPS_NAMED = 10
Answer = TypeVar("Answer", bound=Verdict | Trend)


def main_task(sweep: Sweep | Curves) -> str:
    """The task that summarises the sweep: its only task, or else the overall row."""
    tasks = {point.task for point in sweep.points}
    return tasks.pop() if len(tasks) == 1 else OVERALL


def main_table(question: str, rows: Rows, curves: Curves, method: str) -> Table:
    """Each model's answer on the main task. `method` ends the sentence that names the metric."""
    task = main_task(curves)
    metric = metric_name(point for point in curves.points if point.task == task)
    notes = [f"Points are of {metric}, {method}"]
    return Table(f"{question}? · {words(task)}", ["model", "answer"], rows, notes, prose=[1])


def explained(table: Table, curves: Curves, marks: Iterable[bool]) -> Table:
    table = replace(table, caveats=caveats(curves.runs))
    return with_mark_explained(table, curves.runs, has_marks=any(marks), note=SWEEP_MARK_NOTE)


def size(contrast: Contrast | None, where: str = "") -> str:
    assert contrast is not None
    return f"{with_interval(contrast.difference, signed=True)} points{where} ({p_in_words(contrast)})"


def with_tasks(cell: Cell, tasks: Sequence[Answer], ways: Mapping[str, Callable[[Answer], object]]) -> Cell:
    """Adds each task's verdict, since a mean can hide that one task gains and another loses."""

    def named(members: Sequence[Answer]) -> str:
        if len(members) == len(tasks) and not any(task.could_be_overturned for task in members):
            return "every one"
        return ", ".join(words(task.task) + mark_if(task.could_be_overturned) for task in members)

    clauses = [f"{way} on {named(members)}" for way, goes in ways.items() if (members := [*filter(goes, tasks)])]
    if not clauses:
        return cell
    return replace(cell, reason=f"{cell.reason} Task by task, the score {'; and it '.join(clauses)}.")


def with_doubts(answer: str, sentences: Sequence[str], doubts: Sequence[str]) -> Cell:
    beware = [f"Beware: {'; '.join(dict.fromkeys(doubts))}."] if doubts else []
    return Cell(answer, reason=" ".join([*sentences, *beware]), has_warning=bool(doubts))


def no_option(sides: Sequence[Point], curves: Curves) -> Iterator[str]:
    """The share of replies that chose no option, on each side of the differences."""
    if any(side.undecided or side.no_answer for side in sides):
        shares = []
        for side in sides:
            where = "in the control" if side.control else f"with {curves.axis.amount(side.stop)}"
            shares.append(f"{share_in_words(side.undecided + side.no_answer)} {where}")
        yield f"Replies that {unanswered_in_words(curves.runs, sides[0].task)}: {', '.join(shares)}."


def steps_in_words(steps: Sequence[Step], axis: Axis, way: str = "falls") -> Iterator[str]:
    """The first step with its figures, and the others, which go the same `way`, by name."""

    def mark(step: Step) -> str:
        return mark_if(step.contrast.could_be_overturned)

    for step in steps[:1]:
        yield f"From {axis.span(step.lower, step.higher)}, the score moves by {size(step.contrast)}{mark(step)}."
    if others := [f"from {step.lower.label} to {step.higher.label}{mark(step)}" for step in steps[1:]]:
        in_all = f"between {len(others)} other pairs{mark_if(any(map(mark, steps[1:])))}, which the paired steps show"
        yield f"It also {way} {', '.join(others) if len(others) <= _STEPS_NAMED else in_all}."


def may_hide_a_gain(onward: Sequence[Step]) -> bool:
    """Whether any of these steps could be a gain, depending on the replies that chose no option."""
    return any(1 in step.contrast.possible_signs for step in onward)


def plateau(onward: Sequence[Step], axis: Axis) -> str:
    """For the steps from one stop to every higher one, none of which rises."""
    enough = onward[0].lower
    if may_hide_a_gain(onward):
        return f"No gain is found beyond {axis.amount(enough)}{MARK}."
    most = max(_largest_gain(step.contrast) for step in onward)
    bound = f" that these items can show (at most {percent(most, signed=True)} points)" if most > 0 else ""
    if axis.name != "frames":
        return f"Going beyond {axis.amount(enough)} adds nothing{bound}."
    return f"More than {axis.amount(enough)} {'adds' if enough.place == 1 else 'add'} nothing{bound}."


def _largest_gain(contrast: Contrast) -> float:
    """The upper end of the interval, and what the replies that chose no option could add to it."""
    hidden = max((extreme.difference - difference_of(contrast) for extreme in contrast.extremes), default=0.0)
    return interval_of(contrast)[1] + hidden


def same_requests(points: Sequence[Point], axis: Axis) -> Iterator[str]:
    for original, copies in grouped(points, lambda point: point.same_as).items():
        if original:
            stops = axis.amount(original, *(point.stop for point in copies))
            yield f"The requests are the same with {stops}, so these are one point."


def seeds_note(curves: Curves) -> list[str]:
    is_a_mean = any(len(point.folders) > 1 for point in curves.points)
    return [f"Scores are means over {' and '.join(map(flag, curves.mean_over))}."] if is_a_mean else []


def over_seeds(points: Sequence[Point], curves: Curves) -> Iterator[str]:
    if curves.mean_over and points:
        counts = [len(point.folders) for point in points]
        fewest, most = min(counts), max(counts)
        if fewest < most:
            yield f"The cells have {fewest} to {most} seeds, and each difference is over the seeds that both have."
        elif most > 1:
            yield f"Each figure is a mean over {most} seeds."
