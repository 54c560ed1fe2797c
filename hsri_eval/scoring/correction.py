"""Which of people's verdicts on written answers make a random sample, and the corrected scores that follow.

A run's judged replies have one fixed random order. The sample is the start of that order, as far as the first reply
that has no verdict. So rows that a reviewer skipped or picked out cannot bias it, and a later sheet continues it.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import takewhile

from hsri_eval.benchmarks.base import Benchmark
from hsri_eval.files.digests import rank
from hsri_eval.metrics.correction import CORRECTED_ACCURACY, FEWEST_VERDICTS, JudgedReply, corrected_share
from hsri_eval.records import Estimate, Outcome, Section, grouped

ByPeople = Mapping[str, float]
"""By the reply's name: 1 if most of its reviewers accept it, 0 if most reject it, and a half if they are split."""


def judged_replies(outcomes: Sequence[Outcome], benchmark: Benchmark) -> list[Outcome]:
    """The replies that the judge read, in the order in which people review them."""
    replies = [
        reply
        for outcome in outcomes
        if outcome.scored and outcome.item.target is not None and benchmark.task(outcome.item.task).is_written
        for reply in outcome.rounds
        if reply.status in ("answered", "undecided")
    ]
    return sorted(replies, key=lambda reply: rank(0, "written review", reply.reply_name))


def by_task(replies: Sequence[Outcome]) -> dict[str, list[Outcome]]:
    return grouped(replies, lambda reply: reply.item.task)


def still_needed(replies: Sequence[Outcome], by_people: ByPeople) -> list[Outcome]:
    """The `judged_replies` that people must review before these can be corrected. A small task needs all of its own."""
    return [reply for reply in replies[:FEWEST_VERDICTS] if reply.reply_name not in by_people]


def _pools(replies: Sequence[Outcome], by_people: ByPeople) -> dict[str, list[Outcome]]:
    """A judge errs differently on each task, so the tasks are corrected apart once each has its own sample."""
    tasks = by_task(replies)
    return {"": list(replies)} if any(still_needed(of_task, by_people) for of_task in tasks.values()) else tasks


def random_sample(replies: Sequence[Outcome], by_people: ByPeople) -> list[Outcome]:
    pools = _pools(replies, by_people).values()
    return [reply for pool in pools for reply in takewhile(lambda reply: reply.reply_name in by_people, pool)]


def corrected_accuracy(outcomes: Sequence[Outcome], benchmark: Benchmark, by_people: ByPeople) -> Estimate:
    """For the outcomes of written tasks, of which at least one is scored."""
    replies = judged_replies(outcomes, benchmark)
    if needed := len(still_needed(replies, by_people)):
        answers = f"{needed:,} more {'answer' if needed == 1 else 'answers'}"
        return Estimate(None, note=f"corrected accuracy needs people's verdicts on {answers}, from hsri-eval review")
    pools = {reply.reply_name: pool for pool, members in _pools(replies, by_people).items() for reply in members}
    sample = {reply.reply_name: by_people[reply.reply_name] for reply in random_sample(replies, by_people)}
    scored = [outcome for outcome in outcomes if outcome.scored]
    strata = benchmark.strata([outcome.item for outcome in scored]) or [""] * len(scored)
    return corrected_share(
        [
            JudgedReply(
                item=outcome.item.id,
                cluster=outcome.item.cluster,
                stratum=stratum,
                by_judge=float(reply.correct),
                by_people=sample.get(reply.reply_name),
                pool=pools.get(reply.reply_name),
            )
            for outcome, stratum in zip(scored, strata, strict=True)
            for reply in outcome.rounds
        ]
    )


def with_correction(
    section: Section, outcomes: Sequence[Outcome], benchmark: Benchmark, by_people: ByPeople
) -> Section:
    """The section of these outcomes, with `corrected_accuracy` if all that it scored are written answers."""
    scored = [outcome for outcome in outcomes if outcome.scored]
    tasks = {outcome.item.task for outcome in scored}
    if section.score.value is None or not all(benchmark.task(task).is_written for task in tasks):
        return section
    corrected = {CORRECTED_ACCURACY.name: corrected_accuracy(scored, benchmark, by_people)}
    return replace(section, metrics={section.headline: section.score, **corrected, **section.metrics})
