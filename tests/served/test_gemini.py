"""`gemini:`, through Google's real SDK and a mock of its API."""

import base64
import io
import json
import sys

import av
import pytest
from support.chat_server import DROP, Response, items_by_text, saved_replies

import hsri_eval

KEY = "AIza-test-0123456789"
USAGE = {"promptTokenCount": 100, "candidatesTokenCount": 3, "thoughtsTokenCount": 40}


def gives(*parts, finish="STOP"):
    candidate = {"content": {"role": "model", "parts": list(parts)}, "finishReason": finish}
    return {"candidates": [candidate], "usageMetadata": USAGE}


def refuses(status, message, *details):
    return Response(status, {"error": {"code": status, "message": message, "details": list(details)}})


@pytest.fixture
def gemini(ask, server, monkeypatch):
    monkeypatch.setenv("MY_KEY", KEY)
    server.script(gives({"text": "Surely (A).", "thought": True}, {"text": "(B)"}))
    flags = {"model": "gemini:mock", "base_url": server.origin, "api_key_env": "MY_KEY", "limit": 1}
    return lambda **changes: ask(**flags | changes)


@pytest.mark.parametrize(
    ("flags", "media_types", "magic"),
    [({"frames": 2}, ["image/jpeg"] * 2, b"JFIF"), ({"frames": None, "video": True}, ["video/mp4"], b"ftyp")],
)
def test_frames_or_video_go_inline_between_the_texts(gemini, server, flags, media_types, magic):
    assert gemini(**flags).code == 0
    [request] = server.received
    first, *media, last = request.body["contents"][0]["parts"]
    assert request.path.endswith("/models/mock:generateContent")
    assert request.headers["x-goog-api-key"] == KEY
    assert "social robot" in first["text"] and "(A)" in last["text"]
    blobs = [part["inlineData"] for part in media]
    assert [blob.get("mimeType") or blob["mime_type"] for blob in blobs] == media_types
    assert all(magic in base64.urlsafe_b64decode(blob["data"])[:16] for blob in blobs)


def test_thoughts_are_paid_for_and_are_not_the_reply(gemini, out):
    gemini()
    [row] = saved_replies(out)
    assert (row["reply"], row["input_tokens"], row["output_tokens"]) == ("(B)", 100, 43)


def test_further_fields_join_the_generation_config(gemini, server):
    gemini(max_new_tokens=9, temperature=0, request_args={"top_k": 5})
    assert server.requests[0]["generationConfig"] == {"temperature": 0, "maxOutputTokens": 9, "topK": 5}


def test_a_field_that_gemini_lacks_is_refused_beforehand(gemini, server):
    assert (gemini(request_args={"top_q": 5}).code, server.received) == (2, [])


@pytest.mark.parametrize(
    ("response", "reason"),
    [
        (gives(finish="SAFETY"), "refusal"),
        ({"promptFeedback": {"blockReason": "PROHIBITED_CONTENT"}}, "refusal"),
        (gives({"text": "Thinking", "thought": True}, finish="MAX_TOKENS"), "cut_off"),
    ],
)
def test_a_filtered_or_cut_reply_is_no_answer(gemini, server, out, response, reason):
    server.script(response)
    assert gemini().code == 0
    [row] = hsri_eval.load_run(out).rows()
    assert (row["status"], row["reason"]) == ("no_answer", reason)


@pytest.mark.parametrize(
    ("response", "cause", "requests"),
    [
        (refuses(503, f"Overloaded, {KEY}"), "server", 3),
        (DROP, "connection", 3),
        (gives(finish="OTHER"), "server", 3),
        (refuses(400, "The input token count exceeds the maximum number of tokens allowed"), "prompt too long", 1),
    ],
)
def test_failures_pass_through_one_layer_of_retries(gemini, server, out, response, cause, requests):
    server.script(response)
    assert (gemini(retries=2).code, len(server.received)) == (1, requests)
    [row] = saved_replies(out)
    assert row["cause"] == cause
    assert KEY not in row["error"]


def test_the_delay_that_google_asks_for_is_kept(gemini, server):
    server.script(refuses(429, "Slow down. " * 80, {"retryDelay": "0.4s"}), gives({"text": "(B)"}))
    assert gemini().code == 0
    assert server.received[1].time - server.received[0].time >= 0.4


