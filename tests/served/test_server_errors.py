"""Each provider words its errors in its own way, and what an error means must not depend on that."""

import pytest
from support.chat_server import Response, fails, saved_replies, saved_scores, says, steady

import hsri_eval

FLAGGED = {"code": 403, "message": 'mock requires moderation on Acme. Your input was flagged for "violence".'}


def on_the_choice(error):
    body = says("")
    body["choices"][0]["error"] = error
    return body


@pytest.mark.parametrize(
    "response",
    [
        says("") | {"error": {"code": 502, "message": "It broke."}},
        {"error": "It broke."},
        on_the_choice({"code": "server_error", "message": "It broke."}),
        fails(400, "It broke.", "content_filter_error"),
        fails(503, "It broke. The content_filter service is unreachable."),
        fails(403, "It broke. Your account has been flagged."),
    ],
)
def test_an_error_is_a_failure_that_keeps_the_servers_words(ask, server, out, response):
    server.script(response)
    assert (ask(limit=1, retries=0).code, saved_scores(out)["overall"]["n"]) == (1, 0)
    assert "It broke." in saved_replies(out)[0]["error"]


def test_an_error_inside_a_reply_is_retried_and_an_empty_one_is_none(ask, server):
    server.script(says("") | {"error": {"code": 429, "message": "Slow down"}}, says("(A)") | {"error": None})
    assert (ask(limit=1).code, len(server.received)) == (0, 2)


@pytest.mark.parametrize(
    "response",
    [
        Response(403, {"error": FLAGGED}),
        {"error": FLAGGED},
        on_the_choice({"message": "Output blocked by content filtering policy"}),
        fails(400, "Invalid prompt: your prompt was flagged as potentially violating our policy.", "invalid_prompt"),
        fails(400, "Input data may contain inappropriate content.", "data_inspection_failed"),
        fails(400, "Content Exists Risk"),
        fails(400, "A long explanation. " * 40, "content_filter"),
        says(None, finish="sensitive"),
        says("", finish="refusal"),
    ],
)
def test_a_prompt_that_moderation_refuses_is_no_answer(ask, server, out, response):
    server.script(response)
    assert (ask(limit=1).code, len(server.received)) == (0, 1)
    [row] = hsri_eval.load_run(out).rows()
    assert (row["status"], row["reason"]) == ("no_answer", "refusal")


def test_one_forbidden_prompt_fails_alone(ask, server, out):
    server.script(Response(403, "<html>The firewall stopped this request.</html>"), steady)
    assert ask(concurrency=1).code == 1
    counts = saved_scores(out)["overall"]["counts"]
    assert (counts["failed"], counts["answered"]) == (1, 3)


@pytest.mark.parametrize(
    ("response", "remedy"),
    [
        (fails(400, "At most 1 image(s) may be provided in one prompt."), "--limit-mm-per-prompt"),
        (fails(400, "Too many images in request. Max is 1."), "fewer --frames"),
        (fails(500, "this model only supports one image while more than one image requested"), "fewer --frames"),
        (fails(400, "At most 0 image(s) may be provided in one prompt."), "--frames 0"),
        (fails(400, "Model only supports text input; received unsupported content type 'image_url'."), "--frames 0"),
        (fails(400, "Invalid content type. image_url is only supported by certain models."), "--frames 0"),
        (fails(404, "No endpoints found that support image input"), "--frames 0"),
        (fails(400, "At most 0 video(s) may be provided in one prompt."), "takes no --video"),
        (fails(500, "unsupported content[].type"), "takes no --video"),
        (fails(400, "invalid message format"), "takes no --video"),
        (fails(403, "Invalid API key"), "refused the key"),
    ],
)
def test_an_error_that_every_request_would_get_stops_the_run_with_its_remedy(ask, server, response, remedy):
    server.script(response)
    result = ask(concurrency=1)
    assert (result.code, len(server.received)) == (2, 1)
    assert remedy in result.err


def test_too_many_frames_at_a_fixed_rate_fail_only_that_clip(ask, server, out):
    server.script(fails(400, "At most 1 image(s) may be provided in one prompt."), steady)
    assert ask(limit=2, frames=None, sampler="rate", max_side=32, concurrency=1).code == 1
    assert saved_scores(out)["overall"]["n"] == 1


@pytest.mark.parametrize("words", ["CUDA error: device-side assert triggered", "EngineCore encountered an issue."])
def test_a_crashed_server_stops_the_run_and_the_prompt_that_crashed_it_then_goes_last(ask, server, out, words):
    server.respond = lambda request: fails(500, words) if request.text == server.received[0].text else steady(request)
    result = ask(concurrency=1)
    assert (result.code, len(server.received)) == (1, 1)
    assert "Restart the server" in result.err
    ask(concurrency=1)
    assert saved_scores(out)["overall"]["n"] == 3


def test_a_server_that_is_out_of_memory_is_asked_again(ask, server):
    server.script(fails(500, "CUDA error: out of memory"), steady)
    assert ask().code == 0


@pytest.mark.parametrize("status", [400, 403])
def test_refusals_in_unknown_words_stop_the_run_once_twenty_come_in_a_row(ask, server, status):
    server.script(fails(status, "Not today."))
    result = ask(tasks=None, limit=None, concurrency=1)
    assert (result.code, len(server.received)) == (1, 20)
    assert "refuse every request" in result.err and "Not today." in result.err
