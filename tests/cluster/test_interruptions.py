"""Real processes, signalled and killed while they work."""

import itertools
import random
import signal
import threading
import time
from collections import Counter

import pytest
from support.chat_server import (
    DROP,
    HANG,
    PATIENCE,
    ChatServer,
    items_by_text,
    saved_replies,
    saved_scores,
    steady,
    wait_until,
)

import hsri_eval

pytestmark = pytest.mark.cluster

KILLS = 20
FAULTS = [429, 500, HANG, DROP]


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGUSR1", "SIGHUP"])
def test_a_signal_stops_a_run_within_seconds_and_keeps_every_finished_reply(start, cli, flags, out, undisturbed, name):
    signalled = threading.Event()

    def lands_late(request):
        signalled.wait(PATIENCE)
        return steady(request)

    with ChatServer() as server:
        server.script(*[steady] * 10, lands_late, HANG)
        # Under nohup, the tests would hand down a SIGHUP that is ignored.
        process = start("env", "--default-signal=HUP", "hsri-eval", "run", *flags(server), "--concurrency", 3)
        wait_until(lambda: len(server.received) == 13, "three requests are in flight")
        process.send_signal(getattr(signal, name))
        wait_until(lambda: "Stopping" in process.log.read_text(), "the signal is noticed")
        signalled.set()
        assert process.wait(15) == 1
        assert (len(server.received), len(saved_replies(out))) == (13, 11)
    assert hsri_eval.load_run(out).attempts[-1].state == "stopped"
    with ChatServer() as server:
        assert cli("run", *flags(server)).code == 0
        assert len(server.received) == len(undisturbed.texts) - 11
    assert saved_scores(out) == undisturbed.scores


def test_a_run_under_nohup_outlives_a_hangup(start, flags):
    signalled = threading.Event()
    with ChatServer(lambda request: signalled.wait(PATIENCE) and steady(request)) as server:
        process = start("nohup", "hsri-eval", "run", *flags(server))
        wait_until(lambda: server.received, "the run is at work")
        process.send_signal(signal.SIGHUP)
        signalled.set()
        assert process.wait(PATIENCE) == 0


class Unreliable:
    """Fails a third of requests, at most twice for one item so that the retries never run out."""

    def __init__(self):
        self.faults = Counter()
        self._tries = Counter()

    def __call__(self, request):
        self._tries[request.text] += 1
        chance = random.Random(f"{self._tries[request.text]} {request.text}")
        time.sleep(chance.uniform(0, 0.02))
        if self._tries[request.text] <= 2 and chance.random() < 1 / 3:
            self.faults[fault := chance.choice(FAULTS)] += 1
            return fault
        return steady(request)


def at_most(count, respond):
    """However late a kill comes on a busy machine, work must be left for the next."""
    numbers = itertools.count()
    return lambda request: respond(request) if next(numbers) < count else HANG


def test_twenty_kills_and_an_unreliable_server_lose_nothing_and_repeat_nothing(start, flags, out, undisturbed):
    moments, unreliable = random.Random(20), Unreliable()
    saved, progress = set(), []
    for life in range(KILLS + 1):
        requests = moments.randint(1, 7)
        with ChatServer(at_most(requests + 2, unreliable) if life < KILLS else unreliable) as server:
            process = start("hsri-eval", "run", *flags(server), "--concurrency", 6, "--timeout", 2)
            if life < KILLS:
                wait_until(lambda: len(server.received) >= requests, "the run is at work")  # noqa: B023
                time.sleep(moments.uniform(0, 0.02))
                process.kill()
            assert process.wait(PATIENCE) == (-signal.SIGKILL if life < KILLS else 0), process.log.read_text()
        items = items_by_text(out)
        assert not saved & {items[request.text]["id"] for request in server.received}
        now = {row["id"] for row in saved_replies(out) if "error" not in row}
        assert saved <= now
        saved = now
        progress.append(len(saved))
    assert len(set(progress)) > KILLS / 2, "the kills did not fall among saved replies"
    assert unreliable.faults.keys() == set(FAULTS)
    replies = [row["id"] for row in saved_replies(out) if "error" not in row]
    assert sorted(replies) == sorted(item["id"] for item in items.values())
    assert saved_scores(out) == undisturbed.scores
