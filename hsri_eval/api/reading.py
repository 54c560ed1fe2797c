"""Look into runs and sweeps, each given as an open object or as the path of its folder."""

from collections.abc import Sequence
from typing import Any, cast, overload

from hsri_eval.analysis import audit as auditing
from hsri_eval.analysis import review
from hsri_eval.analysis.compare import Comparison, compare_pairs, match_cells
from hsri_eval.analysis.status import Status, run_status, statuses
from hsri_eval.files import PathLike
from hsri_eval.process.progress import log
from hsri_eval.scoring.run import Run, load_run
from hsri_eval.settings.flat import listed
from hsri_eval.sweeps.curves import Sweep, load_runs
from hsri_eval.sweeps.folder import is_sweep, started_folders

Source = Run | Sweep | PathLike


def folder_of(source: Source) -> PathLike:
    return source.path if isinstance(source, Run | Sweep) else source


def runs_in(source: Source) -> list[Run]:
    """An open run or sweep keeps the extractor and the review that it was opened with."""
    if isinstance(source, Run):
        return [_one_run(source)]
    return source.runs if isinstance(source, Sweep) else load_runs([source])


def _one_run(source: Source) -> Run:
    """A run whose folder has grown is read again. `load_run` refuses a sweep, and says to name one of its runs."""
    if not isinstance(source, Run):
        return load_run(folder_of(source))
    if source.outdated():
        return load_run(source.path, source.answers.path.name, reviewed=bool(source.as_extracted))
    return source


def audit(
    run: Source | Sequence[Source],
    *,
    tasks: Sequence[str] = (),
    statuses: Sequence[str] = (),
    reasons: Sequence[str] = (),
    against: str | None = None,
) -> auditing.Audit | list[auditing.Audit]:
    """As `hsri-eval audit` does. A sweep or a list of runs gives a list, with an audit of each run.

    `against` names a second extractor, and is by default the previous one.
    """
    filters: dict[str, Any] = {"tasks": tasks, "statuses": statuses, "reasons": reasons, "against": against}
    if isinstance(run, list | tuple) or is_sweep(folder_of(cast(Source, run))):
        return [auditing.audit(one, **filters) for source in listed(run) for one in runs_in(source)]
    return auditing.audit(_one_run(cast(Source, run)), **filters)


def export_review(
    run: Source,
    out: PathLike,
    *,
    sample: int | None = None,
    doubtful: bool = False,
    seed: int = 0,
    choices: bool = False,
) -> int:
    """Write a sheet for a reviewer, as `hsri-eval review --out` does. Returns the number of replies on it."""
    return review.export_review(_one_run(run), out, sample=sample, doubtful=doubtful, seed=seed, choices=choices)


def import_review(run: Source, sheet: PathLike, *, reviewer: str | None = None) -> int:
    """Save a filled sheet's verdicts in the run folder, as `hsri-eval review --read` does. Returns their number."""
    return review.import_review(_one_run(run), sheet, reviewer=reviewer)


def compare(runs: Source | Sequence[Source]) -> list[Comparison]:
    """Compare each later run with the first, or sweeps cell by cell. The p-values are corrected for every row."""
    sources = listed(runs)
    return compare_pairs(pairs_to_compare(sources, [runs_in(source) for source in sources]))


def pairs_to_compare(sources: Sequence[Source], groups: Sequence[Sequence[Run]]) -> list[tuple[Run, Run]]:
    """Each pair is a reference and a run. `groups` holds the runs of each source."""
    runs = [run for group in groups for run in group]
    if len(sources) < 2 or not all(is_sweep(folder_of(source)) for source in sources):
        return [(runs[0], run) for run in runs[1:]]
    pairs = match_cells(groups)
    for run in runs:
        if not any(run in pair for pair in pairs):
            log.warning("%s matches no cell of the other sweep, and is left out.", run.path)
    return pairs


@overload
def status(run: Run) -> Status: ...
@overload
def status(run: Sweep | PathLike) -> Status | list[Status]: ...
def status(run: Source) -> Status | list[Status]:
    """How far each shard has got. For a sweep, this is a list with an entry for each run that has started."""
    if isinstance(run, Run):
        return run_status(_one_run(run))
    path = folder_of(run)
    return statuses(started_folders(path)) if is_sweep(path) else statuses([path])[0]
