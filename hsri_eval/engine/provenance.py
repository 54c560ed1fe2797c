"""What run.json records, and the check that a folder holds the same run before it is continued."""

import json
import platform
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from importlib import metadata
from pathlib import Path
from typing import Any

from hsri_eval.engine import growth
from hsri_eval.engine.plan import Plan
from hsri_eval.engine.resolve import model_class
from hsri_eval.engine.workload import layouts_of
from hsri_eval.errors import InputError
from hsri_eval.files.write import write_json
from hsri_eval.models.base import Model
from hsri_eval.process.progress import log
from hsri_eval.spec.flat import FREE, Settings, as_settings, flatten, for_record, parse_recorded, update
from hsri_eval.spec.parts import Spec, flag
from hsri_eval.store.attempts import read_attempts
from hsri_eval.store.codec import FORMAT
from hsri_eval.store.folder import RunFolder

_LIBRARIES = ("hsri-eval", "torch", "transformers", "instructor", "openai", "av")
_DIGESTS = {"data_digest": "digest", "prompt_digest": "prompt_digest"}


def _version(name: str) -> str | None:
    try:
        return metadata.version(name)
    except metadata.PackageNotFoundError:
        return None


def make_record(plan: Plan, model: Model) -> dict[str, Any]:
    identity = model.identity()
    spec = update(plan.spec, revision=identity["revision"]) if "revision" in identity else plan.spec
    record = {
        "format": FORMAT,
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
        "settings": for_record(spec),
        "source": model.source,
        "label": plan.label,
        "model": identity,
        "delivery": model.delivery(layouts_of(plan)),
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
    if not folder.started() or _was_only_refused(folder):
        return plan
    record = folder.record()
    versions = record["data"]["task_versions"]
    if min(versions.values()) >= plan.benchmark.version or changed_settings(record, plan.spec):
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


def open_folder(folder: RunFolder, plan: Plan, model: Model) -> None:
    """Start the run in its folder, or make sure that the folder holds this very run."""
    record = make_record(plan, model)
    folder.claim(record)
    if _changes(folder.record(), plan.spec, record) and _was_only_refused(folder):
        folder.start_again(record)
    if grown := check_same_run(folder, plan, model, record):
        growth.grow(folder, plan, record, grown)
    if plan.label and plan.label != folder.record().get("label"):
        write_json(folder.path / "run.json", folder.record() | {"label": plan.label})
    if unchecked := folder.record()["model"].keys() - record["model"].keys():
        log.warning("The model's %s can no longer be checked, so it is taken to be the same model.", min(unchecked))
    if plan.spec.prompt.prompt:
        folder.write_template(plan.benchmark.prompt_template.text)
    folder.write_items(zip(plan.items, plan.prompts.values(), strict=True))


def check_same_run(folder: RunFolder, plan: Plan, model: Model, record: Mapping[str, Any]) -> list[str]:
    """Refuse another run. Gives the settings by which this one has to grow, if any."""
    old = folder.record()
    if not (changes := _changes(old, plan.spec, record)):
        return []
    changed, obstacle = list(_changed(old, plan.spec)), ""
    if changed and set(changed) <= set(growth.GROWING) and not _identity_changes(old, record) and folder.started():
        if not (why := growth.obstacle(folder, plan, model, changed)):
            return changed
        obstacle = f" {why}"
    raise InputError(
        f"{folder.path} holds a run with other settings: {'; '.join(changes)}.{obstacle} Name another --out, or "
        f"continue that run with --config {folder.path / 'run.json'}."
    )


def _was_only_refused(folder: RunFolder) -> bool:
    """A run that ended on bad input, such as a misspelt model, before any reply need not block its correction."""
    attempts = read_attempts(folder)
    return bool(attempts) and all(a.state == "refused" for a in attempts) and not folder.journal.folder.exists()


def changed_settings(record: Mapping[str, Any], spec: Spec, but: Collection[str] = ()) -> list[str]:
    changed = _changed(record, spec)
    return [f"{flag(name)} was {old}, now {new}" for name, (old, new) in changed.items() if name not in but]


def _changed(record: Mapping[str, Any], spec: Spec) -> dict[str, tuple[Any, Any]]:
    """Of the settings that this run takes, those that are not free and that the record has another value for."""
    before = _plain(as_settings(parse_recorded(record["settings"])).values())
    if is_same_model(before["model"], spec.model.model):
        before["model"] = spec.model.model
    now = {name: value for name, value in _plain(flatten(spec)).items() if name not in FREE}
    return {name: (before.get(name), new) for name, new in now.items() if before.get(name) != new}


def is_same_model(recorded: str, given: str) -> bool:
    """Format 1 kept a path as it was typed. The model's identity and its saved replies are still checked."""
    (old_kind, _, old), (kind, _, new) = recorded.partition(":"), given.partition(":")
    relative = tuple(part for part in Path(old).parts if part != "..")
    is_same_path = Path(new).is_absolute() and Path(new).parts[-len(relative) :] == relative
    return recorded == given or (old_kind == kind and is_same_path)


def with_saved_limit(asked: Spec, folder: RunFolder) -> Spec:
    """A run goes on with the default limit on new tokens that it was begun with."""
    if "max_new_tokens" in asked.options or not folder.started() or _was_only_refused(folder):
        return asked
    record = folder.record()
    was_default = record["settings"].get("max_new_tokens") == Settings(cot=asked.prompt.cot).new_tokens
    is_asked = record["source"] == "model" and model_class(asked.model.model).remote
    return update(asked, max_new_tokens=record["settings"]["max_new_tokens"]) if was_default and is_asked else asked


def _plain(value: Any) -> Any:
    return json.loads(json.dumps(value))


def _identity_changes(old: Mapping[str, Any], new: Mapping[str, Any]) -> list[str]:
    changes = [
        f"the model's {name} was {old['model'].get(name)}, now {new['model'].get(name)}"
        # A record that says nothing of an adapter, or of tiling, is of a run that had neither setting.
        for name in sorted(old["model"].keys() & new["model"].keys() | {"adapter", "tiling"})
        if old["model"].get(name) != new["model"].get(name)
    ]
    before, now = old.get("delivery", []), new["delivery"]
    changes += [f"it was asked without {way}" for way in now if way not in before]
    return changes + [f"it was asked with {way}" for way in before if way not in now]


def _changes(old: Mapping[str, Any], spec: Spec, new: Mapping[str, Any]) -> list[str]:
    if changes := changed_settings(old, spec):
        return changes
    parts = {"digest": "data has", "prompt_digest": "prompts have", "task_versions": "tasks' versions have"}
    changed_parts = [f"the {what} changed" for name, what in parts.items() if old["data"][name] != new["data"][name]]
    return _identity_changes(old, new) + changed_parts[:1]
