"""Accept a function, a `Model`, a `Benchmark` or records where the command line takes a name or a path."""

import asyncio
import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from hsri_eval.analysis.conditions import numbered
from hsri_eval.benchmarks.objects import name_benchmark
from hsri_eval.files.digests import cache_folder, digest
from hsri_eval.files.write import write_text
from hsri_eval.models.function import name_model
from hsri_eval.settings.flat import listed
from hsri_eval.settings.plugins import giving
from hsri_eval.sweeps.suites import is_suite


def _records_in(data: Any) -> list[Any] | None:
    """The rows of a DataFrame or of a list of mappings. None for anything else, which is taken to name files."""
    if hasattr(data, "to_dict") and hasattr(data, "index"):
        return list((data.reset_index() if data.index.name else data).to_dict("records"))
    return list(data) if isinstance(data, list | tuple) and data and isinstance(data[0], Mapping) else None


def _as_file(records: Sequence[Any]) -> Path:
    """Save the records in the cache under their digest, so that the run can be continued and repeated."""

    def plain(value: Any) -> Any:
        if hasattr(value, "tolist"):
            return value.tolist()
        if isinstance(value, Mapping):
            return dict(value)
        return None if str(value) in ("<NA>", "NaT") else str(value)

    lines = [json.dumps(record, default=plain) + "\n" for record in records]
    path = cache_folder() / "records" / digest(lines)[:16] / "records.jsonl"
    write_text(path, lines)
    return path


def _with_data_named(given: Mapping[str, Any], classes: dict[str, Any]) -> dict[str, Any]:
    """The values with a path for any records, and a name for a benchmark's object, whose class joins `classes`."""
    values = dict(given)
    if (records := _records_in(values.get("data"))) is not None:
        values["data"] = _as_file(records)
    if isinstance(values.get("benchmark"), Path):
        values["benchmark"] = str(values["benchmark"])
    if not isinstance(values.get("benchmark"), str | None) and not is_suite(values):
        values["benchmark"], benchmark = name_benchmark(values["benchmark"])
        classes[values["benchmark"]] = benchmark
    return values


@contextmanager
def objects_named(values: Mapping[str, Any], loop: asyncio.AbstractEventLoop | None = None) -> Iterator[dict[str, Any]]:
    """The values, with each object replaced by a name that is valid within the block."""
    classes: dict[str, Any] = {}
    values = _with_data_named(values, classes)
    if is_suite(values):
        benchmarks = [one if isinstance(one, Mapping) else {"benchmark": one} for one in listed(values["benchmark"])]
        values["benchmark"] = [_with_data_named(entry, classes) for entry in benchmarks]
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
