"""Compare sweeps cell by cell."""

from collections.abc import Sequence

from hsri_eval.analysis.conditions import conditions, differing, key
from hsri_eval.errors import InputError
from hsri_eval.scoring.run import Run


def match_cells(sweeps: Sequence[Sequence[Run]]) -> list[tuple[Run, Run]]:
    """Each later sweep's cells with the first's.

    Two cells match if they agree in all that varies within either sweep. What is the same throughout each sweep is
    what the sweeps are compared on.
    """
    first, *later = sweeps
    pairs = []
    for runs in later:
        names = list(dict.fromkeys([*differing(first), *differing(runs)]))
        for run in runs:
            own = key(conditions(run), names)
            pairs += [(reference, run) for reference in first if key(conditions(reference), names) == own]
        if not any(run in runs for _, run in pairs):
            raise InputError(
                f"The sweeps have no cell in common: none agree in {', '.join(names) or 'their settings'}. "
                "Name the runs' own folders to compare those."
            )
    return pairs
