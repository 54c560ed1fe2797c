"""Keep a run within its --budget. Each request in flight reserves the most that it could cost."""

import math
import threading
from collections.abc import Sequence
from dataclasses import replace

from hsri_eval.engine.budget import Share, allowance, cost_of
from hsri_eval.engine.job import Call, WritingJob
from hsri_eval.engine.plan import check_has_price
from hsri_eval.engine.shards import Shard
from hsri_eval.engine.stages.base import Batches, Stage
from hsri_eval.engine.tokens import BRIEF_REPLY, REASK_TOKENS, input_tokens
from hsri_eval.models.base import CHARACTERS_A_TOKEN, Backend
from hsri_eval.prices import Prices
from hsri_eval.records import Reply, Request, SavedReply
from hsri_eval.store.rounds import are_done

ENOUGH_TO_JUDGE = 8
"""Until this many replies have arrived, each request in flight is assumed to run to its limit."""
_TICK = 0.1


class CostBudget(Stage):
    may_stop_early = True

    def __init__(
        self, jobs: Sequence[WritingJob], model: Backend, shard: Shard, cancel: threading.Event, dollars: float
    ) -> None:
        self._jobs, self._model, self._cancel = jobs, model, cancel
        self._left = allowance(dollars, _shares(jobs, model.prices, shard.count), shard.index)
        self._changed = threading.Condition()
        self._reserved: dict[Call, float] = {}
        self._reserved_for_reasks = 0.0
        self._ran_out = False
        self._forecaster = _Forecaster(model, [reply for job in jobs for reply in job.replies.values()])
        for job in jobs:
            job.extraction.payer = self  # A hosted extractor is paid from the same budget.

    def send(self, batches: Batches) -> Batches:
        """Send as many calls at a time as fit. Before giving up on a call, wait for the calls in flight."""
        for batch in batches:
            admitted: list[Call] = []
            for call in batch:
                if not self._admit(call, wait=False):
                    yield admitted
                    admitted = []
                    if not self._admit(call, wait=True):
                        return
                admitted.append(call)
            yield admitted

    def _admit(self, call: Call, *, wait: bool) -> bool:
        with self._changed:
            while not self.is_exhausted and not self._model.stop.is_set() and not self._cancel.is_set():
                check_has_price(self._model)
                likely, most = self._forecaster.likely_and_most(call.request)
                free = self._left - self._reserved_for_reasks - sum(self._reserved.values())
                if (most if self._reserved else likely) <= free:
                    self._reserved[call] = most
                    return True
                if not wait:
                    break
                if self._reserved:
                    self._changed.wait(_TICK)
                else:
                    self.is_exhausted = self._ran_out = True
        return False

    def after_save(self, call: Call, reply: SavedReply) -> None:
        if reply.copied_from:
            return
        with self._changed:
            self.pay(reply.cost)
            if self._reserved.pop(call, None) is not None:
                self._forecaster.learn(call.request, reply)
            if reply.follow_up:
                # Without this reserve, a stopped run would lack just the items that needed a re-ask.
                self._reserved_for_reasks += self._forecaster.reask_cost(call.request, reply)
            self._changed.notify_all()

    def before_reasks(self) -> None:
        self._reserved_for_reasks, self.is_exhausted = 0.0, False
        self._reserved.clear()

    def stop_reason(self) -> str:
        if (self._ran_out or self.is_empty) and not all(job.all_scored() for job in self._jobs):
            return "The budget is spent. Raise --budget to go on."
        return ""

    def pay(self, cost: float | None) -> None:
        with self._changed:
            self._left -= cost or 0.0

    @property
    def is_empty(self) -> bool:
        return self._left <= 0


def _shares(jobs: Sequence[WritingJob], prices: Prices, shard_count: int) -> list[Share]:
    """What each shard's items have cost so far, and whether they are all done."""
    spent, is_done = [0.0] * shard_count, [True] * shard_count
    for job in jobs:
        replies, answers = job.replies, job.answers.read(job.replies)
        for index, items in enumerate(job.items_by_shard):
            ids = {item.id for item in items}
            spent[index] += cost_of((r for r in (*replies.values(), *replies.superseded) if r.id in ids), prices)
            spent[index] += sum(answer.cost or 0.0 for key, answer in answers.items() if replies[key].id in ids)
            is_done[index] &= are_done(items, job.plan.settings, replies, answers)
    return [Share(1, spent[index], is_done[index]) for index in range(shard_count)]


class _Forecaster:
    """Predicts a request's cost from the replies so far."""

    def __init__(self, model: Backend, saved: Sequence[SavedReply]) -> None:
        self._model = model
        lengths = [reply.output_tokens for reply in saved if reply.input_tokens and reply.error is None]
        self._reply_count, self._longest, self._total_output = len(lengths), max(lengths, default=0), sum(lengths)
        self._real_input = self._rough_input = 0
        self._cached_prefixes: set[str] = set()

    def learn(self, request: Request, reply: Reply) -> None:
        if not reply.input_tokens or reply.error is not None:
            return
        self._reply_count += 1
        self._longest = max(self._longest, reply.output_tokens)
        self._total_output += reply.output_tokens
        self._real_input += reply.input_tokens
        self._rough_input += sum(input_tokens(self._model, request))
        if request.shared and (reply.to_cache or reply.from_cache):
            self._cached_prefixes.add(request.shared)

    def likely_and_most(self, request: Request) -> tuple[float, float]:
        assert request.decoding is not None
        if self._model.prices.awaits_a_reply:
            return 0.0, math.inf  # One request goes alone, and its reply says which model the deployment is.
        tokens, limit, tier = input_tokens(self._model, request), request.decoding.new_tokens, self._model.settings.tier
        scale = self._real_input / self._rough_input if self._rough_input else 1.0
        prefix, whole = round(scale * tokens.prefix), round(scale * sum(tokens))
        most = Reply(input_tokens=whole, written_tokens=whole, output_tokens=limit)
        if self._reply_count >= ENOUGH_TO_JUDGE:
            most = replace(most, output_tokens=min(limit, 2 * self._longest), tier=tier)
        is_cached = request.shared in self._cached_prefixes
        likely = Reply(
            input_tokens=whole,
            cached_tokens=prefix if is_cached else 0,
            written_tokens=prefix if request.shared and not is_cached else 0,
            output_tokens=self._total_output // self._reply_count if self._reply_count else BRIEF_REPLY,
            tier=tier,
        )
        return self._model.prices.cost(likely) or 0.0, self._model.prices.cost(most) or 0.0

    def reask_cost(self, request: Request, reply: Reply) -> float:
        repeated_text = len(request.prompt.opening + (reply.reply or "")) // CHARACTERS_A_TOKEN
        tokens = input_tokens(self._model, request).rest + repeated_text + REASK_TOKENS
        reask = Reply(input_tokens=tokens, output_tokens=reply.output_tokens, tier=reply.tier)
        return self._model.prices.cost(reask) or 0.0
