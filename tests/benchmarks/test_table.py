"""Other video benchmarks, from their own tables."""

import shutil
from pathlib import Path

import pytest
from support.fakes import read_lines, watch, write_lines

import hsri_eval
from hsri_eval.api.preflight import plan_data

QUESTIONS = Path(__file__).parents[2] / "data" / "questions.csv"
ROW = {"video": "v", "question": "Who?", "options": ["Ann", "Bo", "Cy"], "answer": "B"}


@pytest.fixture
def load(tmp_path):
    return lambda *rows, **settings: hsri_eval.load_items(
        "table", data=write_lines(tmp_path / "t.jsonl", rows), **settings
    )


def numbered(stem, *more):
    return {f"{stem}{number}": text for number, text in enumerate(["Ann", "Bo", "Cy", *more])}


@pytest.mark.parametrize(
    "row",
    [
        {"qid": "-1", "q": "Who?", **numbered("a"), "answer_idx": 0, "vid_name": "v", "ans_corr": "Ann"},
        {"question": "Who?", "options": ["A. Ann", "B. Bo", "C. Cy"], "answer": "A", "video_id": "1", "videoID": "v"},
        {"question": "Who?", **numbered("a"), "answer": 0, "video": "v", "type": "CW"},
        {"question": "Who?", "candidates": ["Ann", "Bo", "Cy"], "answer": "Ann", "video": "v.mp4"},
        {"question": "Who?\nA. Ann\n B. Bo\nC.Cy", "answer": "A. Ann", "video_id": "v"},
        {"question": "Who?", **numbered("option", "N/A"), "correct_choice": 0, "video_path": "v.mp4"},
        {"question": "Who?", "C": "Cy", "A": "Ann", "B": "Bo", "answer": "(a)", "video": "v"},
        {"question": "Who?", "options": {"B": "Bo", "A": "Ann", "C": "Cy"}, "answer": "ann", "video": "v"},
    ],
)
def test_each_layout_gives_the_same_item(load, row):
    [item] = load(row)
    assert (item.question, item.options, item.gold) == ("Who?", {"A": "Ann", "B": "Bo", "C": "Cy"}, ("A",))
    assert (item.cluster, item.clip) == ("v", hsri_eval.Clip())


def test_a_renamed_column_takes_the_place_of_ours(load):
    [item] = load(ROW | {"Query": "Which?", "type": "x"}, rename="query=question,type=")
    assert (item.question, item.task) == ("Which?", "questions")


@pytest.mark.parametrize(
    ("answers", "settings", "golds"),
    [
        ([0, 2], {}, "AC"),
        (["1.0", "3.0"], {}, "AC"),
        ([1, 2], {"first_index": 0}, "BC"),
        ([1, 2], {"first_index": 1}, "AB"),
    ],
)
def test_indices_start_where_the_answers_or_the_user_say(load, answers, settings, golds):
    assert "".join(item.gold[0] for item in load(*(ROW | {"answer": a} for a in answers), **settings)) == golds


def test_options_that_are_numbers_need_the_user_to_say(load):
    row = ROW | {"options": [2, 0, 1], "answer": "0"}
    with pytest.raises(hsri_eval.InputError, match="an option's text or an index from 0"):
        load(row)
    assert (load(row, first_index=0)[0].gold, load(row, rename="answer=answer_text")[0].gold) == (("A",), ("B",))


