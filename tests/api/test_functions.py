import asyncio
import threading

import pandas as pd
import pytest
from support.fakes import hellaswag_rows, write_lines

import hsri_eval


@pytest.fixture
def hellaswag(tmp_path):
    return hsri_eval.get_benchmark("hellaswag", data=write_lines(tmp_path / "v.jsonl", hellaswag_rows(20)))


async def slow_a(prompt):
    await asyncio.sleep(0.01)
    return "A"


def test_a_benchmark_describes_and_loads_itself(hellaswag):
    assert (hellaswag.name, hellaswag.total, len(hellaswag.load())) == ("hellaswag", 20, 20)
    assert "four endings" in hellaswag.description
    assert [item.id for item in hellaswag.load(2)] == ["0", "1"]


@pytest.mark.parametrize("function", [lambda prompt: "A", slow_a])
def test_any_function_is_evaluated_plainly_or_inside_a_running_loop(hellaswag, function):
    async def notebook_cell():
        return hellaswag.evaluate(function), await hellaswag.aevaluate(function, concurrency=4)

    for run in (hellaswag.evaluate(function), *asyncio.run(notebook_cell())):
        assert (run.complete, run.accuracy) == (True, 0.25)
        assert pd.DataFrame(run.rows()).correct.tolist() == [True, False, False, False] * 5


def test_a_sample_is_seeded(hellaswag):
    first, again, other = (
        [o.item.id for o in hellaswag.evaluate(slow_a, sample=5, seed=s).outcomes] for s in (1, 1, 2)
    )
    assert (len(first), first == again, first == other) == (5, True, False)


def test_hsri_gives_a_function_the_transcript(demo_data):
    prompts = []
    hsri_eval.get_benchmark("hsri", data=demo_data).evaluate(lambda prompt: prompts.append(prompt) or "", sample=1)
    assert prompts
    assert all("Transcript:" in prompt for prompt in prompts)


def test_cancelling_keeps_what_is_done(hellaswag, tmp_path):
    cancel, prompts = threading.Event(), []

    def reply(prompt):
        prompts.append(prompt)
        if len(prompts) == 3:
            cancel.set()
        return "A"

    run = hellaswag.evaluate(reply, cancel=cancel, out=tmp_path / "run", model_version="1")
    assert (run.complete, run.scores.overall.n, run.accuracy) == (False, 3, 1 / 3)
    assert (hellaswag.evaluate(reply, out=tmp_path / "run", model_version="1").complete, len(prompts)) == (True, 20)


def test_cancelling_the_task_keeps_what_is_done(hellaswag, tmp_path):
    async def cell():
        calls = 0

        async def reply(prompt):
            nonlocal calls
            calls += 1
            if calls == 3:
                task.cancel()
            return await slow_a(prompt)

        task = asyncio.create_task(hellaswag.aevaluate(reply, out=tmp_path / "run"))
        await task

    with pytest.raises(asyncio.CancelledError):
        asyncio.run(cell())
    assert hsri_eval.load_run(tmp_path / "run").scores.overall.n == 3


@pytest.mark.parametrize("function", [lambda prompt: 1 / 0, lambda prompt: None])
def test_a_function_that_breaks_is_a_failure_and_not_a_wrong_answer(hellaswag, function):
    run = hellaswag.evaluate(function, sample=2)
    assert (run.accuracy, run.scores.overall.counts["failed"]) == (None, 2)


@pytest.mark.parametrize("reply", ["Half a pair \ud83d", "A\u2028\x85\r\n\x00 \U0001f916"])
def test_any_reply_is_kept_to_the_letter(hellaswag, reply):
    run = hellaswag.evaluate(lambda prompt: reply, sample=1, extractor="rules")
    assert hsri_eval.load_run(run.path).outcomes[0].text == reply


def test_every_public_name_exists():
    assert all(callable(getattr(hsri_eval, name)) for name in hsri_eval.__all__)
    with pytest.raises(hsri_eval.InputError, match="Did you mean 'frames'"):
        hsri_eval.evaluate("hsri", "baseline:first", frame=3)
