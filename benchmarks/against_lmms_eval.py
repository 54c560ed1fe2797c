"""lmms-eval's whole command against ours: the same questions about the same videos, put to one mock server.

Each frame shows its number, and the mock's reply depends on the question and on those numbers. So the scores agree
only if both sides sent the same frames. Both send JPEG files of quality 95, to 32 requests at a time.
"""

import argparse
import base64
import io
import json
import os
import random
import re
import sys
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest import mock

import av
import numpy as np
from long_video import READERS
from PIL import Image
from timing import command, side, timed

import hsri_eval
from hsri_eval.files.write import write_lines

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support.chat_server import ChatServer, Received, says

VIDEOS, QUESTIONS_A_VIDEO, FRAMES = 20, 6, 8
WIDTH, HEIGHT = 644, 364  # Multiples of 28, which lmms-eval does not resize.
RATE, FRAMES_A_PART = 25, 63
BITS, BIT_SIDE = 10, 32
KEYS = "ABCD"
TASK = """
task: generated
dataset_path: json
dataset_kwargs: {{data_files: {{test: {questions}}}}}
test_split: test
output_type: generate_until
doc_to_messages: !function generated_task.messages
doc_to_text: question
doc_to_target: answer
generation_kwargs: {{max_new_tokens: 16}}
metric_list: [{{metric: exact_match, aggregation: mean, higher_is_better: true}}]
"""
# We sample the centres of equal parts. lmms-eval samples from end to end, so its ends are our first and last centres.
# It caches a frame's JPEG by the frame's address in memory. A later frame can get the same address, and is then sent as
# the earlier one, so that cache is turned off.
MESSAGES = f"""
from lmms_eval.models.model_utils import media_encoder
media_encoder._build_cache_key = lambda *given, **options: object()

def messages(row):
    ends = {{"start_time": {(FRAMES_A_PART // 2 - 0.5) / RATE}, "end_time": {(FRAMES - 0.5) * FRAMES_A_PART / RATE}}}
    options = "".join(f"\\n({{key}}) {{text}}" for key, text in zip({KEYS!r}, row["options"]))
    parts = [{{"type": "video", "url": row["video"], **ends}}, {{"type": "text", "text": row["question"] + options}}]
    return [{{"role": "user", "content": parts}}]
"""


def write_video(path: Path, seed: int) -> None:
    """H.264 of smooth noise that drifts sideways. Squares along the top give each frame's number in binary."""
    noise = np.random.default_rng(seed).integers(0, 256, (HEIGHT // 14, WIDTH // 14, 3), dtype=np.uint8)
    scene = np.asarray(Image.fromarray(noise).resize((WIDTH, HEIGHT), Image.Resampling.BICUBIC))
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", rate=RATE, options={"preset": "superfast"})
        stream.width, stream.height = WIDTH, HEIGHT
        for number in range(FRAMES * FRAMES_A_PART):
            pixels = np.roll(scene, number, axis=1)
            for bit in range(BITS):
                pixels[:BIT_SIDE, bit * BIT_SIDE : (bit + 1) * BIT_SIDE] = 255 * (number >> bit & 1)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels)))
        container.mux(stream.encode())


