"""A key goes to its own server, and nowhere else."""

import pytest
from support.chat_server import Response, fails, says

from hsri_eval.settings.flat import parse, parse_recorded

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


@pytest.mark.parametrize("name", ["api_key_env", "extractor_key_env"])
@pytest.mark.parametrize(
    "key", ["AIzaSyD0123456789abcdefghij", "gsk_Ab12", "deadbeef01", "A1B2C3D4E5F6A7B8C9D0E1F2", "EXPORTED123"]
)
def test_a_key_typed_in_place_of_its_variable_is_neither_printed_nor_saved(ask, out, monkeypatch, name, key):
    monkeypatch.setenv("OTHER_KEY", "EXPORTED123")
    result = ask(**{name: key})
    assert (result.code, out.exists()) == (2, False)
    assert "not the key itself" in result.err and key not in result.out + result.err


def test_any_variable_that_is_set_can_be_named_and_a_dry_run_needs_none_set(ask, monkeypatch):
    monkeypatch.setenv("labKey2", KEY)
    assert ask(api_key_env="labKey2").code == 0
    assert ask(api_key_env="LAB_GPT5_KEY", dry_run=True).code == 0


@pytest.mark.parametrize("name", ["request_args", "model_args", "processor_args"])
@pytest.mark.parametrize(
    "arguments",
    [
        {"extra_headers": {"Authorization": f"Basic {KEY}"}},
        {"http_options": {"headers": {"x-goog-api-key": KEY}}},
        {"data_sources": [{"parameters": {"authentication": {"key": KEY}}}]},
        {"headers": [["X-Gateway", f"Bearer {KEY}"]]},
        {"proxies": {"https": f"http://me:{KEY}@127.0.0.1:1"}},
        {"hub": {"accessToken": KEY}},
    ],
)
def test_a_secret_at_any_depth_of_further_arguments_is_refused(ask, out, name, arguments):
    result = ask(**{name: arguments})
    assert (result.code, out.exists()) == (2, False)
    assert "cannot hold a key" in result.err and KEY not in result.err


def test_arguments_that_only_sound_like_secrets_pass():
    schema = {"properties": {"password": {"type": "string"}}}
    arguments = {"prompt_cache_key": "a", "tokenizer": {"pad_token": "<pad>", "max_tokens": 5}, "schema": schema}
    assert parse({"request_args": arguments}).request_args == arguments


def test_settings_that_were_recorded_with_a_secret_still_open_without_it():
    spec = parse_recorded({"request_args": {"headers": {"Authorization": KEY}}, "api_key_env": "labKey2"})
    assert (spec.request_args, spec.api_key_env) == ({"headers": {"Authorization": "[key]"}}, "labKey2")
