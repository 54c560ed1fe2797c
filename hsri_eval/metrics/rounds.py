"""The metrics of items that were asked in several rounds. The item stays the unit of each interval."""

from collections import Counter
from collections.abc import Sequence
from statistics import fmean

from hsri_eval.records import Estimate, Metric, Outcome


def is_right_every_time(outcome: Outcome) -> bool:
    return all(one.correct for one in outcome.rounds)


def wins_the_vote(outcome: Outcome) -> bool:
    """A sample that chose nothing has no vote, and a tie is no answer."""
    votes = Counter(one.chosen for one in outcome.rounds if one.chosen).most_common(2)
    if not votes or (len(votes) == 2 and votes[0][1] == votes[1][1]):
        return False
    return outcome.is_right(outcome.item, votes[0][0])


def chance_every_time(outcome: Outcome) -> float:
    return float(len(outcome.item.options) ** -len(outcome.rounds))


CIRCULAR_CHANCE = Metric(
    "circular_chance", "The circular accuracy of choosing at random in each rotation.", of_item=chance_every_time
)
CIRCULAR_ACCURACY = Metric(
    "circular_accuracy",
    "The share of single-choice items that are right in every rotation of their options.",
    shown="chart",
    best="highest",
    of_item=is_right_every_time,
    chance=CIRCULAR_CHANCE.name,
)
VOTE_ACCURACY = Metric(
    "vote_accuracy",
    "The share of items whose commonest answer is right. A tied vote is no answer.",
    shown="chart",
    against_baselines=True,
    of_item=wins_the_vote,
)


def mean_of_samples(estimates: Sequence[Estimate]) -> Estimate:
    """Of one metric in each sample. The interval is as wide as one sample's, which is never too narrow."""
    values = [estimate.value for estimate in estimates if estimate.value is not None]
    intervals = [estimate.ci95 for estimate in estimates if estimate.ci95]
    if len(values) < len(estimates):
        return estimates[0]
    ends = (fmean(low for low, _ in intervals), fmean(high for _, high in intervals)) if intervals else None
    return Estimate(fmean(values), ends if len(intervals) == len(estimates) else None, estimates[0].note)
