"""The ranking that opens a page of several runs."""

from collections.abc import Mapping, Sequence

from hsri_eval.analysis.contenders import ranked_runs
from hsri_eval.analysis.ranking import Standing
from hsri_eval.benchmarks.base import metric_of
from hsri_eval.report.captions import ranking_remarks, unlike_items, unshown_notes
from hsri_eval.report.caveats import caveats_with_shares
from hsri_eval.report.contrast_tables import p_in_words
from hsri_eval.report.glossary import words
from hsri_eval.report.paper_tables import chance, overall_notes
from hsri_eval.report.people import people_notes
from hsri_eval.report.run_grid import Column, best_cells, best_of_which
from hsri_eval.report.score_tables import figure
from hsri_eval.report.table import MISSING, Cell, Rows, Table, percent, with_interval, with_remarks
from hsri_eval.report.undecided import mark_if, marked, unreadable_runs, with_mark_explained
from hsri_eval.scoring.run import Run
from hsri_eval.scoring.sections import OVERALL


def _against_best(standing: Standing, runs: Sequence[Run]) -> Cell:
    best, contrast = runs[0], standing.contrast
    if not standing.reference:
        return Cell(MISSING)
    if standing.run is standing.reference:
        if standing.run is best:
            is_outscored = any(run.score is not None and run.score > (best.score or 0.0) + 1e-9 for run in runs)
            return Cell("The highest score of the ranked runs." if is_outscored else "The highest score.")
        return Cell("The same settings as the best", reason="only the seed differs.")
    if not contrast:
        return Cell(
            "Not tested", reason="it and the best have no scored items in common, or their options or scorers differ."
        )
    if (gap := contrast.difference.value) is None:
        return Cell("Not tested", reason=f"{contrast.difference.note}.")
    size = f"{percent(abs(gap))} points {'higher' if gap > 0 else 'lower'}" if gap else "the same score"
    if {run.scores.overall.n for run in (standing.run, standing.reference)} != {contrast.n} or not standing.rank:
        size += f" on the {contrast.n:,} {'item' if contrast.n == 1 else 'items'} that both scored"
    if standing.reference is not best:
        size += f", both at seed {standing.run.settings.seed}"
    if contrast.p is None:
        return Cell("Too few clusters to test", reason=f"{size}.")
    answer = {1: "Better than", 0: "Cannot be told from", -1: "Worse than"}[contrast.sign]
    return Cell(f"{answer} the best{mark_if(contrast.could_be_overturned)}", reason=f"{size} ({p_in_words(contrast)}).")


def _rank(standing: Standing) -> Cell:
    place = standing.place
    return marked(Cell(str(place.rank)), place.best != place.worst) if place else Cell(MISSING)


def ranking_table(standings: Sequence[Standing], names: Mapping[Run, str]) -> Table:
    runs = [standing.run for standing in standings]
    headlines = {
        task: metric_of(run.benchmark, part.headline) for run in runs for task, part in run.scores.tasks.items()
    }
    tasks = [Column(task, metric) for task, metric in headlines.items()]
    tasks = tasks if len(tasks) > 1 else []
    bold, in_doubt = best_cells([[run] for run in runs], tasks, 4)
    rows: Rows = [
        [
            names[standing.run],
            _rank(standing),
            with_remarks(
                with_interval(standing.run.scores.overall.score),
                ranking_remarks(standing.run, runs[0]),
            ),
            _against_best(standing, runs),
            *(
                marked(figure(column.metric, column.estimate([standing.run]), interval=False), (at, number) in in_doubt)
                for number, column in enumerate(tasks, 4)
            ),
        ]
        for at, standing in enumerate(standings)
    ]
    bold |= {(at, 2) for at, standing in enumerate(standings) if standing.rank == 1}
    metrics = " or ".join(dict.fromkeys(map(str, headlines.values())))
    notes = [
        f"Runs in this table: {len(runs)}. Figures are of {metrics}, in percent, and a heading sorts by its column."
    ]
    if bold:
        of_which = best_of_which([[run] for run in runs], [Column(OVERALL, runs[0].headline), *tasks])
        notes.append(f"The best is in bold{of_which}.")
    if any(standing.contrast and standing.contrast.p is not None for standing in standings):
        notes.append(
            "Each run is tested against the best item by item, so the test can find a difference where the 95% "
            "intervals in brackets overlap. p is Holm-corrected for the number of runs tested, each control apart."
        )
    if any(standing.reference not in (None, runs[0]) for standing in standings):
        notes.append("A seed can change the items, so a run is tested against the best's settings at its own seed.")
    if len(ranked_runs(runs)) < len(runs):
        notes.append(
            "A control, an incomplete run and a run that lacks some of the others' tasks or items have no rank."
        )
    notes += [*(overall_notes(runs, runs[0].headline) if tasks else []), *unlike_items(runs), *unshown_notes(runs)]
    notes += people_notes(runs)
    levels = [chance(runs, OVERALL, runs[0].headline), *(chance(runs, column.task, column.metric) for column in tasks)]
    if any(level.text != MISSING for level in levels):
        rows.append(["chance", "", levels[0], "", *levels[1:]])
    heads = ["run", "rank", OVERALL, "against the best", *(words(column.task) for column in tasks)]
    title, lead = f"Ranking · {runs[0].benchmark_name}", unreadable_runs(runs, [names[run] for run in runs])
    table = Table(title, heads, rows, notes, bold=bold, prose=[3], lead=lead, caveats=caveats_with_shares(runs))
    has_marked_rank = any(row.place and row.place.best != row.place.worst for row in standings)
    has_marked_test = any(row.contrast and row.contrast.could_be_overturned for row in standings)
    has_marks = bool(in_doubt) or has_marked_rank or has_marked_test
    return with_mark_explained(table, runs, has_marks=has_marks)
