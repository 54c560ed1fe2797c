import csv
import json
from itertools import pairwise

import pytest
from support.fakes import count_decodings, gold_reply, read_lines, replay, watch

import hsri_eval


@pytest.fixture
def run(demo_data, tmp_path):
    def call(name, model, **settings):
        return hsri_eval.evaluate("hsri", model, tmp_path / name, data=demo_data, extractor="rules", **settings)

    return call


def test_compare_pairs_the_common_items_and_lists_what_differs_and_flipped(cli, run, demo_data, tmp_path):
    items = hsri_eval.load_items("hsri", data=demo_data)
    first = run("first", "baseline:first", tasks="detection,rationale")
    run("gold", replay(tmp_path / "gold.jsonl", {item.id: gold_reply(item) for item in items}), frames=4)
    done = cli("compare", tmp_path / "first", tmp_path / "gold", "--json", "--out", tmp_path / "flipped.jsonl")
    [comparison] = json.loads(done.out)
    detection, _, overall = comparison["contrasts"]
    assert detection["difference"]["value"] == pytest.approx(
        1 - first.scores.tasks["detection"].metrics["accuracy"].value
    )
    assert overall["p"] < overall["p_corrected"] <= 3 * overall["p"] < 0.05
    assert (overall["n"], overall["lost"], comparison["left_out"]) == (48, 0, len(items) - 48)
    assert comparison["settings"].keys() == {"model", "frames", "tasks"}
    assert {row["id"] for row in read_lines(tmp_path / "flipped.jsonl")} == {
        o.item.id for o in first.outcomes if not o.correct
    }
    assert "frames 15 → 4" in cli("compare", tmp_path / "first", tmp_path / "gold").out


def test_runs_whose_items_differ_in_substance_are_refused(cli, run):
    paths = [run(str(seed), "baseline:first", seed=seed).path for seed in (0, 1)]
    done = cli("compare", *paths)
    assert done.code == 2
    assert "their seeds are 0 and 1" in done.err
    assert "has other options" in done.err


@pytest.mark.parametrize(("model", "held"), [("baseline:first", 0), ("baseline:longest", 1)])
def test_rotation_reports_how_often_the_choice_holds(run, model, held):
    runs = [run(str(control), model, tasks="detection", control=control) for control in (None, "rotated")]
    assert hsri_eval.compare(runs)[0].contrasts[0].same_choice.value == held


def test_a_sweep_finds_where_frames_help_and_decodes_each_clip_once(cli, demo_data, tmp_path, monkeypatch):
    items = {item.id: item for item in hsri_eval.load_items("hsri", data=demo_data, tasks="rationale")}

    def sees_only_non_verbal_cues(request):
        item = items[request.id]
        helped = request.view and len(request.view.pictures) >= 2 and "non-verbal" in item.meta["sources"]
        return gold_reply(item) if helped else ""

    requests = watch(monkeypatch, sees_only_non_verbal_cues)
    passes, files = count_decodings(monkeypatch)
    command = ["sweep", "hsri", "--data", demo_data, "--model", "fake:", "--tasks", "rationale", "--out", tmp_path]
    done = cli(*command, "--frames", "0,1,2,15,30")
    in_videos = sum(item.group != "D06_s001-001" for item in items.values())
    shown = {(request.id, request.view and request.view.pictures) for request in requests}
    assert (done.code, len(requests), len(shown), len(passes)) == (0, 5 * 24 - 2, 5 * 24 - 2, in_videos)
    assert len(files) == len(set(files)) > 0
    with (tmp_path / "sweep.csv").open(encoding="utf-8-sig") as file:
        rows = {(row["setting"], row["part"]): row for row in csv.DictReader(file)}
    assert [float(rows[f"frames-{n}", "non-verbal"]["difference"]) for n in (1, 2, 15)] == [0, 1, 1]
    assert float(rows["frames-2", "all"]["difference"]) == pytest.approx(12 / 24)
    assert 15 < float(rows["frames-30", "all"]["frames_sent"]) < 30
    assert "sampler nested" in done.out
    assert "15 and 30 frames are the same setting on" in done.out
    assert {path.name for path in tmp_path.iterdir()} >= {"sweep.png", "sweep.pdf", "report.html"}

    assert cli(*command, "--frames", "0,1,2,4,15,30").code == 0
    assert len(requests) == 6 * 24 - 2
    assert cli("sweep", "--config", tmp_path / "sweep.json", "--out", tmp_path).code == 0
    assert len(requests) == 6 * 24 - 2
    sent = [set(run.outcomes[0].reply.frames) for run in hsri_eval.load_sweep(tmp_path).runs[1:]]
    assert all(fewer < more for fewer, more in pairwise(sent))


