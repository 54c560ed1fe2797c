"""Before any model is asked: a run's items and template, a check of its footage, its cost and its downloads."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from frame_sampling import FrameError, encode_clip
from hsri_eval.api.objects import objects_named
from hsri_eval.api.running import plan_run
from hsri_eval.benchmarks.base import Count, Fault, in_order, open_benchmark, template_of
from hsri_eval.benchmarks.objects import GivenBenchmark
from hsri_eval.benchmarks.prompting import overrides_prompt
from hsri_eval.engine.estimate import DryJob, DryRun, dry_jobs, rehearse
from hsri_eval.engine.plan import Plan, by_unit, make_plans
from hsri_eval.engine.resolve import resolve
from hsri_eval.engine.views import Shown, Views, fetch_whole
from hsri_eval.errors import InputError
from hsri_eval.files import PathLike
from hsri_eval.files.write import write_text
from hsri_eval.models.base import Backend
from hsri_eval.process.ahead import ahead
from hsri_eval.process.progress import log, progress
from hsri_eval.records import Item, grouped
from hsri_eval.scoring.extractors import download_extractor
from hsri_eval.scoring.judges import llms_of
from hsri_eval.scoring.sections import count_caveats
from hsri_eval.scoring.warnings import caveat_notes
from hsri_eval.settings.flat import Settings, parse
from hsri_eval.store.configs import gather
from hsri_eval.store.folder import RunFolder
from hsri_eval.sweeps.grid import as_single_run, cells_of, is_sweep_request
from hsri_eval.sweeps.plan import plan_sweep, sibling_runs
from hsri_eval.sweeps.suites import check_one_benchmark


@dataclass(frozen=True)
class DataCheck:
    tasks: dict[str, int]
    left_out: dict[str, int]
    problems: dict[str, int]
    """Each fault in the footage, and how many items it would fail."""
    windows_cut: int
    faults: list[Fault] = field(default_factory=list)
    """Each damaged part of the data that is left out, with its place."""
    caveats: dict[str, int] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    published: list[Count] = field(default_factory=list)


def plan_data(values: Mapping[str, Any]) -> list[Plan]:
    """The plan of a run, or those of a sweep of one benchmark, with no model."""
    check_one_benchmark(values)
    return _plan_any_data(values)


def _plan_any_data(values: Mapping[str, Any]) -> list[Plan]:
    with objects_named(values) as named:
        asked = (
            [cell.settings for cell in cells_of(named)]
            if is_sweep_request(named)
            else [parse(as_single_run(named) | {"label": None})]
        )
        return make_plans([resolve(settings, None) for settings in asked])


def load_items(
    benchmark: GivenBenchmark | None = None, *, config: PathLike | None = None, **settings: Any
) -> list[Item]:
    """The items that `evaluate` would ask with the same settings."""
    return list(plan_data(gather(config, settings | {"benchmark": benchmark}))[0].items)


def write_template(benchmark: str, out: Path) -> None:
    opened = open_benchmark(Settings(benchmark=benchmark))
    text = template_of(opened).text
    if out.is_file() and out.read_bytes() not in (b"", text.encode()):
        raise InputError(f"{out} exists, and may hold someone's work. Name another file, or remove it first.")
    write_text(out, text)
    if overrides_prompt(opened):
        log.info("%s words some prompts in Python. This template can take their place.", benchmark)


def check_data(
    benchmark: GivenBenchmark | None = None, *, config: PathLike | None = None, **settings: Any
) -> DataCheck:
    """Read the data and every frame that a run would need, as `hsri-eval check` does."""
    return check_plans(_plan_any_data(gather(config, settings | {"benchmark": benchmark})))


def check_plans(plans: Sequence[Plan]) -> DataCheck:
    """In a suite, every name and note begins with its benchmark."""
    checks = {name: _check_benchmark(alike) for name, alike in grouped(plans, lambda plan: plan.benchmark_name).items()}
    if len(checks) == 1:
        return checks.popitem()[1]

    def counts(part: str) -> dict[str, int]:
        return {f"{name}: {key}": n for name, check in checks.items() for key, n in getattr(check, part).items()}

    return DataCheck(
        tasks=counts("tasks"),
        left_out=counts("left_out"),
        problems=counts("problems"),
        windows_cut=sum(check.windows_cut for check in checks.values()),
        faults=[fault for check in checks.values() for fault in check.faults],
        caveats=counts("caveats"),
        notes=[f"{name}: {note}" for name, check in checks.items() for note in check.notes],
        published=[count for check in checks.values() for count in check.published],
    )


def _check_benchmark(plans: Sequence[Plan]) -> DataCheck:
    """Count the first plan's items, and look for problems in the footage of every plan."""
    alike = grouped(
        plans, lambda plan: (id(plan.dataset), id(plan.model), plan.settings.max_side, plan.settings.decoder)
    )
    first, *others = map(_check_alike, alike.values())
    return replace(first, problems={name: n for found in (*others, first) for name, n in found.problems.items()})


