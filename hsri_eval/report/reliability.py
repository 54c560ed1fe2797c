"""The reliability diagram: how often a model is right, against how sure it was."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean

from hsri_eval.files.write import slug
from hsri_eval.metrics.probabilities import BINS, bin_of, confidences
from hsri_eval.report.captions import run_names
from hsri_eval.report.drawing import Dot, Drawing, Label, Line, Panel, Shape, x_axis, y_axis
from hsri_eval.report.table import percent
from hsri_eval.scoring.run import Run

FEW = 10
_TICKS = {step / 4: str(25 * step) for step in range(5)}


def reliability_chart(runs: Sequence[Run]) -> Drawing | None:
    names = zip(runs, run_names(runs), strict=True)
    own = {run: name for run, name in names if run.benchmark.scores_keys and run.scores.overall.n}
    if not own:
        return None
    shapes = [*y_axis(_TICKS), *x_axis(_TICKS), Label((0.5, 0), "confidence", nudge=(0, 29))]
    shapes.append(Line((0, 0), (1, 1), "level"))
    for series, run in enumerate(own):
        shapes += _curve(run, series)
    notes = [
        f"The share of choices that are right, in {BINS} equal bins of confidence, over all tasks. A point under the "
        f"diagonal is overconfident. A hollow circle rests on fewer than {FEW} choices."
    ]
    benchmark = runs[0].settings.benchmark
    name, title = f"{slug(benchmark)}-reliability", f"{benchmark}: accuracy against confidence, in percent"
    return Drawing(name, title, "grid", [Panel(shapes)], list(own.values()), level="well calibrated", notes=notes)


def _curve(run: Run, series: int) -> list[Shape]:
    bins = defaultdict(list)
    for outcome in run.outcomes:
        choices = confidences(outcome) if outcome.scored else []
        for confidence, is_right in choices:
            bins[bin_of(confidence)].append((confidence, is_right, 1 / len(choices)))
    shapes: list[Shape] = []
    before = None
    for _, members in sorted(bins.items()):
        sure, right, weights = zip(*members, strict=True)
        spot = (fmean(sure, weights), fmean(right, weights))
        if before:
            shapes.append(Line(before, spot, "line", series))
        tip = f"{percent(spot[0])} sure and {percent(spot[1])} right, in {len(members):,} choices"
        shapes.append(Dot(spot, series, tip, hollow=len(members) < FEW))
        before = spot
    return shapes
