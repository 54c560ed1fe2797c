"""HSRI's metrics, and the baselines that show what its tasks give away."""

from collections.abc import Callable, Sequence
from statistics import fmean

from hsri_eval.benchmarks.hsri.tasks import COMMONEST_ATTRIBUTE, FIXED_OPTION_TASKS, TASKS
from hsri_eval.metrics.intervals import share
from hsri_eval.metrics.labels import (
    chance_of_containing,
    chance_of_overlap,
    duration_accuracy,
    macro_f1,
    majority_accuracy,
)
from hsri_eval.records import Estimate, Item, Outcome


def _exact(outcome: Outcome) -> bool:
    return set(outcome.chosen) == set(outcome.item.gold)


def _by_luck(chance: Callable[[int, int, int], float], outcomes: Sequence[Outcome]) -> float:
    return fmean(chance(len(o.item.options), len(o.item.gold), len(o.chosen)) for o in outcomes)


def label_metrics(outcomes: Sequence[Outcome]) -> dict[str, Estimate]:
    task, clusters = outcomes[0].item.task, [outcome.item.cluster for outcome in outcomes]
    if task not in FIXED_OPTION_TASKS:
        return {}
    metrics = {"macro_f1": macro_f1([o.item.gold for o in outcomes], [o.chosen for o in outcomes], clusters)}
    if task == "attribute":
        metrics |= {
            "partial_match": share([not set(o.chosen).isdisjoint(o.item.gold) for o in outcomes], clusters),
            "exact_match": share([_exact(outcome) for outcome in outcomes], clusters),
            "mean_chosen": Estimate(fmean(len(outcome.chosen) for outcome in outcomes)),
            "random_accuracy": Estimate(_by_luck(chance_of_containing, outcomes)),
            "random_partial_match": Estimate(_by_luck(chance_of_overlap, outcomes)),
        }
    return metrics


def overall_metrics(outcomes: Sequence[Outcome]) -> dict[str, Estimate]:
    clusters, tasks = [o.item.cluster for o in outcomes], [o.item.task for o in outcomes]
    metrics = {
        "accuracy": share([outcome.correct for outcome in outcomes], clusters, tasks),
        "accuracy_with_exact_match": share([_exact(outcome) for outcome in outcomes], clusters, tasks),
    }
    if (covered := len(set(tasks))) == len(TASKS):
        return metrics
    partial = f"the mean of {covered} of the {len(TASKS)} tasks"
    return {name: Estimate(m.value, m.ci95, "; ".join(filter(None, (partial, m.note)))) for name, m in metrics.items()}


def shortcut_baselines(outcomes: Sequence[Outcome]) -> dict[str, float]:
    items = [outcome.item for outcome in outcomes]
    task, baselines = items[0].task, {"majority": majority_accuracy([item.gold for item in items])}
    if task == "attribute":
        baselines["chance"] = _by_luck(chance_of_containing, outcomes)
    durations = [item.clip.end - item.clip.start for item in items if item.clip]
    if task in ("detection", "error_detection") and durations:
        found = duration_accuracy(durations, [item.gold[0] for item in items], [item.cluster for item in items])
        baselines |= {} if found is None else {"duration_only": found}
    if "options_about_mechanics" in items[0].meta:
        baselines["mechanics_only"] = fmean(map(_mechanics_hit, items))
    return baselines


def _mechanics_hit(item: Item) -> float:
    """The chance of being right by picking an option about the commonest attribute, or any if there is none."""
    about: int = item.meta["options_about_mechanics"]
    return (COMMONEST_ATTRIBUTE in item.meta["attributes"]) / about if about else 1 / len(item.options)
