"""The real vLLM against transformers, family by family. One server answers all of a family's cases."""

import json
from dataclasses import replace

import numpy as np
import peft
import pytest
import torch
import transformers as hf
from PIL import Image
from safetensors.torch import load_file, save_file
from support import tiny_models
from support.fakes import write_release

import hsri_eval
from hsri_eval.models.hf.model import TransformersModel
from hsri_eval.models.vllm.model import VllmModel

pytestmark = pytest.mark.vllm
WINDOWS = {"one frame": (1.31, 1.38), "an odd count": (3, 5.5), "470 s": (8, 478), "short": (20, 22), "long": (30, 49)}
PROMPT = """\
A robot talks.
{{ frames("At {time} s: ") }}
{{ transcript }} {{ ask }}
{% for key, text in options.items() %}({{ key }}) {{ text[:6] }} {% endfor %}
"""
REMOTE_CONFIG = """\
import transformers as hf


class Config(hf.PreTrainedConfig):
    model_type = "internvl_chat"

    def __init__(self, vision_config=None, llm_config=None, **rest):
        self.vision_config = hf.PreTrainedConfig(**vision_config or {})
        self.llm_config = hf.Qwen2Config(**llm_config or {})
        super().__init__(**rest)
"""


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """Blocks of colour, so that a frame in the wrong place changes the answer."""
    folder = tmp_path_factory.mktemp("windows")
    (folder / "P1_a").mkdir()
    for second, blocks in enumerate(np.random.default_rng(0).integers(0, 256, (480, 2, 3, 3), dtype=np.uint8)):
        Image.fromarray(blocks).resize((112, 64), Image.Resampling.NEAREST).save(folder / f"P1_a/{second * 15}.png")
    attributes = ["Emotions", "Engagement", "Conversational Mechanics", "Knowledge State", "Intention"]
    marks = [
        repr({"timestamp": {"start": start, "end": end}, "error": True, "attribute": {name: True}, "rationale": name})
        for name, (start, end) in zip(attributes, WINDOWS.values(), strict=True)
    ]
    row = {"ID": "P1_a", "transcript": "User A: (00:00:01) Hi", "Annotations_A": marks, "framerate": 15}
    (folder / "prompt.jinja").write_text(PROMPT)
    return {"data": write_release(folder, [row]), "prompt": folder / "prompt.jinja"}


@pytest.fixture
def written(monkeypatch):
    """Each question whose keys are weighed is also asked for a reply, while its server is still there."""
    replies = {TransformersModel: [], VllmModel: []}
    for kind, kept in replies.items():

        def answer(self, batches, deliver, original=kind.answer, kept=kept):
            batches = list(batches)
            original(self, batches, deliver)
            for request in (request for batch in batches for request in batch):
                plain = replace(request, prompt=replace(request.prompt, keys=(), each=()))
                original(self, [[plain]], lambda _, reply: kept.append(reply))

        monkeypatch.setattr(kind, "answer", answer)
    return replies.values()


@pytest.fixture
def compare(data, vllm_command, written, tmp_path):
    def check(folder, frames, **settings):
        settings |= data | {"annotators": 1, "tasks": "rationale", "dtype": "float32", "method": "likelihood"}
        settings |= {"frames": frames, "max_new_tokens": 12}
        sweeps = [
            hsri_eval.sweep("hsri", f"{kind}:{folder}", tmp_path / kind, vllm=vllm_command, **settings)
            for kind in ("hf", "vllm")
        ]
        outcomes = [[outcome for run in sweep.runs for outcome in run.outcomes] for sweep in sweeps]
        assert [outcome.reason for own in outcomes for outcome in own if not outcome.scored] == []
        local, served = ([(reply.input_tokens, reply.frames, reply.error) for reply in own] for own in written)
        assert served == local
        copies = sum(bool(outcome.reply.copied_from) for outcome in outcomes[1])
        assert len(served) + copies == len(frames) * len(WINDOWS)
        local, served = (np.array([outcome.reply.loglikelihoods for outcome in own]) for own in outcomes)
        print(f"The largest difference in an option's log-probability is {np.abs(served - local).max():.1e}.")
        # These models spell by the byte, and vLLM rules out stray bytes after a spelling's second token.
        assert np.abs(served - local).max(axis=1) == pytest.approx(0, abs=2e-2)
        # A random model writes stray bytes, which the two sides mend in different ways.
        local, served = ([reply.reply.encode("ascii", "ignore").strip() for reply in own] for own in written)
        assert served == local
        return outcomes[1]

    return check


def saved(name, folder):
    tiny_models.save(name, folder)
    # vLLM knows the weights of CLIP and SigLIP only by the names under which they are published.
    if name.startswith(("llava", "gemma3")):
        path = folder / "model.safetensors"
        weights = {key.replace("tower.", "tower.vision_model."): own.clone() for key, own in load_file(path).items()}
        save_file(weights, path, {"format": "pt"})
    return folder


