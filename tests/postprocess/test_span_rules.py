"""Times read by the rules. The cases are model-labelled."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from postprocess import Extractor, span_keys, spans_of

QUESTION = (
    "This stretch runs from 60 to 120 seconds of the recording.\n[61.0-64.0] Robot: How was your week?\n"
    "When does the robot make a social error, if at all? "
    'Give each as "START to END", in seconds of the recording. If there is none, answer "none".'
)
ONE, TWO = [(72, 75)], [(72, 75), (100, 104.5)]
READ = {
    "72 to 75": ONE,
    "72 to 75; 100 to 104.5": TWO,
    "1. 72-75\n2. 100-104.5": TWO,
    "- **72s \u2013 75s**: The robot interrupts.\n- **100s \u2013 104.5s**: It ignores her.": TWO,
    "The given query happens in 72.0 - 75.0 seconds.": ONE,
    "From 72 to 75.": ONE,
    "72 to 75 (ignores her)\n100 to 104.5 (interrupts)": TWO,
    "01:12 - 01:15, 01:40 - 01:44.5": TWO,
    "00:01:12,000 --> 00:01:15,000": ONE,
    "1m12s to 1 minute and 15 seconds": ONE,
    "1 to 2 minutes": [(60, 120)],
    "from seventy-two to seventy five seconds": ONE,
    "one hundred to one hundred and four and a half seconds": TWO[1:],
    '```json\n[{"start_time": "01:12", "end_time": "01:15"}, {"start_time": 100, "end_time": 104.5}]\n```': TWO,
    '{"relevant_windows": [[72,75], [100, 104.5]]}': TWO,
    '["72 to 75", "100 to 104.5"]': TWO,
    '{"start": 72, "duration": 3}': ONE,
    "The error starts at 72 seconds and ends at 75 seconds.": ONE,
    "At 72 s the robot interrupts her, for 3 seconds.": ONE,
    "<72.0 seconds> to <75.0 seconds>": ONE,
    "The robot makes 2 errors: between 72 and 75 seconds, and from 100 to 104.5 seconds.": TWO,
    "In frames 3 to 5 (72 to 75 s) the robot interrupts.": ONE,
    "In this clip from 60 to 120 seconds, the robot interrupts her from 72 to 75 seconds.": ONE,
    "From 72 to 75 seconds the robot does not respond.": ONE,
    "<think>Maybe 61 to 64.</think><answer>72 to 75</answer>": ONE,
    "From 61 to 64 it is fine. 80 to 90 is not an error.\nAnswer: 72 to 75": ONE,
    "**Answer:**\n72 to 75\n100 to 104.5": TWO,
    "Answer: 72 to 75\nAt 73 s it does not stop talking.": ONE,
    "60 to 120": [(60, 120)],
    "75 to 72": [(75, 72)],
    "-2 to 900": [(-2, 900)],
    "The robot interrupts at 1:12.": [(72, 72)],
    "None.": [],
    "[]": [],
    '{"errors": []}': [],
    "It greets her at 61 s.\nAnswer: none": [],
    "None. The robot is polite throughout.": [],
    "The robot does not make any social errors between 60 and 120 seconds.": [],
    "There are no social errors in this 60-second clip.": [],
}
LEFT_OPEN = [
    *("3", "Frames 3 to 5", "The robot interrupts 2 to 3 times.", "1:05-10", "72,5 to 75,5", "12 s, 15 s"),
    *("72 to 75 or 100 to 104", "Not from 72 to 75.", "From 72 to 75 seconds the robot behaves appropriately."),
    *("72 to 75. Wait, that is her.", "From 72 seconds to the end.", "The error comes after 72 seconds."),
    *("There is no error from 72 to 75.", "No errors, except when it interrupts.", "None.\n72 to 75"),
    "From 61 to 64 s the robot waves. From 72 to 75 s it interrupts.",
    "61-64: The robot waves.\n72-75: The robot interrupts, which is an error.",
    "Between 60 and 120 seconds, the robot talks to a woman.",
    "The robot listens attentively from 80 to 95 seconds.",
    "De 72 a 75 segundos el robot no comete errores.",
]


def read(reply, **options):
    return Extractor().extract_spans(QUESTION, reply, **options)


@pytest.mark.parametrize(("reply", "spans"), READ.items())
def test_spans_are_read_as_they_were_said(reply, spans):
    answer = read(reply)
    assert (answer.status, spans_of(answer.answer)) == ("answered", spans)
    assert answer.evidence in reply


@pytest.mark.parametrize("reply", LEFT_OPEN)
def test_a_reply_with_two_readings_is_undecided(reply):
    assert read(reply).status == "undecided"


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        ("", "empty"),
        (QUESTION, "off_topic"),
        ("[61.0-64.0] Robot: How was your week?", "off_topic"),
        ("<think>72 to 75", "cut_off"),
        ("I'm sorry, but I cannot watch videos.", "refusal"),
    ],
)
def test_a_reply_that_gives_no_time_says_why(reply, reason):
    assert (read(reply).status, read(reply).reason) == ("no_answer", reason)


def test_a_list_that_was_cut_off_is_not_taken_for_the_whole_answer():
    assert read("72 to 75; 100 to 10", cut_off=True).status == "undecided"
    assert read("Answer: 72 to 75\nThe robot talks over", cut_off=True).answer == ("72 to 75",)


@given(st.lists(st.tuples(st.floats(allow_nan=False), st.floats(allow_nan=False)), max_size=3))
def test_keys_keep_spans_exactly(spans):
    assert spans_of(span_keys(spans)) == spans


def test_every_prediction_of_moment_detr_is_read_exactly(shared_data):
    for line in (shared_data / "spans" / "qvhighlights-moment-detr.jsonl").read_text().splitlines():
        reply = json.loads(line)["reply"]
        start, _, end, _ = reply.split()
        assert spans_of(read(reply).answer) == [(float(start), float(end))]


def test_an_answer_that_the_reply_only_quotes_does_not_replace_its_own():
    answer = Extractor().extract_spans(QUESTION, '72 to 75\nThe robot says "Answer: none"')
    assert answer.status == "undecided" or spans_of(answer.answer) == ONE
