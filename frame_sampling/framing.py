"""Read a container's structure: the nested boxes of MP4 and MOV, and the size that it declares."""

from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, NamedTuple

from frame_sampling.records import FrameError

_MATROSKA_SEGMENT = b"\x18\x53\x80\x67"
_GIF_END = b"\0;"
_GIF_PADDING = 4096


class Box(NamedTuple):
    """Where a box's content starts and ends. In a truncated file, the end lies past the file's."""

    name: bytes
    start: int
    end: int


def boxes(file: BinaryIO, start: int, end: int) -> Iterator[Box]:
    while start + 8 <= end:
        file.seek(start)
        header = file.read(16)
        length, header_length = int.from_bytes(header[:4]), 8
        if length == 1:
            length, header_length = int.from_bytes(header[8:]), 16
        if length < header_length:
            length = end - start  # The box takes all that is left.
        yield Box(header[4:8], start + header_length, start + length)
        start += length


def within(file: BinaryIO, parent: Box, *names: bytes) -> list[Box]:
    """The boxes under `parent` at this path of names, such as moov, trak."""
    found = [parent]
    for name in names:
        found = [box for outer in found for box in boxes(file, outer.start, outer.end) if box.name == name]
    return found


def is_whole(path: Path, container: str) -> bool | None:
    """Whether a file is as long as it declares, or None if it declares no size. FFmpeg does not notice truncation."""
    size = path.stat().st_size
    with path.open("rb") as file:
        if container == "mov":
            return _mp4_is_whole(file, size)
        if container == "matroska":
            return _matroska_is_whole(file, size)
        if container == "gif":
            file.seek(max(0, size - _GIF_PADDING))
            return file.read().rstrip(b"\0\r\n").endswith(_GIF_END)
    return None


def _mp4_is_whole(file: BinaryIO, size: int) -> bool:
    cut = [box.name for box in boxes(file, 0, size) if box.end > size]
    if cut == [b"moov"]:
        raise FrameError(f"{file.name}: the file is truncated within its index; copy or download it again")
    # Only a cut in these boxes counts, because some cameras append data that is not a box.
    return cut not in ([b"mdat"], [b"moof"])


def _matroska_is_whole(file: BinaryIO, size: int) -> bool | None:
    while len(header := file.read(5)) == 5 and header[4]:
        extra = 8 - header[4].bit_length()
        unknown = (1 << 7 * (extra + 1)) - 1
        length = int.from_bytes(header[4:] + file.read(extra)) & unknown
        if length == unknown:
            break
        if header[:4] == _MATROSKA_SEGMENT:
            return file.tell() + length <= size
        file.seek(length, 1)
    return None
