"""What a model should know of its work before it loads."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice, product

from frame_sampling import FrameError
from hsri_eval.engine.plan import Plan
from hsri_eval.engine.resolve import sampler_for
from hsri_eval.engine.views import Shown, Views
from hsri_eval.models.base import Backend, Workload
from hsri_eval.models.chat_template import Layout
from hsri_eval.records import Item, View, grouped

RECORDINGS_FOR_PICTURES = 4
Footage = Sequence[tuple[Plan, Views, Sequence[Item]]]
"""Each plan that has work left, with its views and those of its waiting items that show footage."""


def workload_of(plans: Sequence[Plan]) -> Workload:
    return Workload(
        pictures=max(_most_pictures(plan, _most_frames(plan)) for plan in plans),
        own_pictures=max(map(_own_pictures, plans)),
        video=any(plan.settings.video for plan in plans),
        counts_vary=any(plan.settings.sampler == "rate" for plan in plans),
        layouts=frozenset(layout for plan in plans for layout in layouts_of(plan)),
        variants=dict(plan.variant for plan in plans if plan.variant),
    )


def layouts_of(plan: Plan) -> set[Layout]:
    settings = plan.settings
    frames, video, reask = _with_lead_in(plan, _most_frames(plan)), settings.video, bool(settings.reask)
    has_text_among_frames = settings.interleave or bool(settings.lead_in)
    layouts = set()
    for shape, own in product(plan.shapes, {len(item.pictures) for item in plan.items}):
        if shape.has_clip and (frames or video):
            labels = own > 0 or ((shape.has_labels or has_text_among_frames) and not video)
            layouts.add(Layout(min(2, frames + own), video, shape.has_opening, labels, shape.has_system, reask))
        else:
            layouts.add(Layout(min(2, own), False, shape.has_opening and own > 0, own > 0, shape.has_system, reask))
    return layouts


def count_pictures(work: Footage, model: Backend) -> int:
    """No request has more pictures than this. For a rate, it follows from the length of each clip."""
    most = 0
    for plan, views, items in work:
        frames = _most_frames(plan)
        if plan.settings.sampler == "rate":
            clips = {item.unit: item for item in items if item.clip}.values()
            frames = max((_frames_at_rate(plan, views, item, model) for item in clips), default=0)
        most = max(most, _most_pictures(plan, frames))
    return most


def largest_views(work: Footage) -> Iterator[View]:
    """The longest clip with footage in each recording. Decoding is slow, so runs with pictures try only a few."""
    for plan, views, items in work:
        if not plan.settings.sees_footage:
            continue
        recordings = [*grouped((item for item in items if item.clip), lambda item: item.footage).values()]
        if plan.settings.sampler == "rate":
            recordings.sort(key=lambda recording: _seconds_shown(views, max(recording, key=_seconds)), reverse=True)
        found = filter(None, (_longest_view(plan, views, recording) for recording in recordings))
        yield from found if plan.settings.video else islice(found, RECORDINGS_FOR_PICTURES)


def _longest_view(plan: Plan, views: Views, recording: Sequence[Item]) -> View | None:
    for item in sorted(recording, key=_seconds, reverse=True):
        [shown] = views.show(item, [plan.settings])
        if not isinstance(shown, Shown):
            return None  # It is reported when the item's turn comes.
        if shown.view:
            return shown.view
    return None


def _frames_at_rate(plan: Plan, views: Views, item: Item, model: Backend) -> int:
    with suppress(FrameError):  # It is reported when the item's turn comes.
        if found := views.window(item):
            (source, window), sampler = found, sampler_for(plan.settings)
            count = min(sampler.max_frames, sampler.count_at_rate(window.start, window.end))
            if budget := plan.settings.clip_tokens:
                fitted = model.fit_frames(count, source.frame_size, budget, may_thin=True)
                return fitted.count if fitted else 0
            return count
    return 0


def _most_frames(plan: Plan) -> int:
    """The most frames that any window could have."""
    view = plan.settings
    return sampler_for(view).max_frames if view.sampler == "rate" else view.frames or 0


def _most_pictures(plan: Plan, frames: int) -> int:
    return _with_lead_in(plan, frames) + _own_pictures(plan)


def _with_lead_in(plan: Plan, frames: int) -> int:
    """A lead-in has at most as many frames as its window."""
    return 2 * frames if plan.settings.lead_in else frames


def _own_pictures(plan: Plan) -> int:
    return max((len(item.pictures) for item in plan.items), default=0)


def _seconds(item: Item) -> float:
    assert item.clip is not None
    return math.inf if item.clip.end is None else item.clip.end - item.clip.start


def _seconds_shown(views: Views, item: Item) -> float:
    with suppress(FrameError):
        if found := views.window(item):
            _, window = found
            return window.end - window.start
    return 0.0
