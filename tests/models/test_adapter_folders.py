import json
import shutil
from pathlib import Path

import pytest

from hsri_eval import InputError
from hsri_eval.models.adapters import Weights, find_weights


def write_adapter(folder, weights=b"weights", **config):
    folder.mkdir(exist_ok=True)
    config = {"peft_type": "LORA", "r": 4, "base_model_name_or_path": "org/base"} | config
    (folder / "adapter_config.json").write_text(json.dumps(config))
    (folder / "adapter_model.safetensors").write_bytes(weights)
    return str(folder)


def test_a_base_takes_the_adapter_that_is_given_at_its_largest_rank(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    found = find_weights("org/other", write_adapter(Path("lora"), rank_pattern={"q_proj": 32}))
    assert (found.base, found.adapter.folder, found.adapter.rank) == ("org/other", tmp_path / "lora", 32)
    assert find_weights("org/other") == Weights("org/other")


def test_a_folder_is_its_own_base_only_if_it_has_the_weights(tmp_path):
    name = write_adapter(tmp_path, revision="v2")
    (tmp_path / "config.json").write_text("{}")
    alone = find_weights(name)
    assert (alone.base, alone.revision, alone.adapter.folder) == ("org/base", "v2", tmp_path)
    (tmp_path / "model-00001-of-00002.safetensors").touch()
    assert find_weights(name) == find_weights(name, name) == Weights(name, alone.adapter)


def test_the_digest_follows_the_weights_and_the_config_but_not_the_place(tmp_path):
    first = write_adapter(tmp_path / "a")
    moved = str(shutil.copytree(first, tmp_path / "b"))
    others = [write_adapter(tmp_path / "c", b"other"), write_adapter(tmp_path / "d", lora_alpha=2)]
    digests = [find_weights(name).adapter.digest for name in (first, moved, *others)]
    assert digests[0] == digests[1]
    assert len(set(digests)) == 3


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"peft_type": "IA3"}, "not a LoRA"),
        ({"r": "many"}, "adapter_config.json: r: "),
        ({"base_model_name_or_path": None}, "names no base"),
        ({"base_model_name_or_path": "/gone/base"}, "no model is there"),
    ],
)
def test_an_adapter_that_cannot_be_used_says_why(tmp_path, config, message):
    with pytest.raises(InputError, match=message):
        find_weights(write_adapter(tmp_path, **config))


def test_half_an_adapter_or_two_adapters_are_refused(tmp_path):
    first, second = write_adapter(tmp_path / "a"), write_adapter(tmp_path / "b")
    with pytest.raises(InputError, match="an adapter of its own"):
        find_weights(first, second)
    Path(first, "adapter_config.json").unlink()
    with pytest.raises(InputError, match="not an adapter's folder"):
        find_weights(first)
    Path(second, "adapter_model.safetensors").unlink()
    with pytest.raises(InputError, match="has no adapter_model"):
        find_weights("org/base", second)
