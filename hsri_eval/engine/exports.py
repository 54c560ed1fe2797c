"""Keep a file that a command writes for its user off anything that could not be made again."""

from collections.abc import Sequence
from pathlib import Path

from hsri_eval.engine.folder import OUR_NAMES, RunFolder
from hsri_eval.engine.run import Run
from hsri_eval.errors import InputError
from hsri_eval.files import PathLike
from hsri_eval.files.rows import read_rows


def inputs_of(runs: Sequence[Run]) -> list[str]:
    return [path for run in runs for path in (*run.settings.data, run.settings.model.partition(":")[2])]


def check_export(out: Path, *inputs: PathLike) -> None:
    target = out.resolve()
    if any(target == Path(path).resolve() for path in inputs):
        raise InputError(f"{out} is also an input, and writing there would destroy it. Name another file.")
    for part in (target, *target.parents):
        if part.name in (*OUR_NAMES, "run.json") and RunFolder(part.parent).exists():
            raise InputError(f"{out} belongs to the run in {part.parent}. Name another file.")
    if target.is_file() and _is_review_sheet(target):
        raise InputError(f"{out} is a review sheet, and may hold someone's work. Name another file.")


def _is_review_sheet(path: Path) -> bool:
    try:
        return next(read_rows(path, ["chose", "drawn", "check"]), None) is not None
    except InputError:
        return False
