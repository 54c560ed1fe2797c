"""Several runs as one table for a program, with every figure unrounded."""

from collections.abc import Sequence
from itertools import product
from statistics import fmean

from hsri_eval.analysis.conditions import differing, extractor_name, model_name
from hsri_eval.analysis.contenders import tasks_scored
from hsri_eval.records import grouped
from hsri_eval.report import captions
from hsri_eval.report.run_grid import (
    Column,
    RowTest,
    columns,
    joined,
    rows_of,
    setting_texts,
    share_of_replies,
    shortfall,
    tests_against,
)
from hsri_eval.report.score_tables import HEADLINE
from hsri_eval.report.table import MISSING, Cell, Table
from hsri_eval.report.table_flags import TableFlags
from hsri_eval.scorers.choice.rounds import OF_EVERY_ROTATION
from hsri_eval.scoring.run import Run
from hsri_eval.scoring.sections import sections


def exact(column: Column, value: float | None) -> Cell:
    """Rounded only enough to remove the floating-point noise of multiplying by 100."""
    if value is None:
        return Cell(MISSING)
    return Cell(str(value), number=round(value if column.metric.unit == "number" else 100 * value, 12))


def _of_tests(column: Column, tests: Sequence[RowTest | None]) -> dict[str, list[Cell]]:
    """The columns for a test. `paired n` shows where a difference covers fewer items than the scores do."""
    contrasts = [test.contrast if test else None for test in tests]
    return {
        "difference": [exact(column, contrast.difference.value if contrast else None) for contrast in contrasts],
        "p": [Cell(MISSING, number=contrast.p_corrected if contrast else None) for contrast in contrasts],
        "paired n": [Cell(str(test.items) if test else MISSING) for test in tests],
        "could be overturned": [
            Cell(str(contrast.could_be_overturned) if contrast else MISSING) for contrast in contrasts
        ],
    }


def _undecided_heading(column: Column) -> str:
    return f"{column.task} undecided{' in every rotation' if column.metric in OF_EVERY_ROTATION else ''}"


def full_table(runs: Sequence[Run], choices: TableFlags) -> Table:
    """The table for CSV.

    The names and scores come first, in a fixed order, and their spread and the differing settings follow.
    """
    rows, scores = rows_of(runs, choices.mean_over), columns(runs, choices, (*HEADLINE, "table"))
    table: dict[str, Sequence[str | Cell]] = {
        "model": [joined(map(model_name, row)) + shortfall(row) for row in rows],
        "input": [captions.what_it_saw(*row) for row in rows],
        "extractor": [joined(map(extractor_name, row)) for row in rows],
        "tasks": [str(min(map(tasks_scored, row))) for row in rows],
        "n": [str(min(run.scores.overall.n for run in row)) for row in rows],
    }
    estimates = {column: [*map(column.estimate, rows)] for column in scores}
    for column in scores:
        table[f"{column.task} {column.metric}"] = [exact(column, estimate.value) for estimate in estimates[column]]
    tests = tests_against(rows, scores, choices)
    for column in scores:
        spread = {
            "sd": [*map(column.deviation, rows)],
            "low": [estimate.ci95 and estimate.ci95[0] for estimate in estimates[column]],
            "high": [estimate.ci95 and estimate.ci95[1] for estimate in estimates[column]],
        }
        name = f"{column.task} {column.metric}"
        for part, values in spread.items():
            if set(values) != {None}:
                table[f"{name} {part}"] = [exact(column, value) for value in values]
        tested = [tests.get((place, column)) for place in range(len(rows))]
        if any(tested):
            table |= {f"{name} {part}": cells for part, cells in _of_tests(column, tested).items()}
    for task in dict.fromkeys(column.task for column in scores):
        of_task = [column for column in scores if column.task == task]
        for name, behind in grouped(of_task, _undecided_heading).items():
            shares = (share_of_replies(row, behind, "undecided") for row in rows)
            table[name] = [exact(Column(task, runs[0].headline), share) for share in shares]
    for extra, task in product(choices.show, dict.fromkeys(column.task for column in scores)):
        table[f"{task} {extra}"] = [Cell(MISSING, number=_extra(row, task, extra)) for row in rows]
    if choices.mean_over:
        table["runs"] = [str(len(row)) for row in rows]
    if any(run.record.get("label") for run in runs):
        table["label"] = [joined(run.record.get("label") or "" for run in row) for row in rows]
        table["spec"] = [joined(run.settings.model for run in row) for row in rows]
    settings = setting_texts(rows, (name for name in differing(runs) if name not in ("model", "spec", "extractor")))
    table |= {f"{name} asked" if name in table else name: texts for name, texts in settings.items()}
    return Table("Scores", list(table), list(zip(*table.values(), strict=True)), labels=3)


def _extra(runs: Sequence[Run], task: str, name: str) -> float | None:
    """The mean number of items, or the mean of a baseline in percent."""
    parts = [section for run in runs if (section := sections(run.scores).get(task)) and section.n]
    values = [part.n if name == "n" else 100 * part.baselines[name] for part in parts if name in ("n", *part.baselines)]
    return fmean(values) if values else None
