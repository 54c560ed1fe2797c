"""Caching, tiers, the true cost and the budget, against mocks that bill as the providers do."""

import csv
import json
from collections import Counter

import pytest
from support.billing import CLAUDE_MODEL, GEMINI_MODEL, OPENAI_MODEL, ClaudeMock, GeminiMock, OpenAIMock
from support.chat_server import fails, saved_replies, says
from support.fakes import worldsense_rows, write_lines

import hsri_eval
from benchmarks.generated import write_plain_frames, write_release
from hsri_eval.engine.budget import Share, allowance
from hsri_eval.models.providers import listed_as
from hsri_eval.records import grouped

PROVIDERS = [
    *((f"openai:{OPENAI_MODEL}", OpenAIMock, tier) for tier in ("standard", "flex")),
    *((f"gemini:{GEMINI_MODEL}", GeminiMock, tier) for tier in ("standard", "flex")),
    (f"anthropic:{CLAUDE_MODEL}", ClaudeMock, "standard"),
]


@pytest.fixture
def billed(server, demo_data, out):
    """The settings of a run against a mock, which answers from then on."""

    def serve(mock, model=f"openai:{OPENAI_MODEL}", **changes):
        server.respond = mock
        url = server.url if model.startswith("openai") else server.origin
        settings = {"benchmark": "hsri", "model": model, "base_url": url, "data": demo_data, "out": out}
        return settings | {"extractor": "rules", "sample": 30, "report": False} | changes

    return serve


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    """One recording with the release's proportions and size of frames, as in benchmarks/billing.py."""
    folder = tmp_path_factory.mktemp("release")
    write_release(folder / "release.parquet", 1)
    write_plain_frames(folder, 1)
    return folder / "release.parquet"


@pytest.mark.parametrize(("model", "kind", "tier"), PROVIDERS)
def test_a_clip_is_paid_for_once_and_the_cost_is_the_bill_and_the_forecast(billed, release, model, kind, tier):
    mock = kind(reply="Answer: (A)", delay=0.02)
    settings = billed(mock, model, tier=tier, data=release, sample=None)
    [told] = hsri_eval.dry_run(**settings)
    run = hsri_eval.evaluate(**settings)
    clips = grouped((o for o in run.outcomes if len(o.reply.frames) > 5), lambda outcome: outcome.item.unit).values()
    assert {sum(not outcome.reply.cached_tokens for outcome in clip) for clip in clips} == {1}
    assert run.scores.usage["cost"] == pytest.approx(mock.bill, rel=1e-6)
    assert (told.likely_cost, told.cost > mock.bill) == (pytest.approx(mock.bill, rel=0.03), True)
    assert mock.bill <= 1.1 * mock.least_possible()
    assert ({row["tier"] for row in run.rows()}, len(mock.prompts)) == ({tier}, len(run.items))


@pytest.mark.parametrize(
    ("name", "dollars"),
    [("gemini-3.1-pro-preview", 0.2), ("gemini-3.1-flash-lite", 0.0125), ("gemini-4-argon", 0.1), (GEMINI_MODEL, 0.15)],
)
def test_cached_tokens_on_geminis_flex_tier_are_halved_only_where_the_list_says_so(name, dollars):
    """These are the prices of a million cached tokens in the list's notes on Google's pages."""
    cached = hsri_eval.Reply(input_tokens=1000, cached_tokens=1000, tier="flex")
    assert 1000 * listed_as(f"gemini:{name}", None).cost(cached) == pytest.approx(dollars)


def test_a_clip_with_one_question_writes_no_cache(billed, server):
    usage = hsri_eval.evaluate(**billed(OpenAIMock(), tasks="detection", sample=3)).scores.usage
    assert ("written_tokens" in usage, {b"breakpoint" in request.raw for request in server.received}) == (
        False,
        {False},
    )


