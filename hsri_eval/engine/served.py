"""Hold a served model to one version. Its name can stand for other weights from one request to the next."""

import threading
from collections.abc import Iterable
from dataclasses import replace

from hsri_eval.records import Reply
from hsri_eval.store.folder import RunFolder

OTHER_VERSION = "model version"


class ServedVersion:
    """`known` are the versions that earlier replies named, of which the first counts."""

    def __init__(self, known: Iterable[str | None]) -> None:
        self._version = next(filter(None, known), None)
        self._claimed: set[RunFolder] = set()
        self._lock = threading.Lock()

    def checked(self, reply: Reply, folder: RunFolder) -> Reply:
        """A reply from another version keeps its words, and becomes a failure."""
        if not reply.model or reply.error is not None:
            return reply
        with self._lock:
            if folder not in self._claimed:
                self._version = folder.claim_served_version(self._version or reply.model)
                self._claimed.add(folder)
        if reply.model == self._version:
            return reply
        error = f"The server's model was {self._version}, and is now {reply.model}. One score cannot be of both."
        return replace(reply, error=error, cause=OTHER_VERSION, finish="error")
