"""What run.json records, and the check that a folder holds the same run before it is continued."""

import json
import platform
from collections.abc import Collection, Mapping
from dataclasses import asdict
from datetime import UTC, datetime
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

from hsri_eval.benchmarks.base import template_of
from hsri_eval.engine import growth
from hsri_eval.engine.plan import Plan
from hsri_eval.engine.saved import check_footage
from hsri_eval.engine.views import Views
from hsri_eval.engine.workload import layouts_of
from hsri_eval.errors import InputError
from hsri_eval.files.digests import digest, files_digest
from hsri_eval.files.write import write_json
from hsri_eval.identity import Difference, Identity, changed_settings, differences, identify, in_words
from hsri_eval.models.base import Backend
from hsri_eval.process.progress import log
from hsri_eval.records import FOOTAGE_CHECK
from hsri_eval.settings.flat import Settings, changes_requests, parse_recorded
from hsri_eval.store.attempts import read_attempts
from hsri_eval.store.codec import FORMAT
from hsri_eval.store.folder import RunFolder, identity_of, read_record

_LABELS = {"shuffled": "time labels that hide the true order", "other-recording": "the item's own time labels"}
_LIBRARIES = ("hsri-eval", "torch", "transformers", "instructor", "openai", "av")


@cache
def _version(name: str) -> str | None:
    try:
        return metadata.version(name)
    except metadata.PackageNotFoundError:
        return None


def make_record(plan: Plan, model: Backend) -> dict[str, Any]:
    model = plan.variant.model if plan.variant else model
    pinned = model.identity()
    settings = plan.settings.but(revision=pinned["revision"]) if "revision" in pinned else plan.settings
    tasks = sorted({item.task for item in plan.items})
    try:
        record = {
            "format": FORMAT,
            "created": datetime.now(UTC).isoformat(timespec="seconds"),
            "settings": settings.recorded(),
            "source": model.source,
            "label": plan.label,
            "model": pinned,
            "identity": asdict(_identity(plan, model, pinned)),
            "data": {
                "items": len(plan.items),
                "digest": plan.items_digest,
                "prompt_digest": plan.prompt_digest,
                "task_versions": {item.task: plan.benchmark.version for item in plan.items},
                "scorers": {
                    task: plan.benchmark.task(task).scorer_signature
                    for task in tasks
                    if plan.benchmark.task(task).scorer
                },
                "left_out": plan.dataset.left_out,
                "baselines": plan.dataset.baselines,
                "notices": plan.dataset.notices,
            },
            "versions": {"python": platform.python_version()} | {name: _version(name) for name in _LIBRARIES},
        }
        return dict(json.loads(json.dumps(record)))
    except TypeError as error:
        raise InputError(f"Settings are written to run.json, so they must be plain JSON: {error}.") from None


def _identity(plan: Plan, model: Backend, pinned: Mapping[str, Any]) -> Identity:
    settings, files = plan.settings, plan.dataset.files
    kind, _, name = settings.model.partition(":")
    layouts = layouts_of(plan)
    has_labels = any(layout.labels for layout in layouts)
    labels = [_LABELS[settings.control]] if has_labels and settings.control in _LABELS else []
    return identify(
        settings,
        model={"model": f"{kind}:{model.name_without_path(name)}", **pinned},
        version=plan.benchmark.version,
        items=plan.items_digest,
        prompts=plan.prompt_digest,
        template=digest([template_of(plan.benchmark).text]) if settings.prompt else None,
        data=files_digest(files) if files else None,
        delivery=[*model.delivery(layouts), *labels],
        is_greedy_at_zero=model.decodes_by_request,
    )


