import shutil

import peft
import pytest
import torch
import transformers as hf
from safetensors.torch import load_file, save_file
from support import tiny_models

import hsri_eval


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
