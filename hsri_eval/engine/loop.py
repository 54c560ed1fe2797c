"""The one loop: ask a model what is left of one run, or of several that share their clips."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from hsri_eval.engine.asker import Asker
from hsri_eval.engine.downloads import download_before_loading
from hsri_eval.engine.job import WritingJob
from hsri_eval.engine.plan import Plan
from hsri_eval.engine.shards import Shard, torchrun_processes
from hsri_eval.engine.stages.row import budget_stages
from hsri_eval.engine.views import Views
from hsri_eval.errors import Halt, InputError
from hsri_eval.models.base import Backend
from hsri_eval.process.progress import log
from hsri_eval.scoring.answers import Extraction
from hsri_eval.scoring.judges import llms_of
from hsri_eval.settings.parts import ExtractorSettings
from hsri_eval.store.attempts import HEARTBEAT_SECONDS, State, outlast_siblings
from hsri_eval.store.folder import RunFolder

_TICK = 0.1


def execute(
    plans: Sequence[tuple[Plan, Path]],
    model: Backend,
    shard: Shard,
    cancel: threading.Event,
    siblings: Sequence[Path] = (),
    budget: float | None = None,
) -> None:
    """Do this shard's share of each plan, in its open folder. Setting `cancel` ends the work and keeps what is done.

    In a sweep, `siblings` are all the runs of this model, including these. `budget` is for all the shards together.
    """
    jobs = _jobs(plans, model, shard, cancel)
    extractions = list(dict.fromkeys(job.extraction for job in jobs))
    _take_shares(jobs, cancel)
    budgets = budget_stages(jobs, model, shard, cancel, budget)
    asker = Asker(jobs, model, cancel, [*map(RunFolder, siblings)], budgets)
    state: State = "stopped"
    message = ""
    try:
        with _heartbeat(jobs, model, cancel, partial(_seconds_left, asker, extractions)):
            for job in jobs:
                job.extraction.catch_up(job.plan.benchmark, job.answers, job.items, job.replies, job.plan.settings)
            message = _ask_and_extract(asker, jobs, model, extractions, cancel)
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
    if (processes := torchrun_processes()) > 1 and shard.count > 1 and not all(job.all_scored() for job in jobs):
        outlast_siblings(jobs[0].folder, jobs[0].attempt, processes, cancel)


def _ask_and_extract(
    asker: Asker, jobs: Sequence[WritingJob], model: Backend, extractions: Sequence[Extraction], cancel: threading.Event
) -> str:
    """Returns why the work stopped early, if it did. A local model is freed before an LLM extractor loads."""
    message, is_closed = "", False
    try:
        try:
            download_before_loading(jobs, model, cancel)
            asker.ask_all()
        except Halt as halt:
            message = "" if cancel.is_set() else str(halt)
        if any(extraction.waits_for_the_model for extraction in extractions):
            model.close()
            is_closed = True
        for extraction in extractions:
            extraction.finish()
            extraction.close()
        if message := asker.stop_reason() or message:
            log.warning("%s", message)
        return message
    finally:
        if not is_closed:
            model.close()


def _jobs(
    plans: Sequence[tuple[Plan, Path]], model: Backend, shard: Shard, cancel: threading.Event
) -> list[WritingJob]:
    """Plans share a loaded extractor where their settings allow it."""
    extractions: dict[tuple[ExtractorSettings, ...], Extraction] = {}
    jobs = []
    for (plan, out), views in zip(plans, Views.for_plans(plan for plan, _ in plans), strict=True):
        llms = llms_of(plan.settings)
        if llms not in extractions:
            extractions[llms] = Extraction(plan.settings, cancel, at_once=model.remote)
        jobs.append(WritingJob(plan, RunFolder(out), model, views, shard, extractions[llms]))
    return jobs


def _take_shares(jobs: Sequence[WritingJob], cancel: threading.Event) -> None:
    try:
        for job in jobs:
            job.take_share(cancel)
    except BaseException:
        for job in jobs:
            job.attempt.path(job.folder).unlink(missing_ok=True)
        raise


def _save_attempts(jobs: Sequence[WritingJob], model: Backend) -> None:
    # On a full disk, the error to report is the failure to save a reply, not the failure to save progress.
    with suppress(OSError):
        for job in jobs:
            job.attempt.model = dict(model.notes)
            job.attempt.save(job.folder)


def _seconds_left(asker: Asker, extractions: Sequence[Extraction]) -> float | None:
    """For the work in hand: asking, extracting or judging."""
    countdown = next(filter(None, [asker.countdown, *(extraction.countdown for extraction in extractions)]), None)
    return countdown.seconds_left() if countdown else None


@contextmanager
def _heartbeat(
    jobs: Sequence[WritingJob], model: Backend, cancel: threading.Event, seconds_left: Callable[[], float | None]
) -> Iterator[None]:
    done = threading.Event()

    def beat() -> None:
        ticks = 0
        while not done.wait(_TICK):
            ticks += 1
            if cancel.is_set() and jobs[0].attempt.state == "running":
                model.stop.set()
                # Save the state now: if a request hangs, the process exits with no chance to save it.
                for job in jobs:
                    job.attempt.state = "stopped"
                _save_attempts(jobs, model)
            elif ticks % round(HEARTBEAT_SECONDS / _TICK) == 0:
                left = seconds_left()
                for job in jobs:
                    job.attempt.seconds_left = left
                _save_attempts(jobs, model)

    _save_attempts(jobs, model)
    thread = threading.Thread(target=beat, daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()
