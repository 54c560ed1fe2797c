"""The mocks answer as Ollama 0.24 and `transformers serve` did: with 200, whatever they left out."""

import pytest
from support.chat_server import fails, saved_replies, says


@pytest.fixture
def ollama(server):
    def serve(capabilities, context, projector=None):
        about = {"capabilities": capabilities, "projector_info": projector}
        server.pages["/api/ps"] = {"models": [{"name": "mock:latest", "context_length": context}]}
        chat = says("(A)") | {"system_fingerprint": "fp_ollama"}
        server.respond = lambda request: about if request.path == "/api/show" else chat

    return serve


def test_a_text_model_is_never_run_blind(ask, ollama, out):
    ollama(["completion"], 4096)
    result = ask(frames=1)
    assert (result.code, saved_replies(out)) == (2, [])
    assert "takes no pictures" in result.err
    assert ask(frames=0).code == 0


@pytest.mark.parametrize(("frames", "context", "code"), [(0, 100, 1), (0, 107, 0), (2, 140, 1), (2, 150, 0)])
def test_a_prompt_that_may_have_been_cut_fails_its_item(ask, ollama, out, frames, context, code):
    ollama(["completion", "vision"], context)
    assert ask(frames=frames).code == code
    assert {reply.get("cause") for reply in saved_replies(out)} == {"prompt too long" if code else None}


def test_an_ollama_whose_own_api_is_hidden_is_warned_of_once(ask, ollama, server):
    ollama(["completion"], 10)
    server.pages.clear()
    result = ask()
    assert (result.code, result.err.count("does not say whether")) == (0, 1)


def test_llama_cpps_refusal_of_pictures_stops_the_run_although_it_is_a_500(ask, server):
    server.script(fails(500, "image input is not supported - hint: you may need to provide the mmproj"))
    assert (ask(frames=1, concurrency=1).code, len(server.received)) == (2, 1)


def counting(name, tokens_a_frame):
    def respond(request):
        tokens = len(request.text) // 4 + tokens_a_frame * request.raw.count(b"data:image")
        return says("(A)") | {"model": name, "usage": {"prompt_tokens": tokens, "completion_tokens": 1}}

    return respond


@pytest.mark.parametrize(("tokens_a_frame", "code", "requests"), [(0, 2, 2), (64, 0, 5)])
def test_transformers_serve_is_asked_once_whether_the_pictures_count(ask, server, tokens_a_frame, code, requests):
    server.respond = counting("mock@main", tokens_a_frame)
    assert (ask(frames=1, concurrency=1).code, len(server.received)) == (code, requests)


@pytest.mark.parametrize(("tokens_a_frame", "warned"), [(0, True), (64, False)])
def test_any_other_server_that_counts_no_tokens_for_frames_is_warned_of(ask, server, tokens_a_frame, warned):
    server.respond = counting("mock", tokens_a_frame)
    assert ("too few input tokens" in ask(frames=4).out) == warned


@pytest.mark.parametrize(
    ("has_projector", "context", "code"), [(True, 2048, 2), (True, 3100, 1), (True, 8192, 0), (False, 2048, 0)]
)
def test_frames_that_ollama_drops_by_its_flat_count_are_never_scored(ask, ollama, out, has_projector, context, code):
    """Four frames count as 3,072 tokens, although the reply counts 100 in all."""
    ollama(["completion", "vision"], context, {"clip.has_vision_encoder": True} if has_projector else None)
    result = ask(frames=4)
    assert result.code == code
    assert sum("reply" in row for row in saved_replies(out)) == (0 if code else 4)
    assert ("OLLAMA_CONTEXT_LENGTH" in result.out + result.err) == bool(code)
