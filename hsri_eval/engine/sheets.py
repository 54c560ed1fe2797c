"""Small contact sheets of what the model saw, so that a report needs the run folder alone."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from frame_sampling import Frame, FrameError, Sampler, contact_sheet, sample
from hsri_eval.files.digests import rank
from hsri_eval.files.write import replacing
from hsri_eval.records import Item, View

CLIPS_KEPT = 200
VIDEO_PREVIEW_FRAMES = 8
SHEET_SIDE = 900


def clips_to_keep(items: Sequence[Item]) -> set[str]:
    return set(sorted({item.unit for item in items if item.clip}, key=lambda unit: rank(0, "sheet", unit))[:CLIPS_KEPT])


def save_sheet(view: View, path: Path) -> None:
    frames = [Frame(picture.time, picture.image) for picture in view.pictures]
    # A clip that cannot be decoded fails when the model reads it.
    with suppress(FrameError):
        if view.video:
            frames += sample(view.video, view.window.start, view.window.end, Sampler(count=VIDEO_PREVIEW_FRAMES)).frames
        sheet = contact_sheet(frames)
        sheet.thumbnail((SHEET_SIDE, SHEET_SIDE))
        with replacing(path) as scratch:
            sheet.save(scratch, "JPEG", quality=60, optimize=True)
