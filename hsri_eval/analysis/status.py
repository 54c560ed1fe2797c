"""How far each shard of a run has got."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from hsri_eval.engine.shards import split
from hsri_eval.files.digests import digest
from hsri_eval.files.write import write_json
from hsri_eval.records import SavedReply, cause_of
from hsri_eval.scoring.run import Run, latest_answers
from hsri_eval.settings.flat import parse_recorded
from hsri_eval.settings.parts import AskingSettings
from hsri_eval.store.answers import AnswerSet
from hsri_eval.store.askings import settle_all
from hsri_eval.store.attempts import Attempt, read_attempts
from hsri_eval.store.codec import FORMAT
from hsri_eval.store.folder import RunFolder
from hsri_eval.store.journal import read_json
from hsri_eval.store.rounds import round_count
from postprocess import Answer

_PROGRESS = "progress.json"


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


class _Tally(NamedTuple):
    items: int
    replied: int
    scored: int
    settled: int
    failed: dict[str, int]


def run_status(run: Run) -> Status:
    """The run is divided into as many shards as its latest attempt had."""
    return _status(run.path, _tallies_of(run), run.attempts)


def save_progress(run: Run) -> None:
    """Save the counts, so that `statuses` need not read the run again until it changes."""
    stamp = _stamp(run.folder, run.answers, run.bytes_read, run.attempts)
    write_json(run.path / _PROGRESS, {"stamp": stamp, "shards": _tallies_of(run)})


def statuses(paths: Sequence[str | Path]) -> list[Status]:
    """The status of each run, with only one in memory at a time."""
    shares: dict[tuple[str, int, AskingSettings], list[dict[str, int]]] = {}
    found = []
    for folder in map(RunFolder, paths):
        answers, attempts = latest_answers(folder), read_attempts(folder)
        stamp = _stamp(folder, answers, folder.bytes_written(answers), attempts)
        saved = read_json(folder.path / _PROGRESS) if (folder.path / _PROGRESS).is_file() else {}
        if saved.get("stamp") == stamp:
            found.append(_status(folder.path, [_Tally(*tally) for tally in saved["shards"]], attempts))
            continue
        asked = parse_recorded(folder.record()["settings"]).part(AskingSettings)
        shard_count = _shard_count(attempts)
        key = folder.record()["data"]["digest"], shard_count, asked
        if key not in shares:
            items = [item for item, _ in folder.each_item()]
            folder.verify(items)
            shares[key] = [{item.id: round_count(item, asked) for item in share} for share in split(items, shard_count)]
        replies, excused = folder.replies(), folder.closed_without(answers)
        extracted = answers.read(replies)
        tallies = [
            _tally(
                {name: settle_all(name, replies, extracted, count)[0][:2] for name, count in counts.items()}, excused
            )
            for counts in shares[key]
        ]
        found.append(_status(folder.path, tallies, attempts))
    return found


def _shard_count(attempts: Sequence[Attempt]) -> int:
    return attempts[-1].shards if attempts else 1


def _stamp(folder: RunFolder, answers: AnswerSet, written: int, attempts: Sequence[Attempt]) -> str:
    """A digest of everything that the saved counts depend on."""
    asked = folder.record()["identity"], folder.raised_limit(), _shard_count(attempts)
    return digest(
        [
            repr((asked, answers.path.name, answers.judgements and answers.judgements.path.name, FORMAT, written)),
            *sorted(folder.closed_without(answers)),
        ]
    )


def _tallies_of(run: Run) -> list[_Tally]:
    known = {outcome.item.id: (outcome.reply, outcome.answer) for outcome in run.outcomes}
    shares = split(run.items, _shard_count(run.attempts))
    return [_tally({item.id: known[item.id] for item in share}, run.excused) for share in shares]


def _tally(items: Mapping[str, tuple[SavedReply | None, Answer | None]], excused: Collection[str]) -> _Tally:
    causes = {name: cause for name, pair in items.items() if (cause := cause_of(*pair))}
    scored = sum(answer is not None and name not in causes for name, (_, answer) in items.items())
    return _Tally(
        items=len(items),
        replied=sum(reply is not None and reply.final for reply, _ in items.values()),
        scored=scored,
        settled=scored + sum(name in excused for name in causes),
        failed=dict(sorted(Counter(causes.values()).items())),
    )


def _status(path: Path, tallies: Sequence[_Tally], attempts: Sequence[Attempt]) -> Status:
    latest = {attempt.shard: attempt for attempt in attempts if attempt.shards == len(tallies)}
    shards = []
    for index, tally in enumerate(tallies):
        attempt = latest.get(index)
        state = _state(attempt)
        shards.append(
            ShardStatus(
                shard=f"{index}/{len(tallies)}",
                state="complete" if tally.settled == tally.items else state,
                host=attempt.host if attempt else None,
                items=tally.items,
                replied=tally.replied,
                scored=tally.scored,
                failed=tally.failed,
                seconds_left=attempt.seconds_left if attempt and state == "running" else None,
                message=attempt.message if attempt else "",
            )
        )
    return Status(str(path), all(shard.state == "complete" for shard in shards), shards)


def _state(attempt: Attempt | None) -> str:
    if attempt is None:
        return "not started"
    if attempt.state != "running":
        return "incomplete" if attempt.state == "finished" else "stopped"
    if attempt.is_known_dead:
        return "stopped"
    return "silent" if attempt.silent else "running"
