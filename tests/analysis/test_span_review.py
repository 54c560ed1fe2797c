"""The audit and the review of replies that give spans of time."""

import pytest
from support.fakes import read_lines, replay, write_lines, write_release

import hsri_eval
from hsri_eval.errors import InputError

REPLIES = ["10-20; 58 to 50; 300 to 310", "Either 70 to 75 or 90 to 95.", "none"]


@pytest.fixture
def run(tmp_path):
    """Three stretches of a minute, with errors at 10 to 20 s and 70 to 75 s."""
    ticks = {"error": True, "attribute": {"Emotions": True}, "source": {"verbal": True}}
    marks = [repr({"timestamp": {"start": start, "end": end}, **ticks}) for start, end in ((10, 20), (70, 75))]
    marks.append(repr({"timestamp": {"start": 170, "end": 175}, **ticks, "error": False}))
    transcript = "AI Agent: (00:00:10) Hello\nAI Agent: (00:02:53) one two three four five"
    row = {"ID": "P1_a", "transcript": transcript, "Annotations_A": marks, "Annotations_B": marks, "framerate": 15}
    settings = {"data": write_release(tmp_path, [row]), "tasks": "find_errors"}
    items = hsri_eval.load_items("hsri", **settings)
    model = replay(tmp_path / "r.jsonl", {item.id: reply for item, reply in zip(items, REPLIES, strict=True)})
    return hsri_eval.evaluate("hsri", model, frames=0, extractor="rules", report=False, **settings)


def review(run, sheet, *cells):
    sheet.unlink(missing_ok=True)
    hsri_eval.export_review(run, sheet)
    cell_of = {f"Reply: {reply}": cell for reply, cell in zip(REPLIES, cells, strict=True)}
    hsri_eval.import_review(
        run, write_lines(sheet, [row | {"chose": cell_of[row["reply"]]} for row in read_lines(sheet)])
    )


def test_the_audit_counts_invalid_spans_by_reason_and_lists_their_replies(cli, run):
    found = hsri_eval.audit(run).tasks["find_errors"]
    assert (found.invalid_spans, found.by_rule, found.undecided) == ({"reversed": 1, "outside": 1}, 2, 1)
    printed = cli("audit", run.path).out
    assert "Invalid spans in find_errors: reversed 1, outside 1." in printed
    assert "Replies with an invalid span (1)" in printed


def test_a_reviewers_spans_are_scored_and_measure_the_extractor(run, tmp_path):
    review(run, tmp_path / "s.jsonl", "10-20.0; 58 to 50, 300 - 310", "70 to 75", "None")
    found = hsri_eval.audit(hsri_eval.load_run(run.path)).review
    assert (found.sampled, found.error_rate.value) == (3, pytest.approx(1 / 3))
    hits, false_alarms = 2, 2
    assert hsri_eval.load_run(run.path, reviewed=True).score == pytest.approx(2 * hits / (2 * hits + false_alarms))


def test_no_answer_is_not_the_answer_none(run, tmp_path):
    review(run, tmp_path / "s.jsonl", "", "no answer", "no answer")
    assert hsri_eval.audit(hsri_eval.load_run(run.path)).review.corrected_ids == [run.outcomes[2].item.id]


def test_a_cell_that_a_spreadsheet_may_have_changed_is_refused(run, tmp_path):
    for cell in ("15-Dec", "Dec-15", "12/15/2027", "2027-12-15", "2015-12", "03-04", 46371, "1:12:00 AM", "12,5-14"):
        with pytest.raises(InputError, match="into a date"):
            review(run, tmp_path / "s.jsonl", cell, "", "")
