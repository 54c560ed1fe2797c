import json

import pytest
from sklearn.metrics import cohen_kappa_score
from support.fakes import demo_rows, write_release

import hsri_eval
from hsri_eval import InputError


def mark(start, end, error, *attributes):
    return repr(
        {
            "timestamp": {"start": start, "end": end},
            "error": error,
            "attribute": dict.fromkeys(attributes, True),
            "source": {"Verbal": True},
        }
    )


def recording(name, first, second):
    """Twenty frames at one a second, which are listed and do not exist."""
    frames = {"framerate": 1.0, "frame_paths": [f"{name}/{number}.png" for number in range(20)]}
    return demo_rows()[0] | {"ID": name, "Annotations_A": first, "Annotations_B": second} | frames


@pytest.fixture
def marked(tmp_path):
    # The first annotator's error at 0 s is near both of the second's first marks, and closer to the competence.
    first = [mark(0, 2, True, "Emotions"), mark(8, 10, True, "Emotions", "Intention"), mark(14, 18, False)]
    second = [mark(0, 2, False, "Emotions"), mark(2, 4, True), mark(8, 11, True, "Intention"), mark(14, 18, False)]
    rows = [recording("P1_a", first, second), recording("P1_b", [mark(0, 12, True)], [])]
    return write_release(tmp_path / "empathic", rows)


def test_recordings_and_marks_are_counted_without_opening_a_frame(marked):
    figures = hsri_eval.describe("hsri", data=marked).recordings.overall
    assert (figures.recordings, figures.participants, figures.marks) == (2, 1, 8)
    assert (figures.hours, figures.measured_from) == (pytest.approx(40 / 3600), {"frames": 2})
    assert (figures.windows.shortest, figures.windows.median, figures.windows.longest) == (2, 2.5, 12)
    assert figures.windows.histogram == {"2 to 5 s": 7, "5 to 10 s": 0, "10 to 20 s": 1}
    assert figures.labels["kind"] == {"error": 5, "competence": 3}
    assert (figures.labels["attribute"]["Emotions"], figures.labels["source"]) == (3, {"verbal": 8, "non-verbal": 0})


def test_kappa_is_scikit_learns_on_marks_that_are_paired_by_time_alone(marked):
    found = hsri_eval.describe("hsri", data=marked).recordings.overall.agreement
    assert (found.recordings, found.seconds, found.pairs, found.unpaired_marks) == (1, 20, 3, 1)
    for agreement, first, second in [
        (found.by_pair["error or competence"], "110", "010"),
        (found.by_pair["Emotions"], "110", "100"),
        (found.by_second["error"], "11000000110000000000", "00110000111000000000"),
        (found.by_second["competence"], "00000000000000111100", "11000000000000111100"),
    ]:
        assert agreement.kappa == pytest.approx(cohen_kappa_score(list(first), list(second)))
    assert found.by_second["error"].observed == 15 / 20
    assert (found.by_pair["verbal"].observed, found.by_pair["verbal"].kappa) == (1, None)


def test_subsets_are_described_apart_and_together(marked, demo_data):
    summary = hsri_eval.describe("hsri", data=[marked, demo_data], subset=["empathic", "demo"]).recordings
    assert {name: part.recordings for name, part in summary.subsets.items()} == {"demo": 6, "empathic": 2}
    assert (summary.overall.participants, summary.overall.measured_from) == (7, {"video": 5, "frames": 3})


def test_only_the_chosen_side_and_annotators_are_described(demo_data):
    figures = hsri_eval.describe("hsri", data=demo_data, split="test", test_share=0.5, annotators=1).recordings.overall
    assert (figures.recordings, figures.agreement) == (3, None)


def test_a_recording_with_no_footage_is_measured_by_its_transcript_and_says_so(tmp_path, cli):
    done = cli("describe", "hsri", "--data", write_release(tmp_path, demo_rows()[:2]))
    assert "the transcript's end, for want of readable footage (2 of the recordings)" in done.out
    assert "2 of 2 recordings have no footage" in done.err


@pytest.fixture
def quiz(tmp_path):
    rows = [f"q{number},v{number // 2},0,{number + 1},Why {number}?,x,y,z,{gold}" for number, gold in enumerate("AABC")]
    (tmp_path / "quiz.csv").write_text("\n".join(["id,video,start,end,question,option0,option1,option2,answer", *rows]))
    return tmp_path / "quiz.csv"


