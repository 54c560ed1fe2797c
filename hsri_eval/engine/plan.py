"""What a run will ask: its items and their prompts, which depend on the data and the settings alone."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

from hsri_eval.benchmarks.base import (
    Dataset,
    FullBenchmark,
    declared_tasks,
    in_order,
    open_benchmark,
    with_settings,
)
from hsri_eval.benchmarks.checks import check_has_lines, check_needs_options, checked
from hsri_eval.benchmarks.prompting import prompt_for
from hsri_eval.benchmarks.splits import held_out
from hsri_eval.engine.fitting import check_pictures_fit
from hsri_eval.engine.only import named_ids
from hsri_eval.engine.resolve import model_class, open_model, resolve, with_model_defaults
from hsri_eval.errors import InputError
from hsri_eval.files.digests import digest, rank
from hsri_eval.models.base import Backend, ReplySource
from hsri_eval.records import Item, Prompt, grouped
from hsri_eval.scorers.choice.rotation import under_control
from hsri_eval.scoring.extractors import extractor_class
from hsri_eval.scoring.judges import llms_of
from hsri_eval.settings.flat import Settings, binds, names_in
from hsri_eval.settings.options import BenchmarkOptions, CheckpointOptions, ModelOptions
from hsri_eval.settings.parts import ItemSettings, Limits, ModelSettings
from hsri_eval.store.codec import items_digest
from hsri_eval.store.rounds import in_round


class PromptShape(NamedTuple):
    """Which pieces a prompt has."""

    has_clip: bool
    has_opening: bool
    has_labels: bool
    has_system: bool


class Variant(NamedTuple):
    """One of several models that are loaded as one, such as adapters on a base. Its requests carry its `name`."""

    name: str
    model: Backend


@dataclass(frozen=True)
class Plan:
    settings: Settings
    benchmark: FullBenchmark
    dataset: Dataset
    items: Sequence[Item]
    asked: Settings | None = None
    """The settings as the user gave them, before any defaults were filled in."""
    label: str | None = None
    settings_under_test: tuple[str, ...] = ()
    """Settings that should change no reply, and that a sweep varies to see whether they do."""
    variant: Variant | None = None
    """This run's own model, if the model that answers it serves other variants too."""
    model: Backend | None = None
    """The model by whose count the frames must fit a budget of tokens."""

    @cached_property
    def benchmark_name(self) -> str:
        """Kept, since a table's name can take reading its files."""
        return self.benchmark.name

    @cached_property
    def prompts(self) -> dict[str, Prompt]:
        return {item.id: prompt_for(self.benchmark, item) for item in self.items}

    def prompt_in_round(self, item: Item, number: int) -> Prompt:
        shown = in_round(item, number, self.settings)
        return self.prompts[item.id] if shown is item else prompt_for(self.benchmark, shown)

    def forget_prompts(self) -> None:
        """Free the prompts, which take most of a plan's memory. They are rebuilt when next needed."""
        vars(self).pop("prompts", None)

    @cached_property
    def items_digest(self) -> str:
        return items_digest(self.items)

    @cached_property
    def prompt_digest(self) -> str:
        return digest(map(fingerprint, self.prompts.values()))

    @cached_property
    def shapes(self) -> set[PromptShape]:
        """Endings are scored after a bare text, so their prompts have no shape."""
        pairs = zip(self.items, self.prompts.values(), strict=True)
        return {
            PromptShape(
                has_clip=item.clip is not None,
                has_opening=bool(prompt.setting),
                has_labels=bool(prompt.frame_label or prompt.between or prompt.lead_in),
                has_system=bool(prompt.system),
            )
            for item, prompt in pairs
            if not prompt.endings
        }


def fingerprint(prompt: Prompt) -> str:
    words = "\1".join((prompt.setting, prompt.text, *prompt.endings, *prompt.keys, *prompt.each))
    if prompt.between or prompt.lead_in:
        words += f"\4{prompt.between}{prompt.lead_in}"
    if prompt.no_frames:
        words += "\3" + fingerprint(prompt.no_frames)
    return "\2".join((words, prompt.system, prompt.frame_label)) if prompt.system or prompt.frame_label else words


def plan_runs(
    asked: Sequence[Settings], refusals: list[tuple[Settings, InputError]] | None = None
) -> list[tuple[Backend, list[Plan]]]:
    """Plans for any runs, grouped by the model that can answer them together.

    If `refusals` is given, a run that cannot work with its model is added to it, and the other runs are planned.
    """
    resolved = []
    for alike in grouped(asked, _model_key).values():
        model = open_model(*alike)
        if model.settings.budget is not None:
            check_has_price(model)
        for settings in alike:
            for llm in llms_of(settings):
                extractor_class(llm)  # A misspelt extractor or judge is refused before anything is written.
            with _noting_refusal(settings, refusals):
                resolved.append((model, settings, resolve(settings, model)))
    groups: dict[int, tuple[Backend, list[Plan]]] = {}
    for (model, settings, _), plan in zip(resolved, make_plans([full for _, _, full in resolved]), strict=True):
        with _noting_refusal(settings, refusals):
            check_pictures_fit(plan.items, plan.benchmark, model)
            if isinstance(model, ReplySource):
                plan = _as_answered(plan, model)
            groups.setdefault(id(model), (model, []))[1].append(replace(plan, asked=settings, model=model))
    return [*map(_as_one, grouped(groups.values(), lambda group: _base_key(*group)).values())]


