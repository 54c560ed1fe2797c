"""Each command that the product suggests is provoked here, and then run as it stands."""

import ast
import html
import re
import shlex
from pathlib import Path

import pytest
import typer
from support.fakes import replay, stand_in, watch, write_lines
from support.quiz import Quiz

import hsri_eval
from hsri_eval.cli import app
from hsri_eval.errors import ItemFailure

SOURCES = sorted(Path(hsri_eval.__file__).parent.rglob("*.py"))


@pytest.fixture
def follow(cli, tmp_path, monkeypatch):
    """Run the command that comes after some words in a result, as a user would paste it."""
    monkeypatch.chdir(tmp_path)

    def run(result, words, *flags):
        line = re.search(rf"{words}[^\n]*?: (hsri-eval .*)", result.out + result.err)
        assert line, result.out + result.err
        return [cli(*shlex.split(step)[1:], *flags) for step in line[1].split(" && ")][-1]

    return run


@pytest.fixture
def given(demo_data):
    return [
        "hsri",
        "--data",
        demo_data,
        "--tasks",
        "detection",
        "--extractor",
        "rules",
        "--no-report",
        "--out",
        "it's $here",
    ]


@pytest.mark.parametrize(("verb", "frames"), [("run", "2"), ("sweep", "0,2")])
@pytest.mark.parametrize("launched", [False, True])
def test_one_shard_of_two_is_completed(verb, frames, launched, cli, follow, given, monkeypatch):
    if launched:
        monkeypatch.setenv("RANK", "0")
        monkeypatch.setenv("WORLD_SIZE", "2")
    shard = [] if launched else ["--shard", "0/2"]
    first = cli(verb, *given, "--model", "baseline:first", "--label", "Ours", "--frames", frames, *shard)
    assert follow(first, "See").code == 1
    assert follow(cli("report", given[-1]), "To complete", "--no-report").code == 0
    assert cli("status", given[-1]).code == 0 and "Ours" in cli("report", given[-1]).out


def test_a_sweep_is_completed_in_the_runs_that_an_earlier_command_began(cli, follow, given):
    cli("sweep", *given, "--model", "baseline:first", "--frames", "0,2", "--shard", "0/2")
    cli("sweep", *given, "--model", "baseline:longest", "--frames", "4", "--shard", "0/2")
    assert follow(cli("report", given[-1]), "To complete").code == 0
    sweep = hsri_eval.load_sweep(given[-1])
    assert sweep.complete and len(sweep.runs) == 3 and "INCOMPLETE" not in (sweep.path / "report.html").read_text()


@pytest.mark.parametrize(
    ("verb", "flags"),
    [
        ("run", "--frames 0 --token-budget 500"),
        ("sweep", "--frames 0,1 --token-budget 500"),
        ("run", "--frames 0 --circular --token-budget 50"),
    ],
)
def test_what_a_budget_stopped_is_completed_with_a_larger_one(verb, flags, cli, follow, given, monkeypatch):
    class Counted(hsri_eval.Model):
        takes = frozenset({"images"})

        def reply(self, request):
            return hsri_eval.Reply("(A)", input_tokens=100, output_tokens=1)

    stand_in(monkeypatch, Counted)
    stopped = cli(verb, *given, "--model", "toy:a", *flags.split())
    assert stopped.code == 1
    assert follow(stopped, "To complete", "--no-report").code == 0


@pytest.mark.parametrize("way", ["to complete", "to close it"])
def test_failed_items_are_asked_again_or_left_out(way, cli, follow, given, monkeypatch):
    def script(request):
        if len(requests) == 1:
            raise ItemFailure("server", "It is down.")
        return "(A)"

    requests = watch(monkeypatch, script)
    failed = cli("run", *given, "--model", "toy:a", "--frames", "0")
    assert failed.code == 1 and follow(failed, way).code == 0
    assert hsri_eval.load_run(given[-1]).scores.overall.n == (24 if way == "to complete" else 23)


def test_replies_that_were_never_read_are_read(cli, follow, given):
    cli("run", *given, "--model", "baseline:first")
    for path in Path(given[-1]).glob("answers/*/*.jsonl"):
        path.unlink()
    assert follow(cli("report", given[-1]), "Every item has its reply").code == 0
    assert hsri_eval.load_run(given[-1]).complete


def test_undecided_replies_are_listed_and_a_review_is_begun(cli, follow, given, demo_data, tmp_path):
    items = hsri_eval.load_items("hsri", data=demo_data, tasks="detection")
    model = replay(tmp_path / "replies.jsonl", {item.id: "It went rather oddly." for item in items})
    assert "rather oddly" in follow(cli("run", *given, "--model", model), "To list the undecided").out
    assert follow(cli("report", given[-1], "--reviewed"), "For a sheet").code == 0
    assert "rather oddly" in (tmp_path / "sheet.csv").read_text()


