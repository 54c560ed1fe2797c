"""Run each side of every speed comparison in one sitting, check that they agree, and print ratios and peak memory.

python benchmarks/speed.py [ROW ...] [--hellaswag FILE] [--worldsense FILE --worldsense-replies FILE]
"""

import argparse
import json
import os
import shutil
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count, cycle
from pathlib import Path
from typing import Any

import numpy as np
from against_lmms_eval import lmms_eval
from commands import commands, large_commands
from feeding import feeding
from generated import write_release
from long_video import long_video
from page import page
from timing import command, side

import hsri_eval
from hsri_eval.api.demo import MODEL
from hsri_eval.api.preflight import plan_data
from hsri_eval.engine.plan import by_unit
from hsri_eval.files.write import write_json, write_lines

TEXT_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
Lines = Iterator[str]


def cost(result: dict[str, Any]) -> str:
    working = f"{result['seconds']:.1f} s, " if "seconds" in result else ""
    return f"{working}{result['whole']:.2f} s whole, {result['gb']:.2f} GB"


def clips(wanted: int, sizes: set[int]) -> dict[str, Any]:
    """Settings that ask every question about so many of the demo's video clips, each with one of these counts."""
    for seed in count():
        settings = {"data": hsri_eval.demo_data(), "sample": wanted * min(sizes), "seed": seed}
        units = by_unit(hsri_eval.load_items("hsri", **settings))
        if len(units) == wanted and all(len(u) in sizes and u[0].group != "D06_s001-001" for u in units.values()):
            return {"benchmark": "hsri", "model": MODEL, "sampler": "nested", **settings}
    raise AssertionError


def frames(options: argparse.Namespace, folder: Path) -> Lines:
    totals, demo = np.zeros(2), by_unit(hsri_eval.load_items("hsri", data=hsri_eval.demo_data()))
    for wanted, sizes in ((3, {6, 7}), (1, {2})):
        settings = clips(wanted, sizes)
        fast, plain = side("ours", **settings), side("ours", reuse=False, **settings)
        assert fast["outputs"] == plain["outputs"]
        ratios = f"{plain['seconds'] / fast['seconds']:.2f}x ({plain['whole'] / fast['whole']:.2f}x whole)"
        yield f"{len(fast['outputs'])} questions on {wanted} clips: {ratios}. Reuse {cost(fast)}; plain {cost(plain)}"
        totals += np.array([fast["seconds"], plain["seconds"]]) * sum(len(u) in sizes for u in demo.values()) / wanted
        if wanted > 1:
            swept = side("ours", sweep=True, out=folder / "sweep", frames="1,2,4,8,15", **settings)
            assert swept["outputs"] == fast["outputs"]
            yield f"Sweep: {swept['seconds'] / fast['seconds']:.2f}x the time of 15 frames alone. {cost(swept)}"
    yield f"Those two kinds of clip, weighted as in the whole demo data: {totals[1] / totals[0]:.2f}x"


def likelihood(options: argparse.Namespace, folder: Path) -> Lines:
    settings = clips(3, {6, 7})
    read, written = side("ours", method="likelihood", **settings), side("ours", **settings)
    yield f"Likelihood: {written['seconds'] / read['seconds']:.2f}x. {cost(read)}; generation {cost(written)}"


def hellaswag(options: argparse.Namespace, folder: Path) -> Lines:
    settings = {"benchmark": "hellaswag", "data": options.hellaswag, "method": "likelihood", "sample": 200}
    pairs = [(prompt.text, ending) for prompt in plan_data(settings)[0].prompts.values() for ending in prompt.endings]
    (folder / "pairs.json").write_text(json.dumps(pairs))
    fast = side("ours", model=f"hf:{TEXT_MODEL}", **settings)
    theirs = side("lm_eval", options.peers_python, model=TEXT_MODEL, pairs_file=folder / "pairs.json")
    one, other = np.array(fast["outputs"]), np.array(theirs["outputs"])
    assert (one.argmax(axis=1) == other.argmax(axis=1)).all()
    yield f"HellaSwag: {theirs['seconds'] / fast['seconds']:.2f}x. Ours {cost(fast)}; lm-eval {cost(theirs)}"
    yield f"  batch size {theirs['batch_size']}, largest difference {np.abs(one - other).max():.1e}, {fast['metrics']}"


def decoding(options: argparse.Namespace, folder: Path) -> Lines:
    found = side("decoding")
    others = "; ".join(f"{name} {found[name]['ratio']:.2f}x" for name in ("decord", "opencv"))
    yield f"Decoding: {found['ours']['seconds']:.2f} s; {others}. {found['gb']:.2f} GB for all three"


