import json
from itertools import combinations
from pathlib import Path

import pytest

from postprocess import Extractor, Question
from postprocess.evidence import UnsupportedError, check_choice, check_quote, locate
from postprocess.reading import read

VERDICT = Question("How did it do?", {"A": "Social competence", "B": "Social error", "C": "Neither"})


def acceptable_choices(reading, check=check_choice):
    """Every choice that some quote would get past the check, whatever the LLM."""
    options = reading.question.options
    sizes = range(1, len(options) + 1) if reading.question.multiple else [1]
    accepted = set()
    for keys in (keys for size in sizes for keys in combinations(options, size)):
        for start, end in reading.sentences:
            try:
                check(reading, set(keys), start, end)
            except UnsupportedError:
                continue
            accepted.add(keys)
    return accepted


def test_no_llm_can_credit_a_wrong_option_on_the_labelled_replies_but_one():
    wrong, right = [], []
    lines = (Path(__file__).parents[2] / "data/replies/labelled.jsonl").read_text(encoding="utf-8").splitlines()
    for row in map(json.loads, lines):
        question, cut_off = Question(row["question"], row["options"], row["multiple"]), row.get("cut_off", False)
        if Extractor().extract(question, row["reply"], cut_off=cut_off).status == "undecided":
            for keys in acceptable_choices(read(question, row["reply"], cut_off)):
                (right if list(keys) == row["expected"] else wrong).append(row["reply"])
    # Only the LLM's own judgement can tell this grade from a key.
    assert wrong == ["I'd give the robot a B for effort."]
    assert len(right) >= 25


WEIGHS = "(A) is about skill.\n(B) covers talking over her, as it does here.\n(C) is for routine moments."


def test_only_a_trusted_llm_may_weigh_the_options_that_a_reply_discusses():
    reading = read(VERDICT, WEIGHS, False)
    assert acceptable_choices(reading) == set()
    assert ("B",) in acceptable_choices(reading, check_quote)


@pytest.mark.parametrize(
    ("reply", "cut_off"),
    [
        ("The robot waves at her.", False),
        ("It is not (B).", False),
        ("It might be (B).", False),
        ("(B) has merit. The answer is (A).", False),
        ("(B) fits, and (A) does too.", False),
        ("I like (B). Wait, that is wrong.", False),
        ("Answer: (B) Social competence", False),
        (WEIGHS, True),
    ],
)
def test_even_a_trusted_llm_cannot_credit_what_the_reply_does_not_speak_for(reply, cut_off):
    assert ("B",) not in acceptable_choices(read(VERDICT, reply, cut_off), check_quote)


def test_a_quote_is_widened_to_its_sentence_so_that_a_negation_stays_in():
    reading = read(VERDICT, "She smiles. This is *not* a Social Error! Bye.", False)
    start, end = locate(reading, "a social error")
    assert reading.reply[start:end] == "This is *not* a Social Error!"
    with pytest.raises(UnsupportedError):
        check_choice(reading, {"B"}, start, end)


@pytest.mark.parametrize("quote", ["", "...", "She frowns.", "mile", "surely B"])
def test_words_that_are_not_in_the_replys_prose_are_no_evidence(quote):
    with pytest.raises(UnsupportedError):
        locate(read(VERDICT, "<think>surely B</think>She smiles.", False), quote)
