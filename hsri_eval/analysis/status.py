"""How far each shard of a run has got."""

from dataclasses import dataclass

from hsri_eval.engine.shards import split
from hsri_eval.process.progress import seconds_left
from hsri_eval.scoring.run import Run
from hsri_eval.scoring.sections import failures
from hsri_eval.store.attempts import Attempt


@dataclass(frozen=True)
class ShardStatus:
    shard: str
    state: str
    host: str | None
    items: int
    replied: int
    scored: int
    failed: dict[str, int]
    seconds_left: float | None
    message: str


@dataclass(frozen=True)
class Status:
    run: str
    complete: bool
    shards: list[ShardStatus]


def status(run: Run) -> Status:
    """By the number of shards in the latest attempt."""
    count = run.attempts[-1].shards if run.attempts else 1
    latest = {attempt.shard: attempt for attempt in run.attempts if attempt.shards == count}
    known = {outcome.item.id: outcome for outcome in run.outcomes}
    shards = []
    for index, items in enumerate(split([outcome.item for outcome in run.outcomes], count)):
        outcomes, attempt = [known[item.id] for item in items], latest.get(index)
        replied = sum(outcome.reply is not None and outcome.reply.final for outcome in outcomes)
        state = _state(attempt)
        left = None
        if attempt and state == "running":
            left = seconds_left(attempt.replies, len(items) - replied, attempt.updated - attempt.started)
        shards.append(
            ShardStatus(
                shard=f"{index}/{count}",
                state="complete" if all(map(run.settled, outcomes)) else state,
                host=attempt.host if attempt else None,
                items=len(items),
                replied=replied,
                scored=sum(outcome.scored for outcome in outcomes),
                failed={cause: len(failed) for cause, failed in failures(outcomes).items()},
                seconds_left=left,
                message=attempt.message if attempt else "",
            )
        )
    return Status(str(run.path), run.complete, shards)


def _state(attempt: Attempt | None) -> str:
    if attempt is None:
        return "not started"
    if attempt.state != "running":
        return "incomplete" if attempt.state == "finished" else "stopped"
    if attempt.is_known_dead:
        return "stopped"
    return "silent" if attempt.silent else "running"
