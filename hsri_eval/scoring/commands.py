"""The next step for a saved run, in a form that can be pasted: a command, or Python where only Python can open it."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from hsri_eval.errors import command
from hsri_eval.settings.parts import flag
from hsri_eval.settings.plugins import PREFIX

_FUNCTIONS = {"review": "export_review", "report": "write_report"}


def keywords(values: Mapping[str, Any]) -> str:
    return ", ".join(f"{name}={value!r}" for name, value in values.items())


def next_step(benchmarks: Sequence[str], verb: str, paths: Sequence[Path | str], **flags: str | bool) -> str:
    """`benchmarks` are those of the runs in `paths`. A switch that is False is left out."""
    given: dict[str, Any] = {name: value for name, value in flags.items() if value}
    if not any(name.startswith(PREFIX) for name in benchmarks):
        words = ([flag(name)] if value is True else [flag(name), value] for name, value in given.items())
        return command(verb, *paths, *(word for of_flag in words for word in of_flag))
    function, folders = _FUNCTIONS.get(verb, verb), [*map(str, paths)]
    if "status" in given:
        given["statuses"] = [given.pop("status")]
    if verb == "report":
        return f"hsri_eval.{function}({folders!r}, {keywords({'out': 'report.html'} | given)})"
    return "; ".join(
        f"hsri_eval.{function}({', '.join(filter(None, [repr(one), keywords(given)]))})" for one in folders
    )
