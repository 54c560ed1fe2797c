"""A user's file as text, however it was compressed and encoded."""

import io
import json
import zipfile
from pathlib import Path
from typing import IO, Any

from xopen import xopen

from hsri_eval.errors import InputError

MAX_BYTES = 1 << 30
_CHUNK = 1 << 16
_ZIP = (b"PK\x03\x04", b"PK\x05\x06")


def read_text(path: Path) -> str:
    """The text, with no byte-order mark and with every kind of line end as a line feed."""
    data = _unpack(path)
    try:
        text = io.TextIOWrapper(io.BytesIO(data), _encoding(data)).read()
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(
            f"{path}, line {line}: byte {error.object[error.start]:#x} is not {error.encoding.upper()}, and the file "
            'does not say which encoding it has. Save it as UTF-8 (in Excel, "CSV UTF-8").'
        ) from None
    return text.lstrip("\ufeff").rstrip("\x1a")


def _encoding(data: bytes) -> str:
    """Ask charset-normalizer only about text that is not Unicode, since it garbles a tenth of short UTF-8 texts."""
    unicode = json.detect_encoding(data)
    if data.isascii() or unicode != "utf-8" or not data.decode(errors="ignore").isascii():
        return unicode

    from charset_normalizer import from_bytes

    western = from_bytes(data, cp_isolation=["cp1252"]).best()
    return western.encoding if western else unicode


class _EndTracker(io.RawIOBase):
    """Notes whether a file was read to its end. bzip2 and xz stop silently at a damaged second stream."""

    def __init__(self, file: Any) -> None:
        self._file, self.peek, self.has_ended = file, file.peek, False

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        count: int = self._file.readinto(buffer)
        self.has_ended = count == 0
        return count


def _unpack(path: Path) -> bytes:
    data = io.BytesIO()
    try:
        with path.open("rb") as outer, _inside_any_zip(outer, path) as file:
            packed: Any = _EndTracker(file)
            unpacked = xopen(packed, "rb", threads=0)
            while chunk := unpacked.read(_CHUNK):
                data.write(chunk)
                if data.tell() > MAX_BYTES:
                    raise InputError(f"{path} holds over {MAX_BYTES >> 20:,} MB, which is the limit for one file.")
            if not packed.has_ended:
                raise EOFError("what follows cannot be unpacked")
    except InputError:
        raise
    except Exception as error:  # Each kind of compression has errors of its own.
        if isinstance(error, OSError) and error.strerror:
            raise InputError(f"Cannot read {path}: {error.strerror}.") from None
        line = data.getvalue().count(b"\n") + 1
        raise InputError(f"{path} is damaged at or after line {line}: {error}. Fetch it again.") from None
    return data.getvalue()


def _inside_any_zip(file: io.BufferedReader, path: Path) -> IO[bytes]:
    # Check the first bytes, because a truncated zip has lost the index by which `zipfile` recognises it.
    if not file.peek().startswith(_ZIP):
        return file
    with zipfile.ZipFile(file) as archive:
        names = [name for name in archive.namelist() if not name.endswith("/") and "__MACOSX" not in name]
        if len(names) != 1:
            raise InputError(
                f"{path} is an archive of several files. Unpack it, or if it is a workbook, call it .xlsx."
            )
        return archive.open(names[0])
