"""The default decoder. It identifies each frame by the packet it came from, so it cannot return the wrong one."""

from __future__ import annotations

import os
import re
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from itertools import chain, islice

import av
from av.packet import Packet
from av.video.frame import VideoFrame
from av.video.reformatter import VideoReformatter
from av.video.stream import VideoStream
from PIL import Image

from frame_sampling.geometry import Geometry, Scaling
from frame_sampling.probe import Probe
from frame_sampling.records import FrameError
from frame_sampling.timeline import Keyframe, Timeline, picture_packets, stamp_of

_MOST_THREADS = 4
# Colour matrices that FFmpeg does not convert, by their numbers in H.273. The reserved one is read as unspecified, and
# BT.2020 with constant luminance as plain BT.2020, which has the same weights.
_NEAREST_MATRIX = {3: 2, 10: 9}


class PyAVDecoder:
    """Decodes groups of pictures in parallel, each with a separate decoder, because FFmpeg's threads hide damage.

    Reads from several threads share those decoders, so short windows of one video are also decoded side by side.
    """

    def __init__(self, probe: Probe, timeline: Timeline, geometry: Geometry) -> None:
        self._timeline = timeline
        self._new_cursor = partial(_Cursor, probe, timeline, geometry)
        self._name = geometry.name
        self._threads = min(_MOST_THREADS, os.cpu_count() or 1)
        self._turns = threading.Semaphore(self._threads)
        self._lock = threading.Lock()
        self._idle: list[_Cursor] = []
        self._closed = False

    def images(self, indices: Sequence[int], scaling: Scaling) -> list[Image.Image]:
        with ThreadPoolExecutor(self._threads) as pool:
            return list(chain.from_iterable(pool.map(partial(self._run_images, scaling=scaling), self._runs(indices))))

    def close(self) -> None:
        with self._lock:
            self._closed = True
            while self._idle:
                self._idle.pop().close()

    def _runs(self, indices: Sequence[int]) -> list[list[int]]:
        """Group frames so that each group takes one seek, and no packet between groups is decoded."""
        runs: list[list[int]] = []
        reach = -1
        for index in indices:
            if self._timeline.keyframes[self._timeline.keyframe_of[index]].number > reach:
                runs.append([])
            runs[-1].append(index)
            reach = max(reach, int(self._timeline.packet_of[index]))
        return runs

    def _run_images(self, run: list[int], scaling: Scaling) -> list[Image.Image]:
        with self._turns:
            cursor = self._idle_cursor() or self._new_cursor()
            try:
                return cursor.images(run, scaling)
            finally:
                self._put_back(cursor)

    def _idle_cursor(self) -> _Cursor | None:
        with self._lock:
            if self._closed:
                raise FrameError(f"{self._name}: the source is closed")
            return self._idle.pop() if self._idle else None

    def _put_back(self, cursor: _Cursor) -> None:
        with self._lock:
            if self._closed:
                cursor.close()
            else:
                self._idle.append(cursor)


