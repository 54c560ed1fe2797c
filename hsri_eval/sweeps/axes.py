"""What a curve can run along: where each run stands on it, and the words that are true of it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from frame_sampling import MAX_FRAMES
from hsri_eval.settings.flat import Settings, binds
from hsri_eval.settings.parts import VIDEO_FRAMES, flag

SEEDS = ("seed", "sampling_seed")


@dataclass(frozen=True)
class Stop:
    """Where a run stands on an axis. One with no `place`, such as raw video among counts, is outside the order.

    `words` name it in a sentence, if its `label` is not a number of the axis's unit.
    """

    label: str
    place: float | None
    words: str = ""

    @property
    def order(self) -> tuple[bool, float]:
        return self.place is None, self.place or 0


@dataclass(frozen=True)
class Axis:
    """A numeric setting. To order runs by anything else, override `stop`.

    `more` names a move up the axis, as the subject of a sentence. `unit` is the singular and the plural.
    """

    name: str
    title: str
    more: str
    unit: tuple[str, str] = ("", "")
    unlimited: str = ""
    """What it means to leave the setting out, if that lifts a limit."""

    @property
    def changes_footage(self) -> bool:
        return binds(self.name) == "view"

    def stop(self, settings: Settings) -> Stop:
        value = settings.values().get(self.name)
        if value is None and self.name == "max_frames":
            value = VIDEO_FRAMES if settings.video else MAX_FRAMES
        if value is not None:
            return Stop(f"{value:.12g}", value)
        if self.unlimited:
            return Stop(self.unlimited, math.inf, self.unlimited)
        return Stop("default", None, "the default")

    def is_in_line(self, stop: Stop) -> bool:
        """Whether steps lead to and from this stop."""
        return stop.place is not None

    def amount(self, *stops: Stop) -> str:
        """Such as "1 frame", or "2 and 4 frames, and raw video"."""
        numbers = [stop.label for stop in stops if not stop.words]
        listed = " and ".join(filter(None, [", ".join(numbers[:-1]), *numbers[-1:]]))
        counted = [f"{listed} {self.unit[listed != '1']}".rstrip()] if numbers else []
        return ", and ".join([*counted, *(stop.words for stop in stops if stop.words)])

    def span(self, start: Stop, end: Stop) -> str:
        """Such as "2 to 4 frames"."""
        return f"{self.amount(start) if end.words else start.label} to {self.amount(end)}"


class FootageAxis(Axis):
    """How much footage a run sees, as a count of frames or as a rate. It starts at 0, which is the words alone."""

    def stop(self, settings: Settings) -> Stop:
        if settings.frames == 0:
            return Stop("0", 0, "no frames")
        if settings.values()[self.name] is not None:
            return super().stop(settings)
        if settings.fps is None:
            return Stop("video", None, "raw video") if settings.video else Stop("text", None, "text alone")
        rate = RATE.stop(settings)
        if settings.video:
            return Stop(f"video, {rate.label} fps", None, f"raw video at {RATE.amount(rate)}")
        return Stop(f"{rate.label} fps", None, RATE.amount(rate))

    def is_in_line(self, stop: Stop) -> bool:
        return bool(stop.place)


FRAMES = FootageAxis("frames", "frames", "more frames", ("frame", "frames"))
RATE = FootageAxis("fps", "frames a second", "higher frame rates", ("frame a second", "frames a second"))
_WORDED = {
    axis.name: axis
    for axis in (
        Axis("max_frames", "the cap on frames", "higher caps on frames", ("frame at most", "frames at most")),
        Axis("max_side", "pixels on the longest side", "larger frames", ("pixel", "pixels"), "full size"),
        Axis("clip_tokens", "tokens a clip", "larger token budgets", ("token a clip", "tokens a clip"), "no budget"),
        Axis("lead_in", "seconds of lead-in", "longer lead-ins", ("second of lead-in", "seconds of lead-in")),
        Axis("context_turns", "turns of context", "more turns of context", ("earlier turn", "earlier turns")),
        Axis("shots", "shots", "more shots", ("shot", "shots")),
    )
}


def applies(name: str, settings: Settings) -> bool:
    """Whether a setting can change what such a run is asked."""
    if name in ("fps", "max_frames"):
        return settings.video or settings.has_rate
    if name == "sampler":
        return bool(settings.frames)
    if name == "base_frames":
        return settings.sampler == "nested"
    return settings.sees_footage or binds(name) != "view"


def footage_axis(runs: Sequence[Settings]) -> Axis:
    """Rates, if every run that sees footage has one and takes it in the same form. Otherwise counts."""
    seeing = [settings for settings in runs if settings.sees_footage]
    is_one_form = len({settings.video for settings in seeing}) == 1
    return RATE if is_one_form and all(settings.fps for settings in seeing) else FRAMES


def setting_axis(name: str, runs: Sequence[Settings]) -> Axis | None:
    """None unless the setting is a quantity. A seed is not, nor is a number that picks the items or their gold."""
    if name == RATE.name:
        return Axis(**vars(RATE))
    if name in _WORDED:
        return _WORDED[name]
    if name.endswith("seed") or binds(name) == "questions":
        return None
    # Each value has been checked against the setting's declared type, a plug-in's too.
    types = {type(settings.values().get(name)) for settings in runs} - {type(None)}
    return Axis(name, flag(name), f"higher values of {flag(name)}") if types and types <= {int, float} else None
