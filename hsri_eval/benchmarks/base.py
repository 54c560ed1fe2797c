"""What the engine asks of a benchmark."""

import copy
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, ClassVar

from PIL.Image import Image

from frame_sampling import Source
from hsri_eval.benchmarks.summary import RecordingSummary
from hsri_eval.benchmarks.templates import Frames, Template, UsersTemplate, our_template
from hsri_eval.errors import InputError
from hsri_eval.metrics.agreement import ALPHA
from hsri_eval.metrics.columns import CLUSTER, ID, TASK, column, labels_of
from hsri_eval.metrics.correction import CORRECTED_ACCURACY
from hsri_eval.metrics.intervals import Sample, mean_of_runs, share
from hsri_eval.metrics.spending import SPENDING
from hsri_eval.records import Estimate, Item, Metric, Outcome, Prompt
from hsri_eval.scorers.choice.scoring import METRICS as CHOICE_METRICS
from hsri_eval.scorers.task import MEAN_OF_HEADLINES, Task, headline_of
from hsri_eval.scorers.written import JUDGE_CHANCE, JUDGED_ACCURACY
from hsri_eval.settings.flat import Settings
from hsri_eval.settings.options import NoOptions
from hsri_eval.settings.plugins import PREFIX, benchmark_class, given_class, is_description_file


def share_of(counts: Callable[[Outcome], bool]) -> Callable[[Sequence[Outcome]], Estimate]:
    """A metric's `measure`: the share of outcomes that count, with an interval that respects their clusters."""
    return lambda outcomes: share(column(outcomes, counts), column(outcomes, CLUSTER))


RAW_CONTAINMENT = Metric(
    "raw_containment",
    "The share of replies whose text contains the label of every right option, such as (B).",
    shown="file",
)


@dataclass(frozen=True)
class Fault:
    """A damaged part of the data, which is left out. `place` names the file and the row, and says what is wrong."""

    reason: str
    place: str


@dataclass(frozen=True)
class Count:
    """One of our counts beside a published one. `why` explains a difference."""

    name: str
    ours: int
    published: int
    why: str


@dataclass(frozen=True)
class Dataset:
    """Every item of every task, and what run.json records about them."""

    items: Sequence[Item]
    left_out: Mapping[str, int] = field(default_factory=dict)
    baselines: Mapping[str, Mapping[str, float]] = field(default_factory=dict)
    """For each task, reference figures that need the whole data."""
    notices: Sequence[str] = ()
    """Shown beside every score from this data."""
    pinned: Mapping[str, Any] = field(default_factory=dict)
    """Settings that fetch exactly this data again."""
    faults: Sequence[Fault] = ()
    published: Sequence[Count] = ()
    files: Sequence[Path] = ()
    """The files that the items were read from. They show whether runs with different seeds had the same data."""