def _check_alike(plans: Sequence[Plan]) -> DataCheck:
    plan, variants = plans[0], [plan.settings for plan in plans if plan.settings.sees_footage]
    if plan.settings.prompt:
        _ = [variant.prompts for variant in plans]  # Building the prompts checks the template.
    views = Views(plan)
    clips = [items for items in by_unit(plan.items).values() if items[0].clip and variants]
    views.announce_downloads(((items[0], settings) for items in clips for settings in variants), for_any_model=True)

    def read(items: list[Item]) -> Shown | FrameError:
        """What the last variant shows, or the first failure."""
        for shown in views.show(items[0], variants):
            if isinstance(shown, FrameError):
                return shown
            try:
                if shown.view and shown.view.video:
                    fetch_whole(shown.view.video.source, shown.view.window)
                    encode_clip(shown.view.video.source, shown.view.window, shown.view.video.max_frames)
                elif shown.view:
                    shown.view.decode()
            except FrameError as error:
                return error
        return shown

    problems: Counter[str] = Counter()
    for item in plan.items:
        try:
            views.question_pictures(item, plan.settings)
        except FrameError as error:
            problems[str(error)] += 1
    cut = no_frames = 0
    with progress("Reading footage", len(clips)) as advance:
        for items, shown in zip(clips, ahead(read, clips, depth=8, threads=4), strict=True):
            if isinstance(shown, FrameError):
                problems[str(shown)] += len(items)
            elif shown.view is None:
                no_frames += len(items)
            else:
                cut += shown.view.window.cut
            advance(1)
    return replace(summarise(plan, no_frames), problems=dict(problems), windows_cut=cut)


def summarise(plan: Plan, no_frames: int = 0) -> DataCheck:
    counts, dataset = Counter(item.task for item in plan.items), plan.dataset
    caveats = count_caveats(plan.items, no_frames, plan.benchmark)
    return DataCheck(
        tasks={task: counts[task] for task in in_order(plan.benchmark, counts)},
        left_out=dict(dataset.left_out),
        problems={},
        windows_cut=0,
        faults=list(dataset.faults),
        caveats=caveats,
        notes=[*dataset.notices, *caveat_notes(caveats, len(plan.items), plan.benchmark)],
        published=list(dataset.published),
    )


def plan_request(values: Mapping[str, Any]) -> list[tuple[Backend, list[tuple[Plan, str]]]]:
    """Each model with its plans, and their folders' names within `out`. A single run has an empty name."""
    with objects_named(values) as named:
        if is_sweep_request(named):
            return plan_sweep(named).groups
        plan, model = plan_run(as_single_run(named), named.get("out"))
    return [(model, [(plan, "")])]


def dry_run(
    benchmark: GivenBenchmark | None = None, *, config: PathLike | None = None, **settings: Any
) -> list[DryRun]:
    """What a run or a sweep would still ask and cost, as `--dry-run` gives it."""
    return estimates_of(gather(config, settings | {"benchmark": benchmark}))


def estimates_of(values: Mapping[str, Any]) -> list[DryRun]:
    out = Path(values["out"]) if values.get("out") else None
    jobs: list[DryJob] = []
    for model, cells in plan_request(values):
        new_jobs = dry_jobs(cells, model, out)
        jobs += new_jobs
        siblings: list[RunFolder] = []
        if any(name for _, name in cells):  # Only a sweep's runs have names, and only those share replies.
            # The model's runs are those in its folder: the runs that this command makes, and any from earlier ones.
            model_folders = {job.folder.path.parent for job in new_jobs}
            planned = {job.folder.path: job.folder for job in jobs if job.folder.path.parent in model_folders}
            earlier = [RunFolder(path) for path in sibling_runs(out, cells) if path not in planned] if out else []
            siblings = [*planned.values(), *earlier]
        rehearse(new_jobs, model, siblings)
    return [job.forecast() for job in jobs]


def fetch(benchmark: GivenBenchmark | None = None, *, config: PathLike | None = None, **settings: Any) -> DataCheck:
    """Download the data, the frames and the models of a run or a sweep, as `hsri-eval fetch` does."""
    values = gather(config, settings | {"benchmark": benchmark})
    if not values.get("model"):
        return check_plans(_plan_any_data(values))
    planned = plan_request(values)
    plans = [plan for _, cells in planned for plan, _ in cells]
    for model, _ in planned:
        model.download()
    download_extractors(plans)
    return check_plans(plans)


def download_extractors(plans: Sequence[Plan]) -> None:
    for extractor in dict.fromkeys(llm for plan in plans for llm in llms_of(plan.settings)):
        download_extractor(extractor)
