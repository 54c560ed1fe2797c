"""People's verdicts on written answers: the sheet, and which of its verdicts may correct a score."""

import json
import shutil

import pytest
from support.chat_server import ChatServer, says
from support.fakes import read_lines, write_lines
from support.pages import read_held

import hsri_eval
from hsri_eval.errors import InputError
from hsri_eval.scorers.written import WRITTEN


class Riddles(hsri_eval.Benchmark):
    tasks = (hsri_eval.Task("short", scorer=WRITTEN), hsri_eval.Task("long", scorer=WRITTEN))

    def load(self):
        items = [
            hsri_eval.Item(id=str(n), task="long" if n % 4 else "short", group="all", question="Why?", target=["<b>"])
            for n in range(130)
        ]
        return hsri_eval.Dataset(items)


class Riddler(hsri_eval.Model):
    def reply(self, request):
        return hsri_eval.Reply("" if int(request.id) < 10 else f"<think>Hm.</think>Because {request.id}")


def judge(request):
    """It accepts everything, but quotes words that the answers 10 to 19 do not have."""
    asked = next(message["content"] for message in request.body["messages"][::-1] if '"answer"' in message["content"])
    answer = json.loads(asked)["answer"]
    return says(json.dumps({"evidence": "other" if int(answer.split()[1]) < 20 else answer, "verdict": "accepted"}))


@pytest.fixture(scope="module")
def judged(tmp_path_factory):
    with ChatServer(judge) as server:
        out = tmp_path_factory.mktemp("judged") / "run"
        return hsri_eval.evaluate(Riddles, Riddler, out, judge="openai:kind", judge_url=server.url).path


@pytest.fixture
def run(judged, tmp_path):
    return hsri_eval.load_run(shutil.copytree(judged, tmp_path / "run"))


def sheet_of(run, **flags):
    path = run.path.parent / f"sheet-{len([*run.path.parent.iterdir()])}.jsonl"
    hsri_eval.export_review(run, path, **flags)
    return read_lines(path)


def hand_in(run, rows, verdicts, reviewer="ann"):
    filled = [row | {"right": verdict} for row, verdict in zip(rows, verdicts, strict=True)]
    hsri_eval.import_review(run, write_lines(run.path.parent / "filled.jsonl", filled), reviewer=reviewer)
    return run.scores.overall.metrics["corrected_accuracy"]


def test_the_sheet_has_the_judged_answers_without_thinking_verdict_or_model(run):
    rows = sheet_of(run)
    assert sorted(int(row["id"].split()[1]) for row in rows) == [*range(10, 130)]
    assert [*rows[0]] == ["id", "question", "references", "answer", "right", "drawn", "check"]
    assert {(row["question"], row["references"], row["answer"][:8], row["right"]) for row in rows} == {
        ("Why?", "1. <b>", "Because ", "")
    }


def test_too_few_verdicts_give_no_figure_and_the_next_sheet_has_the_rest(run):
    rows = sheet_of(run, sample=100)
    estimate = hand_in(run, rows, ["yes"] * 60 + [""] * 40)
    assert estimate.value is None and "40 more answers" in estimate.note
    assert hsri_eval.audit(run).judge["overall"].agreement is None
    assert sheet_of(run, sample=40) == rows[60:]
    assert hand_in(run, rows[60:], ["yes"] * 40).value == pytest.approx(120 / 130)
    assert run.scores.tasks["long"].metrics["corrected_accuracy"].value is None


def test_a_skipped_row_is_not_made_up_for_by_later_rows(run):
    rows = sheet_of(run)
    estimate = hand_in(run, rows[::-1], [*["yes"] * 119, ""])
    assert estimate.value is None and "1 more answer," in estimate.note
    assert sheet_of(run) == rows[:1]


def test_verdicts_on_doubtful_answers_stay_out_of_the_sample(run):
    rows, doubtful = sheet_of(run), sheet_of(run, doubtful=True)
    assert sorted(row["id"] for row in doubtful) == [f"item {n}" for n in range(10, 20)]
    before = hand_in(run, rows[:100], ["yes"] * 100)
    outside = [row for row in doubtful if row["id"] in {row["id"] for row in rows[101:]}]
    assert hand_in(run, outside, ["no"] * len(outside)) == before
    assert hsri_eval.audit(run).judge["overall"].unused == len(outside) > 0


def test_verdicts_are_read_as_people_type_them_and_a_tie_is_a_half(run):
    rows = sheet_of(run)
    yes, no = [" Yes.", "Y", "TRUE", True, 1.0, "✔️"], ["no", "N", False, 0, "0,0", "Wrong!"]
    assert hand_in(run, rows, yes * 15 + no * 5).value == pytest.approx(90 / 130)
    assert hand_in(run, rows[:10], ["no"] * 10, "bo").value == pytest.approx(85 / 130)
    assert run.with_review() is run and hsri_eval.audit(run).review is None


@pytest.mark.parametrize("verdict", ["x", "maybe", "yes?", "0.5", "not right"])
def test_an_unclear_verdict_is_refused_with_its_line(run, verdict):
    with pytest.raises(InputError, match=r"line 2, right: .* should be yes or no"):
        hand_in(run, sheet_of(run, sample=2), ["yes", verdict])
    assert not run.by_people


def test_the_methods_say_whether_people_corrected_the_judge(run, tmp_path):
    def methods(name):
        hsri_eval.write_report(run.path, tmp_path / f"{name}.md", methods=tmp_path / f"{name}-methods.md")
        return " ".join((tmp_path / f"{name}-methods.md").read_text().split())

    assert "not corrected for the judge" in methods("before")
    hand_in(run, sheet_of(run, sample=104), ["yes"] * 104)
    assert "People reviewed a random 104 of the judged answers" in methods("after")


def test_the_page_holds_references_answer_verdict_and_quote_as_text(run):
    page = (run.path / "report.html").read_text()
    held = read_held(page)
    [item] = [item for item in held["items"] if item["id"] == "25"]
    assert item["judged"] == [["<b>", "Because 25", "accepted", "Because 25"]]
