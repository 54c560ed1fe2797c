"""Sheets for people to fill in, and the extractor measured against what they say that some replies chose."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import Path

from hsri_eval.analysis.judge_review import answers_to_review, blind_cells, yes_or_no
from hsri_eval.analysis.span_review import reviewed_spans, span_cells
from hsri_eval.benchmarks.base import list_options
from hsri_eval.errors import InputError
from hsri_eval.files.cells import Row
from hsri_eval.files.columns import Columns
from hsri_eval.files.digests import rank
from hsri_eval.files.rows import read_rows
from hsri_eval.files.write import write_rows
from hsri_eval.metrics.intervals import share
from hsri_eval.process.progress import log
from hsri_eval.records import Estimate, Outcome, Section
from hsri_eval.scoring.correction import judged_replies
from hsri_eval.scoring.run import Run, each_round, load_run
from hsri_eval.scoring.sections import score_sections
from hsri_eval.store.codec import reply_check
from hsri_eval.store.exports import check_export
from hsri_eval.store.reviews import Verdict, write_review

NOTHING = "none"
# A spreadsheet rounds a long number, and reads a leading minus as a formula.
_ID_PREFIX = "item "
_SAMPLE = 100
_WRITTEN_COLUMNS = ("id", "question", "references", "answer", "right", "drawn", "check")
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
    reviewers: tuple[str, ...] = ()
    agreement: Estimate | None = None
    """Of the `compared` items, which have several reviewers, the share on which all of them agree."""
    compared: int = 0
    disputed: dict[str, dict[str, list[str]]] = field(default_factory=dict)
    """For each item on which the reviewers disagree, what each reviewer says that its reply chose."""


def is_doubtful(outcome: Outcome) -> bool:
    """Whether the reply is anything other than an answer that a rule found."""
    return outcome.status != "answered" or (outcome.answer is not None and outcome.answer.method == "llm")


def _check(outcome: Outcome) -> int:
    assert outcome.reply is not None
    return reply_check(outcome.reply)


def _was_extracted(run: Run, outcome: Outcome) -> bool:
    has_text = outcome.reply is not None and outcome.reply.reply is not None
    return has_text and outcome.answer is not None and run.tasks[outcome.item.task].is_extracted


def _reviewable(run: Run) -> dict[str, Outcome]:
    return {outcome.reply_name: outcome for outcome in each_round(run.outcomes) if _was_extracted(run, outcome)}


def reviews_written_answers(run: Run, *, choices: bool) -> bool:
    """Whether a sheet is of written answers. It is if a judge has scored any, unless the `choices` are asked for."""
    return run.has_written and not choices and (run.judge is not None or not run.has_extraction)


def export_review(
    run: Run,
    out: str | Path,
    *,
    sample: int | None = None,
    doubtful: bool = False,
    seed: int = 0,
    choices: bool = False,
) -> int:
    """Write a sheet with an empty `chose` or `right` column. It shows no extractor's answer and no judge's verdict."""
    if Path(out).exists():
        raise InputError(f"{out} exists, and may hold someone's work. Name another file.")
    check_export(Path(out))
    if is_written := reviews_written_answers(run, choices=choices):
        outcomes = _written_to_review(run, sample, doubtful=doubtful, seed=seed)
    else:
        outcomes = _choices_to_review(run, sample, doubtful=doubtful, seed=seed)
    rows = [
        {
            "id": _ID_PREFIX + outcome.reply_name,
            **(blind_cells(outcome) if is_written else _reply_cells(run, outcome)),
            "drawn": "doubtful" if doubtful else "sample",
            "check": f"c{_check(outcome):08x}",
        }
        for outcome in outcomes
    ]
    write_rows(Path(out), rows, _WRITTEN_COLUMNS if is_written else _COLUMNS)
    return len(rows)


def _written_to_review(run: Run, sample: int | None, *, doubtful: bool, seed: int) -> list[Outcome]:
    if run.judge is None:
        judging = run.next_step("score", judge="SPEC")
        raise InputError(f"No judge has scored the written answers of {run.path}. To have them scored: {judging}")
    if seed:
        raise InputError("Leave out --seed. Written answers have one random order, which each sheet continues.")
    if not (outcomes := answers_to_review(run, sample, doubtful=doubtful)):
        raise InputError(f"{run.path} has no {'undecided' if doubtful else 'judged'} answer that lacks a review.")
    return outcomes


def _choices_to_review(run: Run, sample: int | None, *, doubtful: bool, seed: int) -> list[Outcome]:
    if not run.has_extraction:
        raise InputError(
            f"{run.path} was scored by likelihood or by its tasks' own scorers, so it has no extraction to review."
        )
    outcomes = sorted(_reviewable(run).values(), key=lambda outcome: rank(seed, "review", outcome.reply_name))
    return [*filter(is_doubtful, outcomes)] if doubtful else outcomes[: _SAMPLE if sample is None else sample]


def _reply_cells(run: Run, outcome: Outcome) -> dict[str, str]:
    if run.tasks[outcome.item.task].is_spans:
        return span_cells(outcome)
    return {
        "question": outcome.item.question,
        "options": list_options(outcome.item),
        "choose": f"{'any labels' if outcome.item.multiple else 'one label'}, or {NOTHING}",
        "reply": outcome.text,
        "chose": "",
    }


def import_review(run: Run, sheet: str | Path, *, reviewer: str | None = None) -> int:
    """Save a filled sheet's verdicts in the run folder, beside earlier ones, and return their number.

    A `reviewer`'s verdict replaces that reviewer's earlier one. Without a name, no earlier verdict is replaced.
    """
    written = {outcome.reply_name: outcome for outcome in judged_replies(run.outcomes, run.benchmark)}
    outcomes, column = _reviewable(run) | written, "right" if written else "chose"
    verdicts: dict[str, Verdict] = {}
    for row in read_rows(Path(sheet), Columns(["id", "drawn", "check"])):
        name = row.name("id").removeprefix(_ID_PREFIX)
        if name not in outcomes or row.name("check").lower() != f"c{_check(outcomes[name]):08x}":
            raise InputError(f"{row.where()}: {run.path} has no such reply to {name}. Is this another run's sheet?")
        if (drawn := row.name("drawn").lower()) not in ("sample", "doubtful"):
            raise InputError(f"{row.where('drawn')} should still say sample or doubtful, not {drawn!r}.")
        column = "right" if name in written else "chose"
        if row.has(column):
            chose = [yes_or_no(row)] if name in written else _chosen(run, row, outcomes[name])
            verdict = Verdict(chose, drawn == "sample", _check(outcomes[name]))
            if verdicts.setdefault(name, verdict) != verdict:
                raise InputError(f"{row.where()}: {name} is on the sheet twice, with different verdicts.")
    if not verdicts:
        raise InputError(f"{sheet} has nothing in its `{column}` column.")
    current = run.current_verdicts
    reviewer = reviewer or _unnamed_reviewer(Path(sheet).stem, verdicts, current)
    kept = run.reviews.get(reviewer, {})
    for name, verdict in verdicts.items():
        earlier = current.get(name, {}).get(reviewer)
        kept[name] = replace(verdict, sampled=verdict.sampled or bool(earlier and earlier.sampled))
    write_review(run.folder, reviewer, kept)
    if written.keys() & verdicts.keys():
        vars(run).pop("scores", None)
        load_run(run.path).save_scores()
    return len(verdicts)


def _unnamed_reviewer(stem: str, verdicts: Mapping[str, Verdict], current: Mapping[str, Mapping[str, Verdict]]) -> str:
    """The sheet's name, numbered if that name has other verdicts, since two people's sheets can share a name."""
    for number in count(1):
        reviewer = stem if number == 1 else f"{stem} ({number})"
        earlier = {name: current[name][reviewer] for name in verdicts if reviewer in current.get(name, ())}
        if all(verdicts[name].chose == verdict.chose for name, verdict in earlier.items()):
            break
    if number > 1:
        log.info(
            "%s has other verdicts, so these count as %s's. To replace one's own, give --reviewer.", stem, reviewer
        )
    return reviewer


def _chosen(run: Run, row: Row, outcome: Outcome) -> list[str]:
    if run.tasks[outcome.item.task].is_spans:
        return reviewed_spans(row)
    item, text = outcome.item, row.text("chose").strip()
    if text.lower() == NOTHING:
        return []
    words = set(re.findall(r"\w+", re.sub(r"(?<=\d)[.,]0+$", "", text).upper()))
    chosen = [key for key in item.options if key.upper() in words]
    if not chosen or len(chosen) != len(words) or (len(chosen) > 1 and not item.multiple):
        allowed = f"{'any' if item.multiple else 'one'} of {', '.join(item.options)}"
        raise InputError(f"{row.where('chose')}: {text!r} should be {allowed}, or {NOTHING}.")
    return chosen


def _differs(run: Run, outcome: Outcome, verdict: Verdict) -> bool:
    """The order of spans and their repeats affect the score."""
    if run.tasks[outcome.item.task].is_spans:
        return list(outcome.chosen) != verdict.chose
    return set(outcome.chosen) != set(verdict.chose)


def summarise_review(run: Run, tasks: Collection[str]) -> Review | None:
    run = run.as_extracted or run
    reviews, verdicts, current = run.reviews, run.verdicts, run.current_verdicts
    saved = {name for by_reply in reviews.values() for name in by_reply}
    reviewed = {
        outcome.reply_name: outcome
        for outcome in each_round(run.outcomes)
        if outcome.item.task in tasks and outcome.reply_name in saved and run.tasks[outcome.item.task].is_extracted
    }
    if not reviewed:
        return None
    settled = {name: outcome for name, outcome in reviewed.items() if name in verdicts and outcome.scored}
    errors = {name: _differs(run, outcome, verdicts[name]) for name, outcome in settled.items()}
    sampled = [name for name in errors if verdicts[name].sampled]
    doubtful = [name for name in errors if not verdicts[name].sampled]
    compared = [name for name in reviewed if len(current.get(name, ())) > 1]
    choices = {name: {reviewer: verdict.chose for reviewer, verdict in current[name].items()} for name in compared}
    disputed = {name: chose for name, chose in choices.items() if len({*map(tuple, chose.values())}) > 1}
    corrected = [outcome for outcome in run.with_review().outcomes if outcome.item.task in tasks]
    overall, sections = score_sections(corrected, run.benchmark, {})
    return Review(
        sampled=len(sampled),
        error_rate=share([errors[name] for name in sampled], [reviewed[name].item.id for name in sampled]),
        doubtful=len(doubtful),
        doubtful_errors=sum(errors[name] for name in doubtful),
        corrected_ids=[name for name, wrong in errors.items() if wrong],
        overall=overall,
        tasks=sections,
        lapsed=sum(name not in current for name in reviewed),
        reviewers=tuple(reviews),
        agreement=share([name not in disputed for name in compared], compared) if compared else None,
        compared=len(compared),
        disputed=disputed,
    )
