"""Divide a budget among models and shards, and order the clips so that a run that stops early is a fair sample."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from hsri_eval.engine.plan import Plan, by_unit
from hsri_eval.files.digests import rank, seeded
from hsri_eval.models.base import Backend
from hsri_eval.models.providers import listed_as
from hsri_eval.prices import Prices
from hsri_eval.records import Item, Reply, SavedReply, grouped
from hsri_eval.scoring.extractors import extractor_class
from hsri_eval.scoring.judges import llms_of
from hsri_eval.scoring.spending import priced
from hsri_eval.settings.parts import DEFAULT_FRAMES
from hsri_eval.store.folder import RunFolder
from hsri_eval.store.rounds import are_done, round_count

_ROUGH_TOKENS = {"frame": 600, "question": 400, "reply": 100, "extraction": 200}
_ROUGH_PRICES = Prices(price_in=2, price_out=10)
"""Only for weighing the share of a deployment whose model is not yet known."""


class Share(NamedTuple):
    """One model or shard: its `weight` in the whole, what it has `spent`, and whether it needs no more."""

    weight: float
    spent: float
    is_done: bool = False


def allowance(budget: float, shares: Sequence[Share], index: int) -> float:
    """What one share may still spend. The allowances never add up to more than the budget.

    The unfinished shares divide what the finished ones leave. If one has overspent, the others get less.
    """
    left = budget - sum(share.spent for share in shares if share.is_done)
    weight = sum(share.weight for share in shares if not share.is_done) or 1.0
    unused = [0.0 if share.is_done else max(0.0, left * share.weight / weight - share.spent) for share in shares]
    if not unused[index]:
        return 0.0
    return max(0.0, budget - sum(share.spent for share in shares)) * unused[index] / sum(unused)


def divide(budget: float, groups: Sequence[tuple[Backend, Sequence[tuple[Plan, RunFolder]]]]) -> list[float]:
    """Each model's total budget in a sweep, chosen so that all the models get about equally far."""
    if len(groups) == 1:
        return [budget]
    shares = [_share(model, runs) for model, runs in groups]
    return [share.spent + allowance(budget, shares, index) for index, share in enumerate(shares)]


def _share(model: Backend, runs: Sequence[tuple[Plan, RunFolder]]) -> Share:
    weight, spent, is_done = 0.0, 0.0, True
    for plan, folder in runs:
        frames = plan.settings.frames or (DEFAULT_FRAMES if plan.settings.sees_footage else 0)
        requests = sum(round_count(item, plan.settings) for item in plan.items)
        read = _ROUGH_TOKENS["frame"] * frames * len(by_unit(plan.items)) + _ROUGH_TOKENS["question"] * requests
        rough = Reply(output_tokens=_ROUGH_TOKENS["reply"], input_tokens=read // requests, tier=plan.settings.tier)
        hosted = (llm for llm in llms_of(plan.settings) if extractor_class(llm).is_served)
        llm_prices = (Prices(listed_as(llm.extractor, llm.extractor_url)) for llm in hosted)
        extraction = sum(price.cost(Reply(input_tokens=_ROUGH_TOKENS["extraction"])) or 0.0 for price in llm_prices)
        prices = _ROUGH_PRICES if model.prices.awaits_a_reply else model.prices
        weight += ((prices.cost(rough) or 0.0) + extraction) * requests
        if not folder.started():
            is_done = False
            continue
        replies, answer_set = folder.replies(), folder.answer_set(plan.settings)
        answers = answer_set.read(replies)
        spent += cost_of([*replies.values(), *replies.superseded], model.prices)
        spent += sum(answer.cost or 0.0 for answer in answers.values())
        is_done &= are_done(plan.items, plan.settings, replies, answers)
    return Share(weight, spent, is_done)


def cost_of(replies: Iterable[SavedReply], prices: Prices) -> float:
    """What these replies cost. A reply that was copied from another run cost nothing."""
    return sum(priced(reply, prices, is_needed=True).cost or 0.0 for reply in replies if not reply.copied_from)


def fair_order(items: Sequence[Item], seed: int) -> dict[str, float]:
    """A position from 0 to 1 for each clip. Clips with the same participant and tasks are spaced evenly."""
    units = by_unit(items)
    positions = {}
    for stratum, members in grouped(units, lambda unit: _stratum(units[unit])).items():
        offset = seeded(seed, "order", stratum).random()
        for number, unit in enumerate(sorted(members, key=lambda unit: rank(seed, "order", unit))):
            positions[unit] = (number + offset) / len(members)
    return positions


def _stratum(items: Sequence[Item]) -> str:
    return " ".join([items[0].cluster, *sorted({item.task for item in items})])
