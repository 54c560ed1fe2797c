"""An audit as tables."""

from collections.abc import Mapping, Sequence
from textwrap import shorten
from typing import Any

from hsri_eval.analysis.audit import Audit
from hsri_eval.analysis.review import Review
from hsri_eval.analysis.span_review import NO_ANSWER
from hsri_eval.report.judging import judge_tables
from hsri_eval.report.score_tables import HEADLINE, figure, metrics_in, of_task
from hsri_eval.report.table import (
    MISSING,
    Cell,
    Rows,
    Table,
    answer_text,
    count_of_items,
    percent,
    table_of,
    with_interval,
)
from hsri_eval.scoring.run import Run

ITEMS_LISTED = 10


def audit_tables(audit: Audit, run: Run) -> list[Table]:
    """Figures alone, with no reply or transcript."""
    tables, effect = [_decisions(audit, run)], _effect(audit)
    if effect.rows:
        tables.append(effect)
    if audit.review:
        tables.append(_review(audit.review, run))
    return [*tables, *judge_tables(audit.judge)]


def _decisions(audit: Audit, run: Run) -> Table:
    unit = "replies" if any(outcome.later for outcome in run.outcomes) else "items"
    rows: list[dict[str, Any]] = []
    notes = []
    ways = [way for way in ("review", "judge") if any(way in task.answered_by for task in audit.tasks.values())]
    for name, task in audit.tasks.items():
        counts = {"by rule": task.by_rule, "by LLM": task.answered_by.get("llm", 0)}
        counts |= {f"by {way}": task.answered_by.get(way, 0) for way in ways}
        counts["no answer"] = sum(task.no_answer.values())
        counts |= {"undecided": task.undecided, "failed": task.failed, "pending": task.pending}
        shares = {
            column: Cell(percent(count / task.items), leads_to=of_task(name, **_filters(column)) if count else None)
            for column, count in counts.items()
        }
        seconds = None if task.mean_llm_seconds is None else f"{task.mean_llm_seconds:.2f}"
        items = count_of_items(task.items, of_task(name))
        rows.append({"task": name, unit: items, **shares, "LLM s each": seconds, "LLM tokens": task.llm_tokens})
        counted = {
            "No answer": task.no_answer,
            "Undecided": task.undecided_because,
            "Invalid spans": task.invalid_spans,
        }
        for status, reasons in counted.items():
            if reasons:
                notes.append(f"{status} in {name}: " + ", ".join(f"{why} {n:,}" for why, n in reasons.items()) + ".")
    if unit == "replies":
        notes.append("An item has several replies, so a filter by any of these finds fewer items than replies.")
    if any(task.mean_llm_seconds is not None for task in audit.tasks.values()):
        notes.append("Seconds each is the LLM's mean time for a reply that was sent to it.")
    return table_of(f"How replies were decided, in percent · extractor {audit.extractor}", rows, notes)


def _filters(column: str) -> dict[str, str]:
    return {"method": column} if column.startswith("by ") else {"status": column}


def _findings(task: str, finding: str, names: Sequence[str]) -> Cell:
    return count_of_items(len(names), of_task(task, finding=finding))


def _effect(audit: Audit) -> Table:
    second = audit.second_extractor
    rows: list[dict[str, Any]] = [
        {
            "task": task_name,
            "accuracy": percent(task.accuracy),
            "at most": percent(task.at_most),
            "range": task.accuracy_range and " to ".join(map(percent, task.accuracy_range)),
            "raw containment": percent(task.raw_containment),
            "false positives": _findings(task_name, "false positive", task.false_positives),
            "false negatives": _findings(task_name, "false negative", task.false_negatives),
            **({"disagreements": _findings(task_name, "disagreement", task.disagreements)} if second else {}),
        }
        for task_name, task in audit.tasks.items()
        if task.accuracy_range
    ]
    notes = [
        "At most is the accuracy if every undecided reply were right. The range runs from every item without an "
        "answer being wrong to every such item being right.",
        "The false positives and negatives are errors of raw containment, HSRI's published recipe, not of accuracy. "
        "A false positive holds the gold's label without choosing it, and a false negative chooses it without the "
        "label. Undecided replies are neither.",
        *(
            f"{task_name}: {name} is {percent(value)}, and chance would score {percent(chance)}."
            for task_name, task in audit.tasks.items()
            for name, (value, chance) in task.against_chance.items()
        ),
        *([f"Disagreements are with the extractor {second}."] if second else []),
    ]
    return table_of(f"What extraction does to the score · extractor {audit.extractor}", rows, notes)


