"""For any score, how much of it is the model and how much is the extraction."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean
from typing import Any

from hsri_eval.analysis.conditions import extractor_name
from hsri_eval.analysis.judge_review import JudgeAudit, audit_judge
from hsri_eval.analysis.review import Review, summarise_review
from hsri_eval.benchmarks.base import metric_of, task_name
from hsri_eval.errors import InputError
from hsri_eval.records import Outcome
from hsri_eval.scorers.spans.matching import invalid_reasons
from hsri_eval.scoring.rows import outcome_row
from hsri_eval.scoring.run import Run, each_round, load_run
from hsri_eval.scoring.sections import STATUSES, by_task
from hsri_eval.settings.flat import split_list
from postprocess import REASONS, UNDECIDED_REASONS


@dataclass(frozen=True)
class TaskAudit:
    """The counts cover all `items`, and an item counts once for each rotation or sample.

    `at_most` is the accuracy if every undecided reply were right. `accuracy_range` runs from every reply that chose no
    option being wrong to every such reply being right.

    The false positives and negatives are errors of raw containment. A false positive is a reply that holds the gold's
    label and did not choose it, and a false negative is the reverse.
    """

    items: int
    answered_by: dict[str, int]
    no_answer: dict[str, int]
    undecided: int
    failed: int
    pending: int
    llm_extractions: int
    mean_llm_seconds: float | None
    llm_tokens: int
    accuracy: float | None
    at_most: float | None
    accuracy_range: tuple[float, float] | None
    raw_containment: float | None
    false_positives: list[str]
    false_negatives: list[str]
    against_chance: dict[str, tuple[float | None, float | None]]
    """For each metric that names a chance level: the metric's value, and that level."""
    disagreements: list[str]
    undecided_because: dict[str, int]
    invalid_spans: dict[str, int] = field(default_factory=dict)
    """How many spans of time are `reversed`, and how many are `outside` their clip."""

    @property
    def by_rule(self) -> int:
        return sum(count for way, count in self.answered_by.items() if way not in ("llm", "review", "judge"))


@dataclass(frozen=True)
class Audit:
    run: str
    extractor: str
    second_extractor: str | None
    tasks: dict[str, TaskAudit]
    review: Review | None
    items: list[dict[str, Any]]
    """The replies that pass the filters, each with its `findings`. An item has one for each rotation or sample."""
    judge: dict[str, JudgeAudit] = field(default_factory=dict)
    """For each written task, and for them all."""


def audit(
    run: Run,
    *,
    tasks: Sequence[str] = (),
    statuses: Sequence[str] = (),
    reasons: Sequence[str] = (),
    against: str | None = None,
) -> Audit:
    """`tasks` narrows everything; `statuses` and `reasons` narrow the list of items.

    `against` names a second extractor. By default it is the run's next most recent one, if there is any.
    """
    tasks, statuses, reasons = map(split_list, (tasks, statuses, reasons))
    grouped = by_task(run.outcomes, run.benchmark)
    tasks = [task_name(run.benchmark, task) for task in tasks]
    of_replies = filter(None, map(reason_of, each_round(run.outcomes))) if reasons else ()
    known_reasons = {*REASONS, *UNDECIDED_REASONS, *of_replies}
    for name, given, known in (
        ("task", tasks, grouped),
        ("status", statuses, STATUSES),
        ("reason", reasons, known_reasons),
    ):
        if unknown := [value for value in given if value not in known]:
            raise InputError(f"--{name} {unknown[0]} is not one of {', '.join(sorted(known))}.")
    other_extractors = [answers.path.name for answers in run.folder.answer_sets() if answers.path != run.answers.path]
    second = load_run(run.path, against or other_extractors[0]) if against or other_extractors else None
    second_outcomes = {outcome.reply_name: outcome for outcome in each_round(second.outcomes)} if second else {}
    grouped = {task: of_task for task, of_task in grouped.items() if not tasks or task in tasks}
    outcomes = each_round(outcome for of_task in grouped.values() for outcome in of_task)
    findings = {
        outcome.reply_name: found
        for outcome in outcomes
        if (found := _findings(run, outcome, second_outcomes.get(outcome.reply_name) if second else None))
    }
    second_answers = {name: outcome.chosen for name, outcome in second_outcomes.items()}
    has_rounds = run.settings.circular or run.settings.repeats > 1 or run.people
    return Audit(
        run=str(run.path),
        extractor=extractor_name(run),
        second_extractor=_second_extractor_name(second, run) if second else None,
        tasks={task: _audit_task(run, of_task, findings) for task, of_task in grouped.items()},
        review=summarise_review(run, grouped),
        judge=audit_judge(run, [outcome for of_task in grouped.values() for outcome in of_task]),
        items=[
            outcome_row(replace(outcome, later=()) if outcome.later else outcome)
            | ({"round": (outcome.reply and outcome.reply.round) or 0} if has_rounds else {})
            | {"findings": findings.get(outcome.reply_name, [])}
            | ({"second_answer": list(second_answers.get(outcome.reply_name, ()))} if second else {})
            for outcome in outcomes
            if (not statuses or outcome.status in statuses) and (not reasons or reason_of(outcome) in reasons)
        ],
    )


