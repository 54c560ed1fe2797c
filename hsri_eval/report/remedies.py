"""What to do about a run or a sweep that is incomplete, with commands that can be pasted as they stand."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from hsri_eval.analysis.conditions import model_name
from hsri_eval.errors import command
from hsri_eval.records import Note, Outcome, grouped
from hsri_eval.report.origin import flags_of, is_from_python
from hsri_eval.scoring.commands import keywords, next_step
from hsri_eval.scoring.run import Run
from hsri_eval.scoring.warnings import WARNING_SHARE
from hsri_eval.store.configs import read_config
from hsri_eval.store.rounds import round_count
from hsri_eval.sweeps.curves import Sweep
from hsri_eval.sweeps.folder import is_sweep, sweep_folders, sweep_record

_UNSHARDED = ("--shard", "0/1")
"""Without this flag, a launcher's environment variables would make the command run only one shard."""
_MARGIN = 1.25


def run_remedies(run: Run) -> list[Note]:
    remedies = [] if run.complete else _ways_to_complete(run)
    if run.scores.overall.undecided_share > WARNING_SHARE:
        listing = run.next_step("audit", status="undecided")
        remedies.append(Note("To list the undecided replies:", command=listing))
    return remedies


def _judging(runs: Sequence[Run], path: Path) -> Note:
    text = "To score the written answers, put a judge such as openai:NAME or vllm:NAME in place of JUDGE:"
    return Note(text, command=next_step([run.settings.benchmark for run in runs], "score", [path], judge="JUDGE"))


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
        return [_judging([run], path)]
    if all(outcome.cause in ("extractor", "judge") or _awaits_extraction(outcome) for outcome in left):
        needed = "a judge" if all(run.tasks[outcome.item.task].is_written for outcome in left) else "an extractor"
        text = f"Every item has its reply. To complete the run, given {needed} that works:"
        return [Note(text, command=run.next_step("score"))]
    if run.record["source"] == "import":
        again = Note("Imported replies cannot be asked for again, so mend the files and import them anew.")
    elif is_from_python(run):
        again = _repeating_its_call(run)
    else:
        again = Note(f"{_opening([run])} complete the run:", command=_continuing(run))
    if not all(outcome.cause for outcome in left):
        return [again]
    return [again, Note("Or, to close it without the failed items:", command=run.next_step("score", allow_failed=True))]


def _version_to_state(run: Run) -> str | None:
    """Nothing shows whether a Python model has changed, so a call that continues its run must give it a version."""
    if run.record["source"] != "function":
        return None
    return run.settings.model_version or (None if run.record["model"] else "1")


def _python_call(opening: str, path: Path, version: str | None, budgets: Mapping[str, Any]) -> Note:
    """`out` is given since a call without it wrote to a temporary folder."""
    values = {"out": str(path), "shard": "0/1", **({"model_version": version} if version else {}), **budgets}
    promise = ", if the model itself is unchanged," if version else ""
    return Note(f"{opening}{promise} with these keywords:", command=keywords(values))


def _repeating_its_call(run: Run) -> Note:
    path, opening = run.path.absolute(), f"{_opening([run])} complete the run, repeat"
    sweep = path.parent.parent
    if not (is_sweep(sweep) and path in sweep_folders(sweep)):
        latest = run.record["settings"] | (run.attempts[-1].settings if run.attempts else {})
        budgets = _larger_budgets(latest, [run], 1)
        return _python_call(f"{opening} its Python call", path, _version_to_state(run), budgets)
    budgets = _larger_budgets(read_config(sweep / "sweep.json"), [run], len(sweep_record(sweep)["runs"]))
    opening = f"{opening} its sweep's Python call for {model_name(run)} alone"
    return _python_call(opening, sweep, _version_to_state(run), budgets)


def _repeating_the_sweeps_call(sweep: Sweep) -> list[Note]:
    """A `model_version` applies to every model of a call, so models that need different ones take a call each."""
    path, by_version = sweep.path.absolute(), grouped(sweep.runs, _version_to_state)
    budgets = _larger_budgets(read_config(path / "sweep.json"), sweep.runs, sweep.planned)
    unfinished = {version: runs for version, runs in by_version.items() if not all(run.complete for run in runs)}
    notes: list[Note] = []
    for version, runs in (unfinished or by_version).items():
        opening = "Then repeat it" if notes else f"{_opening(sweep.runs)} complete the sweep, repeat its Python call"
        if len(by_version) > 1:
            opening += f" for {' and '.join(dict.fromkeys(map(model_name, runs)))} alone"
        notes.append(_python_call(opening, path, version, budgets))
    return notes


def _continuing(run: Run) -> str:
    path = run.path.absolute()
    return command("run", "--config", path / "run.json", "--out", path, *_UNSHARDED, *_latest_flags(run))


def _latest_flags(run: Run) -> list[str]:
    """The flags that changed since run.json was written, such as a later attempt's other server address."""
    recorded = run.record["settings"]
    latest = (run.attempts[-1].settings if run.attempts else {}) | run.answers.settings()
    changed = {name: value for name, value in latest.items() if value != recorded.get(name)}
    return flags_of(changed | _larger_budgets(recorded | latest, [run], 1), every=True)


def _share_done(runs: Sequence[Run]) -> float:
    """The share of the items that are scored. Until one is, it is the share of the requests that have a reply."""
    if scored := sum(run.scores.overall.n for run in runs):
        return scored / sum(len(run.items) for run in runs)
    replies = sum(reply.final for run in runs for reply in run.received)
    return replies / sum(round_count(item, run.settings) for run in runs for item in run.items)


def _larger_budgets(settings: dict[str, Any], runs: Sequence[Run], planned: int) -> dict[str, Any]:
    """Budgets that would cover the remaining items at the rate so far, since the old ones would stop the work again."""
    if all(attempt.state != "stopped" for run in runs for attempt in run.attempts[-1:]):
        return {}
    if not (done := _share_done(runs)):
        return {}
    factor = _MARGIN * planned / len(runs) / done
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
        return [_judging(sweep.runs, sweep.path.absolute())]
    if any(map(is_from_python, sweep.runs)):
        return _repeating_the_sweeps_call(sweep)
    path = sweep.path.absolute()
    earlier = {sweep.path / name for name in sweep_record(path).get("earlier", ())}
    steps = [_continuing(run) for run in sweep.runs if run.path in earlier and not run.complete]
    budgets = _larger_budgets(read_config(path / "sweep.json"), sweep.runs, sweep.planned)
    steps.append(command("sweep", "--config", path / "sweep.json", "--out", path, *_UNSHARDED, *flags_of(budgets)))
    return [Note(f"{_opening(sweep.runs)} complete the sweep:", command=" && ".join(steps))]
