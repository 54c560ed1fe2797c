"""Digests, and the seeded randomness that is built on them."""

import hashlib
import os
import random
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from hsri_eval.files.write import write_text

_BLOCK = 1 << 16
_BLOCKS = 64
_MIN_BYTES_TO_CACHE = 1 << 22
_SETTLED_SECONDS = 2


def digest(pieces: Iterable[str]) -> str:
    total = hashlib.sha256()
    for piece in pieces:
        total.update(piece.encode("utf-8", "surrogatepass") + b"\0")
    return total.hexdigest()


def rank(seed: int, *names: str) -> str:
    """A sort key for a seeded shuffle. The order of two names does not depend on what else is sorted with them."""
    return digest((str(seed), *names))


def seeded(seed: int, *names: str) -> random.Random:
    """A random generator for these names alone, so that no draw depends on which other draws were made."""
    return random.Random(int(rank(seed, *names)[:16], 16))


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def cache_folder() -> Path:
    usual = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "hsri-eval")
    return Path(os.environ.get("HSRI_EVAL_CACHE") or usual)


def kept_digest(path: Path) -> str:
    """A file's digest, cached on disk. The file is read again only if its size or its timestamps change."""
    stat = path.stat()
    # A file that has only just been written could change again within one tick of its clock.
    if stat.st_size < _MIN_BYTES_TO_CACHE or time.time() - stat.st_ctime < _SETTLED_SECONDS:
        return file_digest(path)
    stamp = digest(map(str, (path.resolve(), stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)))
    kept = cache_folder() / "digests" / stamp
    with suppress(OSError):
        if len(known := kept.read_text()) == len(stamp):
            return known
    whole = file_digest(path)
    with suppress(OSError):  # Without a cache it is only slower.
        write_text(kept, whole)
    return whole


def quick_digest(path: Path) -> str:
    """A digest of a file's size and of blocks spread through it: a folder of videos is too large to read whole."""
    size = path.stat().st_size
    if size <= _BLOCK * _BLOCKS:
        return file_digest(path)
    total = hashlib.sha256(str(size).encode())
    with path.open("rb") as file:
        for block in range(_BLOCKS):
            file.seek((size - _BLOCK) * block // (_BLOCKS - 1))
            total.update(file.read(_BLOCK))
    return total.hexdigest()


def files_digest(paths: Iterable[Path]) -> str:
    """A digest of these files' contents, whatever their names and their order."""
    return digest(sorted(map(kept_digest, paths)))
