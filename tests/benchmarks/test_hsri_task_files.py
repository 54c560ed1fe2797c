import json
import os
import pickle

import pytest
from support.fakes import watch

import hsri_eval

EXCERPT = "User A:  My dog is ill.\nAI Agent:  Great!"


def entry(start=1.0, **changes):
    fields = {"video_id": "D06_s001-001", "timestamp": {"start": start, "end": 9.0}, "error": True}
    fields |= {"attribute": {"Emotions": True}, "transcription": EXCERPT, "transcript": EXCERPT}
    return fields | {"rationale": "It is cheerful.", "other_reason_list": list("abcde")} | changes


def write(folder, task, entries):
    (path := folder / f"shrec_empathic_{task}.pickle").write_bytes(pickle.dumps(entries))
    return path


def words(text):
    return " ".join(text.split(":", 1)[-1].split())


def test_every_entry_is_asked_with_its_own_gold_and_wrong_options(shared_data):
    folder = shared_data / "authors-files"
    fields = {
        "rationale": ("rationale", "other_reason_list"),
        "correction": ("correction", "other_recovery_list"),
        "pre": ("transcript_user", "other_transcript_user_list"),
        "post": ("transcript_agent", "other_transcript_agent_list"),
    }
    for path in folder.glob("*.pickle"):
        task, entries = path.stem.removeprefix("shrec_empathic_"), pickle.loads(path.read_bytes())
        items = hsri_eval.load_items("hsri", task_files=folder, tasks=task)
        if task in fields:
            gold, others = fields[task]
            asked = [(i.group, i.options[i.gold[0]], sorted(i.options.values())) for i in items]
            expected = [(e["video_id"], words(e[gold]), sorted(map(words, [e[gold], *e[others][:4]]))) for e in entries]
        else:
            asked, expected = [(i.group, "".join(i.gold)) for i in items], []
            for e in entries:
                ticks = "".join(
                    key for key, tick in zip("ABCDEFG", e.get("attribute", {}).values(), strict=False) if tick
                )
                three_way = {False: "A", True: "B", None: "C"}[e["error"]]
                multi = str(len(ticks) > 1).upper()
                expected.append(
                    (e["video_id"], ticks if task == "attribute" else multi if "subj" in task else three_way)
                )
        assert sorted(asked) == sorted(expected)


def test_the_authors_sampler_sends_the_frames_that_their_rule_picks(shared_data, tmp_path, monkeypatch):
    folder = shared_data / "authors-files"
    for frames in (shared_data / "hsri-layout").glob("P*"):
        (tmp_path / frames.name).symlink_to(frames)
    watch(monkeypatch)
    settings = {"task_files": folder, "data": folder, "footage": tmp_path, "exclude": "P01_s001-001"}
    run = hsri_eval.evaluate("hsri", "fake:", sampler="authors", extractor="rules", max_side=16, **settings)
    sent = {
        (o.item.group, o.item.clip.start, o.item.clip.end): [
            f"{o.item.group}/{round(t * 15):04}.png" for t in o.reply.frames
        ]
        for o in run.outcomes
    }
    listed = json.loads((folder / "frames.json").read_text())
    expected = {(w["video_id"], w["start"], w["end"]): w["frames"] for w in listed if w["video_id"] != "P01_s001-001"}
    assert sent == expected
    assert (run.complete, run.scores.overall.caveats["no_frames"]) == (True, 2)
    assert run.scores.tasks["detection"].metrics["accuracy"].ci95


def test_the_order_of_options_comes_from_the_seed(tmp_path):
    write(tmp_path, "rationale", [entry(start / 10) for start in range(40)])
    first, again, other = (hsri_eval.load_items("hsri", task_files=tmp_path, seed=seed) for seed in (0, 0, 1))
    assert (first == again, first == other) == (True, False)
    assert {item.gold[0] for item in first} == set("12345")
    assert first[0].question.startswith("Transcript:\nUser A: My dog is ill.\nRobot: Great!\n\n")


def test_their_faults_are_counted_and_only_what_cannot_be_scored_is_left_out(tmp_path, demo_data, monkeypatch):
    faulty = [
        entry(),
        entry(),
        entry(2, other_reason_list=["it is cheerful", *"bcd"]),
        entry(12),
        entry(3, rationale=""),
    ]
    write(tmp_path, "rationale", faulty)
    for task in ("attribute", "attribute_agreed_multiple_subj"):
        write(tmp_path, task, [entry(), entry(2), entry(3, attribute={"Emotions": False})])
    watch(monkeypatch)
    run = hsri_eval.evaluate("hsri", "fake:", task_files=tmp_path, footage=demo_data, frames=1, extractor="rules")
    assert {task: own.n for task, own in run.scores.tasks.items()} == {
        "attribute": 2,
        "multi_attribute": 3,
        "rationale": 4,
    }
    assert run.record["data"]["left_out"] == {"entries whose gold has no attribute": 1, "entries with no gold": 1}
    names = ("repeated", "gold_among_wrong_options", "no_attribute", "no_window", "no_frames")
    assert run.scores.overall.caveats == dict.fromkeys(names, 1)
    assert "1 of 9 items repeat an earlier entry of their task file." in run.scores.warnings


def test_a_pickle_that_would_run_code_is_refused(tmp_path):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    with pytest.raises(hsri_eval.InputError, match="only plain data is read"):
        hsri_eval.load_items("hsri", task_files=write(tmp_path, "detection", [MakesAFolder()]))
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("content", [b"", b"not a pickle", pickle.dumps({"a": 1}), pickle.dumps([1, 2])])
def test_a_file_that_is_not_theirs_is_named(tmp_path, content):
    (tmp_path / "x_detection.pickle").write_bytes(content)
    with pytest.raises(hsri_eval.InputError, match=r"x_detection\.pickle"):
        hsri_eval.load_items("hsri", task_files=tmp_path)
