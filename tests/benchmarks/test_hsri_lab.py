"""A lab's own folder: videos, transcripts, and marks in a sheet or in ELAN files."""

import csv
import json
import shutil
from pathlib import Path

import openpyxl
import pytest
from pympi import Eaf
from support.fakes import replay

import hsri_eval

EXAMPLE = Path(__file__).parents[2] / "data" / "lab"
WHO = ["Jibo=AI Agent", "Participant=User A"]
EXTRA_TASKS = ["rationale_written", "correction_written", "find_errors"]
HEADER = "recording;annotator;start;end;error;attribute;rationale;correction"
SAID = [(0, "User A", "My dog died."), (4, "Robot", "Fun fact: cats purr."), (70, "User A", "Bye.")]


@pytest.fixture
def lab(tmp_path):
    return Path(shutil.copytree(EXAMPLE, tmp_path / "lab"))


def load(folder, **settings):
    return hsri_eval.load_items("hsri", data=folder, **{"rename": WHO} | settings)


def example_rows():
    return list(csv.DictReader((EXAMPLE / "annotations.csv").read_text().splitlines()))


def subtitles(cues, line="{}: {}"):
    def clock(seconds):
        return f"00:{seconds // 60:02}:{seconds % 60:02}.000"

    return "".join(f"1\n{clock(at)} --> {clock(at + 2)}\n{line.format(who, text)}\n\n" for at, who, text in cues)


def small(folder, *marks, transcript=None, name="a.srt"):
    (folder / name).write_text(transcript or subtitles(SAID))
    (folder / "annotations.csv").write_text("\n".join([HEADER, *(marks or ["a;Ann;5;9;yes;Emotions;;"])]), "utf-8")
    return folder


def events(folder, rename=(), **settings):
    return load(folder, annotators=1, tasks="attribute", rename=list(rename), **settings)


def lines(item):
    return [line.text for line in item.lines]


def test_the_example_has_the_events_of_the_demo_that_shares_its_script(demo_data):
    def facts(folder, **settings):
        items = hsri_eval.load_items("hsri", data=folder, tasks="attribute", **settings)
        return [(i.clip, i.gold, i.question, i.meta["sources"], i.meta["kind"]) for i in items]

    assert facts(EXAMPLE, rename=WHO) == facts(demo_data)


def test_the_example_runs_the_eight_tasks_and_has_items_for_the_others():
    run = hsri_eval.evaluate("hsri", "baseline:first", data=EXAMPLE, rename=WHO, limit=1)
    assert len({row["task"] for row in run.rows()}) == 8
    assert {item.task for item in load(EXAMPLE, tasks=EXTRA_TASKS)} == set(EXTRA_TASKS)


def test_the_participant_column_sets_clusters_splits_and_exclusions():
    assert {i.group for i in load(EXAMPLE) if i.cluster == "custom/P1"} == {"session1", "session6"}
    assert {i.group for i in load(EXAMPLE, exclude=["P1"])} == {f"session{n}" for n in (2, 3, 4, 5)}
    train, test = ({i.cluster for i in load(EXAMPLE, split=side)} for side in ("train", "test"))
    assert sorted([*train, *test]) == [f"custom/P{n}" for n in range(1, 6)]


def test_a_recording_with_two_participants_is_refused(lab):
    sheet = lab / "annotations.csv"
    sheet.write_text(sheet.read_text().replace(",P1\n", ",P9\n", 1))
    with pytest.raises(hsri_eval.InputError, match="gives session1 to P9, and another row to P1"):
        load(lab)


def test_a_sorted_workbook_gives_the_same_items(lab):
    rows, book = example_rows(), openpyxl.Workbook()
    for row in [["Coder" if name == "annotator" else name for name in rows[0]], *(r.values() for r in rows[::-1])]:
        book.active.append(list(row))
    book.save(lab / "annotations.xlsx")
    with pytest.raises(hsri_eval.InputError, match=r"both annotations\.csv and annotations\.xlsx"):
        load(lab)
    assert load(lab / "annotations.xlsx", rename=[*WHO, "Coder=annotator"]) == load(EXAMPLE)


@pytest.mark.parametrize("start", ["65.5", "65,5", "65,500", "1:05.5", "00:01:05,500", "65.5 s"])
def test_times_flags_and_attributes_are_read_as_typed(tmp_path, start):
    (item,) = events(small(tmp_path, f"a.mp4;Ann;{start};70;Y;emotions, Social Context & Relationships;;"))
    assert (item.clip.start, item.gold, item.meta["kind"]) == (65.5, ("A", "F"), "error")


@pytest.mark.parametrize(
    ("mark", "message"),
    [
        ("a;Ann;01:05:00;01:09:00;yes;Emotions;;", "takes 1:05 for hours"),
        ("a;Ann;soon;9;yes;Emotions;;", "line 2, start should be seconds or a clock time"),
        ("a;Ann;5;9;yes;Humour;;", "unknown name 'Humour'"),
        ("a;;5;9;yes;Emotions;;", "annotator is empty"),
        ("b;Ann;5;9;yes;Emotions;;", "b has no transcript"),
    ],
)
def test_marks_that_would_be_misread_are_refused(tmp_path, mark, message):
    with pytest.raises(hsri_eval.InputError, match=message):
        events(small(tmp_path, mark))


