"""The identity against what a server really receives."""

import json
import re
import sys
from functools import cache
from itertools import count
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import settings as hypothesis_settings
from hypothesis import strategies as st
from support.chat_server import ChatServer, says

import hsri_eval
from hsri_eval.files import digests
from hsri_eval.identity import differences
from hsri_eval.settings.flat import FIELDS, names_in
from hsri_eval.settings.options import ServerOptions, TableOptions, TransformersOptions, VllmOptions

CHANGES = {
    **{"tasks": "attribute", "limit": 3, "seed": 1, "cot": True, "system": "Be brief.", "control": "rotated"},
    **{"circular": True, "interleave": True, "lead_in": 9},
    **{"exclude": "D01,D02,D03", "annotators": 1, "excerpt": "window", "shots": 1, "context_turns": 2, "subset": "x"},
    **{"frames": 3, "video": True, "sampler": "authors", "base_frames": 4, "max_side": 24, "image_format": "png"},
    **{"model": "openai:other", "request_args": {"top_k": 1}, "max_new_tokens": 9, "temperature": 0.5},
    **{"sampling_seed": 5, "concurrency": 2, "rate_limit": 1e6, "timeout": 99, "retries": 1, "token_budget": 10**9},
    **{"extractor_device": "cpu", "extractor_key_env": "PATH", "api_key_env": "HOME", "vllm": "elsewhere"},
}
BASES = [{}, {"frames": 2}, {"frames": 2, "sampler": "nested"}, {"frames": 2, "control": "shuffled", "temperature": 1}]
NOT_THIS_MODELS = {*names_in(TransformersOptions), *names_in(VllmOptions)} - set(names_in(ServerOptions))
TRIED_APART = {
    *("benchmark", "data", "footage", "prompt", "task_files", "sample", "method", "fps", "decoder", "model_version"),
    *("base_url", "price_in", "price_out", "extractor", "extract_all", "trust_extractor", "extractor_url", "reask"),
    *(
        "only",
        "split",
        "test_share",
        "repeats",
        "budget",
        "tier",
        "judge",
        "judge_url",
        "judge_key_env",
        "max_frames",
        "clip_tokens",
        *names_in(TableOptions),
    ),
}


@pytest.fixture(scope="module")
def observe(demo_data, tmp_path_factory):
    """The identity of a run, and the requests that it sends."""
    with ChatServer(lambda request: says("(1)")) as server:
        root, numbers = tmp_path_factory.mktemp("runs"), count()

        @cache
        def call(base, name=None):
            settings = {"model": "openai:mock", "base_url": server.url, "data": demo_data, "extractor": "rules"}
            settings |= {"tasks": "rationale", "limit": 2, "frames": 0, "max_side": 32} | BASES[base]
            settings |= {name: CHANGES[name]} if name else {}
            if name == "video":
                settings |= {"frames": None, "control": None}
            server.received.clear()
            run = hsri_eval.evaluate("hsri", out=root / str(next(numbers)), report=False, **settings)
            assert run.complete
            return run.identity, sorted(r.raw for r in server.received), [i.id for i in run.items]

        yield call


def test_every_setting_is_accounted_for():
    assert FIELDS.keys() - CHANGES.keys() - NOT_THIS_MODELS - TRIED_APART == set()


def check(observe, base, name):
    (before, *sent), (after, *sent_now) = observe(base), observe(base, name)
    assert (before != after, bool(differences(before, after))) == (sent != sent_now,) * 2


@pytest.mark.parametrize("name", CHANGES)
def test_each_setting_changes_the_identity_exactly_when_it_changes_a_request(observe, name):
    for base in (0, 1):
        check(observe, base, name)


@given(base=st.sampled_from([2, 3]), name=st.sampled_from([*CHANGES]))
@hypothesis_settings(max_examples=25, derandomize=True, deadline=None, database=None)
def test_so_it_does_among_other_settings(observe, base, name):
    check(observe, base, name)


VLLM_CHANGES = {
    "adapter": [None],
    "dtype": ["float16"],
    "trust_remote_code": [True],
    "processor_args": [{"max_pixels": 784}, {"chat_template_kwargs": {"enable_thinking": False}}],
    "vllm_args": [{"kv_cache_dtype": "fp8"}, {"enable_prompt_tokens_details": None}],
    "request_args": [{"top_k": 1}],
    "image_format": ["jpeg"],
    "max_new_tokens": [9],
    "temperature": [0.5],
    "revision": ["v2"],  # A folder has no revisions, so this changes nothing.
}
FOR_SPEED = [{"max_num_seqs": 4}, {"enforce_eager": True}, {"enable_prefix_caching": False}]
"""Flags with which a run may continue."""


