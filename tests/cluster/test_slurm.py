"""A real single-node Slurm, in a network of the test's own."""

import json
import os
import re
import shlex
import shutil
import socket
import subprocess
import tempfile
import threading
from collections import Counter
from pathlib import Path

import pytest
from support.chat_server import (
    HANG,
    PATIENCE,
    ChatServer,
    saved_replies,
    saved_scores,
    steady,
    wait_until,
)

import hsri_eval

pytestmark = pytest.mark.cluster

MANUAL = Path(__file__).parents[2] / "docs" / "guides" / "cluster.md"
CONF = """
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmUser=root
AuthInfo=socket={home}/munge.socket,cred_expire=10
StateSaveLocation={home}/state
SlurmdSpoolDir={home}/spool
SlurmctldPidFile={home}/slurmctld.pid
SlurmdPidFile={home}/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
JobAcctGatherType=jobacct_gather/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
GresTypes=gpu
SlurmdParameters=config_overrides
SchedulerParameters=sched_interval=1,batch_sched_delay=0
PreemptType=preempt/partition_prio
PreemptMode=REQUEUE
NodeName={host} NodeAddr=127.0.0.1 CPUs=4 RealMemory=16000 Gres=gpu:1
PartitionName=main Nodes={host} Default=YES PriorityTier=1
PartitionName=patient Nodes={host} PriorityTier=1 GraceTime=60
PartitionName=urgent Nodes={host} PriorityTier=2
"""


def call(*command):
    return subprocess.run([*map(str, command)], capture_output=True, text=True, timeout=60).stdout.strip()


def drain():
    wait_until(lambda: not call("squeue", "--noheader"), "the queue is empty")


def endings(job):
    """The state and the number of restarts of each task of an array, or of a lone job."""
    lines = call("scontrol", "--oneliner", "show", "job", job).splitlines()
    tasks = sorted((dict(re.findall(r"(\w+)=(\S+)", line)) for line in lines), key=lambda t: t.get("ArrayTaskId"))
    return [(task["JobState"], int(task["Restarts"])) for task in tasks]


@pytest.fixture
def short_path():
    """A socket's path has at most 107 characters."""
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder)


@pytest.fixture
def slurm(own_network, short_path, start, monkeypatch):
    pytest.importorskip("submitit")
    if missing := [name for name in ("munged", "slurmctld", "slurmd", "sbatch") if not shutil.which(name)]:
        pytest.skip(f"{missing[0]} is missing: install munge, slurmctld, slurmd and slurm-client")
    home = short_path
    (home / "slurm.conf").write_text(CONF.format(home=home, host=socket.gethostname().partition(".")[0]))
    (home / "cgroup.conf").write_text("CgroupPlugin=cgroup/v1\n")
    (home / "gres.conf").write_text("Name=gpu File=/dev/null\n")
    (home / "munge.key").touch(0o600)
    (home / "munge.key").write_bytes(os.urandom(128))
    for name in ("state", "spool"):
        (home / name).mkdir()
    monkeypatch.setenv("SLURM_CONF", str(home / "slurm.conf"))
    files = [f"--{name}-file={home}/munge.{name}" for name in ("key", "pid", "seed")]
    daemons = [start("munged", "--foreground", "--force", f"--socket={home}/munge.socket", *files)]
    wait_until((home / "munge.socket").exists, "munge listens")
    daemons += [start("slurmctld", "-D"), start("slurmd", "-D")]

    def idle():
        for daemon in daemons:
            assert daemon.poll() is None, daemon.log.read_text()
        return call("sinfo", "--noheader", "--format=%t") == "idle"

    wait_until(idle, "the node is idle")
    yield
    if jobs := call("squeue", "--noheader", "--format=%i").split():
        call("scancel", *jobs)
        drain()


class Midway:
    """Answers all but the first request for one item, which hangs and so holds its shard midway."""

    def __init__(self, text):
        self.text = text
        self.reached = threading.Event()

    def __call__(self, request):
        if request.text == self.text and not self.reached.is_set():
            self.reached.set()
            return HANG
        return steady(request)


@pytest.fixture
def midway(slurm, undisturbed):
    """A server at which the first shard sticks on its tenth item."""
    with ChatServer(Midway(undisturbed.texts[9])) as server:
        yield server


