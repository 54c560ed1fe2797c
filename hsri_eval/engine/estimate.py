"""The dry run: send a run's requests through its stages, and count the ones that reach the model."""

import copy
import threading
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from hsri_eval.benchmarks.prompting import as_shown
from hsri_eval.engine.asker import Asker
from hsri_eval.engine.batches import batches
from hsri_eval.engine.job import Call, Job, Query
from hsri_eval.engine.plan import Plan
from hsri_eval.engine.provenance import check_same_run, make_record
from hsri_eval.engine.shards import Shard
from hsri_eval.engine.stand_ins import BlankViews, InstantModel, MemoryFolder
from hsri_eval.engine.tokens import BRIEF_REPLY, REASK_TOKENS, REASONED_REPLY, InputTokens, frame_count, input_tokens
from hsri_eval.models.base import CHARACTERS_A_TOKEN, Backend
from hsri_eval.records import FOOTAGE_CHECK, Reply, Request, SavedReply
from hsri_eval.settings.parts import RELEASE_FRAME
from hsri_eval.store.folder import Replies, RunFolder
from hsri_eval.store.rounds import round_count


@dataclass(frozen=True)
class DryRun:
    """`output_tokens` and `cost` are upper bounds. Input tokens are rough."""

    setting: str
    items: int
    requests: int
    frames: int
    input_tokens: int
    output_tokens: int
    cost: float | None
    unreadable: int
    prompt: str = ""
    """The whole prompt of the first item."""
    likely_cost: float | None = None
    from_replies: int = 0
    """How many saved replies the likely cost is scaled by."""


class _Calibration(NamedTuple):
    """What a run's saved replies show about the model."""

    input_scale: float
    """The ratio of the model's real input tokens to our rough count."""
    output_tokens: float
    caches: bool
    reask_scale: float = 1.0
    """The cost with re-asks, over the cost without."""
    replies: int = 0
    bill_scale: float = 1.0
    """What a gateway charged, over the list price."""


