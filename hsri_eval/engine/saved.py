"""Check that saved replies still match their footage and their replay file, which a run's identity does not cover."""

from collections.abc import Mapping
from pathlib import Path

from frame_sampling import FrameError
from hsri_eval.engine.plan import Plan
from hsri_eval.engine.views import Views
from hsri_eval.errors import InputError
from hsri_eval.identity import item_digest
from hsri_eval.models.base import ReplySource
from hsri_eval.records import Item, Note, SavedReply
from hsri_eval.settings.flat import parse_recorded
from hsri_eval.store.folder import RunFolder


def check_footage(folder: RunFolder, replies: Mapping[str, SavedReply], plan: Plan, views: Views, way_out: str) -> None:
    """Compare only the frames that each reply was shown, so that a user can restore a missing frame and continue."""
    for item in plan.items:
        reply = replies.get(item.id)
        if reply is None or reply.error is not None:
            continue
        if reply.pictures_digest and reply.pictures_digest != views.pictures_digest(item):
            raise InputError(f"The pictures of {item.id} have changed since {folder.path} saw them. {way_out}")
        if reply.footage_digest is None:
            continue
        footage = reply.frames_from or item.footage
        if reply.footage_digest != views.digest(footage) and not _has_same_frames(item, reply, plan, views):
            raise InputError(f"The footage of {footage} has changed since {folder.path} saw it. {way_out}")


def _has_same_frames(item: Item, reply: SavedReply, plan: Plan, views: Views) -> bool:
    try:
        pictures = None if plan.settings.video else reply.frames
        now = views.frames_digest(reply.frames_from or item.footage, pictures or views.times(item, plan.settings))
    except FrameError:
        return False
    return now is not None and now == reply.frames_digest


def check_replay(model: ReplySource, plan: Plan, folder: RunFolder, saved: Mapping[str, SavedReply]) -> list[Note]:
    kinds = set(model.round_kinds)
    source = RunFolder(Path(model.name).parent.parent)
    if source.journal.folder == Path(model.name).parent and source.started():
        asked = {item.id: item_digest(item) for item, _ in source.each_item()}
        if others := [item.id for item in plan.items if asked.get(item.id) not in (None, item_digest(item))]:
            raise InputError(
                f"{model.name} was made for other items, such as {others[0]}. Replay it with --config "
                f"{source.path / 'run.json'}."
            )
        kinds = {kind or parse_recorded(source.record()["settings"]).round_kind for kind in kinds}
    cautions = _check_round_kinds(model.name, kinds, plan.settings.round_kind)
    cautions += model.check_items({item.id for item in plan.dataset.items}, plan.items, plan.settings)
    for item in plan.items:
        reply = saved.get(item.id)
        if reply and reply.error is None and model.disowns(reply):
            raise InputError(f"{folder.path} holds another reply to {item.id} than {model.name}. Name another --out.")
    return cautions


def _check_round_kinds(name: str, kinds: set[str | None], wanted: str | None) -> list[Note]:
    """A letter means another option in each rotation, and the same option in each sample."""
    if wanted is None:
        return []
    if others := kinds - {wanted, None}:
        kind = others.pop()
        flag = "--circular" if kind == "rotation" else "--repeats"
        raise InputError(
            f"The later rounds in {name} are {kind}s, and this run would score them as {wanted}s. Replay it with "
            f"{flag} in a new --out."
        )
    unstated = (
        f"The replay file has no `round_kind`, so its later rounds are taken to be {wanted}s. Check that they are."
    )
    return [Note(unstated)] if None in kinds else []
