"""--no-report, and the functions that take a run, a sweep or a folder alike."""

import json

import pytest

import hsri_eval


@pytest.fixture
def small(demo_data):
    return {"data": demo_data, "tasks": "rationale", "limit": 4, "extractor": "rules"}


def pages_and_figures(folder):
    return sorted(path.name for path in folder.rglob("*") if path.suffix in (".html", ".png", ".pdf"))


@pytest.mark.parametrize("config", ["no-report: true", "report: false", None])
def test_no_report_skips_the_page_for_that_command_alone(cli, demo_data, tmp_path, config):
    out, path = tmp_path / "run", tmp_path / "config.yaml"
    path.write_text(config or "")
    flags = ["--data", demo_data, "--model", "baseline:first", "--limit", 1, "--frames", 0, "--out", out]
    done = cli("run", "hsri", *flags, *(["--config", path] if config else ["--no-report"]))
    assert (done.code, (out / "scores.json").is_file(), pages_and_figures(out)) == (0, True, [])
    assert "report.html" not in done.err and "the page" not in done.out
    assert "report" not in json.loads((out / "run.json").read_text())["settings"]
    again = cli("run", "--config", out / "run.json", "--out", out)
    assert (pages_and_figures(out), "report.html" in again.err) == (["report.html"], True)
    assert ("report.html" in cli("score", out, "--no-report").err, pages_and_figures(out)) == (False, [])


def test_report_is_true_or_false(small):
    with pytest.raises(hsri_eval.InputError, match="true or false"):
        hsri_eval.evaluate("hsri", "baseline:first", report="no", **small)


def test_no_report_clears_a_sweeps_older_pages_and_figures_and_loses_no_work(small, tmp_path):
    hsri_eval.sweep("hsri", "baseline:first", tmp_path, frames="0,1", **small)
    (tmp_path / "sweep-final.png").write_bytes((tmp_path / "sweep.png").read_bytes())
    (tmp_path / "report.html").write_text("My notes")
    hsri_eval.sweep("hsri", "baseline:first", tmp_path, frames="0,1,2", no_report=True, **small)
    assert pages_and_figures(tmp_path) == ["report.kept-1.html", "sweep-final.png"]
    assert "frames-2" in (tmp_path / "sweep.csv").read_text()


def test_a_run_and_its_folder_are_taken_alike(small, tmp_path):
    first, second = (
        hsri_eval.evaluate("hsri", f"baseline:{name}", frames=0, report=False, **small) for name in ("first", "longest")
    )
    assert hsri_eval.audit(first.path) == hsri_eval.audit(first)
    assert hsri_eval.status(str(first.path)) == hsri_eval.status(first)
    assert hsri_eval.compare([first.path, second]) == hsri_eval.compare([first, second])
    assert hsri_eval.score(first, report=False).scores == first.scores
    assert hsri_eval.export_review(first.path, tmp_path / "sheet.csv") == 4
    with pytest.raises(hsri_eval.InputError, match="nothing in its `chose` column"):
        hsri_eval.import_review(first.path, tmp_path / "sheet.csv")
    hsri_eval.write_report([first, second], tmp_path / "runs.md")
    hsri_eval.write_report([first.path, second.path], tmp_path / "paths.md")
    assert (tmp_path / "runs.md").read_text() == (tmp_path / "paths.md").read_text()


def test_a_sweep_and_its_folder_are_taken_alike(small, tmp_path):
    first, second = (
        hsri_eval.sweep("hsri", f"baseline:{name}", tmp_path / name, frames="0,1", report=False, **small)
        for name in ("first", "longest")
    )
    assert [status.complete for status in hsri_eval.status(first)] == [True, True]
    by_cell = [(one.reference[-8:], one.run[-8:]) for one in hsri_eval.compare([first, second.path])]
    assert by_cell == [("frames-0", "frames-0"), ("frames-1", "frames-1")]
    assert hsri_eval.score(first, report=False).complete
    assert hsri_eval.write_report(first, first.path / "report.html") == first.runs
    with pytest.raises(hsri_eval.InputError, match="name one of the runs"):
        hsri_eval.export_review(first, first.path / "sheet.csv")
