"""The estimate of the time left, on a clock that moves only when a test moves it."""

import logging
import threading
from concurrent.futures import wait
from functools import partial

import pytest
from support.chat_server import wait_until
from support.fakes import stand_in, watch, write_lines
from support.quiz import Quiz

import hsri_eval
from hsri_eval.process.progress import Countdown, WorkClock
from hsri_eval.scoring import extractors
from hsri_eval.scoring.answers import _Queue
from hsri_eval.settings.flat import Settings
from postprocess import Answer


class Clock:
    now = 0.0

    def spend(self, seconds):
        self.now += seconds


@pytest.fixture
def clock(monkeypatch):
    clock = Clock()
    monkeypatch.setattr("hsri_eval.process.progress.monotonic", lambda: clock.now)
    return clock


@pytest.fixture
def lines(caplog):
    """Gives the progress lines that have this label."""
    caplog.set_level(logging.INFO, "hsri_eval")
    return lambda label: [line.removeprefix(f"{label}: ") for line in caplog.messages if line.startswith(f"{label}: ")]


def a_minute_each(clock):
    def script(request):
        clock.spend(60)
        return "(A)"

    return script


def test_a_slow_first_reply_gives_no_estimate_and_does_not_spoil_the_next(clock, lines, monkeypatch):
    seconds = iter([3000, 60, 60, 60])
    watch(monkeypatch, lambda request: clock.spend(next(seconds)) or "(A)")
    hsri_eval.evaluate(Quiz, "fake:one", limit=4, extractor="rules", report=False)
    assert lines("Asking") == [
        "1 of 4, time left unknown",
        "2 of 4, time left 0:02:00",
        "3 of 4, time left 0:01:00",
        "4 of 4, time left 0:00:00",
    ]


def test_replies_that_come_in_bursts_are_timed_from_burst_to_burst(clock):
    """Ten replies land within nine seconds, every hundred seconds."""
    countdown, estimates = Countdown({None: 100}), []
    for _ in range(3):
        clock.spend(90)
        for _ in range(10):
            clock.spend(1)
            countdown.advance()
            estimates.append(countdown.seconds_left())
    assert estimates == [None] * 10 + [10.0 * left for left in range(89, 69, -1)]


def test_pauses_that_overlap_are_left_out_once(clock):
    work_clock = WorkClock()
    first, second = work_clock.paused(), work_clock.paused()
    for step in (first.__enter__, second.__enter__, lambda: first.__exit__(None, None, None)):
        clock.spend(10)
        step()
    assert work_clock.now() == 10
    second.__exit__(None, None, None)
    clock.spend(5)
    assert work_clock.now() == 15


def test_a_continued_run_counts_only_what_it_has_to_ask(clock, lines, monkeypatch, tmp_path):
    watch(monkeypatch)
    hsri_eval.evaluate(Quiz, "fake:one", tmp_path, limit=50, extractor="rules", report=False)
    watch(monkeypatch, a_minute_each(clock))
    hsri_eval.evaluate(Quiz, "fake:one", tmp_path, limit=55, extractor="rules", report=False)
    assert lines("Asking")[1] == "2 of 5, time left 0:03:00"


def test_replies_that_are_copied_from_another_run_take_no_time(clock, lines, monkeypatch, tmp_path, demo_data):
    """The run of eight items copies six replies from the run of six."""
    watch(monkeypatch, a_minute_each(clock))
    settings = {"data": demo_data, "tasks": "detection", "frames": [0], "extractor": "rules", "report": False}
    hsri_eval.sweep("hsri", "fake:one", out=tmp_path, vary={"limit": [6, 8]}, **settings)
    assert clock.now == 8 * 60
    assert "13 of 14, time left 0:01:00" in lines("Asking")


def test_each_run_keeps_its_own_share_of_free_replies(clock):
    countdown = Countdown({"copied": 100, "asked": 10})
    countdown.advance(50, "copied", is_free=True)
    for _ in range(2):
        clock.spend(60)
        countdown.advance(1, "asked")
    assert countdown.seconds_left() == 8 * 60