class Benchmark:
    """Gives items and prompts, and scores answers. A new benchmark sets `description` and writes `load`.

    Scoring sees only what a run folder holds, so it must not need `load`.
    """

    description = ""
    title = ""
    """The benchmark's name in a paper."""
    citation = ""
    """Its BibTeX entry."""
    cluster_name = "cluster"
    """What a cluster of items is, such as "participant"."""
    version = 1
    """Raise this when the items, the prompts or the scoring change."""
    tasks: Sequence[str | Task] = ()
    """In the order that tables show them. A name stands for a plain multiple-choice task."""
    other_metrics: Sequence[Metric] = ()
    """The metrics that an override of `metrics` or `overall` adds."""
    supports: frozenset[str] = frozenset({"cot", "rotated"})
    """Any of "likelihood" (--method likelihood scores the prompts' endings), "keys" (it scores the options' keys),
    "cot" and the controls' names."""
    Options: ClassVar[Any] = NoOptions
    """A dataclass of the benchmark's options. Each becomes a flag, and `self.options` holds their values."""
    public_words: ClassVar[frozenset[str]] = frozenset()
    """The classes, parts of breakdowns and notices that --scores-only may show. Other text may quote the data."""
    wording_files: ClassVar[tuple[str, ...]] = ("question", "options")
    """The files of wording/ that make up the benchmark's template."""

    def __init__(self, settings: Settings | None = None) -> None:
        self.settings = settings or Settings()

    @property
    def options(self) -> Any:
        return self.settings.part(self.Options)

    def task(self, name: str) -> Task:
        return self._tasks.get(name) or Task(name)

    @cached_property
    def _tasks(self) -> dict[str, Task]:
        records = [Task(task) if isinstance(task, str) else task for task in self.tasks]
        return {task.name: task for task in records}

    def load(self) -> Dataset:
        raise NotImplementedError

    @cached_property
    def _template(self) -> Template:
        ours = our_template(*self.wording_files)
        if not self.settings.prompt:
            return self._default_template(ours)
        return UsersTemplate.from_file(Path(self.settings.prompt), ours, has_footage=has_footage(self))

    def _default_template(self, ours: Template) -> Template:
        return ours

    def prompt_variables(self, item: Item) -> dict[str, Any]:
        """All that a template can know of an item. Nothing here may give the gold away, as its id or `meta` can."""
        settings, first = self.settings, next(iter(item.options), "")
        shown = settings.sees_footage and item.clip is not None
        is_timed = not item.options and self.task(item.task).is_spans
        question, ask, transcript, lines = item.question, item.ask, item.transcript, item.lines
        # A control blanks these variables here, so that no template can undo the control.
        if settings.control == "options-only":
            question = ask = transcript = ""
        elif settings.control == "no-transcript" and transcript:
            question, transcript = ask, ""
        if not transcript:
            lines = ()
        return {
            "task": item.task,
            "question": question,
            "ask": ask,
            "transcript": transcript,
            "lines": lines,
            "interleave": settings.interleave and shown and bool(lines),
            "timed": is_timed,
            "start": item.clip.start if item.clip and is_timed else None,
            "options": dict(item.options),
            "multiple": item.multiple,
            "option": None,
            "key_kind": "number" if first.isdigit() else "letter" if len(first) == 1 else "label",
            "frames": Frames(shown),
            "video": shown and settings.video,
            "cot": settings.cot,
            "options_only": settings.control == "options-only",
        }

    def prompt(self, item: Item) -> Prompt:
        variables, system = self.prompt_variables(item), self.settings.system
        prompt = self._render(variables)
        if system:
            prompt = replace(prompt, system=system)
        if variables["frames"] and (
            isinstance(self._template, UsersTemplate) or variables["interleave"] or variables["timed"]
        ):
            # Only the template knows which of its words are about the footage, and a run folder cannot render it.
            no_frames = self._render(variables | {"frames": Frames(False), "video": False, "interleave": False})
            no_frames = replace(no_frames, system=prompt.system)
            if no_frames != (self.without_footage(prompt) if isinstance(self, FullBenchmark) else prompt):
                prompt = replace(prompt, no_frames=no_frames)
        return prompt

    def _render(self, variables: Mapping[str, Any]) -> Prompt:
        template, keys = self._template, tuple(variables["options"])
        if not keys:
            prompt = template.render(variables)
            return replace(prompt, text=prompt.text.rstrip())
        if not scores_keys(self):
            return template.render(variables)
        if not variables["multiple"]:
            return replace(template.render(variables), keys=keys)
        prompts = [template.render({**variables, "option": key}) for key in keys]
        if len({prompt.opening for prompt in prompts}) > 1 or len({prompt.text for prompt in prompts}) < len(keys):
            raise InputError(f"{template.name} must ask about each option after the frames, for {variables['task']}.")
        return replace(prompts[0], keys=("Yes", "No"), each=tuple(prompt.text for prompt in prompts))

    def open_footage(self, name: str) -> Source:
        raise NotImplementedError

    def open_picture(self, name: str) -> Image:
        """One of an item's `pictures`, upright and in RGB. Raises FrameError if it cannot be read."""
        raise NotImplementedError

    def picture_digest(self, name: str) -> str:
        """A digest that changes when the picture does."""
        return ""

    def footage_digest(self, name: str) -> str:
        """A digest that changes when the recording's pictures do."""
        return ""

    def metrics(self, outcomes: Sequence[Outcome]) -> dict[str, Estimate]:
        """The scores of some outcomes, at least one, by the metrics that their tasks share."""
        tasks = [*map(self.task, column(outcomes, TASK).distinct)]
        shared = [metric for metric in tasks[0].metrics if all(metric in task.metrics for task in tasks)]
        headline = headline_of(tasks)
        metrics = [replace(headline, measure=partial(estimate_of, self, headline))]
        if (
            isinstance(self, FullBenchmark)
            and self.settings.method != "likelihood"
            and not any(task.scorer for task in tasks)
        ):
            containment = replace(RAW_CONTAINMENT, of_item=self.contains_gold)
            metrics.append(replace(containment, measure=partial(estimate_of, self, containment)))
        values = {metric.name: metric.measure(outcomes) for metric in (*metrics, *shared)}
        return {name: v if isinstance(v, Estimate) else Estimate(v) for name, v in values.items() if v is not None}

    def overall(self, outcomes: Sequence[Outcome]) -> dict[str, Estimate]:
        return self.metrics(outcomes)

    def strata(self, items: Sequence[Item]) -> list[str] | None:
        """Each item's stratum, if strata have equal weight in the overall score. None if that score pools the items."""
        return None

    def breakdowns(self, item: Item) -> Iterable[tuple[str, str]]:
        """Pairs such as ("subset", "empathic")."""
        return ()

    def baselines(self, outcomes: Sequence[Outcome]) -> dict[str, float]:
        """What simple strategies, such as guessing, would score on one task's outcomes."""
        return self.task(outcomes[0].item.task).scoring.baselines(outcomes)