@pytest.mark.parametrize(
    ("changes", "settings", "message"),
    [
        ([{"answer": 1}, {"answer": 2}], {}, "--first-index 0 or --first-index 1"),
        ([{"answer": 0}, {"answer": 3}], {}, "could be an index from 0 or an index from 1"),
        ([{"answer": 0}], {"first_index": 1}, "as an index from 1"),
        ([{}, *[{"answer": "D"}] * 3], {}, "line 2, answer"),
        ([{}, *[{"start": "soon"}] * 3], {}, "3 of 4 rows cannot be used, so the table's layout was misread"),
        ([{"start_frame": 5}], {}, "--rename start_frame=start"),
        ([{"clip_end": 5}], {}, "--rename clip_end=end"),
        ([{"transcipt": "Hi"}], {}, "--rename transcipt=transcript"),
        ([{"transcript": "my talk.lrc"}], {}, "names the file my talk.lrc"),
        ([{"correct": 1}], {"rename": "answer="}, "--rename correct=answer"),
        ([{"options": ["A. Ann", "and Al", "B. Bo"]}], {}, "do not run from A"),
        ([{}], {"group_by": "length"}, "no column length"),
        ([{"answer": "A. Bo"}], {}, "names none"),
        ([{"options": ["Ann", "", "Cy"]}], {}, "option B is empty"),
        ([{"options": None}], {}, "has 0 options"),
        ([{"options": None, "a0": "x", "a2": "y"}], {}, "not one series"),
        ([{"start": 5, "end": 4}], {}, "from 5 s to 4"),
        ([{"transcript": "gone.srt"}], {}, "gone.srt is not among"),
        ([{"task": "overall"}], {}, "all tasks together"),
        ([{}], {"rename": "clip=task"}, "no column clip"),
        ([{}], {"rename": "video=film"}, "the columns are"),
        ([{}], {"rename": "video="}, "video is missing"),
    ],
)
def test_what_cannot_be_read_is_refused_with_its_place(load, changes, settings, message):
    with pytest.raises(hsri_eval.InputError, match=message):
        load(*(ROW | change for change in changes), **settings)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("v.srt", "1\n00:00:01,000 --> 00:00:02,000\nOne\n\n2\n00:01:01,500 --> 00:01:03,000\n<i>Two</i>\nlines\n"),
        ("v.vtt", "WEBVTT\n\n00:01.000 --> 00:02.000\nOne\n\nNOTE x\n\nb\n01:01.500 --> 01:03.000 line:0\nTwo lines"),
    ],
)
def test_subtitles_are_cut_to_the_stretch(load, tmp_path, name, text):
    (tmp_path / name).write_text(text)
    items = load(ROW, ROW | {"start": "1:00", "end": 62}, ROW | {"transcript": "Own"}, ROW | {"video": "other"})
    assert [item.transcript for item in items] == ["One\nTwo lines", "Two lines", "Own", ""]


def test_videos_are_found_at_any_depth_and_never_guessed(demo_data, tmp_path, monkeypatch):
    for name in ("in/a/one.mp4", "in/a/two.mp4", "in/b/two.mp4", "outside.mp4"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(Path(demo_data) / "videos" / "D01_s001-001.mp4", tmp_path / name)
    rows = [ROW | {"video": name} for name in ("one", "b/two.mp4", "two", "../outside.mp4")]
    watch(monkeypatch)
    settings = {"footage": tmp_path / "in", "frames": 1, "extractor": "rules"}
    run = hsri_eval.evaluate("table", "fake:", data=write_lines(tmp_path / "t.jsonl", rows), **settings)
    assert [outcome.status for outcome in run.outcomes] == ["answered", "answered", "failed", "failed"]


def test_a_sweep_shows_frames_video_and_controls(demo_data, tmp_path, monkeypatch):
    requests = watch(monkeypatch)
    settings = {"data": QUESTIONS, "footage": demo_data, "tasks": "feeling", "extractor": "rules"}
    result = hsri_eval.sweep("table", "fake:", tmp_path, frames="0,2,video", controls="all", **settings)
    assert (result.complete, len(result.runs)) == (True, 8)
    assert {(r.view.window.start, r.view.window.end) for r in requests if r.view and r.view.video} == {(10, 20)}
    told = {row["setting"] for row in result.rows() if "dog died" in row["prompt"]}
    assert {run.path.name for run in result.runs} - told == {"options-only", "frames-2-no-transcript"}


def test_a_repeated_id_or_right_option_loses_no_row(tmp_path):
    rows = [ROW | {"id": "x"}, ROW | {"id": "x", "options": ["Bo", "Bo", "Cy"]}]
    run = hsri_eval.evaluate("table", "baseline:first", data=write_lines(tmp_path / "t.jsonl", rows), extractor="rules")
    assert [(outcome.item.id, outcome.correct) for outcome in run.outcomes] == [("x", False), ("x~2", True)]


def test_tempcompass_scores_as_its_authors_say(shared_data):
    folder = shared_data / "tables"
    model = f"replay:{folder / 'tempcompass-gemini.jsonl'}"
    run = hsri_eval.evaluate("table", model, data=folder / "tempcompass.jsonl", extractor="rules")
    assert (run.scores.overall.n, run.accuracy) == (1580, pytest.approx(0.639, abs=0.002))


def test_no_prompt_of_social_iq_depends_on_its_answer(shared_data, tmp_path):
    published = shared_data / "tables" / "social-iq2-val.json"
    rows = read_lines(published)
    others = [row | {"answer_idx": (row["answer_idx"] + 1) % 4, "ans_corr": "?", "idx_types": []} for row in rows]
    [plan], [other] = (
        plan_data({"benchmark": "table", "data": path})
        for path in (published, write_lines(tmp_path / "o.json", others))
    )
    assert (len(plan.items), plan.prompts) == (943, other.prompts)
    assert [item.options[item.gold[0]] for item in plan.items] == [row["ans_corr"].strip() for row in rows]
