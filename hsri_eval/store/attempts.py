"""One file for each process that has worked on a run: its shard, how it ran, and how far it got."""

import os
import random
import socket
import threading
import time
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal

import psutil

from hsri_eval.errors import InputError
from hsri_eval.files.write import write_json
from hsri_eval.process.progress import log
from hsri_eval.records import Note
from hsri_eval.store import older
from hsri_eval.store.folder import RunFolder
from hsri_eval.store.journal import read_json, unique_name

HEARTBEAT_SECONDS = 10.0
SILENT_SECONDS = 12 * HEARTBEAT_SECONDS
POLL_SECONDS = 1.0
State = Literal["running", "finished", "stopped", "refused"]


@dataclass
class Attempt:
    shard: int
    shards: int
    settings: dict[str, Any]
    """The settings that may differ between the attempts at one run."""
    warnings: list[Note]
    state: State = "running"
    message: str = ""
    replies: int = 0
    seconds_left: float | None = None
    """The process's own estimate, as of `updated`. In a sweep it covers all the runs that are asked together."""
    model: dict[str, Any] = field(default_factory=dict)
    host: str = field(default_factory=socket.gethostname)
    pid: int = field(default_factory=os.getpid)
    parent_pid: int = field(default_factory=os.getppid)
    started: float = field(default_factory=time.time)
    updated: float = field(default_factory=time.time)
    name: str = field(default_factory=unique_name)

    @property
    def silent(self) -> bool:
        return time.time() - self.updated > SILENT_SECONDS

    @property
    def may_be_running(self) -> bool:
        return self.state == "running" and not self.silent and not self.is_known_dead

    @property
    def is_known_dead(self) -> bool:
        return self.host == socket.gethostname() and not psutil.pid_exists(self.pid)

    def overlaps(self, other: "Attempt") -> bool:
        """Shard I of N is the stretch of the items from I / N to (I + 1) / N."""
        starts_before_its_end = self.shard * other.shards < (other.shard + 1) * self.shards
        return starts_before_its_end and other.shard * self.shards < (self.shard + 1) * other.shards

    def path(self, folder: RunFolder) -> Path:
        return folder.path / "attempts" / f"{self.name}.json"

    def save(self, folder: RunFolder) -> None:
        self.updated = time.time()
        write_json(self.path(folder), asdict(self))


def read_attempts(folder: RunFolder) -> list[Attempt]:
    """The oldest first. A file that a crash left empty is skipped, since no score depends on it."""
    attempts = []
    for path in folder.attempt_files():
        with suppress(InputError, KeyError, TypeError, FileNotFoundError):
            saved = read_json(path)
            saved["settings"] = older.settings_of(saved["settings"])
            saved["warnings"] = [*map(older.note, saved["warnings"])]
            attempts.append(Attempt(**saved))
    return attempts


def take_share(folder: RunFolder, attempt: Attempt, cancel: threading.Event) -> None:
    """Save an attempt, unless another process is at work on the same items.

    Each process saves its attempt before it looks for others. If two start together, at least one sees the other.
    """
    while True:
        attempt.save(folder)
        rivals = _rivals(folder, attempt)
        if not rivals or cancel.is_set():
            return
        attempt.path(folder).unlink()
        rival = rivals[0]
        log.info("Process %d on %s has these items. Waiting to see whether it is alive.", rival.pid, rival.host)
        last_heard = {other.name: other.updated for other in rivals}
        while rivals and not cancel.is_set():
            time.sleep(POLL_SECONDS * random.random())
            rivals = _rivals(folder, attempt)
            if alive := [other for other in rivals if other.updated > last_heard.setdefault(other.name, other.updated)]:
                raise InputError(
                    f"Process {alive[0].pid} on {alive[0].host} is at work on shard {alive[0].shard}/{alive[0].shards} "
                    f"of {folder.path}, and both would pay for the same replies. Wait for it, or stop it."
                )


def _rivals(folder: RunFolder, attempt: Attempt) -> list[Attempt]:
    others = (other for other in read_attempts(folder) if other.name != attempt.name)
    return [other for other in others if other.overlaps(attempt) and other.may_be_running]


def outlast_siblings(folder: RunFolder, attempt: Attempt, count: int, cancel: threading.Event) -> None:
    """Wait for all `count` processes that the same launcher started on this host."""
    while not cancel.is_set():
        siblings = {
            a.pid: a for a in read_attempts(folder) if (a.host, a.parent_pid) == (attempt.host, attempt.parent_pid)
        }
        some_have_not_started = len(siblings) < count and time.time() - attempt.started < SILENT_SECONDS
        if not some_have_not_started and all(a.state != "running" or a.silent for a in siblings.values()):
            return
        cancel.wait(POLL_SECONDS)
