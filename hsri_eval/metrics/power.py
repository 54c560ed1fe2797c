"""What a paired test could have detected, and how many items another difference would take."""

import math
from dataclasses import dataclass

import scipy

POWER = 0.8
WANTED = 0.02
"""The difference for which we say how many items it takes."""


@dataclass(frozen=True)
class Power:
    """For one test at 5%, with no correction for others."""

    detectable: float
    """The smallest true difference that the test finds four times in five."""
    items_needed: int
    """How many items would do that for `WANTED`, with as many items in each cluster as now."""


def power_of(clustered: float, freedom: float, independent: float, items: int, one_item: float) -> Power:
    """From a difference's two standard errors. `one_item` is how far the heaviest item can move it.

    Two runs that seldom differ have small errors. But a real difference needs items that differ, which sets a floor.
    """
    errors_apart = float(scipy.special.ndtri(0.975) + scipy.special.ndtri(POWER))
    of_clusters = float(scipy.special.stdtrit(freedom, 0.975) + scipy.special.stdtrit(freedom, POWER)) * clustered
    floor = errors_apart**2 * one_item
    detectable = max(of_clusters, errors_apart * independent, floor)
    needed = items * max((errors_apart * max(clustered, independent) / WANTED) ** 2, floor / WANTED)
    rounding = 10 ** max(0, math.floor(math.log10(needed)) - 1)
    return Power(detectable, math.ceil(needed / rounding) * rounding)
