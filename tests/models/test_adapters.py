import shutil

import peft
import pytest
import torch
import transformers as hf
from safetensors.torch import load_file, save_file
from support import tiny_models

import hsri_eval

KINDS = {
    "DoRA": ({"use_dora": True}, 0, "is a DoRA"),
    "new tokens in whole layers": ({"modules_to_save": ["embed_tokens", "lm_head"]}, 2, "adds tokens"),
    "new tokens alone": ({"trainable_token_indices": [264, 265]}, 2, "adds tokens"),
    "new tokens under a LoRA": ({"target_modules": ["q_proj", "embed_tokens", "lm_head"]}, 2, "adds tokens"),
    "PiSSA": ({"init_lora_weights": "pissa"}, 0, "changes the base's weights"),
}


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    """A base, two adapters as PEFT saves them, a folder with both, and the first adapter merged in by PEFT."""
    root = tmp_path_factory.mktemp("adapters")
    tiny_models.save("qwen2_5_vl", root / "base")
    for name in ("other", "lora"):
        base = hf.AutoModelForImageTextToText.from_pretrained(root / "base")
        config = peft.LoraConfig(
            r=4, lora_alpha=32, target_modules=["q_proj", "v_proj", "qkv"], init_lora_weights=False
        )
        tuned = peft.get_peft_model(base, config)
        tuned.save_pretrained(root / name)
    tuned.merge_and_unload().save_pretrained(shutil.copytree(root / "base", root / "merged"))
    for name in ("base", "lora"):
        shutil.copytree(root / name, root / "both", dirs_exist_ok=True)
    return root


@pytest.fixture
def run(demo_data):
    def call(folder, adapter=None, **settings):
        settings |= {"frames": 1, "sample": 1, "max_new_tokens": 6, "temperature": 1.0, "extractor": "rules"}
        done = hsri_eval.evaluate("hsri", f"hf:{folder}", data=demo_data, adapter=adapter and str(adapter), **settings)
        assert done.complete
        return [outcome.text for outcome in done.outcomes]

    return call


def test_each_way_to_give_an_adapter_replies_as_the_merged_model_does(root, run):
    expected = run(root / "merged")
    assert run(root / "base") != expected
    assert run(root / "base", root / "lora") == run(root / "lora") == run(root / "both") == expected


def test_a_run_goes_on_only_with_the_adapter_that_it_began_with(root, run, tmp_path):
    first = run(root / "base", root / "lora", out=tmp_path / "run")
    assert run(root / "base", shutil.copytree(root / "lora", tmp_path / "moved"), out=tmp_path / "run") == first
    for adapter in (root / "other", None):
        with pytest.raises(hsri_eval.InputError, match="the model's adapter was"):
            run(root / "base", adapter, out=tmp_path / "run")


@pytest.mark.parametrize(
    ("file", "change", "message"),
    [
        ("adapter_model", lambda weights: dict(list(weights.items())[1:]), "does not fit"),
        ("adapter_model", lambda weights: weights | {"extra.lora_A.weight": torch.ones(4, 4)}, "does not fit"),
        ("adapter_model", lambda weights: {name: torch.ones(3, 3) for name in weights}, "Cannot load the adapter"),
        ("model", lambda weights: dict(list(weights.items())[1:]), "would be random"),
    ],
)
def test_weights_that_do_not_match_are_refused(root, run, tmp_path, file, change, message):
    path = shutil.copytree(root / "both", tmp_path / "both") / f"{file}.safetensors"
    save_file(change({name: value.clone() for name, value in load_file(path).items()}), path, {"format": "pt"})
    with pytest.raises(hsri_eval.InputError, match=message):
        run(path.parent)


@pytest.mark.filterwarnings("ignore:Setting `save_embedding_layers`")
@pytest.mark.parametrize(("options", "added", "why"), KINDS.values(), ids=KINDS)
def test_what_vllm_cannot_serve_runs_under_hf_and_is_sent_there(root, demo_data, tmp_path, options, added, why):
    torch.manual_seed(0)
    base = hf.AutoModelForImageTextToText.from_pretrained(root / "base")
    processor = hf.AutoProcessor.from_pretrained(root / "base")
    if added:
        processor.tokenizer.add_tokens(["robot", "User"])
        processor.tokenizer.save_pretrained(tmp_path / "adapter")
        base.resize_token_embeddings(len(processor.tokenizer))
    tuned = peft.get_peft_model(base, peft.LoraConfig(**{"r": 4, "target_modules": ["q_proj"]} | options))
    for weight in tuned.parameters():
        weight.data += 0.1 * torch.randn_like(weight) * weight.requires_grad
    tuned.save_pretrained(tmp_path / "adapter")
    for part in (tuned.merge_and_unload(), processor):
        part.save_pretrained(tmp_path / "merged")

    def weighed(model, **settings):
        settings |= {"data": demo_data, "tasks": "rationale", "limit": 1, "frames": 1, "method": "likelihood"}
        return hsri_eval.evaluate("hsri", model, **settings).outcomes[0].reply

    ours, expected = weighed(f"hf:{root / 'base'}", adapter=tmp_path / "adapter"), weighed(f"hf:{tmp_path / 'merged'}")
    assert ours.input_tokens == expected.input_tokens
    assert ours.loglikelihoods == pytest.approx(expected.loglikelihoods, abs=1e-3)
    assert ours.loglikelihoods != pytest.approx(weighed(f"hf:{root / 'base'}").loglikelihoods, abs=1e-2)
    with pytest.raises(hsri_eval.InputError, match=f"{why}.*Use hf:"):
        weighed(f"vllm:{root / 'base'}", adapter=tmp_path / "adapter", vllm="/no/such/vllm")
