import json
import re
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from PIL import Image
from support.fakes import read_lines, watch, write_lines

import hsri_eval
from hsri_eval.report.formats import render
from hsri_eval.report.table import Table, show
from hsri_eval.store.configs import read_config


@pytest.mark.parametrize("command", [[], ["run"], ["sweep"]])
def test_help_imports_no_heavy_library(command):
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "hsri_eval", *command, "--help"], capture_output=True, text=True
    )
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert (done.returncode, "typer" in imported) == (0, True)
    assert not imported & {"torch", "transformers", "numpy", "decord", "av"}


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--tasks", "detecton"], "--tasks: detecton is unknown"),
        (["--frames", -1], "--frames must be 0 or more"),
        (["--frames", 100_000], "from 0 to 2048"),
        (["--max-side", 100_000], "past the limit"),
        (["--frames", 4, "--video"], "not both"),
        (["--model", "gpt-4"], "should be KIND:NAME"),
        (["--model", "baseline:best"], "baseline:best is unknown"),
        (["--extractor", "magic"], "--extractor 'magic'"),
        (["--extractor", "rules", "--extract-all"], "need an LLM"),
        (["--method", "likelihood"], "gives no likelihoods"),
        (["--control", "blind"], "--control 'blind'"),
        (["--model-args", "{oops"], "--model-args is not"),
        (["--model-args", '{"token": "hf_x"}'], "cannot hold a key"),
        (["--shard", "2/2"], "--shard 2/2"),
        (["--data", "nowhere.csv"], "nowhere.csv"),
    ],
)
def test_bad_usage_gets_one_line_and_writes_nothing(cli, demo_data, tmp_path, flags, message):
    model = [] if "--model" in flags else ["--model", "baseline:first"]
    done = cli("run", "hsri", "--data", demo_data, *model, "--out", tmp_path / "run", *flags)
    assert (done.code, done.err.count("\n")) == (2, 1)
    assert message in done.err
    assert not (tmp_path / "run").exists()


