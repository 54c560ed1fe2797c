"""Fetch a data file once, into a cache that never holds half of one."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from http.client import HTTPException
from pathlib import Path
from urllib.request import urlopen

from hsri_eval.errors import InputError
from hsri_eval.files.digests import digest, file_digest
from hsri_eval.files.write import replacing
from hsri_eval.process.progress import log


@dataclass(frozen=True)
class Download:
    url: str
    sha256: str


def cache_folder() -> Path:
    base = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return Path(os.environ.get("HSRI_EVAL_CACHE") or base / "hsri-eval")


def data_files(data: Sequence[str], download: Download) -> list[Path]:
    """The files of --data, or else the download."""
    return [Path(path) for path in data] or [fetch(download)]


def fetch(download: Download) -> Path:
    name = download.url.rpartition("/")[2]
    path = cache_folder() / digest([download.url])[:16] / name
    if path.is_file() and file_digest(path) == download.sha256:
        return path
    log.info("Downloading %s", download.url)
    try:
        with replacing(path) as scratch, urlopen(download.url, timeout=60) as response:
            scratch.write_bytes(response.read())
            if file_digest(scratch) != download.sha256:
                raise OSError(f"its SHA-256 is not {download.sha256}")
    except (OSError, HTTPException) as error:
        raise InputError(
            f"Cannot download the data: {error}. Fetch {download.url} on a machine that has a network, "
            f"and pass it with --data {name}."
        ) from None
    return path
