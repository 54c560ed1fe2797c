"""Check the shared path against the plain one on a GPU, and time both, and vLLM where it is installed.

python benchmarks/gpu.py [--clips N] [--new-tokens N] [--vllm COMMAND] [--vllm-args JSON] [--folder DIR] [--tiny]

It downloads nothing. The model has Qwen2.5-VL-7B's shape and random weights, which take 17 GB of disk while it runs.
"""

import argparse
import gc
import json
import tempfile
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import pyarrow.parquet as pq
import torch
import transformers as hf
from generated import write_release
from PIL import Image
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers

import hsri_eval
from hsri_eval.api.preflight import plan_data
from hsri_eval.engine.plan import by_unit
from hsri_eval.engine.resolve import model_class
from hsri_eval.models.hf import selfcheck
from hsri_eval.models.hf.paths import Reuse
from hsri_eval.models.vllm.command import installed_command

SHARED_PATH = Reuse("frame", together=True)
QUESTIONS_A_CLIP = 4
CLIPS_A_RECORDING = 8
SPECIALS = ["<|endoftext|>", "<|im_start|>", "<|im_end|>", "<|vision_start|>", "<|vision_end|>"]
SPECIALS += ["<|image_pad|>", "<|video_pad|>"]
TEMPLATE = (
    "{% for message in messages %}<|im_start|>{{ message.role }}\n"
    "{% if message.content is string %}{{ message.content }}{% else %}{% for part in message.content %}"
    "{% if part.type == 'text' %}{{ part.text }}{% else %}<|vision_start|><|image_pad|><|vision_end|>{% endif %}"
    "{% endfor %}{% endif %}<|im_end|>\n{% endfor %}{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)


@dataclass(frozen=True)
class Size:
    text: dict[str, Any]
    vision: dict[str, Any]
    rope_sections: list[int]
    frame: tuple[int, int]
    frames: int


FULL = Size(
    {"vocab_size": 152064, "hidden_size": 3584, "intermediate_size": 18944, "num_hidden_layers": 28}
    | {"num_attention_heads": 28, "num_key_value_heads": 4},
    {"depth": 32, "hidden_size": 1280, "intermediate_size": 3420, "num_heads": 16}
    | {"fullatt_block_indexes": [7, 15, 23, 31]},
    rope_sections=[16, 24, 24],
    frame=(896, 512),
    frames=15,
)
TINY = Size(
    {"vocab_size": 4096, "hidden_size": 128, "intermediate_size": 128, "num_hidden_layers": 2}
    | {"num_attention_heads": 2, "num_key_value_heads": 1, "initializer_range": 0.1},
    {"depth": 2, "hidden_size": 128, "intermediate_size": 128, "num_heads": 2, "fullatt_block_indexes": [1]},
    rope_sections=[8, 12, 12],
    frame=(112, 56),
    frames=3,
)


@dataclass
class Side:
    """`seconds` run from the first request to the last reply, with the model loaded."""

    seconds: float = 0.0
    replies: list[str] = field(default_factory=list)
    prompt_tokens: list[int] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)


