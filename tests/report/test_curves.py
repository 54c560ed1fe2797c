"""Curves and verdicts along rates, sizes, budgets and other numbers."""

import json

import pytest
from support.fakes import gold_reply, stand_in

import hsri_eval
from hsri_eval.report.summary import sweep_tables
from hsri_eval.report.sweep_charts import sweep_charts


@pytest.fixture
def out(tmp_path):
    return tmp_path / "sweep"


@pytest.fixture
def sweep(demo_data, out, monkeypatch):
    """Runs a sweep with a model that is right where `is_right(request)`. Its `requests` are all that it was sent."""
    items = {item.id: item for item in hsri_eval.load_items("hsri", data=demo_data, tasks="rationale")}

    def run(is_right=lambda request: True, **settings):
        class Scripted(hsri_eval.Model):
            takes = frozenset({"images", "video"})

            def picture_tokens(self, size):
                return 10 + size[0] * size[1] // 100

            def reply(self, request):
                run.requests.append(request)
                item = items[request.id]
                wrong = next(f"({key})" for key in item.options if key not in item.gold)
                return hsri_eval.Reply(gold_reply(item) if is_right(request) else wrong)

        stand_in(monkeypatch, Scripted)
        shared = {"data": demo_data, "tasks": "rationale", "extractor": "rules", "report": False}
        return hsri_eval.sweep("hsri", "toy:a", out, **shared | settings)

    run.requests = []
    return run


def answers(sweep, title):
    [table] = [table for table in sweep_tables(sweep) if table.title.startswith(title)]
    return [row[-1] for row in table.texts]


def names(sweep):
    return [run.path.name for run in sweep.runs]


def test_rates_run_beside_the_words_alone_and_the_controls_take_the_highest(sweep, out):
    done = sweep(frames=0, vary="fps=2,0.5", controls="shuffled,options-only", limit=2)
    assert names(done) == ["frames-0", "fps-0.5", "fps-2", "fps-2-shuffled", "options-only"]
    for run in done.runs[1:3]:
        for outcome in run.outcomes:
            seconds = outcome.item.clip.end - outcome.item.clip.start
            assert len(outcome.reply.frames) == pytest.approx(seconds * run.settings.fps, abs=1)
    assert [point.against for point in done.points if point.part == "all"] == [None, *["frames-0"] * 2, *["fps-2"] * 2]
    asked = len(sweep.requests)
    assert names(hsri_eval.sweep(config=out / "sweep.json", out=out, report=False)) == names(done)
    assert len(sweep.requests) == asked


@pytest.mark.parametrize(
    ("flags", "cells"),
    [
        (["--fps", "1"], ["fps-1"]),
        (["--fps", "0.5,1"], ["fps-0.5", "fps-1"]),
        (["--fps", "1", "--frames", "0,4", "--max-frames", "2"], ["frames-0", "frames-4", "fps-1"]),
        (["--fps", "1,2", "--frames", "video"], ["video-fps-1", "video-fps-2"]),
    ],
)
def test_the_flag_of_rates_adds_only_the_cells_that_it_names(cli, demo_data, flags, cells):
    done = cli(
        "sweep", "hsri", "--data", demo_data, "--model", "baseline:first", "--limit", 1, *flags, "--dry-run", "--json"
    )
    assert [estimate["setting"].rpartition("/")[2] for estimate in json.loads(done.out)] == cells


def test_a_bad_rate_is_refused_before_any_cell_is_asked(sweep, out):
    with pytest.raises(hsri_eval.InputError, match=r"--fps must be 0\.001 or more"):
        sweep(vary="fps=1,0")
    assert (sweep.requests, out.exists()) == ([], False)


def test_sizes_that_the_footage_never_reaches_are_one_point(sweep, cli, tmp_path):
    done = sweep(lambda request: request.view.pictures[0].size[0] > 32, frames=1, vary="max_side=2000,32,1024")
    assert len(sweep.requests) == 2 * 24
    [said] = answers(done, "Do larger frames help?")
    assert said.startswith("Larger frames help: From 32 to 1024 pixels, the score moves by +100.0")
    assert said.endswith("The requests are the same with 1024 and 2000 pixels, so these are one point.")
    assert [(step.lower.label, step.higher.label) for step in done.curves[1].steps["toy:a"]] == [("32", "1024")]
    [panel] = sweep_charts(done)[0].panels
    assert not any("2000" in repr(shape) and "toy:a" in repr(shape) for shape in panel.shapes)
    assert list(panel.remarks) == ["same requests as 1024 (at 2000)"]
    assert cli("report", done.path, "--scores-only", "--out", tmp_path / "shared.html").code == 0
    assert "Larger frames help" in (tmp_path / "shared.html").read_text(encoding="utf-8")


def test_curves_that_are_the_same_are_told_once_even_if_replies_are_sampled(sweep):
    done = sweep(frames="0,1", vary="max_side=1024,2000", temperature=1, limit=3)
    assert (len(sweep.requests), len(answers(done, "Do frames help?"))) == (2 * 3, 1)
    assert answers(done, "Do larger frames help?")[0].startswith("The setting changes no request")


@pytest.mark.parametrize(
    ("budget", "title", "answer"),
    [
        (200, "More frames, or sharper ones?", "Sharper frames do better than more: From 1 to 2 frames"),
        (10**6, "Do more frames help?", "More frames hurt: From 1 to 2 frames"),
    ],
)
def test_counts_trade_against_sharpness_only_if_the_budget_shrank_the_frames(sweep, budget, title, answer):
    done = sweep(lambda request: len(request.view.pictures) == 1, frames="1,2", clip_tokens=budget)
    assert answers(done, title)[0].startswith(answer)


def test_a_count_that_cannot_fit_the_budget_is_named_and_not_drawn(sweep):
    done = sweep(frames="1,2,30", clip_tokens=200, limit=1)
    assert (names(done), "frames-30" in done.notes[0]) == (["frames-1", "frames-2"], True)


def test_a_new_count_at_another_size_is_refused(sweep):
    sweep(frames="0,1", max_side=64, limit=1)
    with pytest.raises(hsri_eval.InputError, match="--max-side was 64, now 32"):
        sweep(frames="2", max_side=32, limit=1)


@pytest.mark.parametrize(
    ("vary", "titles"),
    [
        ("shots=0,1", ["Do more shots help?"]),
        ("context_turns=0,2", ["Do more turns of context help?"]),
        ("temperature=0,0.5", ["Do higher values of --temperature help?"]),
        ("sampling_seed=0,1", []),
        ("cot=false,true", []),
    ],
)
def test_a_setting_gets_a_verdict_if_it_is_a_quantity(sweep, vary, titles):
    tables = sweep_tables(sweep(frames=0, vary=vary, limit=2))
    assert [table.title.partition(" · ")[0] for table in tables if table.title.startswith("Do ")] == titles
