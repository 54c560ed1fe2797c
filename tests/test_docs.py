"""The manual's `sh` and `python` blocks are run as written. `bash` blocks need a network, a GPU or a cluster."""

import re
import shlex
import tomllib
from pathlib import Path

import pytest
from support.fakes import plug_in

import hsri_eval

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL)


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    (tmp_path / "data").symlink_to(ROOT / "data")
    monkeypatch.chdir(tmp_path)
    hsri_eval.evaluate("hsri", "baseline:random", "runs/demo", data="data/demo")
    return tmp_path


WITH_EXAMPLES = [
    pytest.param(page, id=page.name, marks=[pytest.mark.real] if page.name == "tutorial.md" else [])
    for page in PAGES
    if blocks(page, "sh") or blocks(page, "python")
]


@pytest.mark.parametrize("page", WITH_EXAMPLES)
def test_a_pages_examples_run(page, checkout, cli):
    for line in "".join(blocks(page, "sh")).replace("\\\n", " ").splitlines():
        # The tutorial's model is real, and takes minutes over all of its items.
        if words := shlex.split(line.replace("--limit 12", "--limit 1"), comments=True):
            done = cli(*words[1:])
            assert (words[0], done.code) == ("hsri-eval", 0), f"{line}\n{done.err}"
    for block in blocks(page, "python"):
        exec(block, {})


def test_the_example_template_runs(checkout):
    (checkout / "pepper.jinja").write_text(blocks(ROOT / "docs" / "prompts.md", "jinja")[0])
    run = hsri_eval.evaluate("hsri", "baseline:first", data="data/demo", limit=1, prompt="pepper.jinja")
    assert [row["task"] for row in run.rows() if "Pepper" in row["prompt"]] == ["rationale"]


def test_the_manual_stays_short():
    assert sum(len(page.read_text(encoding="utf-8").split()) for page in PAGES) < 26_000


def test_the_extension_example_is_listed_and_runs(checkout, cli, monkeypatch):
    page = ROOT / "docs" / "python.md"
    (checkout / "parity.py").write_text(blocks(page, "python")[-1])
    groups = tomllib.loads(blocks(page, "toml")[0])["project"]["entry-points"]
    plug_in(monkeypatch, checkout, **{name.removeprefix("hsri_eval."): points for name, points in groups.items()})
    listed = cli("list").out
    assert "Say whether a number is even" in listed
    assert "always:TEXT" in listed
    assert cli("run", "parity", "--model", "always:Even", "--shout", "--out", "runs/parity").code == 0
    run = hsri_eval.load_run("runs/parity")
    assert (run.accuracy, run.scores.overall.metrics["says_even"].value, run.outcomes[0].text) == (0.5, 1, "EVEN")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, part in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)", page.read_text(encoding="utf-8")):
        path = page.parent / target if target else page
        assert path.exists(), target
        headings = re.findall("^#+ (.*)", path.read_text(encoding="utf-8"), re.MULTILINE) if part else [""]
        assert part in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
