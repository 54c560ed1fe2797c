"""What must not block a run from continuing, and what must not be paid for twice."""

import errno
import json
import shutil
import threading
import time
from pathlib import Path

import pytest
from support.chat_server import wait_until
from support.fakes import hellaswag_rows, replay, watch, write_lines

import hsri_eval


@pytest.fixture
def text(tmp_path):
    return {"data": write_lines(tmp_path / "v.jsonl", hellaswag_rows(6)), "extractor": "rules"}


@pytest.mark.parametrize("view", [{"frames": 15}, {"video": True}])
def test_a_reply_is_bound_to_the_frames_that_it_used(demo_data, tmp_path, server, view):
    data = shutil.copytree(demo_data, tmp_path / "data")
    settings = {"data": data, "tasks": "attribute", "exclude": "D01,D02,D03,D04,D05", "extractor": "rules", **view}
    first, *_, last = hsri_eval.load_items("hsri", **settings)

    def frame_in(item):
        return data / "D06_s001-001" / f"{round((item.clip.start + item.clip.end) / 2 * 15 / 13) * 13:04}.png"

    def run():
        return hsri_eval.evaluate("hsri", "openai:mock", tmp_path / "run", base_url=server.url, **settings)

    content = frame_in(first).read_bytes()
    frame_in(first).unlink()
    assert [outcome.status == "failed" for outcome in run().outcomes] == [True, False, False, False]
    frame_in(first).write_bytes(content)
    assert (run().complete, len(server.requests)) == (True, 4)
    frame_in(last).write_bytes(frame_in(last).read_bytes() + b"\0")
    with pytest.raises(hsri_eval.InputError, match="has changed"):
        run()


def test_the_same_command_twice_at_once_asks_each_item_once(text, tmp_path, monkeypatch):
    monkeypatch.setattr("hsri_eval.engine.loop.HEARTBEAT_SECONDS", 0.1)
    release = threading.Event()
    requests = watch(monkeypatch, lambda request: release.wait() and "A")
    first = threading.Thread(target=hsri_eval.evaluate, args=("hellaswag", "fake:", tmp_path / "run"), kwargs=text)
    first.start()
    try:
        wait_until(lambda: requests, "the first has begun")
        for shard in ("0/1", "1/2"):
            with pytest.raises(hsri_eval.InputError, match="is at work on shard 0/1"):
                hsri_eval.evaluate("hellaswag", "fake:", tmp_path / "run", shard=shard, **text)
    finally:
        release.set()
        first.join()
    assert (len(requests), len(hsri_eval.load_run(tmp_path / "run").attempts)) == (6, 1)


def test_a_share_whose_process_died_on_another_node_is_taken_once_it_falls_silent(text, tmp_path):
    run = hsri_eval.evaluate("hellaswag", "baseline:first", tmp_path / "run", **text)
    [path] = (run.path / "attempts").iterdir()
    died = {"state": "running", "host": "node7", "updated": time.time() - 119}
    path.write_text(json.dumps(json.loads(path.read_text()) | died))
    assert hsri_eval.evaluate("hellaswag", "baseline:first", run.path, **text).complete
    assert time.time() > died["updated"] + 120


def test_a_disk_that_is_still_full_is_found_before_anything_is_asked(text, tmp_path, monkeypatch):
    requests = watch(monkeypatch)
    hsri_eval.evaluate("hellaswag", "fake:", tmp_path / "run", shard="0/2", **text)
    requests.clear()

    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("os.fsync", full)
    with pytest.raises(OSError, match="No space"):
        hsri_eval.evaluate("hellaswag", "fake:", tmp_path / "run", **text)
    assert requests == []


def test_a_lost_gpu_stops_the_run_at_once(text, monkeypatch, caplog):
    def lost(request):
        raise RuntimeError("CUDA error: an illegal memory access was encountered")

    requests = watch(monkeypatch, lost)
    run = hsri_eval.evaluate("hellaswag", "fake:", **text)
    assert (len(requests), run.complete, "The GPU can do no more" in caplog.text) == (1, False, True)


def test_stray_files_leave_a_run_readable(text):
    run = hsri_eval.evaluate("hellaswag", "baseline:first", **text)
    for path in [path for path in run.path.rglob("*") if path.is_file()]:
        path.with_name(f"._{path.name}").write_bytes(b"\0\5\26\7\nMac OS X\n\xff")
    (run.path / "attempts" / "20260101T000000.000000-abcdef01.json").touch()
    assert hsri_eval.load_run(run.path).scores == run.scores


def test_a_relative_replay_file_is_found_from_another_directory(text, demo_data, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    hsri_eval.evaluate("hellaswag", replay(Path("r.jsonl"), dict.fromkeys(range(6), "A")), "run", **text)
    sweep = hsri_eval.sweep("hsri", "replay:r.jsonl", "sweep", data=demo_data, limit=1, frames="0,1")
    monkeypatch.chdir("run")
    assert hsri_eval.evaluate(config="run.json", out=".").complete
    again = hsri_eval.sweep(config="../sweep/sweep.json", out="../sweep")
    assert [run.path.parent.name for run in again.runs] == [run.path.parent.name for run in sweep.runs]


@pytest.mark.parametrize(
    ("stored", "given", "expected"),
    [
        ({}, {"sampler": "rate"}, {"frames": None, "sampler": "rate"}),
        ({}, {"sampler": "authors"}, {"frames": 5}),
        ({"video": True}, {"sampler": "rate"}, {"video": False}),
        ({"video": True}, {"sampler": "nested"}, {"video": False, "frames": 15}),
        ({"sampler": "rate", "fps": 2}, {"frames": 4}, {"sampler": "uniform", "frames": 4}),
        ({"sampler": "rate", "fps": 2}, {"sampler": "nested"}, {"frames": 15}),
        ({"sampler": "rate"}, {"fps": 2}, {"sampler": "rate", "fps": 2}),
        ({"limit": 1}, {"sample": 2}, {"limit": None, "sample": 2}),
    ],
)
def test_a_flag_wins_over_whatever_in_a_config_could_not_go_with_it(demo_data, stored, given, expected):
    first = hsri_eval.evaluate("hsri", "baseline:first", data=demo_data, tasks="pre", **stored)
    second = hsri_eval.evaluate(config=first.path / "run.json", **given)
    assert {name: getattr(second.settings, name) for name in expected} == expected


def test_a_folder_that_holds_a_key_opens_and_hides_it(text):
    run = hsri_eval.evaluate("hellaswag", "baseline:first", **text)
    record = json.loads((run.path / "run.json").read_text())
    record["settings"]["request_args"] = {"headers": {"Authorization": "Bearer hunter2hunter2"}}
    (run.path / "run.json").write_text(json.dumps(record))
    assert hsri_eval.score(run.path).complete
    assert "hunter2" not in (run.path / "report.html").read_text()


def test_a_scores_only_page_keeps_every_warning_without_its_example(demo_data, tmp_path):
    settings = {"data": demo_data, "tasks": "pre", "control": "rotated", "extractor": "rules"}
    items = hsri_eval.load_items("hsri", **settings)
    model = replay(tmp_path / "r.jsonl", {item.id: "1" for item in items[1:]} | {"private-id": "1"})
    run = hsri_eval.evaluate("hsri", model, **settings)
    hsri_eval.write_report(run.path, tmp_path / "s.html", scores_only=True)
    page = (tmp_path / "s.html").read_text()
    assert all(said in page for said in ("read against rotated options", "unknown to the data: 1.", "1 failed"))
    assert not any(secret in page for secret in ("private-id", items[0].id, str(tmp_path)))
