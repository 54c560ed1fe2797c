"""Turn the queries of several runs into batches of calls, decoding each clip once for all the runs."""

from collections.abc import Callable, Iterator
from functools import partial

from frame_sampling import FrameError
from hsri_eval.engine.budget import fair_order
from hsri_eval.engine.job import Call, Job, Query
from hsri_eval.engine.sheets import save_sheet
from hsri_eval.engine.views import Shown, Views, decoding_threads
from hsri_eval.models.base import Backend
from hsri_eval.process.ahead import ahead
from hsri_eval.records import grouped

TEXT_BATCH = 256
QUESTIONS_A_CLIP = 4
MOST_CLIPS_FOR_A_BURST = 8
Work = dict[Job, list[Query]]
Unreadable = Callable[[Call, FrameError], None]


def batches(
    work: Work, model: Backend, on_unreadable: Unreadable, *, in_fair_order: bool = False
) -> Iterator[list[Call]]:
    """A batch holds one clip's calls from all the runs, or many calls without footage from one run.

    With `in_fair_order`, the batches up to any point are a fair sample of every run.
    """
    clips: dict[tuple[Views, str], Work] = {}
    for job, queries in work.items():
        by_clip = [query for query in queries if in_fair_order or job.shows_footage(query.item)]
        for unit, clip_queries in grouped(by_clip, lambda query: query.item.unit).items():
            clips.setdefault((job.views, unit), {})[job] = clip_queries
        text = [] if in_fair_order else [query for query in queries if not job.shows_footage(query.item)]
        size = QUESTIONS_A_CLIP if any(query.item.pictures for query in text) else TEXT_BATCH
        for start in range(0, len(text), size):
            yield _calls(job, text[start : start + size], None, on_unreadable)
    order = list(clips)
    if in_fair_order:
        positions = {job.views: fair_order(job.plan.items, job.plan.settings.seed) for job in work}
        position_of = {(views, unit): positions[views].get(unit, 1.0) for views, unit in clips}
        order.sort(key=position_of.__getitem__)
    # Replies tend to arrive together, and then as many requests are needed at once.
    threads, burst = decoding_threads(), min(model.concurrency // QUESTIONS_A_CLIP, MOST_CLIPS_FOR_A_BURST)
    in_order = [clips[clip] for clip in order]
    decoded = ahead(partial(_decode, model), in_order, max(threads + 1, burst), threads)
    for clip_work, shown_to in zip(in_order, decoded, strict=True):
        yield [
            call
            for job, queries in clip_work.items()
            for call in _calls(job, queries, shown_to.get(job), on_unreadable)
        ]


def _calls(job: Job, queries: list[Query], shown: Shown | FrameError | None, on_unreadable: Unreadable) -> list[Call]:
    calls = []
    for query in queries:
        if isinstance(shown, FrameError):
            on_unreadable(job.failed_call(query), shown)
            continue
        try:
            calls.append(job.call(query, shown))
        except FrameError as error:
            on_unreadable(job.failed_call(query), error)
    return calls


def _decode(model: Backend, clip_work: Work) -> dict[Job, Shown | FrameError]:
    """What each run that shows footage shows of this clip."""
    item = next(iter(clip_work.values()))[0].item
    jobs = [job for job in clip_work if job.shows_footage(item)]
    if not jobs:
        return {}
    shown_to = dict(zip(jobs, jobs[0].views.show(item, [job.plan.settings for job in jobs]), strict=True))
    for job, shown in shown_to.items():
        if isinstance(shown, Shown) and shown.view:
            try:
                model.encode_ahead(shown.view)
            except FrameError as error:
                shown_to[job] = error
                continue
            except Exception:  # Each request for this view meets the failure again, and records it.
                pass
            if item.unit in job.sheets:
                save_sheet(shown.view, job.folder.sheet_path(item))
    return shown_to
