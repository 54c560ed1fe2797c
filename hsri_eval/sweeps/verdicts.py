"""Where frames help and where they hurt: one verdict for each series and task of a sweep."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from hsri_eval.analysis.differences import Contrast
from hsri_eval.analysis.score_warnings import score_warnings
from hsri_eval.records import Note, grouped
from hsri_eval.scoring.run import Run
from hsri_eval.sweeps.axes import RATE, Axis
from hsri_eval.sweeps.curves import Curves
from hsri_eval.sweeps.points import ALL_ITEMS, Point, Step

OTHER_RECORDING = "other-recording"


class SweepWarnings:
    """What undermines each point of a sweep."""

    def __init__(self, runs: Sequence[Run]) -> None:
        self._by_folder = {run.path: score_warnings(run) for run in runs}

    def _of(self, folders: Sequence[Path], task: str) -> list[Note]:
        return list(dict.fromkeys(note for folder in folders for note in self._by_folder[folder].get(task, [])))

    def of_score(self, point: Point) -> list[Note]:
        return self._of(point.folders, point.task)

    def of_reference(self, point: Point) -> list[Note]:
        warnings = self._of(point.against_folders, point.task)
        where = f"at {point.against}" if point.control else "with no frames"
        return [replace(warning, text=f"{warning.text} {where}") for warning in warnings]

    def of_difference(self, point: Point) -> list[Note]:
        return [*self.of_score(point), *self.of_reference(point)]

    def obstacle(self, point: Point) -> str | None:
        """Why the point's difference cannot be interpreted, or None if it can."""
        if not point.against:
            return f"there is no run {'' if point.control else 'of the transcript alone '}to compare with"
        for warning in self.of_difference(point):
            if warning.is_fatal:
                return warning.text
        if not point.contrast:
            return "no item was scored in both runs"
        if point.contrast.difference.value is None:
            return point.contrast.difference.note
        return "there are too few clusters of items for a test" if point.contrast.p is None else None


def difference_of(contrast: Contrast | None) -> float:
    return (contrast.difference.value or 0.0) if contrast else 0.0


def interval_of(contrast: Contrast | None) -> tuple[float, float]:
    """The difference's 95% interval, or the widest possible if it has none."""
    return (contrast.difference.ci95 if contrast else None) or (-1.0, 1.0)


def rises(contrast: Contrast | None) -> bool:
    return contrast is not None and contrast.sign > 0


def falls(contrast: Contrast | None) -> bool:
    return contrast is not None and contrast.sign < 0


def is_in_doubt(sign: int, tests: Sequence[Point] | Sequence[Step]) -> bool:
    """Whether some test could have this sign and none is sure to, depending on the replies that chose no option."""
    signs = [test.contrast.possible_signs for test in tests if test.contrast]
    return any(sign in possible for possible in signs) and {sign} not in signs


