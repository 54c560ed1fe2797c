"""Write frames as a silent H.264 MP4."""

from collections.abc import Iterator
from fractions import Fraction
from itertools import chain, groupby
from pathlib import Path

import av
import numpy as np
from av.video.frame import VideoFrame
from av.video.reformatter import ColorRange, Colorspace, VideoReformatter
from PIL import Image, ImageOps

from frame_sampling.records import Frame

TICKS_A_SECOND = 90_000
_SMPTE_170M = 6  # FFmpeg's number for the matrix that turns RGB into YUV here.
# Without B-frames, a packet's duration is its time on screen. The macroblock tree is off because its output varies on
# some CPUs.
_X264_OPTIONS = {"preset": "veryfast", "crf": "18", "x264-params": "bframes=0:mbtree=0:threads=1"}


def _pictures(frames: Iterator[Frame]) -> Iterator[VideoFrame]:
    """The frames as YUV 4:2:0, which every reader takes, and which needs even sides and one size throughout."""
    first = next(frames)
    size = max(2, first.image.width), max(2, first.image.height)
    reformatter = VideoReformatter()
    for _, group in groupby(chain([first], frames), key=lambda frame: frame.time):
        image, *repeats = (frame.image for frame in group)
        fitted = image if image.size == size else ImageOps.pad(image, size, Image.Resampling.BICUBIC)
        rgb = VideoFrame.from_ndarray(np.asarray(fitted.crop((0, 0, size[0] & ~1, size[1] & ~1))), format="rgb24")
        picture = reformatter.reformat(
            rgb, format="yuv420p", dst_colorspace=Colorspace.ITU601, dst_color_range=ColorRange.MPEG, threads=1
        )
        yield from [picture] * (1 + len(repeats))


def write_mp4(path: Path, frames: Iterator[Frame], lengths: dict[int, int], fps: float) -> None:
    """`lengths` gives each frame's ticks on screen, by the tick at which it starts."""
    pictures = _pictures(frames)
    first = next(pictures)
    tick = Fraction(1, TICKS_A_SECOND)
    with av.open(str(path), "w", container_options={"movflags": "+faststart", "fflags": "+bitexact"}) as container:
        stream = container.add_stream("libx264", rate=Fraction(fps).limit_denominator(1001), options=_X264_OPTIONS)
        stream.width, stream.height, stream.pix_fmt = first.width, first.height, "yuv420p"
        stream.time_base = stream.codec_context.time_base = tick
        stream.codec_context.colorspace = _SMPTE_170M

        def encode(picture: VideoFrame | None) -> None:
            for packet in stream.encode(picture):
                packet.duration = lengths[packet.pts or 0]
                container.mux(packet)

        for start, picture in zip(lengths, chain([first], pictures), strict=True):
            picture.pts, picture.time_base = start, tick
            encode(picture)
        encode(None)
