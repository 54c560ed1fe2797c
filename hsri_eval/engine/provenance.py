"""What run.json records, and the check that a folder holds the same run before it is continued."""

import json
import platform
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import asdict, replace
from datetime import UTC, datetime
from importlib import metadata
from pathlib import Path
from typing import Any

from hsri_eval.config import recorded_settings
from hsri_eval.engine.attempts import read_attempts
from hsri_eval.engine.codec import FORMAT
from hsri_eval.engine.folder import RunFolder
from hsri_eval.engine.plan import Plan
from hsri_eval.errors import InputError
from hsri_eval.progress import log
from hsri_eval.settings import BINDING, Settings, flag

_LIBRARIES = ("hsri-eval", "torch", "transformers", "instructor", "openai", "av")
_DIGESTS = {"data_digest": "digest", "prompt_digest": "prompt_digest"}


def _version(name: str) -> str | None:
    try:
        return metadata.version(name)
    except metadata.PackageNotFoundError:
        return None


def make_record(plan: Plan, identity: Mapping[str, Any]) -> dict[str, Any]:
    settings = replace(plan.settings, revision=identity.get("revision", plan.settings.revision))
    record = {
        "format": FORMAT,
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
        "settings": asdict(settings),
        "model": identity,
        "data": {
            "items": len(plan.items),
            "digest": plan.data_digest,
            "prompt_digest": plan.prompt_digest,
            "task_versions": plan.saved_versions or {item.task: plan.benchmark.version for item in plan.items},
            "left_out": plan.dataset.left_out,
            "baselines": plan.dataset.baselines,
            "notices": plan.dataset.notices,
        },
        "versions": {"python": platform.python_version()} | {name: _version(name) for name in _LIBRARIES},
    }
    try:
        return dict(_plain(record))
    except TypeError as error:
        raise InputError(f"Settings are written to run.json, so they must be plain JSON: {error}.") from None


def as_begun(plan: Plan, folder: RunFolder) -> Plan:
    """A folder that was begun under an older version of its tasks goes on with the items and prompts that it saved."""
    if not folder.started() or _came_to_nothing(folder):
        return plan
    record = folder.record()
    versions = record["data"]["task_versions"]
    if min(versions.values()) >= plan.benchmark.version or changed_settings(record, plan.settings):
        return plan
    saved = folder.items()
    questions = {item.id: item.question for item in plan.dataset.items}
    # A new version mends a few items. If most of them differ, this is other data.
    if 2 * sum(questions.get(item.id) == item.question for item, _ in saved) <= len(saved):
        return plan
    message = (
        f"This run was begun under version {min(versions.values())} of its tasks, and continues with the items and "
        "prompts that it saved."
    )
    log.info("%s", message)
    is_unchanged = False
    with suppress(InputError):  # Today's rules may allow no prompt for these settings.
        is_unchanged = all(getattr(plan, name) == record["data"][key] for name, key in _DIGESTS.items())
    return replace(
        plan,
        items=[item for item, _ in saved],
        saved_prompts={item.id: prompt for item, prompt in saved},
        saved_versions=versions,
        warnings=[] if is_unchanged else [f"{message} A new run would ask others."],
    )


def open_folder(folder: RunFolder, plan: Plan, identity: Mapping[str, Any]) -> None:
    """Start the run in its folder, or make sure that the folder holds this very run."""
    record = make_record(plan, identity)
    folder.claim(record)
    if _changes(folder.record(), record) and _came_to_nothing(folder):
        folder.start_again(record)
    check_same_run(folder, record)
    folder.write_items(zip(plan.items, plan.prompts.values(), strict=True))


def check_same_run(folder: RunFolder, record: Mapping[str, Any]) -> None:
    if changes := _changes(folder.record(), record):
        raise InputError(
            f"{folder.path} holds a run with other settings: {'; '.join(changes)}. Name another --out, or continue "
            f"that run with --config {folder.path / 'run.json'}."
        )


def _came_to_nothing(folder: RunFolder) -> bool:
    """A run that ended on bad input, such as a misspelt model, before any reply need not block its correction."""
    attempts = read_attempts(folder)
    return bool(attempts) and all(a.state == "refused" for a in attempts) and not folder.journal.folder.exists()


def changed_settings(record: Mapping[str, Any], settings: Settings, but: Collection[str] = ()) -> list[str]:
    before = recorded_settings(record["settings"])
    if is_same_model(before.model, settings.model):
        before = replace(before, model=settings.model)
    pairs = {name: (getattr(before, name), getattr(settings, name)) for name in BINDING if name not in but}
    return [
        f"{flag(name)} was {_plain(old)}, now {_plain(new)}"
        for name, (old, new) in pairs.items()
        if _plain(old) != _plain(new)
    ]


def is_same_model(recorded: str, given: str) -> bool:
    """Format 1 kept a path as it was typed. The model's identity and its saved replies are still checked."""
    (old_kind, _, old), (kind, _, new) = recorded.partition(":"), given.partition(":")
    relative = tuple(part for part in Path(old).parts if part != "..")
    is_same_path = Path(new).is_absolute() and Path(new).parts[-len(relative) :] == relative
    return recorded == given or (old_kind == kind and is_same_path)


def with_saved_limit(values: Mapping[str, Any], folder: RunFolder) -> dict[str, Any]:
    """A run goes on with the default limit on new tokens that it was begun with."""
    if values.get("max_new_tokens") is None and folder.started() and not _came_to_nothing(folder):
        saved = recorded_settings(folder.record()["settings"])
        if saved.max_new_tokens == Settings(cot=saved.cot).new_tokens and saved.cot == bool(values.get("cot")):
            return {**values, "max_new_tokens": saved.max_new_tokens}
    return dict(values)


def _plain(value: Any) -> Any:
    return json.loads(json.dumps(value))


def _changes(old: Mapping[str, Any], new: Mapping[str, Any]) -> list[str]:
    if changes := changed_settings(old, recorded_settings(new["settings"])):
        return changes
    changes = [
        f"the model's {name} was {old['model'].get(name)}, now {new['model'].get(name)}"
        for name in sorted(old["model"])
        if old["model"].get(name) != new["model"].get(name)
    ]
    parts = {"digest": "data has", "prompt_digest": "prompts have", "task_versions": "tasks' versions have"}
    return (
        changes + [f"the {what} changed" for name, what in parts.items() if old["data"][name] != new["data"][name]][:1]
    )
