"""Written answers, from the model's reply to the judge's verdict, the score and the bill."""

import json

import pytest
from support.chat_server import says
from support.fakes import write_lines, write_release

import hsri_eval

WRITTEN = {"tasks": "rationale_written", "frames": 0, "extractor": "rules", "report": False}


def case_of(request):
    return json.loads(request.body["messages"][-1]["content"])


def exact(request):
    case = case_of(request)
    is_right = case["answer"] in case["references"]
    return says(json.dumps({"evidence": case["answer"] * is_right, "verdict": "accepted" if is_right else "rejected"}))


def lenient(request):
    return says(json.dumps({"evidence": case_of(request)["answer"], "verdict": "accepted"}))


@pytest.fixture
def written(demo_data, tmp_path):
    """The items, and a replay in which the first six are right and the next three have nothing to judge."""
    items = hsri_eval.load_items("hsri", data=demo_data, tasks="rationale_written")
    texts = [f"<think>secret</think>{item.target[0]}" for item in items[:6]] + ["...", "<think>hm", "<think>a</think>"]
    texts += ["It hummed."] * (len(items) - len(texts))
    rows = [{"id": item.id, "reply": text} for item, text in zip(items, texts, strict=True)]
    return items, f"replay:{write_lines(tmp_path / 'replies.jsonl', rows)}"


@pytest.fixture
def judge(server):
    server.respond = exact
    return {"judge": "openai:judge", "judge_url": server.url}


def test_a_written_task_has_its_twins_events_and_is_asked_only_by_name(demo_data):
    assert not any("written" in item.task for item in hsri_eval.load_items("hsri", data=demo_data))
    for twin in ("rationale", "correction"):
        items = hsri_eval.load_items("hsri", data=demo_data, tasks=[twin, f"{twin}_written"])
        gold = {item.id: item.options[item.gold[0]] for item in items if item.options}
        references = {item.id.removesuffix("_written"): item.target for item in items if not item.options}
        assert {name: texts[0] for name, texts in references.items()} == gold


def test_an_annotator_who_gave_the_other_label_gives_no_reference(tmp_path):
    def marks(*rows):
        return [
            repr(
                {
                    "timestamp": {"start": 20 * at, "end": 20 * at + 5},
                    "error": error,
                    "rationale": text,
                    "attribute": {name: True},
                }
            )
            for at, (error, text, name) in enumerate(rows)
        ]

    names = ["Emotions", "Engagement", "Knowledge State", "Intention", "Conversational Mechanics", "Emotions"]
    first = marks(*((True, f"first {at}", name) for at, name in enumerate(names)))
    second = marks((True, "second 0", names[0]), (False, "second 1", names[1]), (True, "First 2!", names[2]))
    row = {"ID": "P1_a", "transcript": "User A: (00:00:01) Hi", "Annotations_A": first, "Annotations_B": second}
    items = hsri_eval.load_items("hsri", data=write_release(tmp_path, [row | {"framerate": 15}]), **WRITTEN)
    assert [item.target for item in items[:3]] == [["first 0", "second 0"], ["first 1"], ["first 2"]]


def test_the_judge_sees_no_thinking_or_model_and_nothing_where_there_is_no_answer(written, judge, server, demo_data):
    items, model = written
    run = hsri_eval.evaluate("hsri", model, data=demo_data, **WRITTEN, **judge)
    assert (run.complete, run.score, run.scores.overall.counts["no_answer"]) == (True, 6 / 24, 3)
    assert not any(word in request.raw for request in server.received for word in (b"secret", b"replay"))
    assert {case_of(request)["answer"] for request in server.received} == {
        "It hummed.",
        *(item.target[0] for item in items[:6]),
    }


def test_judge_chance_shows_a_lenient_judge_and_score_adds_a_judge_without_losing_one(
    written, judge, server, demo_data
):
    run = hsri_eval.evaluate("hsri", written[1], data=demo_data, **WRITTEN, **judge)
    assert run.scores.overall.metrics["judge_chance"].value < 0.1
    server.respond = lenient
    again = hsri_eval.score(run.path, judge="openai:lenient", judge_url=server.url, report=False)
    assert (again.judge, again.score) == ("openai:lenient", 21 / 24)
    assert again.scores.overall.metrics["judge_chance"].value == 21 / 24
    assert hsri_eval.load_run(run.path).judge == "openai:lenient"
    other = hsri_eval.evaluate("hsri", written[1], data=demo_data, **WRITTEN, **judge)
    with pytest.raises(hsri_eval.InputError, match="judges differ"):
        hsri_eval.compare([again, other])
    server.received.clear()
    assert hsri_eval.score(run.path, **judge, report=False).score == 6 / 24
    assert not server.received


def test_without_a_judge_the_replies_are_saved_and_the_run_says_how_to_score_them(written, judge, cli, demo_data, out):
    flags = ["--data", demo_data, "--tasks", "rationale_written", "--frames", 0, "--model", written[1], "--out", out]
    for shard in ("0/2", "1/2"):
        done = cli("run", "hsri", *flags, "--shard", shard, "--no-report")
        assert done.code == 0
    assert "--judge JUDGE" in done.out + done.err
    assert (hsri_eval.load_run(out).score, hsri_eval.load_run(out).complete) == (None, False)
    assert cli("score", out, "--judge", judge["judge"], "--judge-url", judge["judge_url"], "--no-report").code == 0
    assert hsri_eval.load_run(out).score == 6 / 24


