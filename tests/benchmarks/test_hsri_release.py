import json
import shutil
from ast import literal_eval

import pandas as pd
import pytest
from support.fakes import demo_rows, watch, write_release

import hsri_eval


@pytest.fixture
def expected(demo_data):
    return hsri_eval.load_items("hsri", data=demo_data)


def as_table():
    return pd.DataFrame(demo_rows()).rename(columns={"ID": "file_name"})


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"sep": ";", "decimal": ",", "encoding": "utf-8-sig", "lineterminator": "\r\n"},
        {"sep": "\t", "encoding": "utf-16"},
    ],
)
def test_the_authors_csv_gives_the_same_items(tmp_path, expected, options):
    as_table().to_csv(tmp_path / "release.csv", **options)
    assert hsri_eval.load_items("hsri", data=tmp_path / "release.csv") == expected


def test_a_csv_made_from_numpy_arrays_keeps_its_annotations_apart(tmp_path, demo_data, expected):
    pd.read_parquet(demo_data / "data" / "demo.parquet").to_csv(tmp_path / "release.csv")
    assert hsri_eval.load_items("hsri", data=tmp_path / "release.csv") == expected


def test_json_annotations_and_older_spellings_give_the_same_items(tmp_path, expected):
    older = {
        "Emotions": "Recognizing Emotions",
        "Engagement": "Recongizing Engamenet",
        "Conversational Mechanics": "Recognition of Conversational Mechanics",
        "Knowledge State": "Understanding Knowledge State of Others and Self",
        "Intention": "Understanding Intention of Others",
        "Social Context & Relationships": "Recognizing Social and Context Relationships",
        "Social Norms & Routines": "Recognizing Social Norms (Toxicity)",
    }
    rows = demo_rows()
    for row in rows:
        marks = [literal_eval(mark) for mark in row["Annotations_A"]]
        row["Annotations_A"] = [
            json.dumps(m | {"attribute": {older[k]: v for k, v in m["attribute"].items()}}) for m in marks
        ]
    assert hsri_eval.load_items("hsri", data=write_release(tmp_path, rows[::-1])) == expected


def test_the_subset_comes_from_the_name_or_the_flag_and_data_can_repeat(tmp_path):
    folders = [write_release(tmp_path / name, demo_rows()) for name in ("shrec_wellness_dorm", "empathic-copy", "mine")]
    items = hsri_eval.load_items("hsri", data=folders)
    assert {item.id.split("/")[0] for item in items} == {"wellness_dorm", "empathic", "custom"}
    assert len({item.cluster for item in items}) == 18
    assert hsri_eval.load_items("hsri", data=tmp_path) == items
    assert {item.meta["subset"] for item in hsri_eval.load_items("hsri", data=folders[0], subset="empathic")} == {
        "empathic"
    }
    with pytest.raises(hsri_eval.InputError, match="D01_s001-001 is also in"):
        hsri_eval.load_items("hsri", data=folders, subset="lab")


def test_subset_picks_among_the_subsets_of_one_folder(tmp_path):
    write_release(tmp_path / "shrec_wellness_home", demo_rows()[:3])
    empathic = write_release(tmp_path / "shrec_empathic", demo_rows()[3:])
    assert hsri_eval.load_items("hsri", data=tmp_path, subset="empathic") == hsri_eval.load_items("hsri", data=empathic)
    with pytest.raises(hsri_eval.InputError, match="wellness_dorm is not in --data, which holds empathic, wellness_h"):
        hsri_eval.load_items("hsri", data=tmp_path, subset="wellness_dorm")


def test_tables_behind_links_are_read_once_and_a_csv_that_is_passed_over_is_named(tmp_path, expected, caplog):
    folder = write_release(tmp_path / "release", demo_rows()[:3])
    (folder / "more").symlink_to(write_release(tmp_path / "elsewhere", demo_rows()[3:]))
    (folder / "data" / "loop").symlink_to(folder)
    as_table().to_csv(folder / "copy.csv")
    assert hsri_eval.load_items("hsri", data=folder) == expected
    assert "copy.csv is not read" in caplog.text


def test_a_parquet_transcript_may_end_its_lines_with_carriage_returns(tmp_path, expected):
    rows = [row | {"transcript": row["transcript"].replace("\n", "\r")} for row in demo_rows()]
    assert hsri_eval.load_items("hsri", data=write_release(tmp_path, rows)) == expected


def test_a_missing_column_is_named(tmp_path):
    as_table().drop(columns="transcript").to_csv(tmp_path / "release.csv")
    with pytest.raises(hsri_eval.InputError, match=r"release\.csv, line 1: transcript is missing"):
        hsri_eval.load_items("hsri", data=tmp_path / "release.csv")


def test_symbolic_links_work_and_a_video_takes_precedence_over_frames(tmp_path, demo_data, monkeypatch):
    write_release(tmp_path, demo_rows()[-1:])
    (tmp_path / "D06_s001-001").symlink_to(demo_data / "D06_s001-001")
    watch(monkeypatch)

    def frames_sent():
        return hsri_eval.evaluate("hsri", "fake:", data=tmp_path, tasks="attribute").scores.mean_frames_sent

    assert 10 < frames_sent() < 13
    shutil.copy(demo_data / "videos" / "D01_s001-001.mp4", tmp_path / "D06_s001-001.MP4")
    assert frames_sent() == 15


def test_only_the_tasks_that_are_asked_count_what_they_leave_out(tmp_path):
    first, *others = demo_rows()
    first["Annotations_A"][0] = first["Annotations_A"][0].replace("The robot sounds cheerful about a death.", "")
    data = write_release(tmp_path, [first, *others])

    def left_out(tasks):
        counts = hsri_eval.check_data("hsri", data=data, tasks=tasks, frames=0).left_out
        return {reason.partition(": ")[0]: count for reason, count in counts.items() if ": " in reason}

    assert left_out(None) == {"detection": 12, "rationale": 1}
    assert left_out("detection_error_only") == left_out("detection,error_detection") == {"detection": 12}
    assert left_out("rationale_written") == left_out("rationale,rationale_written") == {"rationale": 1}
    assert left_out("find_errors") == {}


@pytest.mark.parametrize(("tasks", "count"), [("detection", 12), ("error_detection", 12), ("rationale", None)])
def test_short_gaps_are_left_out_only_of_the_tasks_that_ask_about_gaps(tasks, count, demo_data):
    left_out = hsri_eval.check_data("hsri", data=demo_data, tasks=tasks, frames=0).left_out
    assert left_out.get("gaps under a second") == count


def test_check_lists_missing_footage_and_what_is_left_out(cli, tmp_path, demo_data):
    shutil.copytree(demo_data, tmp_path / "data")
    assert cli("check", "hsri", "--data", tmp_path / "data", "--frames", 2).code == 0
    (tmp_path / "data" / "videos" / "D03_s001-001.mp4").unlink()
    done = cli("check", "hsri", "--data", tmp_path / "data", "--frames", 2, "--json")
    found = json.loads(done.out)
    assert done.code == 1
    assert [("D03_s001-001.mp4" in problem, count) for problem, count in found["problems"].items()] == [(True, 26)]
    assert found["left_out"]["gaps under a second"] == 12
