"""What a run will ask: its items and their prompts, which depend on the data and the settings alone."""

import copy
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from hsri_eval.benchmarks.base import Benchmark, Dataset, open_benchmark
from hsri_eval.benchmarks.prompting import prompt_for
from hsri_eval.engine.resolve import open_model, resolve
from hsri_eval.errors import InputError
from hsri_eval.files.digests import digest, rank
from hsri_eval.models.base import Model
from hsri_eval.records import Item, Prompt, grouped
from hsri_eval.spec.flat import as_settings, names_in, update
from hsri_eval.spec.options import BenchmarkOptions, ModelOptions
from hsri_eval.spec.parts import ItemsSpec, Resolved, Spec
from hsri_eval.store.codec import items_digest

_DECODING = ("seed", "sampling_seed", "cot", "temperature", "max_new_tokens")


@dataclass(frozen=True)
class Plan:
    spec: Resolved
    benchmark: Benchmark
    dataset: Dataset
    items: Sequence[Item]
    saved_prompts: dict[str, Prompt] | None = None
    """For a run that was begun under `saved_versions` of its tasks, whose items and prompts are its own."""
    saved_versions: dict[str, int] | None = None
    warnings: Sequence[str] = ()
    asked: Spec | None = None
    label: str | None = None

    @cached_property
    def prompts(self) -> dict[str, Prompt]:
        if self.saved_prompts is not None:
            return self.saved_prompts
        return {item.id: prompt_for(self.benchmark, item) for item in self.items}

    @cached_property
    def data_digest(self) -> str:
        return items_digest(self.items)

    @cached_property
    def prompt_digest(self) -> str:
        return digest(map(_fingerprint, self.prompts.values()))


def _fingerprint(prompt: Prompt) -> str:
    words = "\1".join((prompt.setting, prompt.text, *prompt.endings, *prompt.keys, *prompt.each))
    if prompt.no_frames:
        words += "\3" + _fingerprint(prompt.no_frames)
    return "\2".join((words, prompt.system, prompt.frame_label)) if prompt.system or prompt.frame_label else words


def plan_runs(
    asked: Sequence[Spec],
    make_model: Callable[[Spec], Model] = open_model,
    refusals: list[tuple[Spec, InputError]] | None = None,
) -> list[tuple[Model, list[Plan]]]:
    """Plans for any specs, grouped by the model that can answer them together.

    Given `refusals`, a spec that cannot work with its model is added to those, and the others are still planned.
    """
    models: dict[str, Model] = {}
    resolved = []
    for spec in asked:
        if (key := _model_key(spec)) not in models:
            models[key] = make_model(spec)
        try:
            resolved.append((key, spec, resolve(spec, models[key])))
        except InputError as error:
            if refusals is None:
                raise
            refusals.append((spec, error))
    groups: dict[str, tuple[Model, list[Plan]]] = {}
    for (key, spec, _), plan in zip(resolved, make_plans([own for _, _, own in resolved]), strict=True):
        shared = _model_key(spec, but=_DECODING) if models[key].decodes_by_request else key
        groups.setdefault(shared, (models[key], []))[1].append(replace(plan, asked=spec))
    return list(groups.values())


def _model_key(spec: Spec, but: Collection[str] = ()) -> str:
    """All that a model reads when it is made."""
    read = {name: value for name, value in spec.options.items() if name not in names_in(BenchmarkOptions)}
    read |= vars(spec.model) | {"seed": spec.items.seed, "cot": spec.prompt.cot, "method": spec.prompt.method}
    return repr((sorted(pair for pair in read.items() if pair[0] not in but), spec.limits))


def items_key(spec: Spec) -> str:
    """The same for specs that have the same items and footage."""
    return repr((spec.items, sorted(pair for pair in spec.options.items() if pair[0] not in names_in(ModelOptions))))


def make_plans(specs: Sequence[Resolved]) -> list[Plan]:
    """The data is read once for all the specs that have the same items."""
    loaded: dict[str, tuple[Benchmark, Dataset]] = {}
    plans = []
    for spec in specs:
        key = repr((items_key(spec), replace(spec.prompt, control=None)))
        if key not in loaded:
            benchmark = open_benchmark(as_settings(spec))
            loaded[key] = benchmark, _checked(benchmark.load(), benchmark)
        benchmark, dataset = copy.copy(loaded[key][0]), loaded[key][1]
        pinned = update(spec, **dataset.pinned)
        benchmark.settings = as_settings(pinned)
        items = _select(dataset.items, spec.items, benchmark)
        if spec.prompt.control == "rotated":
            items = [item.rotated() for item in items]
        plans.append(Plan(pinned, benchmark, dataset, items))
    return plans


def _checked(dataset: Dataset, benchmark: Benchmark) -> Dataset:
    settings = benchmark.settings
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
    if not benchmark.has_footage and any(item.clip for item in dataset.items):
        blind = "The items have clips, but the benchmark has no `open_footage`, so the model sees none of them."
        return replace(dataset, notices=[*dataset.notices, blind])
    return dataset


def _select(items: Sequence[Item], spec: ItemsSpec, benchmark: Benchmark) -> Sequence[Item]:
    present = dict.fromkeys(item.task for item in items)
    for task in spec.tasks:
        if task not in present:
            problem = "has no items in this data" if task in benchmark.task_records else "is unknown"
            raise InputError(f"--tasks: {task} {problem}. The tasks are {', '.join(benchmark.in_order(present))}.")
    items = [item for item in items if not spec.tasks or item.task in spec.tasks]
    if not (wanted := spec.limit or spec.sample):
        return items
    # Every task walks the clips in the same order, so the tasks share them.
    units = by_unit(items)
    counts: Counter[str] = Counter()
    chosen, in_whole_units = set(), spec.sample or benchmark.whole_groups
    for unit in sorted(units, key=lambda unit: rank(spec.seed, "sample", unit)):
        before = dict(counts)
        for item in units[unit]:
            pool = item.task if spec.limit else ""
            taken = before.get(pool, 0) if in_whole_units else counts[pool]
            if taken < wanted:
                counts[pool] += 1
                chosen.add(item.id)
    return [item for item in items if item.id in chosen]


def by_unit(items: Sequence[Item]) -> dict[str, list[Item]]:
    return grouped(items, lambda item: item.unit)