def test_a_table_gets_its_items_clips_and_gold_places_and_files_for_a_paper(quiz, tmp_path, cli):
    found = json.loads(cli("describe", "table", "--data", quiz, "--json", "--out", tmp_path / "out").out)
    overall = found["overall"]
    assert (overall["items"], overall["videos"], overall["gold_places"]) == (4, 2, [2, 1, 1])
    assert found["gold_by_option_count"] == {"3": [2, 1, 1]}
    assert (overall["clips"]["median"], found["recordings"]) == (2.5, None)
    assert "4 & 2 & 1.0 & 2.5 & 4.0 & 50.0 & 25.0 & 25.0" in (tmp_path / "out" / "description.tex").read_text()
    assert {path.name for path in (tmp_path / "out").glob("*.p*")} == {"clips.png", "clips.pdf", "gold.png", "gold.pdf"}


@pytest.fixture
def run_of(quiz, tmp_path):
    def run(name, answers, **settings):
        rows = [json.dumps({"id": f"q{number}", "reply": f"({key})"}) for number, key in enumerate(answers)]
        (tmp_path / f"{name}.jsonl").write_text("\n".join(rows))
        model = f"replay:{tmp_path / name}.jsonl"
        return hsri_eval.evaluate("table", model, data=quiz, extractor="rules", report=False, **settings)

    return run


def test_items_to_check_are_listed_beside_chance_as_files_that_only_takes(quiz, run_of, tmp_path):
    blind = [run_of("one", "ABBA", frames=0), run_of("two", "AABA", frames=0)]
    sighted = [run_of("three", "ABAA"), run_of("four", "ABCC")]
    control = run_of("five", "CCCC", frames=0, control="options-only")
    baseline = hsri_eval.evaluate("table", "baseline:first", data=quiz, frames=0, report=False)
    found = hsri_eval.describe("table", data=quiz, runs=[*blind, *sighted, control, baseline], out=tmp_path).suspects
    assert found.right_without_video.by_chance == pytest.approx(4 / 9)
    assert found.agreed_against_gold.by_chance == pytest.approx(4 * 2 / 9)
    for name, ids in [("right-without-video", ["q0", "q2"]), ("agreed-against-gold", ["q1"])]:
        assert [item.id for item in hsri_eval.load_items("table", data=quiz, only=tmp_path / f"{name}.jsonl")] == ids


def test_chance_allows_for_how_many_options_the_models_chose(demo_data):
    def greedy(prompt):
        return "(A), (B), (C), (D), (E), (F), (G)"

    def also_greedy(prompt):
        return greedy(prompt)

    settings = {"data": demo_data, "tasks": "attribute", "frames": 0, "extractor": "rules", "report": False}
    runs = [hsri_eval.evaluate("hsri", model, **settings) for model in (greedy, also_greedy)]
    found = hsri_eval.describe("hsri", data=demo_data, runs=runs).suspects.right_without_video
    assert (len(found.ids), found.compared, found.by_chance) == (24, 24, 24)


def test_an_item_that_a_model_has_not_scored_is_not_compared(quiz, run_of):
    runs = [run_of("one", "AABC", frames=0), run_of("two", "AABC", frames=0, only=["q1", "q2"])]
    found = hsri_eval.describe("table", data=quiz, runs=runs).suspects
    assert (found.right_without_video.ids, found.right_without_video.compared) == (["q1", "q2"], 2)
    assert found.agreed_against_gold is None


def test_one_model_under_two_labels_is_refused(quiz, run_of):
    runs = [run_of("one", "AABC", frames=0, label=label) for label in ("this", "that")]
    with pytest.raises(InputError, match="at least two distinct models"):
        hsri_eval.describe("table", data=quiz, runs=runs)


def test_runs_of_other_items_are_refused(quiz, run_of):
    runs = [run_of(name, "AABC", frames=0) for name in ("one", "two")]
    quiz.write_text(quiz.read_text().replace("z,C", "z,A"))
    with pytest.raises(InputError, match="its q3 has another question, options or gold"):
        hsri_eval.describe("table", data=quiz, runs=runs)
