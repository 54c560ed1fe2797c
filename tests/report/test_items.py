import base64
from collections import Counter

import pytest
from support.fakes import watch

import hsri_eval
from hsri_eval.records import Outcome, SavedReply
from hsri_eval.report import browser
from hsri_eval.report.page import write_page
from hsri_eval.report.reasons import REASON_MEANINGS
from postprocess import REASONS, UNDECIDED_REASONS, Answer


@pytest.fixture(scope="module")
def large(trials):
    rare = [("TRUE", "FALSE"), ("FALSE", "I refuse to answer."), *[("TRUE", None)] * 30]
    return trials([("TRUE", "TRUE"), ("FALSE", "FALSE")] * 1100 + rare)


def test_a_large_run_keeps_every_kind_of_outcome_and_says_that_it_is_a_sample(large, read):
    page = read(large.path / "report.html")
    assert Counter((item["outcome"], item["status"]) for item in page.held["items"]) == {
        ("right", "answered"): 1968,
        ("wrong", "answered"): 1,
        ("wrong", "no answer"): 1,
        ("not scored", "failed"): 30,
    }
    assert "holds the text of 2,000 of the 2,232" in page.html and "--items" in page.html


def test_a_small_run_is_held_whole_and_in_order(mixed, read):
    page = read(mixed.path / "report.html")
    assert [item["id"] for item in page.held["items"]] == [f"trial-{number}" for number in range(6)]
    assert 'id="sampled"' not in page.html


def test_a_small_run_is_held_whole_beside_a_large_one(large, mixed, tmp_path, read):
    write_page([large, mixed], tmp_path / "page.html")
    items = read(tmp_path / "page.html").held["items"]
    assert sum(item["run"] for item in items) == 6 and len({item["at"] for item in items}) == 2000
    assert all(("walrus" in item["prompt"]) == item["run"] for item in items)


def test_long_text_cannot_push_the_page_past_its_bound(trials, read):
    pairs = [("TRUE", f"{n} {'é' * 5900}\n\nAnswer: TRUE") for n in range(149)]
    path = trials([*pairs, ("TRUE", None)], text="é" * 9000 + " The end?").path / "report.html"
    page = read(path)
    assert 3_900_000 < path.stat().st_size < 4_200_000
    assert {item["status"] for item in page.held["items"]} == {"answered", "failed"}
    prompt = page.held["items"][0]["prompt"]
    assert "3,009 characters left out" in prompt and prompt.endswith("The end?")


def test_distinct_short_replies_cannot_push_the_index_past_its_bound(trials, read, monkeypatch):
    monkeypatch.setattr("hsri_eval.report.item_index.SHORT_REPLY_BYTES", 500)
    index = read(trials([("TRUE", f"{n}.\n\nAnswer: TRUE") for n in range(100)]).path / "report.html").held["index"]
    replies = [index["entries"][code][1] for code in index["runs"][0]]
    assert all(reply in (None, f"{n}.\n\nAnswer: TRUE") for n, reply in enumerate(replies))
    assert 250 < sum(len(reply or "") for reply in replies) <= 500


def test_runs_that_were_asked_differently_each_show_what_their_model_got(demo_data, tmp_path, monkeypatch, read):
    runs, sent = [], []
    for settings in ({"frames": 0}, {"frames": 1, "system": "Be\n\n\nbrief."}, {"frames": 0, "control": "rotated"}):
        requests = watch(monkeypatch, lambda request: f"({min(request.options)}) {request.id} {len(runs)}")
        runs.append(hsri_eval.evaluate("hsri", "toy:a", data=demo_data, extractor="rules", limit=2, **settings))
        for request in requests:
            texts = {message.role: message.text for message in request.messages}
            reply = f"({min(request.options)}) {request.id} {len(runs) - 1}"
            sent.append((len(runs) - 1, request.id, texts.get("system", ""), texts["user"], reply))
    hsri_eval.write_report([run.path for run in runs], tmp_path / "page.html")
    items = read(tmp_path / "page.html").held["items"]
    shown = [(item["run"], item["id"], item["system"], item["prompt"], "".join(item["reply"])) for item in items]
    assert len(sent) == 48 and sorted(shown) == sorted(sent)