@pytest.fixture(scope="module")
def serve(demo_data, tmp_path_factory):
    """A sweep's runs under a fake vLLM, each with the flags of its server and the requests that it sent."""
    root, numbers = tmp_path_factory.mktemp("served"), count()
    (root / "config.json").write_text('{"model_type": "fake"}')
    (root / "lora").mkdir()
    (root / "lora" / "adapter_config.json").write_text('{"peft_type": "LORA"}')
    (root / "lora" / "adapter_model.bin").write_bytes(b"weights")
    settings = {"data": demo_data, "tasks": "rationale", "limit": 1, "frames": [1], "max_side": 32, "report": False}
    settings |= {"extractor": "rules", "adapter": root / "lora"}
    settings["vllm"] = f"env FAKE_VLLM_NOTES_BODIES=1 {sys.executable} {Path(__file__).parents[1]}/support/fake_vllm.py"

    def received(run):
        lines = [json.loads(line) for log in run.path.glob("logs/*") for line in log.read_text().splitlines()]
        flags = [flag for line in lines for flag in line.get("arguments", ()) if not flag.startswith("--port")]
        # A picture's uuid is another in each run.
        return flags, [re.sub(r'"uuid": "\w+"', "", json.dumps(line["body"])) for line in lines if "body" in line]

    def call(**changes):
        sweep = hsri_eval.sweep("hsri", f"vllm:{root}", root / str(next(numbers)), **settings | changes)
        assert sweep.complete
        return [(run, *received(run)) for run in sweep.runs]

    return call


@pytest.fixture(scope="module")
def plain(serve):
    return serve()[0]


def test_every_option_of_vllm_is_accounted_for():
    assert VLLM_CHANGES.keys() == set(names_in(VllmOptions))


@pytest.mark.parametrize(("name", "value"), [(name, v) for name, values in VLLM_CHANGES.items() for v in values])
def test_an_option_of_vllm_changes_the_identity_exactly_when_the_server_sees_it(serve, plain, name, value):
    (before, *seen), [(after, *seen_now)] = plain, serve(**{name: value})
    is_other = before.identity != after.identity, bool(differences(before.identity, after.identity))
    assert is_other == (seen != seen_now,) * 2 == (name != "revision",) * 2


def test_flags_for_speed_leave_the_identity_alone_and_yet_each_cell_is_served_with_its_own(serve, plain):
    before, flags, requests = plain
    cells = serve(vary={"vllm_args": ["default", *FOR_SPEED]})
    assert [(run.identity, sent) for run, _, sent in cells] == [(before.identity, requests)] * 4
    added = sorted(sorted({*cell_flags} - {*flags}) for _, cell_flags, _ in cells)
    assert added == [[], ["--enforce-eager"], ["--max-num-seqs=4"], ["--no-enable-prefix-caching"]]


def test_the_identity_holds_no_path(demo_data, tmp_path):
    (tmp_path / "mine.jinja").write_text('{% include "default" %}')
    (tmp_path / "left-out.txt").write_text("D01")
    (tmp_path / "replies.jsonl").write_text('{"id": "1", "reply": "A"}')
    files = {"prompt": tmp_path / "mine.jinja", "exclude": str(tmp_path / "left-out.txt"), "footage": demo_data}
    run = hsri_eval.evaluate("hsri", f"replay:{tmp_path / 'replies.jsonl'}", data=demo_data, limit=1, **files)
    assert "/" not in repr(run.identity)


def test_weights_are_read_whole_once_and_again_after_a_change(tmp_path, monkeypatch):
    monkeypatch.setenv("HSRI_EVAL_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(digests, "_SETTLED_SECONDS", 0)
    reads, read = [], digests.file_digest
    monkeypatch.setattr(digests, "file_digest", lambda path: reads.append(path) or read(path))
    weights = tmp_path / "model.safetensors"
    weights.write_bytes(bytes(5 << 20))
    first, again = digests.kept_digest(weights), digests.kept_digest(weights)
    weights.write_bytes(bytes(5 << 20) + b"\1")
    assert (first == again != digests.kept_digest(weights), len(reads)) == (True, 2)
