"""Hold a table of several runs against the truth: in the terminal, LaTeX, CSV and the page with its ranking."""

import re
from dataclasses import replace
from statistics import fmean, stdev

from pytest import approx
from truth import census
from truth.checks import runs as single
from truth.checks.figures import (
    check_dagger_is_explained,
    check_p_in_words,
    check_printed,
    check_rounded,
    check_saved,
    check_share,
    check_undecided_remark,
    heading,
    looking_at,
    marks,
    scale,
)
from truth.oracle import scores
from truth.oracle.comparisons import family_of_tests, figure_of, places
from truth.oracle.outcomes import OVERALL
from truth.readers import read_csv, read_latex, read_page, read_terminal, tables_in, titled
from truth.world import TASKS

FIRST_ORDER = "only the first order of the options"
AGAINST_THE_BEST = {"rise": "Better than", "fall": "Worse than", "none": "Cannot be told from"}


class TrueTable:
    """One metric's figures, places and tests, each by the row's place and the section."""

    def __init__(self, rows, metric, against):
        self.rows, self.metric = rows, metric
        self.runs = [run for row in rows for run in row]
        self.sections = list(
            dict.fromkeys(
                section
                for run in self.runs
                for section in run.sections
                if metric in (scores.HEADLINE, *scores.metrics(run, section))
            )
        )
        cells = [(at, section) for at in range(len(rows)) for section in self.sections]
        self.figures = {(at, section): figure_of(rows[at], metric, section) for at, section in cells}
        self.places = {}
        for section in self.sections:
            ranked = places(rows, metric, section)
            # The best of one is not worth marking.
            self.places |= {(at, section): place for at, place in ranked.items() if len(ranked) > 1}
        is_tested = against is not None and metric in scores.IMPROVE_WITH_RIGHT_ANSWERS
        comparisons = {
            (at, section): (rows[against], rows[at], section, None)
            for at, section in cells
            if is_tested
            and at != against
            and None not in (self.figures[at, section].value, self.figures[against, section].value)
        }
        self.tests = {}
        for is_overall in (True, False):
            family = {cell: rows for cell, rows in comparisons.items() if (cell[1] == OVERALL) == is_overall}
            self.tests |= family_of_tests(family, metric)

    def is_bold(self, cell):
        return cell in self.places and self.places[cell].rank == 1

    def bold_could_change(self, cell):
        return cell in self.places and self.places[cell].best == 1 < self.places[cell].worst

    def deviation(self, cell):
        at, section = cell
        if len(self.rows[at]) == 1 or self.figures[cell].value is None:
            return None
        return scale(self.metric) * stdev(scores.estimate(run, self.metric, section).value for run in self.rows[at])


def _name(row):
    return f"simulated:{row[0].job.subject.name}"


def _outcomes_behind(run, true):
    sections = [section for section in true.sections if true.metric in scores.metrics(run, section)]
    outcomes = run.scored() if OVERALL in sections else [one for section in sections for one in run.scored(section)]
    return _as_counted(outcomes, run, true)


def _as_counted(outcomes, run, true):
    """With only the replies that the table's metric counts."""
    if not run.job.circular or true.metric == "circular_accuracy":
        return outcomes
    return [replace(outcome, replies=outcome.replies[:1]) for outcome in outcomes]


def _mean_share(outcomes_of_runs, status):
    shares = [scores.share_of_replies(outcomes, status) for outcomes in outcomes_of_runs if outcomes]
    return fmean(shares) if shares else None


def _share_of_replies(row, status, true):
    return _mean_share([_outcomes_behind(run, true) for run in row], status)


def _has_unreadable_run(true):
    return any((_share_of_replies([run], "undecided", true) or 0) > 0.5 for run in true.runs)


def _check_cell(shown, true, cell, holds):
    """`holds` is the value of --cells, or None for a cell that has everything."""
    is_overall = cell[1] == OVERALL or len(true.sections) == 1 or list(true.rows[cell[0]][0].sections) == [cell[1]]
    with_interval = holds in (None, "interval") or (holds == "score" and is_overall)
    printed = check_printed(shown.text, true.figures[cell], true.metric, with_interval=with_interval)
    test = true.tests.get(cell)
    assert shown.bold == true.is_bold(cell)
    if (deviation := true.deviation(cell)) is None or holds in ("score", "interval"):
        assert printed.deviation is None
    else:
        check_rounded(printed.deviation, deviation)
    in_doubt = true.bold_could_change(cell)
    if not test or test.p_corrected is None:
        assert (printed.marks, printed.remarks) == (marks(dagger=in_doubt), "")
    elif test.has_the_same_items:
        assert (printed.marks, printed.remarks) == (marks(star=test.has_star, dagger=in_doubt or test.has_dagger), "")
    else:
        assert printed.marks == marks(dagger=in_doubt)
        remark = check_printed(printed.remarks, test.difference, true.metric, with_interval=False)
        assert remark.marks == marks(star=test.has_star, dagger=test.has_dagger)
        assert remark.remarks == f"on {test.n} shared items"


