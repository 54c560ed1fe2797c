"""Benchmarks that are YAML descriptions: a user's own, and those that we ship."""

import json

import pandas
import pytest
from PIL import Image
from support.fakes import replay, write_lines

import hsri_eval
from hsri_eval.api.preflight import plan_data
from hsri_eval.benchmarks.base import open_benchmark, with_description
from hsri_eval.report.methods import methods
from hsri_eval.report.table_flags import TableFlags
from hsri_eval.settings.flat import Settings

SHIPPED = ("nextqa", "mlvu", "tempcompass", "social-iq", "longvideobench", "video-mme", "mvbench", "mmvu")
SHIPPED += ("charades-sta", "qvhighlights")
KITCHEN = """\
name: kitchen
title: Küche 🍳
columns: {id: "{clip}_{n}", video: clip, question: text, options: picks, answer: gt, task: skill}
answers: index from 1
breakdowns: {room: place.room}
overall: mean of tasks
prompt: |
  You are a cook.
  {% include "default" %}
"""
ROWS = [
    {"clip": f"v{n}", "n": n, "text": "What?", "picks": ["2", "1"], "gt": gt, "skill": skill, "place": {"room": "yard"}}
    for n, (skill, gt) in enumerate([("cut", 1), ("cut", 1), ("cut", 1), ("boil", 2)])
]
SRT = "1\n00:00:01,000 --> 00:00:02,000\nHello\n"
QUICK = {"frames": 0, "extractor": "rules", "report": False}


@pytest.fixture
def kitchen(tmp_path):
    (tmp_path / "kitchen.yaml").write_text(KITCHEN)
    write_lines(tmp_path / "rows.jsonl", ROWS)
    return tmp_path / "kitchen.yaml"


def run_kitchen(path, **settings):
    folder = path.parent
    return hsri_eval.evaluate(
        path, "baseline:first", data=folder / "rows.jsonl", out=folder / "run", **QUICK | settings
    )


def test_a_description_gives_the_layout_the_prompt_and_the_overall_score(kitchen):
    run = run_kitchen(kitchen)
    assert (run.benchmark_name, run.benchmark.title) == ("kitchen", "Küche 🍳")
    assert [(item.id, item.gold) for item in run.items if item.task == "boil"] == [("v3_3", ("B",))]
    assert run.accuracy == 0.5  # Pooled, it would be 3 of 4.
    assert run.benchmark.breakdowns(run.items[0]) == [("room", "yard")]
    plan = plan_data({"benchmark": str(kitchen), "data": kitchen.with_name("rows.jsonl"), "frames": 0})[0]
    assert str(plan.prompts["v0_0"]).startswith("You are a cook.\nWhat?")


def test_a_run_opens_and_continues_after_its_description_has_gone(kitchen, cli):
    out = run_kitchen(kitchen, tasks="cut").path
    kitchen.unlink()
    assert cli("run", "--config", out / "run.json", "--out", out, "--tasks", "cut,boil").code == 0
    assert cli("score", out).code == 0
    run = hsri_eval.load_run(out)
    assert (run.benchmark_name, run.scores.overall.n, run.accuracy) == ("kitchen", 4, 0.5)
    assert "kitchen.yaml" not in (out / "run.json").read_text()


def test_a_queued_job_needs_no_file(kitchen):
    values = with_description({"benchmark": str(kitchen), "data": kitchen.with_name("rows.jsonl")})
    kitchen.unlink()
    assert len(hsri_eval.load_items(**values)) == 4


def test_a_sweep_continues_after_its_description_has_gone(kitchen, cli):
    out, flags = kitchen.with_name("sweep"), ["--model", "baseline:first", "--frames", "0", "--vary", "seed=0,1"]
    for _ in range(2):
        assert (
            cli("sweep", kitchen, "--data", kitchen.with_name("rows.jsonl"), *flags, "--out", out, "--no-report").code
            == 0
        )
    kitchen.unlink()
    assert cli("sweep", "--config", out / "sweep.json", "--out", out, "--no-report").code == 0
    assert len([*out.rglob("run.json")]) == 2


