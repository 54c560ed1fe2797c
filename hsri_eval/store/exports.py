"""Keep a file that a command writes for its user off anything that hsri-eval did not write, or could not make again."""

import re
from pathlib import Path

from hsri_eval.errors import InputError
from hsri_eval.files import PathLike
from hsri_eval.store.folder import OUR_NAMES, RunFolder

STAMP = "hsri-eval"
"""Goes into the metadata of each picture that we save."""
_HEAD_BYTES = 1 << 16
_FIRST_COLUMNS = (
    ("id", "task", "group"),
    ("run", "id", "task"),
    ("id", "answer", "status"),
    ("model", "input", "extractor"),
)
_SIGNS = {
    ".html": '<p class="brand">hsri-eval report',
    ".md": "| model | input | extractor |",
    ".tex": "model & input & extractor &",
}


def check_export(out: Path, *inputs: PathLike) -> None:
    """An export may replace an earlier export, and nothing else."""
    target = out.resolve()
    if any(target == Path(path).resolve() for path in inputs):
        raise InputError(f"{out} is also an input, and writing there would destroy it. Name another file.")
    for part in (target, *target.parents):
        is_reserved = part.name in (*OUR_NAMES, "run.json") and part.name != "report.html"
        if is_reserved and RunFolder(part.parent).exists():
            raise InputError(f"{out} belongs to the run in {part.parent}. Name another file.")
    if target.is_file() and not is_export(target):
        raise InputError(f"{out} exists, and may hold someone's work. Name another file, or remove it first.")


def is_export(path: Path) -> bool:
    """Whether the file is empty, or is one that a command of ours exported."""
    suffix = path.suffix.lower()
    if suffix in (".png", ".pdf"):
        return re.search(rf"(Software\0|/Creator \(){STAMP}".encode(), path.read_bytes()) is not None
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        head = file.read(_HEAD_BYTES)
    if not head.strip():
        return True
    if suffix in _SIGNS:
        return _SIGNS[suffix] in head or head.startswith((f"<!-- {STAMP} table", f"% {STAMP} table"))
    first_line = head.partition("\n")[0]
    names = re.findall(r'"(\w+)":' if first_line.startswith("{") else r'"(\w+)"', first_line)
    return tuple(names[:3]) in _FIRST_COLUMNS
