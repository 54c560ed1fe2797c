"""One file for each process that has worked on a run: its shard, how it ran, and how far it got."""

import os
import socket
import threading
import time
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from hsri_eval.engine.folder import RunFolder, read_json
from hsri_eval.engine.journal import unique_name
from hsri_eval.files.write import write_json

HEARTBEAT_SECONDS = 10.0
SILENT_SECONDS = 12 * HEARTBEAT_SECONDS
POLL_SECONDS = 1.0
State = Literal["running", "finished", "stopped", "refused"]


@dataclass
class Attempt:
    shard: int
    shards: int
    settings: dict[str, Any]
    """Those that may differ between the attempts at one run."""
    warnings: list[str]
    state: State = "running"
    message: str = ""
    replies: int = 0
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

    def save(self, folder: RunFolder) -> None:
        self.updated = time.time()
        write_json(folder.path / "attempts" / f"{self.name}.json", asdict(self))


def read_attempts(folder: RunFolder) -> list[Attempt]:
    """The oldest first."""
    return [Attempt(**read_json(path)) for path in folder.attempt_files()]


def outlast_siblings(folder: RunFolder, own: Attempt, count: int, cancel: threading.Event) -> None:
    """Wait until all `count` processes that this one's launcher started here have done their work."""
    while not cancel.is_set():
        siblings = {a.pid: a for a in read_attempts(folder) if (a.host, a.parent_pid) == (own.host, own.parent_pid)}
        to_come = len(siblings) < count and time.time() - own.started < SILENT_SECONDS
        if not to_come and all(a.state != "running" or a.silent for a in siblings.values()):
            return
        # Not `cancel.wait`: a signal handler sets the event, in this very thread, and needs its lock.
        time.sleep(POLL_SECONDS)