@pytest.mark.parametrize("name", ["qwen3_vl", "internvl3_5", "llava_onevision", "gemma3"])
def test_a_family_gets_the_same_prompts_and_probabilities_under_both_back_ends(compare, tmp_path, name):
    outcomes = compare(saved(name, tmp_path / name), [1, 15] if name == "gemma3" else [1, 15, "video"])
    if name in ("internvl3_5", "llava_onevision"):
        assert {outcome.reply.clip_frames for outcome in outcomes} >= {1, 5, 64}


def test_the_first_token_reaches_the_model_if_the_tokenizer_adds_it_and_not_the_template(compare, tmp_path):
    compare(saved("llava_with_first_token", tmp_path / "model"), [0, 2])


def test_internvl_with_remote_code_starts_and_gives_a_frame_one_tile(data, vllm_command, tmp_path):
    """Like InternVL3.5, it has the files of a transformers processor that vLLM does not use."""
    folder = tmp_path / "model"
    words = tiny_models.tokenizer()
    words.add_tokens(["<img>", "</img>", "<IMG_CONTEXT>"], special_tokens=True)
    words.chat_template = "{% for m in messages %}{{ m.role }}: {{ m.content }}<end>{% endfor %}assistant:"
    words.save_pretrained(folder)
    hf.GotOcr2ImageProcessor(crop_to_patches=False).save_pretrained(folder)
    vision = {"hidden_size": 64, "num_channels": 3, "qkv_bias": True, "qk_normalization": False, "hidden_act": "gelu"}
    config = {
        "model_type": "internvl_chat",
        "architectures": ["InternVLChatModel"],
        "auto_map": {"AutoConfig": "remote.Config"},
        "llm_config": tiny_models.TEXT | {"vocab_size": len(words), "architectures": ["Qwen2ForCausalLM"]},
        "vision_config": tiny_models.CLIP | vision | {"norm_type": "layer_norm", "layer_norm_eps": 1e-6},
        **{"min_dynamic_patch": 1, "max_dynamic_patch": 12, "dynamic_image_size": True, "use_thumbnail": True},
        **{"force_image_size": 28, "downsample_ratio": 0.5, "ps_version": "v2", "select_layer": -1},
    }
    config["vision_config"]["initializer_factor"] = 1.0
    (folder / "config.json").write_text(json.dumps(config))
    (folder / "remote.py").write_text(REMOTE_CONFIG)
    settings = {"data": data["data"], "annotators": 1, "tasks": "rationale", "max_new_tokens": 1, "extractor": "rules"}
    settings |= {"trust_remote_code": True, "vllm": vllm_command, "vllm_args": {"load_format": "dummy"}}
    sweep = hsri_eval.sweep("hsri", f"vllm:{folder}", tmp_path / "out", frames=[2, 3], **settings)
    two, three = (np.array([outcome.reply.input_tokens for outcome in run.outcomes]) for run in sweep.runs)
    # A tile is one token here. With it come <img>, </img> and the line break that vLLM puts between parts.
    assert max(three - two) == 4


def test_a_lora_and_a_template_that_has_to_be_adapted_agree_too(compare, tmp_path):
    base = saved("qwen2_5_vl", tmp_path / "base")
    template = tiny_models.awkward_template("<|vision_start|><|KIND_pad|><|vision_end|>")
    (base / "chat_template.jinja").write_text(template)
    torch.manual_seed(0)
    config = peft.LoraConfig(r=4, lora_alpha=32, target_modules=["q_proj", "v_proj"], init_lora_weights=False)
    peft.get_peft_model(hf.AutoModelForImageTextToText.from_pretrained(base), config).save_pretrained(tmp_path / "lora")
    compare(base, [0, 15, "video"], adapter=str(tmp_path / "lora"), system="Be brief.")


def test_a_template_that_only_the_server_can_render_is_checked_there(vllm_command, demo_data, tmp_path):
    folder = saved("llama", tmp_path / "model")
    (folder / "chat_template.jinja").write_text(tiny_models.template().replace("messages", "messages[-1:]"))
    with pytest.raises(hsri_eval.InputError, match="drops the system message"):
        hsri_eval.evaluate("hsri", f"vllm:{folder}", data=demo_data, frames=0, system="Be brief.", vllm=vllm_command)


def test_a_real_model_gives_the_option_probabilities_that_transformers_does(real_vllm, demo_data):
    _, model, _, command = real_vllm
    settings = {"data": demo_data, "tasks": "multi_attribute,rationale", "limit": 1, "frames": 1, "dtype": "float32"}
    served = hsri_eval.evaluate("hsri", model, method="likelihood", vllm=command, **settings)
    local = hsri_eval.evaluate("hsri", model.replace("vllm:", "hf:"), method="likelihood", **settings)
    assert served.complete, served.scores.warnings
    for one, other in zip(served.outcomes, local.outcomes, strict=True):
        assert one.reply.loglikelihoods == pytest.approx(other.reply.loglikelihoods, abs=1e-2)
