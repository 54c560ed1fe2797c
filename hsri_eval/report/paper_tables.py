"""Several runs as tables to read, with every note that goes with their figures."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from hsri_eval.analysis.conditions import VIEW, conditions, differing, extractor_name, key, model_name
from hsri_eval.analysis.contenders import tasks_scored
from hsri_eval.analysis.estimates import runs_shift, section_of
from hsri_eval.analysis.score_warnings import score_warnings
from hsri_eval.benchmarks.base import declared_tasks
from hsri_eval.metrics.correction import CORRECTED_ACCURACY
from hsri_eval.records import Estimate, Metric
from hsri_eval.report import captions
from hsri_eval.report.caveats import caveats
from hsri_eval.report.glossary import POOLED_NO_ANSWER, clusters_of, overall_sentence, words
from hsri_eval.report.people import people_notes
from hsri_eval.report.references import reference_name, reference_rows
from hsri_eval.report.run_grid import (
    Column,
    Row,
    RowTest,
    best_cells,
    best_of_which,
    columns,
    counts_unread_as_wrong,
    items_behind,
    joined,
    rows_of,
    setting_texts,
    share_of_replies,
    shortfall,
    tests_against,
)
from hsri_eval.report.score_tables import figure, levels_of, units
from hsri_eval.report.table import MISSING, Cell, Table, as_cell, percent
from hsri_eval.report.table_flags import TableFlags
from hsri_eval.report.undecided import marked, unreadable_runs, with_mark_explained
from hsri_eval.scorers.choice.probabilities import ECE
from hsri_eval.scorers.written import JUDGE_CHANCE, JUDGED_ACCURACY
from hsri_eval.scoring.run import Run, notices
from hsri_eval.scoring.sections import OVERALL, sections
from hsri_eval.scoring.warnings import WARNING_SHARE, share_in_words


def reading_tables(runs: Sequence[Run], choices: TableFlags) -> list[Table]:
    return [reading_table(group, scores, choices) for group, scores in table_contents(runs, choices)]


def table_contents(runs: Sequence[Run], choices: TableFlags) -> Iterator[tuple[list[Run], list[Column]]]:
    """The runs and columns of one table for each benchmark and metric, so that a heading is a task's name alone."""
    for group in captions.by_benchmark(runs):
        every_column = columns(group, choices, ["chart"])
        for name in choices.metrics or dict.fromkeys(column.metric.name for column in every_column):
            if scores := [column for column in every_column if column.metric.name == name]:
                yield group, scores


def _labels(rows: Sequence[Row], mean_over: Sequence[str]) -> dict[str, list[str]]:
    runs = [run for row in rows for run in row]
    names = differing(runs, mean_over, by_label=True)
    labels = {"model": [joined(map(model_name, row)) + shortfall(row) for row in rows]}
    if set(names) & {*VIEW, "method"}:
        labels["input"] = [captions.view(*row, with_control=True) for row in rows]
    if "adapter" in mean_over and len({bool(row[0].settings.adapter) for row in rows}) > 1:
        labels["adapter"] = ["yes" if row[0].settings.adapter else "no" for row in rows]
    others = setting_texts(rows, (name for name in names if name not in (*VIEW, "method", "model")))
    labels |= {words(name): texts for name, texts in others.items()}
    named = [*zip(*labels.values(), strict=True)]
    if len(set(named)) < len(named):
        labels["folder"] = [row[0].folder_name for row in rows]
    return labels


def chance(runs: Sequence[Run], task: str, metric: Metric, baseline: str = "chance") -> Cell:
    """The cell for a baseline. It is a range where the runs differ in it."""
    parts = [section_of(run, task) for run in runs]
    baselines = [levels_of(part, metric) for part in parts if part and metric.name in part.metrics]
    levels = sorted(of_run[baseline] for of_run in baselines if baseline in of_run)
    lowest, highest = map(percent, (levels[0], levels[-1]) if levels else (None, None))
    return Cell(lowest, f"to {highest}" if highest != lowest else "")


def _count(runs: Sequence[Run], column: Column) -> Cell:
    counts = sorted(column.count(run) for run in runs if column.task in sections(run.scores))
    return Cell(f"{counts[0]:,}", f"to {counts[-1]:,}" if counts[0] != counts[-1] else "")


def score_cell(column: Column, row: Row, test: RowTest | None, cells: str | None, *, is_in_doubt: bool) -> Cell:
    """A star follows the figure only if the test covered the same items. Otherwise the difference is a remark."""
    metric = column.metric
    is_overall = column.task == OVERALL or (OVERALL not in sections(row[0].scores) and len(row[0].tasks) == 1)
    has_interval = cells in (None, "interval") or (cells == "score" and is_overall)
    cell = figure(metric, column.estimate(row), interval=has_interval)
    if cells in (None, "sd") and (deviation := column.deviation(row)) is not None:
        unsigned = replace(metric, unit="share") if metric.unit == "signed share" else metric
        cell = replace(cell, spread=f"± {figure(unsigned, Estimate(deviation))} {cell.spread}".strip())
    if (
        metric == JUDGED_ACCURACY
        and (chance := Column(column.task, JUDGE_CHANCE, column.mean_over).estimate(row)).value is not None
    ):
        cell = replace(cell, remarks=(f"judge chance {percent(chance.value)}",))
    if test is None or test.contrast.p is None:
        return marked(cell, is_in_doubt)
    contrast, star = test.contrast, "*" if test.contrast.sign else ""
    if test.of_both_figures:
        return marked(replace(cell, text=cell.text + star), is_in_doubt or contrast.could_be_overturned)
    signed = replace(metric, unit="signed share") if metric.unit == "share" else metric
    gap = marked(Cell(figure(signed, contrast.difference).text + star), contrast.could_be_overturned)
    return marked(replace(cell, remarks=(*cell.remarks, f"{gap} on {test.items:,} shared items")), is_in_doubt)


