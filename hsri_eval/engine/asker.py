"""Send requests through the stages to a model, and its replies back through them to the journal."""

import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

from frame_sampling import FrameError
from hsri_eval.engine.batches import Work, batches
from hsri_eval.engine.finish import with_known_finish
from hsri_eval.engine.job import Call, Job, Query
from hsri_eval.engine.stages.base import Stage
from hsri_eval.engine.stages.row import choose_stages
from hsri_eval.engine.workload import count_pictures, largest_views, workload_of
from hsri_eval.models.base import Backend
from hsri_eval.process.progress import Countdown
from hsri_eval.records import FOOTAGE_CHECK, Reply, Request, SavedReply, grouped
from hsri_eval.store.folder import RunFolder

_UNREADABLE = "footage"


class Asker:
    """Asks one model what is left of one run, or of several runs of a sweep."""

    def __init__(
        self,
        jobs: Sequence[Job],
        model: Backend,
        cancel: threading.Event,
        siblings: Sequence[RunFolder],
        budgets: Sequence[Stage] = (),
    ) -> None:
        self._jobs, self._model, self._cancel = jobs, model, cancel
        self._stages = choose_stages(jobs, model, siblings, budgets, self._save)
        self._in_flight: dict[Request, Call] = {}
        self.countdown: Countdown | None = None

    def ask_all(self, label: str = "Asking") -> None:
        if not (work := self._pending(lambda job, query: True)):
            return
        self._prepare(work)
        self._ask(label, work)
        # A stage may have held a request back for a reply that then failed. No request is tried twice.
        self._ask(label, self._pending(lambda job, query: query.key not in job.replies and not query.follows))
        for stage in self._stages:
            stage.before_reasks()
        reasks = self._pending(lambda job, query: query.key not in job.replies and bool(query.follows))
        self._ask("Asking once more", reasks)

    def stop_reason(self) -> str:
        return next(filter(None, (stage.stop_reason() for stage in self._stages)), "")

    def _pending(self, is_wanted: Callable[[Job, Query], bool]) -> Work:
        if self._cancel.is_set() or any(stage.is_exhausted for stage in self._stages):
            return {}
        work = {job: [query for query in job.pending() if is_wanted(job, query)] for job in self._jobs}
        return {job: queries for job, queries in work.items() if queries}

    def _prepare(self, work: Work) -> None:
        for job in work:
            job.check_ready()
        with_footage = {job: [query.item for query in work[job] if job.shows_footage(query.item)] for job in work}
        for views, jobs in grouped(work, lambda job: job.views).items():
            clips = {(item.unit, job): (item, job.plan.settings) for job in jobs for item in with_footage[job]}
            views.announce_downloads(clips.values())
        first = next(iter(work))
        footage = [(job.plan, job.views, with_footage[job]) for job in work]
        self._model.workload = replace(
            workload_of([job.plan for job in work]),
            logs=first.folder.path / "logs",
            shards=first.shard.count,
            largest_views=partial(largest_views, footage),
            count_pictures=partial(count_pictures, footage, self._model),
        )
        self._model.load()

    def _ask(self, label: str, work: Work) -> None:
        if work:
            self.countdown = Countdown({job: len(queries) for job, queries in work.items()}, self._model.work_clock)
            try:
                with self.countdown.shown(label):
                    self._model.answer(self._requests(work), self._deliver)
            finally:
                self.countdown = None

    def _requests(self, work: Work) -> Iterator[list[Request]]:
        may_stop_early = any(stage.may_stop_early for stage in self._stages)
        outgoing = batches(work, self._model, self._save_unreadable, in_fair_order=may_stop_early)
        for stage in self._stages:
            outgoing = stage.send(outgoing)
        for batch in outgoing:
            # A back end takes all the requests of a batch to have the same view, so each run's calls go separately.
            for calls in grouped(batch, lambda call: call.job).values():
                self._in_flight.update({call.request: call for call in calls})
                yield [call.request for call in calls]

    def _deliver(self, request: Request, reply: Reply) -> None:
        call = self._in_flight.pop(request)
        saved = self._save(call, SavedReply.of(reply, request.id))
        for stage in reversed(self._stages):
            stage.halt_if_needed(call, saved)
        if self._cancel.is_set():
            self._model.stop.set()

    def _save_unreadable(self, call: Call, error: FrameError) -> None:
        self._save(call, SavedReply(id=call.request.id).failed(_UNREADABLE, str(error)))

    def _save(self, call: Call, reply: SavedReply) -> SavedReply:
        reply = with_known_finish(reply)
        try:
            for stage in reversed(self._stages):
                reply = stage.before_save(call, reply)
        except Exception as error:
            # The reply was paid for, so it is kept. It has not passed every check, so it is not scored.
            call.job.save(call, reply.failed("unchecked", f"the reply could not be checked: {error}"))
            raise
        reply = call.job.save(call, reply)
        for stage in reversed(self._stages):
            stage.after_save(call, reply)
        if call.query.name != FOOTAGE_CHECK and (countdown := self.countdown):
            countdown.advance(part=call.job, is_free=bool(reply.copied_from) or reply.cause == _UNREADABLE)
        return reply
