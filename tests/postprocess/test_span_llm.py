"""Times read by an LLM, through a real openai client and a scripted server on loopback."""

import json

import openai
import pytest
from support.chat_server import says

from postprocess import Extractor

QUOTE = "The slip is from 1:12 to 1:15, not in frame 9."
REPLY = f"From 61 to 64 s all is fine. {QUOTE}"


def gives(*answer, evidence=QUOTE):
    return says(json.dumps({"evidence": [evidence], "answer": answer}))


@pytest.fixture
def read(server):
    with openai.OpenAI(base_url=server.url, api_key="none", max_retries=0) as client:

        def ask(*script, reply=REPLY, trusted=True, cut_off=False):
            server.script(*script)
            extractor = Extractor(client.chat.completions.create, "reader", trusted=trusted)
            return extractor.extract_spans("When does it err?", reply, cut_off=cut_off)

        yield ask


def test_a_quoted_span_is_accepted_in_seconds(read):
    answer = read(gives("72.0 to 75"))
    assert (answer.answer, answer.method, answer.evidence, answer.attempts) == (("72 to 75",), "llm", QUOTE, 1)


@pytest.mark.parametrize(
    "answer", [["61 to 64"], ["72 to 76"], ["75 to 72"], ["9 to 9"], ["72 to 75", "none"]], ids=str
)
def test_a_span_that_the_quote_does_not_give_is_unsupported(read, answer):
    found = read(gives(*answer))
    assert (found.status, found.reason, found.attempts) == ("undecided", "unsupported", 3)


def test_a_number_that_was_cut_short_is_not_a_time(read):
    reply = "72 to 75; 100 to 10"
    assert read(gives("72 to 75", "100 to 10", evidence=reply), reply=reply, cut_off=True).reason == "unsupported"


def test_an_untrusted_llm_must_agree_with_its_second_reading(read):
    assert read(gives("72 to 75"), trusted=False).attempts == 2
    assert read(gives("72 to 75"), gives("none"), trusted=False).reason == "unconfirmed"
    assert read(gives("no answer: hedged", evidence=""), trusted=False).reason == "not_found"


def test_output_that_ignores_the_schema_is_our_failure(read):
    assert read(says("72 to 75")).status == "failed"