def check_requeued_run(server, out, undisturbed):
    asked = Counter(request.text for request in server.received)
    assert {text: count for text, count in asked.items() if count > 1} == {server.respond.text: 2}
    assert len(saved_replies(out)) == len(undisturbed.texts)
    assert [a.replies > 0 for a in hsri_eval.load_run(out).attempts if a.shard == 0] == [True, True]
    assert saved_scores(out) == undisturbed.scores


def submit(cli, *arguments):
    result = cli("submit", *arguments, "--json")
    assert result.code == 0, result.err
    return json.loads(result.out)["job_ids"]


def test_submit_requeues_a_shard_on_its_warning_signal(midway, cli, flags, out, undisturbed):
    resources = ["--shards", 3, "--partition", "main", "--cpus", 1, "--memory-gb", 2, "--time", "1:30:00"]
    jobs = submit(cli, *flags(midway), "--concurrency", 1, *resources, "--sbatch", "comment=mine")
    wait_until(midway.respond.reached.is_set, "the first shard is midway")
    assert {"TimeLimit=01:30:00", "Comment=mine", "MinMemoryNode=2G"} <= set(
        call("scontrol", "show", "job", jobs[0]).split()
    )
    call("scancel", "--signal=USR2", jobs[0])
    drain()
    assert endings(jobs[0].partition("_")[0]) == [("COMPLETED", 1), ("COMPLETED", 0), ("COMPLETED", 0)]
    check_requeued_run(midway, out, undisturbed)


@pytest.mark.usefixtures("slurm")
def test_a_default_that_no_node_can_meet_is_named_and_its_ways_out_work(cli, flags, out, monkeypatch):
    with ChatServer() as server:
        job = [*flags(server), "--limit", 1, "--gpus", 1]
        refused = cli("submit", *job)
        assert (refused.code, out.exists(), call("squeue", "--noheader")) == (2, False, "")
        assert "--cpus-per-task=6 --mem=24G, from the default" in refused.err
        assert "default of" not in cli("submit", *job, "--partition", "none").err
        monkeypatch.setattr("hsri_eval.api.slurm_resources.CORES_A_GPU", 3)
        for asked, expected in [
            (["--memory-gb", 2, "--sbatch", "export=ALL,HF_HUB_OFFLINE=1"], {"NumCPUs=3", "MinMemoryNode=2G"}),
            (["--sbatch", "cpus-per-gpu=2", "--sbatch", "mem-per-cpu=1G"], {"NumCPUs=2", "MinMemoryCPU=1G"}),
            (["--sbatch", "cpus-per-task=false", "--sbatch", "mem=false"], {"NumCPUs=1"}),
        ]:
            [sent] = submit(cli, *job, *asked)
            drain()
            assert expected | {"JobState=COMPLETED"} <= set(call("scontrol", "show", "job", sent).split())
    assert saved_scores(out)["complete"]


@pytest.mark.parametrize("partition", ["main", "patient"], ids=["at once", "after a grace time"])
def test_a_submitted_run_survives_preemption(midway, cli, flags, out, undisturbed, partition):
    [job] = submit(cli, *flags(midway), "--concurrency", 1, "--partition", partition)
    wait_until(midway.respond.reached.is_set, "the run is midway")
    call("sbatch", "--partition=urgent", "--cpus-per-task=4", "--output=/dev/null", "--wrap=true")
    drain()
    assert endings(job) == [("COMPLETED", 1)]
    check_requeued_run(midway, out, undisturbed)


def test_a_cancelled_job_stops_and_is_not_requeued(midway, cli, flags, out):
    [job] = submit(cli, *flags(midway), "--concurrency", 1)
    wait_until(midway.respond.reached.is_set, "the run is midway")
    call("scancel", job)
    drain()
    assert endings(job) == [("CANCELLED", 0)]
    assert [attempt.state for attempt in hsri_eval.load_run(out).attempts] == ["stopped"]


@pytest.mark.usefixtures("slurm")
def test_a_run_that_an_arrays_task_submits_is_a_job_of_its_own(flags, tmp_path):
    out = tmp_path / "50%_of it"
    with ChatServer() as server:
        command = shlex.join(map(str, ["hsri-eval", "submit", *flags(server), "--limit", 1, "--out", out]))
        call("sbatch", "--array=3", "--chdir", tmp_path, f"--wrap={command}")
        drain()
    [log] = (out / "slurm").glob("*.out")
    assert (out / "scores.json").exists(), log.read_text()
    assert saved_scores(out)["complete"]
    assert "Job completed successfully" in log.read_text()


