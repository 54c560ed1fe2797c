"""Download a run's frames before it takes GPUs, which would idle while the Hub gives 1,000 files a minute."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from frame_sampling import FrameError, Source
from hsri_eval.engine.job import Job
from hsri_eval.engine.picking import Size
from hsri_eval.engine.plan import Plan
from hsri_eval.engine.shards import Shard
from hsri_eval.engine.stand_ins import BlankViews, MemoryFolder
from hsri_eval.engine.views import Views, fetch_whole
from hsri_eval.engine.workload import workload_of
from hsri_eval.models.base import Backend
from hsri_eval.process.ahead import ahead
from hsri_eval.process.progress import progress
from hsri_eval.process.resources import launcher_number
from hsri_eval.records import Item, Picture, grouped
from hsri_eval.settings.flat import Settings
from hsri_eval.store.folder import Replies, RunFolder

CLIPS_AT_ONCE = 4
RECORDINGS_IN_AN_OUTAGE = 8
"""The download gives up once this many recordings have failed in a row."""


@dataclass
class Downloads:
    """How many clips were wanted, and how many of them now have their frames."""

    wanted: int = 0
    ready: int = 0
    errors: list[FrameError] = field(default_factory=list)


class _FetchingViews(BlankViews):
    """Downloads each frame that the run will decode, those of a control included, and decodes none."""

    def _pictures(self, footage: str, source: Source, times: Sequence[float], size: Size | None) -> list[Picture]:
        source.fetch(times)
        return super()._pictures(footage, source, times, size)

    def fetch(self, clip: tuple[Item, Settings]) -> FrameError | None:
        item, settings = clip
        [shown] = self.show(item, [settings])
        if isinstance(shown, FrameError):
            return shown
        if shown.view and shown.view.video:
            try:
                fetch_whole(shown.view.video.source, shown.view.window)
            except FrameError as error:
                return error
        return None


def download_frames(jobs: Sequence[Job], cancel: threading.Event) -> Downloads:
    """Download what these jobs have left to show. A clip that fails is tried again when its turn comes in the run."""
    done = Downloads()
    for alike in grouped(filter(_reads_from_hub, jobs), lambda job: job.views).values():
        clips = [(item, job.plan.settings) for job in alike for item in _pending_clips(job)]
        # One clip of each recording goes first, so that an outage shows soon.
        recordings = grouped(clips, lambda clip: clip[0].footage).values()
        clips = [first for first, *_ in recordings] + [clip for _, *later in recordings for clip in later]
        views = _FetchingViews(alike[0].plan)
        views.announce_downloads(clips, for_any_model=True)
        done.wanted += len(clips)
        failing: set[str] = set()
        with progress("Downloading clips", len(clips)) as advance:
            for (item, _), error in zip(clips, ahead(views.fetch, clips, CLIPS_AT_ONCE, CLIPS_AT_ONCE), strict=True):
                advance(1)
                if error:
                    done.errors.append(error)
                    failing.add(item.footage)
                else:
                    done.ready += 1
                    failing.clear()
                if cancel.is_set() or len(failing) >= RECORDINGS_IN_AN_OUTAGE:
                    break
    return done


def unfinished_jobs(cells: Sequence[tuple[Plan, str]], model: Backend, out: Path) -> list[Job]:
    """The runs in `out` with something left to ask. Their identities are not compared, since a dtype can need a GPU."""
    jobs = []
    for (plan, name), views in zip(cells, Views.for_plans(plan for plan, _ in cells), strict=True):
        saved = folder.replies() if (folder := RunFolder(out / name)).exists() else Replies()
        jobs.append(Job(plan, MemoryFolder(out / name, plan, model, saved), model, views, Shard()))
    return [job for job in jobs if job.pending()]


def download_before_loading(jobs: Sequence[Job], model: Backend, cancel: threading.Event) -> None:
    """A remote model holds no GPU, and a Slurm job holds its GPUs already, so those download while they ask."""
    if model.remote or launcher_number("SLURM_JOB_ID"):
        return
    if waiting := [job for job in jobs if _reads_from_hub(job) and _pending_clips(job)]:
        # A mistake in the set-up must not wait for an hour of downloads to show.
        for job in waiting:
            job.check_ready()
        model.workload = workload_of([job.plan for job in waiting])
        model.check_setup()
        download_frames(waiting, cancel)


def _reads_from_hub(job: Job) -> bool:
    return job.plan.benchmark.download_notice() is not None


def _pending_clips(job: Job) -> list[Item]:
    """One item of each clip."""
    return [*{query.item.unit: query.item for query in job.pending() if job.shows_footage(query.item)}.values()]
