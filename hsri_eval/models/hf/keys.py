"""Read the options' keys after a clip's prefix, for all its questions in one row that is masked as a tree."""

from collections.abc import Sequence
from typing import Any

import torch

from hsri_eval.models.hf import packed
from hsri_eval.models.hf.chat import Inputs
from hsri_eval.models.hf.features import Features
from hsri_eval.models.keys import Tokens

NextTokens = dict[Tokens, torch.Tensor]
"""For each beginning of a key, the logits of the token after it."""


def read(
    model: Any, questions: Sequence[Inputs], features: Features, starts: Sequence[Sequence[Tokens]]
) -> list[NextTokens]:
    """`starts` has each question's beginnings, shortest first. Questions that begin alike share those tokens."""
    shared, positions, cache = packed.read_prefix(model, questions, features)
    tree = packed.Tree()
    places: dict[int, torch.Tensor] = {}
    readers: list[int] = []
    for question, own_places, own_starts in zip(questions, positions, starts, strict=True):
        node = -1
        for at, token in enumerate(question["input_ids"][0, shared:].tolist(), shared):
            node = tree.extend(node, token)
            places.setdefault(node, own_places[..., at : at + 1])
        ends: dict[Tokens, int] = {(): node}
        for start in filter(None, own_starts):
            ends[start] = tree.extend(ends[start[:-1]], start[-1])
            places.setdefault(ends[start], own_places[..., -1:] + len(start))
        readers += [ends[start] for start in own_starts]
    allowed = torch.cat([torch.ones(len(places), shared, dtype=torch.bool), tree.allowed()], dim=1)
    kept = sorted(set(readers))
    logits = packed.read_on(model, cache, tree.tokens(), [*places.values()], allowed, kept)
    rows = (logits[kept.index(reader)] for reader in readers)
    return [{start: next(rows) for start in own} for own in starts]


class Dictating:
    """A chooser that makes a model write some tokens, and keeps the logits on the way."""

    def __init__(self, tokens: Tokens, seen: NextTokens) -> None:
        self._tokens, self._seen, self._step = tokens, seen, 0

    def __call__(self, logits: torch.Tensor) -> int:
        step, self._step = self._step, self._step + 1
        if step <= len(self._tokens):
            self._seen[self._tokens[:step]] = logits.clone()
        return self._tokens[step] if step < len(self._tokens) else int(logits.argmax())
