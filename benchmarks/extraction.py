"""Measure an extractor against files of labelled replies, in the format of `hsri-eval extract` with `expected`.

python benchmarks/extraction.py data/replies/labelled.jsonl --extractor rules
"""

import argparse
import hashlib
import json
import re
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import hsri_eval
from hsri_eval.files.write import write_lines
from hsri_eval.report.table import Table, show

COLUMNS = ("replies", "count", "agreement", "wrong option", "undecided", "failed", "to the LLM", "seconds each")


def read_half(path: Path, half: str | None) -> list[dict]:
    """The halves are split by a hash of the id, so neither depends on the file's order."""
    with path.open(encoding="utf-8") as lines:
        rows = sorted(map(json.loads, lines), key=lambda row: hashlib.sha256(row["id"].encode()).hexdigest())
    return {None: rows, "development": rows[: len(rows) // 2], "held-out": rows[len(rows) // 2 :]}[half]


def summary(name: str, pairs: list[tuple[set[str], dict]]) -> list[str]:
    """`pairs` holds each reply's label and its answer."""
    counts = [
        sum(answer["status"] != "failed" and set(answer["answer"]) == label for label, answer in pairs),
        sum(bool(answer["answer"]) and set(answer["answer"]) != label for label, answer in pairs),
        sum(answer["status"] == "undecided" for _, answer in pairs),
        sum(answer["status"] == "failed" for _, answer in pairs),
    ]
    seconds = [answer["seconds"] for _, answer in pairs if answer["method"] == "llm"]
    shares = [f"{count / len(pairs):.1%} ({count})" for count in counts]
    return [name, str(len(pairs)), *shares, str(len(seconds)), f"{sum(seconds) / len(seconds):.1f}" if seconds else ""]


def measure(path: Path, half: str | None, folder: Path, **settings: str | bool | None) -> list[list[str]]:
    """A row for the file, and one for each source, where an id starts with its source and a slash."""
    rows = read_half(path, half)
    write_lines(folder / "replies.jsonl", rows)
    hsri_eval.extract_file(folder / "replies.jsonl", folder / "answers.jsonl", **settings)
    with (folder / "answers.jsonl").open(encoding="utf-8") as lines:
        answers = list(map(json.loads, lines))
    groups = defaultdict(list)
    for row, answer in zip(rows, answers, strict=True):
        groups[path.name].append((set(row["expected"]), answer))
        if source := re.match(r"([^/]+)/", row["id"]):
            groups[f"{path.name}: {source[1]}"].append((set(row["expected"]), answer))
    return [summary(name, pairs) for name, pairs in sorted(groups.items())]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--extractor", default="rules", help="rules, hf:NAME_OR_FOLDER or openai:NAME")
    parser.add_argument("--extractor-url")
    parser.add_argument("--extract-all", action="store_true")
    parser.add_argument("--trust-extractor", action="store_true")
    parser.add_argument("--half", choices=("development", "held-out"), help="measure one half of each file")
    options = vars(parser.parse_args())
    files = options.pop("files")
    started = time.perf_counter()
    with tempfile.TemporaryDirectory() as folder:
        rows = [row for path in files for row in measure(path, folder=Path(folder), **options)]
    show([Table(options["extractor"], list(COLUMNS), rows)])
    print(f"In all, with loading: {time.perf_counter() - started:.0f} s, and {time.process_time():.0f} s of CPU time.")


if __name__ == "__main__":
    main()