def _second_extractor_name(second: Run, run: Run) -> str:
    is_older = second.answers.version != run.answers.version
    return f"{second.extractor} under rules version {second.answers.version}" if is_older else second.extractor


def reason_of(outcome: Outcome) -> str | None:
    """A failure's reason is its cause. Only an outcome that is answered or pending can have none."""
    if (reason := outcome.cause or outcome.reason) or outcome.status in ("answered", "pending"):
        return reason
    return "all_no" if outcome.answer and outcome.answer.method == "likelihood" else "not recorded"


def _invalid_spans(run: Run, outcome: Outcome) -> list[str]:
    return invalid_reasons(outcome) if outcome.scored and run.tasks[outcome.item.task].is_spans else []


def _findings(run: Run, outcome: Outcome, second: Outcome | None) -> list[str]:
    findings = []
    # Nobody knows what an undecided reply chose, so it cannot count as an error of raw containment.
    was_read = outcome.status in ("answered", "no_answer") and run.settings.method != "likelihood"
    if was_read and outcome.item.gold and not outcome.grade and run.benchmark.contains_gold(outcome) != outcome.correct:
        findings.append("false negative" if outcome.correct else "false positive")
    if outcome.grade and _invalid_spans(run, outcome):
        findings.append("invalid span")
    if second and second.scored and outcome.scored and second.chosen != outcome.chosen:
        findings.append("disagreement")
    return findings


def _audit_task(run: Run, outcomes: Sequence[Outcome], findings: Mapping[str, list[str]]) -> TaskAudit:
    section = run.scores.tasks[outcomes[0].item.task]
    rounds = each_round(outcomes)
    answers = [outcome.answer for outcome in rounds if outcome.answer]
    counts = Counter(outcome.status for outcome in rounds)
    by_llm = [answer for answer in answers if answer.attempts]
    if any(outcome.is_sampled for outcome in outcomes) and run.settings.repeats == 1:
        counted = len(outcomes)
        correct = sum(fmean(answer.correct for answer in outcome.rounds) for outcome in outcomes)
        unanswered = sum(fmean(not answer.chosen for answer in outcome.rounds) for outcome in outcomes)
    else:
        replies = rounds if run.settings.repeats > 1 else outcomes
        counted = len(replies)
        correct, unanswered = sum(one.correct for one in replies), sum(not one.chosen for one in replies)
    is_multiple_choice = outcomes[0].item.gold and not run.tasks[outcomes[0].item.task].scorer

    replies_by_finding = defaultdict(list)
    for outcome in rounds if findings else ():
        for finding in findings.get(outcome.reply_name, ()):
            replies_by_finding[finding].append(outcome.reply_name)

    invalid_spans = Counter(why for outcome in rounds if outcome.grade for why in _invalid_spans(run, outcome))
    metrics = [metric_of(run.benchmark, name) for name in section.metrics]

    def value_of(name: str) -> float | None:
        return section.metrics[name].value if name in section.metrics else None

    def reasons(status: str) -> dict[str, int]:
        return dict(Counter(str(reason_of(outcome)) for outcome in rounds if outcome.status == status).most_common())

    return TaskAudit(
        items=len(rounds),
        answered_by=dict(Counter(answer.method for answer in answers if answer.status == "answered")),
        no_answer=reasons("no_answer"),
        undecided=counts["undecided"],
        failed=counts["failed"],
        pending=counts["pending"],
        llm_extractions=len(by_llm),
        mean_llm_seconds=fmean(answer.seconds for answer in by_llm) if by_llm else None,
        llm_tokens=sum(answer.input_tokens + answer.output_tokens for answer in answers),
        accuracy=value_of("accuracy"),
        at_most=section.score.at_most or value_of("accuracy"),
        accuracy_range=(correct / counted, (correct + unanswered) / counted) if is_multiple_choice else None,
        raw_containment=value_of("raw_containment"),
        false_positives=replies_by_finding["false positive"],
        false_negatives=replies_by_finding["false negative"],
        against_chance={
            str(metric): (value_of(metric.name), value_of(metric.chance)) for metric in metrics if metric.chance
        },
        disagreements=replies_by_finding["disagreement"],
        undecided_because=reasons("undecided"),
        invalid_spans=dict(invalid_spans.most_common()),
    )
