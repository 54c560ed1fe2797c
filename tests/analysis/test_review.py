import json

import pandas as pd
import pytest
from support.fakes import hellaswag_rows, read_lines, replay, write_lines

import hsri_eval


def review(run, folder, verdicts):
    hsri_eval.export_review(run, sheet := folder / f"{run.path.name}.jsonl", sample=1000)
    rows = [row | {"chose": verdicts.get(row["id"].removeprefix("item "), "")} for row in read_lines(sheet)]
    hsri_eval.import_review(run, write_lines(sheet, rows))


@pytest.fixture
def run(demo_data, tmp_path):
    """Every reply is empty, and a reviewer gives those of the detection task their gold."""
    settings = {"data": demo_data, "tasks": "detection,rationale", "extractor": "rules"}
    items = hsri_eval.load_items("hsri", **settings)
    model = replay(tmp_path / "r.jsonl", {item.id: "" for item in items})
    run = hsri_eval.evaluate("hsri", model, tmp_path / "run", **settings)
    review(run, tmp_path, {item.id: item.gold[0] for item in items if item.task == "detection"})
    return run


def test_reviewed_scores_reach_every_table_export_and_page_and_are_marked(cli, run, tmp_path):
    kept = {name: (run.path / name).read_bytes() for name in ("scores.json", "report.html")}
    cli("report", run.path, "--reviewed", "--out", tmp_path / "t.csv", "--items", tmp_path / "items.csv")
    [row] = pd.read_csv(tmp_path / "t.csv").to_dict("records")
    assert (row["extractor"], row["detection macro-F1"], row["overall accuracy"]) == ("rules + review", 100, 50)
    items = pd.read_csv(tmp_path / "items.csv")
    assert (items.correct == (items.method == "review")).all()
    for flags, name in (([], "report-reviewed.html"), (["--scores-only"], "scores-reviewed.html")):
        cli("report", run.path, "--reviewed", *flags)
        assert "REVIEWED: a reviewer&#39;s verdicts on 24 replies" in (run.path / name).read_text()
    audited = json.loads(cli("audit", run.path, "--reviewed", "--json").out)
    assert (audited["tasks"]["detection"]["answered_by"], audited["review"]["error_rate"]["value"]) == (
        {"review": 24},
        1,
    )
    assert {name: (run.path / name).read_bytes() for name in kept} == kept
    assert (
        json.loads(cli("score", run.path, "--reviewed", "--json").out)["overall"]["metrics"]["accuracy"]["value"] == 0.5
    )
    assert (
        hsri_eval.load_run(run.path).accuracy
        == json.loads(kept["scores.json"])["overall"]["metrics"]["accuracy"]["value"]
        == 0
    )


def test_a_comparison_can_be_of_reviewed_scores(cli, run, tmp_path):
    plain = hsri_eval.evaluate(config=run.path / "run.json", out=tmp_path / "plain")
    [found] = json.loads(cli("compare", plain.path, run.path, "--reviewed", "--json").out)
    assert (found["contrasts"][0]["gained"], found["settings"]) == (24, {"reviewed": [False, True]})
    done = cli("report", plain.path, "--reviewed")
    assert (done.code, "has no verdict" in done.err) == (2, True)


def test_a_verdict_lapses_when_its_reply_changes(run):
    journal = next((run.path / "replies").iterdir())
    rows = read_lines(journal)
    changed = next(row for row in rows if row["id"].endswith("/detection"))
    changed["reply"] = "I cannot say."
    write_lines(journal, rows)
    rescored = hsri_eval.score(run.path)
    assert hsri_eval.audit(rescored).review.lapsed == 1
    assert hsri_eval.load_run(run.path, reviewed=True).scores.tasks["detection"].metrics["accuracy"].value == 23 / 24


def test_an_undecided_reply_says_why_and_is_no_false_positive(cli, tmp_path):
    model = replay(tmp_path / "r.jsonl", {0: "Some would say (A), while others point to (B) instead."})
    run = hsri_eval.evaluate(
        "hellaswag", model, data=write_lines(tmp_path / "v.jsonl", hellaswag_rows(1)), extractor="rules"
    )
    found = hsri_eval.audit(run).tasks["hellaswag"]
    assert (found.undecided, found.raw_containment, found.false_positives) == (1, 1, [])
    assert found.undecided_because == {run.outcomes[0].reason: 1}
    assert f"Undecided in hellaswag: {run.outcomes[0].reason} 1." in cli("audit", run.path).out
