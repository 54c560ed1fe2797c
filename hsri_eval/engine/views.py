"""What a model is shown of each clip. A clip is decoded once, for all the settings that are being run."""

import threading
import uuid
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from pathlib import Path
from random import Random
from typing import Self

from cachetools import LRUCache, cached
from PIL import Image

from frame_sampling import MAX_FRAMES, FrameError, FrameFolder, Playlist, Sampler, Source, StoredPng, Window, clip_times
from hsri_eval.engine.picking import Picks, Size, pick
from hsri_eval.engine.plan import Plan, by_unit, items_key
from hsri_eval.files.digests import digest, seeded
from hsri_eval.process.progress import log
from hsri_eval.process.resources import usable_cores
from hsri_eval.records import Item, Picture, Video, View, grouped
from hsri_eval.settings.flat import Settings
from hsri_eval.settings.parts import NEAR_SECONDS, VIDEO_FRAMES, ViewSettings

MOST_THREADS = 16
DONORS_TRIED = 8
FRAMES_KEPT = 128


@dataclass(frozen=True)
class Shown:
    """A view, or None for a window that has no frame, and the recording that it comes from."""

    view: View | None
    footage: str
    frames_digest: str | None = None
    thinned_from: int | None = None
    shrunk_to: Size | None = None


def decoding_threads() -> int:
    """At least two threads, since one may be waiting for a download."""
    return min(max(2, usable_cores()), MOST_THREADS)


def _annotated_window(item: Item, source: Source) -> Window:
    assert item.clip is not None
    return Window(item.clip.start, source.duration if item.clip.end is None else item.clip.end)


def _every_moment(source: Source, window: Window) -> list[float]:
    return [*clip_times(source, window)[:-1], window.end]


def _shuffled(frames: list[Picture], generator: Random) -> list[Picture]:
    """In any order but the true one."""
    while len(frames) > 1 and frames == sorted(frames, key=lambda frame: frame.time):
        generator.shuffle(frames)
    return frames


def fetch_whole(source: Source, window: Window) -> None:
    """Each model picks its own frames from a raw clip, so a node with no network may need any of them."""
    if isinstance(source, FrameFolder):
        source.fetch(_every_moment(source, window))