def test_an_annotator_in_two_spellings_does_not_agree_with_herself(tmp_path):
    with pytest.raises(hsri_eval.InputError, match="No recording has marks by two annotators"):
        load(small(tmp_path, "a;Zo\u00eb;5;9;yes;Emotions;;", "a;zoe\u0308 ;6;9;yes;Emotions;;"))


@pytest.mark.parametrize("line", ["{}: {}", "[{}]: {}", "[{}] {}", "<v {}>{}</v>", "- {}:\n{}"])
def test_speakers_are_read_from_subtitles_and_their_cues_join_into_turns(tmp_path, line):
    said = [(0, "User A", "My dog"), (2, "User A", "died."), *SAID[1:]]
    (item,) = events(small(tmp_path, transcript="WEBVTT\n\n" + subtitles(said, line), name="a.vtt"))
    assert lines(item) == ["User A: My dog died.", "Robot: Fun fact: cats purr."]


def test_a_diarizers_speakers_are_never_guessed_and_can_differ_by_recording(tmp_path):
    for name, numbers in (("a", "010"), ("b", "101")):
        segments = [
            {"start": at, "end": at + 2, "text": f" {text}", "speaker": f"SPEAKER_0{number}"}
            for (at, _, text), number in zip(SAID, numbers, strict=True)
        ]
        marks = [f"{recording};Ann;5;9;yes;Emotions;;" for recording in "ab"]
        small(tmp_path, *marks, transcript=json.dumps({"segments": segments}), name=f"{name}.json")
    with pytest.raises(hsri_eval.InputError, match=r"SPEAKER_00 \('My dog died.'\).*a/NAME=AI Agent"):
        events(tmp_path)
    who = ["SPEAKER_00=User A", "SPEAKER_01=AI Agent", "b/SPEAKER_00=AI Agent", "b/SPEAKER_01=User A"]
    assert [*map(lines, events(tmp_path, who))] == [["User A: My dog died.", "Robot: Fun fact: cats purr."]] * 2


def test_without_speakers_the_other_tasks_run_and_a_notice_names_the_two_that_cannot(lab, cli):
    (lab / "session2.srt").write_text(subtitles(SAID, "{1}"))
    items = [item for item in load(lab) if item.group == "session2"]
    assert {i.task for i in load(EXAMPLE)} - {i.task for i in items} == {"pre_condition", "post_condition"}
    assert "Speaker: Fun fact: cats purr." in lines(items[0])
    done = cli("check", "hsri", "--data", lab, "--rename", WHO[0], "--rename", WHO[1], "--frames", 0)
    assert "No speakers are named in session2.srt. pre_condition and post_condition need" in " ".join(done.out.split())
    model = replay(lab / "replies.jsonl", {item.id: "none" for item in load(lab, tasks="find_errors")})
    run = hsri_eval.evaluate("hsri", model, data=lab, rename=WHO, tasks="find_errors", frames=0)
    assert run.scores.tasks["find_errors"].baselines.keys() & {"whole_stretch", "every_robot_turn"} == {"whole_stretch"}


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [("a.eaf", "Emotions", "Engagement"), ("a.srt", "dog", "cat"), ("participants.csv", "P1", "P2")],
)
def test_every_file_that_was_read_binds_the_run(tmp_path, name, old, new):
    lab = elan(tmp_path)
    (lab / "participants.csv").write_text("recording,participant\na,P1\n")
    settings = {"data": lab, "tasks": "attribute", "frames": 0}
    hsri_eval.evaluate("hsri", "baseline:first", tmp_path / "run", **settings)
    (lab / name).write_text((lab / name).read_text().replace(old, new))
    with pytest.raises(hsri_eval.InputError, match="the data has changed"):
        hsri_eval.evaluate("hsri", "baseline:first", tmp_path / "run", **settings)


def test_a_release_keeps_its_items_beside_a_labs_files(demo_data, tmp_path):
    folder = small(Path(shutil.copytree(demo_data, tmp_path / "demo")))
    assert load(folder, rename=[]) == load(demo_data, rename=[])


def elan(folder, tier="{field}@{annotator}", annotators=("Ann", "Bob"), name="a.eaf"):
    """Two marks each, with a dependent tier of attributes and an independent one of sources. The offset is 2 s."""
    (folder / "a.srt").write_text(subtitles(SAID))
    file = Eaf()
    file.add_linked_file("file:///C:/study/a.wav", mimetype="audio/x-wav", time_origin=900)
    file.add_linked_file("file:///C:/study/a.mp4", mimetype="video/mp4", time_origin=2000)
    file.add_linguistic_type("label", "Symbolic_Association", timealignable=False)
    for annotator, about in zip(annotators, ("Emotions", "Intention"), strict=False):
        error, attribute, source = (tier.format(field=f, annotator=annotator) for f in ("error", "attribute", "source"))
        file.add_tier(error, "default-lt")
        file.add_tier(attribute, "label", parent=error)
        file.add_tier(source, "default-lt")
        for start, value in ((3000, "yes"), (30000, "no")):
            file.add_annotation(error, start, start + 4000, value)
            file.add_ref_annotation(attribute, error, start + 1, about)
        file.add_annotation(source, 2900, 7200, "Non-verbal")
    file.to_file(folder / name)
    return folder


