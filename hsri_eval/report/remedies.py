"""What to do about a run or a sweep that is incomplete, with commands that can be pasted as they stand."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from hsri_eval.errors import command
from hsri_eval.records import Note, Outcome
from hsri_eval.report.origin import flags_of, is_from_python
from hsri_eval.scoring.run import Run
from hsri_eval.scoring.warnings import WARNING_SHARE
from hsri_eval.settings.plugins import PREFIX
from hsri_eval.store.configs import read_config
from hsri_eval.sweeps.curves import Sweep
from hsri_eval.sweeps.folder import sweep_record

_UNSHARDED = ("--shard", "0/1")
"""Without this flag, a launcher's environment variables would make the command run only one shard."""
_MARGIN = 1.25


def run_remedies(run: Run) -> list[Note]:
    remedies = [] if run.complete else _ways_to_complete(run)
    if run.scores.overall.undecided_share > WARNING_SHARE:
        listing = command("audit", run.path.absolute(), "--status", "undecided")
        remedies.append(Note("To list the undecided replies:", command=listing))
    return remedies


def _judging(path: Path) -> Note:
    text = "To score the written answers, put a judge such as openai:NAME or vllm:NAME in place of JUDGE:"
    return Note(text, command=command("score", path, "--judge", "JUDGE"))


def _awaits_extraction(outcome: Outcome) -> bool:
    return bool(outcome.reply and outcome.reply.final and not outcome.answer)


def _opening(runs: Sequence[Run]) -> str:
    causes = {outcome.cause for run in runs for outcome in run.outcomes if outcome.cause and not run.settled(outcome)}
    last_attempts = [run.attempts[-1] for run in runs if run.attempts and not run.complete]
    causes |= {attempt.message for attempt in last_attempts if attempt.state == "refused"}
    return f"Mend what failed ({', '.join(sorted(causes))}). Then, to" if causes else "To"


def _ways_to_complete(run: Run) -> list[Note]:
    path, left = run.path.absolute(), [outcome for outcome in run.outcomes if not run.settled(outcome)]
    if run.lacks_at_most_a_judge:
        return [_judging(path)]
    if all(outcome.cause in ("extractor", "judge") or _awaits_extraction(outcome) for outcome in left):
        needed = "a judge" if all(run.tasks[outcome.item.task].is_written for outcome in left) else "an extractor"
        text = f"Every item has its reply. To complete the run, given {needed} that works:"
        return [Note(text, command=command("score", path))]
    if run.record["source"] == "import":
        again = Note("Imported replies cannot be asked for again, so mend the files and import them anew.")
    elif is_from_python(run):
        again = Note(f"{_opening([run])} complete the run, repeat its Python call with shard='0/1'.")
    else:
        again = Note(f"{_opening([run])} complete the run:", command=_continuing(run))
    if not all(outcome.cause for outcome in left) or run.settings.benchmark.startswith(PREFIX):
        return [again]
    return [
        again,
        Note("Or, to close it without the failed items:", command=command("score", path, "--allow-failed")),
    ]


def _continuing(run: Run) -> str:
    path = run.path.absolute()
    return command("run", "--config", path / "run.json", "--out", path, *_UNSHARDED, *_latest_flags(run))


def _latest_flags(run: Run) -> list[str]:
    """The flags that changed since run.json was written, such as a later attempt's other server address."""
    recorded = run.record["settings"]
    latest = (run.attempts[-1].settings if run.attempts else {}) | run.answers.settings()
    changed = {name: value for name, value in latest.items() if value != recorded.get(name)}
    return flags_of(changed | _larger_budgets(recorded | latest, [run], 1), every=True)


def _larger_budgets(settings: dict[str, Any], runs: Sequence[Run], planned: int) -> dict[str, Any]:
    """Budgets that would cover the remaining items at the rate so far, since the old ones would stop the work again."""
    done = sum(run.scores.overall.n for run in runs)
    if not done or all(attempt.state != "stopped" for run in runs for attempt in run.attempts[-1:]):
        return {}
    factor = _MARGIN * sum(len(run.outcomes) for run in runs) * planned / len(runs) / done
    usages = [run.scores.usage for run in runs]
    spent = {
        "budget": sum(usage.get("cost", 0) for usage in usages),
        "token_budget": sum(usage["input_tokens"] + usage["output_tokens"] for usage in usages),
    }
    needed = {name: max(settings[name], used) * factor for name, used in spent.items() if settings.get(name)}
    return {name: float(f"{need:.3g}") if name == "budget" else round(need) for name, need in needed.items()}


def sweep_remedies(sweep: Sweep) -> list[Note]:
    if sweep.complete:
        return []
    if len(sweep.runs) == sweep.planned and all(run.lacks_at_most_a_judge for run in sweep.runs):
        return [_judging(sweep.path.absolute())]
    if any(map(is_from_python, sweep.runs)):
        return [Note(f"{_opening(sweep.runs)} complete the sweep, repeat its Python call with shard='0/1'.")]
    path = sweep.path.absolute()
    earlier = {sweep.path / name for name in sweep_record(path).get("earlier", ())}
    steps = [_continuing(run) for run in sweep.runs if run.path in earlier and not run.complete]
    budgets = _larger_budgets(read_config(path / "sweep.json"), sweep.runs, sweep.planned)
    steps.append(command("sweep", "--config", path / "sweep.json", "--out", path, *_UNSHARDED, *flags_of(budgets)))
    return [Note(f"{_opening(sweep.runs)} complete the sweep:", command=" && ".join(steps))]
