"""What a run would still ask and cost, worked out without asking anything."""

import copy
import math
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from frame_sampling import FrameError, FrameFolder
from hsri_eval.engine.plan import Plan, by_unit
from hsri_eval.engine.provenance import as_begun, check_same_run, make_record
from hsri_eval.engine.views import Views
from hsri_eval.models.base import Model
from hsri_eval.records import Item, Reply, Request
from hsri_eval.settings.parts import VIDEO_FRAMES
from hsri_eval.store.askings import Rule
from hsri_eval.store.folder import RunFolder

VIDEO_FRAMES_A_SECOND = 1


@dataclass(frozen=True)
class DryRun:
    """Input tokens are rough. The output tokens, and so the cost, take every reply to run to the limit."""

    setting: str
    items: int
    requests: int
    frames: int
    input_tokens: int
    output_tokens: int
    cost: float | None
    unreadable: int
    prompt: str = ""
    """That of the first item, whole."""


def estimate(plan: Plan, model: Model, out: Path | None, setting: str) -> DryRun:
    saved: Mapping[str, Reply] = {}
    if out and (folder := RunFolder(out)).exists():
        plan = as_begun(plan, model, folder)
        is_raised = "max_new_tokens" in check_same_run(folder, plan, model, make_record(plan, model))
        saved = {name: r for name, r in folder.replies().items() if not (is_raised and r.finish == "length")}
    waiting = [item for item in plan.items if Rule().settle(item.id, saved, {}).due is not None]
    # One model serves all of a sweep's views, and what a frame costs depends on this plan's.
    model, views = copy.copy(model), Views(plan)
    model.settings = plan.settings
    seeing = model.reads_prompts and plan.settings.sees_footage
    if seeing:
        views.announce_downloads((items[0], plan.settings) for items in by_unit(waiting).values())
    requests = frames = tokens = unreadable = 0
    for items in by_unit(waiting).values():
        try:
            count = _frames(plan, views, items[0]) if items[0].clip and seeing else 0
        except FrameError:
            unreadable += len(items)
            continue
        asked = [Request(item.id, plan.prompts[item.id], item.options) for item in items]
        requests += sum(map(model.count_requests, asked))
        frames += count * len(items)
        tokens += sum(model.count_tokens(request, count) for request in asked)
    output = 0 if plan.settings.method == "likelihood" else requests * plan.settings.new_tokens
    return DryRun(
        setting, len(plan.items), requests, frames, tokens, output, plan.settings.cost(tokens, output), unreadable
    )


def _frames(plan: Plan, views: Views, item: Item) -> int:
    if (found := views.window(item)) is None:
        return 0
    source, window = found
    seconds = window.end - window.start
    if plan.settings.video:
        return min(VIDEO_FRAMES, max(1, math.ceil(seconds * VIDEO_FRAMES_A_SECOND)))
    times = views.times(item, plan.settings)
    if isinstance(source, FrameFolder):
        return len(source.files(times))
    return min(len(times), math.floor(seconds * source.fps) + 1)
