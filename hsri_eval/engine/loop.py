"""The one loop: ask a model what is left of one run, or of several that share their clips."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from frame_sampling import FrameError
from hsri_eval.engine.copies import Copies, request_digest
from hsri_eval.engine.cut_offs import CutOffs
from hsri_eval.engine.job import Job
from hsri_eval.engine.plan import Plan, by_unit, items_key
from hsri_eval.engine.served import OTHER_VERSION, ServedVersion
from hsri_eval.engine.shards import Shard, torchrun_processes
from hsri_eval.engine.sheets import save_sheet
from hsri_eval.engine.views import Shown, Views, decoding_threads
from hsri_eval.engine.workload import largest_views, workload_of
from hsri_eval.errors import Halt, InputError, ItemFailure
from hsri_eval.models.base import Model, Workload, failure
from hsri_eval.process.ahead import ahead
from hsri_eval.process.progress import log, progress
from hsri_eval.records import Item, Reply, Request
from hsri_eval.scoring.answers import Extraction
from hsri_eval.settings.parts import ExtractorSettings
from hsri_eval.store.attempts import HEARTBEAT_SECONDS, State, outlast_siblings
from hsri_eval.store.folder import RunFolder

TEXT_BATCH = 256
QUESTIONS_A_CLIP = 4
MOST_CLIPS_FOR_A_BURST = 8
_TICK = 0.1
Work = list[tuple[Job, list[Item]]]


def execute(
    plans: Sequence[tuple[Plan, Path]], model: Model, shard: Shard, cancel: threading.Event, kin: Sequence[Path] = ()
) -> None:
    """Do this shard's share of each plan, in its open folder. Setting `cancel` ends the work and keeps what is done.

    In a sweep, `kin` are all the runs of this model, these among them.
    """
    jobs = _jobs(plans, model, shard, cancel)
    extractions = dict.fromkeys(job.extraction for job in jobs)
    _take_shares(jobs, cancel)
    asking = _Asking(jobs, model, shard, cancel, [*map(RunFolder, kin)])
    state: State = "stopped"
    message = ""
    try:
        with _heartbeat(jobs, model, cancel):
            for job in jobs:
                job.extraction.catch_up(job.answers, job.items, job.replies)
            try:
                asking.ask_all()
            except Halt as halt:
                message = "" if cancel.is_set() else str(halt)
            finally:
                model.close()
            if message := asking.over_budget() or message:
                log.warning("%s", message)
            for extraction in extractions:
                extraction.finish()
        state = "stopped" if message or cancel.is_set() else "finished"
    except InputError as error:
        state, message = "refused", str(error)
        raise
    finally:
        model.stop.set()
        for extraction in extractions:
            extraction.close()
        for job in jobs:
            job.close()
            job.attempt.state, job.attempt.message = state, message
        _save_attempts(jobs, model)
    # torchrun ends all its processes once one exits with 1, so one bad file would stop every shard on every attempt.
    if (siblings := torchrun_processes()) > 1 and shard.count > 1 and not all(job.all_scored() for job in jobs):
        outlast_siblings(jobs[0].folder, jobs[0].attempt, siblings, cancel)


def _jobs(plans: Sequence[tuple[Plan, Path]], model: Model, shard: Shard, cancel: threading.Event) -> list[Job]:
    """Plans share decoded frames, and a loaded extractor, where their settings allow it."""
    views: dict[object, Views] = {}
    extractions: dict[object, Extraction] = {}
    jobs = []
    for plan, out in plans:
        settings = plan.settings
        pixels, extractor = (items_key(settings), settings.max_side, settings.decoder), settings.part(ExtractorSettings)
        if pixels not in views:
            views[pixels] = Views(plan)
        if extractor not in extractions:
            extractions[extractor] = Extraction(extractor, settings, cancel, at_once=model.remote)
        jobs.append(Job(plan, out, model, shard, views[pixels], extractions[extractor]))
    return jobs


def _take_shares(jobs: Sequence[Job], cancel: threading.Event) -> None:
    try:
        for job in jobs:
            job.take_share(cancel)
    except BaseException:
        for job in jobs:
            job.attempt.path(job.folder).unlink(missing_ok=True)
        raise


def _save_attempts(jobs: Sequence[Job], model: Model) -> None:
    # Progress is a courtesy: on a full disk, it is the failure to save a reply that should be reported.
    with suppress(OSError):
        for job in jobs:
            job.attempt.model = dict(model.notes)
            job.attempt.save(job.folder)


@contextmanager
def _heartbeat(jobs: Sequence[Job], model: Model, cancel: threading.Event) -> Iterator[None]:
    done = threading.Event()

    def beat() -> None:
        ticks = 0
        while not done.wait(_TICK):
            ticks += 1
            if cancel.is_set() and jobs[0].attempt.state == "running":
                model.stop.set()
                # Said now, because a request that hangs makes the process exit without another word.
                for job in jobs:
                    job.attempt.state = "stopped"
                _save_attempts(jobs, model)
            elif ticks % round(HEARTBEAT_SECONDS / _TICK) == 0:
                _save_attempts(jobs, model)

    _save_attempts(jobs, model)
    thread = threading.Thread(target=beat, daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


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
    item: Item
    shown: Shown | None
    digest: str | None


class _Asking:
    def __init__(
        self, jobs: Sequence[Job], model: Model, shard: Shard, cancel: threading.Event, kin: Sequence[RunFolder]
    ) -> None:
        self._jobs, self._model, self._shard, self._cancel = jobs, model, shard, cancel
        budget = model.settings.token_budget
        saved = [sum(tokens) for tokens in zip(*(job.saved_tokens for job in jobs), strict=True)]
        self._budget = _allowance(budget, saved, shard.index) if budget else None
        has_replies = any(len(job.waiting(retry=True)) < len(job.items) for job in jobs)
        self._cut_offs = CutOffs(model, is_new=not has_replies)
        self._kin, self._shares_replies = kin, False
        self._has_unasked = False
        saved_versions = (reply.model for job in jobs for reply in reversed(job.replies.values()) if reply.final)
        folders = [*(job.folder for job in jobs), *kin]
        self._version = ServedVersion(chain((folder.served_version() for folder in folders), saved_versions))
        self._sent: dict[Request, _Question] = {}
        self._advance: Callable[[int], None] = lambda count: None

    def _spent(self) -> bool:
        return self._budget is not None and sum(job.new_tokens for job in self._jobs) >= self._budget

    def over_budget(self) -> str:
        if self._spent() and any(job.waiting(retry=True) for job in self._jobs):
            return "The token budget is spent. Raise --token-budget to go on."
        return ""

    def ask_all(self) -> None:
        if not (work := self._left(retry=True)):
            return
        for job, _ in work:
            job.folder.check_room()
            job.extraction.extractor.check_setup()
        self._model.workload = self._workload(work)
        self._announce_downloads(work)
        self._shares_replies = self._model.reads_prompts and bool(self._kin)
        self._copies: Copies[_Question] = Copies(self._kin if self._shares_replies else ())
        self._model.load()
        self._ask("Asking", work)
        if self._has_unasked:
            self._shares_replies = False
            left = self._left(retry=True)
            self._ask("Asking", [(job, [item for item in items if item.id not in job.replies]) for job, items in left])
        self._ask("Asking once more", self._left(retry=False))

    def _left(self, *, retry: bool) -> Work:
        if self._cancel.is_set() or self._spent():
            return []
        return [(job, items) for job in self._jobs if (items := job.waiting(retry=retry))]

    def _ask(self, label: str, work: Work) -> None:
        if count := sum(len(items) for _, items in work):
            with progress(label, count) as self._advance:
                self._model.answer(filter(None, self._batches(work)), self._deliver)

    def _workload(self, work: Work) -> Workload:
        return replace(
            workload_of([job.plan for job, _ in work]),
            logs=work[0][0].folder.path / "logs",
            shards=self._shard.count,
            largest_views=partial(largest_views, [(job.plan, job.views, items) for job, items in work]),
        )

    def _sees(self, job: Job, item: Item) -> bool:
        return self._model.reads_prompts and job.plan.settings.sees_footage and item.clip is not None

    def _announce_downloads(self, work: Work) -> None:
        for views in dict.fromkeys(job.views for job, _ in work):
            units = ((unit[0], job) for job, items in work if job.views is views for unit in by_unit(items).values())
            views.announce_downloads((item, job.plan.settings) for item, job in units if self._sees(job, item))

    def _deliver(self, request: Request, reply: Reply) -> None:
        job, item, shown, digest = self._sent.pop(request)
        if self._model.remote:
            reply = self._version.checked(reply, job.folder)
        # A model that turns down a temperature of 0 samples its replies.
        is_sampled = "temperature" in self._model.notes.get("parameters_refused", ())
        job.keep(item, replace(reply, request=digest) if digest and not is_sampled else reply, shown)
        self._advance(1)
        if digest:
            copy, waiting = self._copies.landed(digest, job.replies[item.id], job.folder)
            self._has_unasked |= bool(waiting) and not copy
            if copy:
                for question in waiting:
                    self._keep_copy(question, copy)
        if reply.cause == OTHER_VERSION:
            raise Halt(f"{reply.error} Serve the first again to go on, or name another --out.")
        self._cut_offs.watch(item, job.replies[item.id], job.plan.settings.new_tokens)
        uncounted = reply.error is None and reply.finish in ("stop", "length") and not reply.input_tokens
        if self._budget is not None and self._model.remote and uncounted:
            raise Halt("The server reports no token counts, so --token-budget cannot be kept. Leave it out to go on.")
        if self._cancel.is_set() or self._spent():
            self._model.stop.set()

    def _keep_copy(self, question: _Question, copy: Reply) -> None:
        job = question.job
        job.keep(question.item, self._version.checked(copy, job.folder) if self._model.remote else copy, question.shown)
        self._advance(1)

    def _requests(self, job: Job, items: Sequence[Item], shown: Shown | None, *, unread: bool = False) -> list[Request]:
        """Those that no other run has asked, or is asking. With `unread`, their footage could not be read."""
        requests = []
        for item in items:
            request, digest = job.request(item, shown), None
            if self._shares_replies and not unread:
                footage = job.views.digest(shown.footage) if shown else ""
                digest = request_digest(job.plan, job.identity, request, shown, footage)
            question = _Question(job, item, shown, digest)
            known = self._copies.join(digest, question) if digest else False
            if isinstance(known, Reply):
                self._keep_copy(question, known)
            elif not known:
                self._sent[request] = question
                requests.append(request)
        return requests

    def _batches(self, work: Work) -> Iterator[list[Request]]:
        clips: dict[tuple[Views, str], Work] = {}
        for job, items in work:
            for unit, own in by_unit([item for item in items if self._sees(job, item)]).items():
                clips.setdefault((job.views, unit), []).append((job, own))
            text = [item for item in items if not self._sees(job, item)]
            for start in range(0, len(text), TEXT_BATCH):
                yield self._requests(job, text[start : start + TEXT_BATCH], None)
        # Replies tend to land together, and then as many requests are wanted at once.
        threads, burst = decoding_threads(), min(self._model.concurrency // QUESTIONS_A_CLIP, MOST_CLIPS_FOR_A_BURST)
        for decoded in ahead(self._decode, clips.values(), max(threads + 1, burst), threads):
            for job, items, shown in decoded:
                if isinstance(shown, Shown):
                    yield self._requests(job, items, shown)
                else:
                    for request in self._requests(job, items, None, unread=True):
                        self._deliver(request, failure(ItemFailure("footage", str(shown))))

    def _decode(self, work: Work) -> list[tuple[Job, list[Item], Shown | FrameError]]:
        first, (item, *_) = work[0]
        views = first.views.show(item, [job.plan.settings for job, _ in work])
        for (job, _), shown in zip(work, views, strict=True):
            if not isinstance(shown, Shown) or not shown.view:
                continue
            with suppress(Exception):  # Each of its requests meets the failure again, and records it.
                self._model.encode_ahead(shown.view)
            if item.unit in job.sheets:
                save_sheet(shown.view, job.folder.sheet_path(item))
        return [(job, items, shown) for (job, items), shown in zip(work, views, strict=True)]
