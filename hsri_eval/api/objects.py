"""Let a function, a `Model` or a `Benchmark` stand where the command line has a name."""

import asyncio
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from hsri_eval.benchmarks.objects import name_benchmark
from hsri_eval.models.function import name_model
from hsri_eval.spec.flat import listed
from hsri_eval.spec.plugins import giving


@contextmanager
def objects_named(values: Mapping[str, Any], loop: asyncio.AbstractEventLoop | None = None) -> Iterator[dict[str, Any]]:
    """The values with a name in the place of each object. The names hold within the block."""
    values = dict(values)
    classes: dict[str, Any] = {}
    if not isinstance(values.get("benchmark"), str | None):
        values["benchmark"], benchmark = name_benchmark(values["benchmark"])
        classes[values["benchmark"]] = benchmark
    models, names = listed(values.get("model")), []
    for entry in models:
        model = entry.get("model") if isinstance(entry, Mapping) else entry
        if isinstance(model, str | None):
            names.append(entry)
            continue
        first_name, kind = name_model(model, loop)
        name, count = first_name, 1
        while name in classes:
            count += 1
            name = f"{first_name}-{count}"
        classes[name] = kind
        names.append({**entry, "model": name} if isinstance(entry, Mapping) else name)
    if names != models:
        values["model"] = names if isinstance(values["model"], list | tuple) else names[0]
    with giving(classes):
        yield values
