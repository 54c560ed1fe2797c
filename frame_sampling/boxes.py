"""The nested boxes that MP4 and MOV files are made of."""

from collections.abc import Iterator
from typing import BinaryIO, NamedTuple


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
    """The boxes that a path of names leads to."""
    found = [parent]
    for name in names:
        found = [box for outer in found for box in boxes(file, outer.start, outer.end) if box.name == name]
    return found
