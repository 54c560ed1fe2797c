"""Pick the most shared path that gives the plain path's logits on one small fixed input."""

import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import numpy as np
import torch
from PIL import Image

from frame_sampling import FrameFolder
from hsri_eval.models.hf import packed
from hsri_eval.models.hf.features import takes_features
from hsri_eval.models.hf.paths import PLAIN, Paths, Reuse
from hsri_eval.records import Picture, Prompt, Request, View

Kind = Literal["text", "likelihoods", "images", "video"]
TOLERANCES = {torch.float32: 1e-4, torch.float16: 0.01, torch.bfloat16: 0.05}
"""The largest difference allowed, as a share of the largest value."""
_STEPS = 2
_TEXTS = (
    "\nHere is a question about the robot. Which of its two lamps was lit first, and for how long?",
    "\nHere is a question about the robot. Did it wave?",
)


def kind_of(request: Request) -> Kind:
    if request.view:
        return "video" if request.view.video else "images"
    return "likelihoods" if request.prompt.endings else "text"


def choose_reuse(paths: Paths, kind: Kind) -> tuple[Reuse, list[str]]:
    """The path to use, and why each better one was turned down."""
    candidates, reasons = _candidates(paths, kind)
    if not candidates:
        return PLAIN, reasons
    with tempfile.TemporaryDirectory() as folder:
        requests = _fixed_requests(kind, Path(folder))
        expected = _last_output(paths, requests[-1:], PLAIN)
        for reuse in candidates:
            try:
                gap = float((_last_output(paths, requests, reuse) - expected).abs().max() / expected.abs().max())
            except Exception as error:  # An architecture that cannot take a path says so in any number of ways.
                reasons.append(f"{describe(reuse)}: {type(error).__name__}: {str(error)[:200]}")
                continue
            if gap <= TOLERANCES.get(paths.model.dtype, 0):
                return reuse, reasons
            reasons.append(f"{describe(reuse)}: differs from the plain path by {gap:.2g}")
    return PLAIN, reasons


def describe(reuse: Reuse) -> str:
    parts = [f"features for each {reuse.features}"] if reuse.features else []
    if reuse.together:
        parts.append("a shared prefix" if reuse.features else "batches")
    return " and ".join(parts) or "plain"


def _candidates(paths: Paths, kind: Kind) -> tuple[list[Reuse], list[str]]:
    if kind == "text":
        return [Reuse(together=True)], []
    obstacle = packed.obstacle(paths.model)
    reasons = [f"no shared prefix: {obstacle}"] if obstacle else []
    if kind == "likelihoods":
        return [] if obstacle else [Reuse(together=True)], reasons
    if not takes_features(paths.model):
        return [], ["its forward takes no vision features"]
    levels: list[Literal["frame", "clip"]] = ["frame", "clip"] if kind == "images" else ["clip"]
    return [
        Reuse(level, together) for level in levels for together in (True, False) if not (together and obstacle)
    ], reasons


def _fixed_requests(kind: Kind, folder: Path) -> list[Request]:
    blocks = np.random.default_rng(0).integers(0, 256, (2, 3, 4, 3), dtype=np.uint8)
    images = [Image.fromarray(block).resize((112, 84), Image.Resampling.NEAREST) for block in blocks]
    for second, image in enumerate(images):
        image.save(folder / f"{second}.png")
    source = FrameFolder([(second, folder / f"{second}.png") for second in range(2)], name="self-check")
    pictures = tuple(Picture(f"self-check {second}", second, image) for second, image in enumerate(images))
    view = {"images": View(source.window(), pictures), "video": View(source.window(), video=source)}.get(kind)
    endings = (" It did, twice.", " It did not move at all.") if kind == "likelihoods" else ()
    return [Request(text, Prompt(text, "Look closely.\n", endings), {}, view=view) for text in _TEXTS]


def _last_output(paths: Paths, requests: Sequence[Request], reuse: Reuse) -> torch.Tensor:
    """The last question is the one that a wrong mask, position or padding would change."""
    prepared, indices = paths.prepare(requests, reuse), range(len(requests))
    if prepared.choices:
        return torch.tensor(list(paths.score(prepared, indices))[-1][1])
    token = paths.chat.tokenizer("robot", add_special_tokens=False)["input_ids"][0]
    seen: list[torch.Tensor] = []

    def watch(logits: torch.Tensor) -> int:
        seen.append(logits.float().cpu())
        return int(token)

    list(paths.generate(prepared, indices, [*[lambda _: token] * (len(requests) - 1), watch], _STEPS))
    return torch.stack(seen)
