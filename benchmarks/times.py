"""Count how the rules read labelled replies: python benchmarks/times.py data/replies/times-held-out.jsonl

Each line has a `question`, a `reply` and its `spans`, which are null if the reply gives no answer.
"""

import json
import sys
from collections import Counter
from pathlib import Path

from postprocess import Extractor, span_keys


def main(path: Path) -> None:
    counts: Counter[str] = Counter()
    for case in map(json.loads, path.read_text(encoding="utf-8").splitlines()):
        answer = Extractor().extract_spans(case["question"], case["reply"])
        label = () if case["spans"] is None else span_keys(case["spans"])
        result = "agrees" if answer.answer == label else "undecided" if answer.status == "undecided" else "misread"
        counts[result] += 1
        if result != "agrees":
            print(f"{result}: {case['reply']!r} {list(answer.answer)}")
    print(dict(counts))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