def test_another_model_never_gets_the_cache_fields_and_a_server_that_refuses_them_is_asked_without(
    billed, server, tmp_path
):
    hsri_eval.evaluate(**billed(lambda request: says("(A)"), "openai:qwen", sample=5, frames=1))
    assert not any(b"prompt_cache" in request.raw for request in server.received)
    server.received.clear()
    strict = billed(
        lambda request: fails(400, "Extra inputs are not permitted") if b"prompt_cache" in request.raw else says("(A)")
    )
    run = hsri_eval.evaluate(**strict | {"sample": 5, "frames": 1, "concurrency": 1, "out": tmp_path / "strict"})
    assert (run.complete, len(server.received)) == (True, len(run.items) + 1)


def test_after_a_leader_that_fails_another_question_of_its_clip_leads(billed, server):
    mock = OpenAIMock(delay=0.02)
    settings = billed(mock, sample=3, retries=0)
    server.script(500, mock)
    run = hsri_eval.evaluate(**settings)
    assert (run.scores.overall.counts["failed"], sum(bool(o.reply.written_tokens) for o in run.outcomes)) == (1, 1)


@pytest.mark.parametrize(("tier", "is_complete"), [("flex", True), ("standard", False)])
def test_flex_waits_out_more_429s_than_it_has_retries(billed, server, tier, is_complete):
    mock = OpenAIMock()
    settings = billed(mock, sample=1, frames=0, tasks="detection", retries=1, tier=tier)
    server.script(*[fails(429, "Resource unavailable")] * 5, mock)
    assert hsri_eval.evaluate(**settings).complete == is_complete


def test_hidden_thinking_and_a_hosted_extractor_are_in_the_cost(billed, other_server):
    model = OpenAIMock(reply="Well, what a moment.", thinking=300)
    other_server.respond = judge = OpenAIMock(json.dumps({"evidence": "", "answer": "no answer: off_topic"}), 50)
    extractor = {"extractor": f"openai:{OPENAI_MODEL}", "extractor_url": other_server.url}
    run = hsri_eval.evaluate(**billed(model, tasks="rationale", sample=3, frames=0, **extractor))
    usage = run.scores.usage
    assert (len(model.prompts), len(judge.prompts), usage["thinking_tokens"]) == (3, 3, 900)
    assert (usage["cost"], usage["extractor_cost"]) == pytest.approx((model.bill + judge.bill, judge.bill))
    assert run.scores.overall.metrics["cost"].value == pytest.approx(usage["cost"] / 3)


def test_your_own_prices_override_the_list_and_keep_its_discount_for_the_cache(billed):
    mock = OpenAIMock()
    hsri_eval.evaluate(**billed(mock, sample=8))
    again = hsri_eval.evaluate(**billed(mock, sample=8, price_in=4, price_out=20))
    assert again.scores.usage["cost"] == pytest.approx(2 * mock.bill)


def test_a_model_with_no_known_price_has_no_cost_and_takes_no_budget(billed, server):
    settings = billed(OpenAIMock(), "openai:home-made", sample=2, frames=0)
    with pytest.raises(hsri_eval.InputError, match="--budget needs the price"):
        hsri_eval.evaluate(**settings, budget=1)
    assert (server.received, hsri_eval.dry_run(**settings)[0].likely_cost) == ([], None)
    scores = hsri_eval.evaluate(**settings).scores
    assert ("cost" in scores.usage, "cost" in scores.overall.metrics) == (False, False)


@pytest.mark.parametrize("shards", [1, 3])
def test_a_budget_holds_with_requests_in_flight_and_a_larger_one_goes_on(billed, out, shards):
    mock = OpenAIMock(thinking=1000, delay=0.01)
    settings = billed(mock, sample=None, frames=1, concurrency=32)
    for budget in (0.4, 0.4, 0.8):
        for index in range(shards):
            run = hsri_eval.evaluate(**settings, budget=budget, shard=f"{index}/{shards}")
        assert 0.85 * budget < mock.bill <= 1.02 * budget
        assert not run.complete
    assert any("seeded sample" in warning for warning in run.scores.warnings)
    asked, whole = (Counter(o.item.cluster for o in run.outcomes if o.scored or is_any) for is_any in (False, True))
    assert asked.keys() == whole.keys()
    assert (hsri_eval.evaluate(**settings, budget=9).complete, len(saved_replies(out))) == (True, len(mock.prompts))
    assert len({row["id"] for row in saved_replies(out) if "asking" not in row}) == len(run.items)


