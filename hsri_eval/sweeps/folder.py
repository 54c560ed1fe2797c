"""A sweep's folder: sweep.json, and under it a run folder for each cell."""

import re
from pathlib import Path
from typing import Any

from hsri_eval.errors import InputError
from hsri_eval.files.write import slug
from hsri_eval.settings.flat import names_in
from hsri_eval.settings.parts import ExtractorSettings
from hsri_eval.store.folder import RunFolder, read_sweep_record

_RESULTS = ("sweep.csv", "report.html", "sweep*.png", "sweep*.pdf")


def is_sweep(path: str | Path) -> bool:
    return (Path(path) / "sweep.json").is_file()


def sweep_record(path: str | Path) -> dict[str, Any]:
    """`varied` names the settings in which its cells may differ, and `skipped` says why some cells cannot run.

    `settings` repeats the latest command. `earlier` lists the runs that only previous commands asked for.
    Only a suite has `benchmarks`, which names them in order.
    """
    if not is_sweep(path):
        raise InputError(f"{path} is not a sweep's folder: it has no sweep.json.")
    return read_sweep_record(Path(path) / "sweep.json")


def varies_extractor(path: str | Path) -> bool:
    return not set(sweep_record(path)["varied"]).isdisjoint(names_in(ExtractorSettings))


def sweep_folders(path: str | Path) -> list[Path]:
    """The run folders that the sweep has planned, and then any others that it holds."""
    planned = [Path(path) / name for name in sweep_record(path)["runs"]]
    return list(dict.fromkeys([*planned, *sorted(found.parent for found in Path(path).glob("*/*/run.json"))]))


def started_folders(path: str | Path) -> list[Path]:
    return [folder for folder in sweep_folders(path) if RunFolder(folder).started()]


def sweep_figures(path: Path) -> list[Path]:
    """The figures that a sweep draws in its folder. A name such as sweep-final.png is the user's."""
    axes = "|".join(re.escape(slug(name)) for name in ("difference", "model", "fps", *sweep_record(path)["varied"]))
    of_benchmark = "|".join(re.escape(f"-{slug(name)}") for name in sweep_record(path).get("benchmarks", ()))
    pattern = rf"sweep({of_benchmark})?(-({axes}))?(-\d+)?\.(png|pdf)"
    return [file for file in path.iterdir() if re.fullmatch(pattern, file.name)]


def check_sweep_folder(out: Path) -> None:
    """A sweep's results go straight into its folder, so refuse a folder where they would replace a user's file."""
    if RunFolder(out).exists():
        raise InputError(f"--out {out} holds a run, not a sweep. Name another.")
    taken = [path for pattern in _RESULTS for path in out.glob(pattern)]
    if is_sweep(out):
        sweep_record(out)
    elif taken:
        raise InputError(f"--out {out} holds {taken[0].name} and is not a sweep's folder. Name another.")
