"""The stretches of find_errors, and scores that no trick can win."""

import pytest
from support.fakes import replay, watch, write_release

import hsri_eval
from hsri_eval.records import Picture

QUICK = {"tasks": "find_errors", "frames": 0, "extractor": "rules", "report": False}
# Its last words end at 175 s, so with the margin it has three stretches of a minute.
TRANSCRIPT = "AI Agent: (00:00:10) Hello there\nUser A: (00:01:10) Hi\nAI Agent: (00:02:53) one two three four five"


def mark(start, end, error=True, attribute="Emotions", source="verbal"):
    ticks = {"attribute": {attribute: True}, "source": {source: True}}
    return repr({"timestamp": {"start": start, "end": end}, "error": error, **ticks})


FIRST = [mark(10, 20), mark(30, 30.5, attribute="Intention"), mark(40, 45), mark(55, 65), mark(170, 175, error=False)]
SECOND = [mark(11, 21), mark(29, 31, attribute="Intention"), mark(56, 66, source="non-verbal"), mark(90, 100)]


def release(folder, first=FIRST, second=SECOND):
    row = {"ID": "P1_a", "transcript": TRANSCRIPT, "Annotations_A": first, "Annotations_B": second, "framerate": 15}
    return write_release(folder, [row])


@pytest.fixture
def score(tmp_path):
    def call(*replies, **settings):
        items = hsri_eval.load_items("hsri", data=release(tmp_path), tasks="find_errors")
        model = replay(tmp_path / "r.jsonl", {item.id: reply for item, reply in zip(items, replies, strict=True)})
        return hsri_eval.evaluate("hsri", model, data=tmp_path, **QUICK | settings)

    return call


def figures(run):
    return {name: estimate.value for name, estimate in run.scores.tasks["find_errors"].metrics.items()}


def test_errors_are_cut_to_each_stretch_and_widened_and_move_no_edge(tmp_path):
    items = hsri_eval.load_items("hsri", data=release(tmp_path), tasks="find_errors")
    assert [(item.clip.start, item.clip.end) for item in items] == [(0, 60), (60, 120), (120, 180)]
    assert [item.target for item in items] == [[[10, 20], [29.25, 31.25], [55, 60]], [[60, 65]], []]
    moved = hsri_eval.load_items("hsri", data=release(tmp_path, [mark(70, 99)], [mark(70, 99)]), tasks="find_errors")
    assert [(item.clip, item.question) for item in moved] == [(item.clip, item.question) for item in items[:2]]


def test_the_first_annotators_own_marks_score_100(score):
    assert score("10 to 20, 30 to 30.5, 40 to 45, 55 to 60", "60 to 65", "none").score == 1


def test_hits_misses_and_false_alarms_are_pooled(score):
    """10-20 is hit once and repeated once. 40-45 excuses one span and not a second. Two more spans are invalid."""
    run = score("10 to 20; 11 to 19; 40 to 45; 41 to 45; 58 to 50", "90 to 100; 5 to 9", "I cannot help with that.")
    hits, misses, false_alarms = 1, 3, 4
    assert figures(run) == pytest.approx(
        {
            "event_f1": 2 * hits / (2 * hits + misses + false_alarms),
            "event_precision": 1 / 5,
            "event_recall": 1 / 4,
            "false_alarms_a_minute": 4 / 2,
            "recall_emotions": 1 / 3,
            "recall_intention": 0,
            "recall_verbal": 1 / 4,
            "recall_non_verbal": 0,
        }
    )
    assert "1 reversed and 1 outside" in str(run.scores.warnings)


def test_saying_none_or_everything_or_every_second_wins_nothing(score):
    assert score("none", "none", "none").score == 0
    run = score("0 to 60", "60 to 120", "120 to 180")
    assert run.score == 0
    assert score(*("; ".join(f"{t} to {t + 3}" for t in range(at, at + 57)) for at in (0, 60, 120))).score < 0.06
    # The second annotator's 29-31 and 11-21 hit, 56-60 and 60-66 hit, and 90-100 is excused.
    assert run.scores.tasks["find_errors"].baselines == {
        "always_none": 0,
        "whole_stretch": 0,
        "every_robot_turn": 0,
        "second_annotator_(inflated)": 1,
    }


def test_spans_are_matched_so_that_as_many_as_possible_hit(tmp_path):
    data = release(tmp_path, *[[mark(10, 20), mark(18, 28)]] * 2)
    run = hsri_eval.evaluate("hsri", lambda prompt: "12 to 23; 10 to 14", data=data, **QUICK)
    assert run.outcomes[0].counts == (4, 4)


@pytest.mark.parametrize("control", [None, "other-recording"])
def test_frames_and_lines_have_their_seconds_in_the_recording(demo_data, monkeypatch, control):
    requests = watch(monkeypatch, lambda request: "none")
    settings = QUICK | {"frames": 2, "max_side": 16, "limit": 1, "control": control}
    [item] = hsri_eval.evaluate("hsri", "fake:", data=demo_data, **settings).items
    parts, view = requests[0].messages[-1].parts, requests[0].view
    labels = [float(parts[place - 1].split()[1]) for place, part in enumerate(parts) if isinstance(part, Picture)]
    assert labels == pytest.approx([view.window.end / 4, 3 * view.window.end / 4], abs=1)
    assert f"[{item.lines[1].start:g} s] " in parts[-1]


def test_a_template_that_gives_the_frames_no_times_is_refused(demo_data, tmp_path):
    (tmp_path / "t.jinja").write_text("{{ frames }}{{ question }}")
    with pytest.raises(hsri_eval.InputError, match="its frames need theirs"):
        hsri_eval.evaluate(
            "hsri", lambda prompt, frames: "", data=demo_data, tasks="find_errors", prompt=tmp_path / "t.jinja"
        )
