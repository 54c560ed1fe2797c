"""Where a run came from: its settings, its provenance and the commands that repeat it."""

import shlex
from collections.abc import Mapping
from typing import Any

from hsri_eval.report.captions import value_text
from hsri_eval.report.sharing import is_public
from hsri_eval.report.table import Table
from hsri_eval.scoring.run import Run
from hsri_eval.scoring.sections import versions
from hsri_eval.settings.flat import Settings, changes_requests
from hsri_eval.settings.parts import flag

NEW = "NEW"


def _settings(run: Run) -> dict[str, Any]:
    """With the extractor behind the scores shown, which `hsri-eval score` may have changed since run.json."""
    return run.settings.values() | run.answers.settings()


def _flags(values: Mapping[str, Any]) -> list[str]:
    defaults, arguments = Settings().values(), []
    for name, value in values.items():
        if value is None or value == defaults.get(name):
            continue
        if isinstance(value, bool):
            arguments.append(flag(name if value else f"no_{name}"))
        elif name in ("data", "task_files"):
            arguments += [part for path in value for part in (flag(name), path)]
        else:
            arguments += [flag(name), value_text(value)]
    return arguments


def commands(run: Run) -> list[str]:
    """Two ways to repeat a run, or none where its replies came from an import or a Python function."""
    if run.record["source"] in ("import", "function"):
        return []
    values = _settings(run)
    from_config = [["run", "--config", str(run.path / "run.json"), "--out", NEW]]
    if values != run.settings.values():
        from_config.append(["score", NEW, "--extractor", values["extractor"]])
        own = [name for name in run.answers.settings() if name not in ("extractor", "follow_up")]
        own += ["follow_up"] if values["follow_up"] != run.settings.follow_up else []
        from_config[-1] += _flags({name: values[name] for name in own})
    spelt_out = [["run", values.pop("benchmark"), *_flags(values), "--out", NEW]]
    return [" && ".join(shlex.join(["hsri-eval", *step]) for step in way) for way in (spelt_out, from_config)]


def settings_table(run: Run, *, private: bool) -> Table:
    """Every setting that has a value. Without `private`, none that can hold a path or an address."""
    values = {name: value for name, value in _settings(run).items() if run.record["settings"].get(name) is not None}
    if not private:
        values = {name: value for name, value in values.items() if changes_requests(name) and is_public(name)}
    rows = [[name, value_text(value)] for name, value in values.items() if value not in (None, (), {})]
    notes = [] if private else ["Paths, addresses, free text and further arguments to the model are left out."]
    return Table("Settings", ["setting", "value"], rows, notes, labels=2)


def provenance_table(run: Run, *, private: bool) -> Table:
    record, data = run.record, run.record["data"]
    facts = {
        "created": record["created"],
        **{f"model {name}": value for name, value in record["model"].items()},
        # A server may name its model by a path.
        **{f"{who} version": names for who, names in versions(run.outcomes).items() if private},
        **_flattened(run.attempts[-1].model if run.attempts else {}),
        "hosts": sorted({attempt.host for attempt in run.attempts if attempt.host}),
        "attempts": len(run.attempts),
        "items": f"{data['items']:,}",
        "data digest": data["digest"],
        "prompt digest": data["prompt_digest"],
        "task versions": ", ".join(f"{task} {version}" for task, version in data["task_versions"].items()),
        **record["versions"],
    }
    rows = [[name.replace("_", " "), value_text(value)] for name, value in facts.items() if value not in (None, [])]
    return Table("Model, data and versions", ["fact", "value"], rows, labels=2)


def _flattened(notes: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for name, value in notes.items():
        flat |= _flattened(value, f"{prefix}{name} ") if isinstance(value, dict) else {prefix + name: value}
    return flat
