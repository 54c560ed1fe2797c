"""The table that goes into a paper, for one benchmark and for several."""

import csv
import re

import pytest
from support.fakes import demo_rows, gold_reply, hellaswag_rows, replay, write_lines, write_release
from truth.readers import read_latex

import hsri_eval
from hsri_eval.benchmarks.hsri.benchmark import HSRI
from hsri_eval.errors import InputError


@pytest.fixture(scope="module")
def runs(demo_data, tmp_path_factory):
    """Seer is always right with a frame. Otherwise both models always choose A."""
    settings = {"data": demo_data, "tasks": "detection,pre_condition", "extractor": "rules", "report": False}
    golds = {item.id: gold_reply(item) for item in hsri_eval.load_items("hsri", data=demo_data)}

    class Seer(hsri_eval.Model):
        takes = frozenset({"images"})

        def reply(self, request):
            return hsri_eval.Reply(golds[request.id] if self.settings.frames else "(A)")

    class Blind(Seer):
        def reply(self, request):
            return hsri_eval.Reply("(A)")

    root = tmp_path_factory.mktemp("pasted")
    return [
        hsri_eval.evaluate(
            "hsri", model, root / f"{model.__name__}{frames}", frames=frames, label=model.__name__, **settings
        )
        for frames in (0, 1)
        for model in (Seer, Blind)
    ]


def test_each_row_is_tested_against_its_own_models_row_and_grouped_with_it(runs, tmp_path):
    hsri_eval.write_report(runs, tmp_path / "t.tex", against="frames=0")
    (table,), source = read_latex(tmp_path / "t.tex"), (tmp_path / "t.tex").read_text()
    names = [(row["model"].text, row["input"].text) for row in table.rows[:4]]
    assert names == [("Seer", "Text"), ("Seer", "1 frame"), ("Blind", "Text"), ("Blind", "1 frame")]
    assert ["*" in row["overall"].text for row in table.rows[:4]] == [False, True, False, False]
    assert [row["overall"].bold for row in table.rows[:4]] == [False, True, False, False]
    assert ("[" in table.rows[0]["detection"].text, "[" in table.rows[0]["overall"].text) == (False, True)
    assert table.title == "Accuracy on invented demo data in the format of HSRI (2 of 8 tasks)"
    assert len(re.findall(r"\.(?: |$)", table.notes)) <= 3
    assert (r"\label{tab:hsri-accuracy}" in source, "resizebox" in source, "/" in source) == (True, False, False)


def test_a_model_can_be_the_reference_for_each_input(runs, tmp_path):
    hsri_eval.write_report(runs, tmp_path / "t.csv", against="model=Blind")
    gaps = [row["overall accuracy difference"] for row in csv.DictReader((tmp_path / "t.csv").read_text().splitlines())]
    assert (float(gaps[0]), gaps[1], float(gaps[2]), gaps[3]) == (0, "", pytest.approx(100 - 100 * runs[3].score), "")


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        ({"against": "frames=7"}, "tests nothing"),
        ({"cells": "sd"}, "needs --mean-over"),
        ({"cells": "x"}, "not one of"),
    ],
)
def test_a_flag_that_would_do_nothing_is_refused(flags, said, runs, tmp_path):
    with pytest.raises(InputError, match=said):
        hsri_eval.write_report(runs, tmp_path / "t.tex", **flags)


def test_a_mean_that_merges_no_runs_is_refused(runs, tmp_path):
    with pytest.raises(InputError, match="merges no runs"):
        hsri_eval.write_report([runs[0], runs[3]], tmp_path / "t.tex", mean_over="frames")


def test_several_benchmarks_open_with_a_column_for_each_and_no_mean(runs, tmp_path):
    data = write_lines(tmp_path / "swag.jsonl", hellaswag_rows(8))
    swag = hsri_eval.evaluate("hellaswag", "baseline:first", data=data, label="Blind", extractor="rules")
    for name in ("t.tex", "t.csv"):
        hsri_eval.write_report([*runs, swag], tmp_path / name, against="frames=0")
    rows = read_latex(tmp_path / "t.tex")[0].rows
    hsri, hellaswag = (
        "HSRI (accuracy, invented demo data, 2 of 8 tasks)",
        "HellaSwag (accuracy, local data, method generate)",
    )
    assert list(rows[0]) == ["model", "input", hsri, hellaswag]
    assert [row[hellaswag].text.split()[0] for row in rows] == ["–", "–", "25.0", "–"]
    assert rows[1][hsri].text.startswith("100.0*")
    lines = [*csv.reader((tmp_path / "t.csv").read_text(encoding="utf-8-sig").splitlines())]
    assert lines[0][:4] == ["model", "input", "hsri accuracy", "hellaswag accuracy"]
    assert [line[3] for line in lines[1:]] == ["", "", "25.0", ""]


