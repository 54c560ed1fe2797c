"""Figures."""

from collections.abc import Sequence
from pathlib import Path

from hsri_eval.analysis.sweep import Sweep
from hsri_eval.engine.run import Run


def save_figures(runs: Sequence[Run], sweeps: Sequence[Sweep], folder: Path) -> list[Path]:
    return []
