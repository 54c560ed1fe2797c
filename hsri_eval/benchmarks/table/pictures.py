"""The pictures that belong to a row's question. A cell names a file, or holds the picture itself."""

import base64
import hashlib
import io
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress

from PIL import Image

from frame_sampling import IMAGE_SUFFIXES, MAX_SIDE, FrameError, read_picture
from hsri_eval.benchmarks.table.columns import series_cells, unread
from hsri_eval.benchmarks.table.media import Media
from hsri_eval.errors import InputError
from hsri_eval.files.cells import Row
from hsri_eval.files.digests import quick_digest

_REFERENCE = re.compile(r"<image[ _]?(\d+)>", re.IGNORECASE)
_BASE64 = re.compile(r"(?:data:image/[\w.+-]+;base64,)?((?:/9j/|iVBOR|R0lGOD|UklGR)[A-Za-z0-9+/=\s]{40,})")
"""JPEG, PNG, GIF and WebP, by how each begins in base64."""


class Pictures:
    def __init__(self, media: Media) -> None:
        self._media = media
        self._embedded: dict[str, bytes] = {}

    def of_row(self, row: Row, texts: Iterable[str]) -> tuple[str, ...]:
        """The names of a row's pictures. Its `texts` must refer to no picture that it lacks."""
        names = tuple(self._name(cell, row) for cell in series_cells(row, "image"))
        numbers = {int(number) for text in texts for number in _REFERENCE.findall(text)}
        if numbers and max(numbers) + (0 in numbers) > len(names):
            raise InputError(
                f"{row.where()} refers to <image {max(numbers)}>, and has no such picture. If a column holds it, pass "
                "--rename COLUMN=image."
            )
        return names

    def _name(self, cell: object, row: Row) -> str:
        if isinstance(cell, dict):  # As the datasets library stores a picture.
            cell = cell.get("bytes") or cell.get("path")
        if isinstance(cell, str) and (encoded := _BASE64.fullmatch(cell.strip())):
            try:
                cell = base64.b64decode(encoded[1])
            except ValueError as error:
                raise InputError(f"{row.where('image')} is damaged base64: {error}.") from None
        if isinstance(cell, bytes):
            name = f"picture {hashlib.sha256(cell).hexdigest()[:16]}"
            self._embedded[name] = cell
            return name
        if not isinstance(cell, str):
            raise InputError(
                f"{row.where('image')} should be a picture or its file's name, not {str(cell)[:60]!r}. To ignore its "
                "column, pass --rename COLUMN=."
            )
        return cell.strip()

    def open(self, name: str) -> Image.Image:
        file = io.BytesIO(self._embedded[name]) if name in self._embedded else self._media.picture(name)
        # A diagram is often dark lines on nothing, which would vanish on black.
        picture = read_picture(file, f"{name}: cannot read the picture", background="white")
        picture.thumbnail((MAX_SIDE, MAX_SIDE))
        return picture

    def digest(self, name: str) -> str:
        if name in self._embedded:
            return hashlib.sha256(self._embedded[name]).hexdigest()[:16]
        with suppress(FrameError, OSError):  # Its items fail when it is read.
            return quick_digest(self._media.picture(name))[:16]
        return ""


def unread_picture_columns(rows: Sequence[Row]) -> list[str]:
    """The columns that we do not read, although they name pictures."""
    names = {
        name
        for row in rows
        for name, cell in row.cells.items()
        if isinstance(cell, str) and cell[-8:].rstrip("'\"] ").lower().endswith(IMAGE_SUFFIXES)
    }
    return unread(sorted(names))
