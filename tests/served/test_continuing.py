"""Damage, a full disk and changed settings: what the same command does next."""

import errno
import os
import threading

import pytest
from support.chat_server import saved_replies, saved_scores, steady

import hsri_eval


@pytest.mark.parametrize(("folder", "asked_again"), [("replies", 1), ("answers", 0)])
def test_a_torn_last_line_is_done_again_and_nothing_else(ask, server, out, folder, asked_again):
    ask()
    before = saved_scores(out)
    [path] = (out / folder).rglob("*.jsonl")
    path.write_bytes(path.read_bytes()[:-30])
    assert not hsri_eval.load_run(out).complete
    assert (ask().code, len(server.received)) == (0, 4 + asked_again)
    assert saved_scores(out) == before


def test_damage_before_the_last_line_is_reported(ask, out):
    ask()
    [path] = out.glob("replies/*.jsonl")
    path.write_bytes(path.read_bytes()[5:])
    result = ask()
    assert result.code == 2
    assert f"{path.name}, line 1" in result.err


def test_a_full_disk_stops_the_spending_and_the_same_command_continues(ask, server, out, monkeypatch, tmp_path):
    write, full = os.write, threading.Event()

    def write_until_full(file, data):
        if full.is_set():
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        if len(server.received) == 3:
            full.set()
            data = data[:20]
        return write(file, data)

    with monkeypatch.context() as patch:
        patch.setattr(os, "write", write_until_full)
        result = ask(limit=8, concurrency=1)
    assert (result.code, len(server.received), len(saved_replies(out))) == (1, 3, 2)
    assert "Make room" in result.err
    assert (ask(limit=8).code, len(server.received)) == (0, 9)
    ask(limit=8, out=tmp_path / "undisturbed")
    assert saved_scores(out) == saved_scores(tmp_path / "undisturbed")


@pytest.mark.parametrize(
    "change", [{"model": "openai:other"}, {"frames": 1}, {"cot": True}, {"request_args": {"top_k": 1}}, {"seed": 1}]
)
def test_a_change_that_could_alter_a_reply_is_refused(ask, server, change):
    ask()
    result = ask(**change)
    assert (result.code, len(server.received)) == (2, 4)
    assert f"--{next(iter(change)).replace('_', '-')} was" in result.err


def test_a_change_of_pace_or_address_is_the_same_run(ask, other_server):
    ask()
    result = ask(concurrency=2, batch_size=1, rate_limit=9, timeout=9, retries=1, base_url=other_server.url)
    assert (result.code, other_server.received) == (0, [])


def test_cancelling_keeps_the_reply_in_flight_and_asks_no_more(server, demo_data, out):
    cancel = threading.Event()
    server.script(steady, lambda request: cancel.set() or steady(request))
    flags = {"data": demo_data, "frames": 0, "base_url": server.url, "extractor": "rules", "concurrency": 1}
    run = hsri_eval.evaluate("hsri", "openai:mock", out, cancel=cancel, **flags)
    assert (run.complete, run.scores.overall.n, len(server.received)) == (False, 2, 2)


def test_a_name_that_comes_to_stand_for_other_weights_stops_the_run(ask, server, out, cli, tmp_path):
    may, june = (
        lambda request, name=name: steady(request) | {"model": f"/srv/mock-{name}"} for name in ("may", "june")
    )
    server.script(may, june)
    for asked in (2, 3):
        stopped = ask(concurrency=1)
        assert (stopped.code, len(server.received), "was /srv/mock-may, and is now" in stopped.err) == (1, asked, True)
    assert [(reply["model"], "reply" in reply) for reply in saved_replies(out)][1:] == [("/srv/mock-june", True)] * 2
    assert hsri_eval.load_run(out).scores.overall.n == 1
    cli("report", out, "--out", tmp_path / "whole.html")
    cli("report", out, "--scores-only", "--out", tmp_path / "shared.html")
    assert "/srv/mock-june" in (tmp_path / "whole.html").read_text()
    assert "/srv/" not in (tmp_path / "shared.html").read_text()
    server.respond = may
    assert ask().code == 0
