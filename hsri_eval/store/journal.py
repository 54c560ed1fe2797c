"""A folder of JSON Lines files. Each writer appends to a separate file, so processes need no lock."""

import json
import os
import re
import threading
import time
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import ujson

from hsri_eval.errors import InputError
from hsri_eval.files.write import to_line

SECONDS_BETWEEN_SYNCS = 2.0


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_text(encoding="utf-8"))
    except ValueError as error:
        raise InputError(f"{path} is damaged: {error}.") from None


@contextmanager
def rows_of(place: Path) -> Iterator[None]:
    try:
        yield
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"{place} holds a row that hsri-eval did not write ({error!r}).") from None


def unique_name() -> str:
    """Names sort by the time at which they were made."""
    return f"{datetime.now(UTC):%Y%m%dT%H%M%S.%f}-{uuid.uuid4().hex[:8]}"


def named_uniquely(folder: Path, suffix: str) -> list[Path]:
    """The files whose names came from `unique_name`, the oldest first."""
    return sorted(path for path in folder.glob(f"*{suffix}") if re.fullmatch(r"\d{8}T\d{6}\.\d{6}-\w{8}", path.stem))


class Journal:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._lock = threading.Lock()
        self._file: int | None = None
        self._synced = 0.0

    def append(self, row: Mapping[str, Any]) -> None:
        """Unbuffered, so the row outlives this process from the moment that the call returns."""
        data = to_line(row).encode()
        with self._lock:
            if self._file is None:
                self.folder.mkdir(parents=True, exist_ok=True)
                self._file = os.open(
                    self.folder / f"{unique_name()}.jsonl", os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666
                )
            try:
                while data:
                    data = data[os.write(self._file, data) :]
            except BaseException:
                # Whatever followed a torn line would be damaged too, so the next row starts a new file.
                os.close(self._file)
                self._file = None
                raise
            if time.monotonic() - self._synced > SECONDS_BETWEEN_SYNCS:
                os.fsync(self._file)
                self._synced = time.monotonic()

    def close(self) -> None:
        with self._lock:
            if self._file is not None:
                file, self._file = self._file, None
                os.fsync(file)
                os.close(file)

    def read(self) -> Iterator[dict[str, Any]]:
        """Every row, oldest file first. A last line that is torn, or still being written, is skipped."""
        for path in self._files():
            # Read the file at once. Otherwise a line that a writer finishes meanwhile would arrive in two halves.
            lines = path.read_text(encoding="utf-8", errors="replace").rstrip().split("\n")
            for number, line in enumerate(lines, 1):
                try:
                    row = ujson.loads(line)
                except ValueError:
                    row = None
                if isinstance(row, dict) and "id" in row:
                    yield row
                elif line.strip() and number < len(lines):
                    raise InputError(f"{path}, line {number} is damaged. Delete that line, and its item is done again.")

    def size(self) -> int:
        return sum(path.stat().st_size for path in self._files())

    def _files(self) -> list[Path]:
        # Copying a folder from a Mac puts a ._NAME beside each file.
        return sorted(self.folder.glob("[!.]*.jsonl"))
