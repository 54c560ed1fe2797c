import pytest

from postprocess import Extractor, Question, split_thinking
from postprocess.thinking import ends_in_thinking

VERDICT = Question("How did it do?", {"A": "Social competence", "B": "Social error"})
THOUGHT = "The answer is A. Or is it?"
MARKS = [
    ("<think>", "</think>"),
    ('<think type="slow">', "</think>"),
    ("[THINK]", "[/THINK]"),
    ("<seed:think>", "</seed:think>"),
    ("◁think▷", "◁/think▷"),
    ("<|channel>thought\n", "<channel|>"),
    ("<|begin_of_thought|>", "<|end_of_thought|><|begin_of_solution|>"),
    ("<|START_THINKING|>", "<|END_THINKING|><|START_RESPONSE|>"),
    ("<|channel|>analysis<|message|>", "<|end|><|start|>assistant<|channel|>final<|message|>"),
    ("<|channel|>analysis<|message|>", "assistant<|channel|>final<|message|>"),
    ("<|channel|>analysis", "assistantfinal"),
]


@pytest.mark.parametrize(("opening", "closing"), MARKS)
def test_thinking_is_parted_from_the_answer_whoever_opened_the_block(opening, closing):
    for reply in (f"{opening}{THOUGHT}{closing}\nB", f"{THOUGHT}{closing}B"):
        assert split_thinking(reply) == (THOUGHT, "B")
        assert Extractor().extract(VERDICT, reply).answer == ("B",)
        assert not ends_in_thinking(reply)


@pytest.mark.parametrize("opening", [opening for opening, _ in MARKS])
def test_a_block_that_is_never_closed_leaves_no_answer(opening):
    assert split_thinking(opening + THOUGHT) == (THOUGHT, "")
    assert ends_in_thinking(f"assistant\n{opening}\n")
    answer = Extractor().extract(VERDICT, opening + THOUGHT)
    assert (answer.status, answer.reason) == ("no_answer", "cut_off")


def test_a_reply_without_marks_is_unchanged():
    assert split_thinking(" I think B.\n") == ("", " I think B.\n")


def test_text_between_blocks_belongs_to_the_answer():
    assert split_thinking("<think>a</think>It waits.<think>b</think>B") == ("a\nb", "It waits.\nB")
