from pathlib import Path

import pytest
from support.chat_server import steady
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


def files_under(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def plant(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text('{"mine": 1}')
    return files_under(folder)


def test_correcting_a_misspelt_model_deletes_only_what_the_failed_run_wrote(cli, server, demo_data, tmp_path):
    mine = plant(tmp_path, "frames/0001.png", "frames/P01/0001.png", "attempts/notes.json")
    command = ["run", "hsri", "--data", demo_data, "--sample", 1, "--frames", 1, "--base-url", server.url]
    command += ["--extractor", "rules", "--out", tmp_path]
    server.script(404)
    assert cli(*command, "--model", "openai:mok").code == 2
    mine |= {path: data for path, data in plant(tmp_path, "answers/notes.txt").items() if path.name == "notes.txt"}
    server.respond = steady
    assert cli(*command, "--model", "openai:mock").code == 0
    assert mine.items() <= files_under(tmp_path).items()
    assert len(hsri_eval.load_run(tmp_path).attempts) == 1


@pytest.mark.parametrize(
    ("command", "name"),
    [
        *(("run", name) for name in ("review.json", "closed.json", "report.html")),
        *(("sweep", name) for name in ("sweep.csv", "sweep.json", "sweep-difference.pdf", "report.html")),
    ],
)
def test_a_folder_that_holds_a_name_of_ours_is_refused(cli, demo_data, tmp_path, command, name):
    mine = plant(tmp_path, name)
    done = cli(command, "hsri", "--data", demo_data, "--model", "baseline:first", "--out", tmp_path)
    assert (done.code, name in done.err, files_under(tmp_path)) == (2, True, mine)


@pytest.mark.parametrize(
    ("command", "name"),
    [
        *((f"report run --out {name}", name) for name in ("a.html", "a.md", "a.tex", "a.csv")),
        ("report run --items a.jsonl", "a.jsonl"),
        ("report run --figures .", "hsri-accuracy.pdf"),
        ("audit run --out a.csv", "a.csv"),
        ("compare run run --out a.csv", "a.csv"),
        ("items hsri --data {demo} --out a.jsonl", "a.jsonl"),
        ("frames {demo}/D06_s001-001 --frames 1 --out . --sheet", "sheet.png"),
    ],
)
def test_an_export_replaces_its_own_file_and_never_the_users(cli, run, demo_data, tmp_path, monkeypatch, command, name):
    monkeypatch.chdir(tmp_path)
    words = [word.format(demo=demo_data) for word in command.split()]
    assert [cli(*words).code for _ in range(2)] == [0, 0]
    Path(name).write_text("id,notes\n1,mine\n")
    assert (cli(*words).code, Path(name).read_text()) == (2, "id,notes\n1,mine\n")
