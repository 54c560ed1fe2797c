import re
import shlex
from pathlib import Path

import pytest
import typer
from support.fakes import plug_in

import hsri_eval
from hsri_eval.cli import app

COMMANDS = typer.main.get_command(app).commands
NEED_A_NETWORK_OR_FILES = {"demo", "submit", "fetch", "import"}


def example_in(printed):
    [line] = re.findall("^Example:\n  (.*)", printed, re.MULTILINE)
    return shlex.split(line)


def sections(printed):
    """The first word of each entry, by heading."""
    found = re.findall(r"^(\w[\w -]*):\n((?:  .*\n?)+)", printed, re.MULTILINE)
    return {heading: re.findall(r"^  ([^\s,]+)", body, re.MULTILINE) for heading, body in found}


def test_run_leads_with_an_example_and_the_flags_that_most_runs_need(cli):
    found = sections(cli("run", "--help").out)
    assert list(found)[:3] == ["Example", "Arguments", "Main flags"]
    assert found["Main flags"] == ["--model", "--out", "--data", "--tasks", "--limit", "--frames", "--dry-run"]
    assert "--max-side" in found["Frames"]


def test_a_switch_has_no_value_and_any_other_flag_says_what_its_value_is(cli):
    printed = cli("run", "--help").out
    for typed in (
        "--cot",
        "--reuse, --no-reuse",
        "--data PATH",
        "--limit N",
        "--split train|test",
        "--model-args JSON",
    ):
        assert re.search(rf"^  {re.escape(typed)}  +[A-Z]", printed, re.MULTILINE), typed


@pytest.mark.parametrize("name", COMMANDS)
def test_help_explains_each_flag_once_with_no_python_type(cli, monkeypatch, name):
    monkeypatch.setenv("COLUMNS", "80")
    printed = cli(name, "--help").out
    flags = [parameter for parameter in COMMANDS[name].params if parameter.param_type_name == "option"]
    listed = [word for words in sections(printed).values() for word in words if word.startswith("--")]
    assert sorted(listed) == sorted(flag.opts[0] for flag in flags)
    assert [p.name for p in COMMANDS[name].params if not (p.help and (p.metavar or p.is_flag))] == []
    assert not re.search(r"<\w|\b(str|int|bool|None)\b", printed)
    assert [line for line in printed.splitlines() if len(line) > 80 and not line.startswith("  hsri-eval")] == []


def test_with_no_command_the_commands_are_listed(cli):
    done = cli()
    assert set(COMMANDS) <= {word for words in sections(done.out + done.err).values() for word in words}


@pytest.mark.parametrize("name", sorted(NEED_A_NETWORK_OR_FILES))
def test_an_example_that_cannot_run_here_parses(cli, name):
    program, command, *arguments = example_in(cli(name, "--help").out)
    assert (program, command) == ("hsri-eval", name)
    assert COMMANDS[name].make_context(name, arguments).args == []


def test_the_other_examples_run_with_a_baseline_for_their_model(cli, tmp_path, monkeypatch):
    (tmp_path / "data").symlink_to(Path(__file__).parents[2] / "data")
    monkeypatch.chdir(tmp_path)
    for folder, model in {"runs/demo": "baseline:all", "runs/other": "baseline:first"}.items():
        hsri_eval.evaluate("hsri", model, folder, data="data/demo", limit=1, extractor="rules", report=False)
    for name in COMMANDS.keys() - NEED_A_NETWORK_OR_FILES:
        _, command, *arguments = [re.sub("^hf:.*", "baseline:first", w) for w in example_in(cli(name, "--help").out)]
        done = cli(command, *arguments, *(["--no-report", "--extractor", "rules"] if name in ("run", "sweep") else []))
        assert (command, done.code) == (name, 0), done.err


def test_a_plug_ins_options_are_listed_though_they_have_no_help(cli, tmp_path, monkeypatch):
    lines = ["import dataclasses, hsri_eval", "class Loud(hsri_eval.Model):", "  @dataclasses.dataclass"]
    (tmp_path / "loud.py").write_text(
        "\n".join([*lines, "  class Options:", "    shout: bool = False", "    times: int = 2"])
    )
    plug_in(monkeypatch, tmp_path, models={"loud": "loud:Loud"})
    printed = cli("run", "--model", "loud:x", "--help").out
    assert sections(printed)["Plug-ins"] == ["--shout", "--times"]
    assert re.search(r"--times N +Default: 2\.", printed)
