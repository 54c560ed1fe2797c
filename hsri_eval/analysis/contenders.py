"""Which runs may be called the best: those that scored the items which their rivals scored."""

from collections import Counter
from collections.abc import Collection, Sequence

from hsri_eval.analysis.conditions import key
from hsri_eval.scoring.run import Run
from hsri_eval.scoring.sections import OVERALL

_MOST_LOST = 0.01
_POOL = ("data", "subset", "annotators", "exclude", "only", "split", "test_share")
"""What decides the items that a random sample is drawn from."""


def tasks_scored(run: Run) -> int:
    return sum(section.n > 0 for section in run.scores.tasks.values())


def ranked_runs(runs: Sequence[Run], task: str = OVERALL) -> list[Run]:
    """A control, an incomplete run, or a run that lacks tasks or items could top a column without being the best.

    In one task's column, only that task's items count.
    """
    runs = [run for run in runs if not run.settings.control]
    tasks = {task}
    if task == OVERALL:
        runs_with_scores = [run for run in runs if run.complete and run.score is not None]
        tasks = {name for run in runs_with_scores for name, section in run.scores.tasks.items() if section.n}
        whole = [run for run in runs_with_scores if tasks_scored(run) == len(tasks)]
    else:
        whole = [run for run in runs if _scored(run, tasks) and _is_complete_in(run, task)]
    # A rival that is incomplete has no rank itself, but still shows which items the others left out.
    rivals = [run for run in runs if run.items.ids_by_task.keys() >= tasks]
    return [
        run
        for run in whole
        if not _lacks_items(run, rivals, tasks) and not any(_lost_items_beside(run, rival, tasks) for rival in rivals)
    ]


def _scored(run: Run, tasks: Collection[str]) -> int:
    return sum(section.n for task, section in run.scores.tasks.items() if task in tasks)


def _is_complete_in(run: Run, task: str) -> bool:
    return run.complete or all(run.settled(outcome) for outcome in run.outcomes if outcome.item.task == task)


def _lacks_items(run: Run, rivals: Sequence[Run], tasks: Collection[str]) -> bool:
    """Whether a rival was asked items that this run was not. A trial of under half its size is no such rival."""
    least = _scored(run, tasks) / 2
    with_other_items = {
        (id(rival.items), rival.settings.seed): rival
        for rival in rivals
        if rival.items is not run.items and _scored(rival, tasks) >= least
    }
    return not all(
        _has_the_items_of(run, rival, task) or _is_another_draw(run, rival, task)
        for rival in with_other_items.values()
        for task in tasks
    )


def _has_the_items_of(run: Run, rival: Run, task: str) -> bool:
    """In other files, the same id can name another question or have another right answer."""
    files = run.identity.causes["data"]
    if files is not None and files == rival.identity.causes["data"]:
        return run.items.ids_by_task[task] >= rival.items.ids_by_task[task]
    return run.items.contents_by_task[task] >= rival.items.contents_by_task[task]


def _is_another_draw(run: Run, rival: Run, task: str) -> bool:
    """Whether only chance gave the run other items: it drew as many from the same data, with another seed."""
    own, theirs = run.settings, rival.settings
    own_causes, their_causes = run.identity.causes, rival.identity.causes
    if own.seed == theirs.seed or own_causes["data"] != their_causes["data"]:
        return False
    has_the_same_pool = key(own_causes, _POOL) == key(their_causes, _POOL)
    if own.limit and not run.people:
        return has_the_same_pool and theirs.limit is not None and own.limit >= theirs.limit
    if own.sample and not run.people:
        return has_the_same_pool and theirs.sample is not None and own.sample >= theirs.sample
    return (has_the_same_pool or not own.only) and run.items.group_sizes[task] >= rival.items.group_sizes[task]


def _lost_items_beside(run: Run, rival: Run, tasks: Collection[str]) -> bool:
    """Whether the run was closed without enough of the rival's scored items to move a task's score by a point."""
    if not run.scores.closed_without_failed:
        return False
    failed = {outcome.item.id for outcome in run.outcomes if not outcome.scored}
    lost = Counter(outcome.item.task for outcome in rival.outcomes if outcome.scored and outcome.item.id in failed)
    return any(lost[task] > _MOST_LOST * len(run.items.ids_by_task[task]) for task in tasks)
