"""The threads that keep requests in flight."""

import random
import threading
import time

import pytest
from support.chat_server import PATIENCE, wait_until

from hsri_eval.models.request_queue import RequestQueue
from hsri_eval.records import Prompt, Reply, Request


def requests(count, shared=lambda number: None):
    return (Request(str(number), Prompt(""), {}, shared=shared(number)) for number in range(count))


def in_background(queue):
    thread = threading.Thread(target=queue.run, daemon=True)
    thread.start()
    return thread


def test_threads_start_only_as_requests_need_them_and_none_wakes_while_it_waits(monkeypatch):
    waits, wait, other_threads = [], threading.Condition.wait, threading.enumerate()

    def counted_wait(condition, timeout=None):
        if threading.current_thread() not in other_threads:
            waits.append(1)
        return wait(condition, timeout)

    monkeypatch.setattr(threading.Condition, "wait", counted_wait)
    sent, answered, before = [], threading.Event(), threading.active_count()

    def send(request):
        sent.append(request.id)
        answered.wait()
        return Reply("", input_tokens=1)

    thread = in_background(RequestQueue(requests(40, lambda n: str(n % 5)), send, 1024, threading.Event()))
    wait_until(lambda: len(sent) == 5, "one request for each prefix is in flight")
    time.sleep(0.1)
    count = len(waits)
    time.sleep(0.5)
    assert (len(waits) - count, len(sent)) == (0, 5)
    assert threading.active_count() - before <= 6
    answered.set()
    thread.join(PATIENCE)
    assert sorted(map(int, sent)) == list(range(40))


@pytest.mark.parametrize("shared", [lambda number: None, lambda number: "one clip"])
def test_as_many_requests_are_in_flight_as_are_allowed(shared):
    together, counts, in_flight = threading.Barrier(16), [], set()

    def send(request):
        in_flight.add(request)
        counts.append(len(in_flight))
        if request.id != "0":
            together.wait(PATIENCE)
        in_flight.remove(request)
        return Reply("", input_tokens=1)

    RequestQueue(requests(49, shared), send, 16, threading.Event()).run()
    assert (len(counts), max(counts)) == (49, 16)


@pytest.mark.parametrize("seed", range(30))
def test_a_stop_or_an_error_at_any_moment_ends_every_thread(seed):
    draw, stop, raised = random.Random(seed), threading.Event(), []
    last, how = draw.randrange(30), ["stop", "send", "fetch"][seed % 3]

    def fetch():
        for request in requests(30, lambda number: str(number // 6)):
            if how == "fetch" and request.id == str(last):
                raise KeyError
            yield request

    def send(request):
        time.sleep(draw.random() / 200)
        if request.id == str(last) and how == "send":
            raise KeyError
        if request.id == str(last):
            stop.set()
        return Reply("", input_tokens=draw.randrange(2))

    def run():
        try:
            RequestQueue(fetch(), send, 8, stop).run()
        except KeyError:
            raised.append(how)

    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    thread.join(PATIENCE)
    assert (thread.is_alive(), raised) == (False, [] if how == "stop" else [how])
