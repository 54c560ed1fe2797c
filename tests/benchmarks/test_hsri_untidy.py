"""The release as its users find it: other spellings, other layouts, damage, and the ways out."""

import json
import shutil
from ast import literal_eval

import pandas as pd
import pytest
from support.fakes import demo_rows, watch, write_release

import hsri_eval


@pytest.fixture
def tidy(demo_data):
    return hsri_eval.load_items("hsri", data=demo_data)


def load(folder, rows, **settings):
    return hsri_eval.load_items("hsri", data=write_release(folder, rows), **settings)


def check(folder, rows, **settings):
    return hsri_eval.check_data("hsri", data=write_release(folder, rows), **{"frames": 0} | settings)


def replaced(old, new):
    return json.loads(json.dumps(demo_rows()).replace(old, new))


def mark(**changes):
    return repr({"timestamp": {"start": 1, "end": 2}, "error": True} | changes)


def test_the_untidy_reference_gives_its_golds_and_says_what_was_done(cli, shared_data):
    folder = shared_data / "hsri-untidy"
    items = hsri_eval.load_items("hsri", data=folder, tasks="attribute")
    expected = json.loads((folder / "expected.json").read_text())["attribute"]["gold"]
    assert {f"{i.group} {i.clip.start:.2f} {i.clip.end:.2f}": list(i.gold) for i in items} == expected
    assert {i.group for i in items if "far_excerpt" in i.meta} >= {"P15_s001-001"}
    assert not any("N/A" in i.options.values() for i in hsri_eval.load_items("hsri", data=folder))
    done = cli("check", "hsri", "--data", folder, "--frames", 1)
    assert done.code == 0
    for said in ("annotations_a[5], start should be a number", "'Speaker 2'", "is taken to be 15", "have no frame"):
        assert said in done.out


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("Social Context & Relationships", "Social Context and Relationships"),
        ("Social Context & Relationships", "Social and Context Relationships"),
        ("Social Context & Relationships", "Social Relationships"),
        ("Social Norms & Routines", "social norms AND  routines"),
        ("Social Norms & Routines", "Recognizing Social Norms including toxicity"),
        ("Knowledge State", "KnowledgeState"),
        ("Annotations_A", "annotations a"),
        ("framerate", "Frame Rate"),
        ("User A", "user a"),
    ],
)
def test_a_name_matches_however_it_is_spelt(tmp_path, tidy, old, new):
    assert replaced(old, new) != demo_rows()
    assert load(tmp_path, replaced(old, new)) == tidy


@pytest.mark.parametrize(("old", "new"), [("Emotions", "Affect"), ("AI Agent", "Jibo"), ("transcript", "talk")])
def test_an_unknown_name_throughout_is_an_error_that_rename_mends(tmp_path, tidy, old, new):
    with pytest.raises(hsri_eval.InputError, match="--rename") as error:
        load(tmp_path, replaced(old, new))
    assert new in str(error.value)
    assert load(tmp_path, replaced(old, new), rename=f"{new}={old}") == tidy


def test_a_corrected_transcript_is_pointed_out_and_used_when_renamed(tmp_path, tidy):
    rows = [row | {"new transcript": row["transcript"], "transcript": "User A: (00:00:01) Hm"} for row in demo_rows()]
    assert "new transcript=transcript" in check(tmp_path, rows).notes[0]
    assert load(tmp_path, rows, rename="new transcript=transcript") == tidy


@pytest.mark.parametrize("rename", ["Jibo", "=User A", "Jibo=Robbie"])
def test_a_rename_that_names_nothing_is_refused(demo_data, rename):
    with pytest.raises(hsri_eval.InputError, match="--rename"):
        hsri_eval.load_items("hsri", data=demo_data, rename=rename)


@pytest.mark.parametrize("listed", [True, False])
@pytest.mark.parametrize(
    ("table", "given"),
    [
        *(("shrec_empathic/data/train.csv", given) for given in ("", "shrec_empathic", "shrec_empathic/data", None)),
        *(("shrec_empathic.csv", given) for given in ("", "shrec_empathic", None)),
        *(("shrec_empathic.reprocessed.csv", given) for given in ("shrec_empathic", None)),
    ],
)
def test_each_layout_gives_its_subset_and_its_frames(tmp_path, demo_data, monkeypatch, table, given, listed):
    folder = tmp_path / "in"
    (folder / "shrec_empathic" / "data").mkdir(parents=True)
    (folder / "shrec_empathic" / "D06_s001-001").symlink_to(demo_data / "D06_s001-001")
    pd.DataFrame(demo_rows()[-1:]).drop(columns=[] if listed else "frame_paths").to_csv(folder / table)
    requests = watch(monkeypatch)
    data = folder / (table if given is None else given)
    run = hsri_eval.evaluate("hsri", "fake:", data=data, tasks="attribute", frames=2, extractor="rules")
    assert {outcome.item.meta["subset"] for outcome in run.outcomes} == {"empathic"}
    assert [len(request.view.pictures) for request in requests] == [2] * 4


