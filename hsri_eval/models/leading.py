"""Hand out requests so that one of each shared prefix lands before its fellows go, and finds them a cache."""

import threading
from collections import deque
from collections.abc import Iterator

from hsri_eval.records import Request

_TICK = 0.1


class Turns:
    """For any number of threads. While a clip's fellows wait for its leader, other clips keep those busy."""

    def __init__(self, requests: Iterator[Request], stop: threading.Event) -> None:
        self._requests, self._stop = requests, stop
        self._changed = threading.Condition()
        self._ready: deque[Request] = deque()
        self._waiting: dict[str, deque[Request]] = {}
        self._leaders: set[Request] = set()
        self._cached: set[str] = set()
        self._is_drawing = self._is_drawn_out = False

    def take(self) -> Request | None:
        while True:
            with self._changed:
                while not self._stop.is_set() and not self._ready and self._must_wait():
                    self._changed.wait(_TICK)
                if self._stop.is_set() or (self._is_drawn_out and not self._ready):
                    return None
                if self._ready:
                    return self._ready.popleft()
                self._is_drawing = True
            self._draw()

    def _must_wait(self) -> bool:
        return self._is_drawing or (self._is_drawn_out and bool(self._waiting))

    def _draw(self) -> None:
        """Outside the lock, since the next clip may still be decoding, or be waiting for room in the budget."""
        request = None
        try:
            request = next(self._requests, None)
        finally:
            with self._changed:
                self._is_drawing, self._is_drawn_out = False, request is None
                if request:
                    self._place(request)
                self._changed.notify_all() if self._is_drawn_out else self._changed.notify(2)

    def _place(self, request: Request) -> None:
        if request.shared in self._waiting:
            self._waiting[request.shared].append(request)
            return
        if request.shared and request.shared not in self._cached:
            self._waiting[request.shared] = deque()
            self._leaders.add(request)
        self._ready.append(request)

    def landed(self, request: Request, *, is_cached: bool) -> None:
        """After a leader that failed, the next of its fellows leads."""
        if not request.shared or request not in self._leaders:
            return
        with self._changed:
            self._leaders.remove(request)
            fellows = self._waiting[request.shared]
            if is_cached or not fellows:
                self._ready += self._waiting.pop(request.shared)
                self._cached |= {request.shared} if is_cached else set()
            else:
                self._leaders.add(fellows[0])
                self._ready.append(fellows.popleft())
            self._changed.notify_all()
