"""A reply that cannot be read is followed up, and what stays unread is shown as a range."""

import csv
import json

import pytest
from support.chat_server import items_by_text, saved_replies, saved_scores, says
from support.fakes import gold_reply, replay, stand_in, worldsense_rows, write_lines

import hsri_eval
from hsri_eval.analysis.ranking import ranking
from postprocess import Answer

VAGUE = "Well, that was quite a moment."


def follow_ups(server):
    return [body for body in server.requests if len(body["messages"]) == 3]


@pytest.fixture
def shy(server, out):
    """It names its answer only when it is asked again."""

    def respond(request):
        if len(request.body["messages"]) == 1:
            return says(VAGUE)
        [item] = [item for item in items_by_text(out).values() if request.text.endswith(item["prompt"]["text"])]
        return says(", ".join(item["gold"]))

    server.respond = respond
    return respond


def test_a_model_that_names_its_answer_only_when_asked_again_scores_all_right(ask, cli, server, shy, out):
    done = ask(tasks="detection,attribute,rationale,multi_attribute", limit=2, frames=2)
    scores = saved_scores(out)
    assert (done.code, scores["overall"]["metrics"]["accuracy"]["value"], scores["overall"]["by_follow_up"]) == (
        0,
        1,
        8,
    )
    assert (len(server.requests), len(saved_replies(out)), scores["usage"]["input_tokens"]) == (16, 16, 1600)
    for body in follow_ups(server):
        assert body["messages"][1] == {"role": "assistant", "content": VAGUE}
        assert not any(word in json.dumps(body) for word in ("image_url", "These frames"))
    run = hsri_eval.load_run(out)
    assert {(row["reply"], row["method"], bool(row["follow_up_reply"])) for row in run.rows()} == {
        (VAGUE, "follow-up", True)
    }
    assert hsri_eval.audit(run).tasks["detection"].answered_by == {"follow-up": 2}
    assert "follow-up" in cli("audit", out).out


@pytest.mark.parametrize(
    "first", [says(""), says("I cannot answer that."), says("Is it (A) or is it (B), I", "length"), says("(A)")]
)
def test_none_is_sent_after_a_reply_that_is_empty_refused_cut_off_or_read(ask, server, first):
    server.script(first)
    assert (ask().code, follow_ups(server)) == (0, [])


@pytest.mark.parametrize(
    ("second", "status"),
    [
        ("None.", "no_answer"),
        ("Answer: NONE\n\nIt rambled.", "no_answer"),
        (VAGUE, "undecided"),
        ("A or B", "undecided"),
    ],
)
def test_a_follow_up_is_asked_once_and_need_not_choose(ask, server, out, second, status):
    server.respond = lambda request: says(VAGUE if len(request.body["messages"]) == 1 else second)
    assert (ask().code, ask().code, len(server.requests)) == (0, 0, 8)
    assert saved_scores(out)["overall"]["counts"][status] == 4


def test_turning_it_on_later_asks_only_what_is_missing_and_off_again_asks_nothing(ask, server, shy, out):
    accuracies = []
    for flags in ({"no_follow_up": True}, {}, {"no_follow_up": True}):
        assert ask(**flags).code == 0
        accuracies.append((saved_scores(out)["overall"]["metrics"]["accuracy"]["value"], len(server.requests)))
    assert accuracies == [(0, 4), (1, 8), (0, 8)]


def test_a_failed_follow_up_leaves_the_run_incomplete_until_it_is_asked(ask, cli, server, shy, out):
    server.respond = lambda request: says(VAGUE) if len(request.body["messages"]) == 1 else 500
    assert (ask(retries=0).code, cli("score", out).code, cli("status", out).code) == (1, 1, 1)
    assert saved_scores(out)["overall"]["n"] == 0
    server.respond = shy
    assert (ask().code, len(server.requests), cli("status", out).code) == (0, 12, 0)


def test_a_run_that_stops_before_its_follow_ups_is_not_complete(ask, server, shy, out):
    assert (ask(token_budget=400).code, saved_scores(out)["overall"]["counts"]["pending"]) == (1, 4)
    assert (ask().code, len(server.requests)) == (0, 8)


