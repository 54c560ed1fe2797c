"""The scorer of items with options: what is right, chance, rotations, votes and the probabilities of keys."""

import math
from collections.abc import Sequence
from dataclasses import replace
from operator import attrgetter
from statistics import fmean

from hsri_eval.errors import InputError
from hsri_eval.records import Estimate, Item, Metric, Outcome, Reply
from hsri_eval.scorers.base import Asked, Scoring
from hsri_eval.scorers.choice.labels import chance_of_one_choice, highest
from hsri_eval.scorers.choice.probabilities import BRIER, ECE, GOLD_PROBABILITY, calibration_error
from hsri_eval.scorers.choice.rounds import (
    CIRCULAR_ACCURACY,
    CIRCULAR_CHANCE,
    VOTE_ACCURACY,
    VOTE_CHANCE,
    chance_of_winning_the_vote,
    winner_of_the_vote,
)
from postprocess import Answer

ACCURACY = Metric(
    "accuracy",
    "The share of answers that are right.",
    shown="chart",
    against_baselines=True,
    of_item=attrgetter("score"),
)
METRICS = (ACCURACY, GOLD_PROBABILITY, BRIER, ECE, CIRCULAR_ACCURACY, CIRCULAR_CHANCE, VOTE_ACCURACY, VOTE_CHANCE)
_EVEN = math.log(0.5)


def _chance_of_any_answer(outcome: Outcome) -> float:
    """Where several options can be chosen, a random answer is any non-empty set of them."""
    return 1 / (2 ** len(outcome.item.options) - 1) if outcome.item.multiple else chance_of_one_choice(outcome)


class MultipleChoice(Scoring):
    """The run's extractor reads these replies, and its answers are saved rather than worked out again."""

    headline = ACCURACY

    def __init__(self) -> None:
        """Multiple choice needs no `Scorer` to wrap."""

    def baselines(self, outcomes: Sequence[Outcome]) -> dict[str, float]:
        return {"chance": fmean(map(_chance_of_any_answer, outcomes))}

    def further_metrics(self, outcomes: Sequence[Outcome], asked: Asked) -> dict[str, Estimate]:
        metrics = {}
        if asked.by_keys:
            metrics = {metric.name: asked.estimate(metric, outcomes) for metric in (GOLD_PROBABILITY, BRIER)}
            metrics[ECE.name] = calibration_error(outcomes)
        if asked.circular and (single := [outcome for outcome in outcomes if not outcome.item.multiple]):
            accuracy = asked.estimate(CIRCULAR_ACCURACY, single)
            if len(single) < len(outcomes):
                accuracy = accuracy.with_note("circular accuracy leaves out the items that take several options")
            metrics[CIRCULAR_ACCURACY.name] = accuracy
            metrics[CIRCULAR_CHANCE.name] = Estimate(asked.estimate(CIRCULAR_CHANCE, single).value)
        if outcomes[0].is_sampled and not outcomes[0].item.answered_by:
            metrics[VOTE_ACCURACY.name] = asked.estimate(VOTE_ACCURACY, outcomes)
            chance = replace(VOTE_CHANCE, of_item=lambda outcome: _chance_of_vote(outcome, asked))
            metrics[VOTE_CHANCE.name] = Estimate(asked.estimate(chance, outcomes).value)
        return metrics

    def check(self, item: Item) -> Item:
        if not item.options:
            raise InputError(f"{item.id} has no options. Give it some, or give its task {item.task} a scorer.")
        if item.target is not None and not (item.gold and set(item.gold) <= item.options.keys()):
            raise InputError(f"The gold of {item.id}, {item.target}, is not among its options.")
        return item

    def graded(self, outcome: Outcome) -> Outcome:
        return outcome


def _chance_of_vote(outcome: Outcome, asked: Asked) -> float:
    """Where several options can be chosen, chance may depend on the answer, so the vote's winner sets it."""
    if not outcome.item.multiple:
        return chance_of_winning_the_vote(outcome)
    winner = winner_of_the_vote(outcome)
    return asked.baselines([winner]).get("chance", 0.0) if winner else 0.0


def likeliest(item: Item, reply: Reply) -> Answer:
    """The answer that a reply's log-likelihoods give."""
    if reply.low_option_probability:
        return Answer((), "undecided", "likelihood", "outside")
    totals = dict(zip(item.options, reply.loglikelihoods or (), strict=True))
    if item.multiple:
        chosen = tuple(key for key, yes in totals.items() if yes > _EVEN)
        is_tied = any(math.isclose(yes, _EVEN) for yes in totals.values())
    else:
        chosen = highest(totals)
        # A table can list one option twice, and a tie between those two leaves no doubt.
        is_tied = len({item.options[key] for key in chosen}) > 1
        chosen = chosen[:1]
    if is_tied:
        return Answer((), "undecided", "likelihood", "tie")
    return Answer(chosen, "answered" if chosen else "no_answer", "likelihood")
