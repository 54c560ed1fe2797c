"""Put the askings of one run, or of several that share their clips, to a model, and keep what comes back."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import NamedTuple

from frame_sampling import FrameError
from hsri_eval.engine.asking import Asking
from hsri_eval.engine.copies import Copies, request_digest
from hsri_eval.engine.cut_offs import CutOffs
from hsri_eval.engine.job import Job
from hsri_eval.engine.served import OTHER_VERSION, ServedVersion
from hsri_eval.engine.shards import Shard
from hsri_eval.engine.sheets import save_sheet
from hsri_eval.engine.sight import Sight, refuse_if_dropped
from hsri_eval.engine.views import Shown, Views, decoding_threads
from hsri_eval.engine.workload import largest_views, workload_of
from hsri_eval.errors import Halt, ItemFailure
from hsri_eval.models.base import Model, Workload, failure
from hsri_eval.process.ahead import ahead
from hsri_eval.process.progress import progress
from hsri_eval.records import SIGHT_CHECK, Reply, Request, grouped
from hsri_eval.store.folder import RunFolder

TEXT_BATCH = 256
QUESTIONS_A_CLIP = 4
MOST_CLIPS_FOR_A_BURST = 8
Work = list[tuple[Job, list[Asking]]]


def _allowance(budget: int, saved: Sequence[int], index: int) -> float:
    """The tokens that a shard may still use, given what each shard's share has used.

    Each has an equal part of the budget. Where an earlier split left some over theirs, the others make up for it.
    """
    unused = [max(0.0, budget / len(saved) - tokens) for tokens in saved]
    if not unused[index]:
        return 0.0
    return (budget - sum(saved)) * unused[index] / sum(unused)


class _Question(NamedTuple):
    job: Job
    asking: Asking
    shown: Shown | None
    digest: str | None


class Asker:
    def __init__(
        self, jobs: Sequence[Job], model: Model, shard: Shard, cancel: threading.Event, kin: Sequence[RunFolder]
    ) -> None:
        self._jobs, self._model, self._shard, self._cancel = jobs, model, shard, cancel
        budget = model.settings.token_budget
        saved = [sum(tokens) for tokens in zip(*(job.saved_tokens for job in jobs), strict=True)]
        self._budget = _allowance(budget, saved, shard.index) if budget else None
        has_replies = any(reply.error is None and not reply.asking for job in jobs for reply in job.replies.values())
        self._cut_offs = CutOffs(model, is_new=not has_replies)
        self._kin, self._shares_replies = kin, False
        self._has_unasked = self._is_loaded = False
        self._sight = Sight(model)
        saved_versions = (reply.model for job in jobs for reply in reversed(job.replies.values()) if reply.final)
        folders = [*(job.folder for job in jobs), *kin]
        self._version = ServedVersion(chain((folder.served_version() for folder in folders), saved_versions))
        self._sent: dict[Request, _Question] = {}
        self._advance: Callable[[int], None] = lambda count: None

    def _spent(self) -> bool:
        return self._budget is not None and sum(job.new_tokens for job in self._jobs) >= self._budget

    def over_budget(self) -> str:
        if self._spent() and any(job.waiting(retry=True) or job.follow_ups() for job in self._jobs):
            return "The token budget is spent. Raise --token-budget to go on."
        return ""

    def ask_all(self) -> None:
        if not (work := self._left(partial(Job.waiting, retry=True))):
            return
        for job, _ in work:
            job.extraction.extractor.check_setup()
        self._announce_downloads(work)
        self._shares_replies = self._model.reads_prompts and bool(self._kin)
        self._copies: Copies[_Question] = Copies(self._kin if self._shares_replies else ())
        self._ask("Asking", work)
        self._shares_replies = False
        if self._has_unasked:
            self._ask("Asking", self._left(partial(Job.waiting, retry=False)))
        self._ask("Asking once more", self._left(partial(Job.waiting, retry=False), follows=True))

    def follow_up(self) -> None:
        self._ask("Asking what undecided replies chose", self._left(Job.follow_ups))

    def unload(self) -> None:
        self._is_loaded = False
        self._model.close()

    def _left(self, due: Callable[[Job], list[Asking]], *, follows: bool = False) -> Work:
        if self._cancel.is_set() or self._spent():
            return []
        left = [(job, [own for own in due(job) if own.follows or not follows]) for job in self._jobs]
        return [(job, askings) for job, askings in left if askings]

    def _ask(self, label: str, work: Work) -> None:
        if not work:
            return
        if not self._is_loaded:
            for job, _ in work:
                job.folder.check_room()
            self._model.workload = self._workload(work)
            self._model.load()
            self._is_loaded = True
        with progress(label, sum(len(askings) for _, askings in work)) as self._advance:
            self._model.answer(filter(None, self._batches(work)), self._deliver)

    def _workload(self, work: Work) -> Workload:
        seeing = [(job.plan, job.views, [own.item for own in askings if self._sees(job, own)]) for job, askings in work]
        return replace(
            workload_of([job.plan for job, _ in work]),
            logs=work[0][0].folder.path / "logs",
            shards=self._shard.count,
            largest_views=partial(largest_views, seeing),
        )

    def _sees(self, job: Job, asking: Asking) -> bool:
        has_footage = job.plan.settings.sees_footage and asking.item.clip is not None
        return self._model.reads_prompts and has_footage and not asking.is_follow_up

    def _clips(self, job: Job, askings: Sequence[Asking]) -> dict[str, list[Asking]]:
        return grouped((own for own in askings if self._sees(job, own)), lambda own: own.item.unit)

    def _announce_downloads(self, work: Work) -> None:
        for views in dict.fromkeys(job.views for job, _ in work):
            clips = ((job, self._clips(job, askings)) for job, askings in work if job.views is views)
            views.announce_downloads((own[0].item, job.plan.settings) for job, units in clips for own in units.values())

    def _deliver(self, request: Request, reply: Reply) -> None:
        job, asking, shown, digest = self._sent.pop(request)
        if self._model.remote:
            reply = self._version.checked(reply, job.folder)
            keep_check = partial(job.keep, Asking(asking.item, SIGHT_CHECK), shown=None)
            reply = self._sight.checked(request, reply, keep_check)
        # A model that turns down a temperature of 0 samples its replies.
        is_sampled = "temperature" in self._model.notes.get("parameters_refused", ())
        job.keep(asking, replace(reply, request=digest) if digest and not is_sampled else reply, shown)
        self._advance(1)
        if digest:
            copy, waiting = self._copies.landed(digest, job.replies[asking.key], job.folder)
            self._has_unasked |= bool(waiting) and not copy
            if copy:
                for question in waiting:
                    self._keep_copy(question, copy)
        refuse_if_dropped(reply)
        if reply.cause == OTHER_VERSION:
            raise Halt(f"{reply.error} Serve the first again to go on, or name another --out.")
        if not asking.follows:
            self._cut_offs.watch(asking.item, job.replies[asking.key], job.plan.settings.new_tokens)
        uncounted = reply.error is None and reply.finish in ("stop", "length") and not reply.input_tokens
        if self._budget is not None and self._model.remote and uncounted:
            raise Halt("The server reports no token counts, so --token-budget cannot be kept. Leave it out to go on.")
        if self._cancel.is_set() or self._spent():
            self._model.stop.set()

    def _keep_copy(self, question: _Question, copy: Reply) -> None:
        job, asking, shown, _ = question
        job.keep(asking, self._version.checked(copy, job.folder) if self._model.remote else copy, shown)
        self._advance(1)

    def _requests(
        self, job: Job, askings: Sequence[Asking], shown: Shown | None, *, unread: bool = False
    ) -> list[Request]:
        """Those that no other run has asked, or is asking. With `unread`, their footage could not be read."""
        requests = []
        for asking in askings:
            request, digest = job.request(asking, shown), None
            if self._shares_replies and not unread:
                footage = job.views.digest(shown.footage) if shown else ""
                digest = request_digest(job.plan, job.identity, request, shown, footage)
            question = _Question(job, asking, shown, digest)
            known = self._copies.join(digest, question) if digest else False
            if isinstance(known, Reply):
                self._keep_copy(question, known)
            elif not known:
                self._sent[request] = question
                requests.append(request)
        return requests

    def _batches(self, work: Work) -> Iterator[list[Request]]:
        clips: dict[tuple[Views, str], Work] = {}
        for job, askings in work:
            for unit, own in self._clips(job, askings).items():
                clips.setdefault((job.views, unit), []).append((job, own))
            text = [own for own in askings if not self._sees(job, own)]
            for start in range(0, len(text), TEXT_BATCH):
                yield self._requests(job, text[start : start + TEXT_BATCH], None)
        # Replies tend to land together, and then as many requests are wanted at once.
        threads, burst = decoding_threads(), min(self._model.concurrency // QUESTIONS_A_CLIP, MOST_CLIPS_FOR_A_BURST)
        for decoded in ahead(self._decode, clips.values(), max(threads + 1, burst), threads):
            for job, askings, shown in decoded:
                if isinstance(shown, Shown):
                    yield self._requests(job, askings, shown)
                else:
                    for request in self._requests(job, askings, None, unread=True):
                        self._deliver(request, failure(ItemFailure("footage", str(shown))))

    def _decode(self, work: Work) -> list[tuple[Job, list[Asking], Shown | FrameError]]:
        first, (asking, *_) = work[0]
        item = asking.item
        views = first.views.show(item, [job.plan.settings for job, _ in work])
        for (job, _), shown in zip(work, views, strict=True):
            if not isinstance(shown, Shown) or not shown.view:
                continue
            with suppress(Exception):  # Each of its requests meets the failure again, and records it.
                self._model.encode_ahead(shown.view)
            if item.unit in job.sheets:
                save_sheet(shown.view, job.folder.sheet_path(item))
        return [(job, askings, shown) for (job, askings), shown in zip(work, views, strict=True)]
