"""Which replica answers each request, and when a clip may start."""

import math
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from hsri_eval.records import Request

FULLEST = 0.8
"""Of a cache, the most that clips in flight may need. The rest holds what has just finished, which leaves last."""
_POLL_SECONDS = 0.2


@dataclass(frozen=True)
class Room:
    """In vLLM's two caches: that of prompts' prefixes, and that of processed pictures."""

    tokens: float = math.inf
    pixel_bytes: float = math.inf


@dataclass(eq=False)
class _Batch:
    replica: int
    needs: Room
    unanswered: int


@dataclass
class _Replica:
    room: Room
    requests: int = 0
    batches: list[_Batch] = field(default_factory=list)

    def holds(self, needs: Room) -> bool:
        """A clip that is larger than a cache goes alone."""
        every = [needs, *(batch.needs for batch in self.batches)]
        tokens, pixel_bytes = sum(own.tokens for own in every), sum(own.pixel_bytes for own in every)
        return not self.batches or (
            tokens <= FULLEST * self.room.tokens and pixel_bytes <= FULLEST * self.room.pixel_bytes
        )


class Router:
    """Each replica has caches of its own, so all that is asked about a clip goes to one, while that has room."""

    def __init__(self, rooms: Sequence[Room], stop: threading.Event) -> None:
        self._replicas, self._stop = [_Replica(room) for room in rooms], stop
        self._changed = threading.Condition()
        self._homes: dict[str, int] = {}
        self._batches: dict[Request, _Batch] = {}

    def admit(self, requests: Sequence[Request], clip: str, needs: Room) -> bool:
        """Wait until a replica has room for requests that share a view. Gives False if the run stops first."""
        with self._changed:
            allowed = [self._homes[clip]] if clip in self._homes else range(len(self._replicas))
            while not (able := [index for index in allowed if self._replicas[index].holds(needs)]):
                if self._stop.is_set():
                    return False
                self._changed.wait(_POLL_SECONDS)
            batch = _Batch(self._least_busy(able), needs, len(requests))
            self._homes[clip] = batch.replica
            self._replicas[batch.replica].batches.append(batch)
            self._replicas[batch.replica].requests += len(requests)
            self._batches |= dict.fromkeys(requests, batch)
            return True

    @contextmanager
    def placed(self, request: Request) -> Iterator[int]:
        """The replica for a request. One that was not admitted has no footage, and can go anywhere."""
        with self._changed:
            batch = self._batches.pop(request, None)
            index = batch.replica if batch else self._least_busy(range(len(self._replicas)))
            replica = self._replicas[index]
            if not batch:
                replica.requests += 1
        try:
            yield index
        finally:
            with self._changed:
                replica.requests -= 1
                if batch:
                    batch.unanswered -= 1
                    if not batch.unanswered:
                        replica.batches.remove(batch)
                        self._changed.notify_all()

    def _least_busy(self, indices: Sequence[int]) -> int:
        return min(indices, key=lambda index: self._replicas[index].requests)
