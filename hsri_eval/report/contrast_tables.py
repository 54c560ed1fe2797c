"""Comparisons and sweeps as tables."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from hsri_eval.analysis.compare import Comparison
from hsri_eval.analysis.differences import Contrast
from hsri_eval.metrics.power import WANTED
from hsri_eval.metrics.spending import SPENDING
from hsri_eval.records import Estimate, grouped
from hsri_eval.report.captions import heading, metric_name, samplers
from hsri_eval.report.caveats import caveats, caveats_with_shares
from hsri_eval.report.glossary import CONTROLS, capitalised, words
from hsri_eval.report.people import people_notes
from hsri_eval.report.score_tables import figure
from hsri_eval.report.table import MISSING, Cell, Table, percent, table_of, with_interval, with_remarks
from hsri_eval.report.undecided import SWEEP_MARK_NOTE, mark_if, unreadable_runs, with_mark_explained, with_undecided
from hsri_eval.scoring.run import Run
from hsri_eval.scoring.sections import OVERALL
from hsri_eval.sweeps.axes import FRAMES, Axis
from hsri_eval.sweeps.curves import Curves, Sweep
from hsri_eval.sweeps.points import ALL_ITEMS, Point, Step
from hsri_eval.sweeps.trends import has_trends
from hsri_eval.sweeps.verdicts import SweepWarnings

_CURVE_FAMILY = "the settings of frames, apart for each source, and for the overall row apart from the tasks"
_CONTROL_FAMILY = "the tasks of each control, apart from its overall row"
_NOT_COLUMNS = ("metric", "score", "contrast", "folders", "against_folders", "stop", "shrunk", "same_as")
_SAME_CHOICE = "Same choice is of the items on which both have an answer."
_GOLD = "difference in gold probability"
_NO_INTERVAL = "A figure with no interval rests on fewer than five clusters."


def _p(contrast: Contrast | None) -> str:
    p = contrast.p_corrected if contrast else None
    return MISSING if p is None else "<0.001" if p < 0.001 else f"{p:.3f}"


def p_in_words(contrast: Contrast) -> str:
    p = _p(contrast)
    return "corrected p " + (p.replace("<", "< ") if p.startswith("<") else f"= {p}")


def seems_significant(contrast: Contrast) -> bool:
    """Whether the interval misses zero although the corrected test finds nothing. Intervals are not corrected."""
    ends = contrast.difference.ci95
    return ends is not None and (ends[0] >= 0 or ends[1] <= 0) and not contrast.sign


def _difference(contrast: Contrast | None, doubts: Sequence[str] = ()) -> Cell:
    if not contrast:
        return with_remarks(MISSING, doubts)
    cell = with_interval(contrast.difference, signed=True)
    star = "*" if contrast.sign else ""
    cell = replace(cell, spread=cell.spread + star + mark_if(contrast.could_be_overturned))
    luck = [f"could be luck: {p_in_words(contrast)}"] if seems_significant(contrast) else []
    return with_remarks(cell, [*luck, *doubts])


def _contrast_cells(contrast: Contrast | None, doubts: Sequence[str] = ()) -> dict[str, Any]:
    same = percent(contrast.same_choice.value if contrast else None)
    return {"difference": _difference(contrast, doubts), "p": _p(contrast), "same choice": same}


def _test_notes(contrasts: Sequence[Contrast], family: str) -> list[str]:
    notes = []
    if any(contrast.p is not None for contrast in contrasts):
        notes.append(f"* marks p < 0.05. p is two-sided, respects the clusters, and is Holm-corrected for {family}.")
    if any(map(seems_significant, contrasts)):
        notes.append("The 95% intervals are not corrected, so one that misses zero without a star could be luck.")
    if any(contrast.p is None for contrast in contrasts):
        notes.append(_NO_INTERVAL)
    return notes


def _comparison_row(contrast: Contrast, *, has_gold: bool) -> dict[str, Any]:
    reference = with_interval(Estimate(contrast.reference, contrast.reference_ci95))
    return {
        "task": contrast.task,
        "n": contrast.n,
        "reference": with_undecided(reference, contrast.reference_undecided),
        "run": with_undecided(with_interval(Estimate(contrast.score, contrast.ci95)), contrast.undecided),
        **_contrast_cells(contrast),
        "gained": contrast.gained,
        "lost": contrast.lost,
        **({_GOLD: _difference(contrast.gold_probability)} if has_gold else {}),
    }


def comparison_table(comparison: Comparison, runs: Sequence[Run]) -> Table:
    """`runs` are the reference and the run."""
    has_gold = any(contrast.gold_probability for contrast in comparison.contrasts)
    rows = [_comparison_row(contrast, has_gold=has_gold) for contrast in comparison.contrasts]
    changes = "; ".join(f"{name} {old} → {new}" for name, (old, new) in comparison.settings.items())
    metrics = " or ".join(dict.fromkeys(words(contrast.metric) for contrast in comparison.contrasts))
    notes = [
        f"Figures are of {metrics}. Reference: {heading(runs[0])}. Run: {heading(runs[1])}.",
        f"Settings that differ: {changes or 'none'}.",
    ]
    notes += [*_test_notes(comparison.contrasts, "all of the comparisons"), _SAME_CHOICE]
    # More items would not shrink the variance between people, as the note on power assumes.
    notes += people_notes(runs) or _power_note(comparison.contrasts[-1])
    if comparison.left_out:
        is_rotated = any(run.settings.control == "rotated" for run in runs)
        unmoved = ", or that the control could not rotate," if is_rotated else ""
        notes.append(f"{comparison.left_out:,} items that the two did not both score{unmoved} are left out.")
    if "method" in comparison.settings:
        notes.append("The methods differ, so this compares methods rather than models.")
    if comparison.unlike_choices:
        unlike, both = comparison.unlike_choices
        notes.append(f"The likeliest option is not the reply's on {unlike:,} of the {both:,} items where both chose.")
    for change in ("gained", "lost"):
        if ids := [row["id"] for row in comparison.flipped if row["change"] == change]:
            more = f", and {len(ids) - 3:,} more, which --out writes" if len(ids) > 3 else ""
            notes.append(f"{change.capitalize()}: {', '.join(ids[:3])}{more}.")
    table = table_of(f"{comparison.run} against {comparison.reference}", rows, notes)
    table = replace(table, lead=unreadable_runs(runs, [comparison.reference, comparison.run]))
    table = replace(table, caveats=caveats_with_shares(runs))
    return with_mark_explained(table, runs, has_marks=_has_marks(comparison.contrasts))


def _power_note(contrast: Contrast) -> list[str]:
    if not (power := contrast.power):
        return []
    which = "overall" if contrast.task == OVERALL else f"in {words(contrast.task)}"
    found = f"a true difference {which} of {percent(power.detectable)} points"
    if power.detectable >= 1:
        found = f"no difference {which}"
    return [
        f"Four times in five, one test on these {contrast.n:,} items would detect "
        f"{found}. To detect {100 * WANTED:g} points would take "
        f"about {power.items_needed:,} items, with as many in each cluster as now. Correcting for several tests takes "
        "more."
    ]


def _has_marks(contrasts: Iterable[Contrast | None], *, with_gold: bool = True) -> bool:
    tests = [contrast for contrast in contrasts if contrast]
    if with_gold:
        tests += [test.gold_probability for test in tests if test.gold_probability]
    return any(test.could_be_overturned for test in tests)


def _explained(table: Table, curves: Curves, points: Sequence[Point], *, with_gold: bool = False) -> Table:
    has_marks = _has_marks((point.contrast for point in points), with_gold=with_gold)
    table = replace(table, caveats=caveats(curves.runs))
    return with_mark_explained(table, curves.runs, has_marks=has_marks, note=SWEEP_MARK_NOTE)


def detail_tables(sweep: Sweep) -> list[Table]:
    footage, *others = sweep.curves
    return [
        table
        for curves in (footage, *others)
        for table in _detail_tables(curves, has_scores=curves.has_several_stops or not others)
    ]


def _detail_tables(curves: Curves, *, has_scores: bool) -> list[Table]:
    tables, warnings, axis = [], SweepWarnings(curves.runs), curves.axis
    for model, points in grouped(curves.points, lambda point: point.model).items():
        about = f"{model} · sampler {samplers(points)}"
        curve, controls = [p for p in points if not p.control], [p for p in points if p.control]
        if curve and has_scores:
            tables.append(_score_matrix(about, [point for point in curve if point.part == ALL_ITEMS], axis, warnings))
        if has_trends(curves) and curves.steps[model]:
            tables.append(_step_matrix(about, curves.steps[model], curves))
        if any(point.contrast for point in curve):
            paired = [point for point in curve if point.against]
            tables.append(_explained(_difference_matrix(about, paired, axis, warnings), curves, paired))
        golds = [replace(p, contrast=p.contrast.gold_probability) for p in curve if _has_gold(p) and p.contrast]
        if golds:
            table = _difference_matrix(about, golds, axis, warnings, " in the gold's probability")
            tables.append(_explained(table, curves, golds))
        if controls:
            whole = [point for point in controls if point.part == ALL_ITEMS]
            tables.append(_explained(_controls(about, whole, warnings), curves, whole, with_gold=True))
    return tables


def _has_gold(point: Point) -> bool:
    return bool(point.contrast and point.contrast.gold_probability)


def _sent(point: Point) -> str:
    return MISSING if point.frames_sent is None else f"{point.frames_sent:.1f}"


def _corner(axis: Axis) -> str:
    return "frames asked" if axis == FRAMES else axis.title


def _step_matrix(about: str, steps: Sequence[Step], curves: Curves) -> Table:
    rows: dict[str, dict[str, str | Cell]] = {}
    for step in steps:
        row = rows.setdefault(step.contrast.task, {"task": step.contrast.task})
        row[f"{step.lower.label} to {step.higher.label}"] = _difference(step.contrast)
    tests = [step.contrast for step in steps]
    notes = _test_notes(tests, "all of the steps, with the overall row apart from the tasks")
    table = table_of(f"Paired steps in {curves.axis.title} · {about}", list(rows.values()), notes)
    table = replace(table, caveats=caveats(curves.runs))
    return with_mark_explained(table, curves.runs, has_marks=_has_marks(tests), note=SWEEP_MARK_NOTE)


def _score(point: Point, warnings: SweepWarnings) -> Cell:
    if point.same_as:
        return Cell(f"same as {point.same_as.label}")
    return with_remarks(with_interval(point.score), [warning.text for warning in warnings.of_score(point)])


def _score_matrix(about: str, points: Sequence[Point], axis: Axis, warnings: SweepWarnings) -> Table:
    rows: dict[str, dict[str, str | Cell]]
    rows = {task: {_corner(axis): task} for task in ("frames sent", *(point.task for point in points))}
    for point in points:
        rows["frames sent"][point.asked] = _sent(point)
        rows[point.task][point.asked] = _score(point, warnings)
    of_last_task = [point for point in points if point.task == points[-1].task]
    for point in of_last_task:
        for metric in SPENDING:
            if (mean := getattr(point, metric.name)) is not None:
                name = f"{metric} an item"
                rows.setdefault(name, {_corner(axis): name})[point.asked] = figure(metric, Estimate(mean))
    notes = [_NO_INTERVAL] if any(p.score.ci95 is None and p.score.value is not None for p in points) else []
    return table_of(f"{capitalised(metric_name(points))} against {axis.title} · {about}", list(rows.values()), notes)


def _difference_matrix(about: str, points: Sequence[Point], axis: Axis, warnings: SweepWarnings, of: str = "") -> Table:
    sent = {_corner(axis): "frames sent", "source": "", **{point.asked: _sent(point) for point in points}}
    tasks: dict[str, dict[str, dict[str, str | Cell]]] = defaultdict(dict)
    for point in points:
        doubts = [warning.text for warning in warnings.of_difference(point)]
        if doubts and point.part != ALL_ITEMS:
            doubts = ["see the task's doubts, above"]
        row = tasks[point.task].setdefault(point.part, {_corner(axis): point.task, "source": point.part})
        row[point.asked] = _difference(point.contrast, doubts)
    title = f"Paired difference{of} from the transcript alone · {about}"
    notes = _test_notes([point.contrast for point in points if point.contrast], _CURVE_FAMILY)
    return table_of(title, [sent, *(row for parts in tasks.values() for row in parts.values())], notes, labels=2)


def _controls(about: str, points: Sequence[Point], warnings: SweepWarnings) -> Table:
    has_gold = any(map(_has_gold, points))
    rows = [
        {
            "control": point.control,
            "task": point.task,
            "frames sent": _sent(point),
            metric_name(points): _score(point, warnings),
        }
        | _contrast_cells(point.contrast, [warning.text for warning in warnings.of_reference(point)])
        | ({_GOLD: _difference(point.contrast and point.contrast.gold_probability)} if has_gold else {})
        for point in points
    ]
    notes = [
        f"{control}: {CONTROLS[control]} "
        + (f"Its differences are from {against}." if against else "It has no run to be compared with.")
        for control, against in dict.fromkeys((str(point.control), point.against) for point in points)
    ]
    notes += [*_test_notes([point.contrast for point in points if point.contrast], _CONTROL_FAMILY), _SAME_CHOICE]
    return table_of(f"Controls · {about}", rows, notes, labels=2)


def sweep_rows(sweep: Sweep) -> list[dict[str, Any]]:
    """Every point, unrounded, for sweep.csv."""
    rows, has_gold = [], any(map(_has_gold, sweep.points))
    for point in sweep.points:
        contrast, original = point.contrast, sweep.copies.get(point.folder)
        row = {name: value for name, value in vars(point).items() if name not in _NOT_COLUMNS}
        row |= _with_ends(point.metric.name, point.score)
        row |= _with_ends("difference", contrast.difference if contrast else None)
        row["paired_n"] = contrast and contrast.n
        row |= {"p": contrast and contrast.p, "p_corrected": contrast and contrast.p_corrected}
        row["could_be_overturned"] = contrast and contrast.could_be_overturned
        row |= {"same_choice": contrast and contrast.same_choice.value, "complete": sweep.complete}
        if has_gold:
            gold = contrast and contrast.gold_probability
            row |= _with_ends("gold_difference", gold.difference if gold else None)
            row["gold_p_corrected"] = gold and gold.p_corrected
        rows.append(row | {"same_as": original and original.name})
    return rows


def _with_ends(name: str, estimate: Estimate | None) -> dict[str, Any]:
    low, high = estimate.ci95 if estimate and estimate.ci95 else (None, None)
    return {name: estimate and estimate.value, f"{name}_low": low, f"{name}_high": high}
