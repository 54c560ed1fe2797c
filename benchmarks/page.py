"""Time the page of many runs of HSRI's size beside parsing their JSON lines with the standard library."""

import argparse
import json
import os
import random
import shutil
import sys
from collections.abc import Iterator
from itertools import product
from pathlib import Path

from generated import write_release
from timing import command, timed

import hsri_eval
from hsri_eval.files.write import write_json, write_lines
from hsri_eval.records import Item

PARSE = """
import json, pathlib, sys
for folder in sys.argv[1:]:
    for path in pathlib.Path(folder).rglob("*.jsonl"):
        with path.open(encoding="utf-8") as lines:
            for line in lines:
                json.loads(line)
"""


def reply_to(item: Item, skill: float, draw: random.Random) -> str:
    """One reply in a hundred is a refusal, and one is left undecided by the rules."""
    if (luck := draw.random()) < 0.02:
        return "I refuse to answer." if luck < 0.01 else "It went rather oddly."
    keys = item.gold if draw.random() < skill else [draw.choice(list(item.options))]
    return ", ".join(f"({key})" for key in keys)


def make_runs(folder: Path, recordings: int, models: int, seeds: int) -> list[Path]:
    """Two models are run at each seed. The others are copies of those under other labels, which is much quicker."""
    data, paths = folder / "release.parquet", []
    write_release(data, recordings)
    for seed, model in product(range(seeds), range(models)):
        paths.append(out := folder / f"model-{model}-seed-{seed}")
        label = f"Model {model}"
        if model >= 2:
            shutil.copytree(paths[-3], out, copy_function=os.link)
            write_json(out / "run.json", json.loads((out / "run.json").read_text()) | {"label": label})
            continue
        replies, draw = folder / f"model-{model}.jsonl", random.Random(f"{model} {seed}")
        items = hsri_eval.load_items("hsri", data=data, seed=seed)
        write_lines(replies, ({"id": item.id, "reply": reply_to(item, 0.3 + 0.3 * model, draw)} for item in items))
        hsri_eval.evaluate(
            "hsri", f"replay:{replies}", out, data=data, seed=seed, extractor="rules", label=label, report=False
        )
    return paths


def page(options: argparse.Namespace, folder: Path) -> Iterator[str]:
    """Eight models at three seeds. Each seed has its own items."""
    (folder := folder / "page").mkdir(exist_ok=True)
    paths = make_runs(folder, options.recordings, models=8, seeds=3)
    parsing = timed(sys.executable, "-c", PARSE, *paths)["whole_cpu"]
    written = command("report", *paths, "--out", folder / "page.html")
    megabytes = (folder / "page.html").stat().st_size / 1e6
    yield f"A page of {len(paths)} runs: {written['whole_cpu'] / parsing:.1f}x the CPU time of parsing their lines"
    yield (
        f"  {written['whole_cpu']:.1f} s against {parsing:.1f} s, {written['gb']:.2f} GB, a file of {megabytes:.1f} MB"
    )
