import shutil
import subprocess

import pandas as pd
import pytest

import hsri_eval
from hsri_eval.analysis.conditions import differing
from hsri_eval.records import Metric
from hsri_eval.report.captions import run_names
from hsri_eval.report.formats import render
from hsri_eval.report.paper_tables import TableFlags, reading_tables
from hsri_eval.report.table import Table


@pytest.fixture(scope="module")
def run(demo_data, tmp_path_factory):
    def make(model="random", **settings):
        settings = {"data": demo_data, "extractor": "rules", "tasks": "detection,pre_condition", "frames": 0} | settings
        return hsri_eval.evaluate("hsri", f"baseline:{model}", tmp_path_factory.mktemp("run"), **settings)

    return make


@pytest.fixture(scope="module")
def grid(run):
    return [run(model, seed=seed) for model in ("random", "first") for seed in range(3)]


def paths(runs):
    return [run.path for run in runs]


def test_the_mean_and_deviation_over_seeds_are_those_of_pandas(cli, grid, tmp_path):
    assert cli("report", *paths(grid), "--mean-over", "seed", "--out", tmp_path / "t.csv").code == 0
    table = pd.read_csv(tmp_path / "t.csv")
    expected = pd.Series([100 * run.accuracy for run in grid]).groupby([0, 0, 0, 1, 1, 1])
    assert table["overall accuracy"].tolist() == pytest.approx(expected.mean().tolist(), abs=0.051)
    assert table["overall accuracy sd"].tolist() == pytest.approx(expected.std().tolist(), abs=0.051)
    assert (table.runs.tolist(), table.seed[0]) == ([3, 3], "0 / 1 / 2")


def test_the_csv_keeps_its_columns_in_place_and_adds_intervals_and_what_differs(grid, tmp_path):
    hsri_eval.write_report(paths(grid), tmp_path / "t.csv")
    table = pd.read_csv(tmp_path / "t.csv")
    first = ["model", "input", "extractor", "tasks", "n", "detection accuracy", "detection macro-F1"]
    assert (list(table)[:7], table.seed.tolist()) == (first, [0, 1, 2] * 2)
    low = grid[0].scores.tasks["detection"].metrics["accuracy"].ci95[0]
    assert table["detection accuracy low"][0] == pytest.approx(100 * low, abs=0.051)


def test_metrics_picks_the_columns_and_a_table_can_be_written_again(grid, tmp_path):
    for name in ("t.md", "t.md", "t.tex", "t.tex"):
        hsri_eval.write_report(paths(grid), tmp_path / name, metrics="macro_f1")
    text = (tmp_path / "t.md").read_text()
    assert "Macro-F1" in text and "| model | seed | detection |" in text and "chance" not in text


def test_a_table_for_reading_has_plain_names_intervals_chance_and_the_best_in_bold(grid):
    (table,) = reading_tables(grid, TableFlags())
    assert table.columns == ["model", "seed", "detection", "pre condition", "overall"]
    assert table.texts[-1] == ["chance", "", "33.3", "20.0", "26.7"] and " [" in table.texts[0][2]
    best = max(range(6), key=lambda place: grid[place].accuracy)
    assert (best, 4) in table.bold and f"**{100 * grid[best].accuracy:.1f}** " in render(table, "markdown")
    assert "These rows did not all ask the same items." in table.notes
    assert "These rows did not all ask the same items." not in reading_tables(grid, TableFlags(["seed"]))[0].notes


def test_a_control_is_never_the_best(grid, run):
    (table,) = reading_tables([grid[0], grid[3], run("longest", control="rotated")], TableFlags())
    assert {row for row, _ in table.bold} <= {0, 1} and "leaving out controls" in " ".join(table.notes)


@pytest.mark.parametrize(("best", "bold_rows"), [("highest", [1]), ("lowest", [0]), (None, [])])
def test_a_new_metric_says_itself_which_figure_is_the_best(best, bold_rows):
    length = Metric("length", "Characters.", lambda outcomes: len(outcomes[0].text), "number", "chart", best=best)

    class One(hsri_eval.Benchmark):
        tasks = (hsri_eval.Task("t", metrics=(length,)),)

        def load(self):
            item = hsri_eval.Item(id="1", task="t", group="1", question="?", options={"A": "x", "B": "y"}, gold=("A",))
            return hsri_eval.Dataset([item])

    runs = [hsri_eval.evaluate(One, model, extractor="rules") for model in (lambda prompt: "A", lambda prompt: "(A)")]
    (table,) = reading_tables(runs, TableFlags(metrics=["length"]))
    assert [row for row, _ in table.bold] == bold_rows


def test_rows_differ_by_what_can_change_a_score_and_carry_their_label(grid, run):
    other = run(concurrency=3, context_turns=1, exclude="D01")
    assert set(differing([grid[0], other])) == {"context_turns", "exclude"}
    other.record["label"] = "Ours"
    assert run_names([grid[0], other])[1] == "Ours · no frames, 1 earlier turns · exclude D01"


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (["--mean-over", "sede"], "They differ in seed, model"),
        (["--metrics", "f1"], "They have accuracy"),
        (["--mean-over", "seed", "AGAIN"], "would count them twice"),
    ],
)
def test_a_table_that_cannot_be_right_is_refused(flags, said, cli, grid, tmp_path):
    flags = [grid[0].path if flag == "AGAIN" else flag for flag in flags]
    done = cli("report", *paths(grid), *flags, "--out", tmp_path / "t.md")
    assert (done.code, said in done.err, (tmp_path / "t.md").exists()) == (2, True, False)


@pytest.mark.real
@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not on PATH")
def test_the_latex_compiles_and_fits_the_page(grid, seen, tmp_path):
    hsri_eval.write_report([*paths(grid), seen.path], tmp_path / "ours.tex", metrics="accuracy,macro_f1")
    rows = [[rf"[a_b]/$x^{{$ & \input {n}", "*", *["100.0 [99.9, 100.0]"] * 12] for n in range(55)]
    (tmp_path / "long.tex").write_text(render(Table("50% <", ["model", "x", *"abcdefghijkl"], rows, labels=2), "latex"))
    start = r"\documentclass[twocolumn]{article}\usepackage{booktabs}\begin{document}"
    (tmp_path / "paper.tex").write_text(start + r"\input{ours}\input{long}\end{document}")
    done = subprocess.run(["pdflatex", "-halt-on-error", "paper"], cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, "Overfull" in done.stdout, "too large" in done.stdout) == (0, False, False)
