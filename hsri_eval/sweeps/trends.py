"""Which way the score moves along a numeric setting: one verdict for each series and task, from the steps alone."""

from dataclasses import dataclass

from hsri_eval.records import grouped
from hsri_eval.sweeps.axes import FRAMES, Axis
from hsri_eval.sweeps.curves import Curves
from hsri_eval.sweeps.points import ALL_ITEMS, Point, Step
from hsri_eval.sweeps.verdicts import SweepWarnings, difference_of, falls, is_in_doubt, rises, usable_steps


@dataclass(frozen=True)
class Trend:
    """`points` are those that have a place on the axis. `steps` are the tests between those that can be trusted."""

    axis: Axis
    series: str
    task: str
    points: list[Point]
    steps: list[Step]

    @property
    def rises(self) -> list[Step]:
        """The steepest first, as in `falls`."""
        return sorted((step for step in self.steps if rises(step.contrast)), key=lambda s: -difference_of(s.contrast))

    @property
    def falls(self) -> list[Step]:
        return sorted((step for step in self.steps if falls(step.contrast)), key=lambda s: difference_of(s.contrast))

    @property
    def beyond_enough(self) -> list[Step]:
        """The steps onward from the lowest stop that a rise reaches, and from which there is no further rise."""
        for stop in sorted({step.higher for step in self.rises}, key=lambda stop: stop.order):
            onward = [step for step in self.steps if step.lower == stop]
            if not any(rises(step.contrast) for step in onward):
                return onward
        return []

    @property
    def trades_sharpness(self) -> bool:
        """Whether a budget of tokens really made the frames smaller at the larger counts."""
        return self.axis == FRAMES and any(point.shrunk for point in self.points)

    @property
    def answer(self) -> str:
        if not self.steps:
            is_one_point = len(self.points) > 1 and all(point.same_as for point in self.points[1:])
            return "The setting changes no request" if is_one_point else "Could not be measured"
        if self.rises and self.falls:
            return "The score rises and falls"
        if self.trades_sharpness:
            if self.rises:
                return "More frames do better than sharper ones"
            return "Sharper frames do better than more" if self.falls else "No evidence that either does better"
        if self.rises or self.falls:
            return f"{self.axis.more.capitalize()} {'help' if self.rises else 'hurt'}"
        return f"No evidence that {self.axis.more} help"

    @property
    def could_be_overturned(self) -> bool:
        return is_in_doubt(1, self.steps) or is_in_doubt(-1, self.steps)


def has_verdicts(curves: Curves) -> bool:
    """Whether to ask if frames help at all. That needs the transcript alone, unless nothing else can be asked."""
    has_reference = any(point.frames == 0 and not point.control for point in curves.points)
    return curves.is_of_footage and curves.has_several_stops and (has_reference or not _in_line(curves))


def has_trends(curves: Curves) -> bool:
    """A verdict on plain counts of frames already tells their steps."""
    is_told = has_verdicts(curves) and curves.axis == FRAMES and not any(point.shrunk for point in curves.points)
    return not curves.is_of_footage or (_in_line(curves) and not is_told)


def _in_line(curves: Curves) -> bool:
    """Whether two stops or more have footage and an order."""
    return len({point.stop for point in curves.points if point.stop.place and not point.control}) > 1


def trends(curves: Curves) -> list[Trend]:
    warnings = SweepWarnings(curves.runs)
    whole = (point for point in curves.points if point.part == ALL_ITEMS and not point.control)
    in_line = (point for point in whole if curves.axis.is_in_line(point.stop))
    return [
        Trend(curves.axis, series, task, points, usable_steps(points, curves, warnings))
        for (series, task), points in grouped(in_line, lambda point: (point.model, point.task)).items()
    ]
