"""Let people say whether written answers are right, and measure the judge against them."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from hsri_eval.errors import InputError
from hsri_eval.files.cells import Row
from hsri_eval.metrics.agreement import cohens_kappa
from hsri_eval.metrics.correction import CORRECTED_ACCURACY, FEWEST_VERDICTS
from hsri_eval.metrics.intervals import share
from hsri_eval.records import Estimate, Outcome
from hsri_eval.scoring.correction import by_task, corrected_accuracy, judged_replies, random_sample, still_needed
from hsri_eval.scoring.run import Run
from hsri_eval.scoring.sections import OVERALL
from hsri_eval.store.reviews import NO, YES

_WORDS = {
    YES: "yes y true t 1 right correct accept accepted ok ✓ ✔ ✅ 👍",
    NO: "no n false f 0 wrong incorrect reject rejected ✗ ✘ ❌ 👎",
}
_VERDICTS = {word: verdict for verdict, words in _WORDS.items() for word in words.split()}


@dataclass(frozen=True)
class JudgeAudit:
    """The judge's verdicts on some written answers, and people's on a random sample of `sampled` of them.

    The judge is `too_lenient` where it accepts what people reject. An undecided verdict counts as a rejection. The
    figures have no value while more verdicts are `needed`. `unused` verdicts are outside the random sample.
    """

    accepted: int
    rejected: int
    undecided: int
    sampled: int
    needed: int
    unused: int
    corrected_accuracy: Estimate
    agreement: Estimate | None = None
    kappa: float | None = None
    too_lenient: int | None = None
    too_strict: int | None = None


def answers_to_review(run: Run, sample: int | None, *, doubtful: bool) -> list[Outcome]:
    """The next `sample` answers that have no verdict, or by default those that the corrected scores still need."""
    replies, by_people = judged_replies(run.outcomes, run.benchmark), run.by_people
    waiting = [reply for reply in replies if reply.reply_name not in by_people]
    if doubtful:
        return [reply for reply in waiting if reply.status == "undecided"]
    needed = {reply.reply_name for of_task in by_task(replies).values() for reply in still_needed(of_task, by_people)}
    if sample is None and needed:
        return [reply for reply in waiting if reply.reply_name in needed]
    return waiting[: FEWEST_VERDICTS if sample is None else sample]


def blind_cells(outcome: Outcome) -> dict[str, str]:
    """What the judge saw, and an empty cell for the reviewer."""
    assert outcome.grade is not None
    references = "\n".join(f"{number}. {text}" for number, text in enumerate(outcome.item.target, 1))
    return {"question": outcome.item.ask, "references": references, "answer": outcome.grade.answer, "right": ""}


def yes_or_no(row: Row) -> str:
    """A bare x is refused, since it is a tick to some people and a cross to others."""
    text = row.text("right")
    word = re.sub(r"[.,]0+$", "", text.casefold().strip().strip(" .!'\"\N{VARIATION SELECTOR-16}"))
    if word not in _VERDICTS:
        raise InputError(f"{row.where('right')}: {text!r} should be yes or no. Remarks can go in another column.")
    return _VERDICTS[word]


def audit_judge(run: Run, outcomes: Sequence[Outcome]) -> dict[str, JudgeAudit]:
    """For each written task of these outcomes, and for them all if there are several."""
    tasks = {task for task, section in run.scores.tasks.items() if CORRECTED_ACCURACY.name in section.metrics}
    written = [outcome for outcome in outcomes if outcome.item.task in tasks]
    parts = by_task(written)
    if len(parts) > 1:
        parts[OVERALL if len(parts) == len(run.scores.tasks) else "written tasks"] = written
    by_people = run.by_people
    return {name: _audit(run, members, by_people) for name, members in parts.items()}


def _audit(run: Run, outcomes: Sequence[Outcome], by_people: Mapping[str, float]) -> JudgeAudit:
    replies = judged_replies(outcomes, run.benchmark)
    sample, needed = random_sample(replies, by_people), len(still_needed(replies, by_people))
    verdicts = Counter(reply.correct if reply.status == "answered" else None for reply in replies)
    unused = sum(reply.reply_name in by_people for reply in replies) - len(sample)
    counts = verdicts[True], verdicts[False], verdicts[None], len(sample), needed, unused
    corrected = corrected_accuracy(outcomes, run.benchmark, by_people)
    if needed or not sample:
        return JudgeAudit(*counts, corrected)
    judge, people = [float(reply.correct) for reply in sample], [by_people[reply.reply_name] for reply in sample]
    errors = [by_judge - by_person for by_judge, by_person in zip(judge, people, strict=True)]
    return JudgeAudit(
        *counts,
        corrected,
        agreement=share([1 - abs(error) for error in errors], [reply.item.cluster for reply in sample]),
        kappa=cohens_kappa(judge, people),
        too_lenient=errors.count(1),
        too_strict=errors.count(-1),
    )
