"""benchmarks/gpu.py, at its tiny size."""

import importlib
import re
from pathlib import Path

import pytest
import torch

from hsri_eval.models.hf import packed

pytestmark = pytest.mark.slow
TINY = ["--tiny", "--clips", "2", "--new-tokens", "4", "--dtype", "float32", "--vllm", ""]


@pytest.fixture
def gpu(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")
    return importlib.import_module("gpu")


def test_it_times_both_paths_and_finds_that_they_agree(gpu, capsys):
    gpu.main(TINY)
    printed = capsys.readouterr().out
    ending = r"Plain: .*\nShared: .*; (\d+) of \1 replies the same\nvLLM: not timed.*\nAgreed .*: Shared .*\n"
    assert re.search(ending + r"Did not: none\n$", printed)


def test_it_ends_with_every_fault_and_still_gives_the_speeds(gpu, monkeypatch, capsys):
    """The shared path's fault is one that only a whole clip shows."""
    mask = packed.additive_mask
    monkeypatch.setattr(packed, "additive_mask", lambda model, allowed: mask(model, allowed | (allowed.shape[1] > 250)))
    with pytest.raises(SystemExit, match="1"):
        gpu.main([*TINY, "--vllm", "false"])
    printed = capsys.readouterr().out
    assert re.search(r"Plain: \d.*\nShared: \d.*\nvLLM: not timed\nAgreed with the plain path: none\n", printed)
    assert re.search(r"Did not: Shared \(on a whole clip: differs.*, vLLM \(it could not run: vLLM could not", printed)


def test_the_full_size_has_as_many_weights_as_the_published_model(gpu):
    tokenizer = gpu.make_tokenizer(["A robot."], 300)
    with torch.device("meta"):
        model = gpu.hf.Qwen2_5_VLForConditionalGeneration(gpu.make_config(gpu.FULL, tokenizer))
    assert model.num_parameters() == 8_292_166_656