def server(options: argparse.Namespace, folder: Path) -> Lines:
    arrivals: list[float] = []
    body = json.dumps({"choices": [{"message": {"role": "assistant", "content": "A"}, "finish_reason": "stop"}]})

    class Handler(BaseHTTPRequestHandler):
        protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

        def do_POST(self) -> None:
            self.rfile.read(int(self.headers["Content-Length"]))
            arrivals.append(time.perf_counter())
            time.sleep(0.5)
            head = f"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: {len(body)}\r\n\r\n"
            self.wfile.write((head + body).encode())

    rows = ({"activity_label": "Tea", "ctx": f"Cup {n}", "endings": list("wxyz"), "label": 0} for n in range(1280))
    write_lines(folder / "text.jsonl", rows)
    ThreadingHTTPServer.request_queue_size = 128
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as mock:
        threading.Thread(target=mock.serve_forever, daemon=True).start()
        flags = ["--model", "openai:mock", "--base-url", f"http://127.0.0.1:{mock.server_port}/v1", "--concurrency", 32]
        done = command("run", "hellaswag", "--data", folder / "text.jsonl", "--out", folder / "served", *flags)
        mock.shutdown()
    rate = len(arrivals) / (max(arrivals) + 0.5 - min(arrivals))
    yield f"Mock server: {rate:.1f} requests a second, {rate / 64:.0%} of 64. {cost(done)}"


def scale(options: argparse.Namespace, folder: Path) -> Lines:
    results = []
    for recordings in (440, 4400):
        data, replies, out = (folder / f"{recordings}{ending}" for ending in (".parquet", ".jsonl", ""))
        write_release(data, recordings)
        lines = [
            {"id": i.id, "reply": ", ".join(f"({k})" for k in i.gold)} for i in hsri_eval.load_items("hsri", data=data)
        ]
        write_lines(replies, lines)
        results.append(command("run", "hsri", "--data", data, "--model", f"replay:{replies}", "--out", out))
        assert json.loads((out / "scores.json").read_text())["overall"]["metrics"]["accuracy"]["value"] == 1
        yield f"{recordings:,} recordings, {len(lines):,} items: {cost(results[-1])}"
    yield f"  ten times the size takes {results[1]['whole'] / results[0]['whole']:.1f}x the time"


def grid(options: argparse.Namespace, folder: Path) -> Lines:
    data, out = folder / "grid.parquet", folder / "grid"
    write_release(data, 440)
    models = [part for name in ("first", "longest", "random") for part in ("--model", f"baseline:{name}")]
    swept = command("sweep", "hsri", "--data", data, *models, "--frames", 0, "--vary", "seed=0,1", "--out", out)
    yield f"Sweeping 3 models and 2 seeds: {cost(swept)}"
    record = json.loads((out / "sweep.json").read_text())
    cells = record["runs"]
    paths = [out / cell for cell in cells]
    one, two, six = (command("report", *paths[:count], "--out", folder / "table.md") for count in (1, 2, 6))
    yield f"A table of 6 cells: {cost(six)}, or {(six['gb'] - one['gb']) * 1024 / 5:.1f} MB a further cell"
    yield f"  the second seed, which has its own items, takes {(two['gb'] - one['gb']) * 1024:.1f} MB"
    few = command("status", out)
    copies = [f"copy-{number}" for number in range(48)]
    for copy, cell in zip(copies, cycle(cells)):
        shutil.copytree(out / cell, out / copy, copy_function=os.link)
    write_json(out / "sweep.json", record | {"runs": cells + copies})
    many = command("status", out)
    yield f"status of 54 cells: {cost(many)}, or {(many['gb'] - few['gb']) * 1024 / 48:.2f} MB a further cell"
    for cell in cells:
        (out / cell / "progress.json").unlink()
    yield f"  while 6 of them are being written: {cost(command('status', out))}"


def worldsense(options: argparse.Namespace, folder: Path) -> Lines:
    data = ["--data", options.worldsense] if options.worldsense else []
    model = f"replay:{options.worldsense_replies}" if options.worldsense_replies else "baseline:random"
    yield f"WorldSense: {cost(command('run', 'worldsense', *data, '--model', model, '--out', folder / 'worldsense'))}"


def usage(options: argparse.Namespace, folder: Path) -> Lines:
    yield f"--help, the median of 5: {np.median([command('--help')['whole'] for _ in range(5)]):.2f} s"


def main() -> None:
    quick = (usage, commands, worldsense, server, lmms_eval, decoding)
    every = (*quick, feeding, long_video, hellaswag, frames, likelihood, scale, grid, page, large_commands)
    rows = {row.__name__: row for row in every}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", help=f"any of {', '.join(rows)}; all by default")
    parser.add_argument("--hellaswag", help="its data, of which 200 items are used; downloaded by default")
    parser.add_argument("--worldsense", help="its data; downloaded by default")
    parser.add_argument("--worldsense-replies", help="a published answer file; a baseline by default")
    parser.add_argument("--peers-python", default=sys.executable, help="a Python that has the peers installed")
    parser.add_argument("--footage", type=Path, help="a video to repeat for the long_video row; generated by default")
    parser.add_argument("--recordings", type=int, default=440, help="for feeding, page and large_commands, as in HSRI")
    parser.add_argument("--seed", type=int, default=0, help="of the generated data and replies of both commands rows")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for name in options.rows or rows:
            for line in rows[name](options, Path(folder)):
                print(line, flush=True)


if __name__ == "__main__":
    main()