@pytest.mark.parametrize(
    ("response", "code", "words"),
    [
        (refuses(400, "API key not valid.", {"reason": "API_KEY_INVALID"}), 2, "refused the key"),
        (refuses(403, "Your API key was reported as leaked."), 2, "refused the key"),
        (refuses(400, "Image input modality is not enabled for models/mock"), 2, "--frames 0"),
        (refuses(404, "models/mock is not found"), 2, "does not know this model"),
        (refuses(429, "Quota exceeded", {"quotaId": "GenerateRequestsPerDayPerProject"}), 1, "quota is spent"),
    ],
)
def test_a_bad_key_an_unknown_model_or_a_spent_quota_stops_the_run(gemini, server, response, code, words):
    server.script(response)
    result = gemini(limit=4, concurrency=1)
    assert (result.code, len(server.received)) == (code, 1)
    assert words in result.err


def test_googles_key_is_not_sent_to_another_address(gemini, server, monkeypatch):
    monkeypatch.setenv("GEMINI_API_KEY", KEY)
    assert gemini(api_key_env=None).code == 0
    assert KEY not in str(server.received)


def test_without_the_sdk_the_extra_is_named(gemini, monkeypatch):
    monkeypatch.setitem(sys.modules, "google.genai", None)
    monkeypatch.delitem(sys.modules, "hsri_eval.models.gemini", raising=False)
    result = gemini()
    assert result.code == 2
    assert ".[gemini]" in result.err


def test_the_rate_of_a_video_goes_on_its_part(gemini, server):
    assert gemini(frames=None, video=True, request_args={"fps": 2.5}).code == 0
    [request] = server.requests
    [part] = [part for part in request["contents"][0]["parts"] if "inlineData" in part]
    assert part["videoMetadata"] == {"fps": 2.5}


@pytest.mark.parametrize(("video", "fps"), [(None, 2), (True, 0), (True, "fast")])
def test_a_rate_that_cannot_apply_is_refused(gemini, server, video, fps):
    result = gemini(frames=None, video=video, request_args={"fps": fps})
    assert (result.code, server.received) == (2, [])
    assert "needs --video, and a number" in result.err


@pytest.mark.parametrize(
    ("name", "flags", "tokens_a_frame"),
    [
        ("gemini-3.5-flash", {"frames": 3}, 1120),
        ("gemini-flash-latest", {"frames": 3}, 1120),
        ("gemini-3.5-flash", {"frames": None, "video": True}, 70),
        ("gemini-3.5-flash", {"frames": None, "video": True, "request_args": {"fps": 2}}, 140),
        ("gemini-2.5-pro", {"frames": 3}, 258),
    ],
)
def test_a_dry_run_counts_a_frame_as_that_generation_does(gemini, out, name, flags, tokens_a_frame):
    [told] = json.loads(gemini(model=f"gemini:{name}", dry_run=True, json=True, **flags).out)
    gemini(**flags)
    [text] = items_by_text(out)
    assert told["input_tokens"] - len(text) // 4 == told["frames"] * tokens_a_frame > 0


def test_a_system_message_goes_as_the_system_instruction(gemini, server):
    assert gemini(system="Be brief.").code == 0
    [body] = server.requests
    assert body["systemInstruction"]["parts"] == [{"text": "Be brief."}]
    assert [turn["role"] for turn in body["contents"]] == ["user"]


@pytest.mark.parametrize(("flags", "most"), [({"max_frames": 3}, 3), ({"clip_tokens": 150}, 2)])
def test_a_thinned_video_is_sent_with_the_rate_that_gives_its_frames(gemini, server, out, flags, most):
    assert gemini(model="gemini:gemini-3.5-flash", frames=None, video=True, fps=8, **flags).code == 0
    [part] = [part for part in server.requests[0]["contents"][0]["parts"] if "inlineData" in part]
    with av.open(io.BytesIO(base64.urlsafe_b64decode(part["inlineData"]["data"]))) as clip:
        seconds, frames = clip.duration / av.time_base, len([*clip.decode(video=0)])
    [reply] = saved_replies(out)
    assert frames == reply["clip_frames"] == most == pytest.approx(part["videoMetadata"]["fps"] * seconds, abs=0.01)
    assert reply["thinned_from"] == pytest.approx(8 * seconds, abs=1)


@pytest.mark.parametrize(
    ("flags", "problem"),
    [
        ({"fps": 30}, "at most 24"),
        ({"fps": 2, "request_args": {"fps": 1}}, "not both"),
        ({"max_frames": 8}, "needs --fps"),
        ({"clip_tokens": 500}, "from Gemini 3 on"),
        ({"fps": 2, "model": "openai:mock"}, "would not keep to --fps"),
        ({"clip_tokens": 500, "model": "openai:mock"}, "would not keep to --clip-tokens"),
    ],
)
def test_what_a_server_would_not_do_with_a_video_is_refused_before_any_request(gemini, server, flags, problem):
    result = gemini(frames=None, video=True, **flags)
    assert (result.code, server.received) == (2, [])
    assert problem in result.err
