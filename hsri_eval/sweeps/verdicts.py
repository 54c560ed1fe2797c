"""Whether frames help: one answer for each series and task of a sweep."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from hsri_eval.analysis.compare import is_significant
from hsri_eval.analysis.doubts import Doubt, doubts
from hsri_eval.records import grouped
from hsri_eval.sweeps.curves import ALL_ITEMS, Point, Sweep

Answer = Literal["Frames help", "No evidence that frames help", "Could not be measured"]


@dataclass(frozen=True)
class Verdict:
    """It rests on one `point`, or else `obstacles` say why it could rest on none. Those are the points set aside."""

    series: str
    task: str
    answer: Answer
    point: Point | None
    obstacles: dict[str, list[Point]]


class Doubts:
    """What undermines each point of a sweep."""

    def __init__(self, sweep: Sweep) -> None:
        self._by_folder = {run.path: doubts(run) for run in sweep.runs}

    def own(self, point: Point) -> list[Doubt]:
        return self._by_folder[point.folder].get(point.task, []) if point.folder else []

    def of_reference(self, point: Point) -> list[Doubt]:
        found = self._by_folder[point.against_folder].get(point.task, []) if point.against_folder else []
        where = f"at {point.against}" if point.control else "with no frames"
        return [Doubt(f"{doubt.text} {where}", doubt.fatal) for doubt in found]

    def of_difference(self, point: Point) -> list[Doubt]:
        return [*self.own(point), *self.of_reference(point)]


def varies_frames(sweep: Sweep) -> bool:
    return len({point.setting for point in sweep.points if not point.control}) > 1


def verdicts(sweep: Sweep) -> list[Verdict]:
    found = Doubts(sweep)
    whole = (point for point in sweep.points if point.part == ALL_ITEMS and not point.control)
    groups = grouped(whole, lambda point: (point.model, point.task))
    return [_verdict(series, task, points, found) for (series, task), points in groups.items()]


def _obstacle(point: Point, found: Doubts) -> str | None:
    if not point.against:
        return "there is no run of the transcript alone to compare with"
    if fatal := [doubt.text for doubt in found.of_difference(point) if doubt.fatal]:
        return fatal[0]
    if not point.contrast:
        return "no item was scored both with frames and without"
    return "there are too few clusters of items for a test" if point.contrast.p is None else None


def _verdict(series: str, task: str, points: Sequence[Point], found: Doubts) -> Verdict:
    usable: list[Point] = []
    obstacles: dict[str, list[Point]] = {}
    for point in points:
        if point.frames != 0:
            obstacle = _obstacle(point, found)
            (obstacles.setdefault(obstacle, []) if obstacle else usable).append(point)
    if not usable:
        return Verdict(series, task, "Could not be measured", None, obstacles or {"no run with frames has begun": []})

    def difference(point: Point) -> float:
        return (point.contrast.difference.value or 0.0) if point.contrast else 0.0

    significant = [point for point in usable if is_significant(point.contrast)]
    if helped := [point for point in significant if difference(point) > 0]:
        return Verdict(series, task, "Frames help", max(helped, key=difference), obstacles)
    telling = min(significant, key=difference) if significant else max(usable, key=difference)
    return Verdict(series, task, "No evidence that frames help", telling, obstacles)
