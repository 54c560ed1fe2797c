"""Measure a judge against files of written answers, beside a baseline that looks for a reference in the answer.

python benchmarks/judging.py evouna.jsonl --judge hf:google/flan-t5-large --half held-out

A row has `id`, `question`, `answer` (a list of references), `reply`, and the `verdict` to agree with.
"""

import argparse
import hashlib
import json
import time
from contextlib import closing
from pathlib import Path

from scipy.stats import binomtest

from hsri_eval.report.table import Table, show
from hsri_eval.scoring.extractors import RunExtractor, extractor_for
from hsri_eval.settings.flat import parse
from postprocess.markup import words

COLUMNS = ("judge", "answers", "agreement", "95% interval", "wrong accepted", "right not accepted", "undecided")


def read_half(path: Path, half: str | None) -> list[dict]:
    """The halves are split by a hash of the question, so no question is in both. The order is a hash of the id."""
    with path.open(encoding="utf-8") as lines:
        rows = sorted(map(json.loads, lines), key=lambda row: hashlib.sha256(row["id"].encode()).digest())
    halves = ("development", "held-out")
    return [row for row in rows if half in (None, halves[hashlib.sha256(row["question"].encode()).digest()[0] % 2])]


def contains_a_reference(row: dict) -> bool:
    """Case, punctuation and articles are ignored."""
    reply, *references = (
        " ".join(word for word in words(text) if word not in ("a", "an", "the"))
        for text in (row["reply"], *row["answer"])
    )
    return any(reference and reference in reply for reference in references)


def summary(name: str, labels: list[bool], accepted: list[bool], undecided: int) -> list[str]:
    pairs = list(zip(labels, accepted, strict=True))
    agreement = binomtest(sum(label == verdict for label, verdict in pairs), len(pairs))
    low, high = agreement.proportion_ci(method="wilson")
    return [
        name,
        str(len(pairs)),
        f"{agreement.statistic:.1%}",
        f"{low:.1%} to {high:.1%}",
        f"{pairs.count((False, True))} of {labels.count(False)}",
        f"{pairs.count((True, False))} of {labels.count(True)}",
        str(undecided),
    ]


def judge_rows(judge: RunExtractor, rows: list[dict], out: Path | None) -> list[dict]:
    """Each verdict is saved as it is made. An undecided answer is not accepted, as in a run's score."""
    verdicts = []
    for row in rows:
        answer = judge.judge(row["question"], row["answer"], row["reply"])
        if answer.status == "failed":
            raise SystemExit(f"The request for {row['id']} failed: {answer.reason}")
        verdicts.append({"id": row["id"], "accepted": answer.reason == "accepted", "status": answer.status})
        if out:
            with out.open("a", encoding="utf-8") as lines:
                print(json.dumps(verdicts[-1]), file=lines)
    return verdicts


def compare(name: str, rows: list[dict], verdicts: list[dict]) -> None:
    labels, accepted = [row["verdict"] for row in rows], [verdict["accepted"] for verdict in verdicts]
    contained = [*map(contains_a_reference, rows)]
    undecided = sum(verdict["status"] == "undecided" for verdict in verdicts)
    figures = [summary(name, labels, accepted, undecided), summary("containment", labels, contained, 0)]
    show([Table("Agreement with the file's verdicts", list(COLUMNS), figures)])
    wins = [ours == label for label, ours, theirs in zip(labels, accepted, contained, strict=True) if ours != theirs]
    if wins:
        p_value = binomtest(sum(wins), len(wins)).pvalue
        print(f"They differ on {len(wins)} answers, and the judge is right on {sum(wins)} (p = {p_value:.2g}).")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--judge", required=True, help="hf:NAME, vllm:NAME, openai:NAME or anthropic:NAME")
    parser.add_argument("--judge-url")
    parser.add_argument("--half", choices=("development", "held-out"), help="measure one half of the file")
    parser.add_argument("--limit", type=int, help="measure only the first answers, in the order of a hash of the id")
    parser.add_argument("--out", type=Path, help="a new file for the verdicts, as JSON Lines")
    options = parser.parse_args()
    if options.out and options.out.exists():
        parser.error(f"{options.out} exists. Give --out another name.")
    rows = read_half(options.file, options.half)[: options.limit]
    settings = parse({"extractor": options.judge, "extractor_url": options.judge_url})
    with closing(extractor_for(settings, settings)) as judge:
        verdicts = judge_rows(judge, rows, options.out)
    compare(options.judge, rows, verdicts)
    print(f"In all, with loading: {time.process_time():.0f} s of CPU time.")


if __name__ == "__main__":
    main()
