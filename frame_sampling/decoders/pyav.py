"""The default decoder. It knows each picture by the packet it came from, so it never takes one for another."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice

import av
import numpy as np
from av.packet import Packet
from av.video.frame import VideoFrame
from av.video.reformatter import VideoReformatter
from av.video.stream import VideoStream
from PIL import Image

from frame_sampling.geometry import Geometry
from frame_sampling.probe import Probe, naming_errors, open_video
from frame_sampling.records import FrameError
from frame_sampling.timeline import Keyframe, Timeline, picture_packets, stamp_of


class PyAVDecoder:
    def __init__(self, probe: Probe, timeline: Timeline, geometry: Geometry) -> None:
        self._probe = probe
        self._timeline = timeline
        self._geometry = geometry
        self._index_of = np.full(timeline.packet_count, -1, dtype=np.int32)
        self._index_of[timeline.packet_of] = np.arange(len(timeline.packet_of))
        self._reformatter = VideoReformatter()
        self._container, self._stream = open_video(probe.path)
        self._next_packet = -1

    def images(self, indices: Sequence[int]) -> list[Image.Image]:
        wanted = {int(self._timeline.packet_of[index]) for index in indices}
        images = []
        frames: Iterator[tuple[int, VideoFrame]] = iter(())
        self._next_packet = -1
        for index in indices:
            problem = f"the frame at {self._timeline.starts[index]:.2f} s cannot be decoded; the file is damaged there"
            with naming_errors(self._probe.path, problem):
                keyframe = int(self._timeline.keyframe_of[index])
                if self._timeline.keyframes[keyframe].number > self._next_packet:
                    frames = self._frames_from(keyframe, wanted)
                frame = _advance(frames, index)
                if frame is None:
                    # With gradual refresh, the picture is whole only some way after a keyframe.
                    frames = self._frames_from(max(0, keyframe - 2), wanted)
                    frame = _advance(frames, index)
                if frame is None:
                    raise FrameError(f"{self._probe.path}: {problem}")
                images.append(self._image(frame))
        return images

    def close(self) -> None:
        self._container.close()

    def _frames_from(self, keyframe: int, wanted: set[int]) -> Iterator[tuple[int, VideoFrame]]:
        """Frames with their indices, from a keyframe up to the first damage. Unwanted ones may be left out."""
        key = self._timeline.keyframes[keyframe]
        packets = self._packets_from(key)
        codec = self._stream.codec_context
        may_skip = self._probe.codec == "h264" and not self._probe.interlaced
        for number, packet in chain(enumerate(packets, key.number), [(self._timeline.packet_count, None)]):
            self._next_packet = number + 1
            if packet is not None:
                if packet.is_corrupt:
                    packet = None
                elif self._index_of[number] >= 0 and self._timeline.keyframe_of[self._index_of[number]] < keyframe:
                    continue  # It refers to pictures from before the seek.
                else:
                    packet.pts = number
            # About half of all frames are referred to by no other, and need decoding only if they are wanted.
            codec.skip_frame = "NONREF" if may_skip and number not in wanted else "DEFAULT"
            for frame in self._stream.decode(packet):
                if frame.is_corrupt:
                    return
                if frame.pts is not None:
                    yield int(self._index_of[frame.pts]), frame
            if packet is None:
                return

    def _packets_from(self, key: Keyframe) -> Iterator[Packet[VideoStream]]:
        """Seek to exactly this packet. Containers without an index may land late, or not seek at all."""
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
        self._container.close()
        self._container, self._stream = open_video(self._probe.path)
        return islice(picture_packets(self._container, self._stream), key.number, None)

    def _image(self, frame: VideoFrame) -> Image.Image:
        size = self._geometry.scaled_size(frame.width, frame.height)
        rgb = self._reformatter.reformat(frame, *size, format="rgb0", interpolation="BICUBIC", threads=1).planes[0]
        return self._geometry.upright(Image.frombytes("RGB", size, memoryview(rgb), "raw", "RGBX", rgb.line_size))


def _advance(frames: Iterator[tuple[int, VideoFrame]], index: int) -> VideoFrame | None:
    """The frame with this index, or None if the decoder passes over it."""
    for found, frame in frames:
        if found >= index:
            return frame if found == index else None
    return None
