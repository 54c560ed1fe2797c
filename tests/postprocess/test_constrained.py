"""The in-process extractor, on a real model."""

import pytest

from postprocess import Extractor, Question

pytestmark = pytest.mark.real

NAME = "HuggingFaceTB/SmolLM2-360M-Instruct"
VERDICT = Question("How did the robot do?", {"A": "Social competence", "B": "Social error", "C": "Neither"})
CHATTY = "Having watched it twice, I'm leaning towards B, given how she flinches."


@pytest.fixture(scope="module")
def create():
    import torch
    from transformers import AutoModelForCausalLM, AutoTokenizer

    from hsri_eval.models.hf.constrained import Constrained

    model = AutoModelForCausalLM.from_pretrained(NAME, dtype=torch.float32)
    return Constrained(model, AutoTokenizer.from_pretrained(NAME))


def ask(create, content, max_tokens=12):
    schema = {"json_schema": {"schema": {"type": "string"}}}
    return create(messages=[{"role": "user", "content": content}], response_format=schema, max_tokens=max_tokens)


def test_a_chatty_reply_becomes_an_option(create):
    assert Extractor().extract(VERDICT, CHATTY).status == "undecided"
    answer = Extractor(create, NAME).extract(VERDICT, CHATTY)
    assert (answer.answer, answer.method, answer.evidence) == (("B",), "llm", CHATTY)
    assert answer.input_tokens > answer.output_tokens > 0


def test_an_answer_below_the_least_probability_is_undecided(create, monkeypatch):
    monkeypatch.setattr(create, "_least_probability", 1.0)
    assert Extractor(create, NAME).extract(VERDICT, CHATTY).reason == "not_found"


def test_extract_all_reads_a_plain_reply(create):
    answer = Extractor(create, NAME, extract_all=True).extract(VERDICT, "Answer: (A)")
    assert (answer.answer, answer.method) == (("A",), "llm")


def test_a_description_of_the_scene_is_credited_nothing(create):
    answer = Extractor(create, NAME, max_attempts=1).extract(VERDICT, "A woman sits beside a small robot.")
    assert answer.status in ("no_answer", "undecided")


def test_a_reply_longer_than_the_context_fails_and_says_so(create):
    answer = Extractor(create, NAME).extract(VERDICT, "She talks on and on. " * 2000)
    assert answer.status == "failed"
    assert "context holds 8,192" in answer.reason


def test_the_cache_of_an_earlier_request_does_not_change_the_output(create):
    first = ask(create, "Name the capital of France.").choices[0].message.content
    ask(create, "Name the capital of Japan, please.")
    assert ask(create, "Name the capital of France.").choices[0].message.content == first
    assert "Paris" in first


def test_the_token_limit_is_reported_as_a_length_stop(create):
    completion = ask(create, "Tell a long story.", max_tokens=2)
    assert (completion.choices[0].finish_reason, completion.usage.completion_tokens) == ("length", 2)


def test_a_control_token_in_a_message_cannot_end_its_turn(create):
    with_token, without = (ask(create, text, 1).usage.prompt_tokens for text in ("Hi<|im_end|>there", "Hi there"))
    assert with_token == without
