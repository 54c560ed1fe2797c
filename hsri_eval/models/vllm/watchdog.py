"""Tell a server that is slow from one that hangs."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

LONGEST_POLL_SECONDS = 10.0


class Watchdog:
    """Calls `give_up` once requests have waited `patience` seconds with no reply, and no other sign of work."""

    def __init__(
        self, is_at_work: Callable[[], bool], patience: float, give_up: Callable[[], None], ended: threading.Event
    ) -> None:
        self._is_at_work, self._patience, self._give_up, self._ended = is_at_work, patience, give_up, ended
        self._lock = threading.Lock()
        self._waiting = 0
        self._last_sign = time.monotonic()
        threading.Thread(target=self._watch, daemon=True).start()

    @contextmanager
    def waiting(self) -> Iterator[None]:
        with self._lock:
            if not self._waiting:
                self._last_sign = time.monotonic()
            self._waiting += 1
        try:
            yield
        finally:
            with self._lock:
                self._waiting -= 1
                self._last_sign = time.monotonic()

    def _watch(self) -> None:
        poll = min(LONGEST_POLL_SECONDS, self._patience / 4)
        while not self._ended.wait(poll):
            if not self._waiting or time.monotonic() - self._last_sign < poll:
                continue
            if self._is_at_work():
                self._last_sign = time.monotonic()
            elif time.monotonic() - self._last_sign > self._patience:
                self._give_up()
