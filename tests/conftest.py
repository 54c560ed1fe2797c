import gc
import os
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest
from support.chat_server import ChatServer

import hsri_eval
from hsri_eval.cli import app, main
from hsri_eval.process.progress import log

if "PYTEST_XDIST_WORKER" in os.environ:
    os.environ.setdefault("OMP_NUM_THREADS", "1")  # There is a worker for each core already.

SHARED = Path(__file__).resolve().parents[2] / "shared" / "data"


@pytest.fixture(scope="session")
def shared_data():
    if not SHARED.is_dir():
        pytest.skip("the reference data in ../shared/data is absent")
    return SHARED


@pytest.fixture(scope="module", autouse=True)
def _old_objects_left_alone():
    """torch and transformers bring millions of objects, which each later collection of garbage would walk again."""
    gc.collect()
    gc.freeze()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    """CI has everything that a test can need, so a skip there would hide a test that never runs."""
    report = yield
    if report.skipped and os.environ.get("HSRI_EVAL_NO_SKIPS"):
        report.outcome = "failed"
    return report


@pytest.fixture(scope="session")
def demo_data():
    return hsri_eval.demo_data()


@pytest.fixture(autouse=True)
def _temporary_runs(tmp_path_factory, monkeypatch):
    """A run with no `out` goes to a temporary folder, which pytest should be the one to clear."""
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path_factory.getbasetemp()))


@pytest.fixture(scope="session")
def vllm_command():
    if not (command := os.environ.get("HSRI_EVAL_TEST_VLLM")):
        pytest.skip("HSRI_EVAL_TEST_VLLM names no vLLM")
    return command


@pytest.fixture
def real_vllm(vllm_command, monkeypatch):
    """The flags for a real model in it."""
    from hsri_eval.models.checkpoint import Checkpoint

    name = "HuggingFaceTB/SmolVLM2-256M-Video-Instruct"
    Checkpoint(name).download()
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    return ["--model", f"vllm:{name}", "--vllm", vllm_command]


@pytest.fixture
def server():
    with ChatServer() as server:
        yield server


@pytest.fixture
def cli(capsys, monkeypatch):
    """Run a command in this process, and give its `code`, `out` and `err`."""

    def call(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as ended, monkeypatch.context() as patch:
            # The command line takes over the package's logger, which other tests listen to.
            for name in ("handlers", "propagate"):
                patch.setattr(log, name, getattr(log, name))
            # A plug-in's flags are added to the command itself.
            for command in (
                info.callback for info in app.registered_commands if hasattr(info.callback, "__signature__")
            ):
                for name in ("__signature__", "__annotations__"):
                    patch.setattr(command, name, getattr(command, name))
            main([str(argument) for argument in arguments])
        printed = capsys.readouterr()
        return SimpleNamespace(code=ended.value.code or 0, out=printed.out, err=printed.err)

    return call


@pytest.fixture(scope="module")
def chromium():
    from playwright.sync_api import expect, sync_playwright

    if not (path := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    expect.set_options(timeout=30_000)  # Another worker may be running a model.
    quiet = ("gpu", "quic", "background-networking", "component-update", "sync")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=[f"--disable-{name}" for name in quiet])