def _review(review: Review, run: Run) -> Table:
    sections = {**review.tasks, "overall": review.overall} if len(review.tasks) > 1 else review.tasks
    metrics = metrics_in(run, sections.values(), HEADLINE)
    rows: Rows = [
        [task, *(figure(metric, section.metrics.get(metric.name)) for metric in metrics)]
        for task, section in sections.items()
    ]
    notes = [
        f"The review changed {len(review.corrected_ids):,} answers. scores.json is without these corrections, and "
        "--reviewed carries them into any table or page."
    ]
    if review.lapsed:
        notes.append(f"{review.lapsed:,} verdicts have lapsed, because their replies have changed.")
    if review.compared:
        notes.append(
            f"The {len(review.reviewers)} reviewers agree on {with_interval(review.agreement)} percent of the "
            f"{review.compared:,} items that several of them saw. An item with no majority is not corrected."
        )
    if review.sampled:
        notes.append(
            f"The extractor's error rate, on a sample of {review.sampled:,}: "
            f"{with_interval(review.error_rate)} percent."
        )
    if review.doubtful:
        notes.append(
            f"It erred on {review.doubtful_errors:,} of {review.doubtful:,} doubtful items, which are not a random "
            "sample."
        )
    return Table("Scores with a reviewer's corrections", ["task", *map(str, metrics)], rows, notes)


def dispute_tables(audit: Audit) -> list[Table]:
    """The items on which reviewers differ."""
    if not audit.review or not audit.review.disputed:
        return []
    rows = [
        {"id": name} | {f"by {reviewer}": ", ".join(chose) or NO_ANSWER for reviewer, chose in choices.items()}
        for name, choices in audit.review.disputed.items()
    ]
    return [table_of(f"Reviewers differ ({len(rows):,})", rows, ())]


def item_tables(audit: Audit, *, filtered: bool) -> list[Table]:
    """The first few items of a filter, or else of each finding."""
    if filtered:
        return [_listing("Items", audit.items)]
    kinds = {
        "false positive": "False positives of raw containment",
        "false negative": "False negatives of raw containment",
        "invalid span": "Replies with an invalid span",
        "disagreement": "Disagreements",
    }
    by_title = {title: [row for row in audit.items if kind in row["findings"]] for kind, title in kinds.items()}
    return [_listing(title, rows) for title, rows in by_title.items() if rows]


def _listing(title: str, items: Sequence[Mapping[str, Any]]) -> Table:
    keys = ["gold", "answer", *(["second_answer"] if items and "second_answer" in items[0] else [])]
    rows = []
    for item in items[:ITEMS_LISTED]:
        status = item["status"]
        if item["reason"] and status != "answered":
            status += f" ({shorten(item['reason'], 80)})"
        reply = " ".join((item["reply"] or "")[:200].split())[:80]
        name = f"{item['id']} (round {item['round'] + 1})" if item.get("round") else item["id"]
        answers = [answer_text(item["target" if key == "gold" else key]) or MISSING for key in keys]
        rows.append([name, *answers, status, reply])
    notes = [f"These are {ITEMS_LISTED} of {len(items):,}. --out writes them all."] if len(items) > ITEMS_LISTED else []
    columns = ["id", *(key.replace("_", " ") for key in keys), "status", "reply"]
    return Table(f"{title} ({len(items):,})", columns, rows, notes, labels=len(columns))