def test_every_reason_that_the_extractor_gives_has_a_meaning():
    assert {*REASONS} <= REASON_MEANINGS["no_answer"].keys()
    assert {*UNDECIDED_REASONS} <= REASON_MEANINGS["undecided"].keys()


@pytest.mark.parametrize(
    ("reply", "evidence", "parts"),
    [
        ("B, not A. Because so.", "B", ["", "B", ", not A. Because so."]),
        ("A? Yes: A.", "A", ["A? Yes: ", "A", "."]),
        ("答えはA", "A", ["答えは", "A", ""]),
        ("Half a pair \ud83d", None, ["Half a pair \ud83d", "", ""]),
    ],
)
def test_evidence_is_marked_at_its_last_place_as_whole_words(reply, evidence, parts, mixed, tmp_path, read):
    run = hsri_eval.load_run(mixed.path)
    answer = Answer(("TRUE",), "answered", "rule", evidence=evidence)
    run.outcomes[0] = Outcome(run.outcomes[0].item, SavedReply(reply), answer)
    write_page([run], tmp_path / "page.html")
    assert read(tmp_path / "page.html").held["items"][0]["reply"] == parts


def test_each_item_has_its_own_clips_sheet_and_times(seen, read):
    held = read(seen.path / "report.html").held
    for outcome, item in zip(seen.outcomes, held["items"], strict=True):
        assert base64.b64decode(held["sheets"][item["sheet"]]) == seen.folder.sheet_path(outcome.item).read_bytes()
        assert "{:.3f}, {:.3f}.".format(*outcome.reply.frames) in item["frames"]
    assert len(held["sheets"]) == len(list(seen.path.glob("frames/*.jpg")))


def test_sheets_past_the_bound_are_left_out_and_named(seen, tmp_path, monkeypatch, read):
    room = 2 * max(path.stat().st_size for path in seen.path.glob("frames/*.jpg"))
    monkeypatch.setattr(browser, "SHEET_BYTES", room)
    write_page([seen], tmp_path / "page.html")
    held = read(tmp_path / "page.html").held
    assert 0 < sum(map(len, held["sheets"])) <= room
    assert all(("no room" in item["frames"]) == (item["sheet"] is None) for item in held["items"])


def test_an_item_says_when_it_had_no_frames_or_only_a_preview(swept, read):
    said = {item["run"]: item["frames"] for item in read(swept.path / "report.html").held["items"]}
    assert "shown no frames" in said[0] and "preview" not in said[1] and "only a preview" in said[2]


def test_an_item_says_when_no_sheet_was_kept(demo_data, tmp_path, read):
    hsri_eval.evaluate("hsri", "baseline:first", tmp_path, data=demo_data, extractor="rules", limit=1)
    assert all("no contact sheet" in item["frames"] for item in read(tmp_path / "report.html").held["items"])


def yes_or_no(question, **settings):
    alike = {"video": "a.mp4", "options": ["Yes", "No"], "answer": "A"}
    rows = [{"id": str(n), "question": f"{question} {n}?", "level": f"L{n % 2}", **alike} for n in range(4)]
    return hsri_eval.evaluate("table", "baseline:first", data=rows, frames=0, report=False, **settings)


def test_an_item_has_a_breakdown_that_only_a_later_run_has(tmp_path, read):
    write_page([yes_or_no("Red"), yes_or_no("Red", group_by="level")], tmp_path / "page.html")
    index = read(tmp_path / "page.html").held["index"]
    assert [dict(index["kinds"][kind])["by-level"] for kind in index["kind"]] == ["L0", "L1", "L0", "L1"]


def test_two_benchmarks_share_no_item_even_with_the_same_ids_and_options(tmp_path, read):
    write_page([yes_or_no("Red", name="colours"), yes_or_no("Round", name="shapes")], tmp_path / "page.html")
    one, other = read(tmp_path / "page.html").held["index"]["runs"]
    assert [(mine >= 0, theirs >= 0) for mine, theirs in zip(one, other, strict=True)] == (
        [(True, False)] * 4 + [(False, True)] * 4
    )