def test_a_run_that_copies_every_other_reply_is_expected_to_go_on_so(clock):
    countdown = Countdown({"run": 20})
    for _ in range(3):
        clock.spend(60)
        countdown.advance(1, "run")
        countdown.advance(1, "run", is_free=True)
    assert countdown.seconds_left() == 7 * 60


def test_work_that_the_extractor_did_alongside_the_model_is_not_counted_again(clock, lines):
    queue = _Queue(Settings(extractor="rules"), Settings(), threading.Event(), "Extracting")
    finished = []
    for number in range(50):
        queue.add(partial(finished.append, number), at_once=True)
    wait(queue._started)

    def step(number):
        wait_until(lambda: queue.countdown and queue.countdown.done == number, "the step before to be counted")
        clock.spend(60)

    for number in range(3):
        queue.add(partial(step, number), at_once=False)
    queue.finish()
    queue.close()
    assert len(finished) == 50
    assert "2 of 3, time left 0:01:00" in lines("Extracting")


def test_a_footage_check_in_the_middle_of_a_run_is_left_out(clock, lines, monkeypatch, demo_data):
    """The third reply has suspiciously few tokens, and its question takes an hour to ask without the frames."""
    tokens = iter([9000, 9000, 100, 9000, 9000])

    class Served(hsri_eval.Model):
        takes, remote = frozenset({"images"}), True

        def reply(self, request):
            clock.spend(60 if request.view else 3600)
            return hsri_eval.Reply("(A)", input_tokens=next(tokens) if request.view else 10, model="served")

    stand_in(monkeypatch, Served)
    settings = {"data": demo_data, "tasks": "detection", "limit": 5, "frames": 1, "extractor": "rules"}
    hsri_eval.evaluate("hsri", "fake:one", report=False, **settings)
    assert clock.now == 5 * 60 + 3600
    assert lines("Asking")[2:4] == ["3 of 5, time left 0:02:00", "4 of 5, time left 0:01:00"]


def test_an_extractor_that_loads_after_the_first_replies_is_left_out(clock, lines, monkeypatch, tmp_path):
    class SlowToLoad(extractors.RunExtractor):
        def _start(self):
            clock.spend(3600)
            return lambda: None

        def extract(self, question, reply, cut_off):
            if reply == "needs the LLM":
                self._ask()
            return Answer(("A",), "answered", "llm")

    def one_at_a_time(work, cases, *limits):
        for case in cases:
            clock.spend(60)
            yield work(case)

    monkeypatch.setitem(extractors._LOCAL, "hf", SlowToLoad)
    monkeypatch.setattr("hsri_eval.api.replies.ahead", one_at_a_time)
    replies = ["A", "A", "needs the LLM", "A", "A"]
    rows = [
        {"id": n, "question": "Which?", "options": {"A": "Cat", "B": "Dog"}, "reply": r} for n, r in enumerate(replies)
    ]
    hsri_eval.extract_file(write_lines(tmp_path / "in.jsonl", rows), tmp_path / "out.jsonl", "hf:slow")
    assert lines("Extracting")[2] == "3 of 5, time left 0:02:00"


def test_status_gives_the_running_processs_estimate_for_all_rotations(clock, monkeypatch, tmp_path):
    monkeypatch.setattr("hsri_eval.engine.loop.HEARTBEAT_SECONDS", 0.1)
    seen = []

    def script(request):
        if len(requests) == 3:
            wait_until(lambda: hsri_eval.status(tmp_path).shards[0].seconds_left is not None, "an estimate")
            seen.append(hsri_eval.status(tmp_path).shards[0].seconds_left)
        clock.spend(3000 if len(requests) == 1 else 60)
        return "(A)"

    requests = watch(monkeypatch, script)
    hsri_eval.evaluate(Quiz, "fake:one", tmp_path, limit=2, circular=True, extractor="rules", report=False)
    assert seen == [(2 * 5 - 2) * 60]