@pytest.mark.parametrize("limit", [{"budget": 0.004}, {"token_budget": 400}])
def test_a_stopped_run_has_the_reasks_of_what_it_asked_or_says_that_it_is_no_fair_sample(limit, billed, tmp_path):
    mock, data = OpenAIMock(reply="Well, what a moment."), write_lines(tmp_path / "w.jsonl", worldsense_rows(40))
    run = hsri_eval.evaluate(**billed(mock, benchmark="worldsense", data=data, sample=None, reask=True, **limit))
    has_reasks = [outcome.first_reply is not None for outcome in run.outcomes if outcome.reply]
    assert (set(has_reasks), run.complete) == ({"budget" in limit}, False)
    assert ("are a fair estimate" if "budget" in limit else "no fair estimate") in " ".join(run.scores.warnings)


def test_a_run_that_began_with_picked_items_is_not_called_a_fair_sample(billed, tmp_path):
    data = write_lines(tmp_path / "w.jsonl", worldsense_rows(40))
    settings = billed(OpenAIMock(), benchmark="worldsense", data=data, sample=None, token_budget=400)
    picked = [item.id for item in hsri_eval.load_items("worldsense", data=data)[:2]]
    assert hsri_eval.evaluate(**settings, only=picked).complete
    grown = hsri_eval.evaluate(**settings)
    assert not grown.complete and "fair estimate" not in " ".join(grown.scores.warnings)


def test_one_budget_is_for_all_of_a_sweeps_models_and_cells(billed, cli, out, tmp_path):
    mock = OpenAIMock()
    models = [f"openai:{OPENAI_MODEL}", f"openai:{OPENAI_MODEL}-2026-10-01"]
    sweep = hsri_eval.sweep(**billed(mock, sample=None) | {"model": models, "frames": "0,2"}, budget=0.2)
    scored = [run.scores.overall.n for run in sweep.runs]
    assert (0.14 < mock.bill <= 0.2, len(scored), max(scored) - min(scored) <= 7) == (True, 4, True)
    costs = {point.frames: point.cost for point in sweep.points if point.cost}
    assert costs[2] > costs[0]
    assert cli("report", out, "--metrics", "accuracy,cost", "--out", tmp_path / "t.csv").code == 0
    rows = list(csv.DictReader((tmp_path / "t.csv").read_text().splitlines()))
    assert float(rows[1]["overall cost"]) > float(rows[0]["overall cost"]) > 0


def test_what_a_finished_share_leaves_goes_to_the_others():
    shares = [Share(1, 1.0, is_done=True), Share(1, 2.0), Share(2, 0.0)]
    assert [allowance(10, shares, index) for index in range(3)] == pytest.approx([0, 1, 6])


def test_saved_replies_teach_the_dry_run_how_long_the_model_thinks(billed):
    mock = OpenAIMock(thinking=2000)
    settings = billed(mock, sample=None, frames=2)
    hsri_eval.evaluate(**settings, limit=2)
    before, [told] = mock.bill, hsri_eval.dry_run(**settings, limit=8)
    hsri_eval.evaluate(**settings, limit=8)
    assert (told.from_replies, told.likely_cost) == (16, pytest.approx(mock.bill - before, rel=0.05))


def test_a_submissions_dry_run_gives_its_cost(billed):
    settings = billed(OpenAIMock(), frames="0,2", sample=5)
    assert hsri_eval.submit(**settings, dry_run=True).estimates == hsri_eval.dry_run(**settings)


@pytest.mark.parametrize(
    ("name", "given", "sent"), [(GEMINI_MODEL, None, None), (GEMINI_MODEL, 0, 0), ("gemini-2.5-flash", None, 0)]
)
def test_gemini_3_keeps_its_own_temperature_unless_it_is_given_one(billed, server, name, given, sent):
    settings = billed(GeminiMock(), f"gemini:{name}", sample=1, frames=0, temperature=given)
    run = hsri_eval.evaluate(**settings)
    assert {body["generationConfig"].get("temperature") for body in server.requests} == {sent}
    assert (run.record["settings"]["temperature"], run.settings.temperature) == (sent, sent)
    assert hsri_eval.evaluate(config=run.path / "run.json", out=run.path).complete