class _Cursor:
    """One open copy of the file, with a single-threaded decoder."""

    def __init__(self, probe: Probe, timeline: Timeline, geometry: Geometry) -> None:
        self._probe = probe
        self._timeline = timeline
        self._geometry = geometry
        self._index_of = timeline.index_of
        self._reformatter = VideoReformatter()
        # About half of H.264's frames are not reference frames, and need decoding only if they are wanted.
        self._skips = probe.codec == "h264" and not probe.interlaced
        self._open()

    def close(self) -> None:
        self._container.close()

    def images(self, run: list[int], scaling: Scaling) -> list[Image.Image]:
        keyframe = int(self._timeline.keyframe_of[run].min())
        images = self._decode(keyframe, run, scaling)
        if images is None and self._skips:
            # Skipping frames needs a strict decoder, which tells a lost frame from a skipped one but rejects a start in
            # an open group of pictures. Try again without skipping.
            self._skips = False
            self._reopen()
            images = self._decode(keyframe, run, scaling)
        if images is None:
            time = self._timeline.starts[run[-1]]
            raise FrameError(f"{self._probe.path}: the picture is damaged at or shortly before {time:.2f} s")
        return images

    def _decode(self, keyframe: int, run: list[int], scaling: Scaling) -> list[Image.Image] | None:
        """The run's images, or None if any of them, or any frame they may depend on, is damaged or out of order."""
        key = self._timeline.keyframes[keyframe]
        wanted = set(run)
        # The second field of an interlaced frame may be a packet of its own.
        last = min(int(self._timeline.packet_of[run].max()) + self._probe.interlaced, len(self._index_of) - 1)
        images: list[Image.Image] = []
        shown: list[int] = []
        try:
            frames = self._frames(key, last, wanted)
            first = list(islice(frames, 1))
            if keyframe > 0 and [frame.pts for frame in first] != [key.number]:
                # With gradual refresh a keyframe is not a complete picture, so decode from the start of the file.
                return self._decode(0, run, scaling)
            for frame in chain(first, frames):
                if frame.is_corrupt or frame.pts is None:
                    return None
                index = int(self._index_of[frame.pts])
                if index >= 0:
                    shown.append(index)
                if index in wanted:
                    images.append(self._image(frame, scaling))
        except av.FFmpegError:
            return None
        if len(images) != len(run):
            return None
        fed = self._index_of[key.number : last + 1]
        return images if shown == sorted(shown if self._skips else fed[fed >= shown[0]]) else None

    def _frames(self, key: Keyframe, last: int, wanted: set[int]) -> Iterator[VideoFrame]:
        """Decode from a keyframe up to packet `last`. Each frame's `pts` is the number of its packet."""
        for number, packet in zip(range(key.number, last + 1), self._packets_from(key), strict=False):
            index = int(self._index_of[number])
            if packet.is_corrupt:
                break
            if index >= 0 and self._timeline.keyframes[self._timeline.keyframe_of[index]].number < key.number:
                continue  # It refers to pictures from before the seek.
            packet.pts = number
            if palette := self._timeline.palettes.get(number):
                packet.set_sidedata(palette)
            self._stream.codec_context.skip_frame = "NONREF" if self._skips and index not in wanted else "DEFAULT"
            yield from self._stream.decode(packet)
        yield from self._stream.decode(None)

    def _packets_from(self, key: Keyframe) -> Iterator[Packet[VideoStream]]:
        """Seek to exactly this packet. A container without an index may land late, or fail to seek at all."""
        for seconds_early in (0, 2):
            with suppress(av.FFmpegError):
                early = int(seconds_early / (self._stream.time_base or 1))
                self._container.seek(key.seek_to - early, stream=self._stream)
                packets = picture_packets(self._container, self._stream)
                for packet in packets:
                    stamp = stamp_of(self._probe, packet)
                    if stamp == key.stamp and packet.size == key.size:
                        return chain([packet], packets)
                    if packet.is_keyframe and stamp is not None and stamp > key.stamp:
                        break
        return islice(self._reopen(), key.number, None)

    def _open(self) -> Iterator[Packet[VideoStream]]:
        """Open the file, and give its packets from the first."""
        self._container, self._stream = self._probe.open(strict=self._skips)
        packets = picture_packets(self._container, self._stream)
        if self._probe.codec != "h264" or not re.search("444|gbr", self._probe.pixel_format):
            return packets
        # Old versions of x264 wrote 4:4:4 wrongly. FFmpeg corrects that once it has read the version in the first
        # frame.
        first = next(packets)
        with suppress(av.FFmpegError):
            self._stream.decode(first)
        self._stream.codec_context.flush_buffers()
        return chain([first], packets)

    def _reopen(self) -> Iterator[Packet[VideoStream]]:
        old = self._container
        packets = self._open()
        old.close()
        return packets

    def _image(self, frame: VideoFrame, scaling: Scaling) -> Image.Image:
        size = self._geometry.scaled_size(frame.width, frame.height)
        if scaling.size and scaling.size != scaling.limited(self._geometry.turned(*size)):
            size = self._geometry.turned(*scaling.size)
        frame.colorspace = _NEAREST_MATRIX.get(frame.colorspace, frame.colorspace)
        try:
            rgb = self._reformatter.reformat(frame, *size, format="rgb0", interpolation="BICUBIC", threads=1).planes[0]
        except av.FFmpegError as error:
            raise FrameError(
                f"{self._probe.path}: FFmpeg cannot turn its colours into RGB ({frame.format.name}, colour matrix "
                f"{frame.colorspace} of H.273); export it again as BT.709"
            ) from error
        image = Image.frombytes("RGB", size, memoryview(rgb), "raw", "RGBX", rgb.line_size)
        return scaling.apply(self._geometry.upright(image))
