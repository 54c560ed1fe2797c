"""Which frames of a window a run shows, and at what size. Nothing here decodes a frame."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

from frame_sampling import FrameError, Playlist, Sampler, Source, Window
from hsri_eval.engine.resolve import sampler_for
from hsri_eval.models.base import FrameFit
from hsri_eval.settings.parts import NEAR_SECONDS, ViewSettings

Size = tuple[int, int]
Fit = Callable[[int], FrameFit | None]
"""How a number of this source's frames fit the run's budget of tokens, or None if they cannot."""


@dataclass(frozen=True)
class Picks:
    """The times at which distinct frames come on screen: before the window, and within it."""

    lead_in: tuple[float, ...] = ()
    own: tuple[float, ...] = ()
    size: Size | None = None
    """The size that the budget of tokens allows, if there is a budget."""
    thinned_from: int | None = None

    @property
    def times(self) -> tuple[float, ...]:
        return self.lead_in + self.own


def pick(source: Source, window: Window, view: ViewSettings, fit: Fit | None) -> Picks:
    sampler = sampler_for(view)
    times = sampler.pick(source, window)
    own, size = _distinct(source, times), None
    if not own:
        return Picks()
    if fit:
        if (fitted := fit(len(own))) is None:
            raise FrameError(f"{source.name}: {does_not_fit(view, len(own))}")
        size = fitted.size
        if fitted.count < len(own):
            times = replace(sampler, max_frames=fitted.count).pick(source, window)
            own = _distinct(source, times)
    spacing, thinned_from = (window.end - window.start) / len(times), None
    if view.sampler == "rate":
        unthinned = _unthinned(source, window, sampler)
        if len(times) == len(unthinned):
            spacing = 1 / sampler.fps
        elif (wanted := len(_distinct(source, unthinned))) > len(own):
            thinned_from = wanted
    return Picks(_lead_in(source, window, own, spacing, view.lead_in), own, size, thinned_from)


def does_not_fit(view: ViewSettings, count: int) -> str:
    frames = "even one frame costs" if view.has_rate or count == 1 else f"{count:,} frames cost"
    return f"{frames} more than --clip-tokens {view.clip_tokens} at the model's smallest size"


def _unthinned(source: Source, window: Window, rate: Sampler) -> list[float]:
    """The times that a rate would give with no cap."""
    parts = source.parts(window) if isinstance(source, Playlist) else [window]
    return [
        min(part.end, part.start + (period + 0.5) / rate.fps)
        for part in parts
        for period in range(rate.count_at_rate(part.start, part.end))
    ]


def _distinct(source: Source, times: list[float]) -> tuple[float, ...]:
    return tuple(dict.fromkeys(source.start_times(times)))


def _lead_in(
    source: Source, window: Window, own: tuple[float, ...], spacing: float, seconds: float
) -> tuple[float, ...]:
    """Frames at the window's spacing, back from its start. There are no more of them than the window has."""
    if not seconds or not spacing:
        return ()
    reach = min(seconds, window.start)
    steps = math.floor(round(reach / spacing + 0.5, 9))
    times = [max(0.0, window.start - (step + 0.5) * spacing) for step in range(steps)]
    # Across a hole in a recording, the frame on screen is from long before.
    earliest, latest = window.start - reach - NEAR_SECONDS, min(window.start, own[0])
    nearest_first = [time for time in _distinct(source, times) if earliest <= time < latest]
    return tuple(reversed(nearest_first[: len(own)]))