def write_data(folder: Path, clips: int, size: Size) -> None:
    table = folder / "data" / "generated.parquet"
    table.parent.mkdir(parents=True)
    write_release(table, recordings=1 + clips // CLIPS_A_RECORDING)
    draw = np.random.default_rng(0)
    for paths in pq.read_table(table)["frame_paths"].to_pylist():
        (folder / paths[0]).parent.mkdir()
        for path in paths:
            blocks = Image.fromarray(draw.integers(0, 256, (9, 16, 3), dtype=np.uint8))
            blocks.resize(size.frame, Image.Resampling.BILINEAR).save(folder / path, compress_level=1)


def make_tokenizer(texts: Iterable[str], entries: int) -> Any:
    """It learns the prompts' words, so that a word is about a token. Made-up words fill the rest of the vocabulary."""
    learner = Tokenizer(models.BPE())
    learner.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(
        vocab_size=entries, special_tokens=SPECIALS, initial_alphabet=alphabet, show_progress=False
    )
    learner.train_from_iterator(texts, trainer)
    state = json.loads(learner.to_str())
    vocabulary = state["model"]["vocab"]
    vocabulary |= {f"Ġfiller{index}": index for index in range(len(vocabulary), entries)}
    backend = Tokenizer.from_str(json.dumps(state))
    backend.decoder = decoders.ByteLevel()
    return hf.PreTrainedTokenizerFast(
        tokenizer_object=backend, pad_token="<|endoftext|>", eos_token="<|im_end|>", chat_template=TEMPLATE
    )


def make_config(size: Size, tokenizer: Any) -> Any:
    rope = {"rope_type": "default", "rope_theta": 1e6, "mrope_section": size.rope_sections}
    ends = {"bos_token_id": tokenizer.pad_token_id, "eos_token_id": tokenizer.eos_token_id}
    return hf.Qwen2_5_VLConfig(
        text_config=size.text | ends | {"rope_parameters": rope, "max_position_embeddings": 32768},
        vision_config=size.vision | {"out_hidden_size": size.text["hidden_size"]},
        image_token_id=SPECIALS.index("<|image_pad|>"),
        video_token_id=SPECIALS.index("<|video_pad|>"),
        vision_start_token_id=SPECIALS.index("<|vision_start|>"),
        vision_end_token_id=SPECIALS.index("<|vision_end|>"),
    )


def write_model(folder: Path, size: Size, texts: Iterable[str], device: str) -> None:
    tokenizer = make_tokenizer(texts, size.text["vocab_size"])
    hf.Qwen2_5_VLProcessor(
        hf.Qwen2VLImageProcessor(), tokenizer, hf.Qwen2VLVideoProcessor(), chat_template=TEMPLATE
    ).save_pretrained(folder)
    config = make_config(size, tokenizer)
    torch.manual_seed(0)
    with torch.device(device):
        hf.AutoModelForImageTextToText.from_config(config, dtype=torch.bfloat16).save_pretrained(folder)
    gc.collect()
    torch.cuda.empty_cache()


def run_side(model: str, checked: bool = False, **settings: Any) -> Side:
    """If `checked`, the shared path's logits and features are compared with the plain path's on a whole clip."""
    side, kind = Side(), model_class(model)
    answer = kind.answer

    def timed(self: Any, batches: Iterable[Sequence[hsri_eval.Request]], deliver: Any) -> None:
        fullest: list[hsri_eval.Request] = []

        def watched() -> Iterator[Sequence[hsri_eval.Request]]:
            for batch in batches:
                fullest[:] = max(fullest, batch, key=len)
                yield batch

        started = time.perf_counter()
        answer(self, watched(), deliver)
        side.seconds += time.perf_counter() - started
        if checked and fullest:
            side.faults += self.notes["reuse"]["images"]["turned_down"]
            with torch.inference_mode():
                if fault := selfcheck.check(self._paths, fullest, SHARED_PATH):
                    side.faults.append(f"on a whole clip: {fault}")

    try:
        with mock.patch.object(kind, "answer", timed):
            run = hsri_eval.evaluate(model=model, extractor="rules", **settings)
    except hsri_eval.InputError as error:
        side.faults.append(f"it could not run: {error}")
        return side
    if not run.complete:
        causes = [attempt.message for attempt in run.attempts if attempt.message] or run.scores.warnings
        side.faults.append(f"it did not answer every question: {' '.join(causes)}")
        return side
    side.replies = [outcome.text for outcome in run.outcomes]
    side.prompt_tokens = [outcome.reply.input_tokens for outcome in run.outcomes]
    return side


def compare(side: Side, plain: Side, is_exact: bool) -> None:
    """In 16 bits a random model's near ties go either way, so only in float32 must the replies be the same."""
    if not side.replies or not plain.replies:
        return
    if side.prompt_tokens != plain.prompt_tokens:
        side.faults.append("its prompts have other counts of tokens")
    if is_exact and side.replies != plain.replies:
        side.faults.append("its replies differ in float32")


def speed(name: str, side: Side, plain: Side) -> str:
    if not side.replies:
        return f"{name}: not timed"
    line = f"{name}: {side.seconds:.1f} s, {len(side.replies) / side.seconds:.2f} questions a second"
    if side is plain or not plain.replies:
        return line
    same = sum(one == other for one, other in zip(side.replies, plain.replies, strict=True))
    return f"{line}, {plain.seconds / side.seconds:.2f}x; {same} of {len(plain.replies)} replies the same"


def summary(sides: dict[str, Side]) -> list[str]:
    plain = sides["Plain"]
    checked = {"Shared": "prompt lengths, logits and vision features", "vLLM": "prompt lengths"}
    compared = [name for name in checked if plain.replies and name in sides and not sides[name].faults]
    agreed = [f"{name} ({checked[name]})" for name in compared]
    faults = [f"{name} ({'; '.join(side.faults)})" for name, side in sides.items() if side.faults]
    lines = [speed(name, side, plain) for name, side in sides.items()]
    if "vLLM" not in sides:
        lines.append("vLLM: not timed. Run `make vllm`, or give --vllm COMMAND.")
    return [
        *lines,
        f"Agreed with the plain path: {', '.join(agreed) or 'none'}",
        f"Did not: {', '.join(faults) or 'none'}",
    ]


def measure(options: argparse.Namespace, folder: Path) -> tuple[str, dict[str, Side]]:
    """What was asked, and how each path did."""
    size, device = TINY if options.tiny else FULL, "cuda" if torch.cuda.is_available() else "cpu"
    write_data(folder / "data", options.clips, size)
    settings = {"benchmark": "hsri", "data": folder / "data", "sample": QUESTIONS_A_CLIP * options.clips}
    clips = by_unit(hsri_eval.load_items(**settings))
    name = folder / "model"
    write_model(name, size, map(str, plan_data(settings)[0].prompts.values()), device)
    settings |= {"frames": size.frames, "max_side": 448, "max_new_tokens": options.new_tokens, "dtype": options.dtype}
    sides = {}
    # vLLM goes first, since it wants nearly all of a GPU's memory.
    if options.vllm:
        served = {"vllm": options.vllm, "vllm_args": options.vllm_args}
        sides["vLLM"] = run_side(f"vllm:{name}", out=folder / "vllm", **served, **settings)
    plain = run_side(f"hf:{name}", out=folder / "plain", device=device, reuse=False, **settings)
    shared = run_side(f"hf:{name}", checked=True, out=folder / "shared", device=device, **settings)
    is_exact = options.dtype == "float32" or (options.dtype, device) == ("auto", "cpu")
    compare(shared, plain, is_exact)
    if options.vllm:
        compare(sides["vLLM"], plain, is_exact=False)
    hardware = f"{torch.cuda.device_count()} x {torch.cuda.get_device_name()}" if device == "cuda" else "CPU"
    asked = (
        f"{hardware}, torch {torch.__version__}: {sum(map(len, clips.values()))} questions on {len(clips)} clips of "
        f"{size.frames} frames, with replies of up to {options.new_tokens} tokens"
    )
    return asked, {"Plain": plain, "Shared": shared} | sides


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--clips", type=int, default=32, help=f"about how many, at {QUESTIONS_A_CLIP} questions each")
    parser.add_argument("--new-tokens", type=int, default=64, help="the length of a reply")
    parser.add_argument("--dtype", default="auto", choices=["auto", "float32", "bfloat16", "float16"])
    parser.add_argument("--vllm", default=installed_command(), help="vLLM's command, or '' to leave it out")
    parser.add_argument("--vllm-args", type=json.loads, default={}, help="a JSON object of further arguments for vLLM")
    parser.add_argument("--folder", help="where to put the temporary weights and frames")
    parser.add_argument("--tiny", action="store_true", help="use a tiny model and frames, which a CPU can run")
    options = parser.parse_args(arguments)
    if not options.tiny and not torch.cuda.is_available():
        parser.error("this machine has no CUDA device. --tiny tries the benchmark on a CPU")
    with tempfile.TemporaryDirectory(dir=options.folder) as folder:
        asked, sides = measure(options, Path(folder))
    print("", asked, *summary(sides), sep="\n")
    if any(side.faults for side in sides.values()):
        raise SystemExit(1)


if __name__ == "__main__":
    main()
