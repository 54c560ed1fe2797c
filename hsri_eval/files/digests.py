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
_WORTH_KEEPING = 1 << 22
_SETTLED_SECONDS = 2


def digest(pieces: Iterable[str]) -> str:
    total = hashlib.sha256()
    for piece in pieces:
        total.update(piece.encode("utf-8", "surrogatepass") + b"\0")
    return total.hexdigest()


def rank(seed: int, *names: str) -> str:
    """A sort key that shuffles things by their names, whatever else is sorted with them."""
    return digest((str(seed), *names))


def seeded(seed: int, *names: str) -> random.Random:
    """A generator of its own for each thing, so that no draw depends on which others were made."""
    return random.Random(int(rank(seed, *names)[:16], 16))


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def cache_folder() -> Path:
    usual = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "hsri-eval")
    return Path(os.environ.get("HSRI_EVAL_CACHE") or usual)


def kept_digest(path: Path) -> str:
    """The digest of a whole file, which is read again only once its size or its times have changed."""
    about = path.stat()
    # A file that has only just been written could change again within one tick of its clock.
    if about.st_size < _WORTH_KEEPING or time.time() - about.st_ctime < _SETTLED_SECONDS:
        return file_digest(path)
    stamp = digest(map(str, (path.resolve(), about.st_size, about.st_mtime_ns, about.st_ctime_ns)))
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
