"""Choose the path that shares the most work and still matches the plain path on one small fixed input."""

import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
import torch
from PIL import Image

from frame_sampling import FrameFolder
from hsri_eval.models.hf import copied, packed
from hsri_eval.models.hf.features import takes_features, tensors
from hsri_eval.models.hf.paths import PLAIN, Paths, Reuse
from hsri_eval.models.parts import media_in
from hsri_eval.records import Picture, Prompt, Request, Video, View

Kind = Literal["text", "likelihoods", "images", "video"]
TOLERANCES = {torch.float32: 1e-4, torch.float16: 0.01, torch.bfloat16: 0.05}
"""The largest relative difference allowed: of the largest logit for logits, and of the norm for features."""
_STEPS = 2
_TEXTS = (
    "\nHere is a question about the robot. Which of its two lamps was lit first, and for how long?",
    "\nHere is a question about the robot. Did it wave?",
)


class _Observation(NamedTuple):
    """The last question's logits or likelihoods, and the vision features that the language model was given for it."""

    output: torch.Tensor
    features: torch.Tensor


def kind_of(request: Request) -> Kind:
    if media := media_in(request):
        return "video" if isinstance(media[0], Video) else "images"
    return "likelihoods" if request.prompt.endings or request.prompt.keys else "text"


def choose_reuse(paths: Paths, kind: Kind) -> tuple[Reuse, list[str]]:
    """The path to use, and why each better one was turned down."""
    candidates, reasons = _candidates(paths, kind)
    if not candidates:
        return PLAIN, reasons
    with tempfile.TemporaryDirectory() as folder:
        requests = _fixed_requests(kind, Path(folder))
        expected = _observe(paths, requests[-1:], PLAIN)
        for reuse in candidates:
            try:
                fault = _difference(_observe(paths, requests, reuse), expected, TOLERANCES.get(paths.model.dtype, 0))
            except Exception as error:  # An architecture that cannot take a path says so in any number of ways.
                fault = f"{type(error).__name__}: {str(error)[:200]}"
            if not fault:
                return reuse, reasons
            reasons.append(f"{describe(reuse)}: {fault}")
    return PLAIN, reasons


def check(paths: Paths, requests: Sequence[Request], reuse: Reuse) -> str | None:
    """Compare a path with the plain one on any clip's requests. Returns how it differs, or None."""
    expected = _observe(paths, requests[-1:], PLAIN)
    return _difference(_observe(paths, requests, reuse), expected, TOLERANCES.get(paths.model.dtype, 0))


def describe(reuse: Reuse) -> str:
    parts = [f"features for each {reuse.features}"] if reuse.features else []
    if reuse.by_copy:
        parts.append("a copied prefix")
    elif reuse.together:
        parts.append("a shared prefix" if reuse.features else "batches")
    return " and ".join(parts) or "plain"


def _candidates(paths: Paths, kind: Kind) -> tuple[list[Reuse], list[str]]:
    if kind == "text":
        return [Reuse(together=True)], []
    reasons = []
    ways = [Reuse(together=True), Reuse(together=True, by_copy=True), PLAIN]
    if obstacle := copied.obstacle(paths.model):
        ways, reasons = ways[2:], [f"no shared prefix: {obstacle}"]
    elif obstacle := packed.obstacle(paths.model):
        ways, reasons = ways[1:], [f"no masked row: {obstacle}"]
    if kind == "likelihoods":
        return [way for way in ways if way.together], reasons
    if not takes_features(paths.model):
        return [way for way in ways if way.by_copy], [*reasons, "its forward takes no vision features"]
    levels: list[Literal["frame", "clip"]] = ["frame", "clip"] if kind == "images" else ["clip"]
    return [replace(way, features=level) for level in levels for way in ways], reasons


def _fixed_requests(kind: Kind, folder: Path) -> list[Request]:
    blocks = np.random.default_rng(0).integers(0, 256, (2, 3, 4, 3), dtype=np.uint8)
    images = [Image.fromarray(block).resize((112, 84), Image.Resampling.NEAREST) for block in blocks]
    for second, image in enumerate(images):
        image.save(folder / f"{second}.png")
    source = FrameFolder([(second, folder / f"{second}.png") for second in range(2)], name="self-check")
    pictures = tuple(Picture(f"self-check {second}", second, image) for second, image in enumerate(images))
    view = {
        "images": View(source.window(), pictures),
        "video": View(source.window(), video=Video(source, source.window())),
    }.get(kind)
    endings = (" It did, twice.", " It did not move at all.") if kind == "likelihoods" else ()
    return [Request(text, Prompt(text, "Look closely.\n", endings), {}, view=view) for text in _TEXTS]


def _difference(seen: _Observation, expected: _Observation, tolerance: float) -> str | None:
    """Describe how a path differs from the plain one, or return None.

    Features are compared too, since frames in the wrong order can move the logits less than bfloat16's rounding does.
    """
    if seen.features.shape != expected.features.shape:
        return "its vision features differ from the plain path's in size"
    if len(expected.features):
        gap = float((seen.features - expected.features).norm() / expected.features.norm())
        if not gap <= tolerance:
            return f"its vision features differ from the plain path's by {gap:.2g}"
    gap = float((seen.output - expected.output).abs().max() / expected.output.abs().max())
    return None if gap <= tolerance else f"differs from the plain path by {gap:.2g}"


def _observe(paths: Paths, requests: Sequence[Request], reuse: Reuse) -> _Observation:
    given = [torch.empty(0)]

    def watch(model: Any, positional: Any, named: dict[str, Any]) -> None:
        if features := named.get("mm_encoder_outputs"):
            given.append(torch.cat([part.flatten().float().cpu() for part in tensors(features)]))

    with paths.model.register_forward_pre_hook(watch, with_kwargs=True):
        output = _last_output(paths, requests, reuse)
    return _Observation(output, given[-1])


def _last_output(paths: Paths, requests: Sequence[Request], reuse: Reuse) -> torch.Tensor:
    """The output for the last question, which is the one that a wrong mask, position or padding would change."""
    prepared, indices = paths.prepare(requests, reuse), range(len(requests))
    if prepared.choices:
        return torch.tensor(list(paths.score(prepared, indices))[-1][1])
    token = paths.chat.bare_tokens("robot")[0]
    seen: list[torch.Tensor] = []

    def watch(logits: torch.Tensor) -> int:
        seen.append(logits.float().cpu())
        return token

    list(paths.generate(prepared, indices, [*[lambda _: token] * (len(requests) - 1), watch], _STEPS))
    return torch.stack(seen)
