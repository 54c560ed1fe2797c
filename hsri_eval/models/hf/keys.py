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
    nodes: dict[tuple[int, int], int] = {}
    places: list[torch.Tensor] = []

    def extend(parent: int, token: int, place: torch.Tensor) -> int:
        if (parent, token) not in nodes:
            nodes[parent, token] = len(nodes)
            places.append(place)
        return nodes[parent, token]

    readers: list[int] = []
    for question, own_places, own_starts in zip(questions, positions, starts, strict=True):
        node = -1
        for at, token in enumerate(question["input_ids"][0, shared:].tolist(), shared):
            node = extend(node, token, own_places[..., at : at + 1])
        ends: dict[Tokens, int] = {(): node}
        for start in filter(None, own_starts):
            ends[start] = extend(ends[start[:-1]], start[-1], own_places[..., -1:] + len(start))
        readers += [ends[start] for start in own_starts]
    allowed = torch.eye(len(nodes), dtype=torch.bool)
    for (parent, _), node in nodes.items():
        if parent >= 0:
            allowed[node] |= allowed[parent]
    allowed = torch.cat([torch.ones(len(nodes), shared, dtype=torch.bool), allowed], dim=1)
    logits = model(
        input_ids=torch.tensor([[token for _, token in nodes]], device=model.device),
        position_ids=torch.cat(places, dim=-1),
        attention_mask=packed.additive_mask(model, allowed.to(model.device)),
        cache=cache,
        use_cache=True,
        logits_to_keep=torch.tensor(kept := sorted(set(readers)), device=model.device),
    ).logits[0]
    if len(logits) > len(kept):  # Omni's thinker ignores logits_to_keep.
        logits = logits[kept]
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
