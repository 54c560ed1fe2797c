"""What tables say of a judge: its verdicts, and how far people agree with it."""

from collections.abc import Mapping, Sequence
from typing import Any

from hsri_eval.analysis.judge_review import JudgeAudit
from hsri_eval.metrics.correction import CORRECTED_ACCURACY, FEWEST_VERDICTS
from hsri_eval.report.score_tables import of_task
from hsri_eval.report.table import Table, count_of_items, table_of, with_interval


def judge_tables(audits: Mapping[str, JudgeAudit]) -> Sequence[Table]:
    if not audits:
        return []
    rows = [{"task": task, **_cells(task, audit)} for task, audit in audits.items()]
    notes = ["An empty or refused answer scores 0 without the judge, and is in none of these counts."]
    if any(audit.agreement for audit in audits.values()):
        notes.append(
            "Agreement, in percent, and kappa are with people, on the random sample that they reviewed. Too lenient "
            "counts the answers there that only the judge accepts, and too strict those that only people accept."
        )
    if any(audit.needed for audit in audits.values()):
        notes.append(
            f"A corrected score needs people's verdicts on a random {FEWEST_VERDICTS} of its answers, or on all if "
            "there are fewer. hsri-eval review RUN --out sheet.csv lists those still needed."
        )
    if any(audit.unused for audit in audits.values()):
        notes.append(
            "Unused verdicts are on doubtful answers, or come after a row that was left blank. They count once the "
            "rows before them have verdicts, since leaving out hard rows would bias the sample."
        )
    return [table_of("The judge's verdicts, and people's", rows, notes)]


def _cells(task: str, audit: JudgeAudit) -> dict[str, Any]:
    cells: dict[str, Any] = {
        verdict: count_of_items(getattr(audit, verdict), of_task(task, verdict=verdict))
        for verdict in ("accepted", "rejected", "undecided")
    }
    cells["reviewed"] = audit.sampled
    cells |= {"unused": audit.unused} if audit.unused else {}
    if audit.needed:
        return cells | {"still needed": audit.needed}
    return cells | {
        "agreement": with_interval(audit.agreement),
        "kappa": None if audit.kappa is None else f"{audit.kappa:.2f}",
        "too lenient": audit.too_lenient,
        "too strict": audit.too_strict,
        str(CORRECTED_ACCURACY): with_interval(audit.corrected_accuracy),
    }
