"""A stand-in for the Hub and its Xet storage, which the real clients of both can download from."""

import hashlib
import json
from contextlib import contextmanager
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from support.file_server import serve

COMMIT = "c" * 40


@dataclass
class Hub:
    """Every repository has the `files`, and lists so many `unused` frames beside them."""

    files: dict[str, bytes]
    unused: int = 0
    gated: bool = False
    limited: int = 0
    """How many requests for a frame get a 429."""
    allowance: float = float("inf")
    """How many frames are sent before the 402s begin."""
    refused: int = 0
    frames: set[str] = field(default_factory=set)
    repositories: set[str] = field(default_factory=set)
    address: str = ""

    def variables(self, home, xet=False):
        own = {"HF_ENDPOINT": self.address, "HF_HOME": str(home), "HF_HUB_CACHE": str(home / "hub"), "HF_TOKEN": ""}
        quiet = {"HF_HUB_DISABLE_TELEMETRY": "1", "HF_XET_TELEMETRY_ENABLED": "false"}
        return own | quiet | {"HF_HUB_DISABLE_XET": str(int(not xet))}

    @contextmanager
    def serving(self):
        self._names = {}
        with serve(self._respond) as self.address:
            yield self

    def _respond(self, address):
        path = urlsplit(address).path
        if "/tree/" in path:
            self._names = {_hash(name): name for name in self.files}
            entries = [_entry(name, len(body), _hash(name)) for name, body in self.files.items()]
            entries += [_entry(f"unused/{index}.png", 1, f"{index:064x}") for index in range(self.unused)]
            return 200, {}, json.dumps(entries).encode()
        if "/xet-read-token/" in path:
            token = {"casUrl": self.address, "accessToken": "token", "exp": 2**33}
            headers = {"X-Xet-Cas-Url": self.address, "X-Xet-Access-Token": "token", "X-Xet-Token-Expiration": 2**33}
            return 200, headers, json.dumps(token).encode()
        if path.startswith("/api/"):
            return 200, {}, json.dumps({"id": "a/b", "sha": COMMIT}).encode()
        if path.startswith("/v1/reconstructions/"):
            return self._reconstruction(path.rpartition("/")[2])
        if path.startswith("/chunks/"):
            return 206, {}, _chunk(self.files[self._names[path.rpartition("/")[2]]])
        if "/resolve/" not in path:
            return 404, {}, b""
        repository, _, name = path.partition(f"/resolve/{COMMIT}/")
        self.repositories.add(repository.rpartition("/")[2])
        headers = {"X-Repo-Commit": COMMIT, "ETag": f'"{_hash(name)}"'}
        return self._refusal(name) or (200, headers, self.files[name])

    def _refusal(self, name):
        if self.gated:
            return 401, {"X-Error-Code": "GatedRepo"}, b""
        if not name.endswith(".png"):
            return None
        if self.limited > 0:
            self.limited -= 1
            return 429, {"Retry-After": 1}, b""
        if name not in self.frames and len(self.frames) >= self.allowance:
            self.refused += 1
            return 402, {}, b""
        self.frames.add(name)
        return None

    def _reconstruction(self, digest):
        """Each file is one chunk, in a block of its own."""
        body, chunks = self.files[self._names[digest]], {"start": 0, "end": 1}
        place = {"url": f"{self.address}/chunks/{digest}", "url_range": {"start": 0, "end": len(_chunk(body)) - 1}}
        answer = {
            "offset_into_first_range": 0,
            "terms": [{"hash": digest, "unpacked_length": len(body), "range": chunks}],
            "fetch_info": {digest: [place | {"range": chunks}]},
        }
        return self._refusal(self._names[digest]) or (200, {}, json.dumps(answer).encode())


def _hash(name):
    return hashlib.sha256(name.encode()).hexdigest()


def _entry(name, size, digest):
    stored = {"lfs": {"size": size, "oid": digest, "pointerSize": 130}, "xetHash": digest}
    return {"type": "file", "path": name, "size": size, "oid": "0"} | stored


def _chunk(body):
    """Its header is a version, the stored length, no compression, and the length."""
    length = len(body).to_bytes(3, "little")
    return b"\0" + length + b"\0" + length + body