def test_a_run_is_bound_to_the_content_and_not_to_the_path_or_the_line_ends(kitchen):
    first = run_kitchen(kitchen)
    moved = kitchen.with_name("other.yml")
    moved.write_bytes(("\ufeff# A comment\n" + KITCHEN).replace("\n", "\r\n").encode())
    assert run_kitchen(moved).identity == first.identity
    moved.write_text(KITCHEN.replace("mean of tasks", "pooled"))
    with pytest.raises(hsri_eval.InputError, match="description has changed"):
        run_kitchen(moved)


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("columns:", "colums:", "no key `colums`. Did you mean `columns`"),
        ("question:", "questoin:", "Did you mean `question`"),
        ("overall:", "protocol: {frame: 8}\noverall:", "no key `protocol.frame`. Did you mean `frames`"),
        ("answers: index from 1", "", "`answers` is missing"),
        ("index from 1", "index", "`answers` cannot be 'index'.*index from 0"),
        ("place.room", "place.rom", "reads its room from place.rom, which no row has"),
        ("name: kitchen", "name: HSRI", "one of our benchmarks"),
        ("name: kitchen", "model: hf:x", "--config"),
        ("name: kitchen", "based_on: mlvu", "a `name` of its own"),
        (", task: skill", "", "needs `columns.task`"),
        ("task: skill", "task: skill, transcript: text", "must say `subtitles"),
        ("{% include", "{% inclde", "The prompt of kitchen, line 2"),
        (KITCHEN, "", "should describe a benchmark"),
    ],
)
def test_a_faulty_description_is_refused_with_the_way_out(kitchen, old, new, said):
    kitchen.write_text(KITCHEN.replace(old, new))
    with pytest.raises(hsri_eval.InputError, match=said):
        run_kitchen(kitchen)


def test_tables_are_one_benchmark_only_if_they_have_one_content_or_one_name(tmp_path):
    def run(folder, question, **settings):
        (tmp_path / folder).mkdir(exist_ok=True)
        path = tmp_path / folder / "val.jsonl"
        write_lines(path, [{"video": "v", "question": question, "options": ["a", "b"], "answer": "A"}])
        out = hsri_eval.evaluate(
            "table", "baseline:first", data=path, out=path.parent / "run", **QUICK, **settings
        ).path
        path.unlink()
        return hsri_eval.load_run(out).benchmark_name

    assert run("one", "Who?") == run("copy", "Who?") != run("other", "Why?")
    assert run("one", "Who?", name="mine") == run("one", "Who?") == "mine"


def test_a_column_of_times_that_is_not_read_stops_the_run(kitchen):
    path = kitchen.with_name("rows.jsonl")
    write_lines(path, [{"video": "v", "question": "Q", "options": ["a", "b"], "answer": "A", "time_stamp": "0:00:50"}])
    with pytest.raises(hsri_eval.InputError, match="--rename time_stamp=end"):
        hsri_eval.load_items("table", data=path)
    assert hsri_eval.load_items("table", data=path, rename="time_stamp=end")[0].clip == hsri_eval.Clip(0, 50)
    assert hsri_eval.load_items("table", data=path, rename="time_stamp=")[0].clip == hsri_eval.Clip()
    write_lines(path, [row | {"time_stamp": 5} for row in ROWS])
    with pytest.raises(hsri_eval.InputError, match="add `end: time_stamp`"):
        run_kitchen(kitchen)


def test_a_subtitle_offset_is_never_offered_as_the_clips_start(tmp_path):
    write_lines(tmp_path / "q.jsonl", [{"video": "v", "question": "Q", "options": ["a", "b"], "subtitle_start": 5}])
    with pytest.raises(hsri_eval.InputError, match="--rename subtitle_start=subtitle_offset"):
        hsri_eval.load_items("table", data=tmp_path / "q.jsonl")


def test_each_shipped_description_is_listed_with_its_source_and_has_a_citation(cli):
    listed = json.loads(cli("list", "--json").out)["benchmarks"]
    for name in SHIPPED:
        benchmark = open_benchmark(Settings(benchmark=name))
        assert "github.com/" in listed[name] or "huggingface.co/" in listed[name]
        assert benchmark.name == name
        assert benchmark.citation.startswith("@") and benchmark.citation.count("{") == benchmark.citation.count("}")


def test_next_qa_by_name_scores_as_its_authors_table_says(shared_data):
    tables = shared_data / "tables"
    run = hsri_eval.evaluate("nextqa", f"replay:{tables}/nextqa-val-hga.json", data=tables / "nextqa-val.csv", **QUICK)
    parts = [*run.scores.tasks.values(), run.scores.overall]
    assert [round(100 * part.metrics["accuracy"].value, 2) for part in parts] == [46.26, 50.74, 59.33, 49.74]


