"""Score several items' endings in one row that has no padding, reading each context once.

Each item is a tree of tokens, so endings that begin alike share those tokens too.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import torch
from transformers import AttentionInterface, AttentionMaskInterface
from transformers.integrations.sdpa_attention import sdpa_attention_forward
from transformers.masking_utils import sdpa_mask

from hsri_eval.models.hf.packed import additive_mask
from hsri_eval.models.hf.plain import Choice, log_probabilities

_BY_ITEM = "sdpa_by_item"
_LOGITS_AT_ONCE = 32  # Rows of the vocabulary's width that a CPU's cache can hold.


@dataclass
class _Row:
    """`readers` are the places whose logits give the probabilities of the `targets`."""

    tokens: list[int] = field(default_factory=list)
    parents: list[int] = field(default_factory=list)
    depths: list[int] = field(default_factory=list)
    readers: list[int] = field(default_factory=list)
    targets: list[int] = field(default_factory=list)
    items: list[slice] = field(default_factory=list)

    def add(self, context: list[int], endings: list[list[int]]) -> None:
        nodes: dict[tuple[int, int], int] = {}

        def extend(node: int, token: int) -> int:
            if (node, token) not in nodes:
                nodes[node, token] = len(self.tokens)
                self.tokens.append(token)
                self.parents.append(node)
                self.depths.append(self.depths[node] + 1 if node >= 0 else 0)
            return nodes[node, token]

        start, fork = len(self.tokens), -1
        for token in context:
            fork = extend(fork, token)
        for ending in endings:
            node = fork
            for index, token in enumerate(ending):
                node = extend(node, ending[index - 1]) if index else node
                self.readers.append(node)
                self.targets.append(token)
        self.items.append(slice(start, len(self.tokens)))

    def allowed(self) -> torch.Tensor:
        allowed = torch.eye(len(self.tokens), dtype=torch.bool)
        for node, parent in enumerate(self.parents):
            if parent >= 0:
                allowed[node] |= allowed[parent]
        return allowed


def score(model: Any, choices: Sequence[Choice]) -> list[tuple[float, ...]]:
    """For each item, the summed log-likelihood of each ending."""
    row = _Row()
    for choice in choices:
        row.add(*choice)
    with _attending_by_item(model, row.items) as extra:
        logits = model(
            input_ids=torch.tensor([row.tokens], device=model.device),
            position_ids=torch.tensor([row.depths], device=model.device),
            attention_mask=additive_mask(model, row.allowed().to(model.device)),
            logits_to_keep=torch.tensor(row.readers, device=model.device),
            use_cache=False,
            **extra,
        ).logits[0]
    step = _LOGITS_AT_ONCE if logits.is_cpu else len(logits)
    scored = [
        log_probabilities(logits[at : at + step], row.targets[at : at + step]) for at in range(0, len(logits), step)
    ]
    parts = iter(torch.cat(scored).cpu().split([len(ending) for _, endings in choices for ending in endings]))
    return [tuple(float(next(parts).sum()) for _ in endings) for _, endings in choices]


@contextmanager
def _attending_by_item(model: Any, items: Sequence[slice]) -> Iterator[dict[str, Any]]:
    """The mask alone keeps items apart, but a CPU would still pay for every pair of tokens in the row."""
    config = model.config.get_text_config()
    if model.device.type != "cpu" or config._attn_implementation != "sdpa" or not model.is_backend_compatible():
        yield {}
        return
    config._attn_implementation = _BY_ITEM
    try:
        yield {"items_in_row": items}
    finally:
        config._attn_implementation = "sdpa"


def _attend(
    module: Any,
    query: Any,
    key: Any,
    value: Any,
    attention_mask: Any,
    items_in_row: Sequence[slice] = (),
    **options: Any,
) -> tuple[torch.Tensor, None]:
    outputs = [
        sdpa_attention_forward(
            module, query[:, :, own], key[:, :, own], value[:, :, own], attention_mask[:, :, own, own], **options
        )[0]
        for own in items_in_row or [slice(None)]
    ]
    return torch.cat(outputs, dim=1), None


AttentionInterface.register(_BY_ITEM, _attend)
AttentionMaskInterface.register(_BY_ITEM, sdpa_mask)
