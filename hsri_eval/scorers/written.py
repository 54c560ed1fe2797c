"""The scorer of written answers. A judge compares each with its references, and with those of another item."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from operator import attrgetter
from statistics import fmean

from hsri_eval.errors import InputError
from hsri_eval.files.digests import seeded
from hsri_eval.records import Estimate, Grade, Item, Judgement, Metric, Outcome, Reply, grouped
from hsri_eval.scorers.base import Asked, Scoring
from postprocess import Answer, split_thinking

ACCEPTED = "accepted"
_OTHER_ITEM = "judge_chance_item"
"""The key in an item's `meta` of the question and the references by which its answer is judged for chance."""
_FINAL_ANSWER = re.compile(r"^[\s*#_]*(?:final )?answer[\s*_]*:[\s*_]*", re.IGNORECASE | re.MULTILINE)
Judge = Callable[[str, Sequence[str], str], Answer]
"""From a question, its references and an answer to a verdict."""


def _accepted_for_another_item(outcome: Outcome) -> float:
    answers = (sample.answer for sample in outcome.rounds)
    return fmean(isinstance(answer, Judgement) and answer.for_another_item == ACCEPTED for answer in answers)


JUDGE_CHANCE = Metric(
    "judge_chance",
    "How often the judge accepts an answer as the answer to another participant's item of the same task and kind.",
    of_item=_accepted_for_another_item,
    covers=lambda item: _OTHER_ITEM in item.meta,
)
JUDGED_ACCURACY = Metric(
    "judged_accuracy",
    "The share of answers that are right, by a judge's verdict on each written answer.",
    shown="chart",
    against_baselines=True,
    of_item=attrgetter("score"),
    chance=JUDGE_CHANCE.name,
)


class Written(Scoring):
    """Verdicts are saved in the run folder, since a judge costs time or money."""

    headline = JUDGED_ACCURACY
    signature = "a judge"

    def __init__(self) -> None:
        """Written answers need no `Scorer` to wrap."""

    def baselines(self, outcomes: Sequence[Outcome]) -> dict[str, float]:
        return {}

    def further_metrics(self, outcomes: Sequence[Outcome], asked: Asked) -> dict[str, Estimate]:
        if paired := [outcome for outcome in outcomes if _OTHER_ITEM in outcome.item.meta]:
            return {JUDGE_CHANCE.name: asked.estimate(JUDGE_CHANCE, paired)}
        return {JUDGE_CHANCE.name: Estimate(None, note="judge chance needs items of one kind from two clusters")}

    def check(self, item: Item) -> Item:
        if item.target is None:
            return item
        references = [item.target] if isinstance(item.target, str) else list(item.target)
        if not references or not all(isinstance(text, str) and text.strip() for text in references):
            raise InputError(f"The target of {item.id} should be one or more reference texts, not {item.target!r}.")
        return replace(item, target=references)

    def with_other_items(self, items: Sequence[Item]) -> list[Item]:
        """Each item is paired with one of another cluster now, so that any shard can judge its answers for chance."""
        pools = grouped((item for item in items if item.target), lambda item: (item.task, item.meta.get("kind")))
        clusters = {kind: {item.cluster for item in pool} for kind, pool in pools.items()}
        paired = []
        for item in items:
            kind, other = (item.task, item.meta.get("kind")), item
            if len(clusters.get(kind, ())) > 1:
                generator = seeded(0, "judge chance", item.id)
                while other.cluster == item.cluster:
                    other = generator.choice(pools[kind])
                item = replace(item, meta={**item.meta, _OTHER_ITEM: {"question": other.ask, "target": other.target}})
            paired.append(item)
        return paired

    def answer(self, reply: Reply) -> Answer:
        """Whether there is anything to judge. An answer that was cut off is judged as far as it goes."""
        if reply.is_refusal:
            return Judgement((), "no_answer", "rule", "refusal")
        if not re.search(r"\w", written_answer(reply)):
            return Judgement((), "no_answer", "rule", "cut_off" if reply.is_cut_off else "empty")
        return Judgement((), "answered", "rule")

    def graded(self, outcome: Outcome) -> Outcome:
        if not (outcome.scored and outcome.reply):
            return outcome
        text = None if outcome.status == "no_answer" else written_answer(outcome.reply)
        score = float(outcome.status == "answered" and outcome.reason == ACCEPTED)
        return replace(outcome, grade=Grade(text, score, (score, 1.0)))


WRITTEN = Written()


def written_answer(reply: Reply) -> str:
    """The reply without its thinking. Reasoning that leads up to a line "Answer:" is thinking too."""
    return _FINAL_ANSWER.split(split_thinking(reply.reply or "")[1])[-1].strip()


def judged(item: Item, reply: Reply, judge: Judge) -> Judgement:
    """The verdicts on a reply, for its own item and for the other. If either request fails, both are asked again."""
    text = written_answer(reply)
    own = Judgement(**vars(judge(item.ask, item.target, text)))
    if own.status == "failed" or not (other_item := item.meta.get(_OTHER_ITEM)):
        return own
    other = judge(other_item["question"], other_item["target"], text)
    usage = {
        name: getattr(own, name) + getattr(other, name)
        for name in ("attempts", "seconds", "input_tokens", "output_tokens")
    }
    cost = (own.cost or 0.0) + other.cost if other.cost else own.cost
    if other.status == "failed":
        return replace(own, status="failed", reason=other.reason, evidence=None, cost=cost, **usage)
    verdict = other.reason if other.status == "answered" else other.status
    return replace(own, for_another_item=verdict, cost=cost, **usage)