def test_a_config_holds_any_flag_and_run_json_repeats_the_run(cli, demo_data, tmp_path, monkeypatch):
    watch(monkeypatch)
    lines = [
        "benchmark: hsri",
        f"Data: {demo_data}",
        "model: fake:one",
        "tasks: [pre, post]",
        "max-new-tokens: 9",
        "frames: 0",
    ]
    lines += ["no-reuse: true", "seed: 3", f"out: {tmp_path / 'one'}"]
    (tmp_path / "c.yaml").write_text("\r\n".join(lines), encoding="utf-16")
    assert cli("run", "--config", tmp_path / "c.yaml", "--seed", 4).code == 0
    assert cli("run", "--config", tmp_path / "one" / "run.json", "--out", tmp_path / "two").code == 0
    one, two = (hsri_eval.load_run(tmp_path / name) for name in ("one", "two"))
    assert (one.settings.seed, one.settings.max_new_tokens, one.settings.reuse) == (4, 9, False)
    assert (one.settings, one.prompts, one.accuracy) == (two.settings, two.prompts, two.accuracy)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("frames: 1\nframes: 2", 'line 2 is not valid YAML: found duplicate key "frames"'),
        ("model:\n- model: fake:one\n  seed: 1\n  seed: 2", 'line 4 is not valid YAML: found duplicate key "seed"'),
        ("max-side: 1\nmax_side: 2", "max_side twice"),
        ("seed: &one 1\nlimit: *one", "uses an alias"),
        ("seed: " + "[" * 100_000, "maximum depth"),
        ("out: 2025-13-45", "not valid YAML"),
        ("framez: 1", "'frames'"),
        ("a: [", "not valid YAML"),
        ("- 1", "should hold flags"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_config_is_explained(cli, tmp_path, text, message):
    (tmp_path / "c.yaml").write_text(text)
    done = cli("run", "hsri", "--config", tmp_path / "c.yaml", "--out", tmp_path / "run")
    assert (done.code, message in done.err) == (2, True)


def test_frames_writes_numbered_pictures_their_times_and_a_sheet(cli, demo_data, tmp_path):
    video = demo_data / "videos" / "D01_s001-001.mp4"
    assert cli("frames", video, "--out", tmp_path, "--start", 2, "--end", 6, "--frames", 2, "--sheet").code == 0
    assert sorted(path.name for path in tmp_path.glob("[!.]*")) == ["000.png", "001.png", "frames.json", "sheet.png"]
    assert (json.loads((tmp_path / "frames.json").read_text())["times"], Image.open(tmp_path / "000.png").size) == (
        [3, 5],
        (320, 180),
    )
    for flags in (["--start", 99], ["--start", 5, "--end", 4], ["--frames", -1]):
        done = cli("frames", video, "--out", tmp_path / "bad", *flags)
        assert (done.code, video.name in done.err) == (2, True)


def test_extract_writes_answers_and_prints_the_agreement(cli, tmp_path):
    question = {"question": "Which?", "options": {"A": "Cat", "B": "Dog"}, "multiple": False}
    cases = [("(B)", ["B"]), ("", []), ("(A)", ["B"])]
    rows = [{"id": n, **question, "reply": reply, "expected": expected} for n, (reply, expected) in enumerate(cases)]
    pd.DataFrame(rows).to_csv(tmp_path / "in.csv")
    for source in (write_lines(tmp_path / "in.jsonl", rows), tmp_path / "in.csv"):
        done = cli("extract", source, "--out", tmp_path / "out.jsonl", "--extractor", "rules")
        assert [(row["id"], row["answer"], row["status"]) for row in read_lines(tmp_path / "out.jsonl")] == [
            ("0", ["B"], "answered"),
            ("1", [], "no_answer"),
            ("2", ["A"], "answered"),
        ]
        assert "agreement 2 of 3 66.7" in " ".join(done.out.split())
    assert "also an input" in cli("extract", tmp_path / "in.jsonl", "--out", tmp_path / "in.jsonl").err


def test_several_runs_make_one_table_that_names_frames_and_extractor(cli, demo_data, tmp_path):
    runs = [
        hsri_eval.evaluate("hsri", f"baseline:{name}", data=demo_data, extractor="rules") for name in ("first", "all")
    ]
    cli("report", *(run.path for run in runs), "--out", tmp_path / "t.csv", "--items", tmp_path / "items.csv")
    table = pd.read_csv(tmp_path / "t.csv")
    assert table["attribute accuracy"][1] == 100
    assert (table.input[0], table.extractor[0]) == ("15 uniform frames (none sent)", "rules")
    assert len(pd.read_csv(tmp_path / "items.csv")) == 2 * 156


def test_a_narrow_terminal_breaks_no_name_or_figure(capsys, monkeypatch):
    monkeypatch.setattr("hsri_eval.report.table._WIDEST", 60)
    figures = [f"{n}.0 [10.0, 99.9]" for n in range(10, 16)]
    show([Table("T", ["task", *"abcdef"], [["error_detection", *figures]])])
    printed = capsys.readouterr().out
    assert all(figure in printed for figure in figures)
    assert printed.count("error_detection") == 3


def test_names_stay_text_in_markdown_and_latex():
    table = Table("T", ["model", "a"], [[r"my_model|<b>\input{x}&", "1.0"]])
    assert r"| my_model\|\<b\>\\input{x}\& | 1.0 |" in render(table, "markdown")
    assert r"my\_model\textbar{}\textless{}b\textgreater{}\textbackslash{}input\{x\}\& & 1.0 \\" in render(
        table, "latex"
    )


def test_a_time_in_a_config_stays_text_and_a_bare_no_is_a_flag(tmp_path):
    (tmp_path / "c.yaml").write_text("time: 4:00:00\nshards: 4\nmodel_args: {a: no, b: 'no', c: On, d: 1e-3, e: null}")
    arguments = {"a": False, "b": "no", "c": True, "d": 0.001, "e": None}
    assert read_config(tmp_path / "c.yaml") == {"time": "4:00:00", "shards": 4, "model_args": arguments}


def test_a_sweep_never_gives_one_key_to_two_kinds_of_server(cli, demo_data, tmp_path):
    models = ["--model", "openai:a", "--model", "gemini:b", "--api-key-env", "KEY"]
    done = cli("sweep", "hsri", "--data", demo_data, *models, "--out", tmp_path)
    assert (done.code, "belong to one server" in done.err) == (2, True)


def test_version_is_the_one_that_the_changelog_begins_with(cli):
    done, changelog = cli("--version"), (Path(__file__).parents[2] / "CHANGELOG.md").read_text()
    assert (done.code, done.out) == (0, f"hsri-eval {re.search(r'^## (.+)', changelog, re.MULTILINE)[1]}\n")
