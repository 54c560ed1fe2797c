"""Tables that ask when something happens, and the two published benchmarks of that kind."""

import csv
import json

import pytest
from support.fakes import write_lines

import hsri_eval

QUICK = {"frames": 0, "extractor": "rules", "report": False}
NAMES = ("iou", "recall_at_50", "recall_at_70")
DESCRIPTION = "name: when\ncolumns: {id: id, video: video, question: question, spans: spans, duration: duration}\n"


def table(folder, rows):
    rows = [{"id": f"q{n}", "video": f"v{n}", "question": "A door opens.", **row} for n, row in enumerate(rows)]
    write_lines(folder / "rows.jsonl", rows)
    return folder / "rows.jsonl"


def replayed(folder, rows, replies, benchmark="table", **settings):
    write_lines(folder / "replies.jsonl", [{"id": f"q{n}", "reply": reply} for n, reply in enumerate(replies)])
    model = f"replay:{folder / 'replies.jsonl'}"
    return hsri_eval.evaluate(benchmark, model, data=table(folder, rows), out=folder / "run", **QUICK | settings)


def figures(run):
    return [run.scores.overall.metrics[name].value for name in NAMES]


@pytest.mark.parametrize(
    ("cell", "spans"),
    [
        *[(cell, [[12, 15]]) for cell in ([12, 15], [[12, 15]], ["0:12", "0:15"], {"start": 12, "end": 15})],
        *[(cell, [[12, 15]]) for cell in ("12-15", " 12 s – 15 s", "12 to 15", "(12,15)", "12, 15", "[12-15]")],
        *[(cell, [[12.5, 75.5]]) for cell in ("12,5-75,5", "00:00:12,500 --> 00:01:15,500", "0:12.5-1:15.5")],
        *[(cell, [[1, 2], [5, 8]]) for cell in ("1-2; 5-8", "1-2,5-8", "1-2, 5-8", ["1-2", "5-8"], "[[1, 2], [5, 8]]")],
        ("[1.0, 2.0], [5.0, 8.0]", [[1, 2], [5, 8]]),
        ("[[1. 2.]\n [5. 8.]]", [[1, 2], [5, 8]]),
        ([95, 101.5], [[95, 101.5]]),
    ],
)
def test_spans_are_read_as_people_save_them(tmp_path, cell, spans):
    [item] = hsri_eval.load_items("table", data=table(tmp_path, [{"spans": cell, "duration": 100}]))
    assert item.target == spans
    assert item.ask.startswith('The video is 100 seconds long. Which parts of the video match the query "A door')


@pytest.mark.parametrize(
    ("cell", "said"),
    [
        *[(cell, "a start and an end") for cell in (12, "12,15", "15-Dec", "2027-12-15", [1, 2, 0.9], [1, None])],
        ("15-12", "cannot run from 15 s to 12 s"),
        ([12000, 15000], "not in frames or milliseconds"),
    ],
)
def test_a_cell_that_is_no_span_is_refused(tmp_path, cell, said):
    with pytest.raises(hsri_eval.InputError, match=said):
        hsri_eval.load_items("table", data=table(tmp_path, [{"spans": cell, "duration": 100}]))


@pytest.mark.parametrize(
    ("spans", "reply", "expected"),
    [
        ([[10, 20], [40, 50]], "40 to 50 seconds", [0.5, 1, 1]),
        ([[10, 20]], "10 to 15 seconds", [0.5, 1, 0]),
        ([[0.1, 1.1]], "0.4 to 1.1 seconds", [0.7, 1, 1]),
        ([[0.1, 0.5]], "0.1 to 0.3 seconds", [0.5, 1, 0]),
        ([[10, 20]], "10 to 18 seconds, 12 to 20 seconds", [1, 1, 1]),
        ([[10, 20]], "50 to 60 seconds, 10 to 20 seconds", [0.5, 0, 0]),
        ([[10, 20]], "20 to 10 seconds, 10 to 20 seconds", [0.5, 0, 0]),
        ([[10, 20]], "10 to 20 seconds, 200 to 230 seconds", [0.25, 1, 1]),
        ([[98, 110]], "101 to 110 seconds", [0, 0, 0]),
        ([[10, 20]], "none", [0, 0, 0]),
        ([[10, 20]], "I cannot tell.", [0, 0, 0]),
    ],
)
def test_iou_is_of_the_unions_and_recall_is_of_the_first_span(tmp_path, spans, reply, expected):
    assert figures(replayed(tmp_path, [{"spans": spans, "duration": 100}], [reply])) == pytest.approx(expected)


@pytest.mark.parametrize(("headline", "score", "whole"), [("iou", 0.7, 0.4), ("recall_at_70", 0.5, 0.0)])
def test_a_description_chooses_the_headline_and_the_baseline_follows_it(tmp_path, headline, score, whole):
    (tmp_path / "when.yaml").write_text(f"{DESCRIPTION}headline: {headline}")
    rows = [{"spans": [0, 6], "duration": 10}, {"spans": [0, 10], "duration": 50}]
    run = replayed(tmp_path, rows, ["0 to 10 seconds", "0 to 8 seconds"], tmp_path / "when.yaml", report=True)
    overall = hsri_eval.load_run(run.path).scores.overall
    assert (overall.headline, overall.score.value) == (headline, pytest.approx(score))
    assert overall.baselines == {"whole_video": pytest.approx(whole)}


