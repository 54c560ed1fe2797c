"""Videos whose every frame shows its own number, with the truth about when and how each is shown."""

import random
import struct
from bisect import bisect_right
from dataclasses import dataclass, field
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from PIL import Image

MARK = 0b11101000


def picture(number, size=(128, 64)):
    """Four rows of eight cells: a mark that no turn or flip preserves, the number in two bytes, and a check byte."""
    rows = np.array([[MARK], [number >> 8], [number & 255], [~number & 255]], dtype=np.uint8)
    return Image.fromarray(np.unpackbits(rows, axis=1) * 255).resize(size, Image.Resampling.NEAREST).convert("RGB")


def number_on(image):
    cells = np.asarray(image.convert("L").resize((8, 4), Image.Resampling.BOX))
    mark, high, low, _ = np.packbits(cells > 128, axis=1)[:, 0].tolist()
    clean = ((cells < 64) | (cells > 192)).all()
    return high << 8 | low if mark == MARK and clean else None


@dataclass(frozen=True)
class Footage:
    path: Path
    numbers: list
    times: list
    duration: float
    size: tuple

    def on_screen(self, time):
        place = max(0, bisect_right(self.times, time + 1e-6) - 1)
        return self.numbers[place], self.times[place]

    def check(self, source, times):
        for time, frame in zip(times, source.read(times), strict=True):
            number, since = self.on_screen(time)
            assert (number_on(frame.image), frame.image.size, frame.image.mode) == (number, self.size, "RGB"), time
            assert abs(frame.time - since) < 1e-4, time

    def windows(self, count):
        """Seeded times in windows long and short, then the exact starts of frames throughout."""
        draw = random.Random(self.path.name)
        for _ in range(count):
            start = draw.uniform(0, self.duration)
            end = min(self.duration, start + draw.choice([0.1, 1, 10]))
            yield [draw.uniform(start, end) for _ in range(draw.choice([1, 2, 6]))]
        yield [0, *self.times[:: 1 + len(self.times) // 100], self.duration]


@dataclass(frozen=True)
class Recipe:
    suffix: str = ".mp4"
    codec: str = "libx264"
    options: dict = field(default_factory=lambda: {"x264-params": "keyint=16:scenecut=0:b-adapt=0"})
    pixel_format: str = "yuv420p"
    rate: Fraction = Fraction(25)
    ticks: tuple = tuple(range(60))
    """When each frame starts, in periods of `rate`. An edit list hides those before zero."""
    stored: tuple = (128, 64)
    shown: tuple = (128, 64)
    pixel_aspect: Fraction | None = None
    degrees: int = 0
    """Anticlockwise, for display, and then mirrored if `mirror`."""
    mirror: bool = False
    sound: float = 0
    muxer: dict = field(default_factory=dict)

    def write(self, stem):
        path = stem.with_name(stem.name + self.suffix)
        with av.open(str(path), "w", container_options=self.muxer) as container:
            stream = container.add_stream(self.codec, rate=self.rate, options=self.options)
            stream.width, stream.height = self.stored
            stream.pix_fmt = self.pixel_format
            stream.codec_context.thread_count = 1
            if self.pixel_aspect:
                stream.codec_context.sample_aspect_ratio = self.pixel_aspect
            if self.degrees or self.mirror:
                stream.set_display_rotation(self.degrees, hflip=self.mirror)
            if self.sound:
                container.mux(silence(container, self.sound))
            for number, tick in enumerate(self.ticks):
                frame = av.VideoFrame.from_ndarray(np.asarray(self._stored_picture(number)), format="rgb24")
                frame.pts, frame.time_base = tick, 1 / self.rate
                container.mux(stream.encode(frame))
            container.mux(stream.encode(None))
        origin = 0 if self.sound else max(0, self.ticks[0])
        seen = {number: float((tick - origin) / self.rate) for number, tick in enumerate(self.ticks) if tick >= 0}
        duration = float((self.ticks[-1] + 1 - origin) / self.rate)
        return Footage(path, list(seen), list(seen.values()), duration, self.shown)

    def _stored_picture(self, number):
        image = picture(number, self.shown)
        if self.mirror:
            image = image.transpose(Image.Transpose.FLIP_LEFT_RIGHT)
        return image.rotate(-self.degrees, expand=True).resize(self.stored, Image.Resampling.NEAREST)


def silence(container, seconds):
    stream = container.add_stream("aac", rate=8000, layout="mono")
    frame = av.AudioFrame.from_ndarray(np.zeros((1, int(8000 * seconds)), np.float32), format="fltp", layout="mono")
    frame.sample_rate, frame.pts = 8000, 0
    return [*stream.encode(frame), *stream.encode(None)]


def with_edits(video, pieces, path, version=0):
    """A copy of the "plain" video whose edit list plays these pieces.

    Each is its first frame or None for a blank, its length in frames, and perhaps its speed.
    """
    content = bytearray(video.path.read_bytes())
    # Lengths are in milliseconds, and starts in ticks of 512 a frame after a delay of two frames.
    entries = b"".join(
        struct.pack(
            ">Qqi" if version else ">Iii",
            40 * count,
            -1 if first is None else int(512 * (first + 2)),
            int(speed * 65536),
        )
        for first, count, speed in ((*piece, 1)[:3] for piece in pieces)
    )
    box = struct.pack(">I4sII", 16 + len(entries), b"elst", version << 24, len(pieces)) + entries
    start = content.index(b"elst", content.rindex(b"moov")) - 4
    (length,) = struct.unpack_from(">I", content, start)
    for parent in (content.rindex(name, 0, start) - 4 for name in (b"moov", b"trak", b"edts")):
        struct.pack_into(">I", content, parent, struct.unpack_from(">I", content, parent)[0] + len(box) - length)
    content[start : start + length] = box
    path.write_bytes(content)
    return path


def x264(parameters):
    return {"x264-params": f"keyint=16:scenecut=0:b-adapt=0:{parameters}"}


def x265(parameters):
    return {"preset": "ultrafast", "x265-params": f"keyint=16:log-level=none:pools=none:{parameters}"}


MPEG = {"g": "12", "bf": "2", "qmax": "4"}
UNEVEN = (*range(20), *range(20, 80, 5), 130, *range(131, 150))

RECIPES = {
    "plain": Recipe(),
    "no_b_frames": Recipe(options=x264("bframes=0")),
    "index_first": Recipe(muxer={"movflags": "+faststart"}),
    "fragmented": Recipe(muxer={"movflags": "frag_keyframe+empty_moov"}),
    "no_edit_list": Recipe(muxer={"use_editlist": "0"}),
    "ntsc_rate": Recipe(rate=Fraction(30000, 1001)),
    "variable_rate": Recipe(ticks=UNEVEN),
    "variable_rate_mkv": Recipe(".mkv", ticks=UNEVEN),
    "trimmed": Recipe(ticks=tuple(range(-7, 53))),
    "trimmed_past_a_keyframe": Recipe(ticks=tuple(range(-21, 39))),
    "late_picture": Recipe(ticks=tuple(range(15, 75)), sound=4),
    "late_picture_mkv": Recipe(".mkv", ticks=tuple(range(15, 75)), sound=4, muxer={"avoid_negative_ts": "disabled"}),
    "longer_sound": Recipe(sound=4),
    "open_gop": Recipe(options=x264("open-gop=1")),
    "open_gop_ts": Recipe(".ts", options=x264("open-gop=1")),
    "gradual_refresh": Recipe(options=x264("intra-refresh=1:bframes=0:ref=1")),
    "interlaced": Recipe(options=x264("interlaced=1")),
    "turned_90": Recipe(degrees=90, stored=(64, 128)),
    "turned_180": Recipe(degrees=180),
    "turned_270": Recipe(degrees=270, stored=(64, 128)),
    "turned_90_mkv": Recipe(".mkv", degrees=90, stored=(64, 128)),
    "mirrored": Recipe(mirror=True),
    "mirrored_90": Recipe(degrees=90, mirror=True, stored=(64, 128)),
    "mirrored_180": Recipe(degrees=180, mirror=True),
    "mirrored_270": Recipe(degrees=270, mirror=True, stored=(64, 128)),
    "wide_pixels": Recipe(stored=(96, 64), pixel_aspect=Fraction(4, 3)),
    "narrow_pixels": Recipe(stored=(256, 64), pixel_aspect=Fraction(1, 2)),
    "wide_pixels_turned": Recipe(degrees=90, stored=(32, 128), pixel_aspect=Fraction(2)),
    "odd_size": Recipe(pixel_format="yuv444p", stored=(131, 67), shown=(131, 67)),
    "h264_10_bit": Recipe(pixel_format="yuv420p10le"),
    "h264_mov": Recipe(".mov"),
    "h264_mkv": Recipe(".mkv"),
    "h264_flv": Recipe(".flv"),
    "h264_ts": Recipe(".ts", ticks=tuple(range(250, 310))),
    "h264_avi": Recipe(".avi"),
    "hevc": Recipe(codec="libx265", options=x265("open-gop=0")),
    "hevc_10_bit_open_gop": Recipe(codec="libx265", options=x265("open-gop=1"), pixel_format="yuv420p10le"),
    "vp8": Recipe(".webm", "libvpx", {"g": "16", "cpu-used": "8"}),
    "vp9": Recipe(".webm", "libvpx-vp9", {"g": "16", "cpu-used": "8"}),
    "vp9_no_duration": Recipe(".webm", "libvpx-vp9", {"g": "16", "cpu-used": "8"}, muxer={"live": "1"}),
    "av1": Recipe(codec="libsvtav1", options={"g": "16", "preset": "12", "svtav1-params": "lp=1"}),
    "mpeg4": Recipe(codec="mpeg4", options=MPEG | {"bf": "0"}),
    "mpeg4_avi": Recipe(".avi", "mpeg4", MPEG),
    "mpeg2": Recipe(".mpg", "mpeg2video", MPEG),
    "mjpeg": Recipe(".avi", "mjpeg", {}, "yuvj420p"),
    "mjpeg_dropped_frames": Recipe(".avi", "mjpeg", {}, "yuvj420p", ticks=UNEVEN),
    "wmv": Recipe(".wmv", "wmv2", MPEG | {"bf": "0"}),
}
