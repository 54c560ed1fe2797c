import pandas as pd
import pytest
from support.fakes import gold_reply, hellaswag_rows, replay, write_lines

import hsri_eval


@pytest.fixture
def data(tmp_path):
    return write_lines(tmp_path / "val.jsonl", hellaswag_rows(4))


def test_missing_ids_leave_the_run_incomplete_until_the_file_has_them(cli, data, tmp_path):
    file = tmp_path / "replies.jsonl"
    command = ["run", "hellaswag", "--data", data, "--out", tmp_path / "run", "--model", f"replay:{file}"]
    replay(file, {"0": "A", "1": "B", "99": "C"})
    done = cli(*command)
    assert done.code == 1
    assert "lacks ids that the run needs: 2" in done.out
    assert "unknown to the data: 1, such as 99" in done.out
    assert hsri_eval.load_run(tmp_path / "run").scores.overall.n == 2
    replay(file, {"0": "A", "1": "B", "2": "C", "3": "A"})
    assert cli(*command).code == 0
    assert hsri_eval.load_run(tmp_path / "run").accuracy == 0.75
    replay(file, {"0": "D", "1": "B", "2": "C", "3": "A"})
    assert "holds another reply to 0" in cli(*command).err


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([{"id": 0, "reply": "A"}, {"id": "0", "reply": "B"}], "line 2: the id 0 repeats with another reply"),
        ([{"id": 0, "reply": None}], "line 1: reply is missing or null"),
        ([{"Key": -2.767410834172432e17, "resp": "1"}], "saved as a rounded number"),
    ],
)
def test_an_ambiguous_replay_file_is_refused(data, tmp_path, rows, message):
    with pytest.raises(hsri_eval.InputError, match=message):
        hsri_eval.evaluate("hellaswag", f"replay:{write_lines(tmp_path / 'replies.jsonl', rows)}", data=data)


def test_a_repeat_with_the_same_reply_is_reported(data, tmp_path):
    rows = [{"id": number, "reply": "A"} for number in (0, 1, 2, 3, 3)]
    run = hsri_eval.evaluate("hellaswag", f"replay:{write_lines(tmp_path / 'replies.jsonl', rows)}", data=data)
    assert run.complete
    assert "repeat with the same reply: 1, such as 3" in run.scores.warnings[0]


def test_replaying_the_gold_scores_one_on_every_task(demo_data, tmp_path):
    replies = {item.id: gold_reply(item) for item in hsri_eval.load_items("hsri", data=demo_data)}
    run = hsri_eval.evaluate("hsri", replay(tmp_path / "gold.jsonl", replies), data=demo_data, extractor="rules")
    for section in run.scores.tasks.values():
        assert (section.metrics["accuracy"].value, section.metrics["raw_containment"].value) == (1, 1)


@pytest.mark.parametrize(("name", "chosen"), [("first", {("A",)}), ("longest", {("B",)}), ("all", {()})])
def test_baselines_choose_as_their_names_say(data, name, chosen):
    run = hsri_eval.evaluate("hellaswag", f"baseline:{name}", data=data, extractor="rules")
    assert {outcome.chosen for outcome in run.outcomes} == chosen


def replayed(data, path, first_row):
    rows = [{"id": 0} | first_row, *({"id": number, "reply": "A"} for number in (1, 2, 3))]
    if path.suffix == ".csv":
        pd.DataFrame(rows).to_csv(path, index=False)
    else:
        write_lines(path, rows)
    return hsri_eval.evaluate("hellaswag", f"replay:{path}", data=data, extractor="rules")


@pytest.mark.parametrize(
    ("name", "row", "words"),
    [
        ("r.jsonl", {"reply": "", "finish": "error"}, "its finish is error"),
        ("r.jsonl", {"reply": "A", "finish_reason": "abort"}, "its finish_reason is abort"),
        ("r.jsonl", {"reply": float("nan")}, "its reply is NaN"),
        ("r.jsonl", {"reply": None, "error": "HTTP 502"}, "HTTP 502"),
        ("r.csv", {"reply": "nan"}, "its reply is NaN"),
        ("r.csv", {"reply": "A", "error": True}, "True"),
    ],
)
def test_a_row_that_records_a_failure_is_a_failure_and_says_why(data, tmp_path, name, row, words):
    run = replayed(data, tmp_path / name, row)
    assert (run.complete, run.scores.overall.n, run.outcomes[0].status) == (False, 3, "failed")
    assert words in run.outcomes[0].reason


@pytest.mark.parametrize("name", ["r.jsonl", "r.csv"])
@pytest.mark.parametrize("nothing", [False, 0, "None", {}])
def test_a_row_that_says_it_has_no_error_is_scored(data, tmp_path, name, nothing):
    run = replayed(data, tmp_path / name, {"reply": "A", "error": nothing, "follow_up": nothing})
    assert (run.complete, run.accuracy) == (True, 0.25)


def test_an_empty_cell_may_be_a_failed_request_and_so_is_undecided(data, tmp_path):
    run = replayed(data, tmp_path / "r.csv", {"reply": ""})
    assert (run.complete, run.outcomes[0].status) == (True, "undecided")
    assert run.scores.overall.metrics["accuracy"].at_most == 0.25
