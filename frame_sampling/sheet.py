"""Many frames on one picture, to check a sample at a glance."""

import math
from collections.abc import Sequence

from PIL import Image, ImageDraw, ImageFont, ImageOps

from frame_sampling.geometry import MAX_SIDE
from frame_sampling.records import Frame, FrameError

_LARGEST_TILE = 320
_NARROWEST_CELL = 80
_CAPTION = 24
_MARGIN = 8


def contact_sheet(frames: Sequence[Frame]) -> Image.Image:
    """The frames in rows, in the order given, each with its time under it."""
    if not frames:
        raise FrameError("a contact sheet needs at least one frame")
    columns = min(len(frames), math.ceil(1.25 * math.sqrt(len(frames))))
    side = min(_LARGEST_TILE, (MAX_SIDE - _MARGIN) // columns - _MARGIN)
    tiles = [f.image if max(f.image.size) <= side else ImageOps.contain(f.image, (side, side)) for f in frames]
    width = max(min(side, _NARROWEST_CELL), *(tile.width for tile in tiles))
    height = max(tile.height for tile in tiles)
    across, down = width + _MARGIN, height + _CAPTION + _MARGIN
    sheet = Image.new("RGB", (_MARGIN + columns * across, _MARGIN + math.ceil(len(frames) / columns) * down), "white")
    draw, font = ImageDraw.Draw(sheet), ImageFont.load_default(14 if width >= _NARROWEST_CELL else 11)
    for place, (frame, tile) in enumerate(zip(frames, tiles, strict=True)):
        row, column = divmod(place, columns)
        left, top = _MARGIN + column * across, _MARGIN + row * down
        sheet.paste(tile, (left + (width - tile.width) // 2, top + (height - tile.height) // 2))
        draw.text((left + width / 2, top + height + _CAPTION / 2), f"{frame.time:.3f} s", "black", font, anchor="mm")
    return sheet