def test_tempcompass_by_name_reads_the_published_file_and_scores_as_its_authors_say(shared_data):
    tables = shared_data / "tables"
    path = tables / "tempcompass-multi-choice.json"
    run = hsri_eval.evaluate("tempcompass", f"replay:{tables}/tempcompass-gemini.jsonl", data=path, **QUICK)
    assert (run.scores.overall.n, round(100 * run.accuracy, 1)) == (1580, 63.9)
    assert hsri_eval.load_items("tempcompass", data=tables / "tempcompass.jsonl") == list(run.items)
    sources = {name.split("_")[0] for name in json.loads(path.read_text())}
    assert {item.cluster for item in run.items} == sources
    assert "1,580 items from 207 video groups" in methods([run], TableFlags())


def test_mmvu_leaves_out_its_open_questions_and_names_videos_by_subject(shared_data):
    path = shared_data / "tables" / "mmvu-part.json"
    rows = [row for row in json.loads(path.read_text()) if row["question_type"] == "multiple-choice"]
    plan = plan_data({"benchmark": "mmvu", "data": path, "frames": 0})[0]
    assert {item.id: (item.footage, item.gold[0]) for item in plan.items} == {
        row["id"]: (row["video"].split("/videos/")[1], row["answer"]) for row in rows
    }
    assert sum(plan.dataset.left_out.values()) == 38


def test_one_task_of_mlvu_is_not_passed_off_as_the_whole(shared_data):
    plan = plan_data({"benchmark": "mlvu", "data": shared_data / "tables" / "mlvu-ego.json", "frames": 0})[0]
    assert len(plan.items) == 350
    assert any("lacks 6 of the 7 tasks" in notice for notice in plan.dataset.notices)


def test_social_iq_needs_its_transcripts(shared_data, tmp_path):
    path = shared_data / "tables" / "social-iq2-val.json"
    rows = [*map(json.loads, path.read_text().splitlines())]
    with pytest.raises(hsri_eval.InputError, match="`based_on: social-iq`"):
        hsri_eval.load_items("social-iq", data=path, footage=tmp_path)
    (tmp_path / f"{rows[0]['vid_name']}.srt").write_text(SRT)
    items = hsri_eval.load_items("social-iq", data=path, footage=tmp_path)
    assert [(item.id.partition("~")[0], item.options[item.gold[0]]) for item in items] == [
        (row["qid"], row[f"a{row['answer_idx']}"].strip()) for row in rows
    ]
    assert items[0].transcript == "Hello"


def test_longvideobench_shifts_its_subtitles_and_puts_them_among_the_whole_videos_frames(shared_data, tmp_path):
    path = shared_data / "tables" / "longvideobench-part.json"
    rows = json.loads(path.read_text())
    late = next(row for row in rows if row["starting_timestamp_for_subtitles"] > 10)
    start = late["starting_timestamp_for_subtitles"]
    cues = [{"timestamp": [1.0, 2.0], "text": "Before"}, {"timestamp": [start + 1, start + 3], "text": "Within"}]
    (tmp_path / late["subtitle_path"]).write_text(json.dumps(cues))
    plan = plan_data({"benchmark": "longvideobench", "data": path, "footage": tmp_path})[0]
    items = {item.id: item for item in plan.items}
    assert {name: item.gold[0] for name, item in items.items()} == {r["id"]: "ABCDE"[r["correct_choice"]] for r in rows}
    assert {item.task for item in plan.items} == {f"up_to_{seconds}s" for seconds in (15, 60, 600, 3600)}
    assert (items[late["id"]].clip, items[late["id"]].transcript) == (hsri_eval.Clip(), "Within")
    assert [time for time, _ in plan.prompts[late["id"]].between] == [pytest.approx(2)]


def test_video_mme_shows_subtitles_only_under_another_name(tmp_path):
    row = {"video_id": "001", "videoID": "abc", "question_id": "001-1", "duration": "long", "task_type": "Counting"}
    row |= {"question": "How many?", "options": ["A. One.", "B. Two."], "answer": "B"}
    pandas.DataFrame([row]).to_parquet(path := tmp_path / "test.parquet")
    (tmp_path / "abc.srt").write_text(SRT)
    [item] = hsri_eval.load_items("video-mme", data=path, footage=tmp_path)
    assert (item.footage, item.task, item.gold, item.transcript) == ("abc", "long", ("B",), "")
    (tmp_path / "mine.yaml").write_text("based_on: video-mme\nname: mine\nsubtitles: shown\n")
    assert hsri_eval.load_items(str(tmp_path / "mine.yaml"), data=path, footage=tmp_path)[0].transcript == "Hello"


