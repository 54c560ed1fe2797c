"""What the terminal ends with: one small table, and what must be known to trust it."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace

from hsri_eval.analysis.ranking import ranking
from hsri_eval.records import grouped
from hsri_eval.report import score_tables
from hsri_eval.report.captions import extractor_note, metric_name, missing_items_note, run_names, samplers
from hsri_eval.report.contrast_tables import detail_tables
from hsri_eval.report.glossary import capitalised, words
from hsri_eval.report.paper_tables import reading_tables
from hsri_eval.report.ranking_table import ranking_table
from hsri_eval.report.remedies import run_remedies, sweep_remedies
from hsri_eval.report.run_grid import shortfall
from hsri_eval.report.score_tables import figure
from hsri_eval.report.suite_table import has_several_benchmarks, names_with_benchmarks, suite_table
from hsri_eval.report.sweep_words import main_task, seeds_note
from hsri_eval.report.table import Cell, Table, as_cell, height, table_of, with_remarks
from hsri_eval.report.table_flags import TableFlags
from hsri_eval.report.undecided import unreadable_runs, with_undecided
from hsri_eval.report.verdict_tables import answer_tables, task_answer_tables
from hsri_eval.scoring.run import Run
from hsri_eval.scoring.sections import OVERALL, sections
from hsri_eval.sweeps.axes import FRAMES
from hsri_eval.sweeps.curves import Curves, Sweep
from hsri_eval.sweeps.points import ALL_ITEMS, Point

RUN_LINES = 25
SWEEP_LINES = 50
_PATH_LINES = 2
"""The page's path follows the tables, and may wrap."""
_TASK_ROWS = 9
INCOMPLETE_SWEEP = "INCOMPLETE: the sweep has items or runs still to do, which are outside these scores."


def run_tables(run: Run, *, verbose: bool = False) -> list[Table]:
    """The scores come last, where a terminal leaves them in sight."""
    remedies = [*map(str, run_remedies(run))]
    if verbose:
        left_out, scores = score_tables.left_out_table(run.record["data"]["left_out"]), score_tables.score_table(run)
        context = [left_out, *score_tables.breakdown_tables(run, brief=True), score_tables.baseline_table(run)]
        return _led_by(scores.lead, [*filter(None, context), replace(scores, notes=[*scores.notes, *remedies])])
    table = score_tables.bare_scores(run, brief=True)
    figures = score_tables.other_figures(run, ["table"], interval=False)
    warnings = [*_warnings(run), *_left_out(run), *score_tables.spending_notes(run), *score_tables.reference_notes(run)]
    ending = [*filter(None, [missing_items_note(run)]), *remedies]

    def with_notes(count: int) -> list[Table]:
        return [replace(table, notes=[*table.notes, *figures, *_first(warnings, count), *ending])]

    return _fitted(with_notes, len(warnings), RUN_LINES + max(0, len(table.rows) - _TASK_ROWS))


def _led_by(lead: Sequence[str], tables: Sequence[Table]) -> list[Table]:
    """The tables, with `lead` before the first of them and no lead before the others."""
    return [replace(table, lead=() if number else lead) for number, table in enumerate(tables)]


def _fitted(tables: Callable[[int], list[Table]], most: int, lines: int) -> list[Table]:
    """`tables(count)` for the largest count, up to `most`, at which they fit in this many `lines`."""
    smaller = map(tables, range(most, 0, -1))
    return next((shown for shown in smaller if height(shown) + _PATH_LINES <= lines), tables(0))


def _first(notes: Sequence[str], count: int) -> list[str]:
    more = len(notes) - count
    return [*notes[:count], *([f"Notes that only --verbose has room for: {more}."] if more > 0 else [])]


def _warnings(run: Run) -> list[str]:
    """Warnings about the run come first, then those about its data, and last those about single figures."""
    warnings = [warning for warning in run.notes(run.scores.overall) if not warning.is_fatal]
    warnings.sort(key=lambda warning: warning.topic == "data")
    return [*map(str, warnings), *score_tables.remarks_on(sections(run.scores))]


def _left_out(run: Run) -> list[str]:
    counts = run.record["data"]["left_out"]
    if not counts:
        return []
    largest = max(counts, key=counts.__getitem__)
    others = f", and others for {len(counts) - 1} more {'reason' if len(counts) == 2 else 'reasons'}"
    return [f"Left out of the data: {largest} ({counts[largest]:,}){others if len(counts) > 1 else ''}."]


def sweep_tables(sweep: Sweep, *, verbose: bool = False) -> list[Table]:
    """The answers come last. Where they do not fit they lose their reasons, and then their later rows."""
    if not sweep.runs:
        return [_about([INCOMPLETE_SWEEP, *map(str, sweep_remedies(sweep))])]
    lead = unreadable_runs(sweep.runs, names_with_benchmarks(sweep.runs))
    suite = [suite_table(sweep.runs)] if has_several_benchmarks(sweep.runs) else []
    scores = suite or [*map(_curves, sweep.drawn)] or [_ranking(sweep)]
    tables = _led_by(lead, [*scores, *_of_each_benchmark(sweep, answer_tables)])
    notes = [*_notes_of_runs(sweep), *sweep.notes]
    ending = [] if sweep.complete else [INCOMPLETE_SWEEP, *map(str, sweep_remedies(sweep))]
    if verbose:
        about = [_about([*notes, *ending])] if notes or ending else []
        details = _of_each_benchmark(sweep, lambda part: [*detail_tables(part), *task_answer_tables(part)])
        return _led_by(lead, [*details, *tables, *about])

    def with_notes(shown: Sequence[Table], count: int) -> list[Table]:
        return [*shown, _about([*_first(notes, count), *ending])] if notes or ending else list(shown)

    lines = SWEEP_LINES + (height(suite) if suite else 0)

    def fits(shown: Sequence[Table]) -> bool:
        return height(with_notes(shown, min(3, len(notes)))) + _PATH_LINES <= lines

    def brief(rows: int) -> list[Table]:
        """A suite's table is its result, so it stays whole."""
        return [*tables[: len(suite)], *(_brief(table, rows) for table in tables[len(suite) :])]

    longest = min(SWEEP_LINES, max(len(table.rows) for table in tables))
    shown = tables if fits(tables) else next(filter(fits, map(brief, range(longest, 0, -1))), brief(1))
    return _fitted(lambda count: with_notes(shown, count), min(len(notes), SWEEP_LINES), lines)


