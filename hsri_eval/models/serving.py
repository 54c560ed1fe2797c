"""How to treat any server: its key, what its errors mean, and one layer of retries and rate limiting."""

import os
import random
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import TypeVar

from hsri_eval.errors import Halt, InputError, ItemFailure
from hsri_eval.settings import Settings

DEFAULT_CONCURRENCY = 8
FIRST_WAIT = 0.5
LONGEST_WAIT = 60.0
LONGEST_RETRY_AFTER = 600.0
FAILURES_IN_A_ROW = 20
LONGEST_MESSAGE = 500
SHORTEST_SECRET = 6
"""A shorter key is a placeholder, such as `x`, and hiding it would garble the words by which errors are told apart."""
T = TypeVar("T")


class Transient(ItemFailure):
    """A failure that another try may not meet. `wait` is the pause that the server asked for."""

    def __init__(self, cause: str, message: str, wait: float = 0.0) -> None:
        super().__init__(cause, message)
        self.wait = wait


def read_key(variable: str) -> str:
    key = os.environ.get(variable, "").strip()
    if not key:
        raise InputError(f"The environment variable {variable} should hold the server's key, and it is not set.")
    # HTTP libraries quote a header that they cannot send, escaped so that `hide_key` would miss it.
    if not (key.isascii() and key.isprintable()):
        raise InputError(f"The key in {variable} holds a line break or a character that is not ASCII. Set it again.")
    return key


def hide_key(message: str, key: str) -> str:
    """A server's words, fit for a file or a log."""
    return (message.replace(key, "[key]") if len(key) >= SHORTEST_SECRET else message)[:LONGEST_MESSAGE]


def _seconds_until(retry_after: str) -> float:
    """The header holds seconds or a date."""
    with suppress(ValueError):
        return max(0.0, float(retry_after))
    with suppress(ValueError):
        return max(0.0, parsedate_to_datetime(retry_after).timestamp() - time.time())
    return 0.0


def status_error(status: int, message: str, headers: Mapping[str, str], key_advice: str) -> Exception:
    """What an HTTP status means for the run."""
    message = f"HTTP {status}: {message}"
    if status in (401, 403):
        return InputError(f"The server refused the key. {key_advice} {message}")
    if status == 404:
        return InputError(f"The server does not know this model or address. {message}")
    if 300 <= status < 400:
        return InputError(f"The server has moved, and a key does not follow it. Name its new address. {message}")
    if status == 402:
        return Halt(f"The account's quota is spent. {message}")
    if status in (408, 409, 429) or status >= 500:
        wait = _seconds_until(headers.get("retry-after", ""))
        if wait > LONGEST_RETRY_AFTER:
            return Halt(f"The server asks for a pause of {wait:,.0f} seconds. {message}")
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
        pause, longest, attempt = 0.0, FIRST_WAIT, 0
        while True:
            self._wait(pause)
            try:
                result = send()
            except (Halt, InputError) as error:
                self._fatal = error
                raise
            except Transient as error:
                self._hold_back(error.wait)
                if attempt == self._retries:
                    self._count_failure(error)
                    raise
                pause, longest = longest * random.uniform(0.5, 1), min(LONGEST_WAIT, 2 * longest)
                attempt += 1
            else:
                self._failures = 0
                return result

    def _hold_back(self, seconds: float) -> None:
        """A pause that the server asks for is meant for every request."""
        with self._lock:
            self._next_start = max(self._next_start, time.monotonic() + seconds)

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
        stopped = not self._fatal and self._stop.wait(start - now)
        if self._fatal:
            raise self._fatal
        if stopped:
            raise Halt("Stopped.")
