"""What a model is shown of each clip. A clip is decoded once, for all the settings that are being run."""

import threading
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache

from frame_sampling import Frame, FrameError, Sampler, Source, Window, sample
from hsri_eval.engine.plan import Plan, by_unit
from hsri_eval.engine.resolve import sampler_for
from hsri_eval.files.digests import seeded
from hsri_eval.records import Item, Picture, View
from hsri_eval.settings import Settings

OPEN_RECORDINGS = 4
DONORS_TRIED = 8


@dataclass(frozen=True)
class Shown:
    """A view, and the recording that it comes from."""

    view: View
    footage: str


class Views:
    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._lock = threading.Lock()
        self._open = lru_cache(OPEN_RECORDINGS)(plan.benchmark.open_footage)
        self.digest = lru_cache(None)(plan.benchmark.footage_digest)

    def window(self, item: Item) -> tuple[Source, Window]:
        assert item.clip is not None
        with self._lock:
            source = self._open(item.footage)
        return source, source.window(item.clip.start, item.clip.end)

    def show(self, item: Item, variants: Sequence[Settings]) -> list[Shown | FrameError]:
        try:
            source, window = self.window(item)
            times = [[] if s.video else sampler_for(s).times(window.start, window.end) for s in variants]
            every = sorted({time for own in times for time in own})
            frames = dict(zip(every, source.read(every), strict=True))
        except FrameError as error:
            return [error] * len(variants)
        shown: list[Shown | FrameError] = []
        for settings, own in zip(variants, times, strict=True):
            distinct = list({frames[time].time: frames[time] for time in own}.values())
            try:
                shown.append(self._controlled(item, settings, source, window, distinct))
            except FrameError as error:
                shown.append(error)
        return shown

    def _controlled(self, item: Item, settings: Settings, source: Source, window: Window, frames: list[Frame]) -> Shown:
        footage = item.footage
        if settings.video:
            return Shown(View(window, video=source), footage)
        if settings.control == "shuffled":
            generator = seeded(settings.seed, "shuffled", item.unit)
            while len(frames) > 1 and frames == sorted(frames, key=lambda frame: frame.time):
                generator.shuffle(frames)
        elif settings.control == "other-recording":
            footage, frames = self._borrow(item, len(frames), settings.seed)
        pictures = tuple(Picture(f"{footage} {frame.time}", frame.time, frame.image) for frame in frames)
        return Shown(View(window, pictures), footage)

    @cached_property
    def _donors(self) -> list[Item]:
        return [unit[0] for unit in by_unit(self._plan.dataset.items).values() if unit[0].clip]

    def _borrow(self, item: Item, count: int, seed: int) -> tuple[str, list[Frame]]:
        """As many frames from around another recording's clip."""
        others = [donor for donor in self._donors if donor.footage != item.footage]
        for donor in seeded(seed, "other-recording", item.unit).sample(others, min(len(others), DONORS_TRIED)):
            # A recording that cannot be read fails its own items, and no others.
            with suppress(FrameError):
                if len(frames := self._around(donor, count)) == count:
                    return donor.footage, frames
        raise FrameError(f"{item.footage}: found no other recording that has {count} frames to lend")

    def _around(self, item: Item, count: int) -> list[Frame]:
        """The clip is widened until it has `count` frames, or is the whole recording."""
        source, window = self.window(item)
        start, end = window.start, window.end
        while True:
            frames = sample(source, start, end, Sampler(count=count)).frames
            if len(frames) == count or (start, end) == (0, source.duration):
                return list(frames)
            margin = max(1.0, (end - start) / 2)
            start, end = max(0.0, start - margin), min(source.duration, end + margin)
