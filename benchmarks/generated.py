"""A release of any size, with HSRI's proportions: about 23 annotations a recording, and its attribute frequencies."""

import random
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from PIL import Image

from hsri_eval.benchmarks.hsri.names import ATTRIBUTES

SHARES = dict(zip(ATTRIBUTES.values(), (0.07, 0.26, 0.6, 0.22, 0.28, 0.21, 0.14), strict=True))
WORDS = [f"word{number}" for number in range(2000)]


def write_release(path: Path, recordings: int, seed: int = 0) -> None:
    draw = random.Random(seed)

    def sentence() -> str:
        return " ".join(draw.choices(WORDS, k=12))

    def mark(start: float, error: bool) -> str:
        return repr(
            {
                "timestamp": {"start": start + draw.random(), "end": start + 9 + 3 * draw.random()},
                "error": error != (draw.random() < 0.1),
                "source": {"Verbal": True, "Non-Verbal": draw.random() < 0.3},
                "attribute": {name: draw.random() < share for name, share in SHARES.items()},
                "rationale": sentence(),
                "correction": sentence(),
            }
        )

    rows = []
    for number in range(recordings):
        name = f"P{number // 7}_s{number}"
        events = [(21 + 30 * index, draw.random() < 0.5) for index in range(11 + (number % 8 < 3))]
        turns = (
            f"{'AI Agent' if t % 10 else 'User A'}: (00:{t // 60:02}:{t % 60:02}) {sentence()}"
            for t in range(0, 400, 5)
        )
        rows.append(
            {
                "ID": name,
                "transcript": "\n".join(turns),
                "Annotations_A": [mark(*event) for event in events],
                "Annotations_B": [mark(*event) for event in events],
                "framerate": 15.0,
                "frame_paths": [f"{name}/{frame:04}.png" for frame in range(0, 6000, 15)],
            }
        )
    pq.write_table(pa.Table.from_pylist(rows), path)


def write_plain_frames(folder: Path, recordings: int) -> None:
    """Of the release's size, and no two alike. They are plain, so that decoding them is not what is timed."""
    for number in range(recordings):
        (recording := folder / f"P{number // 7}_s{number}").mkdir()
        for second in range(400):
            picture = Image.new("P", (896, 512))
            picture.putpalette([8 * number % 256, 12 * (second % 20), 12 * (second // 20)])
            picture.save(recording / f"{15 * second:04}.png", compress_level=1)