def assert_has_the_elan_marks(folder, rename=()):
    items = load(folder, tasks="attribute", rename=list(rename))
    assert [(i.clip.start, i.clip.end, i.meta["kind"], i.gold, i.meta["sources"]) for i in items] == [
        (5, 9, "error", ("A", "E"), ["non-verbal"]),
        (32, 36, "competence", ("A", "E"), []),
    ]


@pytest.mark.parametrize("tier", ["{field}@{annotator}", "{annotator}_{field}", "Social {field} ({annotator})"])
def test_elan_tiers_are_joined_into_marks_at_the_videos_times(tmp_path, tier):
    assert_has_the_elan_marks(elan(tmp_path, tier))


def test_each_annotator_can_keep_an_elan_file(tmp_path):
    elan(tmp_path, "{field}", ["Ann"], "a_Ann.eaf")
    (tmp_path / "a_Bob.eaf").write_text((tmp_path / "a_Ann.eaf").read_text().replace("Emotions", "Intention"))
    assert_has_the_elan_marks(tmp_path)


def test_tiers_with_other_names_are_listed_and_can_be_renamed(tmp_path):
    path = elan(tmp_path) / "a.eaf"
    path.write_text(path.read_text().replace("error@Ann", "Tier 1").replace("error@Bob", "Fehler Bob"))
    with pytest.raises(hsri_eval.InputError, match=r"has no tier such as error@Ann.*Tier 1"):
        load(tmp_path)
    assert_has_the_elan_marks(tmp_path, ["Tier 1=error@Ann", "Fehler=error"])


def test_a_copy_of_an_elan_file_and_a_damaged_one_are_refused(tmp_path):
    shutil.copy(elan(tmp_path) / "a.eaf", tmp_path / "a copy.eaf")
    with pytest.raises(hsri_eval.InputError, match="both have marks by ann"):
        load(tmp_path)
    (tmp_path / "a copy.eaf").write_text("<ANNOTATION_DOCUMENT>")
    with pytest.raises(hsri_eval.InputError, match=r"a copy\.eaf cannot be read as an ELAN file"):
        load(tmp_path)


def test_a_mark_long_after_the_last_word_is_left_out_and_counted(tmp_path):
    marks = [f"a;Ann;{start};{start + 3};yes;Emotions;;" for start in (5, 20, 40, 80, 500)]
    folder = small(tmp_path, *marks)
    assert [item.clip.start for item in events(folder)] == [5, 20, 40, 80]
    described = hsri_eval.describe("hsri", data=folder, annotators=1, tasks="attribute")
    assert described.left_out["annotations that start long after the last word"] == 1


def test_an_annotator_who_is_not_used_is_named(tmp_path):
    folder = small(tmp_path, *(f"a;{who};5;9;yes;Emotions;;" for who in ("Bob", "Anne", "Ann")))
    notices = hsri_eval.describe("hsri", data=folder, tasks="attribute").notices
    assert any("a uses Ann and Anne and not Bob" in notice for notice in notices)


def test_a_kind_of_label_that_nobody_coded_has_no_share_and_no_agreement(tmp_path):
    folder = small(tmp_path, *(f"a;{who};5;9;yes;Emotions;;" for who in ("Ann", "Bob")))
    figures = hsri_eval.describe("hsri", data=folder, tasks="attribute").recordings.overall
    assert list(figures.labels) == ["kind", "attribute"]
    assert "Emotions" in figures.agreement.by_pair and "verbal" not in figures.agreement.by_pair


SLOW_TALK = """1
00:00:01,000 --> 00:00:04,000
User A: Hello.

2
00:00:05,000 --> 00:00:08,000
Robot: Hi.

3
00:00:10,000 --> 00:00:13,000
User A: My dog died.

4
00:00:14,000 --> 00:00:25,000
Robot: Hooray.
"""


def test_a_turn_lasts_as_long_as_its_subtitle_says(tmp_path):
    folder = small(tmp_path, "a;Ann;14;25;yes;Emotions;;", transcript=SLOW_TALK)
    run = hsri_eval.evaluate("hsri", lambda prompt: "none", data=folder, annotators=1, tasks="find_errors")
    [item] = run.items
    assert (item.clip.end, [(line.start, line.end) for line in item.lines]) == (
        30,
        [(1, 4), (5, 8), (10, 13), (14, 25)],
    )
    # Of the robot's two turns, one is the error and the other is a false alarm.
    assert run.scores.tasks["find_errors"].baselines["every_robot_turn"] == pytest.approx(2 / 3)


def test_a_mark_that_starts_with_a_subtitle_shows_that_exchange(tmp_path):
    [item] = events(small(tmp_path, "a;Ann;10;25;yes;Emotions;;", transcript=SLOW_TALK))
    assert lines(item) == ["User A: My dog died.", "Robot: Hooray."]