def reading_table(runs: Sequence[Run], scores: Sequence[Column], choices: TableFlags) -> Table:
    mean_over, metric = choices.mean_over, scores[0].metric
    rows = rows_of(runs, mean_over)
    labels, tests = _labels(rows, mean_over), tests_against(rows, scores, choices)
    bold, in_doubt = best_cells(rows, scores, len(labels))
    figures: list[tuple[str, Sequence[str | Cell]]] = []
    spread = "interval" if choices.cells == "score" and len(scores) == 1 else choices.cells
    for number, column in enumerate(scores, len(labels)):
        cells = [
            score_cell(column, row, tests.get((at, column)), spread, is_in_doubt=(at, number) in in_doubt)
            for at, row in enumerate(rows)
        ]
        figures.append((words(column.task), cells))
    estimates = [column.estimate(row) for column in scores for row in rows]
    notes = [figures_sentence(rows, [metric], [cell for _, cells in figures for cell in cells], mean_over) + "."]
    if choices.cells is None:
        notes = [f"{units([metric])}{_spread_note(rows, estimates, mean_over)}"]
    names = [captions.row_name([*labels], line) for line in zip(*labels.values(), strict=True)]
    if choices.against:
        notes.append(_test_note(reference_name(rows, names, choices), tests, rows, scores, choices))
    sizes = [items_behind(row[0], scores) for row in rows]
    for name, counts in (("runs", [len(row) for row in rows]), ("n", sizes)):
        if len(set(counts)) > 1 and (name == "runs" or not mean_over):
            figures.append((name, [f"{count:,}" for count in counts]))
    for status, least in (("undecided", 0.0), ("no_answer", WARNING_SHARE)):
        shares = [share_of_replies(row, scores, status) for row in rows]
        if any(share and share > least for share in shares):
            figures.append((words(status), [MISSING if share is None else share_in_words(share) for share in shares]))
            effect = ", and counts as wrong" if counts_unread_as_wrong(metric) else ""
            notes.append(f"{words(status).capitalize()} is a share of the replies behind a row's figures{effect}.")
    if metric.size_of_item and any(run.has_pooled_ratio and run.scores.overall.counts["no_answer"] for run in runs):
        notes.append(POOLED_NO_ANSWER)
    if metric == ECE and any(run.scores.overall.undecided_share for run in runs):
        notes.append(
            "ECE leaves out the items on which little probability fell on the keys. If half did, there is none."
        )
    body: list[list[str | Cell]] = [
        list(line) for line in zip(*labels.values(), *(cells for _, cells in figures), strict=True)
    ]
    notes += _frame_warnings(rows, names)
    if metric == CORRECTED_ACCURACY and any(estimate.value is None for estimate in estimates):
        notes.append(f"A run has {MISSING} until people have reviewed enough of its answers. Its audit says how many.")
    footer = _footer(runs, scores, choices.show)
    if any(level.spread for level in footer.get("chance", ())):
        notes.append("Chance is a range where it differs between the runs.")
    for name, foot in footer.items():
        body.append([name, *[""] * (len(labels) - 1), *foot, *[""] * (len(figures) - len(scores))])
    if bold:
        notes.append(f"The best is in bold{best_of_which(rows, scores)}.")
    if any(column.task == OVERALL for column in scores):
        notes += overall_notes(runs, metric)
    if len({frozenset(map(captions.items_asked, row)) for row in rows}) > 1:
        notes.append("These rows did not all ask the same items.")
    notes += [*people_notes(runs), *captions.unshown_notes(runs)]
    shared = [] if "input" in labels else [captions.view(*runs, with_control=True)]
    shared += [*captions.extras(*runs), *([] if "extractor" in labels else [f"extractor {extractor_name(runs[0])}"])]
    title = " · ".join([f"{runs[0].benchmark_name}: {metric}", *shared])
    heads = [*labels, *(name for name, _ in figures)]
    lead = unreadable_runs(
        [run for row in rows for run in row],
        [name for name, row in zip(names, rows, strict=True) for _ in row],
        [share_of_replies([run], scores, "undecided") or 0.0 for row in rows for run in row],
    )
    lead = lead if counts_unread_as_wrong(metric) else []
    table = Table(title, heads, body, [*notes, *notices(runs)], len(labels), bold, lead=lead)
    table = replace(table, caveats=caveats(runs, [metric]))
    has_marks = bool(in_doubt) or any(test.contrast.could_be_overturned for test in tests.values())
    return with_mark_explained(table, runs, has_marks=has_marks)


