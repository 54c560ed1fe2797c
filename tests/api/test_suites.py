"""Several benchmarks in one sweep, and checkpoints on one curve."""

import csv
import json
from collections import Counter

import pytest
import yaml
from support.fakes import hellaswag_rows, stand_in, write_lines
from support.quiz import Quiz
from truth.readers import read_page, tables_in

import hsri_eval
from hsri_eval.report.suite_table import suite_table
from hsri_eval.report.summary import report_tables, sweep_tables
from hsri_eval.report.table_flags import TableFlags
from hsri_eval.scoring import answers
from hsri_eval.settings.flat import parse
from hsri_eval.sweeps.checkpoints import checkpoint_axis

VIDEOS = ("D01_s001-001", "D02_s001-001")


@pytest.fixture
def seen(monkeypatch):
    """The model fake:first takes the first option, and any other the last. Counts each one's loads and requests."""
    counts = Counter()

    class Fake(hsri_eval.Model):
        takes = frozenset({"images", "likelihoods"})

        def load(self):
            counts["loads", self.name] += 1

        def reply(self, request):
            counts["requests"] += 1
            keys = [*request.options]
            key = keys[0 if self.name == "first" else -1]
            if request.prompt.endings:
                return hsri_eval.Reply(loglikelihoods=tuple(-1.0 if one == key else -900.0 for one in keys))
            return hsri_eval.Reply(f"({key})", input_tokens=1000, output_tokens=1)

    stand_in(monkeypatch, Fake)
    return counts


@pytest.fixture
def benchmarks(tmp_path, demo_data):
    """The first option is right on 2 of HellaSwag's 5 items, 3 of NExT-QA's 4 and 1 of TempCompass's 4."""
    write_lines(tmp_path / "hellaswag.jsonl", hellaswag_rows(5))
    options = {f"a{n}": f"thing {n}" for n in range(5)}
    rows = [
        {"video": VIDEOS[n % 2], "qid": n, "question": f"Why {n}?", "answer": gold, "type": "CW", **options}
        for n, gold in enumerate([0, 0, 0, 4])
    ]
    write_lines(tmp_path / "nextqa.jsonl", rows)
    rows = [
        {"video_id": VIDEOS[n % 2], "dim": "speed", "question": f"How {n}?\nA. fast\nB. slow", "answer": gold}
        for n, gold in enumerate(["A. fast", "B. slow", "B. slow", "B. slow"])
    ]
    write_lines(tmp_path / "tempcompass.jsonl", rows)
    footage = str(demo_data / "videos")
    return [
        {"benchmark": "hsri", "data": str(demo_data), "tasks": "detection", "limit": 2},
        {"benchmark": "hellaswag", "data": str(tmp_path / "hellaswag.jsonl")},
        {"benchmark": "nextqa", "data": str(tmp_path / "nextqa.jsonl"), "footage": footage, "frames": 1},
        {"benchmark": "tempcompass", "data": str(tmp_path / "tempcompass.jsonl"), "footage": footage},
    ]


def figures(table):
    return [[getattr(cell, "text", cell) for cell in row] for row in table.rows if row[0] != "chance"]


def sweep(benchmarks, out, model="fake:first", **settings):
    return hsri_eval.sweep(None, model, out, benchmarks=benchmarks, extractor="rules", report=False, **settings)


