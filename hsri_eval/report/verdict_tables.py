"""A sweep's answers in words: whether frames help, and what each control says."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from hsri_eval.analysis.differences import Contrast
from hsri_eval.identity import FRAME_CONTROLS
from hsri_eval.records import grouped
from hsri_eval.report import sweep_words as say
from hsri_eval.report.contrast_tables import seems_significant
from hsri_eval.report.glossary import words
from hsri_eval.report.table import Cell, Rows, Table, percent
from hsri_eval.report.trend_tables import task_trend_tables, trend_table
from hsri_eval.report.undecided import mark_if
from hsri_eval.scoring.sections import sections
from hsri_eval.sweeps.axes import Axis
from hsri_eval.sweeps.curves import Curves, Sweep
from hsri_eval.sweeps.points import ALL_ITEMS, Point
from hsri_eval.sweeps.trends import has_trends, has_verdicts
from hsri_eval.sweeps.verdicts import SweepWarnings, Verdict, difference_of, falls, rises, verdicts

_CONTROL_ANSWERS = {
    "shuffled": ("The order of the frames matters", "Shuffled frames do {}"),
    "other-recording": ("The model uses these pictures", "Another recording's frames do {}"),
    "no-transcript": ("The model needs the transcript", "The pictures alone do {}"),
    "options-only": ("The model needs more than the options", "The options alone do {}"),
}
"""What it means if the control lowers the score, and what to say if it does not."""


def answer_tables(sweep: Sweep) -> list[Table]:
    """For each question that the sweep asks, a line for each series, over all the tasks. The controls come last."""
    footage = sweep.curves[0]
    task, warnings = say.main_task(footage), SweepWarnings(footage.runs)
    every = verdicts(footage) if has_verdicts(footage) else []
    tables = [_verdict_table(every, footage, warnings)] if every else []
    tables += [trend_table(curves) for curves in sweep.drawn if has_trends(curves)]
    if controls := [point for point in _control_points(footage) if point.task == task]:
        rows: Rows = [[p.model, str(p.control), _control_cell(p, footage, every, warnings)] for p in controls]
        title = f"What do the controls say? · {words(task)}"
        table = Table(title, ["model", "control", "answer"], rows, labels=2, prose=[2])
        tables.append(say.explained(table, footage, (_is_marked(point, warnings) for point in controls)))
    return tables


def _verdict_table(every: Sequence[Verdict], curves: Curves, warnings: SweepWarnings) -> Table:
    task = say.main_task(curves)
    rows: Rows = [
        [verdict.series, _with_tasks(verdict, every, curves, warnings)] for verdict in every if verdict.task == task
    ]
    method = "against the transcript alone, with 95% intervals in brackets."
    table = say.main_table("Do frames help", rows, curves, method)
    reported = [verdict for verdict in every if verdict.task == task or verdict.helps or verdict.hurts or verdict.falls]
    marks = (verdict.has_marks if verdict.task == task else verdict.could_be_overturned for verdict in reported)
    return say.explained(table, curves, marks)


def _with_tasks(verdict: Verdict, every: Sequence[Verdict], curves: Curves, warnings: SweepWarnings) -> Cell:
    return say.with_tasks(
        _verdict_cell(verdict, curves, warnings),
        [task for task in every if task.series == verdict.series and task is not verdict],
        {
            "rises": lambda task: task.helps,
            "falls": lambda task: task.hurts,
            "falls from fewer frames to more": lambda task: task.falls,
            "could not be measured": lambda task: verdict.measured and not task.measured,
        },
    )


def task_answer_tables(sweep: Sweep) -> list[Table]:
    """The answers for each task, where there are several."""
    footage = sweep.curves[0]
    task, warnings, tables = say.main_task(footage), SweepWarnings(footage.runs), []
    every = [verdict for verdict in verdicts(footage) if verdict.task != task] if has_verdicts(footage) else []
    for series, members in grouped(every, lambda verdict: verdict.series).items():
        rows: Rows = [[words(verdict.task), _verdict_cell(verdict, footage, warnings)] for verdict in members]
        table = Table(f"Do frames help, by task? · {series}", ["task", "answer"], rows, prose=[1])
        tables.append(say.explained(table, footage, (verdict.has_marks for verdict in members)))
    tables += [table for curves in sweep.drawn if has_trends(curves) for table in task_trend_tables(curves)]
    controls = [point for point in _control_points(footage) if point.task != task]
    for series, points in grouped(controls, lambda point: point.model).items():
        rows = [[str(p.control), words(p.task), _control_cell(p, footage, every, warnings)] for p in points]
        title = f"What do the controls say, by task? · {series}"
        table = Table(title, ["control", "task", "answer"], rows, labels=2, prose=[2])
        tables.append(say.explained(table, footage, (_is_marked(point, warnings) for point in points)))
    return tables


def _control_points(curves: Curves) -> list[Point]:
    return [point for point in curves.points if point.control and point.part == ALL_ITEMS]


def _largest(points: Sequence[Point], axis: Axis) -> str:
    """The largest of some differences that go the same way, and where the others are."""
    largest = max(points, key=lambda point: abs(difference_of(point.contrast)))
    others = [point.stop for point in points if point is not largest]
    size = say.size(largest.contrast, f" with {axis.amount(largest.stop)}")
    return f"{size}, and also with {axis.amount(*others)}" if others else size


def _at(points: Sequence[Point]) -> str:
    return ", ".join(point.asked for point in points)


def _verdict_cell(verdict: Verdict, curves: Curves, warnings: SweepWarnings) -> Cell:
    obstacles = verdict.obstacles
    along = [*_along_the_curve(verdict), *say.same_requests(verdict.points, verdict.axis)]
    if not verdict.measured:
        reasons = [why if len(obstacles) == 1 else f"{why} (at {_at(points)})" for why, points in obstacles.items()]
        return Cell(verdict.answer, reason=" ".join([f"{'; '.join(reasons)}.", *along]))
    sentences = [*_against_the_transcript(verdict), *along, *_against_another_recording(verdict)]
    unmeasured = [f"not measured at {_at(points)}: {why}" for why, points in obstacles.items()]
    answer = verdict.answer + mark_if(verdict.could_be_overturned)
    return _with_warnings(answer, sentences, verdict.measured, curves, warnings, unmeasured)


def _with_warnings(
    answer: str,
    sentences: Sequence[str],
    points: Sequence[Point],
    curves: Curves,
    warnings: SweepWarnings,
    more: Sequence[str] = (),
) -> Cell:
    doubts = [
        warning.text
        for point in points
        for warning in warnings.of_difference(point)
        if warning.topic not in ("replies", "chance")
    ]
    sides = [_reference(points[0], curves), *points]
    about_sides = [*say.over_seeds(sides, curves), *say.no_option(sides, curves)]
    return say.with_doubts(answer, [*sentences, *about_sides], [*doubts, *more])


def _reference(point: Point, curves: Curves) -> Point:
    place = (point.model, point.against_folders, point.task, point.part)
    return next(other for other in curves.points if (other.model, other.folders, other.task, other.part) == place)


def _against_the_transcript(verdict: Verdict) -> Iterator[str]:
    helps, hurts, axis = verdict.helps, verdict.hurts, verdict.axis
    if not helps and not hurts:
        best = max(verdict.measured, key=lambda point: difference_of(point.contrast))
        yield f"at best {say.size(best.contrast, f' with {axis.amount(best.stop)}')}."
        if best.contrast and seems_significant(best.contrast):
            yield "The interval misses zero, but among so many comparisons that could be luck."
        return
    if helps and hurts:
        yield f"{_largest(helps, axis)}; but {_largest(hurts, axis)}."
    else:
        yield f"{_largest(helps or hurts, axis)}."
    if level := [point.stop for point in verdict.measured if point not in (*helps, *hurts)]:
        yield f"No difference is found with {axis.amount(*level)}."


def _along_the_curve(verdict: Verdict) -> Iterator[str]:
    if verdict.beyond_enough:
        yield say.plateau(verdict.beyond_enough, verdict.axis)
    elif verdict.helps and verdict.steps and rises(verdict.steps[-1].contrast):
        yield f"The score is still rising at {verdict.axis.amount(verdict.steps[-1].higher)}."
    elif verdict.rise:
        yield from say.steps_in_words([verdict.rise], verdict.axis)
    yield from say.steps_in_words(verdict.falls, verdict.axis)


def _against_another_recording(verdict: Verdict) -> Iterator[str]:
    if not verdict.other_recording or not verdict.helps:
        return
    count = verdict.axis.amount(verdict.other_recording.stop)
    size = say.size(verdict.other_recording.contrast, f" with {count}")
    if not verdict.controlled:
        yield f"Another recording's frames were tried only with {count}, where no gain is found."
    elif falls(verdict.other_recording.contrast):
        yield f"Another recording's frames do worse than the right ones: {size}."
    elif verdict.control_keeps_the_gain:
        yield f"Another recording's frames do as well as the right ones: {size}."
    else:
        yield f"Another recording's frames cannot be told from the right ones: {size}."


def _is_marked(control: Point, warnings: SweepWarnings) -> bool:
    """The answer for `rotated` rests on no test, but an undecided reply could hide a choice that changed."""
    contrast = control.contrast
    if warnings.obstacle(control) or not contrast:
        return False
    if control.control == "rotated":
        return contrast.same_choice.value == 1 and bool(contrast.undecided or contrast.reference_undecided)
    return contrast.could_be_overturned


def _control_cell(point: Point, curves: Curves, every: Sequence[Verdict], warnings: SweepWarnings) -> Cell:
    contrast = point.contrast
    obstacle = warnings.obstacle(point)
    if obstacle or not contrast:
        return Cell("Could not be measured", reason=f"{obstacle}.")
    if point.control == "rotated":
        answer = _rotated_answer(point, contrast, curves)
    else:
        if_lower, otherwise = _CONTROL_ANSWERS[str(point.control)]
        level = "better" if rises(contrast) else "no worse, as far as we can tell"
        answer = if_lower if falls(contrast) else otherwise.format(level)
    reference = _reference(point, curves)
    answer += f", {'against' if point.control == 'options-only' else 'with'} {curves.axis.amount(reference.stop)}"
    elsewhere = [*_gain_elsewhere(point, reference, every)]
    sentences = [
        f"{say.size(contrast, ' from the same run without this control')}.",
        *elsewhere,
        *_given_away(point, curves),
    ]
    cell = _with_warnings(answer + mark_if(_is_marked(point, warnings)), sentences, [point], curves, warnings)
    return replace(cell, has_warning=cell.has_warning or bool(elsewhere))


def _rotated_answer(control: Point, contrast: Contrast, curves: Curves) -> str:
    same = contrast.same_choice.value
    if same is None:
        return "No item has a choice in both orders"
    changes = "never changes" if same == 1 else f"changes on {percent(1 - same)}% of the items"
    sides = (control, _reference(control, curves))
    opening = "Where both orders have one, the" if any(side.undecided or side.no_answer for side in sides) else "The"
    settings = next(run.settings for run in curves.runs if run.path == control.folder)
    is_sampled = same < 1 and (settings.is_sampled or settings.repeats > 1)
    resampled = " and it is sampled anew" if is_sampled else ""
    return f"{opening} choice {changes} when the options move{resampled}"


def _gain_elsewhere(control: Point, reference: Point, every: Sequence[Verdict]) -> Iterator[str]:
    """A control of the frames says nothing about a gain at a count where it did not run."""
    for verdict in every:
        is_its_curve = (verdict.series, verdict.task) == (control.model, control.task)
        if is_its_curve and control.control in FRAME_CONTROLS and verdict.helps and reference not in verdict.helps:
            here, gain = verdict.axis.amount(reference.stop), verdict.axis.amount(*(p.stop for p in verdict.helps))
            yield f"No gain is found with {here}. The gain is with {gain}, where this control did not run."


def _given_away(point: Point, curves: Curves) -> Iterator[str]:
    run = next(run for run in curves.runs if run.path == point.folder)
    chance, ends = sections(run.scores)[point.task].baselines.get("chance"), point.score.ci95
    if point.control == "options-only" and ends and chance is not None and ends[0] > chance:
        score = percent(point.score.value)
        yield f"The options give some answers away: they score {score}, and chance is {percent(chance)}."