def _footer(runs: Sequence[Run], scores: Sequence[Column], show: Sequence[str]) -> dict[str, list[Cell]]:
    """The rows under the runs: the baselines that any column has, and the numbers of items if --show asks."""
    footer = {}
    for baseline in ("chance", "majority") if "majority" in show else ("chance",):
        levels = [
            chance([run for run in runs if column.values([run])], column.task, scores[0].metric, baseline)
            for column in scores
        ]
        if any(level.text != MISSING for level in levels):
            footer[baseline] = levels
    if "n" in show:
        footer["n"] = [_count(runs, column) for column in scores]
    return footer


def _test_note(
    reference: str,
    tests: Mapping[tuple[int, Column], RowTest],
    rows: Sequence[Row],
    scores: Sequence[Column],
    choices: TableFlags,
) -> str:
    mean_over = choices.mean_over
    made = sum(test.contrast.p is not None for test in tests.values())
    if not made:
        return f"No figure could be tested against {reference}."
    pooled = f" and pooled over {' and '.join(map(words, mean_over))}" if mean_over else ""
    note = (
        f"* marks a difference from {reference} with p < 0.05, paired by item{pooled}, and "
        f"Holm-corrected{families(scores)}."
    )
    if not all(test.of_both_figures for test in tests.values()):
        note += " Where two rows did not score the same items, the test is of the difference under the figure."
    untested = untested_figures(rows, scores, tests, choices)
    return f"{note} {untested} of the figures could not be tested." if untested else note


def families(scores: Sequence[Column]) -> str:
    return (
        " for the overall column and for the tasks separately" if len(scores) > 1 and scores[-1].task == OVERALL else ""
    )


def untested_figures(
    rows: Sequence[Row], scores: Sequence[Column], tests: Mapping[tuple[int, Column], RowTest], choices: TableFlags
) -> int:
    """How many figures outside the reference rows have no test, so that their lack of a star says nothing."""
    references = set(reference_rows(rows, choices).values())
    return (len(rows) - len(references)) * len(scores) - sum(test.contrast.p is not None for test in tests.values())


def figures_sentence(
    rows: Sequence[Row], metrics: Sequence[Metric], cells: Sequence[str | Cell], mean_over: Sequence[str]
) -> str:
    """What the cells hold. It has no full stop."""
    sentence, spreads = units(metrics), [as_cell(cell).spread for cell in cells]
    if mean_over:
        sizes = " to ".join(dict.fromkeys(str(end(map(len, rows))) for end in (min, max)))
        sentence += (
            f", averaged over {' and '.join(map(words, mean_over))} ({sizes} {'run' if sizes == '1' else 'runs'} each)"
        )
    if any("±" in spread for spread in spreads):
        sentence += ", ± the sample standard deviation"
    if any("[" in spread for spread in spreads):
        sentence += ", with 95% intervals in brackets"
    return sentence


def _frame_warnings(rows: Sequence[Row], names: Sequence[str]) -> list[str]:
    """A note for each row whose model may not have seen the frames. Unread replies have columns instead."""
    return [
        f"{name}: {text}."
        for name, row in zip(names, rows, strict=True)
        for text in dict.fromkeys(d.text for run in row for d in score_warnings(run)[OVERALL] if d.topic == "frames")
    ]


def _spread_note(rows: Sequence[Row], estimates: Sequence[Estimate], mean_over: Sequence[str]) -> str:
    if mean_over:
        counts = {len(row) for row in rows}
        size = f" ({min(counts)} runs each)" if len(counts) == 1 and min(counts) > 1 else ""
        note = f": the mean ± the sample standard deviation over {' and '.join(map(words, mean_over))}{size}."
        if any(estimate.ci95 for estimate in estimates):
            clusters = clusters_of([run for row in rows for run in row], "s")
            allowance = "allow for both that and" if runs_shift(mean_over) else "pool the runs, and allow for"
            note += f" The 95% intervals in brackets {allowance} the {clusters}."
        covered = {frozenset(key(conditions(run), mean_over) for run in row) for row in rows}
        return note + (" The rows are not all means over the same values." if len(covered) > 1 else "")
    known = [estimate for estimate in estimates if estimate.value is not None]
    if not any(estimate.ci95 for estimate in known):
        return "."
    note = ", with 95% intervals in brackets."
    if not all(estimate.ci95 for estimate in known):
        note += " A figure without one has too little data, or too little spread, for it."
    return note


def overall_notes(runs: Sequence[Run], metric: Metric) -> list[str]:
    notes = [overall_sentence(runs[0])] if metric == runs[0].headline else []
    return [*notes, "Overall covers only the tasks that a run has."] if lacks_tasks(runs) else notes


def lacks_tasks(runs: Sequence[Run]) -> bool:
    usual = {name for name, task in declared_tasks(runs[0].benchmark).items() if task.is_default}
    known = len(usual.union(*(run.scores.tasks for run in runs)))
    return any(OVERALL in sections(run.scores) and tasks_scored(run) < known for run in runs)
