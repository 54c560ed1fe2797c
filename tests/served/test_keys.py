"""A key goes to its own server, and nowhere else."""

import pytest
from support.chat_server import Response, fails, says

KEY = "sk-test-0123456789"
OPEN_REPLY = says("Ouch. My money is on **social error** here. Poor her!")


def keys_seen(server):
    return {request.headers.get("authorization") for request in server.received}


def saw(server, secret):
    assert server.received
    return any(secret in str(request.headers) or secret.encode() in request.raw for request in server.received)


@pytest.fixture(autouse=True)
def _key(monkeypatch):
    monkeypatch.setenv("MY_KEY", KEY)


@pytest.mark.parametrize("status", [400, 401, 500])
def test_a_key_that_the_server_repeats_reaches_no_file_or_log(ask, server, out, status):
    server.respond = lambda request: fails(status, f"You sent {request.headers['authorization']}")
    result = ask(api_key_env="MY_KEY", retries=0)
    written = result.out + result.err + "".join(path.read_text() for path in out.rglob("*.json*"))
    assert keys_seen(server) == {f"Bearer {KEY}"}
    assert "You sent Bearer [key]" in written
    assert KEY not in written


@pytest.mark.parametrize(("value", "words"), [("", "not set"), ("sk-first\nsk-second", "line break")])
def test_a_key_that_cannot_be_sent_is_named_and_not_quoted(ask, server, monkeypatch, value, words):
    monkeypatch.setenv("MY_KEY", value)
    result = ask(api_key_env="MY_KEY")
    assert (result.code, server.received) == (2, [])
    assert "MY_KEY" in result.err and words in result.err
    assert "sk-" not in result.err


def test_a_placeholder_key_does_not_garble_errors(ask, server, monkeypatch):
    monkeypatch.setenv("MY_KEY", "t")
    server.script(fails(429, code="insufficient_quota"))
    assert "quota is spent" in ask(api_key_env="MY_KEY").err


def test_openais_variables_go_to_their_own_address_alone(ask, server, other_server, monkeypatch, tmp_path):
    monkeypatch.setenv("OPENAI_BASE_URL", other_server.url)
    for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{name}", KEY)
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", f"X-Gateway-Key: {KEY}\nauthorization: Bearer {KEY}")
    assert ask().code == ask(base_url=None, out=tmp_path / "home").code == 0
    assert not saw(server, KEY)
    assert keys_seen(other_server) == {f"Bearer {KEY}"}


def test_the_models_key_and_the_extractors_stay_apart(ask, server, other_server, monkeypatch):
    monkeypatch.setenv("JUDGE_KEY", "sk-judge-key")
    server.script(OPEN_REPLY)
    other_server.script(500)
    flags = {"api_key_env": "MY_KEY", "extractor": "openai:judge", "extractor_url": other_server.url, "retries": 0}
    ask(limit=1, **flags)
    ask(limit=1, **flags, extractor_key_env="JUDGE_KEY")
    assert keys_seen(server) == {f"Bearer {KEY}"}
    assert keys_seen(other_server) == {"Bearer none", "Bearer sk-judge-key"}


def test_an_extractor_on_the_models_server_shares_its_key(ask, server):
    server.script(OPEN_REPLY, 500)
    ask(limit=1, api_key_env="MY_KEY", extractor="openai:judge", extractor_url=server.url, retries=0)
    assert [request["model"] for request in server.requests] == ["mock", "judge"]
    assert keys_seen(server) == {f"Bearer {KEY}"}


def test_a_recorded_extractor_key_does_not_follow_score_to_another_address(ask, cli, server, other_server, out):
    server.script(OPEN_REPLY, 500)
    ask(limit=1, api_key_env="MY_KEY", extractor="openai:judge", extractor_url=server.url, retries=0)
    cli("score", out, "--extractor-url", other_server.url, "--retries", 0)
    assert not saw(other_server, KEY)


def test_a_recorded_key_does_not_follow_the_run_to_another_address(ask, cli, other_server, out, tmp_path):
    ask(api_key_env="MY_KEY")
    cli("run", "--config", out / "run.json", "--base-url", other_server.url, "--out", tmp_path / "again")
    assert not saw(other_server, KEY)


@pytest.mark.parametrize("kind", ["openai", "gemini"])
def test_a_key_does_not_follow_a_redirect_to_another_server(ask, server, other_server, kind):
    server.script(Response(307, "", {"Location": f"{other_server.url}/chat/completions"}))
    other_server.script(401)
    assert ask(model=f"{kind}:mock", api_key_env="MY_KEY", limit=1).code == 2
    assert saw(server, KEY)
    assert KEY not in str(other_server.received)
