"""Measure an extractor against files of labelled replies, in the format of `hsri-eval extract` with `expected`.

python benchmarks/extraction.py data/replies/labelled.jsonl --extractor rules
"""

import argparse
import hashlib
import json
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import hsri_eval
from hsri_eval.files.write import write_lines
from hsri_eval.report.table import Table, show
from postprocess import Extractor, Question
from postprocess.evidence import UnsupportedError, check_choice, check_quote
from postprocess.reading import read

COLUMNS = ("file", "replies", "agreement", "settled by rules", "rules wrong", "wrong option", "undecided", "failed")


def could_agree(row: dict, trusted: bool) -> bool:
    """Whether an LLM that always read the reply as its label does would get that past the rules and the check."""
    question, cut_off = Question(row["question"], row["options"], row["multiple"]), row.get("cut_off", False)
    ruled, expected = Extractor().extract(question, row["reply"], cut_off=cut_off), set(row["expected"])
    if ruled.status != "undecided" or not expected:
        return set(ruled.answer) == expected
    reading = read(question, row["reply"], cut_off)
    for sentence in reading.sentences:
        with suppress(UnsupportedError):
            (check_quote if trusted else check_choice)(reading, expected, *sentence)
            return True
    return False


def measure(path: Path, half: str | None, folder: Path, **settings: str | bool | None) -> list[str]:
    """The halves are split by a hash of the id, so neither depends on the file's order."""
    with path.open(encoding="utf-8") as lines:
        rows = sorted(map(json.loads, lines), key=lambda row: hashlib.sha256(row["id"].encode()).hexdigest())
    halves = {None: rows, "development": rows[: len(rows) // 2], "held-out": rows[len(rows) // 2 :]}
    write_lines(folder / "replies.jsonl", halves[half])
    started = time.perf_counter()
    done = hsri_eval.extract_file(folder / "replies.jsonl", folder / "answers.jsonl", **settings)
    counts = [done.agree, done.by_rule, done.rules_wrong, done.wrong_option]
    counts += [done.statuses.get(status, 0) for status in ("undecided", "failed")]
    counts += [sum(could_agree(row, trusted) for row in halves[half]) for trusted in (False, True)]
    shares = [f"{count / done.replies:.1%} ({count})" for count in counts]
    return [path.name, str(done.replies), *shares, f"{time.perf_counter() - started:.1f}"]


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
    with tempfile.TemporaryDirectory() as folder:
        rows = [measure(path, folder=Path(folder), **options) for path in files]
    show([Table(options["extractor"], [*COLUMNS, "at best", "at best, trusted", "seconds"], rows)])


if __name__ == "__main__":
    main()
