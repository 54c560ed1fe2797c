"""Time the page of many runs of HSRI's size beside parsing their JSON lines with the standard library.

python benchmarks/page.py [--models 8] [--seeds 3] [--keep DIR]
"""

import argparse
import json
import os
import random
import resource
import shutil
import sys
import tempfile
from itertools import product
from pathlib import Path
from typing import Any

from generated import write_release
from timing import timed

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


def make_runs(folder: Path, models: int, seeds: int) -> list[Path]:
    """Two models are run at each seed. The others are copies of those under other labels, which is much quicker."""
    data, paths = folder / "release.parquet", []
    if not data.exists():
        write_release(data, 440)
    for seed, model in product(range(seeds), range(models)):
        paths.append(out := folder / f"model-{model}-seed-{seed}")
        if (out / "scores.json").exists():
            continue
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


def cpu_timed(*arguments: Any) -> dict[str, Any]:
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    cost = timed(sys.executable, *arguments)
    return cost | {"cpu": sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", type=int, default=8)
    parser.add_argument("--seeds", type=int, default=3, help="each seed has its own items")
    parser.add_argument("--keep", type=Path, help="a folder in which the runs are kept, and found again")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.keep or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        paths = make_runs(folder, options.models, options.seeds)
        parsing = cpu_timed("-c", PARSE, *paths)
        page = cpu_timed("-m", "hsri_eval", "report", *paths, "--out", folder / "page.html")
        megabytes = (folder / "page.html").stat().st_size / 1e6
    print(
        f"A page of {len(paths)} runs: {page['cpu'] / parsing['cpu']:.1f}x the CPU time of parsing their lines. "
        f"The page {page['cpu']:.1f} s, {page['gb']:.2f} GB, {megabytes:.1f} MB on disk; parsing {parsing['cpu']:.1f} s"
    )


if __name__ == "__main__":
    main()
