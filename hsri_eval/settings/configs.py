"""Combine the values that a config stores with the flags that are given beside it."""

from collections.abc import Mapping
from typing import Any

from hsri_eval.errors import InputError
from hsri_eval.files.cells import fold
from hsri_eval.settings.dependence import Override
from hsri_eval.settings.flat import REPORT, dependences, listed, names_in
from hsri_eval.settings.options import SlurmOptions

SLURM_FLAGS = names_in(SlurmOptions)


def without_negations(given: Mapping[str, Any]) -> dict[str, Any]:
    """A flag such as --no-report can be written as `no_report: true` or as `report: false`."""
    values = dict(given)
    for name in (REPORT, f"no_{REPORT}"):
        if not isinstance(values.get(name), bool | None):
            raise InputError(f"{name} takes true or false, not {values[name]!r}.")
    for name in ("reuse", REPORT):
        if (is_off := values.pop(f"no_{name}", None)) is not None:
            values[name] = not is_off
    return values


def override(stored: Mapping[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
    """Each given value replaces the stored value of the same name, and drops any stored value that conflicts."""
    given = {name: value for name, value in given.items() if value is not None}
    kept = {name: value for name, value in stored.items() if not _is_dropped(name, stored, given)}
    for name in ("model", "benchmark"):
        if isinstance(kept.get(name), list):
            kept[name] = [_without(entry, given) if isinstance(entry, Mapping) else entry for entry in kept[name]]
    return kept | given


def _without(entry: Mapping[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
    """A flag also replaces a setting that the config gives for one model or benchmark alone."""
    stored = {fold(str(name)): value for name, value in entry.items()}
    return {name: v for name, v in stored.items() if name not in given and not _is_dropped(name, stored, given)}


def _is_dropped(name: str, stored: Mapping[str, Any], given: Mapping[str, Any]) -> bool:
    for other, _, dropped_if in dependences(name):
        if dropped_if and other in given:
            is_change = stored.get(other) is not None and listed(stored[other]) != listed(given[other])
            if dropped_if(Override(other, given[other], stored, is_change)):
                return True
    return False
