"""Fit a clip's frames into a budget of tokens, by making them smaller and then fewer."""

import math
from bisect import bisect_right
from collections.abc import Callable
from typing import NamedTuple

Size = tuple[int, int]
"""A width and a height."""
LEAST_SIDE = 56
"""No frame is made narrower than this, which is two of Qwen's tokens."""


class FrameFit(NamedTuple):
    count: int  # type: ignore[assignment]
    size: Size
    tokens: int
    """What all the frames cost together."""


def fit(
    count: int, size: Size, budget: int, tokens_of: Callable[[Size], int], *, grid: int | None, may_thin: bool
) -> FrameFit | None:
    """`tokens_of` gives the cost of one frame. `grid` is the side of a token in pixels, for a model that has one."""
    share = budget / max(1, count)
    fitted = _largest_within(share, size, tokens_of, grid)
    if fitted is None and may_thin:
        cheapest = tokens_of(_smaller_sizes(size, grid)[0])
        count, fitted = budget // cheapest, _largest_within(cheapest, size, tokens_of, grid)
    return FrameFit(count, fitted, count * tokens_of(fitted)) if count and fitted else None


def _largest_within(share: float, size: Size, tokens_of: Callable[[Size], int], grid: int | None) -> Size | None:
    if tokens_of(size) <= share:
        return size
    if grid:
        # This is qwen-vl-utils' rule, with its arithmetic, so that both round alike.
        shrunk = _divided(size, max(1.0, math.sqrt(math.prod(size) / (share * grid * grid))), grid)
        if min(shrunk) >= LEAST_SIDE and tokens_of(shrunk) <= share:
            return shrunk
    sizes = _smaller_sizes(size, grid)
    fitting = bisect_right(sizes, share, key=tokens_of)
    return sizes[fitting - 1] if fitting else None


def _smaller_sizes(size: Size, grid: int | None) -> list[Size]:
    """From the least size up to `size` itself."""
    sizes = (_divided(size, max(size) / side, grid or 1) for side in range(1, max(size)))
    return [*dict.fromkeys(smaller for smaller in sizes if min(smaller) >= LEAST_SIDE), size]


def _divided(size: Size, divisor: float, grid: int) -> Size:
    width, height = (math.floor(side / divisor / grid) * grid for side in size)
    return width, height
