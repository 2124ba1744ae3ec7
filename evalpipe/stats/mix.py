"""Finds the parts of a mix that have moved between two periods, when requests come in sessions."""

from dataclasses import dataclass

import numpy as np
import scipy

from evalpipe.stats.segments import Flags, Floats


@dataclass(frozen=True, slots=True)
class Mix:
    """Sums for each part, over sessions that each have n requests, k of them in that part."""

    requests: Floats
    squares: Floats
    """The sum of k times k."""
    products: Floats
    """The sum of k times n."""

    @property
    def shares(self) -> Floats:
        return self.requests / float(self.requests.sum())

    def variance(self, pooled: Floats) -> Floats:
        """Return each share's variance, clustered by session. The pooled share sets a floor for a rare part."""
        total, shares = self.requests.sum(), self.shares
        clustered = (self.squares - 2 * shares * self.products + shares**2 * self.products.sum()) / total**2
        variance: Floats = np.maximum(clustered, pooled * (1 - pooled) * self.squares.sum() / total**2)
        return variance


def errors(then: Mix, now: Mix) -> Floats:
    """Return the standard error of each part's change in share.

    >>> halves = Mix(*np.full((3, 2), 100.0))
    >>> errors(halves, halves).round(3).tolist()
    [0.05, 0.05]
    """
    pooled = (then.requests + now.requests) / (then.requests.sum() + now.requests.sum())
    return np.sqrt(then.variance(pooled) + now.variance(pooled))


def moved(then: Mix, now: Mix, level: float) -> Flags:
    """Flag the parts whose change is beyond noise, with the chance of any false flag held to `level`."""
    critical = -scipy.special.ndtri(level / 2 / len(then.requests))
    beyond: Flags = np.abs(now.shares - then.shares) > critical * errors(then, now)
    return beyond
