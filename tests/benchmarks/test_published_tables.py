"""Tables as benchmarks publish them, and as users have reported them."""

import csv
import json

import pandas
import pytest
from support.fakes import watch, write_lines

import hsri_eval

ROW = {"video": "v", "question": "Who?", "options": ["Ann", "Bo", "Cy"], "answer": "B"}
YARD, DOCK = ("What rolls away?", "A can"), ("What is lifted?", "A net")


def load(path, **settings):
    return hsri_eval.load_items("table", data=path, **settings)


def substance(items):
    return [(item.footage, item.ask, [*item.options.values()], [*item.options].index(item.gold[0])) for item in items]


def _mlvu(rows):
    return [
        (r["video"], r["question"], r["candidates"], r["candidates"].index(r["answer"])) for r in rows if r["answer"]
    ]


def _ovo(rows):
    def texts(options):
        return [text[3:] for text in options] if options[0].startswith("A. ") else options

    return [(r["video"], r["question"], texts(r["options"]), r["gt"]) for r in rows if "options" in r]


def _egonormia(rows):
    return [(r["id"], r["desc"], r["behaviors"][:4], r["correct"]) for r in rows.values() if r["correct"] < 4]


def _streaming(rows):
    pairs = [(row["video_path"], own, own["options"]) for row in rows for own in row["questions"]]
    return [
        (video, own["question"], [text[2:] for text in options], [text[0] for text in options].index(own["answer"]))
        for video, own, options in pairs
        if sorted(text[:2] for text in options) == [f"{letter}." for letter in "ABCDEFG"[: len(options)]]
    ]


@pytest.mark.parametrize(
    ("name", "rename", "reading", "left_out"),
    [
        ("mlvu-ego", None, _mlvu, 2),
        ("ovo-bench", "gt=answer,realtime=end", _ovo, 172),
        ("egonormia-robot", "id=video,desc=question,behaviors=options,correct=answer", _egonormia, 2),
        ("streamingbench-omni", "time_stamp=end", _streaming, 12),
    ],
)
def test_each_published_file_gives_what_a_plain_reading_of_it_does(shared_data, name, rename, reading, left_out):
    path = shared_data / "tables" / f"{name}.json"
    expected = [
        (v, ask.strip(), [str(o).strip() for o in own], at) for v, ask, own, at in reading(json.loads(path.read_text()))
    ]
    assert substance(load(path, rename=rename)) == expected
    assert sum(hsri_eval.check_data("table", data=path, rename=rename, frames=0).left_out.values()) == left_out


def test_a_column_of_answers_that_often_misses_names_the_one_that_fits(shared_data):
    with pytest.raises(hsri_eval.InputError, match="--rename gt=answer"):
        load(shared_data / "tables" / "ovo-bench.json", rename="realtime=end")


def test_next_qas_published_predictions_score_as_its_authors_say(shared_data):
    path = shared_data / "tables" / "nextqa-val.csv"
    run = hsri_eval.evaluate("table", f"replay:{path.with_name('nextqa-val-hga.json')}", data=path)
    assert (run.scores.overall.n, round(100 * run.accuracy, 2)) == (4996, 49.74)
    rows = csv.DictReader(path.read_text().splitlines())
    assert substance(run.items) == [
        (r["video"], r["question"].strip(), [r[f"a{n}"].strip() for n in range(5)], int(r["answer"])) for r in rows
    ]


@pytest.mark.parametrize(
    ("name", "kept", "reason"),
    [
        *((f"layout/{name}", [YARD, DOCK], None) for name in ("by-id", "nested", "option-objects")),
        ("layout/some-open", [YARD, DOCK], "no multiple-choice question"),
        ("bad-row/stray-answer", [YARD, DOCK], "names none of their options"),
        ("bad-row/blank", [YARD, DOCK], "damaged"),
        ("bad-row/no-stretch", [YARD], "no length"),
    ],
)
def test_each_reported_layout_is_read_and_a_bad_row_is_counted(cli, shared_data, tmp_path, name, kept, reason):
    path = shared_data / "tables-reported" / f"{name}.json"
    assert [(item.ask, item.options[item.gold[0]]) for item in load(path)] == kept
    for command in (["check"], ["run", "--model", "baseline:first", "--out", tmp_path / "run"]):
        said = " ".join(cli(*command, "table", "--data", path, "--frames", 0).out.split())
        assert reason in said if reason else "rows " not in said


@pytest.mark.parametrize(
    ("name", "transcript"),
    [
        ("near-miss-columns.csv", "Mind the can!"),
        ("subtitle-json/q.json", "Mind the can!"),
        ("rolling/q.csv", "could I have some water\nyes still or sparkling\nstill is fine thanks"),
        ("language-suffix/q.csv", "Some water, please."),
        ("subtitle-encoding/q.csv", "A café crème, please."),
    ],
)
def test_each_reported_transcript_is_found_and_said_once(shared_data, name, transcript):
    [item] = load(shared_data / "tables-reported" / name)
    assert item.transcript == transcript
    assert item.clip == (hsri_eval.Clip(10, 20) if name.startswith("near") else hsri_eval.Clip())


