"""One process's share of one run: what is left to ask, and how each reply is saved."""

import math
import threading
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

from hsri_eval.benchmarks.prompting import prompt_without_footage
from hsri_eval.engine.plan import Plan
from hsri_eval.engine.saved import check_footage, check_replay
from hsri_eval.engine.shards import Shard, split
from hsri_eval.engine.sheets import clips_to_keep
from hsri_eval.engine.views import Shown, Views
from hsri_eval.identity import Identity, decoding_of
from hsri_eval.models.base import LOG_ROUNDING, Backend, ReplySource, part_thinking
from hsri_eval.records import FOOTAGE_CHECK, Item, Request, SavedReply, request_key
from hsri_eval.scoring.answers import Extraction
from hsri_eval.settings.flat import changes_requests
from hsri_eval.store.askings import settle
from hsri_eval.store.attempts import Attempt, take_share
from hsri_eval.store.folder import RunFolder, identity_of
from hsri_eval.store.rounds import are_done, in_round, round_count


class Query(NamedTuple):
    """One time that an item is put to the model."""

    item: Item
    round: int = 0
    name: str = ""
    """Names a re-ask or a footage check. Empty for the item's question."""
    follows: SavedReply | None = None
    """For a re-ask, the reply that it follows."""

    @property
    def key(self) -> str:
        return request_key(self.item.id, self.name, self.round)


@dataclass(eq=False, slots=True)
class Call:
    """A query on its way through the stages, with its footage and the request that the model gets."""

    job: "Job"
    query: Query
    shown: Shown | None
    request: Request

    @property
    def item(self) -> Item:
        """The item as the model sees it in this round."""
        return in_round(self.query.item, self.query.round, self.job.plan.settings)


class Job:
    """The part that a run and a dry run have in common. It writes nothing."""

    def __init__(self, plan: Plan, folder: RunFolder, model: Backend, views: Views, shard: Shard) -> None:
        self.plan, self.folder, self.views, self.shard = plan, folder, views, shard
        self.items_by_shard = split(plan.items, shard.count)
        self.items = self.items_by_shard[shard.index]
        self.replies = folder.replies()
        if saved := next((reply for reply in self.replies.values() if reply.final and reply.input_tokens), None):
            model.prices.learn(saved)
        self.sheets: Collection[str] = ()
        """The clips of which a contact sheet is saved."""
        self._reads_prompts = model.reads_prompts
        self._shows_footage = model.reads_prompts and plan.settings.sees_footage
        self._decoding = decoding_of(plan.settings, is_greedy_at_zero=model.decodes_by_request)

    @cached_property
    def identity(self) -> Identity:
        return identity_of(self.folder.record())

    def shows_footage(self, item: Item) -> bool:
        return self._shows_footage and item.clip is not None

    def pending(self) -> list[Query]:
        """What is still to be asked, including what has failed."""
        pending = []
        for item in self.items:
            for number in range(round_count(item, self.plan.settings)):
                if (name := settle(item.id, self.replies, {}, number).due) is not None:
                    first = self.replies[request_key(item.id, None, number)] if name else None
                    pending.append(Query(item, number, name, first))
        # Items that always fail go last, or they could pass for an outage and stop every attempt at the same place.
        return sorted(pending, key=lambda query: query.key in self.replies)

    def call(self, query: Query, shown: Shown | None) -> Call:
        """Raises FrameError if a picture that belongs to a question cannot be read."""
        return Call(self, query, shown, self._request(query, shown))

    def failed_call(self, query: Query) -> Call:
        """The call of a query whose footage or pictures cannot be read. It is never sent."""
        return Call(self, query, None, Request(query.item.id, self.plan.prompts[query.item.id], query.item.options))

    def _request(self, query: Query, shown: Shown | None) -> Request:
        item = in_round(query.item, query.round, self.plan.settings)
        prompt, view = self.plan.prompt_in_round(query.item, query.round), shown.view if shown else None
        if shown and not view:
            prompt = prompt_without_footage(self.plan.benchmark, prompt)
        turns = (query.follows.reply or "", query.follows.follow_up or "") if query.follows else ()
        request = Request(item.id, prompt, item.options, item.multiple, view, turns, self._decoding, round=query.round)
        if item.pictures and self._reads_prompts:
            request = replace(request, pictures=self.views.question_pictures(item, self.plan.settings))
        return replace(request, variant=self.plan.variant.name) if self.plan.variant else request

    def check_ready(self) -> None:
        """Raise now, before any reply is paid for, if replies could not be saved or read."""

    def save(self, call: Call, reply: SavedReply) -> SavedReply:
        """Returns the reply as it was saved."""
        raise NotImplementedError


