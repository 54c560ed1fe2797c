"""One table for a paper, a sweep against any setting, and the paragraph of methods."""

import csv
from itertools import product
from statistics import fmean

import pytest
from support.fakes import demo_rows, gold_reply, replay, write_release

import hsri_eval


@pytest.fixture(scope="module")
def folders(demo_data, tmp_path_factory):
    """Three seeds each of a model that knows and one that guesses."""
    root, settings = tmp_path_factory.mktemp("paper"), {"data": demo_data, "tasks": "detection,error_detection"}
    for seed in range(3):
        items = hsri_eval.load_items("hsri", seed=seed, **settings)
        knowing = replay(root / "knows.jsonl", {i.id: gold_reply(i) for i in items})
        hsri_eval.evaluate("hsri", "baseline:random", root / f"base{seed}", seed=seed, label="Base", **settings)
        hsri_eval.evaluate("hsri", knowing, root / f"tuned{seed}", seed=seed, label="Tuned_1", **settings)
    return [root / f"{name}{seed}" for name in ("base", "tuned") for seed in range(3)]


def test_the_table_has_intervals_over_seeds_a_mark_n_and_the_majority(cli, folders, tmp_path):
    flags = ["--mean-over", "seed", "--against", "Base", "--show", "n,majority", "--out"]
    assert cli("report", *folders, *flags, tmp_path / "t.md").code == 0
    rows = {line.split(" | ")[0][2:]: line for line in (tmp_path / "t.md").read_text().splitlines()}
    assert ("100.0\\*" in rows["Tuned_1"], "*" in rows["Base"], "\\[" in rows["Base"]) == (True, False, True)
    assert {"n", "majority", "chance"} <= rows.keys()
    cli("report", *folders, *flags, tmp_path / "t.csv")
    base, tuned = csv.DictReader((tmp_path / "t.csv").read_text().splitlines())
    exact = 100 * fmean(hsri_eval.load_run(folder).accuracy for folder in folders[:3])
    assert (base["model"], float(base["overall accuracy"])) == ("Base", pytest.approx(exact, abs=1e-9))
    assert float(base["overall accuracy low"]) < exact < float(base["overall accuracy high"])
    assert (base["overall accuracy p"], float(tuned["overall accuracy p"]) < 0.05) == ("", True)


def test_a_reference_must_be_one_row(cli, folders, tmp_path):
    refused = cli("report", *folders, "--against", "Base", "--out", tmp_path / "t.md")
    assert (refused.code, "names 3 of the table's rows" in refused.err) == (2, True)


def test_a_sweep_is_drawn_against_any_setting_that_it_varied(cli, demo_data, tmp_path):
    settings = {"data": demo_data, "tasks": "detection", "frames": 0, "vary": "shots=2,0,1"}
    hsri_eval.sweep("hsri", "baseline:first", tmp_path / "sweep", **settings)
    flags = ["report", tmp_path / "sweep", "--out", tmp_path / "p.html", "--figures", tmp_path / "f", "--x-axis"]
    assert cli(*flags, "shots").code == 0
    assert "Accuracy against shots" in (tmp_path / "p.html").read_text()
    assert (tmp_path / "f" / "sweep-shots.pdf").is_file()
    assert "They differ in shots" in cli(*flags, "max-side").err


def test_the_methods_say_what_the_runs_did_and_no_more(cli, server, demo_data, tmp_path):
    settings = {"data": demo_data, "tasks": "detection", "extractor": "rules", "base_url": server.url, "limit": 3}
    plain = hsri_eval.evaluate("hsri", "openai:m", frames=0, label="Plain", **settings)
    rich = {"frames": 2, "circular": True, "split": "test", "test_share": 0.5, "temperature": 0.7, "cot": True}
    rich = hsri_eval.evaluate("hsri", "openai:m", label="Rich & co", **settings | rich)

    def methods(*runs, name="m.txt"):
        cli("report", *(run.path for run in runs), "--out", tmp_path / "t.md", "--methods", tmp_path / name)
        return (tmp_path / name).read_text()

    claims = [
        "every rotation",
        "test share of 0.5",
        "temperature of 0.7",
        "up to 2 frames",
        "step by step",
    ]
    assert [claim for claim in claims if claim in methods(plain)] == []
    assert [claim for claim in claims if claim not in methods(rich)] == []
    both = methods(plain, rich, name="m.tex")
    assert ("For Plain, replies were decoded greedily" in both, "For Rich \\& co, each single" in both) == (True, True)
    assert (str(tmp_path) in both, "tested" in both) == (False, False)