def test_a_sweep_takes_several_models_video_and_every_control(demo_data, tmp_path, monkeypatch):
    watch(monkeypatch)
    result = hsri_eval.sweep(
        "hsri", ["fake:a", "fake:b"], tmp_path, frames="0,2,video", controls="all", data=demo_data, sample=2
    )
    against = {point.setting: point.against for point in result.points if point.model == "fake:b"}
    controls = [
        "frames-2-shuffled",
        "frames-2-other-recording",
        "frames-2-no-transcript",
        "options-only",
        "frames-2-rotated",
    ]
    assert (result.complete, len(result.runs)) == (True, 16)
    assert against == {"frames-0": None, "frames-2": "frames-0", "video": "frames-0"} | dict.fromkeys(
        controls, "frames-2"
    )


def test_refusals_are_not_taken_for_position_bias(demo_data):
    def by_text(prompt):
        return "I cannot answer that." if len(prompt) % 2 else "Social error"

    settings = {"data": demo_data, "tasks": "detection", "frames": 0, "extractor": "rules"}
    runs = [hsri_eval.evaluate("hsri", by_text, control=control, **settings) for control in (None, "rotated")]
    assert 0 < runs[0].scores.overall.counts["no_answer"] < runs[0].scores.overall.n
    assert hsri_eval.compare(runs)[0].contrasts[0].same_choice.value == 1


def test_rotation_moves_the_options_of_the_examples_too(demo_data):
    settings = {"data": demo_data, "tasks": "detection", "limit": 1, "shots": 2, "extractor": "rules"}
    [prompt] = hsri_eval.evaluate("hsri", "baseline:first", control="rotated", **settings).prompts.values()
    assert prompt.text.count("(A) Neither") == 3


def test_a_shuffle_of_one_frame_is_pointed_out(demo_data, monkeypatch):
    watch(monkeypatch)
    settings = {"data": demo_data, "tasks": "detection", "limit": 2, "control": "shuffled", "extractor": "rules"}
    one, two = (hsri_eval.evaluate("hsri", "fake:", frames=count, **settings).scores.warnings for count in (1, 2))
    [note] = set(one) - set(two)
    assert note.startswith("2 of 2 items have one frame, which the shuffled control cannot reorder.")


def test_an_overall_of_fewer_tasks_says_so_in_every_table(cli, demo_data, tmp_path):
    flags = ["--data", demo_data, "--model", "baseline:first", "--extractor", "rules", "--verbose", "--out"]
    assert "kind: competence: the mean of 7 of the 8 tasks" in cli("run", "hsri", *flags, tmp_path / "all").out
    cli("run", "hsri", "--tasks", "detection,rationale", *flags, tmp_path / "two")
    for name in ("t.md", "t.csv"):
        cli("report", tmp_path / "all", tmp_path / "two", "--out", tmp_path / name)
    assert "overall covers only the tasks that a run has" in (tmp_path / "t.md").read_text().lower()
    assert [row["tasks"] for row in csv.DictReader((tmp_path / "t.csv").read_text().splitlines())] == ["8", "2"]
