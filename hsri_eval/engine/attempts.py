"""One file for each process that has worked on a run: its shard, how it ran, and how far it got."""

import os
import socket
import time
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from hsri_eval.engine.folder import RunFolder, read_json
from hsri_eval.engine.journal import unique_name
from hsri_eval.files.write import write_json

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
    started: float = field(default_factory=time.time)
    updated: float = field(default_factory=time.time)
    name: str = field(default_factory=unique_name)

    def save(self, folder: RunFolder) -> None:
        self.updated = time.time()
        write_json(folder.path / "attempts" / f"{self.name}.json", asdict(self))


def read_attempts(folder: RunFolder) -> list[Attempt]:
    """The oldest first."""
    return [Attempt(**read_json(path)) for path in sorted(folder.path.glob("attempts/*.json"))]
