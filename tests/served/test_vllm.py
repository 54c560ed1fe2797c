"""The life of our own vLLM, against a fake one."""

import io
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
from PIL import Image
from support import fake_gpus, tiny_models
from support.chat_server import saved_replies, wait_until

from hsri_eval.models.vllm import command, node, probe

ROOT = Path(__file__).parents[2]
FAKE = shlex.join([sys.executable, str(ROOT / "tests" / "support" / "fake_vllm.py")])
OWNER = """
import os, pathlib, sys
from hsri_eval.process.child import Child
child = Child(["sh", "-c", "sleep 60 & echo $$ $!; wait"], os.environ, pathlib.Path(sys.argv[1]), "secret")
child.ended.wait()
"""


def qwen(layers, width, heads, shared_heads, gigabytes):
    """The shape of a published Qwen2.5-VL, and the size of its weights."""
    sizes = {"num_hidden_layers": layers, "hidden_size": width, "num_attention_heads": heads}
    config = sizes | {"num_key_value_heads": shared_heads, "vision_config": {"num_heads": 16}}
    index = {"metadata": {"total_size": int(gigabytes * 1e9)}}
    return {"config.json": config | {"model_type": "fake"}, "model.safetensors.index.json": index}


QWEN_7B, QWEN_32B, QWEN_72B = qwen(28, 3584, 28, 4, 16.6), qwen(64, 5120, 40, 8, 66.9), qwen(80, 8192, 64, 8, 147)


def is_gone(pid):
    try:
        return psutil.Process(int(pid)).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def servers(out):
    """For each, what it was started with and then its questions."""
    logs = [path.read_text().splitlines() for path in sorted(out.glob("**/logs/*"))]
    return [[json.loads(line) for line in lines if line.startswith("{")] for lines in logs]


def flag(server, name):
    return next((own.partition("=")[2] for own in server[0]["arguments"] if own.startswith(f"--{name}=")), None)


@pytest.fixture
def model(tmp_path):
    def write(files=QWEN_7B):
        (tmp_path / "model").mkdir(exist_ok=True)
        for name, content in files.items():
            (tmp_path / "model" / name).write_text(json.dumps(content))
        return f"vllm:{tmp_path / 'model'}"

    return write


@pytest.fixture
def run(ask, model, monkeypatch):
    # The fake has no processor, so its count of tokens would stop a real checkpoint. test_vllm_start.py covers that.
    monkeypatch.setattr(probe, "check", lambda *_: {})
    return lambda vllm=FAKE, files=QWEN_7B, **flags: ask(**{"model": model(files)} | flags, base_url=None, vllm=vllm)


def test_a_run_outlasts_servers_that_fail_and_leaves_none_behind(run, out, monkeypatch):
    assert "make vllm" in run("/no/such/vllm").err
    monkeypatch.setenv("FAKE_VLLM_DIES_AT", "0")
    assert "could not start: ValueError: no room" in run().err
    monkeypatch.setenv("FAKE_VLLM_DIES_AT", "3")
    died = run(concurrency=1)
    assert (died.code, "signal 9" in died.err, len(saved_replies(out))) == (1, True, 2)
    monkeypatch.delenv("FAKE_VLLM_DIES_AT")
    assert (run().code, len(saved_replies(out))) == (0, 4)
    assert run("/no/such/vllm").code == 0
    assert [is_gone(server[0]["pid"]) for server in servers(out)] == [True] * 3


def test_a_vllm_on_the_path_is_found_and_started_with_no_sampler_to_compile(run, out, tmp_path, monkeypatch):
    monkeypatch.setattr(command, "_homes", lambda: (tmp_path / "inside", tmp_path / "personal"))
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    make, install = map(shlex.split, re.search(r"^(.*) && (.*)$", run(None).err, re.MULTILINE).groups())
    assert make == [sys.executable, "-m", "venv", str(tmp_path / "inside")]
    assert install[:2] == [str(tmp_path / "inside" / "bin" / "pip"), "install"]
    assert f"pip install {install[2]}\n" in (ROOT / "Makefile").read_text()
    for folder in ("bin", "personal/bin", "inside/bin"):
        program = tmp_path / folder / "vllm"
        program.parent.mkdir(parents=True)
        program.write_text(f'#!/bin/sh\nexec {FAKE} "$@"\n')
        program.chmod(0o755)
        assert command.find_command(None) == [str(program)]
    assert run(None).code == 0
    assert servers(out)[0][0]["VLLM_USE_FLASHINFER_SAMPLER"] == "0"


def test_a_request_waits_past_the_time_out_only_while_the_server_is_at_work(run, out, monkeypatch):
    monkeypatch.setenv("FAKE_VLLM_SECONDS", "60")
    monkeypatch.setenv("FAKE_VLLM_HANGS", "1")
    hung = run(timeout=0.5)
    assert (hung.code, "did no work for 0.5 s" in hung.err, saved_replies(out)) == (1, True, [])
    monkeypatch.setenv("FAKE_VLLM_SECONDS", "2")
    monkeypatch.delenv("FAKE_VLLM_HANGS")
    assert run(timeout=0.5, retries=0).code == 0


