"""What a run will ask: its items and their prompts, which depend on the data and the settings alone."""

import copy
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from hsri_eval.benchmarks.base import Benchmark, Dataset
from hsri_eval.engine.codec import items_digest
from hsri_eval.engine.resolve import open_benchmark
from hsri_eval.errors import InputError
from hsri_eval.files.digests import digest, rank
from hsri_eval.records import Item, Prompt
from hsri_eval.settings import Settings


@dataclass(frozen=True)
class Plan:
    settings: Settings
    benchmark: Benchmark
    dataset: Dataset
    items: Sequence[Item]
    saved_prompts: dict[str, Prompt] | None = None
    """For a run that was begun under `saved_versions` of its tasks, whose items and prompts are its own."""
    saved_versions: dict[str, int] | None = None
    warnings: Sequence[str] = ()

    @cached_property
    def prompts(self) -> dict[str, Prompt]:
        if self.saved_prompts is not None:
            return self.saved_prompts
        return {item.id: self.benchmark.prompt(item) for item in self.items}

    @cached_property
    def data_digest(self) -> str:
        return items_digest(self.items)

    @cached_property
    def prompt_digest(self) -> str:
        return digest("\1".join((p.setting, p.text, *p.endings)) for p in self.prompts.values())


def make_plans(variants: Sequence[Settings]) -> list[Plan]:
    """Plans for resolved settings that differ only in frames and control. The data is read once for all."""
    benchmark = open_benchmark(variants[0])
    dataset = benchmark.load()
    _check(dataset, variants[0])
    items = _select(dataset.items, variants[0], benchmark)
    plans = []
    for settings in variants:
        own = copy.copy(benchmark)
        own.settings = replace(settings, **dataset.pinned)
        plans.append(
            Plan(
                own.settings,
                own,
                dataset,
                [item.rotated() for item in items] if settings.control == "rotated" else items,
            )
        )
    return plans


def _check(dataset: Dataset, settings: Settings) -> None:
    source = ", ".join(settings.task_files or settings.data) or settings.benchmark
    if not dataset.items:
        reasons = "; ".join(f"{reason}: {count}" for reason, count in dataset.left_out.items())
        raise InputError(f"{source} gives no items." + (f" Left out: {reasons}." if reasons else ""))
    [(commonest, count)] = Counter(item.id for item in dataset.items).most_common(1)
    if count > 1:
        raise InputError(f"{source} has {count} items with the id {commonest}.")
    for item in dataset.items:
        if not item.gold or any(key not in item.options for key in item.gold):
            raise InputError(f"{source}: the gold of {item.id}, {item.gold}, is not among its options.")


def _select(items: Sequence[Item], settings: Settings, benchmark: Benchmark) -> Sequence[Item]:
    present = dict.fromkeys(item.task for item in items)
    for task in settings.tasks:
        if task not in present:
            problem = "has no items in this data" if task in benchmark.task_records else "is unknown"
            raise InputError(f"--tasks: {task} {problem}. The tasks are {', '.join(order_tasks(present, benchmark))}.")
    items = [item for item in items if not settings.tasks or item.task in settings.tasks]
    if not (wanted := settings.limit or settings.sample):
        return items
    # Every task walks the clips in the same order, so the tasks share them.
    units = by_unit(items)
    counts: Counter[str] = Counter()
    chosen = set()
    for unit in sorted(units, key=lambda unit: rank(settings.seed, "sample", unit)):
        before = dict(counts)
        for item in units[unit]:
            pool = item.task if settings.limit else ""
            if (before if settings.sample or benchmark.whole_groups else counts).get(pool, 0) < wanted:
                counts[pool] += 1
                chosen.add(item.id)
    return [item for item in items if item.id in chosen]


def by_unit(items: Sequence[Item]) -> dict[str, list[Item]]:
    units = defaultdict(list)
    for item in items:
        units[item.unit].append(item)
    return units


def order_tasks(tasks: Iterable[str], benchmark: Benchmark) -> list[str]:
    present = set(tasks)
    return [task for task in benchmark.task_records if task in present] + sorted(present - set(benchmark.task_records))
