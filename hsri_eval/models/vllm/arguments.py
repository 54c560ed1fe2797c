"""The arguments of `vllm serve`: those that a run implies, with the user's over them."""

import json
import re
from collections.abc import Mapping
from typing import Any

from hsri_eval.errors import InputError
from hsri_eval.models.adapters import Adapter
from hsri_eval.models.base import Workload
from hsri_eval.models.checkpoint import Checkpoint

Arguments = dict[str, Any]
BASE_NAME = "base-without-adapter"
_NO_TILES = {"do_image_splitting": False, "crop_to_patches": False, "do_pan_and_scan": False, "max_slice_nums": 1}
_LORA_RANKS = (8, 16, 32, 64, 128, 256, 320, 512)
_VISION_LAYER = re.compile(rb"\.(visual|vision_\w+|vpm|connector|\w*projector|resampler|mlp1)\.[\w.]*lora_")
_BYTES_OF_NAMES = 1 << 22
_PRIVATE = "the server is this run's own, on a loopback port and behind a key"
_REFUSED = {
    **dict.fromkeys(("host", "port", "uds", "api-key", "root-path", "ssl-keyfile", "ssl-certfile"), _PRIVATE),
    **dict.fromkeys(("model", "served-model-name"), "--model names the model"),
    "lora-modules": "use --adapter, which binds the run to the adapter",
    "config": "the run would not record what the file says",
}
_CAPACITY = {
    *("gpu-memory-utilization", "kv-cache-memory-bytes", "cpu-offload-gb", "max-num-seqs", "max-num-batched-tokens"),
    *("tensor-parallel-size", "pipeline-parallel-size", "data-parallel-size", "api-server-count", "enforce-eager"),
    *("max-model-len", "limit-mm-per-prompt", "mm-processor-cache-gb", "enable-prefix-caching", "download-dir"),
    "middleware",
}


def read_overrides(given: Mapping[str, Any]) -> Arguments:
    """--vllm-args, with each name as vLLM's help spells it."""
    overrides = {}
    for key, value in given.items():
        name = key.removeprefix("--").replace("_", "-")
        if not re.fullmatch(r"[a-z][a-z0-9-]+", name):
            raise InputError(f"--vllm-args: {key!r} is not the long name of a flag, such as max_model_len.")
        # vLLM also takes the start of a flag's name.
        if refused := next((own for own in _REFUSED if own.startswith(name)), None):
            raise InputError(f"--vllm-args cannot set {key}: {_REFUSED[refused]}.")
        overrides[name] = value
    return overrides


def binding(overrides: Arguments) -> Arguments:
    """Those that may change a reply. A run can continue with other values of the rest."""
    return {name: value for name, value in overrides.items() if name not in _CAPACITY and name != "revision"}


def implied(checkpoint: Checkpoint, name: str, workload: Workload, gpus: int) -> Arguments:
    """Requests are to ask for the model by `name`."""
    arguments: Arguments = {
        "served-model-name": name,
        "revision": checkpoint.commit,
        "tokenizer-revision": checkpoint.commit,
        "generation-config": "vllm",
        # The model's whole context, or as much of it as the GPUs have room for.
        "max-model-len": -1,
        "limit-mm-per-prompt": {"image": workload.pictures, "video": int(workload.video)},
        "enable-prompt-tokens-details": True,
        "middleware": "hsri_eval_guard.Guard",
    }
    if workload.pictures or workload.video:
        # Some templates would otherwise move the pictures ahead of the setting.
        arguments["interleave-mm-strings"] = True
        arguments |= _without_tiles(checkpoint)
    config = checkpoint.stated.get("thinker_config", checkpoint.stated)
    heads = (config.get("text_config") or config.get("llm_config") or config).get("num_attention_heads")
    parallel = max((count for count in range(1, gpus + 1) if not heads or heads % count == 0), default=1)
    if parallel > 1:
        arguments |= {"tensor-parallel-size": parallel, "distributed-executor-backend": "mp"}
    if checkpoint.adapter:
        arguments |= _with_adapter(checkpoint.adapter, name)
    return arguments


def _without_tiles(checkpoint: Checkpoint) -> Arguments:
    """A processor may refuse another family's switch, so it gets only those that its own settings name."""
    # Newer checkpoints keep the image processor's settings inside the processor's.
    nested = checkpoint.read("processor_config.json").get("image_processor", {})
    settings = checkpoint.read("preprocessor_config.json") | nested
    switches = {name: value for name, value in _NO_TILES.items() if name in settings}
    arguments: Arguments = {"mm-processor-kwargs": switches} if switches else {}
    if "max_dynamic_patch" in checkpoint.stated:
        arguments["hf-overrides"] = {"max_dynamic_patch": 1}
    return arguments


def _with_adapter(adapter: Adapter, name: str) -> Arguments:
    arguments: Arguments = {
        "served-model-name": BASE_NAME,
        "enable-lora": True,
        "lora-modules": {"name": name, "path": str(adapter.folder)},
        "max-lora-rank": next((rank for rank in _LORA_RANKS if rank >= adapter.rank), adapter.rank),
    }
    for path in adapter.folder.glob("adapter_model.*"):
        with path.open("rb") as weights:  # Both formats begin with their tensors' names.
            if _VISION_LAYER.search(weights.read(_BYTES_OF_NAMES)):
                arguments["enable-tower-connector-lora"] = True
    return arguments


def overridden(arguments: Arguments, overrides: Arguments) -> Arguments:
    """Objects are merged, so that setting a processor's size does not turn its tiling back on. None unsets."""
    merged = dict(arguments)
    for name, value in overrides.items():
        are_objects = isinstance(value, dict) and isinstance(merged.get(name), dict)
        merged[name] = merged[name] | value if are_objects else value
    return {name: value for name, value in merged.items() if value is not None}


def as_flags(arguments: Arguments) -> list[str]:
    flags = []
    for name, value in arguments.items():
        if isinstance(value, bool):
            flags.append(f"--{name}" if value else f"--no-{name}")
        elif isinstance(value, list):
            flags += [f"--{name}", *map(_as_text, value)]
        else:
            flags.append(f"--{name}={_as_text(value)}")
    return flags


def _as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value)
