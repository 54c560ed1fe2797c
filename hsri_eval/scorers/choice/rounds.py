"""The metrics of items that were asked in several rounds. The item stays the unit of each interval."""

from collections import Counter
from functools import cache

import numpy as np
import scipy

from hsri_eval.metrics.intervals import Array
from hsri_eval.records import Metric, Outcome, grouped
from hsri_eval.scorers.choice.labels import chance_of_one_choice
from hsri_eval.scorers.choice.rotation import meanings


def is_right_every_time(outcome: Outcome) -> bool:
    return all(rotation.correct for rotation in outcome.rounds)


def winner_of_the_vote(outcome: Outcome) -> Outcome | None:
    """A sample with the commonest answer, if that answer leads whatever the undecided samples chose."""
    voters = (sample for sample in outcome.rounds if sample.chosen)
    answers = grouped(voters, lambda sample: meanings(sample.item, sample.chosen))
    ranked = sorted(answers.values(), key=len, reverse=True)
    undecided = sum(sample.status == "undecided" for sample in outcome.rounds)
    runner_up_votes = len(ranked[1]) if len(ranked) > 1 else 0
    return ranked[0][0] if ranked and len(ranked[0]) > runner_up_votes + undecided else None


def wins_the_vote(outcome: Outcome) -> bool:
    winner = winner_of_the_vote(outcome)
    return winner is not None and winner.correct


def chance_every_time(outcome: Outcome) -> float:
    return chance_of_one_choice(outcome) ** len(outcome.rounds)


def chance_of_winning_the_vote(outcome: Outcome) -> float:
    """For a single-choice item, if each sample picks an option at random. Options with one text are one answer."""
    item = outcome.item
    answers = grouped(item.options, lambda key: meanings(item, (key,))).values()
    sizes = tuple(sorted(map(len, answers)))
    right = (keys for keys in answers if outcome.is_right(item, (keys[0],)))
    return sum(_chance_of_most_votes(len(keys), sizes, len(outcome.rounds)) for keys in right)


@cache
def _chance_of_most_votes(size: int, sizes: tuple[int, ...], samples: int) -> float:
    """The chance that an answer which `size` of the options share gets more votes than any other.

    Votes among answers are distributed as independent Poisson counts that happen to sum to the number of samples.
    """
    counts = np.arange(samples + 1)

    def poisson(options: int) -> Array:
        mean = samples * options / sum(sizes)
        return np.asarray(np.exp(scipy.special.xlogy(counts, mean) - mean - scipy.special.gammaln(counts + 1)))

    rivals = Counter(sizes) - Counter([size])
    chance = 0.0
    for votes in range(1, samples + 1):
        total_of_rivals = np.eye(1, samples - votes + 1)[0]
        for rival in rivals.elements():
            total_of_rivals = np.convolve(total_of_rivals, poisson(rival)[:votes])[: samples - votes + 1]
        chance += poisson(size)[votes] * total_of_rivals[-1]
    return float(chance / poisson(sum(sizes))[samples])


CIRCULAR_CHANCE = Metric(
    "circular_chance", "The circular accuracy of choosing at random in each rotation.", of_item=chance_every_time
)
CIRCULAR_ACCURACY = Metric(
    "circular_accuracy",
    "The share of single-choice items that are right in every rotation of their options.",
    shown="chart",
    best="highest",
    of_item=is_right_every_time,
    covers=lambda item: not item.multiple,
    chance=CIRCULAR_CHANCE.name,
)
OF_EVERY_ROTATION = (CIRCULAR_ACCURACY, CIRCULAR_CHANCE)
VOTE_CHANCE = Metric("vote_chance", "The vote accuracy of choosing at random in each sample.")
VOTE_ACCURACY = Metric(
    "vote_accuracy",
    "The share of items whose commonest answer is right. A vote that is tied, or that the undecided samples could "
    "tie, is no answer.",
    shown="chart",
    best="highest",
    of_item=wins_the_vote,
    chance=VOTE_CHANCE.name,
)