def test_runs_are_compared_by_the_headline(tmp_path, cli):
    (tmp_path / "when.yaml").write_text(f"{DESCRIPTION}headline: recall_at_70")
    rows = [{"spans": [0, 10], "duration": 50}] * 4
    for name, reply in (("near", "0 to 8 seconds"), ("far", "0 to 6 seconds")):
        (tmp_path / name).mkdir()
        replayed(tmp_path / name, rows, [reply] * 4, tmp_path / "when.yaml")
    assert "+100.0" in cli("compare", tmp_path / "far/run", tmp_path / "near/run").out  # IoU differs by 20 points.


def test_described_tasks_can_weigh_alike_in_every_metric_and_be_chosen_by_name(tmp_path):
    path = tmp_path / "when.yaml"
    path.write_text(DESCRIPTION.replace("}", ", task: kind}") + "tasks: [b, a]\noverall: mean of tasks")
    rows = [{"spans": [0, 6], "duration": 10, "kind": kind} for kind in "aaab"]
    run = replayed(tmp_path, rows, ["0 to 6 seconds"] * 3 + ["none"], path)
    assert (figures(run), [*run.scores.tasks]) == ([0.5] * 3, ["b (spans)", "a (spans)"])
    assert len(hsri_eval.load_items(path, data=tmp_path / "rows.jsonl", tasks="a")) == 3


def test_there_is_no_baseline_unless_every_length_is_stated(tmp_path):
    run = replayed(tmp_path, [{"spans": [0, 6], "duration": 10}, {"spans": [0, 6]}], ["none"] * 2)
    assert run.scores.overall.baselines == {}


def test_a_row_with_options_stays_multiple_choice_and_one_with_no_span_is_left_out(tmp_path):
    rows = [{"spans": "1-2", "options": ["Yes", "No"], "answer": "B"}, {"spans": "1-2"}, {"spans": []}]
    run = replayed(tmp_path, rows, ["B", "1 to 3 seconds"], report=True)
    scores = {task: (part.n, part.score.value) for task, part in run.scores.tasks.items()}
    assert scores == {"questions": (1, 1), "questions (spans)": (1, 0.5)}


@pytest.mark.parametrize(("benchmark", "row"), [("table", {"spans": ""}), ("qvhighlights", {})])
def test_a_test_split_has_no_score_and_writes_its_predictions(tmp_path, benchmark, row):
    row = row or {"qid": "q0", "vid": "v", "query": "A door opens.", "duration": 150}
    run = replayed(tmp_path, [row], ["4 to 8.5 seconds, 1 to 2 seconds"], benchmark, report=True)
    [saved] = csv.DictReader((run.path / "predictions.csv").read_text(encoding="utf-8-sig").splitlines())
    assert (saved["id"], saved["answer"], run.scores.overall.score.value) == ("q0", "[4.0, 8.5], [1.0, 2.0]", None)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (DESCRIPTION + "headline: accuracy", "its headline is iou"),
        (
            DESCRIPTION.replace("spans: spans", "answer: spans") + "answers: text\nheadline: iou",
            "needs `columns.spans`",
        ),
        (DESCRIPTION.replace("}", ", options: picks}"), "a description for each"),
        (DESCRIPTION + "excerpt_suffix: '['", "not a regular expression"),
    ],
)
def test_a_description_that_contradicts_itself_is_refused(tmp_path, text, said):
    (tmp_path / "when.yaml").write_text(text)
    with pytest.raises(hsri_eval.InputError, match=said):
        hsri_eval.load_items(tmp_path / "when.yaml", data=table(tmp_path, [{"spans": "1-2"}]))


def test_parallel_lists_of_different_lengths_are_never_paired(tmp_path):
    video = {"duration": 9, "timestamps": [[1, 2]], "sentences": ["One.", "Two."]}
    (tmp_path / "test.json").write_text(json.dumps({"V": video}))
    with pytest.raises(hsri_eval.InputError, match="lists of one length"):
        hsri_eval.load_items("charades-sta", data=tmp_path / "test.json")


def test_moment_detr_scores_as_its_authors_say(shared_data):
    folder = shared_data / "spans"
    model = f"replay:{folder}/qvhighlights-moment-detr.jsonl"
    run = hsri_eval.evaluate("qvhighlights", model, data=folder / "qvhighlights-val.jsonl", **QUICK)
    assert [round(100 * value, 2) for value in figures(run)[1:]] == [53.94, 34.84]
    assert (run.scores.overall.n, run.scores.overall.headline) == (1550, "recall_at_50")
    assert all(item.cluster == item.group[:11] for item in run.items)  # A YouTube id has 11 characters.


def test_charades_keeps_every_query_and_the_spans_that_pass_the_duration(shared_data):
    path = shared_data / "spans" / "charades-sta-test.json"
    items = {item.id: item for item in hsri_eval.load_items("charades-sta", data=path)}
    for name, video in json.loads(path.read_text()).items():
        for number, (sentence, span) in enumerate(zip(video["sentences"], video["timestamps"], strict=True)):
            item = items[f"{name}_{number}"]
            assert (item.target, item.footage) == ([span], name) and sentence.strip() in item.ask
    assert (len(items), sum(item.target[0][1] > item.meta["duration"] for item in items.values())) == (3720, 562)
