"""Let a person say what some replies chose, and measure the extractor against that."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hsri_eval.benchmarks.base import list_options
from hsri_eval.errors import InputError
from hsri_eval.files.cells import Row
from hsri_eval.files.columns import Columns
from hsri_eval.files.digests import rank
from hsri_eval.files.rows import read_rows
from hsri_eval.files.write import write_json, write_rows
from hsri_eval.metrics.intervals import share
from hsri_eval.records import Estimate, Outcome, Section
from hsri_eval.scoring.run import Run
from hsri_eval.scoring.sections import score_sections
from hsri_eval.store.codec import reply_check
from hsri_eval.store.exports import check_export

NOTHING = "none"
# A spreadsheet rounds a long number, and reads a leading minus as a formula.
_ID_PREFIX = "item "
_COLUMNS = ("id", "question", "options", "choose", "reply", "chose", "drawn", "check")


@dataclass(frozen=True)
class Review:
    """Only a random sample estimates the extractor's error rate, so the doubtful items are counted apart."""

    sampled: int
    error_rate: Estimate
    doubtful: int
    doubtful_errors: int
    corrected_ids: list[str]
    overall: Section
    tasks: dict[str, Section]
    lapsed: int = 0
    """Verdicts on replies that have changed since, which no longer count."""


def is_doubtful(outcome: Outcome) -> bool:
    """Anything but an option that a rule found."""
    return outcome.status != "answered" or (outcome.answer is not None and outcome.answer.method == "llm")


def _check(outcome: Outcome) -> int:
    assert outcome.reply is not None
    return reply_check(outcome.reply)


def _reviewable(run: Run) -> dict[str, Outcome]:
    return {o.item.id: o for o in run.outcomes if o.answer and o.reply and o.reply.reply is not None}


def export_review(run: Run, out: str | Path, *, sample: int = 100, doubtful: bool = False, seed: int = 0) -> int:
    """Write a sheet with an empty `chose` column. It shows neither the gold nor the extractor's answer."""
    if Path(out).exists():
        raise InputError(f"{out} exists, and may hold someone's work. Name another file.")
    check_export(Path(out))
    if run.settings.method == "likelihood":
        raise InputError(f"{run.path} was scored by likelihood, so it has no extraction to review.")
    outcomes = sorted(_reviewable(run).values(), key=lambda outcome: rank(seed, "review", outcome.item.id))
    outcomes = [*filter(is_doubtful, outcomes)] if doubtful else outcomes[:sample]
    rows = [
        {
            "id": _ID_PREFIX + outcome.item.id,
            "question": outcome.item.question,
            "options": list_options(outcome.item),
            "choose": f"{'any labels' if outcome.item.multiple else 'one label'}, or {NOTHING}",
            "reply": outcome.text,
            "chose": "",
            "drawn": "doubtful" if doubtful else "sample",
            "check": f"c{_check(outcome):08x}",
        }
        for outcome in outcomes
    ]
    write_rows(Path(out), rows, _COLUMNS)
    return len(rows)


def import_review(run: Run, sheet: str | Path) -> int:
    """Keep a filled sheet's verdicts in the run folder, beside earlier ones. Gives how many there were."""
    outcomes = _reviewable(run)
    verdicts: dict[str, dict[str, Any]] = {}
    for row in read_rows(Path(sheet), Columns(["id", "chose", "drawn", "check"])):
        name = row.name("id").removeprefix(_ID_PREFIX)
        if name not in outcomes or row.name("check").lower() != f"c{_check(outcomes[name]):08x}":
            raise InputError(f"{row.where()}: {run.path} has no such reply to {name}. Is this another run's sheet?")
        if (drawn := row.name("drawn").lower()) not in ("sample", "doubtful"):
            raise InputError(f"{row.where('drawn')} should still say sample or doubtful, not {drawn!r}.")
        if row.has("chose"):
            verdict = {"chose": _chosen(row, outcomes[name]), "sampled": drawn == "sample"}
            if verdicts.setdefault(name, verdict) != verdict:
                raise InputError(f"{row.where()}: {name} is on the sheet twice, with different verdicts.")
    if not verdicts:
        raise InputError(f"{sheet} has nothing in its `chose` column.")
    kept, current = run.folder.verdicts(), run.verdicts
    for name, verdict in verdicts.items():
        was_sampled = current.get(name, {}).get("sampled", False)
        kept[name] = verdict | {"sampled": verdict["sampled"] or was_sampled, "check": _check(outcomes[name])}
    write_json(run.path / "review.json", kept)
    return len(verdicts)


def _chosen(row: Row, outcome: Outcome) -> list[str]:
    item, text = outcome.item, row.text("chose").strip()
    if text.lower() == NOTHING:
        return []
    words = set(re.findall(r"\w+", re.sub(r"(?<=\d)[.,]0+$", "", text).upper()))
    chosen = [key for key in item.options if key.upper() in words]
    if not chosen or len(chosen) != len(words) or (len(chosen) > 1 and not item.multiple):
        allowed = f"{'any' if item.multiple else 'one'} of {', '.join(item.options)}"
        raise InputError(f"{row.where('chose')}: {text!r} should be {allowed}, or {NOTHING}.")
    return chosen


def summarise_review(run: Run, tasks: Collection[str]) -> Review | None:
    run = run.as_extracted or run
    saved, verdicts = run.folder.verdicts(), run.verdicts
    seen = [outcome for outcome in run.outcomes if outcome.item.task in tasks and outcome.item.id in saved]
    if not seen:
        return None
    current = [outcome for outcome in seen if outcome.item.id in verdicts]
    errors = {o.item.id: set(o.chosen) != set(verdicts[o.item.id]["chose"]) for o in current if o.scored}
    sampled = [name for name in errors if verdicts[name]["sampled"]]
    doubtful = [name for name in errors if not verdicts[name]["sampled"]]
    corrected = [outcome for outcome in run.with_review().outcomes if outcome.item.task in tasks]
    overall, sections = score_sections(corrected, run.benchmark, {})
    return Review(
        sampled=len(sampled),
        error_rate=share([errors[name] for name in sampled], sampled),
        doubtful=len(doubtful),
        doubtful_errors=sum(errors[name] for name in doubtful),
        corrected_ids=[name for name, wrong in errors.items() if wrong],
        overall=overall,
        tasks=sections,
        lapsed=len(seen) - len(current),
    )
