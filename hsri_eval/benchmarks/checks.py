"""Before a run starts, refuse items that could not be asked or scored."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from hsri_eval.benchmarks.base import Dataset, FullBenchmark, has_footage, metric_of
from hsri_eval.errors import InputError
from hsri_eval.metrics.spending import SPENDING
from hsri_eval.records import Item, grouped


def checked(dataset: Dataset, benchmark: FullBenchmark) -> Dataset:
    settings = benchmark.settings
    source = ", ".join(settings.task_files or settings.data) or settings.benchmark
    if not dataset.items:
        reasons = "; ".join(f"{reason}: {count}" for reason, count in dataset.left_out.items())
        raise InputError(f"{source} gives no items." + (f" Left out: {reasons}." if reasons else ""))
    [(commonest, count)] = Counter(item.id for item in dataset.items).most_common(1)
    if count > 1:
        raise InputError(f"{source} has {count} items with the id {commonest}.")
    scorings = {task: benchmark.task(task).scoring for task in {item.task for item in dataset.items}}
    for task, scoring in scorings.items():
        known, wanted = metric_of(benchmark, scoring.headline.name), scoring.headline
        if (
            known.size_of_item != wanted.size_of_item
            or not known.of_item
            or wanted.name in [metric.name for metric in SPENDING]
        ):
            raise InputError(f"List the task {task} in `tasks`, with a scorer whose name no other metric has.")
    signatures = {(scoring.headline.name, benchmark.task(task).scorer_signature) for task, scoring in scorings.items()}
    if len(signatures) > len(dict(signatures)):
        raise InputError("Two tasks have scorers with one name and other parameters. Give each a name of its own.")
    items = [scorings[item.task].check(item) for item in dataset.items]
    by_scorer = grouped(items, lambda item: scorings[item.task])
    ready = {scoring: iter(scoring.with_other_items(of_scorer)) for scoring, of_scorer in by_scorer.items()}
    dataset = replace(dataset, items=[next(ready[scorings[item.task]]) for item in items])
    without_target = [item.id for item in dataset.items if item.target is None]
    if 0 < len(without_target) < len(dataset.items):
        raise InputError(f"{source}: {without_target[0]} has no gold or target, and other items have.")
    if not has_footage(benchmark) and any(item.clip for item in dataset.items):
        notice = "The items have clips, but the benchmark has no `open_footage`, so the model sees none of them."
        return replace(dataset, notices=[*dataset.notices, notice])
    return dataset


def check_needs_options(items: Sequence[Item], benchmark: FullBenchmark) -> None:
    settings = benchmark.settings
    given = {
        "--circular": settings.circular,
        "--method likelihood": settings.method == "likelihood",
        f"--control {settings.control}": settings.control in ("rotated", "options-only"),
        f"--model {settings.model}": settings.model.startswith("baseline:"),
    }
    flags = [flag for flag, is_given in given.items() if is_given]
    if flags and (tasks := [task for task in sorted({item.task for item in items}) if benchmark.task(task).scorer]):
        raise InputError(f"{flags[0]} is for multiple choice, which {tasks[0]} is not. Leave it out with --tasks.")


def check_has_lines(items: Sequence[Item], benchmark: FullBenchmark) -> None:
    settings = benchmark.settings
    if settings.interleave and not any(item.lines and item.clip for item in items):
        raise InputError(
            f"--interleave needs footage and a transcript with times, and these {settings.benchmark} items lack them."
        )
