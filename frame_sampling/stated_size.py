"""Whether a file has all the bytes that its own framing states. FFmpeg takes a cut for an ordinary end."""

from typing import BinaryIO

from frame_sampling.boxes import boxes
from frame_sampling.probe import Probe
from frame_sampling.records import FrameError

_MATROSKA_SEGMENT = b"\x18\x53\x80\x67"


def is_whole(probe: Probe) -> bool | None:
    """None where the container states no size."""
    size = probe.path.stat().st_size
    with probe.path.open("rb") as file:
        if probe.container == "mov":
            return _mp4_is_whole(file, size)
        if probe.container == "matroska":
            return _matroska_is_whole(file, size)
    return None


def _mp4_is_whole(file: BinaryIO, size: int) -> bool:
    cut = [box.name for box in boxes(file, 0, size) if box.end > size]
    if cut == [b"moov"]:
        raise FrameError(f"{file.name}: the file is truncated within its index; copy or download it again")
    # Only these count, as some cameras append data that is no box at all.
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