def number_shown(url: str) -> int:
    picture = Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2])))
    assert (picture.format, picture.size) == ("JPEG", (WIDTH, HEIGHT))
    grey = picture.convert("L")
    return sum((grey.getpixel((bit * BIT_SIDE + BIT_SIDE // 2, BIT_SIDE // 2)) > 127) << bit for bit in range(BITS))


def question_rows(folder: Path) -> list[dict[str, Any]]:
    draw = random.Random(0)
    return [
        {
            "question": f"What happens in event {number}?",
            "video": str(folder / f"{number // QUESTIONS_A_VIDEO}.mp4"),
            "options": ["It falls.", "It turns.", "It stops.", "It grows."],
            "answer": draw.choice(KEYS),
        }
        for number in range(VIDEOS * QUESTIONS_A_VIDEO)
    ]


def ours(folder: Path, url: str) -> dict[str, Any]:
    data = ["table", "--data", folder / "questions.jsonl", "--footage", folder.parent]
    frames = ["--frames", FRAMES, "--image-format", "jpeg"]
    model = ["--model", "openai:mock", "--base-url", url, "--concurrency", 32]
    cost = command("run", *data, *frames, *model, "--out", folder / "ours")
    run = hsri_eval.load_run(folder / "ours")
    return cost | {"score": run.scores.overall.metrics["accuracy"].value, "replies": [o.text for o in run.outcomes]}


def theirs(folder: Path, url: str, python: str, reader: str) -> dict[str, Any]:
    (task := folder / "task").mkdir()
    (task / "generated.yaml").write_text(TASK.format(questions=json.dumps(str(folder / "questions.jsonl"))))
    (task / "generated_task.py").write_text(MESSAGES)
    model = f"model=mock,base_url={url},api_key=none,max_frames_num={FRAMES},num_concurrent=32,timeout=600"
    flags = ["--model", "openai", "--model_args", model, "--include_path", task, "--tasks", "generated"]
    output = ["--log_samples", "--output_path", folder / "theirs", "--verbosity", "ERROR"]
    variables = {"LMMS_IMAGE_ENCODE_FORMAT": "JPEG", "LMMS_IMAGE_JPEG_QUALITY": "95", "HF_HUB_OFFLINE": "1"}
    with mock.patch.dict(os.environ, variables, HF_HOME=str(folder / "cache"), FORCE_QWENVL_VIDEO_READER=reader):
        cost = timed(python, "-m", "lmms_eval", "eval", *flags, *output)
    [results], [samples] = folder.glob("theirs/**/*_results.json"), folder.glob("theirs/**/*_samples_*.jsonl")
    rows = sorted(map(json.loads, samples.read_text().splitlines()), key=lambda row: row["doc_id"])
    score = json.loads(results.read_text())["results"]["generated"]["exact_match,none"]
    return cost | {"score": score, "replies": [np.ravel(row["filtered_resps"])[0] for row in rows]}


def both_sides(folder: Path, rows: list[dict[str, Any]], python: str, reader: str) -> str:
    write_lines(folder / "questions.jsonl", rows)
    frames_sent: dict[str, dict[str, list[int]]] = {}

    def respond(request: Received) -> dict[str, Any]:
        server.received.clear()
        parts, event = request.body["messages"][-1]["content"], re.findall(r"event \d+", request.text)[0]
        numbers = [number_shown(part["image_url"]["url"]) for part in parts if part["type"] == "image_url"]
        frames_sent.setdefault(request.path.split("/")[1], {})[event] = numbers
        return says(KEYS[zlib.crc32(f"{event} {numbers}".encode()) % len(KEYS)])

    with ChatServer(respond) as server:
        one = ours(folder, f"{server.origin}/ours")
        other = theirs(folder, f"{server.origin}/theirs", python, reader)
    assert len(frames_sent["ours"]) == len(rows)
    for event, numbers in frames_sent["ours"].items():
        assert numbers == frames_sent["theirs"][event], f"{event}: {numbers}, but {frames_sent['theirs'][event]}"
    assert one["replies"] == other["replies"] and abs(one["score"] - other["score"]) < 1e-9
    ratios = f"{other['whole'] / one['whole']:.1f}x, or {other['whole_cpu'] / one['whole_cpu']:.1f}x in CPU time"
    costs = [f"{cost['whole']:.1f} s, {cost['whole_cpu']:.1f} s of CPU, {cost['gb']:.2f} GB" for cost in (one, other)]
    return f"{ratios}. Ours {costs[0]}; lmms-eval {costs[1]}. Both score {one['score']:.1%}"


def lmms_eval(options: argparse.Namespace, parent: Path) -> Iterator[str]:
    (folder := parent / "lmms-eval").mkdir()
    for number in range(VIDEOS):
        write_video(folder / f"{number}.mp4", number)
    rows, python = question_rows(folder), options.peers_python
    reader = next(name for name in READERS if side("loads", python, reader=name, clip=folder / "0.mp4")["loads"])
    yield f"lmms-eval, reading video with {reader}:"
    for label, asked in (("one", rows[:1]), ("all", rows)):
        yield f"  {label} of {len(rows)} questions: {both_sides(folder / label, asked, python, reader)}"