def test_an_invalid_verdict_stays_in_n_and_a_failed_request_is_outside_it(written, judge, server, demo_data, out):
    right = [item.target[0] for item in written[0][:2]]

    def faulty(request):
        answer = next(
            json.loads(m["content"]) for m in request.body["messages"][::-1] if '"references"' in m["content"]
        )
        return {right[0]: says("yes"), right[1]: 400}.get(answer["answer"]) or exact(request)

    server.respond = faulty
    run = hsri_eval.evaluate("hsri", written[1], out, data=demo_data, **WRITTEN, **judge)
    counts = run.scores.overall.counts
    assert (run.scores.overall.n, counts["undecided"], counts["failed"], run.score) == (23, 1, 1, 4 / 23)
    server.respond = exact
    assert hsri_eval.score(out, report=False).score == 5 / 24


def test_a_hosted_judge_is_in_the_cost_and_stops_at_the_budget(ask, server, other_server, out):
    server.respond, other_server.respond = (lambda request: says("It hummed.")), exact
    flags = {"tasks": "rationale_written", "limit": 12, "judge": "openai:gpt-4o", "judge_url": other_server.url}
    other_server.respond = lambda request: (
        exact(request) | {"usage": {"prompt_tokens": 400_000, "completion_tokens": 0}}
    )
    assert ask(**flags, price_in=0, price_out=0, budget=3, concurrency=1).code == 1
    assert 2 <= len(other_server.received) <= 4
    assert hsri_eval.load_run(out).scores.usage["cost"] == len(other_server.received)


def test_a_tables_open_rows_are_asked_only_with_a_judge_and_then_pooled(judge, tmp_path, out):
    rows = [{"id": n, "video": f"v{n}", "question": "Open?", "answer": ["x", "A"][: n + 1]} for n in range(3)]
    rows += [{"id": 3, "video": "v3", "question": "Closed?", "options": ["p", "q"], "answer": "A"}]
    settings = {"data": write_lines(tmp_path / "t.jsonl", rows), "frames": 0, "extractor": "rules", "report": False}
    settings |= {"out": out, "model_version": "1"}

    def model(prompt):
        return "A"

    assert [item.id for item in hsri_eval.evaluate("table", model, **settings).items] == ["3"]
    run = hsri_eval.evaluate("table", model, **settings, **judge)
    assert (run.headline.name, run.score, run.items[1].target) == ("judged_accuracy", 3 / 4, ["x", "A"])


def test_options_that_were_not_found_do_not_turn_letters_into_references(judge, tmp_path):
    rows = [{"video": "v", "question": "Which?", "alternatives": ["p", "q"], "answer": key} for key in "AB"]
    with pytest.raises(hsri_eval.InputError, match="COLUMN=options"):
        hsri_eval.load_items("table", data=write_lines(tmp_path / "t.jsonl", rows), **judge)


def test_mmvu_runs_whole_with_a_judge(shared_data, judge):
    path = shared_data / "tables" / "mmvu-part.json"
    items = hsri_eval.load_items("mmvu", data=path, frames=0, **judge)
    open_rows = [row for row in json.loads(path.read_text()) if row["question_type"] == "open-ended"]
    assert len(items) == 100
    assert {item.id: item.target for item in items if not item.options} == {
        row["id"]: [str(row["answer"]).strip()] for row in open_rows
    }


def test_judge_chance_stands_beside_the_score_in_a_sweep_and_in_a_papers_table(cli, server, judge, demo_data, out):
    server.respond = lenient
    settings = WRITTEN | judge | {"frames": [0, 1], "limit": 8, "max_side": 16}
    hsri_eval.sweep("hsri", lambda prompt, frames: "It hummed.", out, data=demo_data, **settings)
    assert cli("report", out, "--out", out / "table.tex").out.count("judge chance 100.0%") >= 2
    assert (out / "table.tex").read_text().count("chance 100.0") == 2


def test_a_runs_config_has_its_latest_judge(written, judge, server, demo_data, out):
    hsri_eval.evaluate("hsri", written[1], out, data=demo_data, limit=3, **WRITTEN, **judge)
    hsri_eval.score(out, judge="openai:second", judge_url=server.url, report=False)
    assert hsri_eval.evaluate(config=out / "run.json", out=out, limit=4, report=False).judge == "openai:second"


def test_a_run_that_awaits_a_judge_has_no_overall_score(demo_data):
    settings = WRITTEN | {"tasks": "rationale,rationale_written", "limit": 2}
    run = hsri_eval.evaluate("hsri", lambda prompt: "(1)", data=demo_data, **settings)
    assert (run.scores.tasks["rationale"].n, run.score) == (2, None)


def test_a_judge_that_wants_a_key_is_named_with_its_own_flag(written, judge, server, demo_data):
    server.respond = lambda request: 401
    run = hsri_eval.evaluate("hsri", written[1], data=demo_data, **WRITTEN, **judge)
    assert (run.outcomes[0].cause, "--judge-key-env" in run.outcomes[0].reason) == ("judge", True)


@pytest.mark.parametrize("tasks", ["rationale_written", "rationale_written,detection"])
def test_a_judge_whose_every_verdict_is_invalid_is_named_as_the_cause(demo_data, tmp_path, server, judge, cli, tasks):
    server.respond = lambda request: says("Yes")
    out, settings = tmp_path / "run", WRITTEN | judge | {"tasks": tasks, "report": True}
    hsri_eval.evaluate(
        "hsri", lambda prompt: "(A)" if "(A)" in prompt else "It hummed.", out, data=demo_data, **settings
    )
    printed = cli("report", out, "--verbose").out + (out / "report.html").read_text()
    assert "--extractor hf:" not in printed
    assert ("another --judge" in printed) == (tasks == "rationale_written")
