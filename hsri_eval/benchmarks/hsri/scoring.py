"""HSRI's metrics, and the baselines that score its tasks without understanding the clip."""

from collections.abc import Callable, Sequence
from functools import partial
from operator import attrgetter
from statistics import fmean

from hsri_eval.benchmarks.base import share_of
from hsri_eval.benchmarks.hsri.items import COMMONEST_ATTRIBUTE
from hsri_eval.metrics.columns import CLUSTER, column
from hsri_eval.records import Estimate, Item, Metric, Outcome, chose_the_gold
from hsri_eval.scorers.choice.labels import chance_of_containing, chance_of_overlap, duration_accuracy, macro_f1

Outcomes = Sequence[Outcome]
Shortcut = Callable[[Outcomes], dict[str, float]]
_GOLD, _CHOSEN = attrgetter("item.gold"), attrgetter("chosen")


def contains_the_gold(item: Item, chosen: tuple[str, ...]) -> bool:
    """The paper's rule, under which choosing every option is always right."""
    return chosen == item.gold or set(item.gold).issubset(chosen)


def _is_exact(outcome: Outcome) -> bool:
    return chose_the_gold(outcome.item, outcome.chosen)


def _share_exact(outcome: Outcome) -> float:
    return fmean(map(_is_exact, outcome.rounds)) if outcome.is_sampled else float(_is_exact(outcome))


def _sizes(outcome: Outcome) -> tuple[int, int, int]:
    return len(outcome.item.options), len(outcome.item.gold), len(outcome.chosen)


def _by_luck(chance: Callable[[int, int, int], float], outcomes: Outcomes) -> float:
    sizes = column(outcomes, _sizes)
    chances = {of_item: chance(*of_item) for of_item in sizes.distinct}
    return fmean([*map(chances.__getitem__, sizes)])


def _macro_f1(outcomes: Outcomes) -> Estimate:
    return macro_f1(column(outcomes, _GOLD), column(outcomes, _CHOSEN), column(outcomes, CLUSTER))


MACRO_F1 = Metric(
    "macro_f1",
    "The plain mean of each option's F1, over the options that are right for some item.",
    _macro_f1,
    label="macro-F1",
    best="highest",
)
SET_METRICS = (
    Metric(
        "partial_match",
        "The share of answers that choose at least one right attribute.",
        share_of(lambda o: not set(o.chosen).isdisjoint(o.item.gold)),
        shown="table",
        best="highest",
        chance="random_partial_match",
    ),
    Metric(
        "exact_match",
        "The share of answers that choose all the right attributes and no others.",
        share_of(_is_exact),
        shown="table",
        best="highest",
    ),
    Metric(
        "mean_chosen",
        "The mean number of attributes that an answer chooses.",
        lambda outcomes: fmean(len(o.chosen) for o in outcomes),
        "number",
        "table",
    ),
    Metric(
        "random_accuracy",
        "The accuracy of choosing as many attributes as the model did, at random.",
        partial(_by_luck, chance_of_containing),
        shown="note",
    ),
    Metric(
        "random_partial_match",
        "The Partial Match of choosing as many attributes as the model did, at random.",
        partial(_by_luck, chance_of_overlap),
        shown="table",
    ),
)
WITH_EXACT_MATCH = Metric(
    "accuracy_with_exact_match",
    "Overall accuracy, if an answer to the attribute task is right only when it is an exact match.",
    shown="table",
    best="highest",
    of_item=_share_exact,
)


def choosing_as_many(outcomes: Outcomes) -> dict[str, float]:
    return {"chance": _by_luck(chance_of_containing, outcomes)}


def duration_only(outcomes: Outcomes) -> dict[str, float]:
    items = [outcome.item for outcome in outcomes]
    durations = [item.clip.end - item.clip.start for item in items if item.clip and item.clip.end is not None]
    if not durations:
        return {}
    accuracy = duration_accuracy(durations, [item.gold[0] for item in items], [item.cluster for item in items])
    return {} if accuracy is None else {"duration_only": accuracy}


def mechanics_only(outcomes: Outcomes) -> dict[str, float]:
    """The accuracy of picking an option about the commonest attribute, or any option if none is about it."""

    def chance(item: Item) -> float:
        matching: int = item.meta["options_about_mechanics"]
        return (COMMONEST_ATTRIBUTE in item.meta["attributes"]) / matching if matching else 1 / len(item.options)

    # The authors' task files do not give the attributes of their options.
    is_known = "options_about_mechanics" in outcomes[0].item.meta
    return {"mechanics_only": fmean(chance(outcome.item) for outcome in outcomes)} if is_known else {}