def test_the_methods_name_the_reference_and_the_run_with_most_undecided_replies(demo_data, tmp_path):
    settings = {"data": demo_data, "tasks": "detection", "extractor": "rules"}
    items = hsri_eval.load_items("hsri", data=demo_data, tasks="detection")
    replies = {item.id: "(A)" if number % 4 else "It went rather oddly." for number, item in enumerate(items)}
    runs = [
        hsri_eval.evaluate("hsri", "baseline:first", label="Base", **settings),
        hsri_eval.evaluate("hsri", replay(tmp_path / "replies.jsonl", replies), label="Vague", **settings),
    ]
    hsri_eval.write_report(runs, tmp_path / "t.md", methods=tmp_path / "m.txt", against="Base")
    said = (tmp_path / "m.txt").read_text()
    assert "in one run was 25.0%, for Vague." in said
    assert "Differences from Base were" in said


def test_a_table_of_rotated_runs_says_when_its_accuracy_is_of_the_first_order(cli, demo_data, tmp_path):
    settings = {"data": demo_data, "tasks": "detection", "circular": True}
    runs = [hsri_eval.evaluate("hsri", f"baseline:{name}", **settings).path for name in ("first", "longest")]
    note = "ccuracy counts only the first order"
    for name, metric in product(("t.md", "t.tex"), ("accuracy", "circular_accuracy")):
        cli("report", *runs, "--out", tmp_path / f"{metric}-{name}", "--metrics", metric)
        assert (note in (tmp_path / f"{metric}-{name}").read_text()) == (metric == "accuracy")
    assert note in " ".join(cli("report", *runs, "--out", tmp_path / "page.html").out.split())


def methods_of(run, tmp_path):
    hsri_eval.write_report(run.path, tmp_path / "t.md", methods=tmp_path / "m.txt")
    return (tmp_path / "m.txt").read_text()


@pytest.mark.parametrize(
    ("control", "claims"), [(None, [True, True]), ("no-transcript", [True, False]), ("options-only", [False, False])]
)
def test_the_methods_claim_nothing_that_a_control_withheld(control, claims, demo_data, tmp_path):
    settings = {"data": demo_data, "tasks": "detection", "limit": 1, "frames": 1, "extractor": "rules"}
    run = hsri_eval.evaluate(
        "hsri", lambda prompt, frames: "(A)", shots=2, context_turns=1, control=control, **settings
    )
    assert [claim in methods_of(run, tmp_path) for claim in ("solved examples", "earlier turns")] == claims


def test_the_methods_say_recordings_where_the_ids_show_no_participant(tmp_path):
    rows = [row | {"ID": row["ID"].replace("_", "-")} for row in demo_rows()]
    data = write_release(tmp_path / "data", rows)
    said = methods_of(hsri_eval.evaluate("hsri", "baseline:first", data=data, frames=0), tmp_path)
    assert ("clustered by recording" in said, "participant" in said) == (True, False)


def test_the_methods_keep_the_first_version_after_a_run_grows(demo_data, tmp_path, monkeypatch):
    for limit, version in ((1, "0.8"), (2, "0.9")):
        monkeypatch.setattr("hsri_eval.engine.provenance._version", lambda name, version=version: version)
        run = hsri_eval.evaluate("hsri", "baseline:first", tmp_path / "run", data=demo_data, frames=0, limit=limit)
    assert "begun with hsri-eval 0.8, and extended with hsri-eval 0.9." in methods_of(run, tmp_path)
