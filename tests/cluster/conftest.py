import ctypes
import os
import shutil
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import pytest
from support.chat_server import PATIENCE, ChatServer, items_by_text, saved_scores

import hsri_eval

CLONE_NEWNET = 0x40000000


@pytest.fixture(autouse=True)
def _isolated(monkeypatch):
    """This environment's programs come first, and no launcher or key of the developer's reaches a test."""
    monkeypatch.setenv("PATH", os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"], "/usr/sbin"]))
    for name in list(os.environ):
        if name.startswith(("OPENAI_", "SLURM_", "SBATCH_", "TORCHELASTIC_")) or name == "RANK":
            monkeypatch.delenv(name)


@pytest.fixture
def own_network():
    """Move this thread, and so every socket and process that it makes, to a network that has only loopback."""
    if sys.platform != "linux" or not shutil.which("ip"):
        pytest.skip("a network namespace needs Linux and `ip`, from iproute2")
    libc = ctypes.CDLL(None, use_errno=True)
    with Path("/proc/thread-self/ns/net").open() as usual:
        if libc.unshare(CLONE_NEWNET):
            pytest.skip(f"cannot make a network namespace, which needs root: {os.strerror(ctypes.get_errno())}")
        try:
            subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
            # Without a second address, getaddrinfo does not resolve even 127.0.0.1.
            subprocess.run(["ip", "address", "add", "127.0.0.2/8", "dev", "lo"], check=True)
            yield
        finally:
            assert libc.setns(usual.fileno(), CLONE_NEWNET) == 0


@pytest.fixture
def start(tmp_path):
    """Start a program, whose output is in its `log`. Whatever still runs when the test ends is ended."""
    started = []

    def begin(*command):
        log = tmp_path / f"{len(started)}-{Path(command[0]).name}.log"
        with log.open("w") as output:
            process = subprocess.Popen(
                [*map(str, command)], stdout=output, stderr=subprocess.STDOUT, cwd=tmp_path, start_new_session=True
            )
        process.log = log
        started.append(process)
        return process

    yield begin
    for process in reversed(started):
        if process.poll() is None:
            process.terminate()
            with suppress(subprocess.TimeoutExpired):
                process.wait(PATIENCE / 10)
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()


@pytest.fixture
def out(tmp_path):
    return tmp_path / "run"


@pytest.fixture
def flags(demo_data, out):
    """The arguments of a run of every demo item, at two frames, against a server."""

    def against(server):
        model = ["--model", "openai:mock", "--base-url", server.url, "--extractor", "rules"]
        return ["hsri", "--data", demo_data, "--frames", 2, *model, "--out", out]

    return against


@pytest.fixture(scope="session")
def undisturbed(demo_data, tmp_path_factory):
    """That run in one process, against a server that never fails: its `scores`, and its items' `texts` in order."""
    with ChatServer() as server:
        settings = {"data": demo_data, "frames": 2, "base_url": server.url, "extractor": "rules", "shard": "0/1"}
        run = hsri_eval.evaluate("hsri", "openai:mock", tmp_path_factory.mktemp("undisturbed"), **settings)
    assert run.complete
    return SimpleNamespace(scores=saved_scores(run.path), texts=[*items_by_text(run.path)])