def test_an_extractors_answers_are_added(cli, follow, given):
    cli("run", *given, "--model", "baseline:first", "--extractor", "openai:x", "--extractor-url", "http://127.0.0.1:9")
    assert follow(cli("audit", given[-1], "--extractor", "rules"), "To add them").code == 0
    assert cli("audit", given[-1], "--extractor", "rules").code == 0


def test_the_pages_commands_repeat_the_run_and_write_its_items(cli, follow, given, demo_data, monkeypatch, tmp_path):
    monkeypatch.setattr("hsri_eval.report.browser.MAX_ITEMS", 1)
    ids = [item.id for item in hsri_eval.load_items("hsri", data=demo_data, tasks="detection")[:3]]
    cli("run", *given, "--model", "baseline:random", "--seed", "0", "--circular", "--only", ",".join(ids), "--report")
    first = hsri_eval.load_run(tmp_path / given[-1])
    commands = re.findall(r'<pre class="command">(.*?)</pre>', (first.path / "report.html").read_text())
    assert len(commands) == 3
    for number, text in enumerate(commands):
        (tmp_path / str(number)).mkdir()
        monkeypatch.chdir(tmp_path / str(number))
        assert cli(*shlex.split(html.unescape(text))[1:]).code == 0
    assert (
        hsri_eval.load_run(tmp_path / "0/NEW").scores == hsri_eval.load_run(tmp_path / "1/NEW").scores == first.scores
    )
    assert len((tmp_path / "2/items.csv").read_text().split("/detection")) == 4


def test_a_missing_benchmark_or_kind_of_model_is_answered_by_the_list(cli, given):
    for arguments in (["--model", "baseline:first", "--out", "unused"], [*given, "--model", "first"]):
        [suggested] = re.findall("`hsri-eval (.*?)`", cli("run", *arguments).err)
        assert all(name in cli(suggested).out for name in ("hellaswag", "baseline"))


def test_footage_that_stops_an_export_is_listed_by_check(cli, tmp_path):
    rows = [{"video": f"{name}.mp4", "question": "Why?", "options": ["so", "no"], "answer": "A"} for name in "ab"]
    for row in rows:
        (tmp_path / row["video"]).write_text("This is no video.")
    flags = ["table", "--data", write_lines(tmp_path / "table.jsonl", rows)]
    assert "`hsri-eval check`, with the same flags but --out" in cli("export", *flags, "--out", tmp_path / "out").err
    assert all(row["video"] in cli("check", *flags).out for row in rows)


class Flaky(hsri_eval.Model):
    """Fails on the first request that any Flaky gets."""

    requests = 0

    def reply(self, request):
        Flaky.requests += 1
        if Flaky.requests == 1:
            raise ItemFailure("server", "It is down.")
        return hsri_eval.Reply("(A)", input_tokens=100, output_tokens=1)


def flaky(prompt):
    return Flaky.reply(None, None).reply


def remedies_on_the_page(path):
    """Each remedy's words and its command."""
    hsri_eval.write_report(path, path / "report.html")
    found = re.findall(r'class="remedy">(.*?)</p><pre class="command">(.*?)</pre>', (path / "report.html").read_text())
    return [(html.unescape(words), html.unescape(text)) for words, text in found]


def as_keywords(text):
    return eval(f"dict({text})")


@pytest.fixture
def small(demo_data, monkeypatch, tmp_path):
    monkeypatch.setattr(Flaky, "requests", 0)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    common = {"frames": 0, "extractor": "rules", "report": False}
    return {
        "hsri": {"benchmark": "hsri", "data": demo_data, "tasks": "detection", "limit": 12, **common},
        "object": {"benchmark": Quiz, "only": [*map(str, range(12))], **common},
    }


@pytest.mark.parametrize("benchmark", ["hsri", "object"])
@pytest.mark.parametrize(
    "made",
    [
        {"model": flaky},
        {"model": flaky, "out": "it's here", "model_version": "7"},
        {"model": Flaky, "out": "run", "shard": "0/2"},
        {"model": Flaky, "out": "run", "token_budget": 300},
    ],
    ids=["no folder", "a version", "a shard", "a budget"],
)
def test_a_python_run_is_completed_by_its_call_with_the_printed_keywords(benchmark, made, small):
    call = small[benchmark] | made
    first = hsri_eval.evaluate(**call)
    words, text = remedies_on_the_page(first.path)[0]
    assert not first.complete and "repeat its Python call" in words
    hsri_eval.evaluate(**call | as_keywords(text))
    assert hsri_eval.load_run(first.path).scores.overall.n == 12