def open_folder(folder: RunFolder, plan: Plan, model: Backend) -> None:
    """Start the run in its folder, or make sure that the folder holds this very run."""
    record = make_record(plan, model)
    folder.claim(record)
    if _was_only_refused(folder) and differences(identity_of(folder.record()), identity_of(record)):
        folder.start_again(record)
    if growth.has_other_answers(folder, plan, model, record):
        growth.take_in_answers(folder, plan, model, record)
    if grown := check_same_run(folder, plan, model, record):
        growth.grow(folder, plan, record, grown)
    saved = folder.record()
    label = plan.label or saved.get("label")
    if identity_of(saved) != identity_of(record) or label != saved.get("label"):
        # The run is the same. The user has now stated its model's version, or its benchmark has a new version number.
        saved |= {name: record[name] for name in ("format", "model", "identity")} | {"label": label}
        saved["settings"]["model_version"] = plan.settings.model_version
        write_json(folder.path / "run.json", saved)
    if plan.settings.name not in (None, saved["settings"].get("name")):
        saved["settings"]["name"] = plan.settings.name
        write_json(folder.path / "run.json", saved)
    if record["settings"]["group_by"] not in (None, saved["settings"].get("group_by") or []):
        # The items are saved with their groups, and are otherwise the same.
        saved["settings"]["group_by"] = record["settings"]["group_by"]
        folder.grow(saved, zip(plan.items, plan.prompts.values(), strict=True))
    if plan.settings.prompt:
        folder.write_template(template_of(plan.benchmark).text)
    folder.write_items(zip(plan.items, plan.prompts.values(), strict=True))


def check_same_run(folder: RunFolder, plan: Plan, model: Backend, record: Mapping[str, Any]) -> list[str]:
    """Refuse a folder that holds another run. Returns the settings in which this run has to grow, if any."""
    found, obstacle = what_differs(folder, plan.settings, record), ""
    if not found or growth.has_other_answers(folder, plan, model, record):
        return []
    names = [difference.name for difference in found]
    growing = [name for name in names if name in growth.GROWING]
    # Growth compares the saved items and prompts one by one, so the files and the version behind them may differ.
    if growing and {*growing, "data", "prompt", "version"}.issuperset(names) and folder.started():
        if not (why := growth.obstacle(folder, plan, model, growing)):
            return growing
        obstacle = f" {why}"
    way_out = "" if "version" in names else f", or continue that run with --config {folder.path / 'run.json'}"
    raise InputError(
        f"{folder.path} holds a run with other settings: {in_words(found)}.{obstacle} Name another --out{way_out}."
    )


def what_differs(
    folder: RunFolder, settings: Settings, record: Mapping[str, Any], allow: Collection[str] = ()
) -> list[Difference]:
    """How a folder's run differs from a new `record`. A Python model with no stated version is refused."""
    before, now = identity_of(folder.record()), identity_of(record)
    if record["source"] == "function" and "model" not in allow:
        has_replies = folder.journal.size() > 0
        if has_replies and not (settings.model_version or record["model"]):
            raise InputError(
                f"{folder.path} holds replies, and nothing shows whether {settings.model} has changed since. If it has "
                'not, say so with model_version="1", and raise that whenever it does. Otherwise name another out.'
            )
        if not before.model["model_version"]:
            allow = [*allow, "model_version"]  # The first version that the user states is accepted.
    return differences(before, now, allow)


def check_repeat(config: Path, plan: Plan, record: Mapping[str, Any]) -> None:
    """Check that a run.json, used as a config, repeats its run, apart from the flags that are given beside it.

    The data may be given at another path, but must be the same data.
    """
    source, folder = read_record(config), RunFolder(config.parent)
    overridden = changed_settings(parse_recorded(source["settings"]), parse_recorded(record["settings"]))
    found = differences(identity_of(source), identity_of(record), overridden - {"data", "task_files"} | {"delivery"})
    way_out = "For a new run with its settings, copy them into a config of your own."
    if any(difference.name == "version" for difference in found):
        log.warning("%s was made under another version of the tasks, so this run may ask other items.", config)
    elif found:
        raise InputError(f"This would not repeat the run of {config}: {in_words(found)}. {way_out}")
    elif folder.started() and not any(map(changes_requests, overridden)):
        check_footage(folder, folder.replies(), plan, Views(plan), way_out)


def _was_only_refused(folder: RunFolder) -> bool:
    """Whether every attempt ended on bad input, such as a misspelt model, before any reply. It can start again."""
    attempts = read_attempts(folder)
    if not attempts or any(attempt.state != "refused" for attempt in attempts):
        return False
    return all(reply.error is not None or reply.asking == FOOTAGE_CHECK for reply in folder.replies().values())
