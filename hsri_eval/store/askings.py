"""An item can be asked several times. Each asking has a reply and an answer, and these settle the item's own."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from hsri_eval.records import FOLLOW_UP, REASK, Reply, asking_key, cause_of
from hsri_eval.store.codec import reply_check
from postprocess import Answer


def after(first: Reply, kind: str) -> str:
    """The name of an asking that continues this very reply."""
    return f"{kind} {reply_check(first):08x}"


class Settled(NamedTuple):
    """`reply` is the model's word on the item, and `other` is what it replaced, or what was read beside it."""

    reply: Reply | None
    answer: Answer | None
    other: Reply | None = None
    due: str | None = None
    """The name of the asking that comes next, or "" for the first."""


@dataclass(frozen=True)
class Rule:
    """Whether follow-ups count, and whether an item that lacks its own is unfinished."""

    follows_up: bool = False
    owes: bool = False

    def settle(
        self, name: str, replies: Mapping[str, Reply], answers: Mapping[str, Answer], number: int = 0
    ) -> Settled:
        """One round of an item."""
        first, answer = replies.get(key := asking_key(name, None, number)), answers.get(key)
        if first is None or first.error is not None:
            return Settled(first, None, due="")
        if first.follow_up:
            asking = after(first, REASK)
            second = replies.get(key := asking_key(name, asking, number))
            if second is None:
                return Settled(first, None, due=asking)
            return Settled(second, answers.get(key), first, None if second.error is None else asking)
        if not (self.follows_up and answer and _calls_for_one(first, answer)):
            return Settled(first, answer)
        asking = after(first, FOLLOW_UP)
        second, said = replies.get(key := asking_key(name, asking, number)), answers.get(key)
        if said and said.status != "undecided":
            return Settled(first, replace(answer, **_reading(said)), second)
        if said:
            return Settled(first, answer, second)
        due = asking if second is None or second.error is not None else None
        # A conversation that is too long for the model would be so at every attempt.
        if not self.owes or (second and second.cause == "prompt too long"):
            return Settled(first, answer, due=due)
        failed = Answer((), "failed", FOLLOW_UP, second.error) if second and second.error is not None else None
        return Settled(first, failed, due=due)

    def settle_all(
        self, name: str, replies: Mapping[str, Reply], answers: Mapping[str, Answer], count: int
    ) -> list[Settled]:
        """Its rounds. Until all are settled an item has no score, so then there is just one, which says why."""
        rounds = [self.settle(name, replies, answers, number) for number in range(count)]
        if count == 1 or all(own.answer and own.answer.status != "failed" for own in rounds):
            return rounds
        failed = [own for own in rounds if cause_of(own.reply, own.answer)]
        return failed[:1] or [next(own for own in rounds if not own.answer)]


def _calls_for_one(reply: Reply, answer: Answer) -> bool:
    """After a reply that is empty or was cut off, a small model simply names the first option."""
    return answer.status == "undecided" and bool((reply.reply or "").strip()) and not reply.is_cut_off


def _reading(answer: Answer) -> dict[str, Any]:
    """Without what the LLM extractor cost, which stays with the first reply's answer."""
    return {name: getattr(answer, name) for name in ("answer", "status", "method", "reason", "evidence")}