def test_the_other_reported_files(shared_data):
    folder = shared_data / "tables-reported"
    assert load(folder / "windows-1252.csv")[0].options == {"A": "Crème brûlée", "B": "It\u2019s tea"}
    assert [item.options["C"] for item in load(folder / "rotated.csv", control="rotated")] == [
        "All of the above",
        "Both B and A",
    ]
    metrics = hsri_eval.evaluate("table", "baseline:first", data=folder / "mean-of-tasks.csv").scores.overall.metrics
    assert (metrics["accuracy"].value, metrics["mean_of_tasks"].value) == (0.75, 0.5)


def test_words_that_are_really_said_twice_stay(tmp_path):
    cues = (f"{n}\n00:00:0{n},000 --> 00:00:0{n + 1},000\n{text}\n" for n, text in enumerate(["No.", "No.", "Why?"], 1))
    (tmp_path / "v.srt").write_text("\n".join(cues))
    assert load(write_lines(tmp_path / "t.jsonl", [ROW]))[0].transcript == "No.\nNo.\nWhy?"


@pytest.mark.parametrize(
    ("content", "name", "task"),
    [
        ({"version": 1, "data": [ROW]}, "1", "questions"),
        ({"annotations": {"q7": ROW}, "about": {"year": 2026}}, "q7", "questions"),
        ({"train": [ROW], "val": [ROW]}, "1", "train"),
        ([ROW | {"options": {"2": "Bo", "1": "Ann", "3": "Cy"}}], "1", "questions"),
        (
            [
                ROW
                | {
                    "options": [
                        {"id": n, "text": t, "is_right": t == "Bo"}
                        for n, t in zip("BAC", ["Bo", "Ann", "Cy"], strict=True)
                    ]
                }
            ],
            "1",
            "questions",
        ),
    ],
)
def test_other_layouts(tmp_path, content, name, task):
    (tmp_path / "t.json").write_text(json.dumps(content))
    items = load(tmp_path / "t.json")
    assert (items[0].id, items[0].task, substance(items)[0]) == (name, task, ("v", "Who?", ["Ann", "Bo", "Cy"], 1))


def test_a_flaw_in_a_json_document_never_leaves_some_of_its_rows(tmp_path):
    text = json.dumps([{"video": "v", "questions": [ROW]}, ROW, ROW], indent=1)
    (tmp_path / "t.json").write_text(text.replace('"Cy"', '"Cy",', 1))
    assert len(load(tmp_path / "t.json")) == 3
    (tmp_path / "t.json").write_text(text.replace('"Cy"', '"Cy" ]', 1))
    with pytest.raises(hsri_eval.InputError, match="is not valid JSON"):
        load(tmp_path / "t.json")


def test_records_and_a_data_frame_are_data_too(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    rows = [ROW | {"id": 5, "end": 3}, ROW | {"id": 6}]
    assert load(rows) == load(pandas.DataFrame(rows).set_index("id")) == load(write_lines(tmp_path / "t.jsonl", rows))


def test_ids_that_repeat_across_videos_do_not_depend_on_the_rows_order(tmp_path):
    rows = [ROW | {"video": video, "qid": number} for video, number in (("a.mp4", 1), ("b.mp4", 1), ("b.mp4", 2))]
    for own in (rows, rows[::-1]):
        assert sorted(item.id for item in load(write_lines(tmp_path / "t.jsonl", own))) == ["a_1", "b_1", "b_2"]


def test_a_split_with_no_answers_runs_without_a_score_and_exports_its_predictions(cli, tmp_path, monkeypatch):
    rows = [{"id": n, "video": "v", "question": "Who?", "options": ["Ann", "Bo"], "task": f"t{n}"} for n in range(3)]
    watch(monkeypatch, lambda request: "I cannot answer that." if request.id == "2" else "Bo")
    data = write_lines(tmp_path / "test.jsonl", rows)
    run = hsri_eval.evaluate("table", "fake:", tmp_path / "run", data=data, frames=0)
    assert (run.complete, run.accuracy, run.rows()[0]["correct"]) == (True, None, None)
    saved = list(csv.reader((run.path / "predictions.csv").read_text("utf-8-sig").splitlines()))
    assert saved[2:] == [["1", "B", "1", "Bo", "answered"], ["2", "", "", "", "no_answer"]]
    for command in (["score"], ["audit"], ["report", "--out", tmp_path / "t.md"]):
        done = cli(command[0], run.path, *command[1:])
        assert (done.code, "accuracy 0.0" in done.out) == (0, False)


def test_a_breakdown_can_be_added_later_and_reaches_no_prompt(tmp_path):
    rows = [ROW | {"duration": "shortish", "answer": "A"}, ROW | {"duration": "longish"}]
    settings = {"data": write_lines(tmp_path / "t.jsonl", rows), "out": tmp_path / "run"}
    before = hsri_eval.evaluate("table", "baseline:first", **settings).prompts
    hsri_eval.evaluate("table", "baseline:first", group_by="Duration", **settings)
    run = hsri_eval.load_run(tmp_path / "run")
    parts = run.scores.overall.breakdowns["duration"]
    assert ({name: part.metrics["accuracy"].value for name, part in parts.items()}, run.prompts) == (
        {"longish": 0, "shortish": 1},
        before,
    )