def _as_answered(plan: Plan, model: ReplySource) -> Plan:
    wanted, is_rotated = {item.id for item in plan.items}, plan.settings.control == "rotated"
    others = (under_control(item) if is_rotated else item for item in plan.dataset.items if item.id not in wanted)
    items = model.answered_items(plan.items, others, partial(prompt_for, plan.benchmark), plan.settings)
    for task in {item.task for item in items if item.answered_by}:
        if plan.benchmark.task(task).scoring.headline.size_of_item:
            raise InputError(
                f"The score of {task} is a pooled ratio, which people: cannot give. Leave it out with --tasks."
            )
    return replace(plan, items=items)


@contextmanager
def _noting_refusal(settings: Settings, refusals: list[tuple[Settings, InputError]] | None) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        if refusals is None:
            raise
        refusals.append((settings, error))


def check_has_price(model: Backend) -> None:
    if model.reads_prompts and not (model.prices.is_known or model.prices.awaits_a_reply):
        name = model.prices.served_model or model.settings.model
        raise InputError(f"--budget needs the price of {name}. Give --price-in and --price-out.")


def _base_key(model: Backend, plans: Sequence[Plan]) -> object:
    """Models with the same key can be loaded as one. A token budget is for each model, so it keeps them apart."""
    settings = plans[0].asked
    assert settings is not None
    if settings.token_budget or (base := model.shared_base()) is None:
        return id(model)
    kind = settings.model.partition(":")[0]
    return kind, base, _model_key(settings, but_for=("model", "model_version", "revision", "adapter"))


def _as_one(groups: Sequence[tuple[Backend, list[Plan]]]) -> tuple[Backend, list[Plan]]:
    """The first model answers for them all."""
    if len(groups) == 1:
        return groups[0]
    variants = [(Variant(f"variant-{index}", model), plans) for index, (model, plans) in enumerate(groups)]
    return groups[0][0], [replace(plan, variant=variant) for variant, plans in variants for plan in plans]


def _model_key(settings: Settings, but_for: Collection[str] = ()) -> str:
    """Runs with the same key can share a loaded model. The key holds each setting that the model is built from."""
    names = [*names_in(ModelSettings), *names_in(ModelOptions), *names_in(Limits), "method", "seed", "cot"]
    kind = model_class(settings.model)
    if kind.decodes_by_request:
        names = [name for name in names if binds(name) != "decoding" and name not in ("seed", "cot")]
    if kind.decodes_by_request and issubclass(kind.Options, CheckpointOptions):
        names.remove("method")  # Weights that we load can both generate and give likelihoods.
    settings = with_model_defaults(settings)
    plug_in_options = {name: v for name, v in settings.plug_in_options.items() if name in names_in(kind.Options)}
    return repr(([getattr(settings, name) for name in names if name not in but_for], plug_in_options))


def items_key(settings: Settings) -> str:
    """A key that is the same for runs that have the same items and footage."""
    return repr((settings.part(ItemSettings), settings.part(BenchmarkOptions), settings.plug_in_options))


def make_plans(resolved: Sequence[Settings]) -> list[Plan]:
    """The data is read once for all the runs that have the same items."""
    loaded: dict[str, tuple[FullBenchmark, Dataset]] = {}
    plans = []
    for settings in resolved:
        key = repr((items_key(settings), settings.method, settings.cot))
        if key not in loaded:
            benchmark = open_benchmark(settings)
            loaded[key] = benchmark, _in_split(checked(benchmark.load(), benchmark), benchmark)
        dataset = loaded[key][1]
        if settings.only:
            settings = settings.but(only=named_ids(settings.only, {item.id for item in dataset.items}))
        benchmark = with_settings(loaded[key][0], settings.but(**dataset.pinned))
        items = _select(dataset.items, settings, benchmark)
        check_needs_options(items, benchmark)
        check_has_lines(items, benchmark)
        if settings.control == "rotated":
            items = [*map(under_control, items)]
        plans.append(Plan(benchmark.settings, benchmark, dataset, items))
    return plans


def _in_split(dataset: Dataset, benchmark: FullBenchmark) -> Dataset:
    settings = benchmark.settings
    if not settings.split or benchmark.splits_itself:
        return dataset
    test = held_out({item.cluster for item in dataset.items}, settings.test_share)
    wants_test = settings.split == "test"
    return replace(dataset, items=[item for item in dataset.items if (item.cluster in test) == wants_test])


def _select(items: Sequence[Item], settings: ItemSettings, benchmark: FullBenchmark) -> Sequence[Item]:
    present = dict.fromkeys(item.task for item in items)
    for task in settings.tasks:
        if task not in present:
            problem = "has no items in this data" if task in declared_tasks(benchmark) else "is unknown"
            raise InputError(f"--tasks: {task} {problem}. The tasks are {', '.join(in_order(benchmark, present))}.")
    asked = set(settings.tasks) or {task for task in present if benchmark.task(task).is_default}
    items = [item for item in items if item.task in asked]
    if only := set(settings.only):
        items = [item for item in items if item.id in only]
        if not items:
            raise InputError("None of the items that --only names is of these --tasks.")
    if not (wanted := settings.limit or settings.sample):
        return items
    # Every task takes its items from the clips in the same order, so the tasks share their clips.
    units = by_unit(items)
    counts: Counter[str] = Counter()
    chosen, in_whole_units = set(), settings.sample or benchmark.whole_groups
    for unit in sorted(units, key=lambda unit: rank(settings.seed, "sample", unit)):
        before = dict(counts)
        for item in units[unit]:
            pool = item.task if settings.limit else ""
            taken = before.get(pool, 0) if in_whole_units else counts[pool]
            if taken < wanted:
                counts[pool] += 1
                chosen.add(item.id)
    return [item for item in items if item.id in chosen]


def by_unit(items: Sequence[Item]) -> dict[str, list[Item]]:
    return grouped(items, lambda item: item.unit)
