"""What the terminal ends with."""

import pytest
from support.fakes import replay

import hsri_eval


def lines(result):
    return (result.out + result.err).splitlines()


@pytest.mark.parametrize("name", ["seen", "circular", "halved", "mixed", "likely"])
def test_a_run_takes_at_most_25_lines_and_ends_with_its_page(name, request, cli):
    run = request.getfixturevalue(name)
    said = lines(cli("report", run.path))
    assert len(said) <= 25 and str(run.path / "report.html") in said[-1]
    assert not any("containment" in line for line in said)


def test_a_run_with_every_kind_of_trouble_fits_a_narrow_terminal_and_hides_no_failure(
    cli, demo_data, tmp_path, monkeypatch
):
    items = hsri_eval.load_items("hsri", data=demo_data)
    replies = {item.id: ["(A)", "(1)", "Perhaps the former.", ""][n % 4] for n, item in enumerate(items[1:])}
    model = replay(tmp_path / "replies.jsonl", replies | {"stray": ""})
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    monkeypatch.setenv("COLUMNS", "100")
    arguments = [
        "run",
        "hsri",
        "--data",
        demo_data,
        "--model",
        model,
        "--extractor",
        "rules",
        "--out",
        tmp_path / "run",
    ]
    brief, whole = cli(*arguments), cli(*arguments, "--verbose")
    assert len(brief.out.splitlines()) < 25 < len(whole.out.splitlines())
    assert all(text in brief.out for text in ("INCOMPLETE", "1 failed", "--allow-failed", "only --verbose"))
    assert all(warning in whole.out for warning in hsri_eval.load_run(tmp_path / "run").scores.warnings)


def test_raw_containment_stands_in_the_audit_alone(seen, cli, read):
    assert "containment" not in cli("report", seen.path, "--verbose").out
    assert "containment" in cli("audit", seen.path).out
    tables = read(seen.path / "report.html").tables
    [title] = [title for title, rows in tables.items() if "raw containment" in rows[0]]
    assert title.startswith("What extraction does")


@pytest.mark.parametrize(
    ("name", "answer"),
    [("humped", "but -50.0"), ("fooled", "do as well as the right ones"), ("ten", "The highest score.")],
)
def test_a_sweep_takes_at_most_50_lines_with_its_answer(name, answer, request, cli):
    sweep = request.getfixturevalue(name)
    said = lines(cli("report", sweep.path))
    assert len(said) <= 50 < len(lines(cli("report", sweep.path, "--verbose")))
    assert answer in " ".join(" ".join(said).split())


def test_a_large_grid_says_what_it_has_no_room_for(cli, demo_data, tmp_path):
    grid = ["--frames", "0,2", "--controls", "rotated,no-transcript", "--vary", "system=a,b,c,d,e,f,g,h,i,j,k,l"]
    given = ["--data", demo_data, "--tasks", "detection", "--model", "baseline:first", "--extractor", "rules"]
    said = lines(cli("sweep", "hsri", *given, *grid, "--no-report", "--out", tmp_path))
    assert 40 < len(said) <= 50 and any("more rows" in line for line in said)


def test_a_sweep_that_prints_json_still_says_what_failed(cli, demo_data, tmp_path):
    model = replay(tmp_path / "replies.jsonl", {"stray": "(A)"})
    given = ["--data", demo_data, "--tasks", "detection", "--model", model, "--extractor", "rules", "--frames", "0,1"]
    assert cli("sweep", "hsri", *given, "--out", tmp_path / "sweep", "--json").err.count("24 failed") == 2