def test_one_config_runs_two_models_on_four_benchmarks_with_one_load_each(cli, seen, benchmarks, tmp_path, monkeypatch):
    config, out, extractors = tmp_path / "suite.yaml", tmp_path / "out", []
    values = {"benchmarks": benchmarks, "models": ["fake:first", "fake:last"], "frames": 2, "extractor": "rules"}
    config.write_text(yaml.safe_dump(values))
    make = answers.extractor_for
    monkeypatch.setattr(answers, "extractor_for", lambda *given: extractors.append(given) or make(*given))
    monkeypatch.setattr("hsri_eval.api.publishing.save_figures", lambda *given: [])
    foretold = sum(run.requests for run in hsri_eval.dry_run(config=config))

    done = cli("sweep", "--config", config, "--out", out)

    assert done.code == 0, done.err
    assert seen == {("loads", "first"): 1, ("loads", "last"): 1, "requests": 30}
    assert (foretold, len(extractors)) == (30, 2)
    assert "Models by benchmark" in done.out
    opening = tables_in(read_page(out / "report.html"))[0]
    columns = [f"{name} accuracy" for name in ("hellaswag", "nextqa", "tempcompass")]
    assert [opening.row("fake:first")[name].text[:4] for name in columns] == ["40.0", "75.0", "25.0"]
    assert [opening.row("fake:last")[name].text[:4] for name in columns] == ["20.0", "25.0", "75.0"]
    assert "nextqa: 4 items, 1 frame" in opening.notes
    with (out / "sweep.csv").open() as rows:
        assert {row["benchmark"] for row in csv.DictReader(rows)} == {entry["benchmark"] for entry in benchmarks}
    assert "8 of 8 runs are complete" in cli("status", out).out
    assert cli("sweep", "--config", out / "sweep.json", "--out", out, "--no-report").code == 0
    assert (seen["requests"], len([*out.glob("*/*/run.json")])) == (30, 8)
    extractors.clear()
    assert hsri_eval.score(out, report=False).complete
    assert len(extractors) == 1


def test_a_text_benchmark_stands_in_the_row_of_each_input(seen, benchmarks, tmp_path):
    swept = sweep([benchmarks[1], benchmarks[3]], tmp_path / "out", frames=[0, 2])
    assert figures(sweep_tables(swept)[0]) == [
        ["fake:first", "no frames", "40.0", "25.0"],
        ["fake:first", "2 frames", "40.0", "25.0"],
    ]
    assert [curves.runs[0].benchmark_name for curves in swept.drawn] == ["tempcompass"]
    assert "tempcompass · Do frames help?" in sweep_tables(swept)[1].title


def test_each_benchmark_has_its_own_figure_which_no_report_removes(seen, benchmarks, tmp_path):
    out, entries = tmp_path / "out", benchmarks[1:3]
    hsri_eval.sweep(model="fake:first", out=out, benchmarks=entries, extractor="rules")
    assert {path.name for path in out.glob("*.png")} == {"sweep-hellaswag.png", "sweep-nextqa.png"}
    sweep(entries, out)
    assert not [*out.glob("*.png")]


def test_a_run_never_stands_in_the_row_of_an_input_that_it_did_not_have(seen, benchmarks, tmp_path):
    swept = sweep(benchmarks[2:], tmp_path / "out", frames=[0, 1])
    assert sorted(figures(suite_table(swept.runs))) == [
        ["fake:first", "1 frame", "75.0", "25.0"],
        ["fake:first", "no frames", "–", "25.0"],
    ]


def test_benchmarks_with_the_same_questions_share_no_reply(seen, benchmarks, tmp_path):
    twins = [benchmarks[3] | {"benchmark": "table", "name": name} for name in ("one", "other")]
    swept = sweep(twins, tmp_path / "out", frames=0)
    assert (seen["requests"], swept.copies) == (8, {})
    [table] = report_tables(swept.runs, [], TableFlags(), verbose=False)
    assert table.columns == ["model", "one accuracy", "other accuracy"]


def test_a_benchmark_can_join_a_sweep_that_keeps_its_replies(seen, benchmarks, tmp_path):
    hsri_eval.sweep(model=["fake:first"], out=tmp_path / "out", extractor="rules", report=False, **benchmarks[1])
    swept = sweep(benchmarks[1:3], tmp_path / "out")
    assert (seen["requests"], len(swept.runs), swept.complete) == (5 + 4, 2, True)


def test_one_count_of_frames_shows_what_a_run_would(seen, benchmarks, tmp_path):
    [run] = sweep(benchmarks[3:], tmp_path / "out", frames=2).runs
    assert run.settings.sampler == "uniform"


def test_one_budget_covers_every_benchmark(seen, benchmarks, tmp_path):
    """A request costs a dollar, and either benchmark alone would fit the budget."""
    swept = sweep(benchmarks[2:], tmp_path / "out", frames=0, budget=5.5, price_in=1000, price_out=0)
    assert 4 <= seen["requests"] <= 6
    assert not swept.complete


