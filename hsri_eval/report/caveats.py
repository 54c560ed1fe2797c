"""What a reader could wrongly take a score to include. Every table and chart of scores says it."""

from collections.abc import Iterable, Sequence

from hsri_eval.metrics.correction import CORRECTED_ACCURACY
from hsri_eval.records import NO_OPTION, Metric
from hsri_eval.scorers.choice.rounds import CIRCULAR_ACCURACY
from hsri_eval.scorers.choice.scoring import ACCURACY
from hsri_eval.scorers.written import JUDGED_ACCURACY
from hsri_eval.scoring.run import Run

UNCORRECTED = "Written answers count here as the judge scored them, uncorrected for its errors."
FIRST_ORDER = "Accuracy counts only the first order of the options, and circular accuracy counts every rotation."
EVERY_ROTATION = "A share of replies that are undecided or have no answer covers every rotation."


def caveats(runs: Sequence[Run], metrics: Iterable[Metric] | None = None) -> list[str]:
    """The notes for figures of these metrics. By default they are for the runs' headlines."""
    parts = [part for run in runs for part in run.scores.tasks.values()]
    measured = {name for part in parts for name in part.metrics}
    shown = {part.headline for part in parts}
    if metrics is not None:
        shown = {name for metric in metrics for name in (shown if metric.by_task else [metric.name])}
    holds = {
        UNCORRECTED: CORRECTED_ACCURACY.name in measured and JUDGED_ACCURACY.name in shown,
        FIRST_ORDER: CIRCULAR_ACCURACY.name in measured and ACCURACY.name in shown,
    }
    return [note for note, is_true in holds.items() if is_true]


def caveats_with_shares(runs: Sequence[Run]) -> list[str]:
    """The notes for headlines that stand beside a whole run's share of undecided replies."""
    rotated = [run.scores.overall for run in runs if run.settings.circular]
    has_share = any(overall.share_of_replies(*NO_OPTION) for overall in rotated)
    return [*caveats(runs), *([EVERY_ROTATION] if has_share else [])]
