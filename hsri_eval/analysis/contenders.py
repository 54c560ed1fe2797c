"""Which runs may be called the best: those that scored the items which their rivals scored."""

from collections import Counter
from collections.abc import Sequence

from hsri_eval.analysis.conditions import conditions, differing, key, unshown_differences
from hsri_eval.scoring.run import Run

_MOST_LOST = 0.01


def tasks_scored(run: Run) -> int:
    return sum(section.n > 0 for section in run.scores.tasks.values())


def ranked_runs(runs: Sequence[Run]) -> list[Run]:
    """A control, an incomplete run, or a run that lacks tasks or items could top a table without being the best."""
    whole = [run for run in runs if run.complete and not run.settings.control and run.score is not None]
    every_task = {task for run in whole for task, section in run.scores.tasks.items() if section.n}
    whole = [run for run in whole if tasks_scored(run) == len(every_task)]
    # A rival that is incomplete has no rank itself, but still shows which items the others left out.
    rivals = [run for run in runs if not run.settings.control and run.tasks.keys() >= every_task]
    return [
        run
        for run in whole
        if not _lacks_items(run, rivals, whole) and not any(_lost_items_beside(run, rival) for rival in rivals)
    ]


def at_each_seed(run: Run, runs: Sequence[Run]) -> list[Run]:
    """The runs that differ from this one in their seed, or in nothing."""
    names = differing(runs, ["seed"])
    settings = key(conditions(run), names)
    return [
        other for other in runs if key(conditions(other), names) == settings and not unshown_differences(run, other)
    ]


def _lacks_items(run: Run, rivals: Sequence[Run], whole: Sequence[Run]) -> bool:
    """Whether a rival was asked items that this run's model was not, at any seed. A small trial is no such rival."""
    sizeable = [rival for rival in rivals if len(run.items) <= 2 * len(rival.items)]
    uncovered = [rival for rival in sizeable if not _covers(run, rival)]
    seeds = at_each_seed(run, whole) if uncovered else []
    return not all(any(_covers(other, rival) for other in seeds) for rival in uncovered)


def _covers(run: Run, rival: Run) -> bool:
    """Whether the run has every item that the rival has, in the run's own tasks.

    A benchmark can draw other items from each recording at another seed. Unless the user limited the run to a sample,
    that is the same benchmark.
    """
    if run.items is rival.items:
        return True
    own, theirs, settings = run.items, rival.items, run.settings
    if settings.seed == rival.settings.seed or settings.limit or settings.sample or run.people:
        return all(ids >= theirs.ids_by_task.get(task, set()) for task, ids in own.ids_by_task.items())
    return all(counts >= theirs.group_sizes.get(task, Counter()) for task, counts in own.group_sizes.items())


def _lost_items_beside(run: Run, rival: Run) -> bool:
    """Whether the run was closed without enough of the rival's scored items to move a task's score by a point."""
    if not run.scores.closed_without_failed:
        return False
    failed = {outcome.item.id for outcome in run.outcomes if not outcome.scored}
    lost = Counter(outcome.item.task for outcome in rival.outcomes if outcome.scored and outcome.item.id in failed)
    asked = Counter(outcome.item.task for outcome in run.outcomes)
    return any(count > _MOST_LOST * asked[task] for task, count in lost.items())