class FullBenchmark(Benchmark):
    """A `Benchmark` with the hooks that only our own benchmarks need. `open_benchmark` gives a plug-in defaults."""

    splits_itself = False
    """Whether `load` applies --split, as it must if an item draws on others. Otherwise we split by cluster."""
    export_notice = ""
    """The warning for an exported folder that holds the benchmark's data."""
    downloads_its_release = False
    """Whether it fetches its authors' data unless --data is given. A paper then calls other data local."""
    whole_groups = False
    """Whether --limit rounds up to whole groups."""
    ablation_breakdown: str | None = None
    """The breakdown by which a sweep splits its results."""
    references: ClassVar[Mapping[str, float]] = {}
    """Accuracies that others report."""
    caveats: ClassVar[Mapping[str, str]] = {}
    """Marks that an item's `meta` can hold, which scores count. Each has words that follow "5 of 70 items"."""
    data_digest: str | None = None
    """In a run that is opened from its folder, the digest of its data files, which may be gone."""

    @property
    def name(self) -> str:
        """Its name in tables. Runs with the same name are of the same benchmark."""
        return self.settings.benchmark

    def recorded_settings(self) -> dict[str, Any]:
        """Settings that a run records in place of those given, so that its folder can open this benchmark again."""
        return {}

    def protocol_departures(self, left_out: Mapping[str, int], extraction: str, *, was_shown: bool) -> list[str]:
        """Sentences for the methods, on how these settings differ from its authors' protocol.

        `was_shown` is whether the replies answer our own frames and prompts.
        """
        return []

    def check_can_ask(self, item: Item, prompt: Prompt) -> None:
        """Refuse settings that do not suit this item. `load` cannot, since one load serves many settings."""

    def follow_up(self, item: Item, reply: str) -> str | None:
        """Under --reask, what to say to a reply that calls for asking once more."""
        return None

    def without_footage(self, prompt: Prompt) -> Prompt:
        """The prompt for a window that has no frame. It must not claim to show any."""
        return prompt

    def download_notice(self) -> Callable[[int], str] | None:
        """If frames are downloaded as they are read, a function from their number to a notice for the user."""
        return None

    def summarise_recordings(self) -> RecordingSummary | None:
        """After `load`, figures on the annotated recordings that the items were made from, if there are any."""
        return None

    def label(self, key: str) -> str:
        """An option's key as the prompt prints it."""
        return f"({key})"

    def contains_gold(self, outcome: Outcome) -> bool:
        """Raw containment: every gold label is a substring of the reply."""
        gold = outcome.item.gold
        if len(gold) == 1:  # This is most items, and every breakdown asks again.
            return self.label(gold[0]) in outcome.text
        return all(self.label(key) in outcome.text for key in gold)

    def cluster_names(self, items: Sequence[Item]) -> list[str]:
        """What these items' clusters are. Override this where `cluster_name` depends on the data."""
        return [self.cluster_name]

    def captions(self) -> dict[str, str]:
        """For each benchmark option that changed what was asked, a few words for a table's heading."""
        return {}


def declared_tasks(benchmark: Benchmark) -> dict[str, Task]:
    return benchmark._tasks


def in_order(benchmark: Benchmark, tasks: Iterable[str]) -> list[str]:
    present, declared = set(tasks), declared_tasks(benchmark)
    return [task for task in declared if task in present] + sorted(present - declared.keys())