def test_the_methods_cite_what_is_in_their_bibliography_and_name_departures(tmp_path, monkeypatch):
    monkeypatch.setattr(
        HSRI, "protocol_departures", lambda self, left_out, extraction, was_shown: [f"We used {extraction}."]
    )
    data = write_release(tmp_path / "data", demo_rows())
    run = hsri_eval.evaluate("hsri", "baseline:first", data=data, frames=0, limit=1, extractor="rules")
    hsri_eval.write_report(run, tmp_path / "t.tex", methods=tmp_path / "m.tex")
    said, entries = (tmp_path / "m.tex").read_text(), (tmp_path / "m.bib").read_text()
    assert re.findall(r"\\cite\{(.*?)\}", said) == re.findall(r"@\w+\{(.*),", entries) == ["lee2025shrec", "hsri-eval"]
    assert ("on local data in the format of HSRI" in said, "We used rules." in said) == (True, True)


def test_a_table_of_one_hellaswag_run_names_its_method(tmp_path):
    data = write_lines(tmp_path / "rows.jsonl", hellaswag_rows(4))
    run = hsri_eval.evaluate("hellaswag", "baseline:first", data=data, method="generate", report=False)
    hsri_eval.write_report(run, tmp_path / "t.md")
    assert "HellaSwag (text, method generate)" in (tmp_path / "t.md").read_text()


def test_a_run_of_the_papers_eight_tasks_is_not_said_to_lack_any(demo_data, tmp_path):
    for tasks, lacks_some in ((None, False), ("detection,rationale", True)):
        run = hsri_eval.evaluate("hsri", "baseline:first", data=demo_data, tasks=tasks, frames=0, report=False)
        hsri_eval.write_report(run, tmp_path / "t.md")
        assert ("covers only the tasks" in (tmp_path / "t.md").read_text()) == lacks_some


def test_a_table_gives_the_undecided_share_of_the_tasks_that_it_shows(demo_data, tmp_path):
    """Only detection has macro-F1, and every one of its replies is undecided."""
    items = hsri_eval.load_items("hsri", data=demo_data, tasks="detection,rationale")
    replies = {item.id: "It went oddly." if item.task == "detection" else gold_reply(item) for item in items}
    model = replay(tmp_path / "replies.jsonl", replies)
    run = hsri_eval.evaluate("hsri", model, data=demo_data, tasks="detection,rationale", extractor="rules")
    of_all = sum(item.task == "detection" for item in items) / len(items)
    for metric, share in (("macro_f1", 1), ("accuracy", of_all)):
        hsri_eval.write_report(run, tmp_path / "t.md", metrics=metric)
        said = re.search(r"p to ([\d.]+)% of a row's replies were undecided", (tmp_path / "t.md").read_text())
        assert float(said[1]) == pytest.approx(100 * share, abs=0.05)


def test_a_table_is_called_unreadable_by_the_replies_behind_its_own_figures(demo_data, tmp_path):
    """Every first order is answered, and no later rotation can be read."""

    class FirstOnly(hsri_eval.Model):
        def reply(self, request):
            return hsri_eval.Reply("It went oddly." if request.round else f"({next(iter(request.options))})")

    settings = {"data": demo_data, "tasks": "rationale", "frames": 0, "extractor": "rules", "circular": True}
    run = hsri_eval.evaluate("hsri", FirstOnly, **settings)
    captions = {}
    for metric in ("accuracy", "circular_accuracy"):
        hsri_eval.write_report(run, tmp_path / "t.md", metrics=metric)
        captions[metric] = (tmp_path / "t.md").read_text()
    assert "undecided" not in captions["accuracy"].lower() and "could not be read" not in captions["accuracy"]
    assert "80.0% of a row's replies were undecided" in captions["circular_accuracy"]
    assert "over half of the replies" in captions["circular_accuracy"].lower()
    hsri_eval.write_report(run, tmp_path / "t.csv")
    (line,) = csv.DictReader((tmp_path / "t.csv").read_text(encoding="utf-8-sig").splitlines())
    assert [float(line[f"rationale undecided{which}"]) for which in ("", " in every rotation")] == [0, 80]
    plain = hsri_eval.evaluate("hsri", FirstOnly, **settings | {"circular": False})
    hsri_eval.write_report([plain, run], tmp_path / "page.html")
    assert "covers every rotation" in (tmp_path / "page.html").read_text()


def test_a_row_is_named_by_its_settings_headings_too(demo_data, tmp_path):
    settings = {"data": demo_data, "tasks": "rationale", "frames": 0, "report": False}
    runs = [hsri_eval.evaluate("hsri", "baseline:first", circular=circular, **settings) for circular in (True, False)]
    hsri_eval.write_report(runs, tmp_path / "t.md", against=1, metrics="accuracy")
    assert "baseline:first · circular yes" in (tmp_path / "t.md").read_text()


def test_n_counts_only_the_items_that_the_metric_applies_to(demo_data, tmp_path):
    """Circular accuracy leaves out `attribute`, where several options can be right."""
    settings = {"data": demo_data, "tasks": "attribute,detection,rationale", "limit": 5, "frames": 0, "circular": True}
    run = hsri_eval.evaluate("hsri", "baseline:first", report=False, **settings)
    hsri_eval.write_report(run, tmp_path / "t.tex", metrics="circular_accuracy", show="n")
    assert read_latex(tmp_path / "t.tex")[0].row("n")["overall"].text == "10"