def test_a_local_model_makes_room_for_the_llm_and_is_asked_only_what_that_leaves(demo_data, monkeypatch):
    events = []

    class Local(hsri_eval.Model):
        def load(self):
            events.append("load")

        def close(self):
            events.append("close")

        def reply(self, request):
            events.append("follow-up" if request.turns else "ask")
            return hsri_eval.Reply("(A)" if request.turns else VAGUE)

    def read(*arguments):
        events.append("llm")
        return Answer(("2",), "answered", "llm") if events.count("llm") == 1 else Answer((), "undecided", "llm")

    stand_in(monkeypatch, Local)
    monkeypatch.setattr("postprocess.llm.ask_llm", read)
    run = hsri_eval.evaluate("hsri", "fake:", data=demo_data, tasks="rationale", limit=2, frames=0)
    assert events[:9] == ["load", "ask", "ask", "close", "llm", "llm", "load", "follow-up", "close"]
    assert run.complete


def test_worldsense_and_a_replay_are_never_followed_up(ask, server, out, shy, demo_data, tmp_path):
    assert ask().code == 0
    [journal] = out.glob("replies/*.jsonl")
    assert ask(model=f"replay:{journal}", base_url=None, out=tmp_path / "replayed").code == 0
    assert saved_scores(tmp_path / "replayed")["overall"]["counts"]["undecided"] == 4
    server.received.clear()
    server.script(says(VAGUE))
    data = write_lines(tmp_path / "w.jsonl", worldsense_rows(1))
    assert (ask("worldsense", data=data, out=tmp_path / "world").code, follow_ups(server)) == (0, [])


@pytest.fixture
def scored(demo_data, tmp_path):
    """A run of 20 items, of which so many are right and so many undecided."""
    settings = {"data": demo_data, "tasks": "detection", "limit": 20, "extractor": "rules"}
    items = hsri_eval.load_items("hsri", **settings)

    def make(right, undecided):
        texts = [*map(gold_reply, items[:right]), *[VAGUE] * undecided, *["I cannot answer that."] * 20]
        name = f"r{right}u{undecided}"
        model = replay(tmp_path / f"{name}.jsonl", dict(zip((item.id for item in items), texts, strict=False)))
        return hsri_eval.evaluate("hsri", model, tmp_path / name, **settings)

    return make


def test_many_undecided_replies_make_a_range_everywhere_and_it_is_never_bold(scored, cli, tmp_path):
    exact, ranged = scored(8, 0), scored(10, 4)
    assert "50.0 to 70.0" in cli("score", ranged.path).out
    assert "50.0 to 70.0" in (ranged.path / "report.html").read_text()
    for name in ("t.md", "t.tex", "t.csv"):
        cli("report", exact.path, ranged.path, "--out", tmp_path / name)
    markdown, latex = ((tmp_path / name).read_text() for name in ("t.md", "t.tex"))
    assert ("| 50.0 to 70.0 |" in markdown, "**40.0" in markdown) == (True, False)
    assert ("50.0 to 70.0" in latex, "textbf" in latex) == (True, False)
    rows = list(csv.DictReader((tmp_path / "t.csv").read_text().splitlines()))
    assert [row["detection accuracy at most"] for row in rows] == ["", "70.0"]


def test_a_range_is_ranked_only_where_it_cannot_change_the_order(scored):
    runs = [scored(18, 0), scored(12, 2), scored(6, 4), scored(8, 0)]
    ranks = {standing.run: standing.rank for standing in ranking(runs)}
    assert [ranks[run] for run in runs] == [1, 2, None, 3]


def test_a_difference_that_undecided_replies_could_undo_is_not_significant(scored):
    [contrast] = hsri_eval.compare([scored(0, 20), scored(19, 0)])[0].contrasts
    assert (contrast.difference.value, contrast.difference.at_most) == pytest.approx((-0.05, 0.95))
    assert contrast.p == 1
