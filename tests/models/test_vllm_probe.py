"""The test questions that vLLM is asked at its start, and what the transformers processor makes of them."""

import numpy as np
import pytest
import torch
import transformers as hf
from PIL import Image
from support import tiny_models

from frame_sampling import FrameFolder, Window
from hsri_eval import InputError, Prompt, Request
from hsri_eval.models.base import Workload
from hsri_eval.models.chat_template import Layout
from hsri_eval.models.hf.chat import Chat
from hsri_eval.models.hf.loading import TransformersCheckpoint
from hsri_eval.models.vllm import probe
from hsri_eval.records import Reply, Video, View

COLOUR = (200, 100, 50)


@pytest.fixture
def footage(tmp_path):
    frames = [(second, tmp_path / f"{second}.png") for second in range(4)]
    for _, path in frames:
        Image.new("RGB", (112, 64), COLOUR).save(path)
    return View(Window(0, 3), video=Video(FrameFolder(frames, name="clip"), Window(0, 3)))


def chat_of(family, folder):
    tiny_models.save(family, folder)
    return Chat(TransformersCheckpoint(str(folder)).load_processor(), {})


def test_a_video_with_two_more_tokens_stops_the_run_though_text_agrees(footage, tmp_path):
    chat = chat_of("qwen3_vl", tmp_path / "model")
    workload = Workload(layouts=frozenset({Layout(), Layout(video=True)}), largest_views=lambda: [footage])

    def server(more):
        return lambda asked: Reply("", input_tokens=chat.encode(asked)["input_ids"].shape[1] + more * bool(asked.view))

    agreed = probe.check(server(0), chat, workload, {"max-model-len": 4096})
    assert (agreed.keys(), agreed["text alone"]) == ({"text alone", "a video"}, len("user: Which one?_assistant:"))
    with pytest.raises(InputError, match=f"{agreed['a video'] + 2} tokens for a test question with a video"):
        probe.check(server(2), chat, workload, {"max-model-len": 4096})


@pytest.mark.parametrize(("family", "adds"), [("llava", False), ("llava_with_first_token", True)])
def test_a_first_token_that_the_template_does_not_write_is_noticed(tmp_path, family, adds):
    assert chat_of(family, tmp_path).tokenizer_adds_tokens == adds


@pytest.mark.parametrize("files_are_separate", [False, True])
def test_internvl_sees_a_videos_frame_as_it_sees_a_picture(footage, tmp_path, files_are_separate):
    folder = tmp_path / "model"
    tiny_models.save("internvl3_5", folder)
    if files_are_separate:
        processor = hf.AutoProcessor.from_pretrained(folder)
        (folder / "processor_config.json").write_text('{"image_seq_length": 1, "processor_class": "InternVLProcessor"}')
        processor.image_processor.save_pretrained(folder)
        processor.video_processor.save_pretrained(folder)
    chat = Chat(TransformersCheckpoint(str(folder)).load_processor(), {})
    pixels = chat.encode(Request("", Prompt("Who?"), {}, view=footage))["pixel_values"]
    expected = (np.array(COLOUR) / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    assert pixels.shape[1:] == (3, 28, 28)
    assert torch.mean(pixels, (0, 2, 3)).tolist() == pytest.approx(expected, abs=1e-4)