class DryJob(Job):
    """Counts each request that reached the model, in place of saving its reply."""

    views: BlankViews

    def __init__(
        self, plan: Plan, name: str, model: Backend, views: BlankViews, out: Path | None, cached: set[str]
    ) -> None:
        """`cached` holds the prefixes that the provider has cached so far. All the runs of one model add to it."""
        saved = Replies()
        if out and (folder := RunFolder(out / name)).exists():
            is_raised = "max_new_tokens" in check_same_run(folder, plan, model, make_record(plan, model))
            saved.update({key: r for key, r in folder.replies().items() if not (is_raised and r.finish == "length")})
        super().__init__(plan, MemoryFolder((out or Path()) / name, plan, model, saved), model, views, Shard())
        self._name, self._cached = name or plan.settings.model, cached
        # One model serves several runs of a sweep, and counts tokens by the settings of each.
        self._model = copy.copy(model)
        self._model.settings = plan.settings
        self._limit = 0 if plan.settings.method == "likelihood" else plan.settings.new_tokens
        self._calibration = self._calibrate()
        self._unreadable: set[str] = set()
        self._requests = self._frames = self._input_tokens = 0
        self._likely_cost = self._most_cost = 0.0

    def save(self, call: Call, reply: SavedReply) -> SavedReply:
        self.replies[call.query.key] = reply
        if reply.error is not None:
            self._unreadable.add(reply.id)
        elif not reply.copied_from:
            tokens = self._tokens(call)
            self._requests += self._model.count_requests(call.request)
            self._frames += frame_count(call.request.view)
            self._input_tokens += sum(tokens)
            if self._model.prices.is_known:
                self._likely_cost += self._calibration.bill_scale * self._cost(self._likely_usage(call.request, tokens))
                self._most_cost += self._calibration.bill_scale * self._cost(*self._most_usage(call.request, tokens))
        return reply

    def forecast(self) -> DryRun:
        first, is_priced = self.plan.items[0], self._model.prices.is_known
        footage = "video" if self.plan.settings.video else "frames"
        return DryRun(
            setting=self._name,
            items=len(self.items),
            requests=self._requests,
            frames=self._frames,
            input_tokens=round(self._calibration.input_scale * self._input_tokens),
            output_tokens=self._requests * self._limit,
            cost=self._most_cost if is_priced else None,
            unreadable=len(self._unreadable),
            prompt=as_shown(
                self.plan.prompts[first.id], footage if self.plan.settings.sees_footage and first.clip else ""
            ),
            likely_cost=self._calibration.reask_scale * self._likely_cost if is_priced else None,
            from_replies=self._calibration.replies,
        )

    def _tokens(self, call: Call) -> InputTokens:
        size = self.views.sizes.get(call.query.item.footage, RELEASE_FRAME)
        return input_tokens(self._model, call.request, video_size=size)

    def _cost(self, *usages: Reply) -> float:
        return sum(self._model.prices.cost(usage) or 0.0 for usage in usages)

    def _is_cacheable(self, request: Request, tokens: InputTokens) -> bool:
        return bool(tokens.prefix) and tokens.prefix / request.prompt.question_count >= (self._model.least_cached or 0)

    def _calibrate(self) -> _Calibration:
        settings, has_cache = self.plan.settings, self._model.least_cached is not None
        paid = {key: reply for key, reply in self.replies.items() if reply.input_tokens and reply.error is None}
        queries = (Query(item, number) for item in self.items for number in range(round_count(item, settings)))
        answered = [query for query in queries if query.key in paid]
        replies: list[SavedReply] = []
        rough_tokens, could_have_cached = 0, False
        for batch in batches({self: answered}, InstantModel(self._model), lambda call, error: None):
            counted = [(call.request, self._tokens(call)) for call in batch]
            replies += [paid[call.query.key] for call in batch]
            rough_tokens += sum(sum(tokens) for _, tokens in counted)
            could_have_cached |= sum(self._is_cacheable(request, tokens) for request, tokens in counted) > 1
        if not replies:
            usual_reply = REASONED_REPLY if settings.cot else BRIEF_REPLY
            return _Calibration(1.0, min(usual_reply, settings.new_tokens), has_cache)
        first_cost = self._cost(*replies)
        reask_cost = self._cost(*(reply for reply in paid.values() if reply.asking not in (None, FOOTAGE_CHECK)))
        is_billed = first_cost and settings.price_in is None and all(reply.provider and reply.cost for reply in replies)
        return _Calibration(
            bill_scale=sum(reply.cost or 0.0 for reply in replies) / first_cost if is_billed else 1.0,
            input_scale=sum(reply.input_tokens for reply in replies) / rough_tokens,
            output_tokens=fmean(reply.output_tokens for reply in replies),
            caches=any(reply.from_cache for reply in replies) or (has_cache and not could_have_cached),
            reask_scale=1 + reask_cost / first_cost if first_cost else 1.0,
            replies=len(replies),
        )

    def _likely_usage(self, request: Request, tokens: InputTokens) -> Reply:
        """The first question with a prefix writes it to the cache, and the other questions read it."""
        scale, prefix_name = self._calibration.input_scale, request.shared
        if request.view and self._model.least_cached is None:
            prefix_name = f"{self._name} {request.view.clip}"  # No stage names prefixes for a cache that is unknown.
        prefix = written = 0
        if prefix_name and self._calibration.caches and self._is_cacheable(request, tokens):
            prefix = round(scale * tokens.prefix)
            written = 0 if prefix_name in self._cached else prefix // request.prompt.question_count
            self._cached.add(prefix_name)
        return Reply(
            input_tokens=round(scale * sum(tokens)),
            cached_tokens=prefix - written,
            written_tokens=written,
            output_tokens=round(self._calibration.output_tokens),
            tier=self.plan.settings.tier,
        )

    def _most_usage(self, request: Request, tokens: InputTokens) -> list[Reply]:
        """No cache is ever read, every reply runs to the limit, and with --reask every reply needs a re-ask."""
        settings = self.plan.settings
        prefix, rest = (round(self._calibration.input_scale * count) for count in tokens)
        first = Reply(input_tokens=prefix + rest, written_tokens=prefix, output_tokens=self._limit, tier=settings.tier)
        if not settings.reask or request.turns:
            return [first]
        opening = len(request.prompt.opening) // CHARACTERS_A_TOKEN
        return [first, replace(first, input_tokens=opening + rest + self._limit + REASK_TOKENS, written_tokens=0)]


def dry_jobs(cells: Sequence[tuple[Plan, str]], model: Backend, out: Path | None) -> list[DryJob]:
    """`cells` are one model's plans, each with the name of its folder within `out`."""
    all_views = BlankViews.for_plans(plan for plan, _ in cells)
    cached: set[str] = set()
    return [DryJob(plan, name, model, views, out, cached) for (plan, name), views in zip(cells, all_views, strict=True)]


def rehearse(jobs: Sequence[DryJob], model: Backend, siblings: Sequence[RunFolder]) -> None:
    """There is no budget here, since a forecast of the whole cost is what a budget is chosen by."""
    Asker(jobs, InstantModel(model), threading.Event(), siblings).ask_all("Counting")
