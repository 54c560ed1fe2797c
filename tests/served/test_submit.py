"""What `submit` refuses, and what it hands to sbatch. The cluster tests run it on a real Slurm."""

import os

import pytest


@pytest.fixture
def submit(cli, demo_data, out, server, tmp_path, monkeypatch):
    """`submit`, with an sbatch that keeps its script. Gives the result, and the script's options if it got that far."""
    programs, script = tmp_path / "bin", tmp_path / "script"
    programs.mkdir()
    for name in ("sbatch", "srun"):
        (programs / name).write_text(f'#!/bin/sh\ncp "$1" "{script}"\necho Submitted batch job 7\n')
        (programs / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{programs}{os.pathsep}{os.environ['PATH']}")

    def call(*arguments):
        model = ["--model", "openai:mock", "--base-url", server.url]
        result = cli("submit", "hsri", "--data", demo_data, "--extractor", "rules", "--out", out, *model, *arguments)
        return result, set(script.read_text().split()) if script.exists() else None

    return call


def test_the_resources_and_the_requeue_reach_sbatch_and_the_key_reaches_no_file(submit, out, monkeypatch):
    monkeypatch.setenv("MY_KEY", "sk-test-0123456789")
    result, options = submit("--shards", 3, "--partition", "gpu", "--gpus", 2, "--api-key-env", "MY_KEY")
    assert "7_0, 7_1, 7_2" in result.err
    assert {"--array=0-2%3", "--partition=gpu", "--gpus-per-node=2", "--requeue", "--signal=USR2@90"} <= options
    assert not any(b"sk-test" in path.read_bytes() for path in out.rglob("*") if path.is_file())


@pytest.mark.parametrize(
    ("limit", "minutes"), [("90", 90), ("10:30", 11), ("4:00:00", 240), ("1-2", 1560), ("1-00:30:00", 1470)]
)
def test_a_time_limit_reads_as_slurm_reads_it(submit, limit, minutes):
    assert f"--time={minutes}" in submit("--time", limit)[1]


@pytest.mark.parametrize(
    "arguments",
    [("--time", "4h"), ("--shards", 0), ("--tasks", "nope"), ("--extractor", "nope"), ("--api-key-env", "NOT_SET")],
)
def test_bad_input_fails_before_it_reaches_the_queue(submit, arguments):
    result, options = submit(*arguments)
    assert (result.code, options) == (2, None)
    assert str(arguments[1]) in result.err
