"""Frames from short and long 720p H.264 files: ours against qwen-vl-utils, with each of its readers that loads.

qwen-vl-utils picks the frames and their size, and we are asked for the same. Every side starts from the closed file.
"""

import argparse
import json
import os
import time
import zlib
from collections.abc import Callable, Iterator
from fractions import Fraction
from functools import cache
from importlib import import_module
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import av
import numpy as np
from PIL import Image
from timing import side

Result = dict[str, Any]
Windows = list[tuple[float, float]]

WIDTH, HEIGHT, FPS = 1280, 720, 30
KEYFRAME_INTERVAL = 250  # x264's default.
CLIP_FRAMES = 3 * KEYFRAME_INTERVAL
READERS = ("torchcodec", "decord")
# Qwen2.5-VL's published setting: 2 frames a second, and at most 768 frames and 24,576 tokens.
SETTING = {"fps": 2, "max_frames": 768, "total_pixels": 24_576 * 28 * 28}
# The sides scale and convert colours slightly differently.
ALLOWED_DIFFERENCE = 2
# The length of each file in seconds, and the window of each question about it.
CASES: dict[str, tuple[int, Windows]] = {
    "10 seconds": (10, [(0, 10)]),
    "5 minutes": (300, [(0, 300)]),
    "An hour": (3600, [(0, 3600)]),
    "Six 30-second windows of an hour": (3600, [(start, start + 30) for start in range(307, 3600, 600)]),
}


def encode_clip(footage: Path, path: Path) -> None:
    """The first frames of the footage at 720p, with x264's default settings, which include B-frames."""
    with av.open(str(footage)) as source, av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", rate=FPS, options={"g": str(KEYFRAME_INTERVAL)})
        stream.width, stream.height, stream.pix_fmt = WIDTH, HEIGHT, "yuv420p"
        for number, frame in enumerate(islice(source.decode(video=0), CLIP_FRAMES)):
            picture = frame.reformat(WIDTH, HEIGHT, "yuv420p", interpolation="BICUBIC")
            picture.pts, picture.time_base = number, Fraction(1, FPS)
            picture.pict_type = av.video.frame.PictureType.NONE
            container.mux(stream.encode(picture))
        container.mux(stream.encode(None))


def repeat_clip(clip: Path, seconds: int, path: Path) -> None:
    """Copy the clip's packets over and over. A few more than asked may be needed to leave no hole at the end."""
    with av.open(str(clip)) as source, av.open(str(path), "w") as container:
        stream = container.add_stream_from_template(source.streams.video[0])
        tick = source.streams.video[0].time_base
        step = int(1 / (FPS * tick))
        stored = [(bytes(p), p.pts, p.dts, p.is_keyframe) for p in source.demux(video=0) if p.size]
        latest = 0
        for number, (data, pts, dts, is_keyframe) in enumerate(cycle(stored)):
            if number >= seconds * FPS and latest == (number - 1) * step:
                break
            shift = number // len(stored) * len(stored) * step
            packet = av.Packet(data)
            packet.pts, packet.dts, packet.duration, packet.time_base = pts + shift, dts + shift, step, tick
            packet.stream, packet.is_keyframe = stream, is_keyframe
            latest = max(latest, packet.pts)
            container.mux(packet)


def _timed(answer: Callable[[Any], Any], questions: list[Any], describe: Callable[[Any], Result]) -> Result:
    """The cost of the answers alone. Each is dropped before the next, as an evaluation would drop it."""
    result: Result = {"seconds": 0.0, "cpu": 0.0, "answers": []}
    for question in questions:
        wall, cpu = time.perf_counter(), time.process_time()
        frames = answer(question)
        result["seconds"] += time.perf_counter() - wall
        result["cpu"] += time.process_time() - cpu
        result["answers"].append(describe(frames))
        del frames
    return result


def _thumbnail(image: Image.Image) -> list[list[int]]:
    return np.asarray(image.convert("L").resize((32, 18), Image.Resampling.BOX)).tolist()


def loads(reader: str, clip: str) -> Result:
    """torchcodec looks for FFmpeg only when it opens a file."""
    try:
        import_module("torch")
        if reader == "torchcodec":
            import_module("torchcodec.decoders").VideoDecoder(clip)
        else:
            import_module("decord").VideoReader(clip)
    except (ImportError, OSError, RuntimeError):
        return {"loads": False}
    return {"loads": True}


