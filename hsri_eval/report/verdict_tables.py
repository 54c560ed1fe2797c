"""A sweep's answers in words: whether frames help, and what each control says."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from hsri_eval.analysis.compare import Contrast
from hsri_eval.records import grouped
from hsri_eval.report.contrast_tables import p_in_words, seems_significant
from hsri_eval.report.glossary import words
from hsri_eval.report.table import Cell, Rows, Table, percent, with_interval
from hsri_eval.scoring.sections import OVERALL, sections
from hsri_eval.sweeps.curves import ALL_ITEMS, Point, Sweep
from hsri_eval.sweeps.verdicts import Doubts, Verdict, falls, gap, reach, rises, varies_frames, verdicts

_CONTROL_ANSWERS = {
    "shuffled": ("The order of the frames matters", "Shuffled frames do {}"),
    "other-recording": ("The model uses these pictures", "Another recording's frames do {}"),
    "no-transcript": ("The model needs the transcript", "The pictures alone do {}"),
    "options-only": ("The model needs more than the options", "The options alone do {}"),
}
"""What it means if the control lowers the score, and what to say if it does not."""


def main_task(sweep: Sweep) -> str:
    """The row that speaks for the whole sweep."""
    tasks = {point.task for point in sweep.points}
    return tasks.pop() if len(tasks) == 1 else OVERALL


def answer_tables(sweep: Sweep) -> list[Table]:
    """A line for each series and each of its controls, over all the tasks."""
    task, found, tables = main_task(sweep), Doubts(sweep), []
    if varies_frames(sweep):
        every = verdicts(sweep)
        rows: Rows = [[own.series, _with_tasks(own, every, found)] for own in every if own.task == task]
        notes = ["Points are of accuracy, against the transcript alone, with 95% intervals in brackets."]
        tables.append(Table(f"Do frames help? · {words(task)}", ["model", "answer"], rows, notes, prose=[1]))
    if controls := control_points(sweep, task):
        rows = [[point.model, str(point.control), control_cell(point, sweep, found)] for point in controls]
        title = f"What do the controls say? · {words(task)}"
        tables.append(Table(title, ["model", "control", "answer"], rows, labels=2, prose=[2]))
    return tables


def _with_tasks(verdict: Verdict, every: Sequence[Verdict], found: Doubts) -> Cell:
    """A mean over tasks can hide that frames help on one and hurt on another."""
    tasks = [own for own in every if own.series == verdict.series and own is not verdict]
    ways = {"rises": [own for own in tasks if own.helps], "falls": [own for own in tasks if own.hurts]}
    said = [
        f"{way} on {'every one' if len(own) == len(tasks) else ', '.join(words(one.task) for one in own)}"
        for way, own in ways.items()
        if own
    ]
    cell = verdict_cell(verdict, found)
    return replace(cell, spread=f"{cell.spread} Task by task, the score {'; and it '.join(said)}.") if said else cell


def task_answer_tables(sweep: Sweep) -> list[Table]:
    """The same for each task, where there are several."""
    task, found, tables = main_task(sweep), Doubts(sweep), []
    own = [verdict for verdict in verdicts(sweep) if verdict.task != task] if varies_frames(sweep) else []
    for series, members in grouped(own, lambda verdict: verdict.series).items():
        rows: Rows = [[words(verdict.task), verdict_cell(verdict, found)] for verdict in members]
        tables.append(Table(f"Do frames help, by task? · {series}", ["task", "answer"], rows, prose=[1]))
    controls = [point for point in control_points(sweep) if point.task != task]
    for series, points in grouped(controls, lambda point: point.model).items():
        rows = [[str(point.control), words(point.task), control_cell(point, sweep, found)] for point in points]
        title = f"What do the controls say, by task? · {series}"
        tables.append(Table(title, ["control", "task", "answer"], rows, labels=2, prose=[2]))
    return tables


def control_points(sweep: Sweep, task: str | None = None) -> list[Point]:
    return [p for p in sweep.points if p.control and p.part == ALL_ITEMS and task in (None, p.task)]


def _frames(*counts: int | None) -> str:
    """Such as "1 frame", or "2 and 4 frames, and raw video"."""
    numbers = [str(count) for count in counts if count is not None]
    listed = " and ".join(filter(None, [", ".join(numbers[:-1]), *numbers[-1:]]))
    counted = [f"{listed} {'frame' if listed == '1' else 'frames'}"] if numbers else []
    return ", and ".join([*counted, *(["raw video"] if None in counts else [])])


def _size(contrast: Contrast | None, where: str = "") -> str:
    assert contrast is not None
    return f"{with_interval(contrast.difference, signed=True)} points{where} ({p_in_words(contrast)})"


def _largest(points: Sequence[Point]) -> str:
    """The largest of some differences that go the same way, and where the others are."""
    largest = max(points, key=lambda point: abs(gap(point.contrast)))
    others = [point.frames for point in points if point is not largest]
    size = _size(largest.contrast, f" with {_frames(largest.frames)}")
    return f"{size}, and also with {_frames(*others)}" if others else size


def _at(points: Sequence[Point]) -> str:
    return ", ".join(point.asked for point in points)


def verdict_cell(verdict: Verdict, found: Doubts) -> Cell:
    obstacles = verdict.obstacles
    if not verdict.measured:
        reasons = [why if len(obstacles) == 1 else f"{why} (at {_at(points)})" for why, points in obstacles.items()]
        return Cell(f"{verdict.answer}:", f"{'; '.join(reasons)}.")
    sentences = [*_against_the_transcript(verdict), *_along_the_curve(verdict), *_against_the_decoy(verdict)]
    doubts = [*dict.fromkeys(doubt.text for point in verdict.measured for doubt in found.of_difference(point))]
    doubts += [f"not measured at {_at(points)}: {why}" for why, points in obstacles.items()]
    sentences += [f"Beware: {'; '.join(doubts)}."] if doubts else []
    return Cell(f"{verdict.answer}:", " ".join(sentences))


def _against_the_transcript(verdict: Verdict) -> Iterator[str]:
    helps, hurts = verdict.helps, verdict.hurts
    if not helps and not hurts:
        best = max(verdict.measured, key=lambda point: gap(point.contrast))
        yield f"at best {_size(best.contrast, f' with {_frames(best.frames)}')}."
        if best.contrast and seems_significant(best.contrast):
            yield "The interval misses zero, but among so many comparisons that could be luck."
        return
    if helps and hurts:
        yield f"{_largest(helps)}; but {_largest(hurts)}."
    else:
        yield f"{_largest(helps or hurts)}."
    if level := [point.frames for point in verdict.measured if point not in (*helps, *hurts)]:
        yield f"No difference is found with {_frames(*level)}."


def _along_the_curve(verdict: Verdict) -> Iterator[str]:
    if onward := verdict.beyond_enough:
        most = max(reach(step.contrast)[1] for step in onward)
        bound = f" that these items can show (at most {percent(most, signed=True)} points)" if most > 0 else ""
        yield f"More than {_frames(onward[0].fewer)} {'adds' if onward[0].fewer == 1 else 'add'} nothing{bound}."
    elif verdict.helps and verdict.steps and rises(verdict.steps[-1].contrast):
        yield f"The score is still rising at {_frames(verdict.steps[-1].more)}."
    if fall := verdict.fall:
        yield f"From {fall.fewer} to {_frames(fall.more)}, the score moves by {_size(fall.contrast)}."


def _against_the_decoy(verdict: Verdict) -> Iterator[str]:
    if not verdict.decoy or not verdict.helps:
        return
    size = _size(verdict.decoy.contrast)
    if not verdict.controlled:
        count = _frames(verdict.decoy.frames)
        yield f"Another recording's frames were tried only with {count}, where no gain is found."
    elif falls(verdict.decoy.contrast):
        yield f"Another recording's frames do worse than the right ones: {size}."
    elif verdict.decoy_keeps_the_gain:
        yield f"Another recording's frames do as well as the right ones: {size}."
    else:
        yield f"Another recording's frames cannot be told from the right ones: {size}."


def control_cell(point: Point, sweep: Sweep, found: Doubts) -> Cell:
    contrast = point.contrast
    if (obstacle := found.obstacle(point)) or not contrast:
        return Cell("Could not be measured:", f"{obstacle}.")
    size = f"{_size(contrast, f' against {point.against}')}."
    if doubts := [doubt.text for doubt in found.of_difference(point)]:
        size += f" Beware: {'; '.join(doubts)}."
    if point.control == "rotated":
        same = contrast.same_choice.value
        changes = "never changes" if same == 1 else f"changes on {percent(1 - (same or 0))}% of the items"
        answer = (
            "No item has a choice in both orders" if same is None else f"The choice {changes} when the options move"
        )
        return Cell(f"{answer}:", size)
    if_lower, otherwise = _CONTROL_ANSWERS[str(point.control)]
    answer = (
        if_lower if falls(contrast) else otherwise.format("better" if rises(contrast) else "no worse that we can tell")
    )
    return Cell(f"{answer}:", " ".join([size, *_given_away(point, sweep)]))


def _given_away(point: Point, sweep: Sweep) -> Iterator[str]:
    run = next(run for run in sweep.runs if run.path == point.folder)
    chance, ends = sections(run.scores)[point.task].baselines.get("chance"), point.accuracy.ci95
    if point.control == "options-only" and ends and chance is not None and ends[0] > chance:
        score = percent(point.accuracy.value)
        yield f"The options give some answers away: they score {score}, and chance is {percent(chance)}."
