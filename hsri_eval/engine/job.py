"""One process's share of one run: what is left to ask, and the keeping of what comes back."""

import math
import threading
from collections import Counter
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Any

from hsri_eval.benchmarks.prompting import prompt_without_footage
from hsri_eval.engine.plan import Plan
from hsri_eval.engine.saved import check_footage, check_replay
from hsri_eval.engine.shards import Shard, split
from hsri_eval.engine.sheets import clips_to_keep
from hsri_eval.engine.views import Shown, Views
from hsri_eval.identity import decoding_of
from hsri_eval.models.base import Model, SavedReplies, part_thinking
from hsri_eval.records import Item, Reply, Request
from hsri_eval.scoring.answers import Extraction
from hsri_eval.settings.flat import changes_requests
from hsri_eval.store.attempts import Attempt, take_share
from hsri_eval.store.codec import reply_row
from hsri_eval.store.folder import RunFolder, identity_of


class Job:
    def __init__(self, plan: Plan, out: Path, model: Model, shard: Shard, views: Views, extraction: Extraction) -> None:
        self.plan, self.folder = plan, RunFolder(out)
        self.views, self.extraction = views, extraction
        self._lock = threading.Lock()
        self._decoding = decoding_of(plan.settings, is_greedy_at_zero=model.decodes_by_request)
        self.identity = identity_of(self.folder.record())
        self._raised_limit = self.folder.raised_limit()
        self._shares = split(plan.items, shard.count)
        self.items = self._shares[shard.index]
        self._read_replies()
        check_footage(self.folder, self.replies, plan, views, "Name another --out.")
        self.answers = self.folder.start_answers(plan.settings)
        free = {name: value for name, value in plan.settings.recorded().items() if not changes_requests(name)}
        warnings = list(plan.warnings)
        if isinstance(model, SavedReplies):
            warnings += check_replay(model, plan, self.folder, self.replies)
        self.attempt = Attempt(shard.index, shard.count, free, warnings)
        self.new_tokens = 0
        self.sheets = clips_to_keep(plan.items)

    def _read_replies(self) -> None:
        self._bytes_read = self.folder.journal.size()
        self.replies = self.folder.replies()
        paid: Counter[str] = Counter()
        for reply in (*self.replies.values(), *self.replies.superseded):
            paid[reply.id] += _tokens(reply)
        self.saved_tokens = [sum(paid[item.id] for item in share) for share in self._shares]
        """For each shard, what its share had used when this process began."""

    def take_share(self, cancel: threading.Event) -> None:
        take_share(self.folder, self.attempt, cancel)
        if self.folder.journal.size() != self._bytes_read:
            self._read_replies()

    def waiting(self, *, retry: bool) -> list[Item]:
        """The items that have no final reply; without `retry`, only those that are to be asked once more."""
        unfinished = [item for item in self.items if item.id not in self.replies or not self.replies[item.id].final]
        if retry:
            # Items that always fail go last, or they could pass for an outage and stop every attempt at the same place.
            return sorted(unfinished, key=lambda item: item.id in self.replies)
        return [item for item in unfinished if self._first(item) and self.replies[item.id].error is None]

    def all_scored(self) -> bool:
        answers = self.answers.read(self.replies)
        return all(item.id in answers and answers[item.id].status != "failed" for item in self.items)

    def _first(self, item: Item) -> Reply | None:
        """The reply that is being followed up."""
        reply = self.replies.get(item.id)
        return reply if reply and reply.follow_up else None

    def request(self, item: Item, shown: Shown | None) -> Request:
        prompt, view = self.plan.prompts[item.id], shown.view if shown else None
        if shown and not view:
            prompt = prompt_without_footage(self.plan.benchmark, prompt)
        first = self._first(item)
        turns = (first.reply or "", first.follow_up or "") if first else ()
        return Request(item.id, prompt, item.options, item.multiple, view, turns, self._decoding)

    def keep(self, item: Item, reply: Reply, shown: Shown | None) -> None:
        reply = part_thinking(reply)
        if problem := self._misfit(item, reply):
            reply = replace(reply, reply=None, loglikelihoods=None, error=problem, cause="model", finish="error")
        added: dict[str, Any] = {"id": item.id, "seconds": round(reply.seconds, 4)} | self._seen(item, reply, shown)
        added["raised_limit"] = self._raised_limit
        spent = _tokens(reply)
        if first := self._first(item):
            added |= {
                "input_tokens": first.input_tokens + reply.input_tokens,
                "output_tokens": first.output_tokens + reply.output_tokens,
            }
            # A failed follow-up carries the first reply on, so that it is not asked for again.
            failed = reply.error is not None
            added |= {"reply": first.reply, "follow_up": first.follow_up} if failed else {"first_reply": first.reply}
        elif self.plan.settings.reask and reply.reply is not None:
            added["follow_up"] = self.plan.benchmark.follow_up(item, reply.reply)
        reply = Reply(**reply_row(reply) | added)
        self.folder.add(reply)
        with self._lock:
            self.replies[item.id] = reply
            self.new_tokens += spent
            self.attempt.replies += 1
        if reply.final:
            self.extraction.submit(self.answers, item, reply)

    def _misfit(self, item: Item, reply: Reply) -> str | None:
        if reply.error is not None:
            return None
        prompt = self.plan.prompts[item.id]
        if not prompt.endings and not prompt.keys:
            return None if isinstance(reply.reply, str) else "the model gave no text"
        totals: Collection[float] = reply.loglikelihoods or ()
        if len(totals) != len(item.options) or not all(map(math.isfinite, totals)):
            return f"expected {len(item.options)} finite log-likelihoods, not {list(totals)}"
        if prompt.each and max(totals) > 0:
            return f"expected the log-probability of a yes for each option, not {list(totals)}"
        return None

    def _seen(self, item: Item, reply: Reply, shown: Shown | None) -> dict[str, Any]:
        if shown is None or reply.error is not None:
            return {}
        view = shown.view
        seen: dict[str, Any] = {"frames": (), "no_frames": True}
        if view:
            seen = {
                "frames": reply.frames if view.video else tuple(round(picture.time, 6) for picture in view.pictures),
                "window_cut_at": view.window.end if view.window.cut else None,
                "frames_from": shown.footage if shown.footage != item.footage else None,
            }
        return seen | {"footage_digest": self.views.digest(shown.footage), "frames_digest": shown.frames_digest}

    def close(self) -> None:
        self.folder.journal.close()
        self.answers.journal.close()


def _tokens(reply: Reply) -> int:
    return 0 if reply.copied_from else reply.input_tokens + reply.output_tokens