def task_name(benchmark: Benchmark, given: str) -> str:
    """The task's own name, if `given` is one of its aliases. Otherwise `given`."""
    return next((task.name for task in declared_tasks(benchmark).values() if given in task.aliases), given)


def declared_metrics(benchmark: Benchmark) -> tuple[Metric, ...]:
    """The metrics of a benchmark's tasks, its other metrics, and then those that any benchmark can have."""
    tasks = declared_tasks(benchmark).values()
    task_metrics = (metric for task in tasks for metric in task.metrics)
    of_written = (JUDGED_ACCURACY, JUDGE_CHANCE, CORRECTED_ACCURACY)
    built_in = (*CHOICE_METRICS, *of_written, MEAN_OF_HEADLINES, RAW_CONTAINMENT, ALPHA, *SPENDING)
    return (*(task.scoring.headline for task in tasks), *task_metrics, *benchmark.other_metrics, *built_in)


def metric_of(benchmark: Benchmark, name: str) -> Metric:
    """The metric of this name. An undeclared metric may not be a share, so it is shown as a plain number."""
    for metric in declared_metrics(benchmark):
        if metric.name == name:
            return metric
    return Metric(name, "", unit="number", shown="table")


def headline(benchmark: Benchmark, tasks: Iterable[str]) -> Metric:
    return headline_of(map(benchmark.task, dict.fromkeys(tasks)))


def sample_of(benchmark: Benchmark, metric: Metric, outcomes: Sequence[Outcome]) -> Sample:
    """The items' values of a metric that is a mean or a pooled ratio."""
    assert metric.of_item is not None
    is_of_people = outcomes and outcomes[0].item.answered_by
    return Sample(
        values=column(outcomes, metric.of_item),
        clusters=column(outcomes, CLUSTER),
        strata=column(outcomes, TASK) if metric.by_task else labels_of(outcomes, benchmark.strata),
        items=column(outcomes, ID),
        sizes=column(outcomes, metric.size_of_item) if metric.size_of_item else None,
        panels=([_by_person(metric.of_item, outcome) for outcome in outcomes],) if is_of_people else (),
    )


def _by_person(value_of: Callable[[Outcome], float], outcome: Outcome) -> dict[str, float]:
    answers = zip(outcome.item.answered_by, (replace(outcome, later=()), *outcome.later), strict=False)
    return {person: value_of(answer) - value_of(outcome) for person, answer in answers}


def estimate_of(benchmark: Benchmark, metric: Metric, outcomes: Sequence[Outcome]) -> Estimate:
    return mean_of_runs([sample_of(benchmark, metric, outcomes)])


def has_footage(benchmark: Benchmark) -> bool:
    return type(benchmark).open_footage is not Benchmark.open_footage


def scores_keys(benchmark: Benchmark) -> bool:
    return benchmark.settings.method == "likelihood" and "keys" in benchmark.supports


def template_of(benchmark: Benchmark) -> Template:
    return benchmark._template


def with_settings(benchmark: FullBenchmark, settings: Settings) -> FullBenchmark:
    """A copy of the benchmark with other settings, which shares the data that is already loaded."""
    other = copy.copy(benchmark)
    other.settings = settings
    vars(other).pop("_template", None)
    return other


def open_benchmark(settings: Settings) -> FullBenchmark:
    if not settings.benchmark:
        raise InputError("Name a benchmark, such as hsri. `hsri-eval list` shows them.")
    kind = given_class(settings.benchmark)
    if kind is None and settings.benchmark.startswith(PREFIX):
        raise InputError(
            f"{settings.benchmark} was given as a Python object, and only it knows how its runs are scored. Open them "
            "in Python, with load_run(path, benchmark=...)."
        )
    kind = kind or benchmark_class(settings.benchmark, settings.description)
    if not issubclass(kind, FullBenchmark):
        kind = type(kind.__name__, (kind, FullBenchmark), {"__module__": kind.__module__})
    benchmark: FullBenchmark = kind(settings)
    return benchmark


def with_description(values: Mapping[str, Any]) -> dict[str, Any]:
    """A command's values, with a FILE.yaml's content in place of its path. A queued job may start after an edit."""
    given = str(values.get("benchmark"))
    recorded = open_benchmark(Settings(benchmark=given)).recorded_settings() if is_description_file(given) else {}
    return {**values, **recorded}


def list_options(item: Item) -> str:
    return "\n".join(f"({key}) {text}" for key, text in item.options.items())
