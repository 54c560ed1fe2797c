"""A suite is a sweep of several benchmarks. Each is swept as if it were alone, by models that are loaded once."""

from collections.abc import Mapping, Sequence
from typing import Any

from hsri_eval.errors import InputError
from hsri_eval.files.cells import fold
from hsri_eval.settings.configs import SLURM_FLAGS, override
from hsri_eval.settings.flat import listed

_NOT_FOR_ONE_BENCHMARK = ("model", "models", "label", "out", "shard", "budget", "token_budget", "report", *SLURM_FLAGS)


def is_suite(values: Mapping[str, Any]) -> bool:
    return isinstance(values.get("benchmark"), list | tuple | Mapping)


def check_one_benchmark(values: Mapping[str, Any]) -> None:
    if is_suite(values):
        raise InputError("This command takes one benchmark. Use `sweep` to run a config that lists `benchmarks`.")


def benchmark_entries(values: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Each benchmark of a suite as a mapping with the key `benchmark`, and any settings for it alone."""
    entries = []
    for given in listed(values["benchmark"]):
        entry = {fold(str(k)): v for k, v in given.items()} if isinstance(given, Mapping) else {"benchmark": given}
        if not isinstance(entry.get("benchmark"), str):
            raise InputError(f"Each of the `benchmarks` is a name, or a mapping with a `benchmark`, and not {given!r}.")
        if misplaced := [name for name in entry if name in _NOT_FOR_ONE_BENCHMARK]:
            raise InputError(f"{entry['benchmark']} cannot have its own `{misplaced[0]}`. Give it beside `benchmarks`.")
        entries.append(entry)
    if not entries:
        raise InputError("`benchmarks` is empty. `hsri-eval list` shows the benchmarks.")
    return entries


def values_for(entry: Mapping[str, Any], values: Mapping[str, Any]) -> dict[str, Any]:
    """The values of a sweep of this benchmark alone. Its own settings replace the shared ones."""
    shared = {name: value for name, value in values.items() if name not in ("benchmark", "model")}
    return override(shared, entry) | {"model": values.get("model")}


def as_one_config(configs: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """A suite's config, from one for each benchmark. What they all agree on is given once."""
    first, *_ = configs
    shared = {name: value for name, value in first.items() if all(other.get(name) == value for other in configs)}
    shared.pop("benchmark", None)
    entries = [{name: v for name, v in config.items() if name not in shared and v is not None} for config in configs]
    return shared | {"benchmark": entries}