@pytest.mark.parametrize(
    ("damaged", "reason"),
    [
        (mark(timestamp={"start": [1, 2], "end": 3}), "with a time that is not a number"),
        (mark(timestamp={"start": 1, "end": None}), "with a missing time"),
        (mark(timestamp=[1, 2]), "that cannot be read"),
        (mark(error="maybe"), "that say neither error nor competence"),
        (mark(attribute={"Wit": True}), "with an unknown attribute"),
        ("{'timestamp': ", "that cannot be read"),
        ("__import__('os').getcwd()", "that cannot be read"),
    ],
)
def test_a_damaged_mark_is_left_out_alone_and_listed_with_its_place(tmp_path, tidy, damaged, reason):
    rows = demo_rows()
    rows[1]["Annotations_A"].insert(0, damaged)
    found = check(tmp_path, rows)
    assert load(tmp_path, rows) == tidy
    assert found.left_out[f"annotations {reason}"] == 1
    assert ["demo.parquet, row 2, annotations_a[0]" in fault.place for fault in found.faults] == [True]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"frame_paths": ["../elsewhere/0001.png"]}, "frame_paths: '../elsewhere/0001.png' leaves"),
        ({"frame_paths": ["/elsewhere/0001.png"]}, "leaves the dataset's folder"),
        ({"ID": "../D02"}, "leaves the dataset's folder"),
        ({"ID": ""}, "id is empty"),
        ({"framerate": -1.0}, "framerate should be above 0"),
    ],
)
def test_a_damaged_recording_is_left_out_and_a_file_of_them_is_an_error(tmp_path, change, message):
    rows = demo_rows()
    rows[1] |= change
    assert {item.group for item in load(tmp_path, rows)} == {f"D0{n}_s001-001" for n in (1, 3, 4, 5, 6)}
    [fault] = check(tmp_path, rows).faults
    assert ("row 2" in fault.place, message in fault.place) == (True, True)
    with pytest.raises(hsri_eval.InputError, match="6 recordings, 4 are damaged"):
        load(tmp_path, [row | change for row in rows[:4]] + rows[4:])


def test_a_broken_line_and_a_repeated_row_cost_only_themselves(tmp_path, tidy):
    rows = demo_rows()
    table = pd.DataFrame([*rows, rows[0]])
    (tmp_path / "a.csv").write_text(table.to_csv(index=False) + "D07,too short\n")
    (tmp_path / "a.jsonl").write_text('{"ID": "D07\n' + table.to_json(orient="records", lines=True))
    for name in ("a.csv", "a.jsonl"):
        assert hsri_eval.load_items("hsri", data=tmp_path / name) == tidy
        faults = hsri_eval.check_data("hsri", data=tmp_path / name, frames=0).faults
        assert [fault.reason for fault in faults] == ["recordings that cannot be read", "rows that repeat another"]
    assert check(tmp_path / "b", [*rows, rows[1] | {"ID": rows[0]["ID"]}]).left_out["recordings that share an ID"] == 2


def test_marks_that_are_mostly_damaged_are_an_error(tmp_path):
    with pytest.raises(hsri_eval.InputError, match=r"start is missing\. Of the file's \d+ annotations"):
        load(tmp_path, replaced("'start'", "'begin'"))


@pytest.mark.parametrize("missing", [None, "0", "NaN", "n/a"])
def test_a_missing_framerate_is_the_one_that_the_others_agree_on(tmp_path, demo_data, missing):
    rows = [row | {"framerate": "15"} for row in demo_rows()]
    rows[-1]["framerate"] = missing
    found = check(tmp_path, rows, footage=demo_data, frames=1)
    assert (found.problems, "missing for 1 of 6 recordings, and is taken to be 15" in found.notes[0]) == ({}, True)
    rows[0]["framerate"] = "30"
    assert check(tmp_path, rows).left_out["recordings with frames and no framerate"] == 1


@pytest.mark.parametrize("placeholder", ["N/A", "n.a.", "None", "-", "not applicable"])
def test_a_placeholder_is_no_rationale(tmp_path, tidy, placeholder):
    rows = demo_rows()
    rows[0]["Annotations_A"] = [repr(literal_eval(m) | {"rationale": placeholder}) for m in rows[0]["Annotations_A"]]
    items = load(tmp_path, rows, tasks="rationale")
    assert {item.group for item in items} == {item.group for item in tidy} - {"D01_s001-001"}


def test_turns_with_a_lost_one_between_them_are_no_exchange(tmp_path, tidy):
    gold = next(item for item in tidy if item.task == "post_condition")
    rows = demo_rows()
    row = next(row for row in rows if row["ID"] == gold.group)
    row["transcript"] = row["transcript"].replace("\nAI Agent:", "\nGuest: (00:00:01) Hi\nAI Agent:")
    assert gold.group not in {item.group for item in load(tmp_path, rows, tasks="post")}


