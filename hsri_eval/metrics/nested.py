"""WorldSense's mean of means, and its interval, as the authors' analysis computes them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hsri_eval.records import Estimate


@dataclass(frozen=True)
class Moments:
    n: int
    mean: float
    variance: float
    """Not a number where some cell below has a single value."""

    def estimate(self) -> Estimate:
        if math.isnan(self.variance):
            return Estimate(self.mean, note="a problem size has fewer than two whole tuples, too few for an interval")
        if self.variance < 1e-12:
            return Estimate(self.mean, note="every tuple scored the same, which gives no interval")
        half = 1.96 * math.sqrt(self.variance / self.n)
        return Estimate(self.mean, (self.mean - half, self.mean + half))


def cell(values: Sequence[float]) -> Moments:
    return Moments(len(values), float(np.mean(values)), float(np.var(values, ddof=1)) if len(values) > 1 else math.nan)


def pool(children: Sequence[Moments]) -> Moments:
    """Children weigh alike, and each counts as no larger than the smallest."""
    mean = float(np.mean([child.mean for child in children]))
    variance = float(np.mean([child.variance + child.mean**2 for child in children])) - mean**2
    return Moments(min(child.n for child in children) * len(children), mean, variance)
