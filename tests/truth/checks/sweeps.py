"""Hold a sweep's curves, differences and verdicts against the truth: in the terminal, sweep.csv and the page."""

import re

from pytest import approx
from truth import census
from truth.checks import runs as single
from truth.checks.figures import (
    NUMBER,
    check_dagger_is_explained,
    check_difference_in_words,
    check_printed,
    check_rounded,
    check_saved,
    check_share,
    check_undecided_remark,
    heading,
    looking_at,
    marks,
)
from truth.checks.tables import TrueTable, check_ranking
from truth.oracle import scores
from truth.oracle.statistics import Figure
from truth.oracle.verdicts import against_no_frames, verdicts, without_an_option
from truth.readers import read_csv, read_page, read_terminal, tables_in, titled
from truth.world import SOURCES

DIFFERENCE = rf"{NUMBER} \[.*?\] points"


def _tests_by_part(runs, metric):
    """By the count of frames, the section and the source, which is "all" for every item."""
    return {
        (frames, section, source or "all"): test
        for source in (None, *SOURCES)
        for (_, frames, section), test in against_no_frames([[run] for run in runs], metric, source).items()
    }


def _check_csv(lines, runs, tests, gold_tests):
    assert not any("at_most" in name for name in lines[0])
    points = {
        (run.job.frames, section, source or "all"): (run, section, source)
        for run in runs
        for section in run.sections
        for source in (None, *SOURCES)
        if not source or run.scored(section, source)
    }
    assert sorted((line["frames"], line["task"], line["part"]) for line in lines) == sorted(points)
    for line in lines:
        key = line["frames"], line["task"], line["part"]
        (run, section, source), test, gold = points[key], tests.get(key), gold_tests.get(key)
        with looking_at(*key):
            scored = run.scored(section, source)
            assert line["n"] == len(scored)
            for status in ("undecided", "no_answer"):
                assert line[status] == approx(scores.share_of_replies(scored, status))
            headlines = {scores.headline(*point) for point in points.values()}
            figures = {name: scores.estimate(run, name, section, source) for name in headlines}
            figures["difference"] = test.difference if test else Figure(None)
            figures["gold_difference"] = gold.difference if gold else Figure(None)
            for name, true in figures.items():
                check_saved(line.get(name), line.get(f"{name}_low"), line.get(f"{name}_high"), true)
            assert line.get("gold_p_corrected") == approx(gold and gold.p_corrected, abs=1e-9)
            if test:
                assert [line["p"], line["p_corrected"]] == approx([test.difference.p, test.p_corrected], abs=1e-9)
                assert (line["paired_n"], line["could_be_overturned"]) == (test.n, str(test.has_dagger))


def _check_curve(row, runs, section):
    for run in runs:
        with looking_at(section, f"{run.job.frames} frames"):
            printed = check_printed(row[str(run.job.frames)].text, scores.estimate(run, scores.HEADLINE, section))
            check_undecided_remark(printed.remarks, scores.share_of_replies(run.scored(section), "undecided"))


def _check_differences(table, runs, tests):
    rows = {(row["frames asked"].text, row["source"].text): row for row in table.rows}
    for (frames, section, part), test in tests.items():
        with looking_at(table.title, frames, section, part):
            printed = check_printed(rows[section, part][str(frames)].text, test.difference)
            assert printed.marks == marks(star=test.has_star, dagger=test.has_dagger)
    check_dagger_is_explained(table, runs)


def _check_steps(reasons, verdict):
    """Every fall is told. A rise may be, and each step that is told has a mark of its own."""
    told = set()
    pattern = rf"[Ff]rom (\d+) to (\d+)(?: frames, the score moves by ({DIFFERENCE} \(.*?\)))?(†?)"
    for fewer, more, words, mark in re.findall(pattern, reasons):
        step = verdict.steps[int(fewer), int(more)]
        assert step.has_star
        assert mark == marks(dagger=step.has_dagger)
        if words:
            check_difference_in_words(words, step)
        if not words.startswith("+"):
            told.add((int(fewer), int(more)))
    assert told == verdict.falls.keys()


def _check_plateau(reasons, verdict):
    enough = [str(fewer) for fewer, _ in verdict.plateau][:1]
    in_doubt = re.findall(r"No gain is found beyond (\d+) frames?†", reasons)
    sure = re.findall(r"More than (\d+) frames? adds? nothing", reasons)
    assert (in_doubt, sure) == ((enough, []) if verdict.could_hide_a_gain else ([], enough))
    if sure:
        most = max(
            step.difference.interval[1] + step.highest - step.difference.value for step in verdict.plateau.values()
        )
        bound = re.search(rf"at most ({NUMBER}) points", reasons)
        check_rounded(bound[1] if bound else "0.0", 100 * max(0.0, most))


