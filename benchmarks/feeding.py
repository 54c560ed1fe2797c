"""Our CPU time for clips of 15 PNG frames, against decoding and JPEG-encoding each once, and the rate of requests.

python benchmarks/feeding.py [CLIPS] [SECONDS_A_REPLY]
"""

import io
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from generated import write_release
from PIL import Image

import hsri_eval

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support.chat_server import ChatServer, says

IN_FLIGHT = 32


def main(folder: Path, clips: int, delay: float) -> None:
    data, frame, arrivals = folder / "release.parquet", folder / "frame.png", []
    write_release(data, max(2, round(clips / 11.4)))
    noise = np.random.default_rng(0).integers(0, 256, (64, 112, 3), dtype=np.uint8)
    Image.fromarray(noise).resize((896, 512), Image.Resampling.BICUBIC).save(frame)
    for number in range(max(2, round(clips / 11.4))):
        (recording := folder / f"P{number // 7}_s{number}").mkdir()
        for index in range(0, 6000, 15):
            os.link(frame, recording / f"{index:04}.png")

    def respond(request):
        server.received.clear()
        arrivals.append(time.perf_counter())
        time.sleep(delay)
        return says("(A)")

    with ChatServer(respond) as server:
        flags = ["--model", "openai:mock", "--base-url", server.url, "--concurrency", IN_FLIGHT, "--extractor", "rules"]
        command = [sys.executable, "-m", "hsri_eval", "run", "hsri", "--data", data, "--out", folder / "run", *flags]
        subprocess.run([*map(str, command)], check=True, stdout=subprocess.DEVNULL)
    ours = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    outcomes = hsri_eval.load_run(folder / "run").outcomes
    distinct = len({(outcome.item.footage, moment) for outcome in outcomes for moment in outcome.reply.frames or ()})
    started = time.process_time()
    for _ in range(100):
        Image.open(frame).save(io.BytesIO(), "JPEG", quality=95)
    least = (time.process_time() - started) / 100 * distinct
    print(f"{len({o.item.unit for o in outcomes})} clips, {distinct} frames, {len(arrivals)} requests")
    print(f"CPU: {ours:.1f} s against {least:.1f} s, {ours / least:.2f}x")
    if delay:
        rate = len(arrivals) / (max(arrivals) + delay - min(arrivals))
        print(f"{rate:.1f} requests a second, {rate * delay / IN_FLIGHT:.0%} of what {IN_FLIGHT} in flight allow")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), int(sys.argv[1]) if sys.argv[1:] else 200, float(sys.argv[2]) if sys.argv[2:] else 0)
