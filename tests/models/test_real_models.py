import json
import os
import re
import subprocess
import sys

import pytest
from support.fakes import hellaswag_rows, worldsense_rows, write_lines

import hsri_eval
from hsri_eval.api.demo import MODEL

pytestmark = pytest.mark.real
TEXT_MODEL = "hf:HuggingFaceTB/SmolLM2-135M-Instruct"


def test_other_pictures_change_the_reply_and_reuse_does_not():
    from PIL import Image

    from frame_sampling import Window
    from hsri_eval.engine.resolve import open_model
    from hsri_eval.records import Picture, View
    from hsri_eval.settings.flat import parse

    def ask(reuse, colours):
        model = open_model(parse({"model": MODEL, "max_new_tokens": 8, "reuse": reuse}))
        model.load()
        batches, replies = [], {}
        for colour in colours:
            view = View(Window(0, 1), (Picture(colour, 0, Image.new("RGB", (64, 64), colour)),))
            texts = {"colour": "What colour is it? One word.", "scene": "Describe it."}
            prompts = {name: hsri_eval.Prompt(f"\nHere is a question. {text}") for name, text in texts.items()}
            batches.append(
                [hsri_eval.Request(f"{colour} {name}", prompt, {}, view=view) for name, prompt in prompts.items()]
            )
        model.answer(batches, lambda request, reply: replies.update({request.id: reply.reply}))
        return replies, model.notes["reuse"]["images"]["used"]

    fast, path = ask(True, ["red", "blue"])
    plain, _ = ask(False, ["blue"])
    assert path == "features for each frame and a shared prefix"
    assert "red" in fast["red colour"].lower()
    assert "blue" in fast["blue colour"].lower()
    assert plain == {name: fast[name] for name in ("blue colour", "blue scene")}


def test_a_fetched_model_runs_with_the_hub_switched_off(tmp_path):
    data = write_lines(tmp_path / "data.jsonl", hellaswag_rows(1))
    hsri_eval.fetch("hellaswag", model=TEXT_MODEL, data=data)
    command = ["-m", "hsri_eval", "run", "hellaswag", "--model", TEXT_MODEL, "--data", data, "--out", tmp_path / "run"]
    subprocess.run([sys.executable, *command], env=os.environ | {"HF_HUB_OFFLINE": "1"}, check=True)
    assert len(hsri_eval.load_run(tmp_path / "run").record["model"]["revision"]) == 40


def test_likelihoods_match_lm_evaluation_harness(shared_data, tmp_path):
    lines = (shared_data / "hellaswag" / "val-200.jsonl").read_text().splitlines()[:25]
    expected = json.loads((shared_data / "hellaswag" / "val-200-expected.json").read_text())["loglikelihoods"][:25]
    run = hsri_eval.evaluate("hellaswag", TEXT_MODEL, data=write_lines(tmp_path / "part.jsonl", map(json.loads, lines)))
    for outcome, totals in zip(run.outcomes, expected, strict=True):
        assert outcome.reply.loglikelihoods == pytest.approx(totals, abs=2e-3)
    labels = [json.loads(line)["label"] for line in lines]
    assert run.accuracy == sum(row.index(max(row)) == label for row, label in zip(expected, labels, strict=True)) / 25


@pytest.mark.parametrize(
    ("benchmark", "rows"), [("hellaswag", hellaswag_rows(2)), ("worldsense", worldsense_rows(1)[:2])]
)
def test_a_real_model_goes_through_generation_and_the_real_extractor(tmp_path, benchmark, rows):
    data = write_lines(tmp_path / "data.jsonl", rows)
    run = hsri_eval.evaluate(benchmark, TEXT_MODEL, data=data, method="generate", max_new_tokens=12, extract_all=True)
    assert run.complete
    assert all(outcome.text for outcome in run.outcomes)
    # The default extractor does not read a reply that was cut off.
    has_whole_reply = any(outcome.reply.finish == "stop" for outcome in run.outcomes)
    assert (run.scores.usage["extractor_input_tokens"] > 0) == has_whole_reply
    assert all(re.fullmatch(r"google/\S+@[0-9a-f]{40}", outcome.answer.model) for outcome in run.outcomes)


def test_smolvlm2_sees_a_raw_video_that_is_thinned_to_its_budget(tmp_path):
    from PIL import Image

    from frame_sampling import FrameFolder
    from hsri_eval.engine.resolve import open_model
    from hsri_eval.models.chat_template import Layout
    from hsri_eval.records import Video, View
    from hsri_eval.settings.flat import parse

    Image.new("RGB", (64, 64), "red").save(path := tmp_path / "red.png")
    source = FrameFolder([(second, path) for second in range(6)], name="red", fps=1)
    video, chat = Video(source, source.window(), fps=1, tokens=150), open_model(parse({"model": MODEL}))._chat
    chat.check([Layout(video=True, opening=True)])
    inputs = chat.encode(hsri_eval.Request("q", hsri_eval.Prompt("Why?"), {}, view=View(video.window, video=video)))
    assert chat.tokenizer.convert_ids_to_tokens(inputs["input_ids"][0]).count("<image>") == 2 * 64