def _check_span(text, values):
    """A foot row gives the least and the most, where they differ between the runs."""
    least, _, most = text.partition(" to ")
    if not values:
        assert text == "–"
    else:
        check_rounded(least, min(values))
        check_rounded(most or least, max(values))


def _check_chance(row, true, sections):
    for section in sections:
        runs = [run for run in true.runs if scores.estimate(run, true.metric, section).value is not None]
        levels = [100 * scores.estimate(run, scores.CHANCE_OF[true.metric], section).value for run in runs]
        _check_span(row[section].text, levels)


def check_reading_table(table, true, holds):
    for at, row in enumerate(true.rows):
        cells = table.row(_name(row))
        for section in true.sections:
            with looking_at(_name(row), section):
                _check_cell(cells[section], true, (at, section), holds)
        undecided = _share_of_replies(row, "undecided", true)
        if undecided or (undecided == 0 and "undecided" in cells):
            check_share(cells["undecided"].text, undecided)
        if "no answer" in cells and undecided is not None:
            check_share(cells["no answer"].text, _share_of_replies(row, "no_answer", true))
        if "n" in cells:
            assert cells["n"].text == str(len(_outcomes_behind(row[0], true)))
    if true.metric in scores.CHANCE_OF:
        _check_chance(table.row("chance"), true, true.sections)
    else:
        assert not any(cell.text == "chance" for row in table.rows for cell in row.values())
    assert {*true.sections} == {*table.rows[0]} & {*TASKS, OVERALL}
    for section in true.sections:
        _check_span(table.row("n")[section].text, [len(r.scored(section)) for r in true.runs if section in r.sections])


def _check_caption(table, true):
    assert len(re.findall(r"\.(?: |$)", table.notes)) <= 3
    assert ("†" in table.notes) == any("†" in cell.text for row in table.rows for cell in row.values())
    assert ("over half of the replies" in table.notes) == _has_unreadable_run(true)
    undecided = [_share_of_replies(row, "undecided", true) for row in true.rows]
    assert ("were undecided" in table.notes) == any(undecided)


def check_csv(lines, true):
    assert not any("at most" in name for name in lines[0])
    for at, (line, row) in enumerate(zip(lines, true.rows, strict=True)):
        assert line["model"].split()[0] == _name(row)
        assert line["n"] == min(len(run.scored()) for run in row)
        for section in true.sections:
            cell, name, factor = (at, section), f"{section} {heading(true.metric)}", scale(true.metric)
            with looking_at(_name(row), name):
                ends = line.get(f"{name} low"), line.get(f"{name} high")
                check_saved(line[name], *ends, true.figures[cell], true.metric, factor)
                assert line.get(f"{name} sd") == approx(true.deviation(cell), abs=1e-9)
                if true.metric in scores.metrics(row[0], section):
                    undecided = _mean_share([_as_counted(run.scored(section), run, true) for run in row], "undecided")
                    which = " in every rotation" if true.metric == "circular_accuracy" else ""
                    assert line[f"{section} undecided{which}"] == approx(undecided and 100 * undecided)
                saved = [line.get(f"{name} {part}") for part in ("difference", "p", "paired n", "could be overturned")]
                if test := true.tests.get(cell):
                    gap = approx(test.difference.value and factor * test.difference.value, abs=1e-9)
                    assert saved == [gap, approx(test.p_corrected, abs=1e-9), test.n, str(test.has_dagger)]
                else:
                    assert saved == [None] * 4


def true_ranking(runs):
    """Each ranked run's place, the best run, and each other run's test against it."""
    ranked = {runs[at]: place for at, place in places([[run] for run in runs], scores.HEADLINE, OVERALL).items()}
    best = max(ranked, key=lambda run: round(scores.estimate(run, scores.HEADLINE).value, 9), default=None)
    tests = {}
    for control in {run.job.control for run in runs if best}:
        others = [run for run in runs if run is not best and run.job.control == control]
        tests |= family_of_tests({run: ([best], [run], OVERALL, None) for run in others})
    return ranked, best, tests


def _check_against_the_best(text, test):
    if not test or test.difference.value is None:
        assert text == "–" or text.startswith("Not tested")
        return
    if test.p_corrected is None:
        assert text.startswith("Too few clusters")
    else:
        assert text.startswith(f"{AGAINST_THE_BEST[test.outcome]} the best{marks(dagger=test.has_dagger)}:")
        check_p_in_words(text, test.p_corrected)
    size, way = re.search(r"(?:([\d.]+) points (higher|lower))|the same score", text).groups("0.0")
    check_rounded(f"-{size}" if way == "lower" else size, 100 * test.difference.value)
    assert test.has_the_same_items or re.search(f"on the {test.n} items? that both scored", text)


