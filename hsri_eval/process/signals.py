"""Stop within seconds on a signal. Replies are on disk from the moment they arrive, so even a hard exit loses none."""

import os
import signal
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from types import FrameType

GRACE_SECONDS = 4.0
STOP_SIGNALS = ("SIGINT", "SIGTERM", "SIGUSR1", "SIGUSR2", "SIGHUP")
_MESSAGE = b"Stopping. Every finished reply is saved, and the same command continues the run.\n"


@contextmanager
def stop_on_signals(names: Sequence[str] = STOP_SIGNALS) -> Iterator[threading.Event]:
    """An event that a signal sets. Requests in flight then have a moment to land before the process exits."""
    cancel, first = threading.Event(), threading.Lock()
    deadline = threading.Timer(GRACE_SECONDS, os._exit, [1])
    deadline.daemon = True

    def handle(number: int, frame: FrameType | None) -> None:
        if first.acquire(blocking=False):
            cancel.set()
            deadline.start()
            # Ctrl-C also ends a `tee` that was reading this.
            with suppress(OSError):
                os.write(2, _MESSAGE)

    numbers = [getattr(signal, name) for name in names if hasattr(signal, name) and not _is_ignored_hangup(name)]
    previous = {number: signal.signal(number, handle) for number in numbers}
    try:
        yield cancel
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


def _is_ignored_hangup(name: str) -> bool:
    """Under nohup, a run is meant to outlive its terminal."""
    return name == "SIGHUP" and signal.getsignal(signal.SIGHUP) == signal.SIG_IGN
