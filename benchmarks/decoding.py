"""Twenty windows of 15 frames from a 3-minute 720p file: our default path against the two usual ways.

Every way starts from the closed file and ends with RGB images. Run: python benchmarks/decoding.py
"""

import json
import os
import random
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import av
import cv2
import numpy as np
from PIL import Image

from frame_sampling import Sampler, open_source, sample

WIDTH, HEIGHT, FPS, SECONDS = 1280, 720, 30, 180
WINDOWS, FRAMES = 20, 15
TARGETS = {"decord": 1.7, "opencv": 8.0}
BITS, CELL = 16, 64

Windows = list[tuple[float, float]]
Way = Callable[[Path, Windows], Iterator[list[Image.Image]]]


def footage() -> Path:
    """A panning texture at x264's usual group length and B-frames, with each frame's number along the top."""
    path = Path(tempfile.gettempdir()) / "hsri-eval-benchmarks" / f"pan-{HEIGHT}p{FPS}-{SECONDS}s.mp4"
    if path.exists():
        return path
    path.parent.mkdir(exist_ok=True)
    noise = np.random.default_rng(0).integers(40, 216, (HEIGHT // 8, WIDTH // 8), dtype=np.uint8)
    texture = np.asarray(Image.fromarray(noise).resize((2 * WIDTH, 2 * HEIGHT), Image.Resampling.BICUBIC))
    partial = path.with_suffix(f".{os.getpid()}.mp4")
    with av.open(str(partial), "w") as container:
        stream = container.add_stream("libx264", rate=FPS, options={"preset": "veryfast"})
        stream.width, stream.height, stream.pix_fmt = WIDTH, HEIGHT, "yuv420p"
        planes = np.full((HEIGHT * 3 // 2, WIDTH), 128, dtype=np.uint8)
        for number in range(FPS * SECONDS):
            left, top = int(WIDTH * (1 + np.sin(number / 200)) / 2), int(HEIGHT * (1 + np.cos(number / 310)) / 2)
            planes[:HEIGHT] = texture[top : top + HEIGHT, left : left + WIDTH]
            planes[:CELL, : BITS * CELL] = np.repeat(16 + 219 * (number >> np.arange(BITS) & 1), CELL)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(planes, format="yuv420p")))
        container.mux(stream.encode(None))
    return partial.replace(path)


def number_on(image: Image.Image) -> int:
    cells = np.asarray(image.crop((0, CELL // 2, BITS * CELL, CELL // 2 + 1)))[0, CELL // 2 :: CELL, 1]
    return int((cells > 128) @ (1 << np.arange(BITS)))


def indices(start: float, end: float) -> list[int]:
    return [int((start + (end - start) * (part + 0.5) / FRAMES) * FPS) for part in range(FRAMES)]


def ours(path: Path, windows: Windows) -> Iterator[list[Image.Image]]:
    with open_source(path) as source:
        for start, end in windows:
            yield [frame.image for frame in sample(source, start, end, Sampler(count=FRAMES)).frames]


def decord_reader_for_each_window(path: Path, windows: Windows) -> Iterator[list[Image.Image]]:
    import decord

    for window in windows:
        batch = decord.VideoReader(str(path)).get_batch(indices(*window)).asnumpy()
        yield [Image.fromarray(pixels) for pixels in batch]


def opencv_seek_for_each_frame(path: Path, windows: Windows) -> Iterator[list[Image.Image]]:
    capture = cv2.VideoCapture(str(path))
    for window in windows:
        images = []
        for index in indices(*window):
            capture.set(cv2.CAP_PROP_POS_FRAMES, index)
            images.append(Image.fromarray(cv2.cvtColor(capture.read()[1], cv2.COLOR_BGR2RGB)))
        yield images
    capture.release()


def timed(way: Way, path: Path, windows: Windows) -> dict[str, float]:
    wall, cpu = time.perf_counter(), time.process_time()
    numbers = [[number_on(image) for image in images] for images in way(path, windows)]
    cost = {"seconds": time.perf_counter() - wall, "cpu_seconds": time.process_time() - cpu}
    if numbers != [indices(*window) for window in windows]:
        raise AssertionError(f"{way.__name__} did not return the frames asked for")
    return cost


def measure() -> dict[str, dict[str, float]]:
    """The cost of each way, and for each baseline how many times ours that is."""
    # Outside the timing, and in this order: CUDA is reported to crash if decord is loaded first.
    import torch  # noqa: F401, I001
    import decord  # noqa: F401

    path = footage()
    path.read_bytes()  # So that the first way does not pay for the disk.
    draw = random.Random(0)
    starts = [draw.uniform(0, SECONDS - 15) for _ in range(WINDOWS)]
    windows = [(start, start + draw.uniform(3, 15)) for start in starts]
    results = {"ours": timed(ours, path, windows)}
    for name, way in (("decord", decord_reader_for_each_window), ("opencv", opencv_seek_for_each_frame)):
        cost = timed(way, path, windows)
        results[name] = cost | {
            "ratio": cost["seconds"] / results["ours"]["seconds"],
            "cpu_ratio": cost["cpu_seconds"] / results["ours"]["cpu_seconds"],
            "target": TARGETS[name],
        }
    return results


if __name__ == "__main__":
    print(json.dumps(measure(), indent=2))
