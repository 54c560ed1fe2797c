"""Several real processes in one run folder."""

import sys

import pytest
from support.chat_server import PATIENCE, ChatServer, saved_replies, saved_scores, steady, wait_until

import hsri_eval

pytestmark = pytest.mark.cluster

# Imports take long enough to spread processes out, so each does them first and then waits for the others.
AT_THE_GUN = """
import fcntl, sys
import hsri_eval.api.running, hsri_eval.benchmarks.hsri.benchmark, hsri_eval.models.openai_chat
from hsri_eval.cli import main
print("ready", flush=True)
fcntl.flock(open(sys.argv[1]), fcntl.LOCK_SH)
main(sys.argv[2:])
"""
TORCHRUN = ["torchrun", "--nproc-per-node", 2, "--master-addr", "127.0.0.1", "-m", "hsri_eval", "run"]


def test_shards_that_start_at_the_same_instant_give_the_scores_of_one_process(start, flags, out, undisturbed, tmp_path):
    fcntl = pytest.importorskip("fcntl")
    with ChatServer() as server:
        with (tmp_path / "gun").open("w") as gun:
            fcntl.flock(gun, fcntl.LOCK_EX)
            command = [sys.executable, "-c", AT_THE_GUN, gun.name, "run", *flags(server)]
            shards = [start(*command, "--shard", f"{index}/6") for index in range(6)]
            wait_until(lambda: all("ready" in shard.log.read_text() for shard in shards), "all are ready")
        for shard in shards:
            assert shard.wait(PATIENCE) == 0, shard.log.read_text()
    assert len(server.received) == len(saved_replies(out)) == len(undisturbed.texts)
    assert saved_scores(out) == undisturbed.scores


@pytest.mark.usefixtures("own_network")
def test_two_processes_under_torchrun_give_the_scores_of_one(start, flags, out, undisturbed):
    with ChatServer() as server:
        launcher = start(*TORCHRUN, *flags(server))
        assert launcher.wait(PATIENCE) == 0, launcher.log.read_text()
    assert sorted((a.shard, a.shards) for a in hsri_eval.load_run(out).attempts) == [(0, 2), (1, 2)]
    assert len(server.received) == len(undisturbed.texts)
    assert saved_scores(out) == undisturbed.scores


@pytest.mark.usefixtures("own_network")
def test_a_failed_item_in_one_process_does_not_make_torchrun_end_the_other(start, flags, out, undisturbed):
    first, *_, last = undisturbed.texts

    def respond(request):
        if request.text == last:
            wait_until(lambda: any(a.state == "finished" for a in hsri_eval.load_run(out).attempts), "one is done")
            # Longer than a process takes to exit, and then for torchrun to end the other.
            server.closing.wait(10)
        return 400 if request.text == first else steady(request)

    with ChatServer(respond) as server:
        assert start(*TORCHRUN, *flags(server)).wait(PATIENCE) == 1
    counts = saved_scores(out)["overall"]["counts"]
    assert (counts["failed"], counts["pending"]) == (1, 0)