class Views:
    """Decodes clips for all the plans that read the same data with the same decoder and size."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._name = uuid.uuid4().hex  # Other views may show the same frame at another size.
        self._lock = threading.Lock()
        max_side = plan.settings.max_side
        kept_open = decoding_threads() + 2
        self._open = lru_cache(kept_open)(lambda name: plan.benchmark.open_footage(name).within(max_side))
        # Neighbouring clips overlap, and a thread waits for a frame that another is decoding.
        read_once = cached(
            LRUCache(FRAMES_KEPT),
            lambda footage, time, source, size: (footage, time, size),
            condition=threading.Condition(),
        )
        self._stored = read_once(self._read_stored)
        self._question_picture = lru_cache(FRAMES_KEPT)(self._read_question_picture)
        self.digest = cached({}, condition=threading.Condition())(plan.benchmark.footage_digest)

    @classmethod
    def for_plans(cls, plans: Iterable[Plan]) -> Iterator[Self]:
        """The views of each plan. Plans that show the same pixels get the same object."""
        made: dict[object, Self] = {}
        for plan in plans:
            pixels = (items_key(plan.settings), plan.settings.max_side, plan.settings.decoder)
            if pixels not in made:
                made[pixels] = cls(plan)
            yield made[pixels]

    def _source(self, footage: str) -> Source:
        with self._lock:
            return self._open(footage)

    def _size(self, source: Source) -> Size:
        return source.frame_size

    def _picture(self, footage: str, time: float, pixels: Image.Image | StoredPng) -> Picture:
        return Picture(f"{footage} {time} {pixels.size} {self._name}", time, pixels)

    def _pictures(self, footage: str, source: Source, times: Sequence[float], size: Size | None) -> list[Picture]:
        if size:
            source = source.sized(size)
        if not isinstance(source, FrameFolder):
            batches = (source.read(times[first : first + MAX_FRAMES]) for first in range(0, len(times), MAX_FRAMES))
            return [self._picture(footage, frame.time, frame.image) for batch in batches for frame in batch]
        source.fetch(times)
        return [self._stored(footage, time, source, size) for time in source.start_times(times)]

    def _read_stored(self, footage: str, time: float, source: Source, size: Size | None) -> Picture:
        return self._picture(footage, time, source.stored_png(time) or source.read([time])[0].image)

    def question_pictures(self, item: Item, settings: Settings) -> tuple[Picture, ...]:
        """They are part of the question, so no setting of the footage changes them, not even --frames 0."""
        return () if settings.control == "options-only" else tuple(map(self._question_picture, item.pictures))

    def pictures_digest(self, item: Item) -> str:
        return digest(map(self._plan.benchmark.picture_digest, item.pictures))[:16]

    def _read_question_picture(self, name: str) -> Picture:
        return Picture(f"picture {name} {self._name}", 0.0, self._plan.benchmark.open_picture(name))

    def frames_digest(self, footage: str, times: Sequence[float]) -> str | None:
        """A digest of the names and sizes of the frame files at these times. None for a video file."""
        if not times:
            return digest([])[:16]
        source = self._source(footage)
        if not isinstance(source, FrameFolder):
            return None
        sizes = [f"{path.name} {path.stat().st_size}" for path in source.files(times) if path.is_file()]
        return digest([str(source.fps), *sizes])[:16]

    def window(self, item: Item) -> tuple[Source, Window] | None:
        """The part of an item's clip that has frames, if any does."""
        source = self._source(item.footage)
        annotated = _annotated_window(item, source)
        if annotated.start > annotated.end:
            return None
        window = source.window_near(annotated.start, annotated.end, NEAR_SECONDS)
        return (source, window) if window else None

    def times(self, item: Item, view: ViewSettings) -> list[float]:
        """The times in the recording at which an item's frames are taken."""
        if (found := self.window(item)) is None:
            return []
        if view.video:
            return clip_times(*found, view.max_frames or VIDEO_FRAMES)[:-1]
        return list(self._pick(item, view, *found).times)

    def _pick(self, item: Item, view: ViewSettings, source: Source, window: Window) -> Picks:
        fit = None
        if view.clip_tokens and (model := self._plan.model) and model.reads_prompts:
            fit = partial(model.fit_frames, size=self._size(source), budget=view.clip_tokens, may_thin=view.has_rate)
        # The authors' rule takes no frame from outside the clip as it was annotated.
        return pick(source, _annotated_window(item, source) if view.sampler == "authors" else window, view, fit)

    def announce_downloads(self, wanted: Iterable[tuple[Item, ViewSettings]], *, for_any_model: bool = False) -> None:
        if not (notice := self._plan.benchmark.download_notice()):
            return
        files: set[Path] = set()
        for item, view in wanted:
            with suppress(FrameError):  # It is reported when the item's turn comes.
                if (found := self.window(item)) and isinstance(found[0], FrameFolder):
                    times = _every_moment(*found) if view.video and for_any_model else self.times(item, view)
                    files.update(found[0].files(times))
        if missing := [path for path in files if not path.exists()]:
            log.info("%s", notice(len(missing)))

    def show(self, item: Item, variants: Sequence[Settings]) -> list[Shown | FrameError]:
        """What each of these settings shows of an item's clip."""
        try:
            if (found := self.window(item)) is None:
                return [Shown(None, item.footage, self.frames_digest(item.footage, []))] * len(variants)
            source, window = found
            picks = [self._try_to_pick(item, settings, source, window) for settings in variants]
            frames: dict[tuple[float, Size | None], Picture] = {}
            for size, alike in grouped((p for p in picks if isinstance(p, Picks)), lambda p: p.size).items():
                times = sorted({time for picked in alike for time in picked.times})
                pictures = self._pictures(item.footage, source, times, size)
                frames |= {(time, size): picture for time, picture in zip(times, pictures, strict=True)}
        except FrameError as error:
            return [error] * len(variants)
        shown: list[Shown | FrameError] = []
        for settings, picked in zip(variants, picks, strict=True):
            try:
                if isinstance(picked, FrameError):
                    raise picked
                if settings.video:
                    shown.append(self._as_video(item, settings, source, window))
                else:
                    pictures = [frames[time, picked.size] for time in picked.times]
                    shown.append(self._as_pictures(item, settings, source, window, picked, pictures))
            except FrameError as error:
                shown.append(error)
        return shown

    def _try_to_pick(self, item: Item, settings: Settings, source: Source, window: Window) -> Picks | FrameError:
        """Frames that do not fit one run's budget fail that run alone."""
        try:
            return Picks() if settings.video else self._pick(item, settings, source, window)
        except FrameError as error:
            return error

    def _as_video(self, item: Item, settings: Settings, source: Source, window: Window) -> Shown:
        video = Video(source, window, settings.max_frames or VIDEO_FRAMES, settings.fps, settings.clip_tokens)
        view = View(window, video=video, clip=item.unit)
        return Shown(view, item.footage, self.frames_digest(item.footage, self.times(item, settings)))

    def _as_pictures(
        self, item: Item, settings: Settings, source: Source, window: Window, picks: Picks, frames: list[Picture]
    ) -> Shown:
        footage, lead_in = item.footage, len(picks.lead_in)
        video_starts = tuple(part.start for part in source.parts(window)) if isinstance(source, Playlist) else ()
        if not frames:
            return Shown(None, footage, self.frames_digest(footage, []))
        if settings.control == "shuffled":
            # A frame stays in its video, and on its side of the window's start, where the prompt says that it is.
            generator = seeded(settings.seed, "shuffled", item.unit)
            videos = grouped(frames[lead_in:], lambda frame: bisect_right(video_starts, frame.time)).values()
            own = [frame for video in videos for frame in _shuffled(video, generator)]
            frames = _shuffled(frames[:lead_in], generator) + own
        elif settings.control == "other-recording":
            footage, frames = self._borrow(item, len(frames), settings.seed, picks.size)
        stands_for = picks.times if footage != item.footage else ()
        view = View(
            window, tuple(frames), clip=item.unit, lead_in=lead_in, stands_for=stands_for, video_starts=video_starts
        )
        shrunk_to = picks.size if picks.size and picks.size != self._size(source) else None
        frames_digest = self.frames_digest(footage, [frame.time for frame in frames])
        return Shown(view, footage, frames_digest, picks.thinned_from, shrunk_to)

    @cached_property
    def _donors(self) -> list[Item]:
        return [unit[0] for unit in by_unit(self._plan.dataset.items).values() if unit[0].clip]

    def _borrow(self, item: Item, count: int, seed: int, size: Size | None) -> tuple[str, list[Picture]]:
        """For the `other-recording` control: `count` frames from around a clip of another recording."""
        others = [donor for donor in self._donors if donor.footage != item.footage]
        for donor in seeded(seed, "other-recording", item.unit).sample(others, min(len(others), DONORS_TRIED)):
            # A recording that cannot be read fails its own items, and no others.
            with suppress(FrameError):
                if len(frames := self._around(donor, count, size)) == count:
                    return donor.footage, frames
        raise FrameError(f"{item.footage}: found no other recording that has {count} frames to lend")

    def _around(self, item: Item, count: int, size: Size | None) -> list[Picture]:
        """The clip is widened until it has `count` frames, or is the whole recording."""
        if (found := self.window(item)) is None:
            return []
        source, window = found
        start, end = window.start, window.end
        while True:
            times = Sampler(count=count).pick(source, source.window(start, end))
            frames = {frame.time: frame for frame in self._pictures(item.footage, source, times, size)}.values()
            if len(frames) == count or (start, end) == (0, source.duration):
                return list(frames)
            margin = max(1.0, (end - start) / 2)
            start, end = max(0.0, start - margin), min(source.duration, end + margin)
