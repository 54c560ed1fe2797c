"""Open a video with PyAV, and learn how its pictures are stored."""

import struct
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from fractions import Fraction
from itertools import dropwhile
from pathlib import Path

import av
from av.container import InputContainer
from av.stream import Disposition
from av.video.frame import VideoFrame
from av.video.stream import VideoStream
from PIL.Image import Transpose

from frame_sampling.edits import Piece, read_pieces
from frame_sampling.formats import CONTAINERS, VIDEO_SUFFIXES
from frame_sampling.records import FrameError

# By the signs of a, b, c and d in the display matrix, which shows a stored pixel (x, y) at (ax + cy, bx + dy).
_ORIENTATIONS: dict[tuple[int, ...], Transpose | None] = {
    (1, 0, 0, 1): None,
    (-1, 0, 0, 1): Transpose.FLIP_LEFT_RIGHT,
    (1, 0, 0, -1): Transpose.FLIP_TOP_BOTTOM,
    (-1, 0, 0, -1): Transpose.ROTATE_180,
    (0, -1, 1, 0): Transpose.ROTATE_90,
    (0, 1, -1, 0): Transpose.ROTATE_270,
    (0, 1, 1, 0): Transpose.TRANSPOSE,
    (0, -1, -1, 0): Transpose.TRANSVERSE,
}


@dataclass(frozen=True)
class Probe:
    """What a video's headers and first picture say."""

    path: Path
    container: str
    codec: str
    pixel_format: str
    size: tuple[int, int]
    pixel_aspect: Fraction
    orientation: Transpose | None
    interlaced: bool
    pieces: tuple[Piece, ...]
    """The pieces of an edit list that we apply ourselves. If there are any, FFmpeg is told to ignore the list."""

    def open(self, *, strict: bool = False) -> tuple[InputContainer, VideoStream]:
        """The open file and its main video stream. The caller closes the file.

        Decoders stop at any flaw. The H.264 decoder does so only if `strict`, since it also finds flaws in some healthy
        files.
        """
        return _open_video(self.path, strict=strict, as_stored=bool(self.pieces))


@contextmanager
def as_frame_errors(path: Path, problem: str) -> Iterator[None]:
    """Turn FFmpeg's errors into ours."""
    try:
        yield
    except av.FFmpegError as error:
        raise FrameError(f"{path}: {problem} ({error.strerror})") from error


def _open_video(path: Path, *, strict: bool = False, as_stored: bool = False) -> tuple[InputContainer, VideoStream]:
    with as_frame_errors(path, "cannot be read as a video; it is damaged, cut short or something else"):
        container = av.open(str(path), metadata_errors="ignore", options={"ignore_editlist": "1"} if as_stored else {})
    streams = [stream for stream in container.streams.video if Disposition.attached_pic not in stream.disposition]
    # A preview or a poster may be stored before the track that players show.
    streams.sort(key=lambda stream: (stream.frames == 1, Disposition.default not in stream.disposition))
    if not streams:
        problem = "has sound but no picture" if container.streams.audio else "has no picture"
    elif _container_name(container) not in CONTAINERS:
        problem = f"is {container.format.long_name}, not a video container with timing ({' '.join(VIDEO_SUFFIXES)})"
    elif not streams[0].codec_context:
        problem = "its picture is in a codec that FFmpeg cannot decode"
    else:
        # Threads hide damage: frame threads lose the error, and slice threads turn off the check for it.
        streams[0].codec_context.thread_count = 1
        if strict or streams[0].codec_context.name != "h264":
            streams[0].codec_context.options = {"err_detect": "explode"}
        if streams[0].codec_context.name == "gif":
            # FFmpeg would make transparent pixels white. They are black in a frame folder, as in a player.
            streams[0].codec_context.options["trans_color"] = "0"
        return container, streams[0]
    container.close()
    raise FrameError(f"{path}: {problem}")


def probe_video(path: Path) -> Probe:
    container, stream = _open_video(path)
    with container, as_frame_errors(path, "its first frame is damaged"):
        first = _first_frame(container, stream)
        if first is None:
            raise FrameError(f"{path}: holds no frame that can be decoded")
        return Probe(
            path=path,
            container=_container_name(container),
            codec=stream.codec_context.codec.canonical_name,
            pixel_format=first.format.name,
            size=(first.width, first.height),
            pixel_aspect=stream.sample_aspect_ratio or Fraction(1),
            orientation=_orientation(path, first),
            interlaced=bool(first.interlaced_frame),
            pieces=read_pieces(path, container, stream) if _container_name(container) == "mov" else (),
        )


def _container_name(container: InputContainer) -> str:
    return container.format.name.split(",")[0]


def _first_frame(container: InputContainer, stream: VideoStream) -> VideoFrame | None:
    packets = dropwhile(lambda packet: not packet.is_keyframe, container.demux(stream))
    return next((frame for packet in packets for frame in stream.decode(packet)), None)


def _orientation(path: Path, frame: VideoFrame) -> Transpose | None:
    matrix = frame.side_data.get("DISPLAYMATRIX")
    if matrix is None:
        return None
    a, b, _, c, d = struct.unpack_from("5i", bytes(matrix))
    noise = max(abs(a), abs(b), abs(c), abs(d)) / 100
    signs = tuple((entry > noise) - (entry < -noise) for entry in (a, b, c, d))
    if signs not in _ORIENTATIONS:
        raise FrameError(f"{path}: is shown turned by {frame.rotation} degrees, and only right angles are supported")
    return _ORIENTATIONS[signs]
