"""An undecided reply counts as wrong, its share stands beside the score, and a mark says what it could overturn."""

import csv
import json

import pytest
from support.fakes import gold_reply, plug_in, read_lines, stand_in, write_lines
from support.quiz import SAYS, Quiz, script, take_quiz

import hsri_eval
from hsri_eval.analysis.ranking import ranking
from hsri_eval.report.summary import sweep_tables
from postprocess import Answer


def written(cli, runs, path, *flags):
    assert cli("report", *(run.path for run in runs), "--out", path, *flags).code == 0
    return path.read_text()


def test_a_model_that_cannot_tell_gets_no_second_try_and_does_not_beat_a_better_one(cli, tmp_path):
    shy, true = take_quiz(tmp_path / "shy", script(100, 100)), take_quiz(tmp_path / "true", script(110))
    assert (shy.accuracy, true.accuracy, len(shy.received)) == (0.5, 0.55, 200)
    table = written(cli, [shy, true], tmp_path / "t.md")
    assert "| shy | 50.0† \\[43.1, 56.9\\] | 50.0% |" in table
    assert "| true | **55.0†** \\[48.1, 61.7\\] | 0.0% |" in table


def test_a_score_keeps_its_interval_everywhere_and_at_most_stays_in_the_file_and_the_audit(cli, tmp_path):
    run = take_quiz(tmp_path / "run", script(110, 10))
    saved = json.loads((run.path / "scores.json").read_text())["overall"]
    assert (saved["metrics"]["accuracy"]["at_most"], saved["undecided_share"]) == (0.6, 0.05)
    assert hsri_eval.audit(run).tasks["quiz"].at_most == 0.6
    terminal = cli("score", run.path).out
    assert ("55.0 [48.1, 61.7]" in terminal, "10 (5.0%)" in terminal, "55.0 to" in terminal) == (True, True, False)
    [row] = csv.DictReader(written(cli, [run], tmp_path / "t.csv").splitlines())
    assert (row["quiz undecided"], [name for name in row if "at most" in name]) == ("5.0", [])


def test_undecided_replies_never_remove_a_rank_and_mark_only_those_that_they_could_change(cli, tmp_path):
    scripts = {"first": script(97, 8), "second": script(96, 8), "last": script(59, 8)}
    runs = [take_quiz(tmp_path / name, replies) for name, replies in scripts.items()]
    places = [(one.run, one.rank, one.place.best != one.place.worst) for one in ranking(runs[::-1])]
    assert places == [(runs[0], 1, True), (runs[1], 2, True), (runs[2], 3, False)]
    latex = written(cli, runs, tmp_path / "t.tex")
    assert (r"\textbf{48.5}\makebox[1em][l]{\dag{}}" in latex, r"29.5\makebox[1em][l]{}" in latex) == (True, True)


@pytest.mark.parametrize(("undecided", "cell"), [(2, "**75.0\\***"), (48, "**75.0\\*†**")])
def test_a_star_is_marked_only_if_undecided_replies_could_take_it_away(undecided, cell, cli, tmp_path):
    runs = [take_quiz(tmp_path / "base", script(100, undecided)), take_quiz(tmp_path / "tuned", script(150))]
    table = written(cli, runs, tmp_path / "t.md", "--against", "base")
    assert (cell in table, "could overturn" in table) == (True, "†" in cell)


def test_the_marks_command_scores_every_run_and_sweep_of_the_table(cli, tmp_path, monkeypatch):
    plug_in(monkeypatch, tmp_path, benchmarks={"quiz": "support.quiz:Quiz"})
    monkeypatch.setattr("postprocess.llm.ask_llm", lambda *_: Answer(("A",), "answered", "llm"))
    vague = hsri_eval.sweep(
        "quiz", lambda prompt: SAYS["u"], tmp_path / "sweep", vary={"seed": [0, 1]}, extractor="rules", report=False
    )
    other = hsri_eval.evaluate("quiz", "baseline:random", tmp_path / "other", extractor="rules")
    said = cli("report", vague.path, other.path, "--out", tmp_path / "t.md").out
    assert said.startswith("UNDECIDED: over half of the replies could not be read")
    command = said.partition("stronger extractor: hsri-eval ")[2].partition("\n")[0].split()
    assert command == ["score", str(vague.path), str(other.path), "--extractor", "hf:google/flan-t5-large"]
    assert cli(*command, "--no-report").code == 0
    assert [run.accuracy for run in hsri_eval.load_sweep(vague.path).runs] == [1, 1]
    shared = written(cli, [*vague.runs, other], tmp_path / "shared.html", "--scores-only")
    assert str(tmp_path) not in shared


def test_a_run_with_over_half_undecided_says_so_first(cli, tmp_path):
    run = take_quiz(tmp_path / "run", script(60, 101))
    said = "UNDECIDED: 50.5% of the replies could not be read."
    assert run.scores.warnings[0].startswith(said)
    assert [cli("score", run.path, *flags).out[: len(said)] for flags in ([], ["--verbose"])] == [said, said]
    page = (run.path / "report.html").read_text()
    assert 0 < page.index(said) < page.index("<main>")
    assert "UNDECIDED" not in cli("score", take_quiz(tmp_path / "half", script(60, 100)).path).out


