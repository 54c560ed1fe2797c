"""How to treat any server: its key, what its errors mean, and one layer of retries and rate limiting."""

import os
import random
import threading
import time
from collections.abc import Callable, Mapping
from typing import TypeVar

from hsri_eval.errors import Halt, InputError, ItemFailure
from hsri_eval.settings import Settings

DEFAULT_CONCURRENCY = 8
FIRST_WAIT = 0.5
LONGEST_WAIT = 60.0
LONGEST_RETRY_AFTER = 600.0
FAILURES_IN_A_ROW = 20
T = TypeVar("T")


class Transient(ItemFailure):
    """A failure that another try may not meet. `wait` is the pause that the server asked for."""

    def __init__(self, cause: str, message: str, wait: float = 0.0) -> None:
        super().__init__(cause, message)
        self.wait = wait


def read_key(variable: str) -> str:
    if key := os.environ.get(variable, "").strip():
        return key
    raise InputError(f"The environment variable {variable} should hold the server's key, and it is not set.")


def status_error(status: int, message: str, headers: Mapping[str, str], key_advice: str) -> Exception:
    """What an HTTP status means for the run."""
    message = f"HTTP {status}: {message}"
    if status in (401, 403):
        return InputError(f"The server refused the key. {key_advice} {message}")
    if status == 404:
        return InputError(f"The server does not know this model or address. {message}")
    if status == 402:
        return Halt(f"The account's quota is spent. {message}")
    if status in (408, 409, 429) or status >= 500:
        try:
            wait = float(headers.get("retry-after", 0))
        except ValueError:
            wait = 0.0
        return Transient("rate limit" if status == 429 else "server", message, wait)
    return ItemFailure("request refused", message)


class Retrier:
    """Shared by all the threads that talk to one server."""

    def __init__(self, settings: Settings, stop: threading.Event) -> None:
        self._retries = settings.retries
        self._spacing = 60 / settings.rate_limit if settings.rate_limit else 0.0
        self._stop = stop
        self._lock = threading.Lock()
        self._next_start = 0.0
        self._failures = 0
        self._fatal: Exception | None = None

    def call(self, send: Callable[[], T]) -> T:
        pause, attempt = 0.0, 0
        while True:
            self._wait(pause)
            try:
                result = send()
            except (Halt, InputError) as error:
                self._fatal = error
                raise
            except Transient as error:
                if attempt == self._retries or error.wait > LONGEST_RETRY_AFTER:
                    self._count_failure(error)
                    raise
                pause = max(error.wait, min(LONGEST_WAIT, FIRST_WAIT * 2**attempt) * random.uniform(0.5, 1))
                attempt += 1
            else:
                self._failures = 0
                return result

    def _count_failure(self, error: Transient) -> None:
        with self._lock:
            self._failures += 1
            if self._failures >= FAILURES_IN_A_ROW:
                self._fatal = Halt(f"The server seems down: {self._failures} requests in a row failed. Last: {error}")

    def _wait(self, pause: float) -> None:
        self._stop.wait(pause)
        with self._lock:
            now = time.monotonic()
            start = max(now, self._next_start)
            self._next_start = start + self._spacing
        if self._fatal:
            raise self._fatal
        if self._stop.wait(start - now):
            raise Halt("Stopped.")
