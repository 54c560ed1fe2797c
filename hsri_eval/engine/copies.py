"""Ask a model once for the requests that several runs of a sweep share."""

import threading
from collections.abc import Iterable
from dataclasses import replace
from typing import Generic, TypeVar

from hsri_eval.engine.plan import Plan, fingerprint
from hsri_eval.engine.views import Shown
from hsri_eval.files.digests import digest
from hsri_eval.identity import Identity
from hsri_eval.records import Reply, Request
from hsri_eval.store.folder import RunFolder

T = TypeVar("T")


def request_digest(plan: Plan, identity: Identity, request: Request, shown: Shown | None, footage: str) -> str | None:
    """Equal for requests that are sure of one reply. A sampled one has none. `footage` is its recording's digest."""
    settings = plan.settings
    if settings.is_sampled or request.turns:
        return None
    seen: object = None
    if shown and (view := shown.view):
        moments = view.window if view.video else [picture.time for picture in view.pictures]
        seen = (shown.footage, footage, moments, settings.max_side, settings.decoder, settings.image_format)
    # Whoever varies the sampling's seed or the like wants to see whether it matters.
    asked_apart = (settings.base_url, settings.sampling_seed, [getattr(settings, name) for name in plan.on_trial])
    run = (identity.model, identity.decoding, identity.plug_ins, asked_apart)
    question = (request.draw, fingerprint(request.prompt), repr([*request.options.items()]))
    return digest([repr(run), *question, repr(seen)])[:24]


class Copies(Generic[T]):
    """The replies that are known, and for those on their way, who else waits for them."""

    def __init__(self, folders: Iterable[RunFolder]) -> None:
        self._lock = threading.Lock()
        self._waiting: dict[str, list[T]] = {}
        self._known: dict[str, tuple[Reply, str]] = {}
        for folder in folders:
            for reply in folder.replies().values():
                self._learn(reply, folder)

    def join(self, request: str, waiter: T) -> Reply | bool:
        """A copy of the reply; or True if it is on its way; or False if the caller is to ask for it."""
        with self._lock:
            if request in self._known:
                return self._copy(request)
            if request in self._waiting:
                self._waiting[request].append(waiter)
                return True
            self._waiting[request] = []
            return False

    def landed(self, request: str, reply: Reply, folder: RunFolder) -> tuple[Reply | None, list[T]]:
        """A copy, if the reply is one to share, and those who waited."""
        with self._lock:
            self._learn(reply, folder)
            return self._copy(request) if request in self._known else None, self._waiting.pop(request, [])

    def _learn(self, reply: Reply, folder: RunFolder) -> None:
        if reply.request and reply.final:
            self._known.setdefault(reply.request, (reply, reply.copied_from or folder.path.name))

    def _copy(self, request: str) -> Reply:
        reply, source = self._known[request]
        return replace(reply, seconds=0.0, copied_from=source, raised_limit=None)