@dataclass(frozen=True)
class Verdict:
    """Whether frames help one series on one task, judged from the `measured` points and the `steps` between them.

    `obstacles` has the other points, by the reason that they were set aside. `other_recording` is the control with
    another recording's frames, where that could be measured.
    """

    axis: Axis
    series: str
    task: str
    points: list[Point]
    measured: list[Point]
    obstacles: dict[str, list[Point]]
    steps: list[Step]
    other_recording: Point | None

    @property
    def helps(self) -> list[Point]:
        return [point for point in self.measured if rises(point.contrast)]

    @property
    def hurts(self) -> list[Point]:
        return [point for point in self.measured if falls(point.contrast)]

    @property
    def beyond_enough(self) -> list[Step]:
        """The steps to larger counts, from the smallest count that helps and that no larger count beats."""
        for point in self.helps:
            onward = [step for step in self.steps if step.lower == point.stop]
            if not any(rises(step.contrast) for step in onward):
                return onward
        return []

    @property
    def falls(self) -> list[Step]:
        """The steps on which more frames score significantly lower, the steepest first."""
        return sorted(
            (step for step in self.steps if falls(step.contrast)), key=lambda step: difference_of(step.contrast)
        )

    @property
    def rise(self) -> Step | None:
        """The steepest significant rise between two counts. None if any count beats the transcript alone."""
        up = [] if self.helps else [step for step in self.steps if rises(step.contrast)]
        return max(up, key=lambda step: difference_of(step.contrast), default=None)

    @property
    def more_frames_may_add(self) -> bool:
        """Whether a step in `beyond_enough` could be a gain, depending on the replies that chose no option."""
        return any(1 in step.contrast.possible_signs for step in self.beyond_enough)

    @property
    def has_marks(self) -> bool:
        """Whether the answer, or any step that is reported with it, could be overturned."""
        reported = [*self.falls, *filter(None, [self.rise])]
        has_marked_step = any(step.contrast.could_be_overturned for step in reported)
        return self.could_be_overturned or self.more_frames_may_add or has_marked_step

    @property
    def controlled(self) -> Point | None:
        """The point that shows a gain at the frame count where the other-recording control ran, if there is one."""
        control = self.other_recording
        return next((point for point in self.helps if control and point.folders == control.against_folders), None)

    @property
    def control_keeps_the_gain(self) -> bool:
        """Whether the gain survives with another recording's frames.

        It is not enough that the control is not significantly lower: its interval must rule out losing the whole gain.
        """
        if not self.other_recording or not self.controlled or falls(self.other_recording.contrast):
            return False
        return interval_of(self.other_recording.contrast)[0] > -difference_of(self.controlled.contrast)

    @property
    def answer(self) -> str:
        amounts = "rates" if self.axis == RATE else "counts"
        if not self.measured:
            return "Could not be measured"
        if not self.helps:
            if self.hurts:
                return "Frames hurt"
            return "More frames do worse than fewer" if self.falls else "No evidence that frames help"
        if self.hurts:
            return f"Frames help at some {amounts} and hurt at others"
        if self.control_keeps_the_gain:
            return "The gain does not come from these pictures"
        if self.controlled and self.other_recording and not falls(self.other_recording.contrast):
            return "The gain may not come from these pictures"
        if {step.lower for step in self.falls} & {point.stop for point in self.helps}:
            return "A few frames help, and more do worse"
        return f"Frames help at some {amounts}, and the score falls between others" if self.falls else "Frames help"

    @property
    def could_be_overturned(self) -> bool:
        """Whether the replies that are undecided or have no answer could change the answer."""
        if not self.measured:
            return False
        control = self.other_recording.contrast if self.other_recording and self.controlled else None
        return (
            is_in_doubt(1, self.measured)
            or is_in_doubt(-1, self.measured)
            or (not self.hurts and is_in_doubt(-1, self.steps))
            or (control is not None and control.could_be_overturned)
        )


def verdicts(curves: Curves) -> list[Verdict]:
    warnings = SweepWarnings(curves.runs)
    whole = (point for point in curves.points if point.part == ALL_ITEMS)
    groups = grouped(whole, lambda point: (point.model, point.task))
    return [_verdict(series, task, points, curves, warnings) for (series, task), points in groups.items()]


def usable_steps(points: Sequence[Point], curves: Curves, warnings: SweepWarnings) -> list[Step]:
    """The steps between one series' points on one task that have a test, and whose two scores measure the model."""
    plain = [point for point in points if not point.control]
    sound = {point.stop for point in plain if not any(warning.is_fatal for warning in warnings.of_score(point))}
    return [
        step
        for step in curves.steps[points[0].model]
        if step.contrast.task == points[0].task and step.contrast.p is not None and {step.lower, step.higher} <= sound
    ]


def _verdict(series: str, task: str, points: Sequence[Point], curves: Curves, warnings: SweepWarnings) -> Verdict:
    measured: list[Point] = []
    obstacles: dict[str, list[Point]] = {}
    for point in points:
        if point.frames != 0 and not point.control and not point.same_as:
            obstacle = warnings.obstacle(point)
            if obstacle:
                obstacles.setdefault(obstacle, []).append(point)
            else:
                measured.append(point)
    if not measured and not obstacles:
        obstacles["no run with frames has begun"] = []
    # Two counts can be compared with each other even where neither can be with the transcript alone.
    steps = usable_steps(points, curves, warnings)
    other_recording = next(
        (point for point in points if point.control == OTHER_RECORDING and not warnings.obstacle(point)), None
    )
    return Verdict(curves.axis, series, task, list(points), measured, obstacles, steps, other_recording)