@pytest.mark.parametrize(
    ("files", "gpus", "arguments", "expected"),
    [
        (QWEN_7B, {"count": 8}, None, ["0", "1", "2", "3", "4", "5", "6", "7"]),
        (QWEN_7B, {"count": 2, "gib": 24}, None, ["0", "1"]),
        (QWEN_7B, {"count": 5, "gib": 16}, None, ["0,1", "2,3"]),
        (QWEN_7B, {"count": 7, "gib": 4}, None, ["0,1,2,3"]),
        (QWEN_7B, {"count": 3, "used": [0, 30]}, None, ["0", "2"]),
        (QWEN_7B, {"count": 4}, {"tensor_parallel_size": 2}, ["0,1", "2,3"]),
        (QWEN_32B, {"count": 6, "gib": 40}, None, ["0,1,2,3"]),
        (QWEN_72B, {"count": 8}, None, ["0,1,2,3", "4,5,6,7"]),
    ],
)
def test_a_model_gets_the_fewest_gpus_that_are_valid_and_hold_it_and_replicas_fill_the_rest(
    run, out, tmp_path, monkeypatch, files, gpus, arguments, expected
):
    fake_gpus.install(monkeypatch, tmp_path, **gpus)
    assert run(files=files, vllm_args=arguments).code == 0
    assert sorted(server[0]["CUDA_VISIBLE_DEVICES"] for server in servers(out)) == expected
    assert {int(flag(server, "tensor-parallel-size") or 1) for server in servers(out)} == {expected[0].count(",") + 1}


@pytest.fixture
def release_sized(demo_data, tmp_path):
    """Flags for clips whose frames have the release's size, which is 585 tokens each."""
    data = shutil.copytree(demo_data, tmp_path / "data")
    frame = io.BytesIO()
    Image.new("RGB", (896, 512)).save(frame, "png")
    for path in data.glob("*/*.png"):
        path.write_bytes(frame.getvalue())
    return {"data": data, "exclude": "D01,D02,D03,D04,D05", "limit": 2}


@pytest.mark.parametrize(
    ("files", "gpus", "frames", "expected"),
    [
        (QWEN_32B, {"count": 4}, 15, ["0,1", "2,3"]),
        (QWEN_32B, {"count": 2}, 0, ["0", "1"]),
        (QWEN_32B, {"count": 1}, 15, ["0"]),
        (QWEN_32B, {"count": 2, "used": [30]}, 15, ["1"]),
        (QWEN_7B, {"count": 2, "gib": 40}, 15, ["0", "1"]),
        (QWEN_7B, {"count": 2, "gib": 24}, 15, ["0,1"]),
        (QWEN_7B, {"count": 2, "gib": 24}, 1, ["0", "1"]),
    ],
)
def test_a_replica_has_room_for_many_of_the_runs_clips_where_the_gpus_allow(
    run, out, release_sized, tmp_path, monkeypatch, files, gpus, frames, expected
):
    """A token takes 256 KiB of the 32B model's cache. With its weights at 66.9 GB, an 80 GiB card holds 34,000."""
    fake_gpus.install(monkeypatch, tmp_path, **gpus)
    assert run(files=files, frames=frames, **release_sized).code == 0
    assert sorted(server[0]["CUDA_VISIBLE_DEVICES"] for server in servers(out)) == expected


def test_gpus_that_other_programs_fill_are_named_before_a_server_starts(run, out, tmp_path, monkeypatch):
    fake_gpus.install(monkeypatch, tmp_path, count=1, used=[20])
    monkeypatch.setattr(node, "SECONDS_TO_EMPTY", 0)
    refused = run()
    assert (refused.code, "25% of GPU 0" in refused.err, servers(out)) == (2, True, [])
    assert run(vllm_args=json.loads(re.search(r"--vllm-args '(.*)'", refused.err)[1])).code == 0


@pytest.mark.parametrize("view", [{"frames": 3}, {"frames": None, "video": True}])
def test_a_clips_questions_go_to_one_replica_which_gets_its_footage_once(run, out, tmp_path, monkeypatch, view):
    fake_gpus.install(monkeypatch, tmp_path, count=3)
    monkeypatch.setenv("FAKE_VLLM_SECONDS", "0.2")
    assert run(tasks=None, limit=None, sample=24, **view).code == 0
    clips = [{tuple(question["media"]) for question in server[1:]} for server in servers(out)]
    assert (len(clips), all(clips), len(set.union(*clips))) == (3, True, sum(map(len, clips)))
    for server, own in zip(servers(out), clips, strict=True):
        carried = [name for question in server[1:] for name in question["carried"]]
        assert sorted(carried) == sorted({name for clip in own for name in clip})


def test_footage_that_the_server_has_forgotten_is_sent_again(run, monkeypatch):
    monkeypatch.setenv("FAKE_VLLM_FORGETS", "1")
    assert run(frames=None, video=True).code == 0


