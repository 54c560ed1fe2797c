"""What a person sees of a run that is under way."""

import json
import subprocess
import sys
import time

import pytest
from support.chat_server import fails, steady


def test_status_shows_each_shard_and_its_failures_by_cause(ask, cli, server, out):
    ask(limit=12, shard="0/3")
    server.script(500, 500, 429, steady)
    ask(limit=12, shard="1/3", retries=0)
    result = cli("status", out, "--json")
    shards = json.loads(result.out)["shards"]
    assert result.code == 1
    assert [shard["state"] for shard in shards] == ["complete", "incomplete", "not started"]
    assert [shard["failed"] for shard in shards] == [{}, {"rate limit": 1, "server": 2}, {}]
    assert [shard["items"] - shard["scored"] for shard in shards[:2]] == [0, 3]
    assert "rate limit 1, server 2" in cli("status", out).out
    ask(limit=12)
    assert cli("status", out).code == 0


@pytest.fixture
def half_done(ask, server, out):
    """A run with two of four replies. Gives a function that rewrites what its process last said."""
    server.script(steady, steady, fails(402))
    ask(concurrency=1)
    [path] = out.glob("attempts/*.json")
    return lambda **said: path.write_text(json.dumps(json.loads(path.read_text()) | said))


def only_shard(cli, out):
    [shard] = json.loads(cli("status", out, "--json").out)["shards"]
    return shard


def test_status_says_why_a_shard_stopped(half_done, cli, out):
    assert only_shard(cli, out)["state"] == "stopped"
    assert "quota is spent" in cli("status", out).out


def test_time_left_is_the_shards_own_estimate_while_it_runs(half_done, cli, out):
    half_done(state="running", started=time.time() - 9000, updated=time.time(), seconds_left=600)
    shard = only_shard(cli, out)
    assert (shard["state"], shard["seconds_left"]) == ("running", 600)
    assert "0:10:00" in cli("status", out).out
    half_done(state="stopped")
    assert only_shard(cli, out)["seconds_left"] is None


def test_a_shard_that_died_without_a_word_is_not_shown_as_running(half_done, cli, out):
    with subprocess.Popen([sys.executable, "-S", "-c", ""]) as ended:
        pass
    half_done(state="running", pid=ended.pid)
    assert only_shard(cli, out)["state"] == "stopped"
    half_done(host="another-node", updated=time.time() - 3600)
    assert only_shard(cli, out)["state"] == "silent"


def test_without_a_terminal_progress_is_a_plain_line_now_and_then(ask, monkeypatch, tmp_path):
    monkeypatch.setattr("hsri_eval.process.progress.SECONDS_BETWEEN_LINES", 3600)
    assert "Asking" not in ask(out=tmp_path / "quiet").err
    monkeypatch.setattr("hsri_eval.process.progress.SECONDS_BETWEEN_LINES", 0)
    printed = ask().err
    assert "Asking: 3 of 4, time left " in printed
    assert not {"\r", "\x1b"} & set(printed)
