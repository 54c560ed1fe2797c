"""Let a function, a `Model` or a `Benchmark` stand where the command line has a name."""

import asyncio
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from hsri_eval.analysis.conditions import numbered
from hsri_eval.benchmarks.objects import name_benchmark
from hsri_eval.models.function import name_model
from hsri_eval.settings.flat import listed
from hsri_eval.settings.plugins import giving


@contextmanager
def objects_named(values: Mapping[str, Any], loop: asyncio.AbstractEventLoop | None = None) -> Iterator[dict[str, Any]]:
    """The values with a name in the place of each object. The names hold within the block."""
    values = dict(values)
    classes: dict[str, Any] = {}
    if not isinstance(values.get("benchmark"), str | None):
        values["benchmark"], benchmark = name_benchmark(values["benchmark"])
        classes[values["benchmark"]] = benchmark
    entries = listed(values.get("model"))
    models = [entry.get("model") if isinstance(entry, Mapping) else entry for entry in entries]
    given = {at: name_model(model, loop) for at, model in enumerate(models) if not isinstance(model, str | None)}
    names = numbered([*classes, *(name for name, _ in given.values())], "{}-{}")[len(classes) :]
    for at, name in zip(given, names, strict=True):
        classes[name] = given[at][1]
        entries[at] = {**entries[at], "model": name} if isinstance(entries[at], Mapping) else name
        values["model"] = entries if isinstance(values["model"], list | tuple) else entries[0]
    with giving(classes):
        yield values
