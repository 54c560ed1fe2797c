"""How many GPUs one copy of a model needs."""

import math
from collections.abc import Sequence

from hsri_eval.errors import InputError
from hsri_eval.models.checkpoint import Checkpoint
from hsri_eval.models.vllm.arguments import Arguments, number
from hsri_eval.models.vllm.node import in_use
from hsri_eval.process.gpus import Gpu, claimed_names, memory_by_uuid

MEMORY_SHARE = 0.92
"""The share of each GPU's memory that vLLM takes by default."""
WORKING_BYTES = 3 << 30
"""What each GPU needs beside weights and cache, for activations and CUDA's graphs."""
CONTEXT_TOKENS = 32_768
BUSY_CLIPS = 16
"""A GPU writes a token for 64 replies in little more time than for one, and a clip has about four questions."""
WORDS_A_CLIP = 2048
"""Roughly the tokens of a clip's questions and their replies."""
_KINDS = ("tensor-parallel-size", "pipeline-parallel-size", "data-parallel-size")


def spread(checkpoint: Checkpoint, arguments: Arguments, gpus: Sequence[Gpu], clip_tokens: float) -> Arguments:
    """The arguments to split the model over GPUs. `clip_tokens` is the size of the footage in the largest request."""
    if not gpus:
        return {}
    others = gpus_for_one(arguments)
    if others > len(gpus):
        raise InputError(f"--vllm-args spreads the model over {others} GPUs, and this process has {len(gpus)}.")
    chosen: Arguments = {}
    if "tensor-parallel-size" not in arguments and (size := _split(checkpoint, arguments, gpus, clip_tokens)) > 1:
        chosen["tensor-parallel-size"] = size
    if gpus_for_one(arguments | chosen) > 1:
        chosen["distributed-executor-backend"] = "mp"  # Never Ray, which contacts other addresses.
    return chosen


def _split(checkpoint: Checkpoint, arguments: Arguments, gpus: Sequence[Gpu], clip_tokens: float) -> int:
    """The fewest GPUs that hold the model and enough clips to keep it busy, or failing that, the most that will do."""
    others = gpus_for_one(arguments)
    sizes = [size for size in range(1, len(gpus) // others + 1) if _divides(checkpoint, size)]
    if len(sizes) == 1:
        return 1
    memory, share = memory_by_uuid(), memory_share(arguments)
    space = min(memory[gpu.uuid].total if gpu.uuid in memory else 0 for gpu in gpus) * share - WORKING_BYTES

    def fewest_for(tokens: float) -> int:
        return next((size for size in sizes if _bytes_on_each(checkpoint, arguments, size, tokens) <= space), sizes[-1])

    to_start = fewest_for(_context(checkpoint, arguments, clip_tokens))
    to_be_busy = fewest_for(BUSY_CLIPS * (clip_tokens + WORDS_A_CLIP))
    # Speed is no reason to ask for GPUs that other programs hold, since the run would then not start at all.
    held = {gpu.uuid for gpu in in_use(gpus, share)} - claimed_names()
    most = min(to_be_busy, (len(gpus) - len(held)) // others)
    return max(size for size in sizes if size <= max(to_start, most))


def gpus_for_one(arguments: Arguments) -> int:
    return math.prod(int(number(arguments, kind, 1)) for kind in _KINDS)


def memory_share(arguments: Arguments) -> float:
    return number(arguments, "gpu-memory-utilization", MEMORY_SHARE)


def _divides(checkpoint: Checkpoint, size: int) -> bool:
    """Whether the model can be split `size` ways. Query and vision heads must divide evenly.

    Key-value heads must divide evenly, or be copied evenly.
    """
    text, vision = checkpoint.text_config, checkpoint.whole_config.get("vision_config") or {}
    heads = [text.get("num_attention_heads"), vision.get("num_heads") or vision.get("num_attention_heads")]
    shared = text.get("num_key_value_heads") or size
    return all(count % size == 0 for count in heads if count) and (shared % size == 0 or size % shared == 0)


def _context(checkpoint: Checkpoint, arguments: Arguments, clip_tokens: float) -> int:
    """The tokens of one whole context, which holds the run's largest request if the model's own context does."""
    asked = arguments.get("max-model-len")
    if isinstance(asked, int) and asked > 0:
        return asked
    needed = max(CONTEXT_TOKENS, math.ceil(clip_tokens) + WORDS_A_CLIP)
    return min(needed, int(checkpoint.text_config.get("max_position_embeddings") or needed))


def _bytes_on_each(checkpoint: Checkpoint, arguments: Arguments, size: int, tokens: float) -> float:
    """The bytes on each of `size` GPUs: its part of the weights, and of a KV cache of so many tokens."""
    text = checkpoint.text_config
    stored = checkpoint.raw_config.get("dtype") or checkpoint.raw_config.get("torch_dtype") or text.get("dtype")
    width = 4 if arguments.get("dtype") == "float32" else 2
    weights = checkpoint.weight_bytes() * width / (4 if stored == "float32" else 2)
    heads = text.get("num_attention_heads") or 1
    head_size = text.get("head_dim") or text.get("hidden_size", 0) // heads
    heads_on_each = max(1, (text.get("num_key_value_heads") or heads) // size)
    cache = 2 * text.get("num_hidden_layers", 0) * heads_on_each * head_size * width * tokens
    return float(weights / size + cache) / number(arguments, "pipeline-parallel-size", 1)
