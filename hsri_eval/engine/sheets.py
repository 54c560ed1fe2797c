"""Small contact sheets of what the model saw, so that a report needs the run folder alone."""

import math
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from PIL import Image

from frame_sampling import Frame, FrameError, Sampler, contact_sheet, sample
from hsri_eval.files.digests import rank
from hsri_eval.files.write import replacing
from hsri_eval.records import Item, View

CLIPS_KEPT = 200
CLIPS_KEPT_IN_A_HURRY = 24
VIDEO_PREVIEW_FRAMES = 8
SHEET_SIDE = 900
_TILE_MARGIN = 12


def clips_to_keep(items: Sequence[Item], *, is_hurried: bool = False) -> set[str]:
    """Making a sheet takes ten times as long as asking about its clip, so a hurried run keeps few."""
    clips = sorted({item.unit for item in items if item.clip}, key=lambda unit: rank(0, "sheet", unit))
    return set(clips[: CLIPS_KEPT_IN_A_HURRY if is_hurried else CLIPS_KEPT])


def save_sheet(view: View, path: Path) -> None:
    # A clip that cannot be decoded fails when the model reads it.
    with suppress(FrameError):
        frames = [Frame(picture.time, picture.image) for picture in view.pictures]
        if view.video:
            frames += sample(
                view.video.source, view.window.start, view.window.end, Sampler(count=VIDEO_PREVIEW_FRAMES)
            ).frames
        sheet = contact_sheet(_as_tiles(frames))
        sheet.thumbnail((SHEET_SIDE, SHEET_SIDE))
        with replacing(path) as scratch:
            sheet.save(scratch, "JPEG", quality=60, optimize=True)


def _as_tiles(frames: Sequence[Frame]) -> list[Frame]:
    """Frames at about their size on the sheet. Resizing whole frames finely would add half to the time of decoding."""
    columns = min(len(frames), math.ceil(1.25 * math.sqrt(len(frames))))
    side = max(_TILE_MARGIN, SHEET_SIDE // max(1, columns) - _TILE_MARGIN)
    tiles = []
    for frame in frames:
        tile = frame.image.reduce(max(1, max(frame.image.size) // side))
        tile.thumbnail((side, side), Image.Resampling.BILINEAR)
        tiles.append(Frame(frame.time, tile))
    return tiles
