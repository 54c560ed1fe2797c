"""Items that deserve a second look: those that models get right without the video, or get wrong in the same way."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from math import comb, prod

from hsri_eval.analysis.conditions import model_name, numbered
from hsri_eval.errors import InputError
from hsri_eval.records import Item, Outcome, chose_the_gold, grouped
from hsri_eval.scorers.choice.rotation import meanings
from hsri_eval.scoring.run import Run
from hsri_eval.store.codec import items_digest

_NOT_MODELS = ("baseline", "people")
ByModel = Sequence[Sequence[Outcome]]
"""One item's outcomes: for each model, every rotation and sample of each of its runs."""


@dataclass(frozen=True)
class ItemList:
    """The `ids` found among the items that were `compared`, and how many would be if every model guessed."""

    ids: Sequence[str]
    compared: int
    by_chance: float
    models: Sequence[str]


@dataclass(frozen=True)
class SuspectItems:
    """A list is None if fewer than two models have the runs that it needs. `notes` then say so."""

    right_without_video: ItemList | None
    agreed_against_gold: ItemList | None
    notes: Sequence[str]


def suspect_items(runs: Sequence[Run], items: Sequence[Item], known: Sequence[Item]) -> SuspectItems:
    """Look among the `items`. Every multiple-choice item of the runs must be one of the `known` items."""
    usable = [run for run in runs if not run.settings.control and run.settings.model.split(":")[0] not in _NOT_MODELS]
    notes = []
    if len(usable) < len(runs):
        notes.append(f"Controls, baselines and people are left out: {len(runs) - len(usable)} of {len(runs)} runs.")
    by_id = {item.id: item for item in known}
    for run in usable:
        _check_items(run, by_id)
    with_gold = [item for item in items if item.options and item.gold]
    has_video = any(item.clip for item in items)
    blind = _by_model([run for run in usable if has_video and not run.settings.sees_footage])
    # A model that was denied the video may be wrong for that reason alone, which says nothing about the gold.
    sighted = _by_model([run for run in usable if run.settings.sees_footage or not has_video])
    if has_video and len(blind) < 2:
        notes.append(f"Items right without the video need two models run with --frames 0, not {len(blind)}.")
    if len(sighted) < 2:
        models = "models that saw the video" if has_video else "models"
        notes.append(f"Items agreed against the gold need two {models}, not {len(sighted)}.")
    if len(blind) < 2 and len(sighted) < 2:
        raise InputError(" ".join(["--runs needs at least two distinct models.", *notes]))
    return SuspectItems(
        _find(blind, [item for item in with_gold if item.clip], _all_right, _chance_all_right),
        _find(sighted, with_gold, _same_wrong_answer, _chance_of_same_wrong_answer),
        notes,
    )


def _check_items(run: Run, known: Mapping[str, Item]) -> None:
    for item in run.items:
        if item.options and (item.id not in known or items_digest([item]) != items_digest([known[item.id]])):
            fault = "has another question, options or gold" if item.id in known else "is not"
            raise InputError(
                f"{run.path} is a run of other items: its {item.id} {fault} in this data. Leave that run out, or give "
                f"describe its benchmark, --data, --seed and other flags, as --config {run.path / 'run.json'} does."
            )


def _by_model(runs: Sequence[Run]) -> list[list[Run]]:
    """The same weights are one model, whatever their label, their settings or the back end that served them."""

    def weights(run: Run) -> tuple[object, ...]:
        model = run.identity.model
        return run.settings.model.partition(":")[2], model.get("adapter"), model.get("model_version")

    return list(grouped(runs, weights).values())


def _find(
    models: Sequence[Sequence[Run]],
    items: Sequence[Item],
    is_listed: Callable[[ByModel], bool],
    chance: Callable[[ByModel], float],
) -> ItemList | None:
    if len(models) < 2:
        return None
    scored = [_scored_rounds(runs) for runs in models]
    shared = [item.id for item in items if all(item.id in of_model for of_model in scored)]
    names = numbered(model_name(runs[0]) for runs in models)
    if not shared:
        raise InputError(
            f"{', '.join(names)} share no scored multiple-choice item that has a gold. Run them on the same items."
        )
    outcomes = {item_id: [of_model[item_id] for of_model in scored] for item_id in shared}
    ids = [item_id for item_id, by_model in outcomes.items() if is_listed(by_model)]
    return ItemList(ids, len(shared), sum(map(chance, outcomes.values())), names)


def _scored_rounds(runs: Sequence[Run]) -> dict[str, list[Outcome]]:
    """By the item's id. A failure on our side or a server's is no answer of the model's."""
    whole = (outcome for run in runs for outcome in run.outcomes if all(one.scored for one in outcome.rounds))
    return grouped((one for outcome in whole for one in outcome.rounds), lambda one: one.item.id)


def _all_right(by_model: ByModel) -> bool:
    return all(outcome.correct for outcomes in by_model for outcome in outcomes)


def _same_wrong_answer(by_model: ByModel) -> bool:
    every = [outcome for outcomes in by_model for outcome in outcomes]
    are_wrong = all(outcome.chosen and not outcome.correct for outcome in every)
    return are_wrong and len({meanings(outcome.item, outcome.chosen) for outcome in every}) == 1


def _guess_size(outcome: Outcome) -> int:
    """A guess has as many options as the model chose, since choosing more can make a right answer likelier."""
    return max(1, len(outcome.chosen)) if outcome.item.multiple else 1


def _guesses(outcome: Outcome) -> tuple[int, int]:
    """How many of the possible guesses are right, and how many there are."""
    item, size = outcome.item, _guess_size(outcome)
    if outcome.is_right is chose_the_gold:
        right = int(size == len(item.gold))
    else:
        right = sum(outcome.is_right(item, guess) for guess in combinations(item.options, size))
    return right, comb(len(item.options), size)


def _chance_all_right(by_model: ByModel) -> float:
    return prod(right / possible for right, possible in (_guesses(outcomes[0]) for outcomes in by_model))


def _chance_of_same_wrong_answer(by_model: ByModel) -> float:
    if len({_guess_size(outcomes[0]) for outcomes in by_model}) > 1:
        return 0.0
    right, possible = _guesses(by_model[0][0])
    return (possible - right) * (1 / possible) ** len(by_model)
