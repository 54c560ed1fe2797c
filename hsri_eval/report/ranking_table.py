"""The ranking that opens a page of several runs."""

from collections.abc import Mapping, Sequence

from hsri_eval.analysis.compare import is_significant
from hsri_eval.analysis.conditions import contenders
from hsri_eval.analysis.doubts import doubts
from hsri_eval.analysis.ranking import Standing, span
from hsri_eval.benchmarks.base import ACCURACY
from hsri_eval.report.captions import unlike_items, unshown_notes
from hsri_eval.report.contrast_tables import p_in_words
from hsri_eval.report.glossary import RANGE, words
from hsri_eval.report.paper_tables import best_cells, chance, columns, overall_notes
from hsri_eval.report.table import MISSING, Cell, Rows, Table, percent, with_interval, with_remarks
from hsri_eval.scoring.run import Run
from hsri_eval.scoring.sections import OVERALL


def _against_best(standing: Standing, best: Run) -> Cell:
    contrast = standing.contrast
    if not standing.reference:
        return Cell(MISSING)
    if standing.run is standing.reference:
        return (
            Cell("The highest score.")
            if standing.run is best
            else Cell("The best's settings:", "only the seed differs.")
        )
    if not contrast:
        return Cell("Not tested:", "it and the best have no scored items in common, or their options differ.")
    if contrast.difference.at_most is not None:
        gaps = f"{with_interval(contrast.difference, signed=True)} points"
        if not is_significant(contrast):
            return Cell("Cannot be told from the best:", f"{gaps}, by what the undecided replies chose.")
        is_better = (contrast.difference.value or 0.0) > 0
        return Cell(f"{'Better' if is_better else 'Worse'} than the best:", f"{gaps} ({p_in_words(contrast)}).")
    gap = contrast.difference.value or 0.0
    size = f"{percent(abs(gap))} points {'higher' if gap > 0 else 'lower'}" if gap else "the same score"
    if contrast.n != standing.run.scores.overall.n or not standing.rank:
        size += f" on the {contrast.n:,} items that both scored"
    if standing.reference is not best:
        size += f", both at seed {standing.run.settings.seed}"
    if contrast.p is None:
        return Cell("Too few clusters to test:", f"{size}.")
    if is_significant(contrast):
        return Cell(f"{'Better' if gap > 0 else 'Worse'} than the best:", f"{size} ({p_in_words(contrast)}).")
    return Cell("Cannot be told from the best:", f"{size} ({p_in_words(contrast)}).")


def ranking_table(standings: Sequence[Standing], names: Mapping[Run, str]) -> Table:
    runs = [standing.run for standing in standings]
    tasks = [column for column in columns(runs, [ACCURACY.name], ()) if column.task != OVERALL]
    tasks = tasks if len(tasks) > 1 else []
    rows: Rows = [
        [
            names[standing.run],
            str(standing.rank or MISSING),
            with_remarks(
                with_interval(standing.run.scores.overall.metrics[ACCURACY.name]),
                [doubt.text for doubt in doubts(standing.run)[OVERALL]],
            ),
            _against_best(standing, runs[0]),
            *(column.mean([standing.run]) for column in tasks),
        ]
        for standing in standings
    ]
    reach = max((high for low, high in map(span, contenders(runs)) if low < high), default=-1.0)
    bold = best_cells([[run] for run in runs], tasks, 4)
    bold |= {(at, 2) for at, standing in enumerate(standings) if standing.rank == 1 and span(standing.run)[0] > reach}
    notes = [f"Runs in this table: {len(runs)}. Figures are accuracies in percent, and a heading sorts by its column."]
    if bold:
        notes.append("The best of the ranked runs is in bold.")
    if any(standing.contrast and standing.contrast.p is not None for standing in standings):
        notes.append(
            "Each run is tested against the best item by item, so the test can find a difference where the 95% "
            "intervals in brackets overlap. p is Holm-corrected for the number of runs tested, each control apart."
        )
    if any(standing.reference not in (None, runs[0]) for standing in standings):
        notes.append("Another seed makes other items, so a run is tested against the best's settings at its own seed.")
    if reach >= 0:
        notes.append(f"{RANGE} It has a rank only where it cannot change the order.")
    if len(contenders(runs)) < len(runs):
        notes.append("A control, an incomplete run and a run that lacks some of the others' tasks have no rank.")
    notes += [*(overall_notes(runs, ACCURACY) if tasks else []), *unlike_items(runs), *unshown_notes(runs)]
    foot: list[str | Cell] = ["chance", "", chance(runs, OVERALL), "", *(chance(runs, column.task) for column in tasks)]
    heads = ["run", "rank", OVERALL, "against the best", *(words(column.task) for column in tasks)]
    return Table(f"Ranking · {runs[0].settings.benchmark}", heads, [*rows, foot], notes, bold=bold, prose=[3])
