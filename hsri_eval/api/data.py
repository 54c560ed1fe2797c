"""A benchmark's data without a model: its items, and a check of their footage."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from frame_sampling import FrameError, encode_clip
from hsri_eval.ahead import ahead
from hsri_eval.api.sweeping import as_single_run, is_sweep_request, sweep_settings
from hsri_eval.config import make_settings
from hsri_eval.config_files import gather
from hsri_eval.engine.codec import item_row
from hsri_eval.engine.exports import check_export
from hsri_eval.engine.plan import Plan, by_unit, make_plans, order_tasks
from hsri_eval.engine.resolve import resolve
from hsri_eval.engine.views import Views
from hsri_eval.files import PathLike
from hsri_eval.files.write import write_lines
from hsri_eval.progress import progress
from hsri_eval.records import Item


@dataclass(frozen=True)
class DataCheck:
    tasks: dict[str, int]
    left_out: dict[str, int]
    problems: dict[str, int]
    """Each fault in the footage, and how many items it would fail."""
    windows_cut: int


def plan_data(values: Mapping[str, Any]) -> list[Plan]:
    """The plan of a run, or those of a sweep, with no model."""
    values = {name: value for name, value in values.items() if name != "model"}
    variants = sweep_settings(values) if is_sweep_request(values) else [make_settings(as_single_run(values))]
    return make_plans([resolve(settings, None) for settings in variants])


def load_items(benchmark: str | None = None, *, config: PathLike | None = None, **settings: Any) -> list[Item]:
    """The items that `evaluate` would ask with the same settings."""
    return list(plan_data(gather(config, settings | {"benchmark": benchmark}))[0].items)


def write_items(plan: Plan, out: Path) -> None:
    check_export(out, *plan.settings.data)
    write_lines(out, (item_row(item, plan.prompts[item.id]) for item in plan.items))


def check_data(benchmark: str | None = None, *, config: PathLike | None = None, **settings: Any) -> DataCheck:
    """Read the data and every frame that a run would need, as `hsri-eval check` does."""
    return check_plans(plan_data(gather(config, settings | {"benchmark": benchmark})))


def check_plans(plans: Sequence[Plan]) -> DataCheck:
    plan, variants = plans[0], [plan.settings for plan in plans if plan.settings.sees_footage]
    views = Views(plan)
    clips = [items for items in by_unit(plan.items).values() if items[0].clip and variants]

    def read(items: list[Item]) -> tuple[str | None, bool]:
        try:
            for shown in views.show(items[0], variants):
                if isinstance(shown, FrameError):
                    raise shown
                if shown.view.video:
                    encode_clip(shown.view.video, shown.view.window)
            return None, views.window(items[0])[1].cut
        except FrameError as error:
            return str(error), False

    problems: Counter[str] = Counter()
    cut = 0
    with progress("Reading footage", len(clips)) as advance:
        for items, (problem, was_cut) in zip(clips, ahead(read, clips, depth=8, threads=4), strict=True):
            problems.update({problem: len(items)} if problem else {})
            cut += was_cut
            advance(1)
    return replace(summarise(plan), problems=dict(problems), windows_cut=cut)


def summarise(plan: Plan) -> DataCheck:
    counts = Counter(item.task for item in plan.items)
    tasks = {task: counts[task] for task in order_tasks(counts, plan.benchmark)}
    return DataCheck(tasks, dict(plan.dataset.left_out), {}, 0)
