"""The life of our own vLLM, against a fake one."""

import os
import shlex
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
from support.chat_server import saved_replies, wait_until

FAKE = shlex.join([sys.executable, str(Path(__file__).parents[1] / "support" / "fake_vllm.py")])
OWNER = """
import os, pathlib, sys
from hsri_eval.process.child import Child
child = Child(["sh", "-c", "sleep 60 & echo $$ $!; wait"], os.environ, pathlib.Path(sys.argv[1]), "secret")
child.ended.wait()
"""


def is_gone(pid):
    try:
        return psutil.Process(int(pid)).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.fixture
def run(ask, tmp_path):
    (tmp_path / "config.json").write_text('{"model_type": "fake"}')
    return lambda vllm=FAKE: ask(model=f"vllm:{tmp_path}", base_url=None, vllm=vllm, concurrency=1)


def test_a_run_outlasts_servers_that_fail_and_leaves_none_behind(run, out, monkeypatch):
    assert "make vllm" in run("/no/such/vllm").err
    monkeypatch.setenv("FAKE_VLLM_DIES_AT", "0")
    assert "could not start: ValueError: no room" in run().err
    monkeypatch.setenv("FAKE_VLLM_DIES_AT", "3")
    died = run()
    assert (died.code, "signal 9" in died.err, len(saved_replies(out))) == (1, True, 2)
    monkeypatch.delenv("FAKE_VLLM_DIES_AT")
    assert (run().code, len(saved_replies(out))) == (0, 4)
    assert run("/no/such/vllm").code == 0
    assert [is_gone(log.read_text().split()[1]) for log in out.glob("logs/*")] == [True] * 3


def test_a_child_and_its_own_children_end_when_their_owner_is_killed(tmp_path):
    log = tmp_path / "log"
    with subprocess.Popen([sys.executable, "-c", OWNER, log], cwd=Path(__file__).parents[2]) as owner:
        wait_until(lambda: log.exists() and log.read_text(), "it has started")
        pids = log.read_text().split()
        assert [is_gone(pid) for pid in pids] == [False, False]
        os.kill(owner.pid, 9)
    wait_until(lambda: all(map(is_gone, pids)), "both have ended")
