"""Read a command's flags from a config: a YAML file, or the run.json or sweep.json of an earlier command."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from hsri_eval.errors import InputError
from hsri_eval.files import PathLike
from hsri_eval.files.cells import fold
from hsri_eval.files.literals import parse_literal
from hsri_eval.files.text import read_text
from hsri_eval.files.yaml import parse_yaml
from hsri_eval.settings.configs import SLURM_FLAGS, override, without_negations
from hsri_eval.settings.flat import REPEATED, listed
from hsri_eval.store import older
from hsri_eval.store.answers import Judgements
from hsri_eval.store.codec import SAVED_TEMPLATE

MAX_CONFIG_CHARACTERS = 1_000_000


def gather(config: PathLike | None, given: Mapping[str, Any], *, slurm: bool = False) -> dict[str, Any]:
    """A config file's values, overridden by those that were given. Only `submit` reads its Slurm options."""
    stored = read_config(config) if config else {}
    if str(stored.get("model")).startswith("imported:"):
        if not (given.get("data") or given.get("task_files")):
            raise InputError(f"{config} is an imported run's, and names no data to ask. Give --data or --task-files.")
        stored.pop(REPEATED, None)
    given = without_negations(given)
    if (benchmarks := given.pop("benchmarks", None)) is not None:
        if given.get("benchmark") is not None:
            raise InputError("Give `benchmark` or `benchmarks`, not both.")
        given["benchmark"] = listed(benchmarks)
    values = override({name: value for name, value in stored.items() if slurm or name not in SLURM_FLAGS}, given)
    # YAML reads `out: 2025` as a number, and no shell expands a `~` there.
    return values | ({"out": Path(str(values["out"])).expanduser()} if values.get("out") else {})


def read_config(path: PathLike) -> dict[str, Any]:
    """The flags in a YAML file, or the settings in a run.json or sweep.json."""
    text = read_text(Path(path))
    if len(text) > MAX_CONFIG_CHARACTERS:
        raise InputError(f"{path} is over {MAX_CONFIG_CHARACTERS:,} characters, which is too long for a config.")
    parse = parse_literal if Path(path).suffix == ".json" else parse_yaml
    content = parse(text, str(path))
    if not isinstance(content, dict):
        raise InputError(f"{path} should hold flags and their values, such as `frames: 8`.")
    if "format" in content and isinstance(content.get("settings"), dict):
        content = _recorded_settings(content, Path(path).absolute())
    values: dict[str, Any] = {}
    for key, value in content.items():
        name = fold(str(key))
        name = "model" if name == "models" else name
        if name == "benchmarks":
            name, value = "benchmark", listed(value or ())
        [(name, value)] = without_negations({name: value}).items()
        if name in values:
            raise InputError(f"{path} gives {name} twice.")
        values[name] = value
    return values


def _recorded_settings(record: Mapping[str, Any], path: Path) -> dict[str, Any]:
    settings = older.settings_of(record["settings"])
    first_run = path.parent / (record.get("runs") or [""])[0]
    if settings.get("judge") and (judgements := Judgements.latest(first_run)):
        settings |= judgements.settings  # `score --judge` may have replaced the judge that the run began with.
    # Use the run's copy of its template, since the user's file may have changed. A sweep's copy is in its first run.
    template = first_run / SAVED_TEMPLATE
    if settings.get("prompt") and "prompt" not in record.get("varied", ()) and template.is_file():
        settings["prompt"] = str(template)
    return settings | {REPEATED: str(path)}
