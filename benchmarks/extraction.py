"""Measure an extractor against files of labelled replies, in the format of `hsri-eval extract` with `expected`.

python benchmarks/extraction.py data/replies/labelled.jsonl --extractor rules
"""

import argparse
import hashlib
import json
import time
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.table import Table

from hsri_eval.extraction import open_extractor
from postprocess import Answer, Extractor, Question

Row = dict[str, Any]
COLUMNS = ("File", "Replies", "Agreement", "Settled by rules", "Rules wrong", "Wrong option", "Undecided", "Failed")


def read_rows(path: Path, half: str | None) -> list[Row]:
    """The halves are split by a hash of the id, so neither depends on the file's order."""
    with path.open(encoding="utf-8") as lines:
        rows = [json.loads(line) for line in lines if line.strip()]
    if half is None:
        return rows
    rows.sort(key=lambda row: hashlib.sha256(row["id"].encode()).hexdigest())
    return rows[: len(rows) // 2] if half == "development" else rows[len(rows) // 2 :]


def extract(extractor: Extractor, row: Row) -> Answer:
    question = Question(row["question"], row["options"], row.get("multiple", False))
    return extractor.extract(question, row["reply"], cut_off=row.get("cut_off", False))


def agrees(row: Row, answer: Answer) -> bool:
    """Whether the same keys are credited. So `undecided` agrees with a label of no answer: both score as wrong."""
    return answer.status != "failed" and set(answer.answer) == set(row["expected"])


def shares(results: list[tuple[Row, Answer]]) -> list[str]:
    settled = [(row, answer) for row, answer in results if answer.method == "rule" and answer.status != "undecided"]
    counts = (
        sum(agrees(row, answer) for row, answer in results),
        len(settled),
        sum(not agrees(row, answer) for row, answer in settled),
        sum(answer.status == "answered" and not agrees(row, answer) for row, answer in results),
        sum(answer.status == "undecided" for _, answer in results),
        sum(answer.status == "failed" for _, answer in results),
    )
    return [f"{count / len(results):.1%} ({count})" for count in counts]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--extractor", default="rules", help="rules, hf:NAME_OR_FOLDER or openai:NAME")
    parser.add_argument("--extractor-url")
    parser.add_argument("--extract-all", action="store_true")
    parser.add_argument("--half", choices=("development", "held-out"), help="measure one half of each file")
    parser.add_argument("--misses", action="store_true", help="list the replies on which the label differs")
    args = parser.parse_args()

    extractor = open_extractor(args.extractor, url=args.extractor_url, extract_all=args.extract_all)
    console = Console(width=160, markup=False)
    table = Table(*COLUMNS, "Sent to LLM", "Seconds", title=args.extractor)
    for path in args.files:
        started = time.perf_counter()
        results = [(row, extract(extractor, row)) for row in read_rows(path, args.half)]
        seconds = time.perf_counter() - started
        sent = sum(answer.method == "llm" for _, answer in results)
        table.add_row(path.name, str(len(results)), *shares(results), str(sent), f"{seconds:.2f}")
        for row, answer in results:
            if args.misses and not agrees(row, answer):
                console.print(row["id"], row["expected"], answer.answer, answer.status, answer.method, answer.reason)
    console.print(table)


if __name__ == "__main__":
    main()
