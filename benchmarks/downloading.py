"""Time the download of frames through Xet, from a loopback stand-in for the Hub, as its listing grows.

python benchmarks/downloading.py [FRAMES [LISTED ...]]
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.fake_hub import Hub

CLIENT = """
import sys, time
from hsri_eval.benchmarks.hsri import hub
[table] = hub.hub_tables(["empathic"])
started = time.process_time()
for first in range(0, int(sys.argv[1]), 15):
    hub.download_frames(*table.repository, [f"P1/{index}.png" for index in range(first, first + 15)], "P1")
print(time.process_time() - started)
"""


def seconds_a_frame(frames: int, listed: int) -> float:
    """The client's CPU time. `frames` is a multiple of 15."""
    files = {f"P1/{index}.png": os.urandom(1000) for index in range(frames)} | {"data/test.parquet": b"table"}
    with Hub(files, unused=listed - frames).serving() as hub, tempfile.TemporaryDirectory() as home:
        variables = os.environ | hub.variables(Path(home), xet=True) | {"HF_HUB_DISABLE_PROGRESS_BARS": "1"}
        done = subprocess.run(
            [sys.executable, "-c", CLIENT, str(frames)], env=variables, stdout=subprocess.PIPE, check=True
        )
    return float(done.stdout) / frames


if __name__ == "__main__":
    count, *sizes = [*map(int, sys.argv[1:])] or [300]
    for size in sizes or (1000, 10_000, 100_000):
        print(f"{size:,} files listed: {1000 * seconds_a_frame(count, size):.1f} ms a frame", flush=True)
