"""The real Hub client, in a process of its own, against a loopback stand-in for the Hub."""

import json
import os
import runpy
import subprocess
import sys
from pathlib import Path

import pytest
from support.chat_server import saved_replies
from support.fake_hub import COMMIT, Hub
from support.fakes import demo_rows, write_release


@pytest.fixture
def hub(demo_data, tmp_path):
    files = {f"D06_s001-001/{path.name}": path.read_bytes() for path in (demo_data / "D06_s001-001").iterdir()}
    files["data/test.parquet"] = (write_release(tmp_path, demo_rows()[-1:]) / "data" / "demo.parquet").read_bytes()
    with Hub(files).serving() as state:

        def command(*arguments, xet=False, **variables):
            return subprocess.run(
                [sys.executable, "-m", "hsri_eval", *map(str, arguments)],
                env=os.environ | state.variables(tmp_path / "home", xet) | variables,
                capture_output=True,
                text=True,
                timeout=120,
            )

        yield command, state


def test_fetch_takes_only_the_frames_needed_waits_out_the_limit_and_then_works_offline(hub):
    command, state = hub
    flags = ["hsri", "--subset", "empathic", "--tasks", "attribute", "--limit", 2, "--frames", 3]
    state.limited = 4
    fetched = command("fetch", *flags)
    assert fetched.returncode == 0, fetched.stderr
    assert (len(state.frames), state.limited) == (6, 0)
    assert "6 frames are to be downloaded" in fetched.stderr
    offline = command("check", *flags, HF_HUB_OFFLINE="1")
    assert (offline.returncode, "to be downloaded" in offline.stderr) == (0, False)
    missing = command("check", *flags[:-1], 8, HF_HUB_OFFLINE="1")
    assert (missing.returncode, "cannot download its frames" in missing.stdout) == (1, True)


def test_a_dry_run_counts_frames_and_downloads_none(hub):
    command, state = hub
    flags = ["--subset", "empathic", "--tasks", "attribute", "--limit", 2, "--frames", "3,video"]
    done = command("sweep", "hsri", *flags, "--model", "gemini:m", "--controls", "shuffled", "--dry-run", "--json")
    assert done.returncode == 0, done.stderr
    assert (json.loads(done.stdout)[0]["frames"], len(state.frames)) == (6, 0)


def test_describe_measures_the_releases_hours_and_downloads_no_frame(hub):
    command, state = hub
    done = command("describe", "hsri", "--subset", "empathic", "--json")
    assert done.returncode == 0, done.stderr
    # The last frame is number 910, at 15 a second, and stays for the 13 numbers between frames.
    assert json.loads(done.stdout)["recordings"]["overall"]["hours"] == pytest.approx(923 / 15 / 3600)
    assert not state.frames


def test_fetch_with_the_same_flags_is_the_remedy_for_a_run_with_no_network(hub, tmp_path):
    command, _ = hub
    flags = ["hsri", "--subset", "empathic", "--model", "baseline:first", "--frames", 0, "--extractor", "rules"]
    flags += ["--out", tmp_path / "run"]
    assert "`hsri-eval fetch` with the same flags" in command("run", *flags, HF_HUB_OFFLINE="1").stderr
    assert command("fetch", *flags, "--label", "First").returncode == 0
    assert command("run", *flags, HF_HUB_OFFLINE="1").returncode == 0


def test_the_default_is_all_three_subsets_pinned_to_their_commits(hub, tmp_path):
    command, state = hub
    assert command("run", "hsri", "--model", "baseline:first", "--out", tmp_path / "run").returncode == 0
    subsets = ["wellness_home", "wellness_dorm", "empathic"]
    assert state.repositories == {f"shrec_{name}" for name in subsets}
    assert json.loads((tmp_path / "run" / "run.json").read_text())["settings"]["subset"] == [
        f"{n}@{COMMIT}" for n in subsets
    ]
    assert command("run", "--config", tmp_path / "run" / "run.json", "--out", tmp_path / "run").returncode == 0


def test_no_access_says_where_to_ask_and_how_to_log_in(hub, tmp_path):
    command, state = hub
    state.gated = True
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


@pytest.mark.parametrize("xet", [False, True])
def test_a_spent_allowance_stops_the_run_with_its_cause_and_fails_no_item(hub, server, tmp_path, xet):
    command, state = hub
    flags = ["hsri", "--subset", "empathic", "--tasks", "attribute", "--frames", 2]
    run = ["run", *flags, "--model", "openai:mock", "--base-url", server.url, "--extractor", "rules"]
    state.allowance = 2
    stopped = command(*run, "--out", tmp_path / "run", xet=xet)
    assert (stopped.returncode, "allowance for downloads is spent" in stopped.stderr) == (1, True), stopped.stderr
    assert [reply for reply in saved_replies(tmp_path / "run") if "error" in reply] == []
    fetched = command("fetch", *flags, xet=xet)
    assert (fetched.returncode, "402" in fetched.stderr, "Traceback" in fetched.stderr) == (1, True, False)
    state.allowance = 1000
    assert command(*run, "--out", tmp_path / "run", xet=xet).returncode == 0


