"""Every family of model that the manual lists, with tiny random weights, against transformers used by hand."""

import numpy as np
import pytest
import torch
import transformers as hf
from PIL import Image
from support import tiny_models

from frame_sampling import FrameFolder, Window
from hsri_eval import Prompt, Request
from hsri_eval.engine.resolve import open_model
from hsri_eval.records import Picture, Video, View
from hsri_eval.settings.flat import parse

pytestmark = pytest.mark.slow
ROW, COPY = "features for each frame and a shared prefix", "features for each frame and a copied prefix"
PATHS = {
    "qwen2_vl": ROW,
    "qwen2_5_vl": ROW,
    "qwen3_vl": ROW,
    "qwen2_5_omni": ROW,
    "llava_with_first_token": ROW,
    "llava_next": ROW,
    "llava_next_video": ROW,
    "llava_onevision": "features for each clip and a shared prefix",
    "internvl": ROW,
    "idefics3": ROW,
    "gemma3": COPY,
    "qwen3_5": COPY,
    "mllama": "a copied prefix",
    "paligemma": "features for each frame",
}
QUESTIONS = ("\nNow say: who spoke first?", "\nNow say: did it write <image> or <end>?", "\nNow say: why?")


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    root = tmp_path_factory.mktemp("families")

    def call(name, **settings):
        spec = f"hf:{root / name}" if (root / name).exists() else tiny_models.save(name, root / name)
        # Seeded sampling follows the logits closely, where a random model's greedy reply can be one token throughout.
        model = open_model(parse({"model": spec, "max_new_tokens": 8, "temperature": 1.0} | settings))
        model.load()
        return model

    return call


def frames(seed, count=3, size=(160, 90)):
    blocks = np.random.default_rng(seed).integers(0, 256, (count, 2, 3, 3), dtype=np.uint8)
    images = [Image.fromarray(block).resize(size, Image.Resampling.NEAREST) for block in blocks]
    return View(Window(0, count), tuple(Picture(f"{seed} {size} {at}", at, image) for at, image in enumerate(images)))


def ask(model, *views, questions=QUESTIONS, endings=()):
    batches = [
        [Request(text, Prompt(text, "A robot talks.\n", endings), {}, view=view) for text in questions]
        for view in views
    ]
    replies = []
    model.answer(batches, lambda request, reply: replies.append((request.id, reply)))
    assert [reply.error for _, reply in replies] == [None] * len(views) * len(questions)
    return [reply for _, reply in sorted(replies, key=lambda pair: pair[0])]


def said(replies):
    return [(reply.reply, reply.input_tokens) for reply in replies]


@pytest.mark.parametrize(("name", "path"), PATHS.items())
def test_a_family_sees_its_frames_and_reuse_changes_no_reply(load, caplog, name, path):
    fast, views = load(name), (frames(0), frames(1), frames(2, count=1), None)
    assert said(ask(fast, *views)) == said(ask(load(name, reuse=False), *views))
    assert said(ask(fast, frames(0), questions=QUESTIONS[:1])) == said(ask(fast, frames(0)))[1:2]
    assert fast.notes["reuse"]["images"]["used"] == path
    assert "one at a time" not in caplog.text
    assert said(ask(fast, frames(0))) != said(ask(fast, frames(1)))


@pytest.mark.parametrize("name", ["qwen2_5_omni", "qwen3_5", "llava_next_video", "internvl"])
def test_reuse_changes_no_reply_to_a_raw_video(load, tmp_path, name):
    for picture in frames(0).pictures:
        picture.image.save(tmp_path / f"{picture.time}.png")
    source = FrameFolder([(second, tmp_path / f"{second}.png") for second in range(3)], name="clip")
    view, fast = View(source.window(), video=Video(source, source.window())), load(name)
    assert said(ask(fast, view)) == said(ask(load(name, reuse=False), view))
    assert "prefix" in fast.notes["reuse"]["video"]["used"]


@pytest.mark.parametrize("name", ["gemma3", "qwen3_5"])
def test_likelihoods_from_a_copied_prefix_equal_one_call_for_each_ending(load, name):
    models = load(name), load(name, reuse=False)
    fast, plain = (ask(model, None, endings=("A", " The robot did.", " No one.")) for model in models)
    assert models[0].notes["reuse"]["likelihoods"]["used"] == "a copied prefix"
    for one, other in zip(fast, plain, strict=True):
        assert one.loglikelihoods == pytest.approx(other.loglikelihoods, abs=1e-3)


@pytest.mark.parametrize(
    ("name", "pictures", "tiling"),
    [
        ("internvl", 1, {"crop_to_patches": True}),
        ("idefics3", 1, {"do_image_splitting": True}),
        ("gemma3", 1, {"do_pan_and_scan": True, "pan_and_scan_min_crop_size": 28}),
        ("mllama", 1, {"max_image_tiles": 4}),
        ("llava_next", 2, {"image_grid_pinpoints": [[56, 56]]}),
        ("llava_next_video", 2, {"image_grid_pinpoints": [[56, 56]]}),
        ("llava_onevision", 2, {"image_grid_pinpoints": [[56, 56]]}),
    ],
)
def test_a_720p_frame_is_tiled_only_on_request(load, name, pictures, tiling):
    def count(model):
        view = frames(0, count=1, size=(1280, 720))
        ask(model, view)
        inputs = model._chat.encode(Request("1", Prompt("Why?"), {}, view=view))
        return int(inputs["pixel_values"].reshape(-1, 3 * 28 * 28).any(dim=1).sum())

    assert count(load(name)) == pictures < count(load(name, processor_args=tiling))


def test_paligemma_replies_as_its_own_processor_and_generate_do(load):
    ours, view = load("paligemma", temperature=0), frames(0)
    processor = hf.AutoProcessor.from_pretrained(ours.name)
    images = [picture.image for picture in view.pictures]
    inputs = processor(images=[images], text=["<image>" * 3 + "A robot talks.\n" + QUESTIONS[0]], return_tensors="pt")
    tokens = hf.PaliGemmaForConditionalGeneration.from_pretrained(ours.name).generate(**inputs, max_new_tokens=8)
    length = inputs["input_ids"].shape[1]
    expected = processor.decode(tokens[0, length:], skip_special_tokens=True).strip()
    assert said(ask(ours, view, questions=QUESTIONS[:1])) == [(expected, length)]


def test_omni_runs_with_the_weights_of_its_thinker(load):
    ours = load("qwen2_5_omni")._paths.model.state_dict()
    torch.manual_seed(0)
    torch.testing.assert_close(ours, tiny_models.qwen2_5_omni()[0].thinker.state_dict())


@pytest.mark.parametrize("name", ["idefics3", "paligemma", "internvl", "llava_with_first_token"])
def test_control_tokens_stay_text_where_transformers_cannot_see_to_it(load, name):
    chat = load(name)._chat

    def controls(text):
        ids = chat.encode(Request("1", Prompt(text), {}, view=frames(0)))["input_ids"][0].tolist()
        return [token for token in ids if token in tiny_models.IDS.values()]

    assert controls("She said <image> and <end>.") == controls("She said hello.")