def test_check_and_submit_cover_every_benchmark(seen, benchmarks, tmp_path):
    given = {"benchmarks": benchmarks[1:], "frames": 0}
    assert [*hsri_eval.check_data(**given).tasks.values()] == [5, 4, 4]
    sent = hsri_eval.submit(model=["fake:first", "fake:last"], out=tmp_path, extractor="rules", dry_run=True, **given)
    assert [array["runs"] for array in sent.arrays] == [3, 3]


@pytest.mark.parametrize(
    ("entries", "error"),
    [
        (["hsri", {"benchmark": "hsri", "limit": 2}], "Two of the `benchmarks` are called hsri"),
        ([{"data": "x"}], "a mapping with a `benchmark`"),
        ([{"benchmark": "hsri", "budget": 1}], "cannot have its own `budget`"),
        ([{"benchmark": "hellaswag", "frames": 4}], "text alone"),
        ([Quiz, {"benchmark": "hellaswag", "shots": 1}], "hellaswag takes no --shots"),
        ([{"benchmark": "table", "vary": {"data": ["a", "b"]}}], "`data` cannot vary"),
        ([], "is empty"),
    ],
)
def test_a_bad_suite_is_refused_before_anything_is_written(seen, tmp_path, entries, error):
    with pytest.raises(hsri_eval.InputError, match=error):
        sweep(entries, tmp_path / "out")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("call", [hsri_eval.evaluate, hsri_eval.load_items])
def test_a_call_for_one_benchmark_refuses_a_suite(call):
    with pytest.raises(hsri_eval.InputError, match="takes one benchmark"):
        call(benchmarks=["hsri", "hellaswag"], model="baseline:first")


@pytest.mark.parametrize(
    ("names", "labels"),
    [
        (["/lr3/checkpoint-1000", "/lr3/checkpoint-50"], ["1000", "50"]),
        (["/step-5/ckpt_20/adapter", "/step-5/ckpt_3/adapter", "/final"], ["20", "3", "no step"]),
        (["step2000-tokens8B", "step10k-tokens41B"], ["2000", "10000"]),
        (["epoch=0-step=30", "epoch=1-step=60"], ["30", "60"]),
        (["epoch-2.5", "epoch-10"], ["2.5", "10"]),
        (["Qwen2.5-VL-3B", "Qwen2.5-VL-7B"], None),
        (["lora-8", "lora-16"], None),
        (["one/checkpoint-1", "other/checkpoint-2"], None),
    ],
)
def test_only_names_that_differ_in_a_step_alone_are_checkpoints(names, labels):
    runs = [parse({"revision": name}) for name in names]
    axis = checkpoint_axis("revision", runs)
    assert (axis and [axis.stop(run).label for run in runs]) == labels


@pytest.mark.parametrize("setting", ["adapter", "model"])
def test_checkpoints_make_one_curve_in_the_order_of_their_steps(monkeypatch, tmp_path, setting):
    right = {"50": 60, "100": 100, "1000": 180}

    class Trained(hsri_eval.Model):
        def reply(self, request):
            step = (self.options.adapter or self.name).rpartition("-")[2]
            return hsri_eval.Reply("(A)" if int(request.id) < right.get(step, 20) else "(B)")

    stand_in(monkeypatch, Trained)
    paths = [f"{tmp_path}/checkpoint-{step}" for step in (100, 1000, 50)]
    given = {"model": "fake:base", "vary": {"adapter": [*paths, "default"]}}
    given = given if setting == "adapter" else {"model": [f"fake:{path}" for path in paths]}
    curve, verdict = sweep_tables(hsri_eval.sweep(Quiz, out=tmp_path / "out", extractor="rules", report=False, **given))
    base = {"model": "fake:base", "base": "10.0"} if setting == "adapter" else {"model": "checkpoint-*"}
    [row] = figures(curve)
    assert [*zip(curve.columns, row, strict=True)] == [*base.items(), ("50", "30.0"), ("100", "50.0"), ("1000", "90.0")]
    assert figures(verdict) == [[base["model"], "Later checkpoints help"]]
    assert str(tmp_path) not in json.dumps([curve.texts, verdict.texts])
