"""Ask the model once for a request that several runs of a sweep have in common, and copy the reply to the others."""

import hashlib
import threading
from collections.abc import Collection, Sequence
from dataclasses import replace

from frame_sampling import FrameFolder
from hsri_eval.engine.job import Call
from hsri_eval.engine.stages.base import Batches, Save, Stage
from hsri_eval.files.digests import digest
from hsri_eval.models.base import Backend
from hsri_eval.records import Part, Picture, SavedReply
from hsri_eval.settings.flat import binds, names_in
from hsri_eval.settings.options import ModelOptions
from hsri_eval.settings.parts import VllmCommand
from hsri_eval.store.folder import RunFolder

_HOW_IT_IS_SERVED = [
    name for name in (*names_in(ModelOptions), *names_in(VllmCommand)) if binds(name) in ("nothing", "content")
]
"""The model's options that a run's identity leaves out, or holds only as far as the model reports them."""


class Sharing(Stage):
    """Everything here is keyed by the digest of a request."""

    def __init__(self, model: Backend, siblings: Sequence[RunFolder], save: Save) -> None:
        self._model, self._unread_siblings, self._save = model, list(siblings), save
        self._lock = threading.Lock()
        self._sent: dict[Call, str] = {}
        self._waiting: dict[str, list[Call]] = {}
        self._reusable: dict[str, tuple[SavedReply, str]] = {}
        """Each reply, with the name of the run that paid for it."""
        self._not_reusable: set[str] = set()
        """The replies to these requests failed, ignored the temperature or needed a re-ask, so each run asks anew."""

    def send(self, batches: Batches) -> Batches:
        while self._unread_siblings:
            folder = self._unread_siblings.pop(0)
            for reply in folder.replies().values():
                self._remember(reply, folder)
        for batch in batches:
            yield [call for call in batch if self._needs_the_model(call)]

    def _needs_the_model(self, call: Call) -> bool:
        """If not, the call gets a copy of a reply: now, or when the identical call in flight is answered."""
        if (key := _request_digest(call)) is None:
            return True
        with self._lock:
            if key in self._waiting:
                self._waiting[key].append(call)
                return False
            if key not in self._reusable:
                self._sent[call] = key
                if key not in self._not_reusable:
                    self._waiting[key] = []
                return True
        self._save_copy(call, key)
        return False

    def before_save(self, call: Call, reply: SavedReply) -> SavedReply:
        # A model that refuses a temperature of 0 samples its replies.
        is_sampled = "temperature" in self._model.notes.get("parameters_refused", ())
        return replace(reply, request=self._sent[call]) if call in self._sent and not is_sampled else reply

    def after_save(self, call: Call, reply: SavedReply) -> None:
        with self._lock:
            if (key := self._sent.pop(call, None)) is None:
                return
            self._remember(reply, call.job.folder)
            waiting = self._waiting.pop(key, [])
            if key not in self._reusable:
                self._not_reusable.add(key)
                return
        for other in waiting:
            self._save_copy(other, key)

    def _remember(self, reply: SavedReply, folder: RunFolder) -> None:
        if reply.request and reply.final:
            self._reusable.setdefault(reply.request, (reply, reply.copied_from or folder.path.name))

    def _save_copy(self, call: Call, key: str) -> None:
        reply, source = self._reusable[key]
        self._save(call, replace(reply, seconds=0.0, copied_from=source))


def _request_digest(call: Call) -> str | None:
    """Equal for two requests with the same parts, for the same benchmark, model, draw and seed. None for a re-ask."""
    plan, request = call.job.plan, call.request
    settings, identity, prompt = plan.settings, call.job.identity, request.prompt
    if request.turns:
        return None
    # A run may continue with other values of these, but a user who varies them wants to see whether they matter.
    unbound = {name: getattr(settings, name) for name in sorted({*_HOW_IT_IS_SERVED, *plan.settings_under_test})}
    seeds = settings.sampling_seed, settings.seed if settings.is_sampled else None
    run = (plan.benchmark_name, identity.model, identity.decoding, identity.plug_ins, seeds, unbound)
    question = (request.draw, [*request.options.items()], prompt.endings, prompt.keys, prompt.each)
    keys = {picture.key for picture in request.view.pictures} if request.view else set()
    messages = [(message.role, [_contents(part, call, keys) for part in message.parts]) for message in request.messages]
    return digest(map(repr, (run, question, messages)))[:24]


def _contents(part: Part, call: Call, footage_keys: Collection[str]) -> object:
    """What a part holds. Footage is named by its recording, time and size, which spares decoding it."""
    if isinstance(part, str):
        return part
    settings, shown = call.job.plan.settings, call.shown
    if isinstance(part, Picture) and part.key not in footage_keys:
        return hashlib.sha256(part.image.tobytes()).hexdigest(), part.size, settings.image_format
    assert shown is not None
    recording = (shown.footage, call.job.views.digest(shown.footage), settings.decoder, settings.image_format)
    if isinstance(part, Picture):
        return recording, part.time, part.size
    # To learn the size of a folder's frames could take a download.
    size = settings.max_side if isinstance(part.source, FrameFolder) else part.source.frame_size
    return recording, part.window, size, part.max_frames, part.fps, part.tokens
