"""How hsri-eval sets an extractor up."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from support.chat_server import fails, says

import hsri_eval

REPLY = "My money is on social error here."
VERDICT = says(json.dumps({"evidence": REPLY, "answer": "B"}))
FIRST_EXTRACTION = """
import sys, threading
from hsri_eval.settings.flat import Settings
from hsri_eval.scoring.answers import Extraction
from postprocess import Extractor, Question

Extraction(Settings(extractor=sys.argv[1]), threading.Event(), at_once=True)
before = set(sys.modules)
print("instructor" in before)
Extractor(lambda **request: None).extract(Question("Which?", {"A": "Red", "B": "Blue"}), "A man waves.")
print(sorted({name.partition(".")[0] for name in set(sys.modules) - before} & {"httpx", "instructor", "openai"}))
"""


def first_extraction(extractor):
    command = [sys.executable, "-c", FIRST_EXTRACTION, extractor]
    return subprocess.run(command, check=True, capture_output=True, text=True, cwd=Path(__file__).parents[2]).stdout


def test_nothing_is_left_for_a_thread_to_import_once_requests_are_in_flight():
    assert first_extraction("hf:any/model").splitlines() == ["True", "[]"]


def test_the_rules_alone_do_not_pay_for_the_import():
    assert first_extraction("rules").splitlines()[0] == "False"


@pytest.fixture
def extract(server, tmp_path):
    path = tmp_path / "replies.jsonl"
    options = {"A": "Social competence", "B": "Social error"}
    path.write_text(json.dumps({"id": "1", "options": options, "reply": REPLY, "expected": ["B"]}), encoding="utf-8")
    settings = {"extractor_url": server.url, "trust_extractor": True}
    return lambda: hsri_eval.extract_file(path, tmp_path / "answers.jsonl", "openai:judge", **settings)


def test_a_served_extractor_has_room_to_think(extract, server):
    server.respond = lambda request: VERDICT if request.body["max_tokens"] > 4000 else says("", finish="length")
    assert extract().agree == 1


def test_a_server_whose_context_has_no_room_for_thinking_is_asked_for_less(extract, server):
    server.script(fails(400, "This model's maximum context length is 2048 tokens."), VERDICT)
    assert extract().agree == 1
    assert server.requests[1]["max_tokens"] < 1000
