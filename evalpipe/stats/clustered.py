"""Estimates rates, means, ratios and quantiles of clustered data, from sums that a database can take.

Requests of one session are alike, so the session is the unit of evidence.
"""

import math
from dataclasses import dataclass

import numpy as np
import scipy

from evalpipe.stats.segments import Floats

_UPPER = 0.975
_TUNED_TO = 50
"""With this many sessions as its scale, the boundary is lowest from a few hundred to some tens of thousands."""


@dataclass(frozen=True, slots=True)
class Sums:
    """Sums over clusters, of each cluster's weighted totals `y` and `n`, and of their products."""

    clusters: int
    requests: int
    y: float
    n: float
    yy: float
    yn: float
    nn: float


@dataclass(frozen=True, slots=True)
class Measured:
    value: float
    error: float
    """The standard error. With one cluster it is 0, and there is no interval."""
    interval: tuple[float, float] | None
    clusters: int
    requests: int


def ratio(sums: Sums) -> Measured | None:
    """Estimate the total of y over that of n, with the linearised variance. For sessions with 2 of 2 and 1 of 4:

    >>> estimate = ratio(Sums(clusters=2, requests=6, y=3, n=6, yy=5, yn=8, nn=20))
    >>> estimate.value, round(estimate.error, 4)
    (0.5, 0.3333)
    """
    if sums.n <= 0:
        return None
    value, count = sums.y / sums.n, sums.clusters
    if count < 2:
        return Measured(value, 0.0, None, count, sums.requests)
    squares = max(sums.yy - 2 * value * sums.yn + value**2 * sums.nn, 0)
    error = math.sqrt(squares * count / (count - 1)) / sums.n
    margin = _student(count - 1) * error
    return Measured(value, error, (value - margin, value + margin), count, sums.requests)


def rate(sums: Sums) -> Measured | None:
    """Estimate a rate, with Wilson's interval at the effective number of requests. It has a width even at 0."""
    estimate = ratio(sums)
    if estimate is None or estimate.interval is None:
        return estimate
    value, spread = estimate.value, _student(estimate.clusters - 1) ** 2 * _design_effect(estimate) / estimate.requests
    middle, margin = value + spread / 2, math.sqrt(max(spread * value * (1 - value), 0) + spread**2 / 4)
    interval = max((middle - margin) / (1 + spread), 0), min((middle + margin) / (1 + spread), 1)
    return Measured(value, estimate.error, interval, estimate.clusters, estimate.requests)


def quantile_of(values: Floats, weights: Floats, level: float) -> float:
    """Return the least of the ascending `values` that has this share of the weight at or below it."""
    reached = np.cumsum(weights) >= (level - 1e-12) * weights.sum()
    return float(values[reached.argmax() if reached.any() else -1])


def quantile(values: Floats, weights: Floats, level: float, above: Sums) -> Measured | None:
    """Estimate a quantile. Its interval maps that of the share `above` it onto the values (Woodruff, 1952)."""
    share = ratio(above)
    if share is None:
        return None
    value = quantile_of(values, weights, level)
    if share.interval is None:
        return Measured(value, 0.0, None, share.clusters, share.requests)
    doubt = max(share.error, math.sqrt(level * (1 - level) / share.requests))
    margin = _student(share.clusters - 1) * doubt
    # The slope is taken over a wider span than the interval's, which steadies it in small samples.
    span = min(3 * doubt, 1 - level)
    below, low, high, beyond = (quantile_of(values, weights, level + by) for by in (-span, -margin, margin, span))
    return Measured(value, doubt * (beyond - below) / (2 * span), (low, high), share.clusters, share.requests)


def difference_interval(before: Measured, after: Measured) -> tuple[float, float] | None:
    """Combine both sides' intervals in quadrature (Newcombe, 1998), so that a lopsided one stays lopsided."""
    if before.interval is None or after.interval is None:
        return None
    change = after.value - before.value
    return (
        change - math.hypot(after.value - after.interval[0], before.interval[1] - before.value),
        change + math.hypot(after.interval[1] - after.value, before.value - before.interval[0]),
    )


def pooled_error(before: Measured, after: Measured) -> float:
    """Return the difference's standard error if clusters vary alike on both sides. One side may be one cluster."""
    sides = before, after
    spread = sum((side.clusters - 1) * side.clusters * side.error**2 for side in sides)
    return math.sqrt(spread / (before.clusters + after.clusters - 2) * sum(1 / side.clusters for side in sides))


def mean_distance(before: Measured, after: Measured) -> float:
    """Return the difference in standard errors. The pooled error is a floor, as a small side may miss the tail."""
    error = max(math.hypot(before.error, after.error), pooled_error(before, after))
    return in_errors(after.value - before.value, error, abs(before.value))


def rate_distance(before: Measured, after: Measured) -> float:
    """Return the root of the likelihood ratio over the design effect (Rao and Scott, 1984). It suits rare events."""
    sides = before, after
    pooled = sum(side.value * side.requests for side in sides) / sum(side.requests for side in sides)
    if not 0 < pooled < 1:
        return 0.0
    deviance = sum(binomial_deviance(side.value, pooled, side.requests) for side in sides)
    effect = max(map(_design_effect, [side for side in sides if 0 < side.value < 1] or sides))
    return math.sqrt(deviance / effect)


def binomial_deviance(observed: float, expected: float, count: float) -> float:
    """
    >>> round(binomial_deviance(0.6, 0.5, 100), 2)
    4.03
    """
    pairs = (observed, expected), (1 - observed, 1 - expected)
    terms = (scipy.special.xlogy(max(share, 0), max(share, 0) / other) for share, other in pairs)
    return max(2 * count * float(sum(terms)), 0)


def in_errors(change: float, error: float, size: float) -> float:
    """Return a change in standard errors. What is lost in rounding sums of this `size` counts as no change."""
    if abs(change) <= 1e-6 * size:
        return 0.0
    return abs(change) / error if error else math.inf


def boundary(level: float, sessions: float, freedom: float) -> float:
    """Return the standard errors that noise exceeds with at most this chance, however often the data is looked at.

    It is Robbins's (1970) normal mixture, widened as Student's quantile is.

    >>> round(boundary(0.05, sessions=1000, freedom=1e9), 2)
    3.08
    """
    growth = sessions / _TUNED_TO
    normal = math.sqrt((1 + 1 / growth) * (math.log1p(growth) - 2 * math.log(level)))
    return float(-scipy.special.stdtrit(freedom, scipy.special.ndtr(-min(normal, 30))))


def _design_effect(estimate: Measured) -> float:
    """Return how many requests are worth one independent one. If none differs from another, a session is one."""
    variance = estimate.value * (1 - estimate.value) / estimate.requests
    return max(estimate.error**2 / variance, 1) if variance > 0 else estimate.requests / estimate.clusters


def _student(freedom: float) -> float:
    return float(scipy.special.stdtrit(freedom, _UPPER))
