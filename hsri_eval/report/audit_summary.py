"""The audits of several runs as one table, with a row for each."""

from collections.abc import Sequence
from typing import Any

from hsri_eval.analysis.audit import Audit
from hsri_eval.records import Outcome
from hsri_eval.report.captions import run_names
from hsri_eval.report.caveats import caveats
from hsri_eval.report.table import Table, percent, table_of, with_interval
from hsri_eval.scoring.run import Run, notices
from hsri_eval.scoring.sections import score_sections

_NOTE = (
    "The score is the overall headline metric, and at most is that score with every undecided reply right. The other "
    "figures are percentages of all the replies, and the no-answer and undecided ones count as wrong."
)


def audit_summary(audits: Sequence[Audit], runs: Sequence[Run]) -> Table:
    is_one_benchmark = len({run.benchmark_name for run in runs}) == 1
    is_one_extractor = len({audit.extractor for audit in audits}) == 1
    rows = []
    for audit, run, name in zip(audits, runs, run_names(runs), strict=True):
        labels = {} if is_one_benchmark else {"benchmark": run.benchmark_name}
        labels |= {"run": name} | ({} if is_one_extractor else {"extractor": audit.extractor})
        rows.append(labels | _figures(audit, run))
    # A column that is empty for every run would only take up the page's width.
    rare = ("by review", "by judge", "failed", "pending", "invalid spans", "error rate")
    unused = [name for name in rare if not any(row[name] for row in rows)]
    rows = [{name: cell for name, cell in row.items() if name not in unused} for row in rows]
    title = "How replies were decided" + (f", by the extractor {audits[0].extractor}" if is_one_extractor else "")
    notes = [_NOTE]
    if "invalid spans" not in unused:
        notes.append("Invalid spans are a count of the spans that are reversed or outside their clip.")
    if "error rate" not in unused:
        notes.append("The error rate is the extractor's, on a random sample that people reviewed.")
    return table_of(
        title,
        rows,
        [*notes, *caveats(runs), *notices(runs)],
        labels=1 + (not is_one_benchmark) + (not is_one_extractor),
    )


def _figures(audit: Audit, run: Run) -> dict[str, Any]:
    tasks = audit.tasks.values()
    replies = sum(task.items for task in tasks)
    by_llm, by_review, by_judge = (
        sum(task.answered_by.get(way, 0) for task in tasks) for way in ("llm", "review", "judge")
    )
    counts = {
        "by rule": sum(task.by_rule for task in tasks),
        "by LLM": by_llm,
        "no answer": sum(sum(task.no_answer.values()) for task in tasks),
        "undecided": sum(task.undecided for task in tasks),
    }
    rare = {
        "by review": by_review,
        "by judge": by_judge,
        "failed": sum(task.failed for task in tasks),
        "pending": sum(task.pending for task in tasks),
    }
    audited: list[Outcome] = [outcome for outcome in run.outcomes if outcome.item.task in audit.tasks]
    is_whole = len(audited) == len(run.outcomes)
    score = (run.scores.overall if is_whole else score_sections(audited, run.benchmark, {})[0]).score
    return {
        "replies": replies,
        **{name: percent(count / replies) for name, count in counts.items()},
        **{name: percent(count / replies) if count else None for name, count in rare.items()},
        "invalid spans": sum(sum(task.invalid_spans.values()) for task in tasks) or None,
        "error rate": with_interval(audit.review.error_rate) if audit.review and audit.review.sampled else None,
        "score": percent(score.value),
        "at most": percent(score.value if score.at_most is None else score.at_most),
    }
