"""Let a run take more items, or a larger limit on new tokens, where that gives what a fresh run would."""

from collections.abc import Collection, Mapping
from typing import Any

from hsri_eval.engine.plan import Plan
from hsri_eval.errors import InputError
from hsri_eval.identity import differences
from hsri_eval.models.base import Backend, ReplySource
from hsri_eval.process.progress import log
from hsri_eval.settings.flat import parse_recorded
from hsri_eval.store.attempts import read_attempts
from hsri_eval.store.codec import items_digest
from hsri_eval.store.folder import RunFolder, identity_of

GROWING = ("limit", "sample", "tasks", "only", "written", "max_new_tokens", "circular", "repeats")


def obstacle(folder: RunFolder, plan: Plan, model: Backend, changed: Collection[str]) -> str | None:
    """Why the folder's run cannot grow into this plan, or None if it can. Only the `changed` settings differ."""
    now = {item.id: item for item in plan.items}
    # A growth that was cut short has replaced the items, and not yet the record that would verify them.
    for item, prompt in folder.items(verify=False):
        if item.id not in now:
            return "A run can take more items, but not fewer or others."
        if items_digest([item]) != items_digest([now[item.id]]) or prompt != plan.prompts[item.id]:
            return "Its items or prompts are not those that would be asked now."
    settings, before = plan.settings, parse_recorded(folder.record()["settings"])
    if before.circular > settings.circular or before.repeats > settings.repeats:
        return "A run can ask its items more times, but not fewer."
    if "max_new_tokens" not in changed:
        return None
    if settings.new_tokens < before.new_tokens:
        return "A run can take a larger limit on new tokens, but not a smaller one."
    ignored_temperature = any(
        "temperature" in attempt.model.get("parameters_refused", ()) for attempt in read_attempts(folder)
    )
    if (ignored_temperature or settings.is_sampled) and not model.repeats_its_samples:
        return "Its replies are sampled, so asking only the long ones again would favour short replies."
    if settings.reask:
        return "With --reask, it does not record which first replies were cut off."
    return None


def grow(folder: RunFolder, plan: Plan, record: Mapping[str, Any], changed: Collection[str]) -> None:
    is_busy = any(attempt.may_be_running for attempt in read_attempts(folder))
    old = folder.record()
    if all(old["settings"].get(name) == record["settings"][name] for name in changed):
        return  # Another shard of this command got here first.
    if is_busy:
        raise InputError(f"Another process is at work in {folder.path}. Let it finish before the run grows.")
    log.info("%s grows from %d items to %d, and keeps its replies.", folder.path, old["data"]["items"], len(plan.items))
    history = [*old.get("grown_from", ()), {name: old["settings"].get(name) for name in changed}]
    items = zip(plan.items, plan.prompts.values(), strict=True)
    origin = {"created": old["created"], "versions": old["versions"], "grown_from": history}
    folder.grow({**record, **origin, "grown_with": [*old.get("grown_with", ()), record["versions"]]}, items)


def has_other_answers(folder: RunFolder, plan: Plan, model: Backend, record: Mapping[str, Any]) -> bool:
    """Whether the folder holds this run as it was with other files of answers, or with another selection of them."""
    if not (isinstance(model, ReplySource) and model.takes_in_more and folder.started()):
        return False
    names = {difference.name for difference in differences(identity_of(folder.record()), identity_of(record))}
    if not names or not names <= {"answers", "data", *GROWING}:
        return False
    now = {item.id: item for item in plan.items}
    kept = [(item, prompt) for item, prompt in folder.items(verify=False) if item.id in now]
    return all(
        items_digest([item]) == items_digest([now[item.id]]) and prompt == plan.prompts[item.id]
        for item, prompt in kept
    )


def take_in_answers(folder: RunFolder, plan: Plan, model: Backend, record: Mapping[str, Any]) -> None:
    """Only the replies that the files still hold are kept, since a person may have changed an answer or withdrawn."""
    assert isinstance(model, ReplySource)
    if any(attempt.may_be_running for attempt in read_attempts(folder)):
        raise InputError(f"Another process is at work in {folder.path}. Let it finish before the run grows.")
    old = folder.record()
    before = sum(len(item.answered_by) for item, _ in folder.items(verify=False))
    now = sum(len(item.answered_by) for item in plan.items)
    say = log.warning if now < before else log.info
    say("%s had %d answers, and now takes %d from the files.", folder.path, before, now)
    folder.keep_only([reply for reply in folder.replies().values() if not model.disowns(reply)])
    origin = {"created": old["created"], "label": record["label"] or old.get("label")}
    folder.grow({**record, **origin}, zip(plan.items, plan.prompts.values(), strict=True))
