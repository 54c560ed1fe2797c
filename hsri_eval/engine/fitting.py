"""Before anything is asked, refuse a run whose model cannot take its pictures."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import islice

from frame_sampling import FrameError, FrameFolder, Source
from hsri_eval.benchmarks.base import FullBenchmark
from hsri_eval.engine.picking import Size, does_not_fit
from hsri_eval.errors import InputError
from hsri_eval.models.base import Backend
from hsri_eval.records import Item
from hsri_eval.settings.parts import RELEASE_FRAME

RECORDINGS_TRIED = 8
"""Opening a long video is slow. A later recording that does not fit fails its own items."""


def expected_size(benchmark: FullBenchmark, source: Source) -> Size:
    """The size of a source's frames. One that would have to be downloaded is assumed to have the release's size."""
    if not (isinstance(source, FrameFolder) and benchmark.download_notice()):
        return source.frame_size
    shrink = min(1.0, (benchmark.settings.max_side or max(RELEASE_FRAME)) / max(RELEASE_FRAME))
    return round(shrink * RELEASE_FRAME[0]), round(shrink * RELEASE_FRAME[1])


def check_pictures_fit(items: Sequence[Item], benchmark: FullBenchmark, model: Backend) -> None:
    settings = benchmark.settings
    if not model.reads_prompts:
        return
    has_pictures = settings.control != "options-only" and next((item for item in items if item.pictures), None)
    if has_pictures and "images" not in model.takes:
        raise InputError(f"{settings.model} cannot take the picture that belongs to the question {has_pictures.id}.")
    if not settings.clip_tokens or not settings.sees_footage or settings.video:
        return
    count = settings.frames or 1
    for footage in islice(dict.fromkeys(item.footage for item in items if item.clip), RECORDINGS_TRIED):
        with suppress(FrameError):  # It is reported when the item's turn comes.
            size = expected_size(benchmark, benchmark.open_footage(footage).within(settings.max_side))
            if model.fit_frames(count, size, settings.clip_tokens, may_thin=False) is None:
                fewer = "" if count == 1 else ", or ask for fewer frames"
                raise InputError(f"For {settings.model}, {does_not_fit(settings, count)}. Raise the budget{fewer}.")
