"""Digests, and the seeded randomness that is built on them."""

import hashlib
import random
from collections.abc import Iterable
from pathlib import Path

_BLOCK = 1 << 16
_BLOCKS = 64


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


def quick_digest(path: Path) -> str:
    """A digest of a file's size and of blocks spread through it: videos and weights are too large to read whole."""
    size = path.stat().st_size
    if size <= _BLOCK * _BLOCKS:
        return file_digest(path)
    total = hashlib.sha256(str(size).encode())
    with path.open("rb") as file:
        for block in range(_BLOCKS):
            file.seek((size - _BLOCK) * block // (_BLOCKS - 1))
            total.update(file.read(_BLOCK))
    return total.hexdigest()