def _check_verdict(text, verdict, runs, section):
    answer, _, reasons = text.partition(": ")
    assert answer == verdict.answer + marks(dagger=verdict.has_dagger)
    quoted = re.findall(rf"({DIFFERENCE} with (\d+) frames? \(.*?\))", reasons)
    assert bool(quoted) == bool(verdict.measured)
    for words, frames in quoted:
        check_difference_in_words(words, verdict.measured[int(frames)])
    _check_steps(reasons, verdict)
    _check_plateau(reasons, verdict)
    sides = {run.job.frames: without_an_option(run, section) for run in runs}
    sides = {frames: sides[frames] for frames in (0, *verdict.measured) if verdict.measured}
    shares = {0 if frames == "no" else int(frames): share for share, frames in _shares_in(reasons)}
    assert shares.keys() == (sides.keys() if any(sides.values()) else set())
    for frames, share in shares.items():
        check_share(share, sides[frames])


def _shares_in(reasons):
    sentence = re.search(r"Replies that (?:chose no option|had no usable answer): .*?frames?\.", reasons)
    return re.findall(r"([\d.]+%) with (\w+) frame", sentence[0] if sentence else "")


def _check_main_answer(table, runs, true):
    *tasks, main = runs[0].sections
    text = table.rows[0]["answer"].text
    _check_verdict(text, true[main], runs, main)
    clauses = dict(re.findall(r"(?:Task by task, the score|; and it) (.*?) on ([^;.]*)", text))
    ways = {
        "rises": [task for task in tasks if any(test.outcome == "rise" for test in true[task].measured.values())],
        "falls": [task for task in tasks if any(test.outcome == "fall" for test in true[task].measured.values())],
        "falls from fewer frames to more": [task for task in tasks if true[task].falls],
        "could not be measured": [task for task in tasks if true[main].measured and not true[task].measured],
    }
    said = {way: tasks if named == "every one" else named.split(", ") for way, named in clauses.items()}
    assert said == {
        way: [task + marks(dagger=true[task].has_dagger) for task in some] for way, some in ways.items() if some
    }
    check_dagger_is_explained(table, runs)


def _named_for_metrics(tables, words, runs, sections):
    """The table of curves, whose title must name the metrics that it holds."""
    names = dict.fromkeys(heading(scores.headline(run, section)) for run in runs for section in sections)
    return titled(tables, f"{' or '.join(names).capitalize()} {words}")[0]


def _view(run):
    return {0: "no frames", 1: "1 nested frame"}.get(run.job.frames, f"{run.job.frames} nested frames")


def check_sweep(session, study):
    path = session.folder / "sweep"
    runs, printed = session.sweep(study, path.name)
    true, tests = verdicts([[run] for run in runs]), _tests_by_part(runs, scores.HEADLINE)
    gold_tests = _tests_by_part(runs, "gold_probability")
    *tasks, main = runs[0].sections
    with looking_at("the terminal"):
        tables = read_terminal(printed)
        _check_curve(_named_for_metrics(tables, "in percent", runs, [main]).rows[0], runs, main)
        _check_main_answer(titled(tables, "Do frames help?")[0], runs, true)
        assert tables[0].lead.startswith("UNDECIDED:") == any(map(scores.is_unreadable, runs))
    with looking_at("sweep.csv"):
        _check_csv(read_csv(path / "sweep.csv"), runs, tests, gold_tests)
    with looking_at("the page"):
        page = read_page(path / "report.html")
        tables = tables_in(page)
        single.check_banners(page, runs)
        single.check_items(path / "report.html", runs)
        _check_main_answer(titled(tables, "Do frames help?")[0], runs, true)
        for task in tasks:
            with looking_at(task):
                [by_task] = titled(tables, "Do frames help, by task?")
                _check_verdict(by_task.row(task)["answer"].text, true[task], runs, task)
                check_dagger_is_explained(by_task, runs)
        for section in runs[0].sections:
            _check_curve(
                _named_for_metrics(tables, "against frames", runs, runs[0].sections).row(section), runs, section
            )
        if tests:
            _check_differences(titled(tables, "Paired difference from")[0], runs, tests)
        if gold_tests:
            _check_differences(titled(tables, "Paired difference in the gold")[0], runs, gold_tests)
        names = [f"simulated:{run.job.subject.name} · {_view(run)}" for run in runs]
        check_ranking(titled(tables, "Ranking")[0], TrueTable([[run] for run in runs], scores.HEADLINE, None), names)
    for number, run in enumerate(runs, 1):
        with looking_at(run.path.name):
            single.check_scores_file(run)
            single.check_part_of_page(page, run, number)
    return census.of_sweep(runs, true)