def _of_each_benchmark(sweep: Sweep, tables_of: Callable[[Sweep], list[Table]]) -> list[Table]:
    """In a suite, each title begins with its benchmark."""
    parts = sweep.by_benchmark()
    return [
        replace(table, title=f"{name} · {table.title}") if len(parts) > 1 else table
        for name, part in parts.items()
        for table in tables_of(part)
    ]


def report_tables(runs: Sequence[Run], sweeps: Sequence[Sweep], choices: TableFlags, *, verbose: bool) -> list[Table]:
    """The table that was asked for, or else the summary of the one run or sweep, or else the runs' headlines."""
    if choices.shape_the_table:
        return reading_tables(runs, choices)
    if len(sweeps) == 1 and len(runs) == len(sweeps[0].runs):
        return sweep_tables(sweeps[0], verbose=verbose)
    if len(runs) == 1:
        return run_tables(runs[0], verbose=verbose)
    if has_several_benchmarks(runs):
        tables = [*(reading_tables(runs, choices) if verbose else ()), suite_table(runs)]
        return _led_by(unreadable_runs(runs, names_with_benchmarks(runs)), tables)
    if verbose:
        return reading_tables(runs, choices)
    headlines = dict.fromkeys(part.headline for run in runs for part in sections(run.scores).values())
    return reading_tables(runs, replace(choices, metrics=list(headlines)))


def _about(notes: Sequence[str]) -> Table:
    """A table that holds only notes."""
    return Table("About the whole sweep", [], [], notes, labels=0)


def _notes_of_runs(sweep: Sweep) -> list[str]:
    """Each warning once, with the runs that it applies to."""
    runs_by_text = defaultdict(list)
    for run in sweep.runs:
        for warning in run.notes(run.scores.overall):
            public = warning.public()
            forms = public, replace(public, text=f"{run.benchmark_name}: {public.text}")
            if warning.topic != "data" and not warning.is_fatal and not any(form in sweep.remarks for form in forms):
                runs_by_text[str(warning)].append(run)
    notes = []
    for text, runs in runs_by_text.items():
        first = runs[0].path.relative_to(sweep.path)
        others = f" and {len(runs) - 1} more" if len(runs) > 1 else ""
        which = "Every run" if len(runs) == len(sweep.runs) else f"{first}{others}"
        notes.append(f"{which}: {text}")
    return notes


def _curves(curves: Curves) -> Table:
    def cell(point: Point) -> Cell:
        if point.same_as:
            return Cell(f"same as {point.same_as.label}")
        missing = shortfall([run for run in curves.runs if run.path in point.folders]).strip()
        score = with_remarks(figure(point.metric, point.score), [missing] if missing else [])
        return with_undecided(score, point.undecided)

    task, along = main_task(curves), "frames asked" if curves.axis == FRAMES else curves.axis.title
    points = [point for point in curves.points if (point.task, point.part, point.control) == (task, ALL_ITEMS, None)]
    in_order = points if curves.is_of_footage else sorted(points, key=lambda point: point.stop.order)
    rows = [
        {"model": series}
        | dict.fromkeys(point.asked for point in in_order)
        | {point.asked: cell(point) for point in curve}
        for series, curve in grouped(points, lambda point: point.model).items()
    ]
    title = f"{capitalised(metric_name(points))} in percent, by {along} · {words(task)}"
    sampler = f" · sampler {samplers(points)}" if curves.is_of_footage else ""
    return table_of(title + sampler, rows, [*seeds_note(curves), extractor_note(curves.runs)])


def _ranking(sweep: Sweep) -> Table:
    """The ranking without the tasks' columns, and without the controls, which have their own table."""
    runs = [run for run in sweep.distinct_runs if not run.settings.control] or sweep.runs
    whole = ranking_table(ranking(runs), dict(zip(runs, run_names(runs), strict=True)))
    kept = whole.columns.index("against the best") + 1
    note = (
        f"Figures are the {OVERALL} {runs[0].headline} in percent, with 95% intervals in brackets where there are any."
    )
    notes = [f"{note} {extractor_note(runs)}"]
    return replace(whole, columns=whole.columns[:kept], rows=[row[:kept] for row in whole.rows], notes=notes)


def _brief(table: Table, count: int) -> Table:
    def answer(cell: str | Cell) -> Cell:
        cell = as_cell(cell)
        return Cell(cell.text + (" (with doubts)" if cell.has_warning else ""))

    rows = [[answer(cell) if at in table.prose else cell for at, cell in enumerate(row)] for row in table.rows[:count]]
    missing = [f"{len(table.rows) - count} more rows"] if len(table.rows) > count else []
    missing += ["the reasons"] if table.prose else []
    notes = [f"--verbose has {' and '.join(missing)}."] if missing else []
    return replace(table, rows=rows, notes=notes)
