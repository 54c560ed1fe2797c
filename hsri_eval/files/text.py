"""A user's file as text, however it was compressed and encoded."""

import bz2
import gzip
import io
import json
import lzma
import zipfile
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import IO, cast

from hsri_eval.errors import InputError

MAX_BYTES = 1 << 30
_CHUNK = 1 << 16


def first_bytes(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(8)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None


def read_text(path: Path) -> str:
    """The text, with no byte-order mark and with every kind of line end as a line feed."""
    data = _unpack(path)
    try:
        # This tells UTF-8, UTF-16 and UTF-32 apart in any text that begins in ASCII or with a mark. It never guesses.
        text = io.TextIOWrapper(io.BytesIO(data), json.detect_encoding(data)).read()
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(
            f"{path}, line {line}: byte {error.object[error.start]:#x} is not {error.encoding.upper()}, and the file "
            'does not say which encoding it has. Save it as UTF-8 (in Excel, "CSV UTF-8").'
        ) from None
    return text.lstrip("\ufeff").rstrip("\x1a")


def _unpack(path: Path) -> bytes:
    head = first_bytes(path)
    too_large = InputError(f"{path} holds over {MAX_BYTES >> 20:,} MB, which is the limit for one file.")
    if path.stat().st_size > MAX_BYTES:
        raise too_large
    data = io.BytesIO()
    try:
        for chunk in _chunks(path, head):
            data.write(chunk)
            if data.tell() > MAX_BYTES:
                raise too_large
    except (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
        line = data.getvalue().count(b"\n") + 1
        raise InputError(f"{path} is damaged at or after line {line}: {error}. Fetch it again.") from None
    return data.getvalue()


def _chunks(path: Path, head: bytes) -> Iterator[bytes]:
    with _open(path, head) as file:
        if head.startswith(b"BZh"):
            yield from _streams(file, bz2.BZ2Decompressor)
        elif head.startswith(b"\xfd7zXZ"):
            yield from _streams(file, lzma.LZMADecompressor)
        else:
            yield from iter(partial(file.read, _CHUNK), b"")


def _streams(file: IO[bytes], new: Callable[[], bz2.BZ2Decompressor | lzma.LZMADecompressor]) -> Iterator[bytes]:
    """`bz2.open`, `lzma.open` and the libraries built on them take a damaged second stream for the end of the file."""
    rest = b""
    while rest := rest or file.read(_CHUNK):
        if not (rest := rest.lstrip(b"\0")):
            continue
        stream = new()
        yield stream.decompress(rest, _CHUNK)
        while not stream.eof:
            more = file.read(_CHUNK) if stream.needs_input else b""
            if stream.needs_input and not more:
                raise EOFError("it ends in the middle of the compressed data")
            yield stream.decompress(more, _CHUNK)
        rest = stream.unused_data


def _open(path: Path, head: bytes) -> IO[bytes]:
    if head.startswith(b"\x1f\x8b"):
        return cast(IO[bytes], gzip.open(path))
    if head.startswith(b"PK\x03\x04"):
        with zipfile.ZipFile(path) as archive:
            names = [name for name in archive.namelist() if not name.endswith("/") and "__MACOSX" not in name]
            if len(names) != 1:
                raise InputError(f"{path} is a workbook or an archive of several files. Save the table as CSV.")
            return archive.open(names[0])
    return path.open("rb")
