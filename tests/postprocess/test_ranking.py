"""The encoder-decoder extractor, on a real model."""

import pytest

from hsri_eval.scoring.extractors import extractor_for
from hsri_eval.settings.flat import parse
from postprocess import Question

pytestmark = pytest.mark.real

DOING = Question("What is the robot doing?", {"A": "waving", "B": "interrupting the visitor", "C": "singing"})
CHOICE = "It keeps on interrupting the visitor, rudely."


@pytest.fixture(scope="module")
def extractor():
    settings = parse({"extractor": "hf:google/flan-t5-base", "extractor_device": "cpu"})
    return extractor_for(settings, settings)


def test_prose_becomes_an_option_with_its_sentence_after_two_readings(extractor):
    answer = extractor.extract(DOING, f"I watched it twice. {CHOICE}")
    assert (answer.answer, answer.method, answer.evidence, answer.attempts) == (("B",), "llm", CHOICE, 2)
    assert answer.model.startswith("google/flan-t5-base@")


def test_a_description_of_the_scene_is_credited_nothing(extractor):
    answer = extractor.extract(DOING, "A woman sits beside a small robot.")
    assert (answer.status, answer.reason) == ("undecided", "not_found")


def test_a_long_reply_is_read_by_its_opening_and_its_ending(extractor):
    answer = extractor.extract(DOING, "The room is bright. " * 2000 + CHOICE)
    assert answer.status != "failed"
    assert 0 < answer.input_tokens < 1024
