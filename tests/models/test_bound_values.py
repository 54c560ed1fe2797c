"""A function with other data bound to it is another model. One whose state has moved on is the same."""

import os
import subprocess
import sys
import threading
from collections import Counter
from dataclasses import dataclass
from datetime import date
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import openai
import pandas as pd
import pytest
from support.fakes import hellaswag_rows, write_lines

import hsri_eval


@pytest.fixture
def evaluate(tmp_path):
    data = write_lines(tmp_path / "val.jsonl", hellaswag_rows(4))
    return lambda function: hsri_eval.evaluate("hellaswag", function, tmp_path / "run", data=data, extractor="rules")


@dataclass(slots=True)
class Options:
    answer: str


class Assistant:
    def __init__(self, options):
        self.options, self.lock, self.log, self.client = options, threading.Lock(), [], None

    def __call__(self, prompt):
        return self._ask(prompt)

    def _ask(self, prompt):
        with self.lock:
            self.client = self.client or openai.OpenAI(base_url="http://127.0.0.1:1", api_key="none")
            self.log.append(prompt)
        return ignore(prompt, self.options)


def ignore(prompt, value):
    return "A"


def ignore_first(value, prompt):
    return "A"


def closure(value):
    return lambda prompt: ignore(prompt, value)


@pytest.mark.parametrize(
    "bind",
    [
        closure,
        lambda value: partial(ignore, value=value),
        lambda value: partial(ignore_first, value),
        lambda value: lambda prompt, own=value: "A",
        Assistant,
    ],
    ids=["closure", "keyword", "argument", "default", "attribute"],
)
def test_another_dict_is_another_model_however_it_is_bound(evaluate, bind):
    for function in (first := bind({"style": "A", "n": 1}), first, bind({"n": 1, "style": "A"})):
        assert evaluate(function).complete
    with pytest.raises(hsri_eval.InputError, match="the model's code or bound values"):
        evaluate(bind({"style": "B", "n": 1}))


@pytest.mark.parametrize(
    "wrap",
    [
        lambda text: [{"deep": (text, None)}],
        lambda text: {text},
        lambda text: np.array([text]),
        lambda text: pd.DataFrame({"column": [text]}),
        lambda text: SimpleNamespace(answer=text),
        lambda text: date(2026, 1, ord(text) - 64),
        lambda text: np.zeros(6).reshape((2, 3) if text == "A" else (3, 2)),
        lambda text: ["A", text, {"A": "B", "B": "A"}[text]],
        *(str.encode, Path, Options, Assistant, closure),
    ],
)
def test_another_value_of_any_kind_is_another_model(evaluate, wrap):
    for _ in range(2):
        assert evaluate(closure(wrap("A"))).complete
    with pytest.raises(hsri_eval.InputError, match="the model's code or bound values"):
        evaluate(closure(wrap("B")))


def test_a_dict_that_is_edited_between_runs_is_another_model(evaluate):
    options = {"answer": "A"}
    function = closure(options)
    evaluate(function)
    options["answer"] = "B"
    with pytest.raises(hsri_eval.InputError, match="the model's code or bound values"):
        evaluate(function)


def test_state_that_the_function_changes_does_not_count_even_after_a_call_by_hand(evaluate):
    def make():
        counts, cache, log = Counter(), {}, SimpleNamespace(prompts=[], calls=0)

        def reply(prompt):
            counts["calls"] += 1
            log.calls += 1
            log.prompts.append(prompt)
            return cache.setdefault(prompt, "A")

        return reply

    used = make()
    used("A trial")
    assert evaluate(used).complete
    assert evaluate(make()).complete


def test_state_that_a_helper_changes_does_not_count(evaluate):
    def make(prompts):
        return lambda prompt: list.append(prompts, prompt) or "A"

    for function in (first := make([]), first, make([])):
        assert evaluate(function).complete


def test_the_next_process_continues_the_run(tmp_path):
    data = write_lines(tmp_path / "val.jsonl", hellaswag_rows(4))
    script = """
import sys, threading, hsri_eval
def make(options, client):
    return lambda prompt: print("asked") or (client and options["answer"])
function = make({"answer": "A", "stops": set("abcdef"), "lock": threading.Lock()}, object())
assert hsri_eval.evaluate("hellaswag", function, sys.argv[1], data=sys.argv[2], extractor="rules").complete
"""
    command = [sys.executable, "-c", script, tmp_path / "run", data]
    printed = [subprocess.check_output(command, env=os.environ | {"PYTHONHASHSEED": seed}) for seed in "12"]
    assert [text.count(b"asked") for text in printed] == [4, 0]
