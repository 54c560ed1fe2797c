"""The commands that ask a model."""

from collections.abc import Callable
from threading import Event
from typing import TYPE_CHECKING, Annotated, Any

import typer

import hsri_eval
from hsri_eval.api.demo import MODEL, demo_settings
from hsri_eval.cli import flags
from hsri_eval.cli.flags import BenchmarkName, Config, Json, Verbose, takes
from hsri_eval.cli.help import usage
from hsri_eval.cli.output import emit, finish, say, say_where, scores_of, tables_of
from hsri_eval.errors import InputError
from hsri_eval.settings.options import SlurmOptions
from hsri_eval.settings.parts import DEFAULT_COUNTS

if TYPE_CHECKING:
    from hsri_eval.scoring.run import Run
    from hsri_eval.sweeps.curves import Sweep

SWEPT = ("video", "control")


def _start(values: dict[str, Any], work: Callable[[dict[str, Any], Event], tuple["Run | Sweep", bool]]) -> None:
    """Do a run's or a sweep's `work` and print its results, or only estimate it."""
    from hsri_eval.cli.job_tables import dry_run_table
    from hsri_eval.process.signals import stop_on_signals
    from hsri_eval.report.table import printable

    as_json, verbose = values.pop("json", False), values.pop("verbose", False)
    if values.pop("dry_run", False):
        estimates = hsri_eval.dry_run(**values)
        emit(estimates, lambda: [dry_run_table(estimates)], as_json)
        if not as_json:
            fullest = max(estimates, key=lambda estimate: estimate.frames)
            typer.echo(printable(f"\nThe first prompt of {fullest.setting}:\n\n{fullest.prompt}"))
        return
    if not values.get("out"):
        raise InputError("Name the run's folder with --out.")
    with stop_on_signals() as cancel:
        finish(*work(values, cancel), as_json, verbose)


@usage("demo", "--out")
def demo(
    out: Annotated[str, typer.Option(metavar="DIR", help="The folder for the replies and results.")] = "runs/demo",
    as_json: Json = False,
    verbose: Verbose = False,
) -> None:
    """Try a small real model on three invented clips, with no key and no GPU.

    The clips cover all eight HSRI tasks. The model is downloaded the first time.
    """
    from hsri_eval.api.running import run_values

    _start(demo_settings() | {"out": out, "shard": "0/1", "json": as_json, "verbose": verbose}, run_values)


@usage(
    f"run hsri --model {MODEL} --data data/demo --limit 2 --out runs/first",
    *("--model", "--out", "--data", "--tasks", "--limit", "--frames", "--dry-run"),
)
@takes({**flags.COMMAND, **flags.EVERYTHING})
def run(benchmark: BenchmarkName = None, config: Config = None, **given: Any) -> None:
    """Evaluate a model on a benchmark.

    It prints the scores, and writes the replies and report.html to --out. If it is interrupted, the same command
    continues it.
    """
    from hsri_eval.api.running import run_values
    from hsri_eval.store.configs import gather

    _start(gather(config, given | {"benchmark": benchmark}), run_values)


@usage(
    f"sweep hsri --model {MODEL} --data data/demo --frames 0,1,4 --limit 2 --out runs/sweep",
    *("--model", "--out", "--data", "--frames", "--vary", "--controls", "--limit", "--dry-run"),
)
@takes({**flags.COMMAND, **flags.GRID}, without=SWEPT)
def sweep(benchmark: BenchmarkName = None, config: Config = None, **given: Any) -> None:
    """Ask the same items with several frame counts, models or settings, and compare the scores.

    Each combination is an ordinary run in a folder under --out. A --config file can also list several benchmarks.
    """
    from hsri_eval.api.sweeping import sweep_values
    from hsri_eval.settings.flat import split_list
    from hsri_eval.store.configs import gather
    from hsri_eval.sweeps.grid import is_sweep_request

    values = gather(config, given | {"benchmark": benchmark})
    if values.get("fps") is not None:
        values["fps"] = split_list(values["fps"])
    if not is_sweep_request(values):
        values["frames"] = split_list(DEFAULT_COUNTS if values.get("frames") is None else values["frames"])
    _start(values, sweep_values)


@usage(
    "submit hsri --model vllm:Qwen/Qwen2.5-VL-7B-Instruct --shards 8 --partition gpu --gpus 1 --out runs/qwen",
    *("--model", "--out", "--data", "--shards", "--partition", "--gpus", "--time", "--dry-run"),
)
@takes({**flags.COMMAND, SlurmOptions: "Slurm", **flags.GRID}, without=("shard", "json", "verbose"))
def submit(
    benchmark: BenchmarkName = None,
    config: Config = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Print the jobs and their estimated cost, without submitting them.")
    ] = False,
    as_json: Json = False,
    **settings: Any,
) -> None:
    """Submit a run or a sweep to a Slurm cluster.

    It is a sweep if you give several frame counts, models or benchmarks, or --vary or --controls.
    """
    from hsri_eval.cli.job_tables import arrays_table, dry_run_table

    submission = hsri_eval.submit(benchmark, config=config, dry_run=dry_run, **settings)
    costs = [dry_run_table(submission.estimates)] if submission.estimates else []
    emit(submission, lambda: [arrays_table(submission.arrays), *costs], as_json)
    if submission.job_ids:
        say(f"Submitted {', '.join(submission.job_ids)}. The logs go to {submission.logs}.")
    else:
        say("Nothing was sent or written.")


@usage("score runs/demo --extractor rules", "--extractor", "--judge", "--allow-failed")
@takes(flags.SCORING)
def score(
    runs: flags.RunPaths,
    allow_failed: Annotated[
        bool,
        typer.Option(
            "--allow-failed",
            help="Leave out the items that failed, and count the run as complete. scores.json records this.",
        ),
    ] = False,
    as_json: Json = False,
    verbose: Verbose = False,
    reviewed: flags.Reviewed = False,
    **settings: Any,
) -> None:
    """Score saved replies again, such as with another extractor or judge.

    The model is not asked again. The answers of each extractor and judge are kept, and the latest give the scores.
    """
    from hsri_eval.process.signals import stop_on_signals

    with stop_on_signals() as cancel:
        results = [hsri_eval.score(path, allow_failed=allow_failed, cancel=cancel, **settings) for path in runs]
    if reviewed:
        loaders = [
            hsri_eval.load_run if isinstance(result, hsri_eval.Run) else hsri_eval.load_sweep for result in results
        ]
        results = [load(path, reviewed=True) for load, path in zip(loaders, runs, strict=True)]
    scores = dict(zip(runs, map(scores_of, results), strict=True))
    content = scores if len(runs) > 1 else scores[runs[0]]
    emit(content, lambda: [table for result in results for table in tables_of(result, verbose)], as_json)
    for result in results:
        say_where(result.path)
    raise typer.Exit(0 if all(result.complete for result in results) else 1)
