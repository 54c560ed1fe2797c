"""The real Hub client, in a process of its own, against a loopback stand-in for the Hub."""

import hashlib
import json
import os
import subprocess
import sys
from urllib.parse import urlsplit

import pytest
from support.fakes import demo_rows, write_release
from support.file_server import serve

COMMIT = "c" * 40


@pytest.fixture
def hub(demo_data, tmp_path):
    files = {f"D06_s001-001/{path.name}": path.read_bytes() for path in (demo_data / "D06_s001-001").iterdir()}
    files["data/test.parquet"] = (write_release(tmp_path, demo_rows()[-1:]) / "data" / "demo.parquet").read_bytes()
    state = {"gated": False, "limited": 0, "frames": set(), "repositories": set()}

    def respond(address):
        path = urlsplit(address).path
        if "/tree/" in path:
            listing = [{"type": "file", "path": name, "size": len(body), "oid": "0"} for name, body in files.items()]
            return 200, {}, json.dumps(listing).encode()
        if path.startswith("/api/"):
            return 200, {}, json.dumps({"id": "a/b", "sha": COMMIT}).encode()
        if state["gated"]:
            return 401, {"X-Error-Code": "GatedRepo"}, b""
        repository, _, name = path.partition(f"/resolve/{COMMIT}/")
        state["repositories"].add(repository.rpartition("/")[2])
        if name.endswith(".png"):
            if state["limited"] > 0:
                state["limited"] -= 1
                return 429, {"Retry-After": 1}, b""
            state["frames"].add(name)
        return 200, {"X-Repo-Commit": COMMIT, "ETag": f'"{hashlib.sha256(files[name]).hexdigest()}"'}, files[name]

    with serve(respond) as address:

        def command(*arguments, **variables):
            own = {"HF_ENDPOINT": address, "HF_HOME": str(tmp_path / "home"), "HF_HUB_CACHE": str(tmp_path / "hub")}
            return subprocess.run(
                [sys.executable, "-m", "hsri_eval", *map(str, arguments)],
                env=os.environ | own | {"HF_TOKEN": "", "HF_HUB_DISABLE_TELEMETRY": "1"} | variables,
                capture_output=True,
                text=True,
                timeout=120,
            )

        yield command, state


def test_fetch_takes_only_the_frames_needed_waits_out_the_limit_and_then_works_offline(hub):
    command, state = hub
    flags = ["hsri", "--subset", "empathic", "--tasks", "attribute", "--limit", 2, "--frames", 3]
    state["limited"] = 4
    fetched = command("fetch", *flags)
    assert fetched.returncode == 0, fetched.stderr
    assert (len(state["frames"]), state["limited"]) == (6, 0)
    assert "6 frames are to be downloaded" in fetched.stderr
    offline = command("check", *flags, HF_HUB_OFFLINE="1")
    assert (offline.returncode, "to be downloaded" in offline.stderr) == (0, False)
    missing = command("check", *flags[:-1], 8, HF_HUB_OFFLINE="1")
    assert (missing.returncode, "cannot download its frames" in missing.stdout) == (1, True)


def test_the_default_is_all_three_subsets_pinned_to_their_commits(hub, tmp_path):
    command, state = hub
    assert command("run", "hsri", "--model", "baseline:first", "--out", tmp_path / "run").returncode == 0
    subsets = ["wellness_home", "wellness_dorm", "empathic"]
    assert state["repositories"] == {f"shrec_{name}" for name in subsets}
    assert json.loads((tmp_path / "run" / "run.json").read_text())["settings"]["subset"] == [
        f"{n}@{COMMIT}" for n in subsets
    ]
    assert command("run", "--config", tmp_path / "run" / "run.json", "--out", tmp_path / "run").returncode == 0


def test_no_access_says_where_to_ask_and_how_to_log_in(hub, tmp_path):
    command, state = hub
    state["gated"] = True
    done = command("items", "hsri", "--subset", "wellness_home", "--out", tmp_path / "items.jsonl")
    assert done.returncode == 2
    assert "https://huggingface.co/datasets/MIT-personal-robots/shrec_wellness_home" in done.stderr
    assert "hf auth login" in done.stderr


def test_a_proxy_that_cannot_be_used_is_named_without_its_password(hub, tmp_path):
    command, _ = hub
    proxy = dict.fromkeys(["ALL_PROXY", "all_proxy"], "socks://me:hunter2@127.0.0.1:1")
    done = command("items", "hsri", "--out", tmp_path / "items.jsonl", **proxy)
    assert (done.returncode, "The proxy settings in ALL_PROXY" in done.stderr) == (2, True)
    assert ("Traceback" in done.stderr, "hunter2" in done.stderr) == (False, False)
