"""Progress with the time left: a bar on a terminal, and a log line now and then anywhere else."""

import logging
import threading
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import contextmanager
from datetime import timedelta
from time import monotonic

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn

SECONDS_BETWEEN_LINES = 30.0
_SHORTEST_GAP, _LONGEST_GAP = 1.0, 30.0
log = logging.getLogger("hsri_eval")
console = Console(stderr=True)


def clock(seconds: float | None) -> str:
    return "unknown" if seconds is None else str(timedelta(seconds=round(seconds)))


class WorkClock:
    """A clock that stands still during work that is done only once, such as loading a model."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._pauses, self._paused_at, self._seconds_paused = 0, 0.0, 0.0

    def now(self) -> float:
        with self._lock:
            return (self._paused_at if self._pauses else monotonic()) - self._seconds_paused

    @contextmanager
    def paused(self) -> Iterator[None]:
        with self._lock:
            if not self._pauses:
                self._paused_at = monotonic()
            self._pauses += 1
        try:
            yield
        finally:
            with self._lock:
                self._pauses -= 1
                if not self._pauses:
                    self._seconds_paused += monotonic() - self._paused_at


class Countdown:
    """Counts finished steps, from any thread, and estimates the time left.

    `totals` has the number of steps in each part of the work, such as each run of a sweep. The pace is measured from
    the first step on, since the wait for that step holds whatever had to load or warm up.
    """

    def __init__(self, totals: Mapping[Hashable, int], work_clock: WorkClock | None = None) -> None:
        self._totals, self.total = totals, sum(totals.values())
        self._left = dict(totals)
        self._clock, self._lock = work_clock or WorkClock(), threading.RLock()
        self.done = 0
        self._worked: Counter[Hashable] = Counter()
        self._free_since_work: Counter[Hashable] = Counter()
        """Free steps before a part's first real one, such as the copies of a smaller run, say nothing of the rest."""
        self._created = self._measured_at = self._clock.now()
        self._first_at: float | None = None
        self._seconds_a_step: float | None = None
        self._show: Callable[[], None] = lambda: None

    def advance(self, count: int = 1, part: Hashable = None, *, is_free: bool = False) -> None:
        """A free step took no work, as when a reply is copied from another run."""
        with self._lock:
            if not is_free:
                self._measure()
                self._worked[part] += count
            elif self._worked[part]:
                self._free_since_work[part] += count
            self._left[part] -= count
            self.done += count
            self._show()

    def _measure(self) -> None:
        now = self._clock.now()
        if self._first_at is None:
            self._first_at = self._measured_at = now
            return
        # Replies come in bursts, and within a burst the pace looks too fast. The wait for the first reply shows how
        # far apart bursts are, so measuring no more often than this tends to fall on the start of one.
        gap = min(max((self._first_at - self._created) / 2, _SHORTEST_GAP), _LONGEST_GAP)
        if now - self._measured_at >= gap:
            self._measured_at = now
            self._seconds_a_step = (now - self._first_at) / self._worked.total()

    def seconds_left(self) -> float | None:
        """None until a pace has been measured."""
        with self._lock:
            if self.done >= self.total:
                return 0.0
            if self._seconds_a_step is None:
                return None
            return self._seconds_a_step * sum(left * self._share_of_work(part) for part, left in self._left.items())

    def _share_of_work(self, part: Hashable) -> float:
        """The share of a part's remaining steps that will not be free, if it goes on as it has so far."""
        if worked := self._worked[part]:
            return worked / (worked + self._free_since_work[part])
        return 1.0 if self._left[part] == self._totals[part] else 0.0

    @contextmanager
    def shown(self, label: str) -> Iterator[None]:
        if console.is_terminal and self.total:
            left = TextColumn("time left {task.fields[left]}")
            columns = (TextColumn(label, markup=False), BarColumn(), MofNCompleteColumn(), left)
            with Progress(*columns, console=console, transient=True) as bar:
                task = bar.add_task(label, total=self.total, completed=self.done, left=clock(None))
                self._show = lambda: bar.update(task, completed=self.done, left=clock(self.seconds_left()))
                yield
            return
        logged_at = monotonic()

        def log_now_and_then() -> None:
            nonlocal logged_at
            if (now := monotonic()) - logged_at >= SECONDS_BETWEEN_LINES:
                logged_at = now
                log.info("%s: %d of %d, time left %s", label, self.done, self.total, clock(self.seconds_left()))

        self._show = log_now_and_then
        yield


@contextmanager
def progress(label: str, total: int, work_clock: WorkClock | None = None) -> Iterator[Callable[[int], None]]:
    """Yield a thread-safe function that counts finished steps."""
    countdown = Countdown({None: total}, work_clock)
    with countdown.shown(label):
        yield countdown.advance
