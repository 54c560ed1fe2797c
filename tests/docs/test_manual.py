"""The manual's `sh` and `python` blocks run as written, and print the output that it shows.

`hf:` models give their recorded replies, and OpenAI is a mock. `bash` blocks need a network, a GPU or a cluster, so
their commands are only parsed.
"""

import os
import re
import shlex
import tomllib

import pytest
import typer
from support.fakes import plug_in
from support.manual import HAND_WRITTEN, PAGES, ROOT, blocks, commands, follow, lines_not_printed
from support.recorded import play_back

import hsri_eval
from hsri_eval.cli import app

REFERENCE = ROOT / "docs" / "reference"
COMMANDS = typer.main.get_command(app).commands


def name_of(page):
    return str(page.relative_to(ROOT))


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    (tmp_path / "data").symlink_to(ROOT / "data")
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.mark.parametrize("page", [page for page in HAND_WRITTEN if blocks(page, "sh", "python")], ids=name_of)
def test_a_pages_examples_run_and_print_what_it_shows(page, checkout, cli, server, monkeypatch):
    play_back(monkeypatch, ROOT / "tests" / "docs" / "recorded.jsonl", bool(os.environ.get("HSRI_EVAL_RECORD")))
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    monkeypatch.setenv("OPENAI_API_KEY", "not-a-key")
    if page.parent == REFERENCE and "runs/demo" in page.read_text(encoding="utf-8"):
        hsri_eval.evaluate("hsri", "baseline:random", "runs/demo", data="data/demo", report=False)
    missing = follow(page, cli)
    assert not missing, missing


def test_a_changed_figure_or_order_is_not_taken_for_the_printed_one():
    printed = "task  n  accuracy\ndetection  12  33.3\nA long\nsentence.\n"
    assert lines_not_printed("detection 12   33.3\n\nA long sentence.", printed) == []
    assert lines_not_printed("detection 12 33", printed) == ["detection 12 33"]
    assert lines_not_printed("A long sentence.\ntask n accuracy", printed) == ["task n accuracy"]


@pytest.mark.parametrize("page", sorted(ROOT.glob("docs/guides/*.md")), ids=name_of)
def test_a_guide_has_commands_and_their_output(page):
    assert [shown for _, _, shown in blocks(page, "sh") if shown]


def test_the_commands_that_cannot_run_here_parse():
    lines = [line for page in HAND_WRITTEN for _, code, _ in blocks(page, "bash") for line in commands(code)]
    calls = [shlex.split(found[1]) for line in lines if (found := re.search("hsri[-_]eval ([^$]+)$", line))]
    assert len(calls) > 5
    for name, *arguments in calls:
        assert COMMANDS[name].make_context(name, arguments).args == []


def test_each_flag_that_the_manual_names_exists():
    ours = {
        name for command in COMMANDS.values() for flag in command.params for name in flag.opts + flag.secondary_opts
    }
    of_other_programs = {"--half", "--limit-mm-per-prompt", "--shout", "--help"}
    for page in HAND_WRITTEN:
        if page.name != "performance.md":
            prose = re.sub(r"(?ms)^```.*?^```", "", page.read_text(encoding="utf-8"))
            assert set(re.findall(r"(?<![\w-])--[a-z][a-z-]+", prose)) - ours <= of_other_programs, page


def test_the_example_template_runs(checkout):
    [(_, template, _)] = blocks(REFERENCE / "prompts.md", "jinja")
    (checkout / "pepper.jinja").write_text(template)
    run = hsri_eval.evaluate("hsri", "baseline:first", data="data/demo", limit=1, prompt="pepper.jinja")
    assert [row["task"] for row in run.rows() if "Pepper" in row["prompt"]] == ["rationale"]


def test_the_manual_stays_short():
    assert sum(len(page.read_text(encoding="utf-8").split()) for page in HAND_WRITTEN) < 19_000


def test_the_extension_example_is_listed_and_runs(checkout, cli, monkeypatch):
    page = REFERENCE / "python.md"
    (checkout / "parity.py").write_text(blocks(page, "python")[-1][1])
    groups = tomllib.loads(blocks(page, "toml")[0][1])["project"]["entry-points"]
    plug_in(monkeypatch, checkout, **{name.removeprefix("hsri_eval."): points for name, points in groups.items()})
    listed = cli("list").out
    assert "Say whether a number is even" in listed
    assert "always:TEXT" in listed
    assert cli("run", "parity", "--model", "always:Even", "--shout", "--out", "runs/parity").code == 0
    run = hsri_eval.load_run("runs/parity")
    assert (run.accuracy, run.scores.overall.metrics["says_even"].value, run.outcomes[0].text) == (0.5, 1, "EVEN")


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CONTRIBUTING.md", ROOT / "data" / "README.md"], ids=name_of)
def test_links_lead_somewhere(page):
    for target, part in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)", page.read_text(encoding="utf-8")):
        path = page.parent / target if target else page
        assert path.exists(), target
        headings = re.findall("^#+ (.*)", path.read_text(encoding="utf-8"), re.MULTILINE) if part else [""]
        assert part in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
