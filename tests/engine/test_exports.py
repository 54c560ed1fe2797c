import pytest
from support.fakes import gold_reply, replay

import hsri_eval


@pytest.fixture
def run(demo_data, tmp_path):
    settings = {"data": demo_data, "tasks": "rationale", "limit": 3}
    model = replay(tmp_path / "mine.jsonl", {i.id: gold_reply(i) for i in hsri_eval.load_items("hsri", **settings)})
    return hsri_eval.evaluate("hsri", model, tmp_path / "run", extractor="rules", **settings)


@pytest.mark.parametrize("name", ["mine.jsonl", "sheet.csv", "run/items.jsonl", "run/replies/new.jsonl"])
@pytest.mark.parametrize("command", [("audit", "--out"), ("report", "--items"), ("compare", "run", "--out")])
def test_an_export_never_lands_on_what_cannot_be_made_again(cli, run, tmp_path, monkeypatch, command, name):
    monkeypatch.chdir(tmp_path)
    hsri_eval.export_review(run, "sheet.csv")
    before = {path: path.read_bytes() for path in tmp_path.rglob("*.*") if path.suffix in (".csv", ".jsonl")}
    assert cli(command[0], "run", *command[1:], name).code == 2
    assert {path: path.read_bytes() for path in tmp_path.rglob("*.*") if path.suffix in (".csv", ".jsonl")} == before


def test_an_earlier_export_is_replaced(cli, run):
    assert [cli("audit", run.path, "--out", run.path / "audit.csv").code for _ in range(2)] == [0, 0]


def test_other_items_in_a_run_folder_are_never_scored(cli, run, demo_data, tmp_path):
    other = ["items", "hsri", "--data", demo_data, "--tasks", "rationale", "--limit", 3, "--seed", 1, "--out"]
    assert cli(*other, run.path / "items.jsonl").code == 2
    cli(*other, tmp_path / "other.jsonl")
    (tmp_path / "other.jsonl").replace(run.path / "items.jsonl")
    done = cli("score", run.path)
    assert done.code == 2
    assert "no longer holds the items" in done.err