def test_fetch_takes_every_frame_of_a_raw_clip_since_the_model_picks_among_them(hub, tmp_path):
    command, state = hub
    frames = [f"P1_a/{15 * second}.png" for second in range(100)]
    mark = {"timestamp": {"start": 10, "end": 89.5}, "error": True, "attribute": {"Emotions": True}}
    row = {"ID": "P1_a", "transcript": "User A: (00:00:11) Hi", "Annotations_A": [repr(mark)], "framerate": 15}
    table = write_release(tmp_path, [row | {"frame_paths": frames}]) / "data" / "demo.parquet"
    picture = next(iter(state.files.values()))
    state.files = dict.fromkeys(frames, picture) | {"data/test.parquet": table.read_bytes()}
    fetched = command("fetch", "hsri", "--subset", "empathic", "--tasks", "attribute", "--annotators", 1, "--video")
    assert (state.frames, "80 frames are to be downloaded" in fetched.stderr) == (set(frames[10:90]), True)


@pytest.mark.slow
@pytest.mark.timed
def test_with_xet_a_frame_costs_no_more_at_the_size_of_the_release():
    cost = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "downloading.py"))["seconds_a_frame"]
    assert cost(150, listed=100_000) < 2 * cost(150, listed=1000)


SOME_CLIPS = ["hsri", "--subset", "empathic", "--tasks", "attribute", "--limit", 2, "--extractor", "rules"]


@pytest.fixture
def submit(hub, server, tmp_path):
    """`submit`, with an sbatch that notes how many frames have been downloaded. Gives the result and those counts."""
    (tmp_path / "bin").mkdir()
    count = f"find '{tmp_path}/home' -name '*.png' | wc -l >> '{tmp_path}/counts'"
    for name in ("sbatch", "srun"):
        (tmp_path / "bin" / name).write_text(f"#!/bin/sh\n{count}\necho Submitted batch job 7\n")
        (tmp_path / "bin" / name).chmod(0o755)
    (tmp_path / "counts").touch()

    def call(*flags, **variables):
        path = f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}"
        done = hub[0]("submit", *flags, PATH=path, **variables)
        return done, [*map(int, (tmp_path / "counts").read_text().split())]

    return call, [*SOME_CLIPS, "--model", "openai:mock", "--base-url", server.url, "--out", tmp_path / "run"]


@pytest.mark.parametrize("frames", ["1,3", "0,video"])
def test_submit_downloads_a_sweeps_frames_first_so_that_its_job_needs_no_network(hub, submit, frames):
    (command, state), (call, flags) = hub, submit
    done, counts = call(*flags, "--frames", frames)
    assert (done.returncode, counts) == (0, [len(state.frames)]), done.stderr
    assert "frames are to be downloaded" in done.stderr
    swept = command("sweep", *flags, "--frames", frames, "--no-report", HF_HUB_OFFLINE="1")
    assert swept.returncode == 0, swept.stderr


def test_submit_downloads_the_frames_that_a_control_borrows(hub, submit, tmp_path):
    (command, state), (call, flags) = hub, submit
    [row], picture = demo_rows()[-1:], next(iter(state.files.values()))
    frames = [f"P1_a/{15 * second}.png" for second in range(100)]
    other = row | {name: "P1_a" for name in row if name.lower() == "id"} | {"frame_paths": frames}
    table = write_release(tmp_path / "two", [row, other]) / "data" / "demo.parquet"
    state.files |= dict.fromkeys(frames, picture) | {"data/test.parquet": table.read_bytes()}
    flags += ["--limit", 1, "--frames", 2, "--control", "other-recording"]
    done, counts = call(*flags)
    assert (done.returncode, counts) == (0, [4]), done.stderr
    assert command("run", *flags, "--no-report", HF_HUB_OFFLINE="1").returncode == 0


def test_submit_downloads_nothing_in_a_dry_run_and_sends_no_job_that_could_show_nothing(hub, submit):
    (_, state), (call, flags) = hub, submit
    assert (call(*flags, "--dry-run")[0].returncode, state.frames) == (0, set())
    done, counts = call(*flags, HF_HUB_OFFLINE="1")
    assert (done.returncode, counts, "hsri-eval fetch" in done.stderr) == (2, [], True), done.stderr
    state.allowance = 2
    done, counts = call(*flags)
    assert (done.returncode, counts, "allowance" in done.stderr) == (1, [], True), done.stderr


def test_a_clip_that_cannot_be_downloaded_is_named_and_does_not_hold_back_the_rest(hub, submit):
    (command, _), (call, flags) = hub, submit
    assert command("fetch", *SOME_CLIPS, "--limit", 1, "--frames", 3).returncode == 0
    done, counts = call(*flags, "--frames", 3, HF_HUB_OFFLINE="1")
    assert (done.returncode, counts, "1 of 2 clips lack their frames" in done.stderr) == (0, [3], True), done.stderr


LOADS = """
import pathlib, sys, hsri_eval

class Local(hsri_eval.Model):
    takes = frozenset({"images"})

    def load(self):
        print(len([*pathlib.Path(sys.argv[1]).rglob("*.png")]))

    def reply(self, request):
        return hsri_eval.Reply("(1)")

settings = dict(subset="empathic", tasks="attribute", limit=2, frames=3, extractor="rules", report=False)
assert hsri_eval.evaluate("hsri", Local, **settings).complete
"""


@pytest.mark.parametrize(("variables", "frames"), [({}, 6), ({"SLURM_JOB_ID": "7"}, 0)], ids=["alone", "in a job"])
def test_a_local_model_loads_once_its_frames_are_here_unless_a_job_holds_the_gpus(hub, tmp_path, variables, frames):
    variables = os.environ | hub[1].variables(tmp_path / "home") | variables
    done = subprocess.run(
        [sys.executable, "-c", LOADS, tmp_path / "home"], env=variables, capture_output=True, text=True
    )
    assert (done.returncode, done.stdout) == (0, f"{frames}\n"), done.stderr
