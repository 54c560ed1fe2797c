"""The figures of one series: a point for each cell and task, and the tests between the cells."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from pathlib import Path
from statistics import fmean
from typing import Any

from hsri_eval.analysis.compare import by_task, contrasts, pair_outcomes, pairs_or_none, without_unrotated
from hsri_eval.analysis.conditions import unshown_differences
from hsri_eval.analysis.differences import Contrast, Pairs, corrected_within, headline_difference
from hsri_eval.analysis.estimates import estimate
from hsri_eval.benchmarks.base import metric_of
from hsri_eval.identity import in_words
from hsri_eval.metrics.spending import SPENDING
from hsri_eval.records import Estimate, Metric, Note, Section
from hsri_eval.scoring.run import Run
from hsri_eval.scoring.sections import NO_FRAMES, OVERALL, sections
from hsri_eval.sweeps.axes import Axis, FootageAxis, Stop
from hsri_eval.sweeps.same_cells import Originals, contents, partly_the_same
from hsri_eval.sweeps.series import Series, cell_name, seeds_of, setting_name

ALL_ITEMS = "all"
Cell = Sequence[Run]
"""One run, or one for each seed."""


@dataclass(frozen=True)
class Point:
    """One task's headline `metric` at one setting. `part` is "all", or a source such as "verbal".

    `contrast` is against the setting named by `against`: the transcript alone, or for a control, the run it controls.
    """

    model: str
    setting: str
    frames: int | None
    control: str | None
    sampler: str | None
    frames_sent: float | None
    task: str
    part: str
    n: int
    metric: Metric
    score: Estimate
    against: str | None
    contrast: Contrast | None
    stop: Stop
    no_frames: int = 0
    """Of the `n` items, those that were asked without pictures. They are outside the contrast."""
    folders: tuple[Path, ...] = ()
    """There are several where the figures are a mean over seeds."""
    against_folders: tuple[Path, ...] = ()
    variant: str = ""
    """The varied settings that set this point's curve apart. `model` is the curve's full name, which ends in them."""
    cost: float | None = None
    input_tokens: float | None = None
    output_tokens: float | None = None
    """The cost and the tokens are means per item. A point for one source has none."""
    undecided: float = 0.0
    no_answer: float = 0.0
    """`undecided` and `no_answer` are shares of the replies."""
    shrunk: float = 0.0
    """The share of the run's items whose frames a budget of tokens made smaller."""
    same_as: Stop | None = None
    """An earlier stop that sent the same requests. This point is then neither drawn nor tested."""
    benchmark: str = ""

    @property
    def folder(self) -> Path:
        return self.folders[0]

    @property
    def asked(self) -> str:
        """The setting as its axis labels it, such as 8 or video."""
        return self.stop.label


@dataclass(frozen=True)
class Step:
    """The score at the `higher` stop of an axis, minus the score at the `lower`."""

    lower: Stop
    higher: Stop
    contrast: Contrast


def points_of(
    series: Series, axis: Axis, originals: Originals, mean_over: Sequence[str]
) -> tuple[list[Point], list[Note]]:
    """With what must be said about them. Only along the footage is there a reference, or are there controls."""
    plain = [cell for cell in series.cells if not cell[0].settings.control]
    if not isinstance(axis, FootageAxis):
        plain.sort(key=lambda cell: axis.stop(cell[0].settings).order)

    def first_like(cell: Cell) -> Cell:
        return next((other for other in plain if contents(other, originals) == contents(cell, originals)), cell)

    points, notes = [], []
    for cell in [*plain, *(cell for cell in series.cells if cell[0].settings.control)]:
        original = first_like(cell)
        reference = _reference(cell, plain) if isinstance(axis, FootageAxis) and original is cell else ()
        reference = reference and first_like(reference)
        other = reference if isinstance(axis, FootageAxis) else plain[0]
        if unshown := [found for pair in _by_seed(other, cell, mean_over) for found in unshown_differences(*pair)]:
            text = f"{cell_name(axis, cell[0])} cannot be compared with {cell_name(axis, other[0])}"
            notes.append(Note(text, subject=series.name, detail=in_words(unshown)))
            reference = ()
        same_as = None if original is cell else axis.stop(original[0].settings)
        points += [
            replace(point, model=series.name, variant=series.variant, same_as=same_as)
            for point in _points(cell, reference, axis, mean_over)
        ]
    in_line = [cell[0] for cell in plain if first_like(cell) is cell and axis.is_in_line(axis.stop(cell[0].settings))]
    return _corrected(points), notes + partly_the_same(axis, series.name, in_line)


def steps_of(points: Sequence[Point], axis: Axis, runs: Mapping[Path, Run], mean_over: Sequence[str]) -> list[Step]:
    """From each stop of one series to each higher one. The words alone are the reference, and no step starts there."""
    cells = {
        point.stop: [runs[folder] for folder in point.folders]
        for point in points
        if axis.is_in_line(point.stop) and not point.control and not point.same_as
    }
    steps = []
    for lower, higher in combinations(sorted(cells, key=lambda stop: stop.order), 2):
        seeds, benchmark = _by_seed(cells[lower], cells[higher], mean_over), cells[higher][0].benchmark
        if not any(unshown_differences(*pair) for pair in seeds):
            for task, parts in by_task([_pairs(*pair, axis) for pair in seeds], benchmark).items():
                contrast = headline_difference(task, parts, benchmark, mean_over=mean_over, with_no_answer=True)
                steps.append(Step(lower, higher, contrast))
    adjusted = corrected_within([(step.contrast.task == OVERALL, step.contrast) for step in steps])
    return [replace(step, contrast=contrast) for step, contrast in zip(steps, adjusted, strict=True)]