def qwen_frames(reader: str, path: str, windows: Windows) -> Result:
    os.environ["FORCE_QWENVL_VIDEO_READER"] = reader
    from qwen_vl_utils import fetch_video

    import_module(reader)

    def answer(window: tuple[float, float]) -> Any:
        request = {"video": path, "video_start": window[0], "video_end": window[1], **SETTING}
        return fetch_video(request, return_video_metadata=True)

    def describe(fetched: Any) -> Result:
        video, metadata = fetched
        assert metadata["video_backend"] == reader
        return {
            "numbers": list(metadata["frames_indices"]),
            "size": [video.shape[3], video.shape[2]],
            "thumbnails": [_thumbnail(Image.fromarray(frame.byte().permute(1, 2, 0).numpy())) for frame in video],
        }

    return _timed(answer, windows, describe)


def our_frames(path: str, questions_file: str) -> Result:
    from frame_sampling import open_source

    opened = cache(open_source)

    def answer(question: Result) -> Any:
        return opened(path).sized(question["size"]).read(number / FPS for number in question["numbers"])

    def describe(frames: Any) -> Result:
        return {
            "thumbnails": [_thumbnail(frame.image) for frame in frames],
            "checksums": [zlib.crc32(frame.image.tobytes()) for frame in frames],
        }

    return _timed(answer, json.loads(Path(questions_file).read_text()), describe)


def _cost(result: Result) -> str:
    return f"{result['seconds']:.2f} s, {result['cpu']:.2f} s of CPU, {result['gb']:.2f} GB"


def _largest_difference(one: Result, other: Result) -> float:
    """The mean difference, on a scale of 0 to 255, of the pair of frames that are least alike."""
    pairs = zip(one["answers"], other["answers"], strict=True)
    return max(np.abs(np.subtract(a["thumbnails"], b["thumbnails"])).mean(axis=(1, 2)).max() for a, b in pairs)


def _checksums(clip: Path, size: list[int]) -> list[int]:
    """Those of every frame, decoded in order with no seek and no skipping."""
    with av.open(str(clip)) as container:
        reformatter = av.video.reformatter.VideoReformatter()
        # FFmpeg rounds differently when it writes three bytes a pixel.
        frames = (
            reformatter.reformat(frame, *size, "rgba", interpolation="BICUBIC", threads=1)
            for frame in container.decode(video=0)
        )
        return [zlib.crc32(Image.fromarray(frame.to_ndarray()).convert("RGB").tobytes()) for frame in frames]


def compare(clip: Path, path: Path, windows: Windows, readers: list[str], peers_python: str) -> Iterator[str]:
    theirs = {name: side("qwen_frames", peers_python, reader=name, path=path, windows=windows) for name in readers}
    questions = theirs[readers[0]]["answers"]
    questions_file = path.with_suffix(".json")
    questions_file.write_text(json.dumps([{"numbers": q["numbers"], "size": q["size"]} for q in questions]))
    ours = side("our_frames", path=path, questions_file=questions_file)
    width, height = questions[0]["size"]
    expected = _checksums(clip, [width, height])
    for question, answer in zip(questions, ours["answers"], strict=True):
        assert answer["checksums"] == [expected[number % len(expected)] for number in question["numbers"]]
    yield f"  {sum(len(q['numbers']) for q in questions)} frames of {width}x{height}. Ours {_cost(ours)}"
    for name, result in theirs.items():
        difference = _largest_difference(ours, result)
        assert difference < ALLOWED_DIFFERENCE, f"{name}'s frames differ from ours by {difference:.2f}"
        ratios = f"{result['seconds'] / ours['seconds']:.2f}x, {result['cpu'] / ours['cpu']:.2f}x by CPU time"
        yield f"  {name}: {ratios}. {_cost(result)}; frames differ by at most {difference:.2f}"


def long_video(options: argparse.Namespace, folder: Path) -> Iterator[str]:
    from decoding import footage as panning_footage  # It imports OpenCV, which would count in each side's memory.

    clip = folder / "clip.mp4"
    encode_clip(options.footage or panning_footage(), clip)
    readers = [name for name in READERS if side("loads", options.peers_python, reader=name, clip=clip)["loads"]]
    if not readers:
        raise SystemExit(f"{options.peers_python} can load neither {' nor '.join(READERS)}")
    if "torchcodec" not in readers:
        yield "torchcodec, usually the faster reader, is left out: it needs FFmpeg's shared libraries to load"
    for name, (seconds, windows) in CASES.items():
        path = folder / f"{seconds}.mp4"
        if not path.exists():
            repeat_clip(clip, seconds, path)
        yield f"{name}:"
        yield from compare(clip, path, windows, readers, options.peers_python)