def test_counts_filters_and_reviews_see_every_sample(tmp_path):
    run = take_quiz(
        tmp_path / "run", lambda ask: hsri_eval.Reply(SAYS["rru"[ask.round]]), repeats=3, temperature=1, limit=10
    )
    overall = run.scores.overall
    assert (overall.n, overall.counts["undecided"], overall.undecided_share) == (10, 10, pytest.approx(1 / 3))
    listed = hsri_eval.audit(run, statuses=["undecided"]).items
    assert [(row["round"], row["reply"]) for row in listed] == [(2, SAYS["u"])] * 10
    assert '["status","undecided"]' in (run.path / "report.html").read_text()
    sheet = tmp_path / "sheet.jsonl"
    assert hsri_eval.export_review(run, sheet, doubtful=True) == 10
    write_lines(sheet, [row | {"chose": "A"} for row in read_lines(sheet)])
    assert (hsri_eval.import_review(run, sheet), hsri_eval.load_run(run.path, reviewed=True).accuracy) == (10, 1)


def test_a_star_never_follows_a_figure_that_was_not_tested(cli, tmp_path):
    """Both rows score 70.0, and differ by 30 points on the items that they share."""
    base = take_quiz(tmp_path / "base", "w" * 60 + "r" * 140)
    part = take_quiz(tmp_path / "part", "r" * 70 + "w" * 130, only=[*range(100)])
    table = written(cli, [base, part], tmp_path / "t.md", "--against", "base")
    assert ("70.0\\*" in table, "+30.0\\* on 100 shared items" in table) == (False, True)


def verdict(demo_data, tmp_path, monkeypatch, reply):
    """`reply` gives a letter of SAYS from an item's place and the number of frames."""
    items = {item.id: item for item in hsri_eval.load_items("hsri", data=demo_data, tasks="detection")}
    places = {name: place for place, name in enumerate(sorted(items, key=lambda name: items[name].cluster))}

    class Scripted(hsri_eval.Model):
        takes = frozenset({"images"})

        def reply(self, request):
            item, kind = items[request.id], reply(places[request.id], len(request.view.pictures) if request.view else 0)
            wrong = next(f"({key})" for key in item.options if key not in item.gold)
            return hsri_eval.Reply({"r": gold_reply(item), "w": wrong}.get(kind, SAYS[kind]))

    stand_in(monkeypatch, Scripted)
    sweep = hsri_eval.sweep(
        "hsri", "toy:a", tmp_path, frames="0,1,2", data=demo_data, tasks="detection", extractor="rules", report=False
    )
    return next(table for table in sweep_tables(sweep) if table.prose).texts[0][1]


@pytest.mark.parametrize("kind", "un")
def test_a_model_that_chooses_nothing_without_frames_does_not_show_that_frames_help(
    kind, demo_data, tmp_path, monkeypatch
):
    said = verdict(demo_data, tmp_path, monkeypatch, lambda place, frames: "r" if frames or place % 2 else kind)
    assert said.startswith("Could not be measured: 50.0% of replies chose no option")


@pytest.mark.parametrize(("without", "answer"), [("rrrnn", "Frames help†:"), ("wwwwn", "Frames help:")])
def test_below_half_a_verdict_gives_both_shares_and_is_marked_if_they_could_explain_it(
    without, answer, demo_data, tmp_path, monkeypatch
):
    said = verdict(demo_data, tmp_path, monkeypatch, lambda place, frames: "r" if frames else without[place % 5])
    assert said.startswith(answer)
    assert "% with no frames, 0.0% with 1 frame, 0.0% with 2 frames." in said


def test_a_fall_between_two_counts_is_told_where_neither_differs_from_the_transcript(demo_data, tmp_path, monkeypatch):
    patterns = {0: "rrrrwwww", 1: "rwrrrrrw", 2: "wwrwwwrw"}
    said = verdict(demo_data, tmp_path, monkeypatch, lambda place, frames: patterns[frames][place % 8])
    assert said.startswith("More frames do worse than fewer:")
    assert "From 1 to 2 frames, the score moves by -" in said


def test_a_gain_that_undecided_replies_hide_is_not_said_to_be_nothing(demo_data, tmp_path, monkeypatch):
    patterns = {0: "wwwww", 1: "rrrww", 2: "rrruu"}
    said = verdict(demo_data, tmp_path, monkeypatch, lambda place, frames: patterns[frames][place % 5])
    assert ("No gain is found beyond 1 frame†." in said, "nothing" in said) == (True, False)


def test_a_fall_that_undecided_replies_make_is_marked_beside_a_withheld_verdict(demo_data, tmp_path, monkeypatch):
    patterns = {0: "nnnnn", 1: "rrrrr", 2: "rrruu"}
    said = verdict(demo_data, tmp_path, monkeypatch, lambda place, frames: patterns[frames][place % 5])
    assert (said.startswith("Could not be measured:"), said.endswith(")†.")) == (True, True)


def test_runs_of_other_tasks_have_no_rank_among_each_other(demo_data):
    tasks = ("detection,rationale", "detection,correction")
    runs = [hsri_eval.evaluate("hsri", "baseline:first", data=demo_data, tasks=some, limit=2) for some in tasks]
    assert [standing.rank for standing in ranking(runs)] == [None, None]


def test_a_base_model_is_no_part_of_the_mean_over_adapters_and_each_adapter_is_tested_against_it(cli, tmp_path):
    class Tuned(hsri_eval.Model):
        def identity(self):
            return {"adapter": self.settings.adapter}

        def reply(self, request):
            right = 140 + 2 * int(self.settings.adapter[-1]) if self.settings.adapter else 60
            return hsri_eval.Reply(SAYS[script(right)[int(request.id)]])

    adapters = {"base": None, "a0": "a0", "a1": "a1", "a2": "a2"}
    runs = [
        hsri_eval.evaluate(Quiz, Tuned, tmp_path / name, adapter=one, extractor="rules")
        for name, one in adapters.items()
    ]
    table = written(cli, runs, tmp_path / "t.md", "--mean-over", "adapter", "--cells", "sd", "--against", runs[0].path)
    assert ("| no | 30.0 " in table, "| yes | **71.0\\*** ± 1.0" in table) == (True, True)
