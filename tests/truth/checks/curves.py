"""Hold a sweep over a numeric setting against the truth: its one curve and verdict over all the seeds."""

import re

from truth import census
from truth.checks.figures import (
    check_dagger_is_explained,
    check_difference_in_words,
    check_printed,
    looking_at,
    marks,
)
from truth.checks.sweeps import DIFFERENCE
from truth.oracle import scores
from truth.oracle.comparisons import figure_of
from truth.oracle.verdicts import trends, verdicts
from truth.plug_ins import STAGE
from truth.readers import read_csv, read_page, read_terminal, tables_in, titled
from truth.world import LINES

WORDS = {
    "fps": ("frames a second", "higher frame rates", "frames? a second"),
    "max_frames": ("the cap on frames", "higher caps on frames", "frames? at most"),
    "lead_in": ("seconds of lead-in", "longer lead-ins", "seconds? of lead-in"),
}
"""For each setting: its axis, a move up it, and its unit."""


def _first_values(study):
    """For each count of frames, the lowest value that sends it."""
    return {frames: f"{value:g}" for value, frames in sorted(study.frames_at, reverse=True)}


def _check_curve(row, study, rows, section):
    first = _first_values(study)
    for value, frames in study.frames_at:
        with looking_at(section, value):
            text = row[f"{value:g}"].text
            if first[frames] == f"{value:g}":
                check_printed(text, figure_of(rows[frames], scores.HEADLINE, section))
            else:
                assert text == f"same as {first[frames]}"


def _check_trend(text, study, trend):
    first, (_, more, unit) = _first_values(study), WORDS[study.setting]
    steps = {(first[fewer], first[more]): test for (fewer, more), test in trend.steps.items()}
    answer, _, reasons = text.partition(": ")
    assert answer == trend.answer.format(more=more, More=more.capitalize()) + marks(dagger=trend.has_dagger)
    size = rf"{DIFFERENCE} \(.*?\)"
    told = re.findall(rf"[Ff]rom ([\d.]+) to ([\d.]*\d)(?: {unit}, the score moves by ({size}))?(†?)", reasons)
    if best := re.search(rf"at best ({DIFFERENCE} from ([\d.]+) to ([\d.]+) {unit} \(.*?\))", reasons):
        check_difference_in_words(best[1], steps[best[2], best[3]])
        assert steps[best[2], best[3]].difference.value == max(test.difference.value for test in steps.values())
        told = []
    assert {(low, high) for low, high, *_ in told} == {ends for ends, test in steps.items() if test.has_star}
    for low, high, words, mark in told:
        assert mark == marks(dagger=steps[low, high].has_dagger)
        if words:
            check_difference_in_words(words, steps[low, high])
    assert ("The requests are the same" in reasons) == (len(first) < len(study.frames_at))
    assert (f"a mean over {study.seeds} seeds" in reasons) == (study.seeds > 1)


def _check_against_no_frames(text, study, verdict):
    answer, _, reasons = text.partition(": ")
    assert answer == verdict.answer.replace("counts", "rates") + marks(dagger=verdict.has_dagger)
    frames = {value: frames for frames, value in _first_values(study).items()}
    quoted = re.findall(rf"({DIFFERENCE} with ([\d.]+) frames? a second \(.*?\))", reasons)
    assert quoted
    for words, value in quoted:
        check_difference_in_words(words, verdict.measured[frames[value]])


def _check_lines(study):
    """Each line follows the frames that are no later than its middle, or else all the frames."""
    assert STAGE.layouts
    for times, pictures_before in STAGE.layouts:
        middles = [(start + end) / 2 if study.interleaves else float("inf") for start, end, _ in LINES]
        assert pictures_before == [sum(time <= middle for time in times) for middle in middles]


def check_curve(session, study):
    path, (axis, more, _) = session.folder / "curve", WORDS[study.setting]
    rows, printed = session.curve(study, path.name)
    with_frames = [row for frames, row in rows.items() if frames]
    true, runs = trends(with_frames), [run for row in rows.values() for run in row]
    *tasks, main = runs[0].sections
    page = tables_in(read_page(path / "report.html"))
    for where, tables in {"the terminal": read_terminal(printed), "the page": page}.items():
        with looking_at(where):
            [answers] = titled(tables, f"Do {more} help?")
            [row] = answers.rows
            _check_trend(row["answer"].text, study, true[main])
            check_dagger_is_explained(answers, runs)
            if study.has_words_alone:
                [row] = titled(tables, "Do frames help?")[0].rows
                _check_against_no_frames(row["answer"].text, study, verdicts(list(rows.values()))[main])
    [row] = titled(read_terminal(printed), f"Accuracy in percent, by {axis}")[0].rows
    _check_curve(row, study, rows, main)
    for task in tasks:
        with looking_at(task):
            _check_trend(titled(page, f"Do {more} help, by task?")[0].row(task)["answer"].text, study, true[task])
            _check_curve(titled(page, f"Accuracy against {axis}")[0].row(task), study, rows, task)
    copies = [line for line in read_csv(path / "sweep.csv") if (line["task"], line["part"]) == (main, "all")]
    assert sum(bool(line["same_as"]) for line in copies) == study.seeds * (len(study.frames_at) - len(with_frames))
    _check_lines(study)
    return census.of_curve(study, true)