@pytest.mark.parametrize("models", [[flaky], [flaky, Flaky], [flaky, "baseline:first"]])
def test_a_python_sweep_is_completed_by_its_call_with_the_printed_keywords(models, small):
    names = {flaky: "function:", Flaky: "python:Flaky", "baseline:first": "baseline:first"}
    call = small["hsri"] | {"model": models, "out": "sweep", "shard": "0/2"}
    path = hsri_eval.sweep(**call).path
    for words, text in remedies_on_the_page(path):
        named = [model for model in models if "alone" not in words or names[model] in words]
        hsri_eval.sweep(**call | as_keywords(text) | {"model": named})
    sweep = hsri_eval.load_sweep(path)
    assert sweep.complete and [run.scores.overall.n for run in sweep.runs] == [12] * len(models)


def test_a_run_within_a_python_sweep_is_completed_by_the_sweeps_call(small):
    call = small["hsri"] | {"model": [flaky, "baseline:first"], "out": "sweep"}
    [failed] = [run for run in hsri_eval.sweep(**call).runs if not run.complete]
    words, text = remedies_on_the_page(failed.path)[0]
    assert re.search("its sweep's Python call for function:.*flaky alone", words)
    assert hsri_eval.sweep(**call | as_keywords(text) | {"model": flaky}).complete


def test_the_remedies_for_a_benchmark_that_is_an_object_are_python(small, monkeypatch):
    def paste(text):
        return eval(text, {"hsri_eval": hsri_eval})

    monkeypatch.setattr("hsri_eval.report.browser.MAX_ITEMS", 1)
    run = hsri_eval.evaluate(**small["object"], model=lambda prompt: flaky(prompt) and "Cannot tell.", out="it's here")
    _, (_, closing), (_, listing) = remedies_on_the_page(run.path)
    assert len(paste(listing).items) == 11 and paste(closing).complete
    [exporting] = re.findall(r">(hsri_eval.write_report.*?)</pre>", (run.path / "report.html").read_text())
    paste(html.unescape(exporting))
    assert Path("items.csv").read_text().count("Cannot tell.") == 11
    with pytest.raises(hsri_eval.InputError, match="For a sheet") as refusal:
        hsri_eval.load_run(run.path, reviewed=True)
    assert paste(str(refusal.value).partition("fill in: ")[2]) == 11
    for path in run.path.glob("answers/*/*.jsonl"):
        path.unlink()
    [(words, reading)] = remedies_on_the_page(run.path)
    assert "Every item has its reply" in words and paste(reading).complete


def test_a_replay_is_completed_once_its_file_is_mended(cli, follow, given, demo_data, tmp_path):
    replies = {item.id: "(A)" for item in hsri_eval.load_items("hsri", data=demo_data, tasks="detection")}
    failed = cli("run", *given, "--model", replay(tmp_path / "replies.jsonl", dict(list(replies.items())[1:])))
    replay(tmp_path / "replies.jsonl", replies)
    done = follow(failed, "to complete", "--no-report")
    assert done.code == 0, done.err


def test_a_run_within_a_sweep_and_a_run_of_records_are_completed_by_a_command(cli, follow, given):
    cli("sweep", *given, "--model", "baseline:first", "--frames", "0", "--shard", "0/2")
    rows = [{"video": f"{n}.mp4", "question": "Why?", "options": ["so", "no"], "answer": "A"} for n in range(4)]
    hsri_eval.evaluate("table", "baseline:first", "records", data=rows, frames=0, shard="0/2", extractor="rules")
    for path in (*Path(given[-1]).glob("*/frames-0"), "records"):
        assert follow(cli("report", path), "To complete", "--no-report").code == 0
    assert hsri_eval.load_sweep(given[-1]).complete and hsri_eval.load_run("records").complete


def texts_of(path):
    nodes = ast.walk(ast.parse(path.read_text()))
    return [node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str)]


def test_every_command_and_flag_that_a_message_names_exists():
    commands = typer.main.get_command(app).commands
    flags = {name for own in commands.values() for p in own.params for name in (*p.opts, *p.secondary_opts)}
    sentences = [text for path in SOURCES for text in texts_of(path) if " " in text]
    assert {name for text in sentences for name in re.findall("`hsri-eval ([a-z]+)", text)} <= commands.keys()
    named = {name for text in sentences for name in re.findall(r"(?<![\w-])--[a-z][a-z-]*[a-z]", text)}
    of_others = {"--limit-mm-per-prompt", "--worker-extension-cls", "--dataset"}
    assert named - flags - {"--help"} == of_others
