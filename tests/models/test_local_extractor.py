"""The extractor in this process, on a tiny model with random weights."""

import pytest

from hsri_eval.scoring.extractors import extractor_for
from hsri_eval.settings.flat import parse
from postprocess import Question


def test_an_encoder_decoder_reads_the_reply_and_records_its_version(tiny):
    settings = parse({"extractor": tiny("t5"), "extractor_device": "cpu"})
    question = Question("What is the robot doing?", {"A": "waving", "B": "interrupting the visitor"})
    answer = extractor_for(settings, settings).extract(question, "It keeps on interrupting the visitor, rudely.")
    assert (answer.method, answer.status != "failed", answer.input_tokens > 0) == ("llm", True, True), answer.reason
    assert answer.model.startswith(settings.extractor.removeprefix("hf:") + "@")


def test_an_encoder_decoder_is_not_loaded_to_read_times(tiny, monkeypatch):
    monkeypatch.setattr("hsri_eval.scoring.extractors._InProcess._start", lambda self: pytest.fail("loaded"))
    settings = parse({"extractor": tiny("t5"), "extractor_device": "cpu"})
    answer = extractor_for(settings, settings).extract_spans("When?", "Either 1 to 2 or 5 to 6.")
    assert (answer.status, answer.method, answer.attempts) == ("undecided", "rule", 0)
