"""The wording that HSRI's tasks share. Each task's own question is in its record, in tasks.py."""

from collections.abc import Sequence
from typing import Any

from hsri_eval.benchmarks.base import instruction, list_options
from hsri_eval.records import Item, Prompt
from hsri_eval.spec.parts import PromptSpec, ViewSpec

_COACH = "a social robot called Jibo, which acts as their positive-psychology coach"
ROBOTS = {
    "wellness_home": _COACH,
    "wellness_dorm": _COACH,
    "empathic": "a social robot called Jibo, a companion that swaps personal stories with them",
}
SETTING = "People are talking with {robot}. You will be asked about one moment of the conversation.\n"
FRAMES = "These frames show the moment, in order.\n"
VIDEO = "This video shows the moment.\n"
OPENING = "\nHere is what you are told about it.\n\n"
EARLIER = "Earlier in the conversation:\n"
WITHHELD = "[A turn is left out.]"
TRANSCRIPT = "Transcript:\n"
NO_SPEECH = "[The transcript has no words at this moment.]"
EXAMPLES = "First, some solved examples from other people's conversations, in words alone."
AFTER_EXAMPLES = "That ends the examples. What follows is about the moment at the top."
OPTIONS_ONLY = "The moment is not shown. Which option is the most likely to be the right answer to a question about it?"

CONDUCT = """\
A social competence is behaviour that shows social skill: the robot notices a cue and answers it as a considerate \
person would.
A social error is behaviour that goes against what people expect in a conversation, and makes the robot seem less \
socially able."""

ATTRIBUTE_TERMS = """\
Social behaviour is described by seven attributes.
Emotions: noticing feelings and answering them.
Engagement: keeping track of a person's interest and presence.
Conversational Mechanics: taking turns, and handling interruptions and pauses.
Knowledge State: keeping track of who knows what.
Intention: grasping the goal behind words and acts.
Social Context & Relationships: fitting the roles of those present, and the setting.
Social Norms & Routines: following conventions, and noticing when they are broken."""

DETECTION_OPTIONS = {"A": "Social competence", "B": "Social error", "C": "Neither"}
DETECTION_KEYS = {"competence": "A", "error": "B", "neither": "C"}
ERROR_OPTIONS = {"A": "Social error", "B": "No social error"}
MULTI_OPTIONS = {"TRUE": "True", "FALSE": "False"}


def words(ask: str, lines: Sequence[str]) -> dict[str, Any]:
    """An item's `transcript`, `ask` and `question`."""
    transcript = "\n".join(lines or [NO_SPEECH])
    return {"transcript": transcript, "ask": ask, "question": f"{TRANSCRIPT}{transcript}\n\n{ask}"}


def solved(item: Item) -> str:
    answer = ", ".join(f"({key})" for key in item.options if key in item.gold)
    return f"{item.question}\n{list_options(item)}\nAnswer: {answer}"


def compose(
    item: Item,
    terms: Sequence[str],
    prompt: PromptSpec,
    view: ViewSpec,
    earlier: Sequence[str],
    examples: Sequence[Item],
) -> Prompt:
    ending = [list_options(item), instruction(item, prompt.cot)]
    if prompt.control == "options-only":
        return Prompt("\n\n".join([OPTIONS_ONLY, *ending]))
    transcript = TRANSCRIPT + item.transcript
    told = []
    if prompt.control != "no-transcript":
        told = [EARLIER + "\n".join(earlier), transcript] if earlier else [transcript]
    # The examples have transcripts too, so the item's own comes after them, next to its question.
    paragraphs = [*terms, EXAMPLES, *map(solved, examples), AFTER_EXAMPLES, *told] if examples else [*told, *terms]
    setting = SETTING.format(robot=ROBOTS.get(item.meta["subset"], "a social robot"))
    setting += VIDEO if view.video else FRAMES if view.sees_footage else ""
    return Prompt(OPENING + "\n\n".join([*paragraphs, item.ask, *ending]), setting)
