"""A real server and a real model, through `openai:`."""

import json
import socket

import pytest
from support.chat_server import saved_replies, saved_scores, wait_until

from hsri_eval import InputError

pytestmark = [pytest.mark.cluster, pytest.mark.real]

MODEL = "HuggingFaceTB/SmolVLM2-256M-Video-Instruct"
NO_TILES = json.dumps({"chat_template_kwargs": {"do_image_splitting": False}})
TOKENS_A_FRAME = 64


@pytest.fixture
def url(start, monkeypatch):
    for module in ("fastapi", "uvicorn"):
        pytest.importorskip(module, reason="`transformers serve` needs transformers[serving]")
    from hsri_eval.models.checkpoint import Checkpoint

    try:
        Checkpoint(MODEL).download()
    except InputError as error:
        pytest.skip(f"cannot get {MODEL}: {error}")
    for name in ("HF_HUB_OFFLINE", "HF_HUB_DISABLE_UPDATE_CHECK"):
        monkeypatch.setenv(name, "1")
    with socket.create_server(("127.0.0.1", 0)) as free:
        host, port = free.getsockname()
    server = start(
        "transformers", "serve", MODEL, "--host", host, "--port", port, "--device", "cpu", "--dtype", "float32"
    )

    def listening():
        assert server.poll() is None, server.log.read_text()
        with socket.socket() as probe:
            return probe.connect_ex((host, port)) == 0

    wait_until(listening, "the server listens")
    return f"http://{host}:{port}/v1"


def test_smolvlm2_answers_hsri_items_with_frames(cli, url, demo_data, tmp_path):
    def run(name, *more, model=MODEL):
        items = ["hsri", "--data", demo_data, "--tasks", "detection,error_detection", "--limit", 1]
        served = ["--model", f"openai:{model}", "--base-url", url, "--request-args", NO_TILES, "--concurrency", 1]
        return cli(
            "run", *items, *served, "--max-new-tokens", 12, "--extractor", "rules", "--out", tmp_path / name, *more
        )

    for result in (run("one", "--frames", 1), run("two", "--frames", 2)):
        assert result.code == 0, result.err
    one, two = ({row["id"]: row for row in saved_replies(tmp_path / name)} for name in ("one", "two"))
    assert len(one) == saved_scores(tmp_path / "two")["overall"]["n"] == 2
    assert saved_scores(tmp_path / "two")["overall"]["counts"]["answered"] > 0
    for item, row in two.items():
        assert row["reply"].strip()
        # The server's own count shows that the second frame reached the model.
        assert TOKENS_A_FRAME <= row["input_tokens"] - one[item]["input_tokens"] < 2 * TOKENS_A_FRAME
    unknown = run("unknown", "--frames", 0, model="no-such-model")
    assert unknown.code == 2
    assert "does not know this model" in unknown.err
