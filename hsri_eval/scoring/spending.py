"""What a run used and cost, in all and for each item."""

from collections.abc import Sequence
from dataclasses import replace
from operator import attrgetter
from statistics import fmean

from hsri_eval.metrics.spending import COST, INPUT_TOKENS, OUTPUT_TOKENS
from hsri_eval.prices import Prices
from hsri_eval.records import Estimate, Outcome, SavedReply
from postprocess import Answer

_PARTS = ("cached_tokens", "written_tokens", "thinking_tokens")


def priced(reply: SavedReply, prices: Prices, *, is_needed: bool = False) -> SavedReply:
    """The reply with its cost. It keeps the list price that it was saved with, unless the user gave prices.

    With `is_needed`, a reply that was saved without a cost gets today's list price.
    """
    if not (reply.input_tokens or reply.output_tokens):
        return reply
    is_priced_anew = prices.price_in is not None or (is_needed and reply.cost is None)
    return replace(reply, cost=prices.cost(reply)) if is_priced_anew else reply


def _cost_of(replies: Sequence[SavedReply]) -> float | None:
    """None if any paid reply lacks a price or a count of tokens."""
    paid = [reply for reply in replies if reply.input_tokens or (reply.error is None and reply.finish == "stop")]
    costs = [reply.cost for reply in paid if reply.cost is not None]
    return sum(costs) if costs and len(costs) == len(paid) else None


def _answers(outcomes: Sequence[Outcome]) -> list[Answer]:
    return [round_.answer for outcome in outcomes for round_ in outcome.rounds if round_.answer]


def usage(outcomes: Sequence[Outcome], received: Sequence[SavedReply]) -> dict[str, float]:
    """What this run paid for: every reply that it `received`, except those copied from another run of its sweep."""
    replies = [reply for reply in received if not reply.copied_from]
    answers = _answers(outcomes)
    used: dict[str, float] = {
        prefix + name: round(sum(map(attrgetter(name), records)), 3)
        for prefix, records in (("", replies), ("extractor_", answers))
        for name in ("input_tokens", "output_tokens", "seconds")
    }
    used |= {name: count for name in _PARTS if (count := sum(filter(None, map(attrgetter(name), replies))))}
    if extraction := sum(answer.cost or 0.0 for answer in answers):
        used["extractor_cost"] = round(extraction, 9)
    if _cost_of(received) is not None:
        used["cost"] = round(sum(reply.cost or 0.0 for reply in replies) + extraction, 9)
    return used


def spending_metrics(outcomes: Sequence[Outcome]) -> dict[str, Estimate]:
    """A reply that a sweep's cells share counts in each, since each would have paid for it alone."""
    if not any(outcome.reply and outcome.reply.input_tokens for outcome in outcomes):
        return {}
    replies_by_item = [outcome.replies for outcome in outcomes]
    means = {
        metric.name: fmean(sum(getattr(reply, metric.name) for reply in replies) for replies in replies_by_item)
        for metric in (INPUT_TOKENS, OUTPUT_TOKENS)
    }
    if (cost := _cost_of([reply for replies in replies_by_item for reply in replies])) is not None:
        extraction = sum(answer.cost or 0.0 for answer in _answers(outcomes))
        means[COST.name] = round((cost + extraction) / len(outcomes), 12)
    return {name: Estimate(mean) for name, mean in means.items()}