@pytest.mark.parametrize(("cache", "most"), [(1, 1), (1_000_000, 4)])
def test_no_more_clips_are_in_flight_than_the_prefix_cache_holds(run, out, monkeypatch, cache, most):
    monkeypatch.setenv("FAKE_VLLM_CACHE", str(cache))
    monkeypatch.setenv("FAKE_VLLM_SECONDS", "0.3")
    assert run(frames=1).code == 0
    [[_, *questions]] = servers(out)
    at_once = [{tuple(q["media"]) for q in questions if q["began"] <= own["began"] < q["ended"]} for own in questions]
    assert max(map(len, at_once)) == most


def test_the_encoders_budget_holds_the_runs_longest_video(run, out, tmp_path):
    """Each frame is enlarged to 24 by 42 tokens or a little more, and Qwen takes frames in pairs."""
    folder = tmp_path / "qwen"
    tiny_models.save("qwen2_5_vl", folder)
    size = {"shortest_edge": 24 * 28 * 42 * 28, "longest_edge": 10**7}
    assert run(model=f"vllm:{folder}", frames=None, video=True, processor_args={"size": size}).code == 0
    frames = max(reply["clip_frames"] for reply in saved_replies(out))
    assert 8192 < frames / 2 * 24 * 42 < int(flag(servers(out)[0], "max-num-batched-tokens")) < frames * 24 * 42


def test_special_tokens_stay_out_of_replies_and_stay_text_in_prompts(run, out, monkeypatch):
    tokens = [{"id": id, "content": text, "special": True} for id, text in enumerate(["<box>", "[THINK]", "[/THINK]"])]
    monkeypatch.setenv("FAKE_VLLM_REPLY", "[THINK]B?[/THINK]<box>(A)<box>")
    assert run(files=QWEN_7B | {"tokenizer.json": {"added_tokens": tokens}}, system="No <box>.").code == 0
    assert {(reply["thinking"], reply["reply"]) for reply in saved_replies(out)} == {("B?", "(A)")}
    assert {question["text"] for question in servers(out)[0][1:]} == {"No < box>."}


def test_a_run_that_was_shown_other_frames_of_its_video_does_not_continue(run, out, tmp_path):
    folder = tmp_path / "qwen"
    tiny_models.save("qwen2_5_vl", folder)
    flags = {"model": f"vllm:{folder}", "frames": None, "video": True, "limit": 1}
    assert run(**flags).code == 0
    record = json.loads((out / "run.json").read_text())
    (out / "run.json").write_text(json.dumps(record | {"format": 2, "identity": None}))
    refused = run(**flags | {"limit": 2})
    assert (refused.code, len(saved_replies(out))) == (2, 1)
    assert "asked without the frames that hf: takes" in run(**flags).err


@pytest.mark.cluster
@pytest.mark.parametrize(("count", "expected"), [(3, [["0", "1"], ["2"]]), (1, [["0"], ["0"]])])
def test_two_shards_started_by_hand_share_out_the_gpus_or_take_turns(
    model, demo_data, out, tmp_path, monkeypatch, count, expected
):
    fake_gpus.install(monkeypatch, tmp_path, count=count)
    monkeypatch.setenv("FAKE_VLLM_SECONDS", "3")
    flags = ["hsri", "--data", demo_data, "--model", model(), "--vllm", FAKE, "--frames", "0", "--sample", "8"]
    start = [sys.executable, "-m", "hsri_eval", "run", *flags, "--extractor", "rules", "--out", out, "--shard"]
    shards = [subprocess.Popen([*start, f"{index}/2"]) for index in range(2)]
    assert [shard.wait() for shard in shards] == [0, 0]
    taken = [json.loads(path.read_text())["model"]["vllm"]["gpus"] for path in out.glob("attempts/*")]
    assert sorted(map(len, taken)) == sorted(map(len, expected))
    assert sorted(gpu for own in taken for gpu in own) == sorted(gpu for own in expected for gpu in own)
    if count == 1:
        first, second = sorted(servers(out), key=lambda server: server[0]["began"])
        assert first[-1]["ended"] < second[0]["began"]


def test_a_child_and_its_own_children_end_when_their_owner_is_killed(tmp_path):
    log = tmp_path / "log"
    with subprocess.Popen([sys.executable, "-c", OWNER, log], cwd=Path(__file__).parents[2]) as owner:
        wait_until(lambda: log.exists() and log.read_text(), "it has started")
        pids = log.read_text().split()
        assert [is_gone(pid) for pid in pids] == [False, False]
        os.kill(owner.pid, 9)
    wait_until(lambda: all(map(is_gone, pids)), "both have ended")


@pytest.mark.parametrize(("flags", "cap"), [({}, 2048), ({"max_frames": 3}, 3)])
def test_the_limit_on_pictures_is_the_most_that_a_rate_gives_any_clip(run, out, flags, cap):
    assert run(frames=None, fps=1, **flags).code == 0
    most = max(len(reply["frames"]) for reply in saved_replies(out))
    assert json.loads(flag(servers(out)[0], "limit-mm-per-prompt"))["image"] == most <= cap