def test_the_manuals_sbatch_script_shards_a_run_and_requeues_on_its_signal(midway, flags, out, undisturbed, tmp_path):
    script = tmp_path / "run.sbatch"
    script.write_text(re.search(r"```bash\n(#!/bin/bash\n.*?)```", MANUAL.read_text(), re.S)[1])
    job = call("sbatch", "--parsable", "--chdir", tmp_path, script, *flags(midway), "--concurrency", 1)
    wait_until(midway.respond.reached.is_set, "the first shard is midway")
    call("scancel", "--batch", "--signal=USR1", f"{job}_0")
    drain()
    assert endings(job) == [("COMPLETED", 1), *[("COMPLETED", 0)] * 3]
    check_requeued_run(midway, out, undisturbed)


@pytest.mark.usefixtures("slurm")
def test_the_tasks_of_srun_are_shards(start, flags, out, undisturbed):
    with ChatServer() as server:
        step = start("srun", "--ntasks=2", "hsri-eval", "run", *flags(server))
        assert step.wait(PATIENCE) == 0, step.log.read_text()
    assert len(server.received) == len(undisturbed.texts)
    assert sorted(attempt.shard for attempt in hsri_eval.load_run(out).attempts) == [0, 1]
    assert saved_scores(out) == undisturbed.scores


@pytest.mark.usefixtures("slurm")
def test_a_submitted_sweep_with_an_item_that_cannot_pass_is_not_requeued(cli, flags, out):
    with ChatServer() as server:
        server.script(400, steady)
        jobs = submit(cli, *flags(server), "--frames", "0,1", "--limit", 2, "--shards", 2)
        drain()
    assert sorted(endings(jobs[0].partition("_")[0])) == [("COMPLETED", 0), ("FAILED", 0)]
    counts = [run.scores.overall.counts for run in hsri_eval.load_sweep(out).runs]
    assert sorted((count["failed"], count["pending"]) for count in counts) == [(0, 0), (1, 0)]
    assert (out / "sweep.csv").is_file()


@pytest.mark.vllm
def test_one_real_vllm_answers_a_submitted_sweep(real_vllm, slurm, cli, demo_data, out, monkeypatch):
    monkeypatch.setattr("support.chat_server.PATIENCE", 900)
    items = ["hsri", "--data", demo_data, "--tasks", "detection", "--limit", 1, "--frames", "1,2"]
    [job] = submit(cli, *items, *real_vllm, "--max-new-tokens", 8, "--extractor", "rules", "--out", out)
    drain()
    assert endings(job) == [("COMPLETED", 0)], [log.read_text() for log in out.glob("slurm/*.out")]
    one, two = (saved_replies(run.path)[0]["input_tokens"] for run in hsri_eval.load_sweep(out).runs)
    assert 64 <= two - one < 128, "an untiled frame is 64 tokens, and a few around them"
    assert len(list(out.glob("*/*/logs/vllm-*.log"))) == 1


def test_one_config_submits_a_grid_of_54_cells_and_one_report_gives_their_table(slurm, cli, demo_data, out, tmp_path):
    prompts = [tmp_path / f"{name}.jinja" for name in ("calm", "curt", "warm")]
    for path in prompts:
        path.write_text(f'Be {path.stem}.\n{{% include "default" %}}')
    with ChatServer() as server:
        config = {
            "benchmark": "hsri",
            "data": str(demo_data),
            "tasks": "rationale",
            "limit": 1,
            "extractor": "rules",
            "models": [{"model": f"openai:{name}", "label": name, "base_url": server.url} for name in ("one", "two")],
            "frames": [0, 2, "video"],
            "vary": {"prompt": [*map(str, prompts)], "seed": [0, 1, 2]},
        }
        (tmp_path / "grid.yaml").write_text(json.dumps(config))
        jobs = submit(cli, "--config", tmp_path / "grid.yaml", "--out", out)
        drain()
    assert [endings(job) for job in jobs] == [[("COMPLETED", 0)]] * 2, [f.read_text() for f in out.glob("slurm/*.out")]
    assert len(server.requests) == 54
    assert "54 of 54 runs are complete" in cli("status", out).out
    assert cli("report", out, "--mean-over", "seed", "--out", tmp_path / "table.md").code == 0
    rows = (tmp_path / "table.md").read_text().splitlines()
    assert sum(bool(re.search(r"^\|.*\b(calm|curt|warm)\b", row)) for row in rows) == 18
