"""An audit as tables."""

from collections.abc import Mapping, Sequence
from textwrap import shorten
from typing import Any

from hsri_eval.analysis.audit import Audit
from hsri_eval.analysis.review import Review
from hsri_eval.report.table import MISSING, Table, percent, with_interval

ITEMS_LISTED = 10


def audit_tables(audit: Audit) -> list[Table]:
    """Figures alone, with no reply or transcript."""
    return [_decisions(audit), _effect(audit), *([_review(audit, audit.review)] if audit.review else [])]


def _decisions(audit: Audit) -> Table:
    rows, notes = [], []
    for task, own in audit.tasks.items():
        by_llm, unanswered = own.answered_by.get("llm", 0), sum(own.no_answer.values())
        counts = (sum(own.answered_by.values()) - by_llm, by_llm, unanswered, own.undecided, own.failed, own.pending)
        seconds = MISSING if own.mean_llm_seconds is None else f"{own.mean_llm_seconds:.2f}"
        rows.append(
            [task, f"{own.items:,}", *(percent(count / own.items) for count in counts), seconds, f"{own.llm_tokens:,}"]
        )
        if own.no_answer:
            notes.append(f"No answer in {task}: " + ", ".join(f"{why} {n:,}" for why, n in own.no_answer.items()) + ".")
    columns = [
        "task",
        "items",
        "by rule",
        "by LLM",
        "no answer",
        "undecided",
        "failed",
        "pending",
        "LLM s each",
        "LLM tokens",
    ]
    return Table(f"How replies were decided, in percent · extractor {audit.extractor}", columns, rows, notes)


def _effect(audit: Audit) -> Table:
    second = audit.second_extractor
    rows = [
        [
            task,
            percent(own.accuracy),
            " to ".join(map(percent, own.accuracy_range)),
            percent(own.raw_containment),
            f"{len(own.false_positives):,}",
            f"{len(own.false_negatives):,}",
            *([f"{len(own.disagreements):,}"] if second else []),
        ]
        for task, own in audit.tasks.items()
    ]
    notes = [
        "The range has every item without an option go wrong, then right.",
        "A false positive holds the gold's label without choosing it. A false negative chooses it without the label.",
        *(
            f"{task}: Partial Match is {percent(own.partial_match)}, and a random choice of as many attributes "
            f"would score {percent(own.random_partial_match)}."
            for task, own in audit.tasks.items()
            if own.partial_match is not None
        ),
        *([f"Disagreements are with the extractor {second}."] if second else []),
    ]
    columns = ["task", "accuracy", "range", "raw containment", "false positives", "false negatives"]
    return Table("What extraction does to the score", columns + ["disagreements"] * bool(second), rows, notes)


def _review(audit: Audit, review: Review) -> Table:
    rows = [
        [task, percent(audit.tasks[task].accuracy), with_interval(section.metrics["accuracy"])]
        for task, section in review.tasks.items()
    ]
    notes = [f"The review changed {len(review.corrected_ids):,} answers. scores.json is without these corrections."]
    if review.sampled:
        notes.append(
            f"The extractor's error rate, on a sample of {review.sampled:,}: {with_interval(review.error_rate)}."
        )
    if review.doubtful:
        notes.append(
            f"It erred on {review.doubtful_errors:,} of {review.doubtful:,} doubtful items, which are no sample."
        )
    return Table("Scores with a reviewer's corrections", ["task", "as extracted", "corrected"], rows, notes)


def item_tables(audit: Audit, *, filtered: bool) -> list[Table]:
    """The first few items of a filter, or else of each finding."""
    if filtered:
        return [_listing("Items", audit.items)]
    kinds = {"false positive": "False positives", "false negative": "False negatives", "disagreement": "Disagreements"}
    found = {title: [row for row in audit.items if kind in row["findings"]] for kind, title in kinds.items()}
    return [_listing(title, rows) for title, rows in found.items() if rows]


def _listing(title: str, items: Sequence[Mapping[str, Any]]) -> Table:
    keys = ["gold", "answer", *(["second_answer"] if items and "second_answer" in items[0] else [])]
    rows = [
        [
            row["id"],
            *(", ".join(row[key]) or MISSING for key in keys),
            row["status"]
            + (f" ({shorten(row['reason'], 80)})" if row["reason"] and row["status"] != "answered" else ""),
            " ".join((row["reply"] or "")[:200].split())[:80],
        ]
        for row in items[:ITEMS_LISTED]
    ]
    notes = [f"These are {ITEMS_LISTED} of {len(items):,}. --out writes them all."] if len(items) > ITEMS_LISTED else []
    columns = ["id", *(key.replace("_", " ") for key in keys), "status", "reply"]
    return Table(f"{title} ({len(items):,})", columns, rows, notes, labels=len(columns))