def test_mvbench_reads_a_folder_of_tasks_and_finds_each_tasks_own_footage(tmp_path):
    row = {"video": "s01", "question": "Q", "candidates": ["B", "A"], "answer": "A"}
    (tmp_path / "json").mkdir()
    (tmp_path / "json/episodic_reasoning.json").write_text(json.dumps([row | {"start": 0, "end": 1, "subtitle": "Hi"}]))
    (tmp_path / "json/egocentric_navigation.json").write_text(json.dumps([row | {"answer": "B"}] * 3))
    for folder, count in (("tvqa/frames_fps3_hq/s01", 6), ("vlnqa/s01", 3)):
        (tmp_path / folder).mkdir(parents=True)
        for number in range(count):
            Image.new("RGB", (8, 8)).save(tmp_path / folder / f"{number + 1:05}.jpg")
    given = {"data": tmp_path / "json", "footage": tmp_path}
    plan = plan_data({"benchmark": "mvbench", **given})[0]
    assert {item.task: plan.benchmark.open_footage(item.footage).duration for item in plan.items} == {
        "episodic_reasoning": pytest.approx(2),
        "egocentric_navigation": pytest.approx(1),
    }
    assert not any(item.transcript for item in plan.items)
    assert hsri_eval.evaluate("mvbench", "baseline:first", **given, **QUICK).accuracy == 0.5


@pytest.mark.parametrize("place", ["video/3_ego/a.mp4", "a.mp4"])
def test_mlvu_takes_a_video_from_its_tasks_folder_or_else_from_the_top(tmp_path, place):
    row = {"video": "a.mp4", "question": "Q", "candidates": ["x", "y"], "answer": "x", "question_type": "ego"}
    (tmp_path / "3_ego.json").write_text(json.dumps([row]))

    def digest():
        plan = plan_data({"benchmark": "mlvu", "data": tmp_path, "footage": tmp_path, "frames": 0})[0]
        return plan.benchmark.footage_digest(plan.items[0].footage)

    for name, is_found in (("video/4_count/a.mp4", False), (place, True)):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(name)
        assert bool(digest()) == is_found


def test_only_what_differs_from_the_protocol_is_a_departure(kitchen):
    kitchen.write_text(KITCHEN + "protocol: {frames: 8}\n")

    def departures(left_out, **settings):
        return open_benchmark(Settings(benchmark=str(kitchen), **settings)).protocol_departures(
            left_out, "rules", was_shown=True
        )

    assert departures({}, frames=8) == []
    assert departures({"rows that are damaged": 2}, frames=4, cot=True) == [
        "The benchmark's authors show 8 frames; we showed 4 frames.",
        "We changed the benchmark's prompt.",
        "We left out rows that are damaged (2).",
    ]


def test_the_methods_claim_no_frames_or_prompt_for_replies_that_were_made_elsewhere(kitchen, tmp_path):
    kitchen.write_text(KITCHEN + "protocol: {frames: 8, prompt: ask nicely, input: [We hummed.], other: [We won.]}\n")
    settings = {"data": tmp_path / "rows.jsonl", **QUICK}
    asked = hsri_eval.evaluate(kitchen, lambda messages: "A", tmp_path / "asked", model_version="1", **settings)
    replies = replay(tmp_path / "replies.jsonl", {item.id: "A" for item in asked.items})
    replayed = hsri_eval.evaluate(kitchen, replies, tmp_path / "replayed", **settings)
    claims = ["We showed no video.", "we used other wording.", "We hummed.", "We won."]
    assert [claim for claim in claims if claim in methods([asked], TableFlags())] == claims
    assert [claim for claim in claims if claim in methods([replayed], TableFlags())] == ["We won."]


def test_runs_that_weigh_their_tasks_differently_share_no_table_and_a_subset_is_named(kitchen, tmp_path):
    mean = run_kitchen(kitchen, limit=1)
    hsri_eval.write_report(mean, tmp_path / "table.md")
    assert "a subset of 2 items" in (tmp_path / "table.md").read_text()
    kitchen.write_text(kitchen.read_text().replace("mean of tasks", "pooled"))
    pooled = hsri_eval.evaluate(kitchen, "baseline:first", data=tmp_path / "rows.jsonl", **QUICK)
    for call in (hsri_eval.compare, lambda runs: hsri_eval.write_report(runs, tmp_path / "both.md")):
        with pytest.raises(hsri_eval.InputError, match="one pools its items"):
            call([mean, pooled])