def one_recording(transcript, start, end):
    marks = [mark(timestamp={"start": start, "end": end}, attribute={"Emotions": True})]
    return [{"ID": "P1_a", "transcript": transcript, "Annotations_A": marks, "Annotations_B": marks}]


def test_a_window_excerpt_is_the_words_from_five_seconds_before_to_five_after(tmp_path):
    transcript = (
        "User A:\n(00:00:04) early (00:00:05) one\nAI Agent:\n(00:00:12) two\nUser A:\n(00:00:20) three\n"
        "AI Agent:\n(00:00:35) four (00:00:36) late"
    )
    [item] = load(tmp_path, one_recording(transcript, 10, 30), tasks="attribute", excerpt="window")
    assert item.question.startswith("Transcript:\nUser A: one\nRobot: two\nUser A: three\nRobot: four\n\n")
    assert "far_excerpt" not in item.meta
    for excerpt, shown in (("turns", "Robot: four late"), ("window", "no words at this moment")):
        rows = one_recording(transcript, 42, 50)
        [item] = load(tmp_path, rows, tasks="attribute", excerpt=excerpt)
        assert (shown in item.question, item.meta["far_excerpt"]) == (True, True)
        assert check(tmp_path, rows, tasks="attribute", excerpt=excerpt).caveats == {"far_excerpt": 1}


def test_window_excerpts_keep_the_ids_the_options_and_the_flow_tasks_and_can_be_compared(demo_data, tidy):
    wider = hsri_eval.load_items("hsri", data=demo_data, excerpt="window")
    assert [(i.id, i.options, i.gold) for i in wider] == [(i.id, i.options, i.gold) for i in tidy]
    changed = {new.task for old, new in zip(tidy, wider, strict=True) if old != new}
    assert changed == {item.task for item in tidy} - {"pre_condition", "post_condition"}
    runs = [hsri_eval.evaluate("hsri", "baseline:first", data=demo_data, excerpt=e) for e in ("turns", "window")]
    assert hsri_eval.compare(runs)[0].settings == {"excerpt": ("turns", "window")}


def test_exclusions_are_recordings_participants_or_a_file_and_the_run_needs_no_file(tmp_path, demo_data, caplog):
    (tmp_path / "skip.txt").write_text("# blurred\ncustom/D03\nD77_s001-001\n")
    exclude = ["D01_s001-001", "D02", str(tmp_path / "skip.txt")]
    run = hsri_eval.evaluate("hsri", "baseline:first", data=demo_data, exclude=exclude)
    assert {outcome.item.group[:3] for outcome in run.outcomes} == {"D04", "D05", "D06"}
    assert (run.settings.exclude, "D77_s001-001" in caplog.text) == (("D01_s001-001", "D02", "custom/D03"), True)
    (tmp_path / "skip.txt").unlink()
    assert hsri_eval.evaluate(config=run.path / "run.json", out=run.path).complete
    with pytest.raises(hsri_eval.InputError, match="--exclude D0 is no recording"):
        hsri_eval.load_items("hsri", data=demo_data, exclude="D0")


def test_one_annotators_marks_count_as_agreed(tmp_path):
    rows = [{k: v for k, v in row.items() if k not in ("Annotations_B", "Annotations_C")} for row in demo_rows()]
    for alone in (rows, [row | {"Annotations_B": []} for row in rows]):
        with pytest.raises(hsri_eval.InputError, match="--annotators 1"):
            load(tmp_path, alone)
    run = hsri_eval.evaluate("hsri", "baseline:first", data=write_release(tmp_path, rows), annotators=1)
    assert run.scores.tasks["attribute"].n == sum(len(row["Annotations_A"]) for row in rows)
    assert "second_annotator" not in run.scores.tasks["detection"].baselines


def test_footage_that_lies_elsewhere_is_found_by_subset(tmp_path, demo_data):
    shutil.copytree(demo_data, tmp_path / "pictures" / "shrec_empathic")
    found = check(tmp_path / "tables", demo_rows(), subset="empathic", frames=1)
    assert len(found.problems) > 5
    assert not check(
        tmp_path / "tables", demo_rows(), subset="empathic", frames=1, footage=tmp_path / "pictures"
    ).problems


def test_the_empathic_subset_is_counted_beside_the_published_figures(cli, tmp_path):
    rows = [demo_rows()[0] | {"ID": f"P{number}_a"} for number in range(143)]
    counts = {count.name: count for count in check(tmp_path, rows, subset="empathic", limit=1).published}
    assert (counts["recordings"].ours, counts["recordings"].why) == (143, "")
    assert (counts["agreed pairs"].ours, counts["attribute"].published) == (143 * 4, 1389)
    printed = cli("check", "hsri", "--data", tmp_path, "--subset", "empathic", "--frames", 0).out
    assert ("2,794" in printed, "Theirs holds only errors" in printed) == (True, True)
    assert not check(tmp_path, rows, subset="wellness_home").published