def _by_seed(reference: Cell, cell: Cell, mean_over: Sequence[str]) -> list[tuple[Run, Run]]:
    """Each run with the reference's run of the same seed, if there is one."""
    return [(old, new) for old in reference for new in cell if seeds_of(old, mean_over) == seeds_of(new, mean_over)]


def _pairs(reference: Run, run: Run, axis: Axis) -> Pairs:
    """An item that a setting or a control cannot change would only dilute a difference."""
    # A plug-in's own number may change the items themselves, which leaves nothing to pair.
    pair = pair_outcomes if isinstance(axis, FootageAxis) else pairs_or_none
    pairs = without_unrotated(reference, run, pair(reference, run))
    if axis.changes_footage:
        pairs = [(old, new) for old, new in pairs if not (old.no_frames or new.no_frames)]
    if run.settings.control == "shuffled":
        pairs = [(old, new) for old, new in pairs if not (new.reply and new.reply.saw_frames_in_order)]
    return pairs


def _corrected(points: Sequence[Point]) -> list[Point]:
    """Holm's correction, with a family of tests for each control and source. Overall rows form separate families."""
    tests = [((p.control, p.part, p.task == OVERALL), p.contrast) for p in points if p.contrast]
    adjusted = iter(corrected_within(tests))
    return [replace(point, contrast=next(adjusted)) if point.contrast else point for point in points]


def _reference(cell: Cell, plain: Sequence[Cell]) -> Cell:
    """The cell to compare with: the transcript alone, or for a control, the cell that it is a control of."""
    settings, others = cell[0].settings, [other for other in plain if other is not cell]
    if settings.control == "options-only":
        return max(reversed(others), key=lambda other: other[0].settings.frames or 0, default=())
    wanted = setting_name(settings.but(control=None)) if settings.control else "frames-0"
    return next((other for other in others if setting_name(other[0].settings) == wanted), ())


def _points(cell: Cell, reference: Cell, axis: Axis, mean_over: Sequence[str]) -> list[Point]:
    settings, benchmark = cell[0].settings, cell[0].benchmark
    split = (benchmark.ablation_breakdown or "") if isinstance(axis, FootageAxis) else ""
    by_seed = [_pairs(*pair, axis) for pair in _by_seed(reference, cell, mean_over)]
    of_runs = [sections(run.scores) for run in cell]
    sources = dict.fromkeys(source for run in cell for source in run.scores.overall.breakdowns.get(split, ()))
    replies = [outcome.reply for run in cell for outcome in run.outcomes if outcome.reply and outcome.scored]
    shrunk = fmean(bool(reply.shrunk_to) for reply in replies) if replies else 0.0
    points = []
    for part in (ALL_ITEMS, *sources):
        part_pairs = [
            [pair for pair in pairs if part == ALL_ITEMS or (split, part) in benchmark.breakdowns(pair[1].item)]
            for pairs in by_seed
        ]
        tests = {test.task: test for test in contrasts(part_pairs, benchmark, mean_over=mean_over, with_no_answer=True)}
        for task in dict.fromkeys(task for of_run in of_runs for task in of_run):
            found = [of_run[task] for of_run in of_runs if task in of_run]
            if part != ALL_ITEMS:
                found = [whole.breakdowns[split][part] for whole in found if part in whole.breakdowns.get(split, ())]
            if not found:
                continue
            metric = metric_of(benchmark, found[0].headline)
            if len(cell) == 1:
                score = found[0].score
            elif part == ALL_ITEMS:
                score = estimate(cell, task, metric, mean_over)
            else:
                score = Estimate(_mean([section.score.value for section in found]))
            points.append(
                Point(
                    model=settings.model,
                    setting=setting_name(settings),
                    frames=settings.frames,
                    control=settings.control,
                    sampler=settings.sampler,
                    frames_sent=_mean([run.scores.mean_frames_sent for run in cell]),
                    task=task,
                    part=part,
                    n=round(fmean(section.n for section in found)),
                    metric=metric,
                    score=score,
                    against=setting_name(reference[0].settings) if reference else None,
                    contrast=tests.get(task),
                    stop=axis.stop(settings),
                    no_frames=round(fmean(section.caveats.get(NO_FRAMES, 0) for section in found)),
                    folders=tuple(run.path for run in cell),
                    against_folders=tuple(run.path for run in reference),
                    undecided=fmean(section.undecided_share for section in found),
                    no_answer=fmean(section.share_of_replies("no_answer") for section in found),
                    shrunk=shrunk,
                    benchmark=cell[0].benchmark_name,
                    **_spending(found),
                )
            )
    return points


def _mean(values: Sequence[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return fmean(known) if len(known) == len(values) else None


def _spending(found: Sequence[Section]) -> dict[str, Any]:
    return {
        metric.name: _mean([section.metrics.get(metric.name, Estimate(None)).value for section in found])
        for metric in SPENDING
    }