class WritingJob(Job):
    """A job that saves each reply to the journal, and then hands it to the extractor."""

    def __init__(
        self, plan: Plan, folder: RunFolder, model: Backend, views: Views, shard: Shard, extraction: Extraction
    ) -> None:
        self._bytes_read = folder.journal.size()
        super().__init__(plan, folder, model, views, shard)
        self.extraction, self.sheets = extraction, clips_to_keep(plan.items, is_hurried=model.can_outrun_client)
        self._lock = threading.Lock()
        self._raised_limit = folder.raised_limit()
        check_footage(folder, self.replies, plan, views, "Name another --out.")
        self.answers = folder.start_answers(plan.settings)
        unbound = {name: value for name, value in plan.settings.recorded().items() if not changes_requests(name)}
        warnings = check_replay(model, plan, folder, self.replies) if isinstance(model, ReplySource) else []
        self.attempt = Attempt(shard.index, shard.count, unbound, warnings)

    def take_share(self, cancel: threading.Event) -> None:
        take_share(self.folder, self.attempt, cancel)
        if self.folder.journal.size() != self._bytes_read:
            self.replies = self.folder.replies()

    def all_scored(self) -> bool:
        return are_done(self.items, self.plan.settings, self.replies, self.answers.read(self.replies))

    def check_ready(self) -> None:
        self.extraction.check_setup()
        self.folder.check_room()

    def save(self, call: Call, reply: SavedReply) -> SavedReply:
        query, item, settings, reply = call.query, call.item, self.plan.settings, part_thinking(reply)
        if query.name != FOOTAGE_CHECK and (problem := self._malformed(item, reply)):
            reply = replace(reply.failed("model", problem), reply=None, loglikelihoods=None)
        notes = self._footage_notes(item, reply, call.shown)
        if call.request.pictures:
            notes["pictures_digest"] = self.views.pictures_digest(item)
        if settings.reask and not query.name and reply.error is None and reply.reply is not None:
            notes["follow_up"] = self.plan.benchmark.follow_up(item, reply.reply)
        reply = replace(
            reply,
            asking=query.name or None,
            round=query.round or None,
            round_kind=settings.round_kind if query.round else None,
            seconds=round(reply.seconds, 4),
            raised_limit=self._raised_limit,
            **notes,
        )
        self.folder.add(reply)
        with self._lock:
            self.replies[query.key] = reply
            self.attempt.replies += not query.name and not query.round
        self.extraction.submit(self.plan.benchmark, self.answers, item, reply)
        return reply

    def _malformed(self, item: Item, reply: SavedReply) -> str | None:
        """Why a reply is not of the kind that its prompt asks for, if it is not."""
        if reply.error is not None or reply.finish in ("refusal", "content_filter"):
            return None
        prompt = self.plan.prompts[item.id]
        if not prompt.endings and not prompt.keys:
            return None if isinstance(reply.reply, str) else "the model gave no text"
        totals: Collection[float] = reply.loglikelihoods or ()
        if len(totals) != len(item.options) or not all(map(math.isfinite, totals)):
            return f"expected {len(item.options)} finite log-likelihoods, not {list(totals)}"
        if max(totals) > LOG_ROUNDING:
            return f"expected log-probabilities, which are never above 0, not {list(totals)}"
        return None

    def _footage_notes(self, item: Item, reply: SavedReply, shown: Shown | None) -> dict[str, Any]:
        if shown is None or reply.error is not None:
            return {}
        view = shown.view
        notes: dict[str, Any] = {"frames": (), "no_frames": True}
        if view:
            notes = {
                "frames": reply.frames if view.video else tuple(round(picture.time, 6) for picture in view.pictures),
                "window_cut_at": view.window.end if view.window.cut else None,
                "frames_from": shown.footage if shown.footage != item.footage else None,
            }
        if view and not view.video:
            notes |= {"thinned_from": shown.thinned_from, "shrunk_to": shown.shrunk_to}
            notes["lead_in_frames"] = view.lead_in if self.plan.settings.lead_in else None
        return notes | {"footage_digest": self.views.digest(shown.footage), "frames_digest": shown.frames_digest}

    def close(self) -> None:
        self.folder.journal.close()
        self.answers.close()