def _check_chance_in_ranking(table, runs, first, sections):
    """The overall column is of the `first` row's headline, and the chance of another metric says nothing about that."""
    levels = {}
    for section in sections:
        alike = [run for run in runs if section != OVERALL or scores.headline(run) == scores.headline(first)]
        chances = [scores.estimate(run, "chance", section).value for run in alike]
        levels[section] = [100 * chance for chance in chances if chance is not None]
    assert (table.rows[-1]["run"].text == "chance") == any(levels.values())
    for section in sections if any(levels.values()) else ():
        with looking_at(table.title, "chance", section):
            _check_span(table.row("chance")[section].text, levels[section])


def check_ranking(table, true, names):
    ranked, best, tests = true_ranking(true.runs)
    tasks = [section for section in true.sections if section != OVERALL]
    for at, run in enumerate(true.runs):
        with looking_at(table.title, names[at]):
            row, place = table.row(names[at]), ranked.get(run)
            assert row["rank"].text == (f"{place.rank}{marks(dagger=place.best != place.worst)}" if place else "–")
            remarks = check_printed(row[OVERALL].text, scores.estimate(run, scores.HEADLINE)).remarks
            check_undecided_remark(remarks, scores.share_of_replies(run.scored(), "undecided"))
            assert row[OVERALL].bold == bool(place and place.rank == 1)
            if run is best:
                values = [scores.estimate(one, scores.HEADLINE).value or 0 for one in (best, *true.runs)]
                among = " of the ranked runs" if max(values) > values[0] + 1e-9 else ""
                assert row["against the best"].text == f"The highest score{among}."
            else:
                _check_against_the_best(row["against the best"].text, tests.get(run))
            for task in tasks if len(tasks) > 1 else ():
                printed = check_printed(row[task].text, true.figures[at, task], with_interval=False)
                assert printed.marks == marks(dagger=true.bold_could_change((at, task)))
                assert row[task].bold == true.is_bold((at, task))
    first = next(run for run, name in zip(true.runs, names, strict=True) if table.row(name) is table.rows[0])
    _check_chance_in_ranking(table, true.runs, first, [OVERALL, *tasks] if len(tasks) > 1 else [OVERALL])
    order = [int(row["rank"].text.rstrip("†")) for row in table.rows[: len(ranked)]]
    assert order == sorted(order)
    if not any(run.job.circular for run in true.runs):
        assert FIRST_ORDER not in table.notes
    elif any("circular_accuracy" in scores.metrics(run, task) for run in true.runs for task in run.sections):
        assert FIRST_ORDER in table.notes
    check_dagger_is_explained(table, true.runs)


def check_table(session, study):
    rows = [
        [session.run(job, f"{job.subject.name}-{number}")[0] for number, job in enumerate(jobs)] for jobs in study.rows
    ]
    runs, folder = [run for row in rows for run in row], session.folder
    reported = {metric for run in runs for section in run.sections for metric in scores.metrics(run, section)}
    metrics = [metric for metric in (*scores.IMPROVE_WITH_RIGHT_ANSWERS, "ece") if metric in reported]
    flags = [*(run.path for run in runs), f"--metrics={','.join(metrics)}", "--show=n"]
    flags += [f"--mean-over={study.mean_over}"] if study.mean_over else []
    if study.against is not None:
        reference = f"model={_name(rows[study.against])}" if study.by_setting else study.against + 1
        flags.append(f"--against={reference}")
    flags += [f"--cells={study.cells}"] if study.cells else []
    for suffix in ("csv", "tex", "html"):
        printed = session.command("report", *flags, f"--out={folder}/table.{suffix}")
    page = read_page(folder / "table.html")
    outputs = {"the terminal": read_terminal(printed)}
    outputs["the page"] = tables_in(page)
    true_tables = [TrueTable(rows, metric, study.against) for metric in metrics]
    for true in true_tables:
        for place, tables in outputs.items():
            with looking_at(place, true.metric):
                table = titled(tables, f"{session.benchmark}: {heading(true.metric)} ·")[0]
                check_reading_table(table, true, study.cells)
                check_dagger_is_explained(table, true.runs)
                if place == "the terminal" and true.metric != "ece":
                    assert table.lead.startswith("UNDECIDED:") == _has_unreadable_run(true)
        with looking_at("LaTeX", true.metric):
            name = heading(true.metric)
            table = titled(read_latex(folder / "table.tex"), f"{name[0].upper()}{name[1:]} on ")[0]
            check_reading_table(table, true, study.cells or "score")
            _check_caption(table, true)
        with looking_at("the CSV"):
            check_csv(read_csv(folder / "table.csv"), true)
    with looking_at("the page"):
        single.check_banners(page, runs)
        for number, run in enumerate(runs, 1):
            single.check_part_of_page(page, run, number)
        if not study.mean_over:
            headlines = TrueTable(rows, scores.HEADLINE, None)
            check_ranking(titled(outputs["the page"], "Ranking")[0], headlines, [*map(_name, rows)])
    return census.of_table(study, true_tables, true_ranking(runs)[0] if not study.mean_over else {})
