"""report.html."""

from collections.abc import Sequence
from pathlib import Path

from hsri_eval.analysis.sweep import Sweep
from hsri_eval.engine.run import Run


def write_page(runs: Sequence[Run], out: Path, *, sweeps: Sequence[Sweep] = (), scores_only: bool = False) -> None:
    pass
