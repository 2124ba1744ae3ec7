"""Rates, means, ratios and quantiles whose evidence comes in clusters, from sums that a database can take.

Requests of one session are alike, so the session is the unit of evidence.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, stdtrit, xlogy

from evalpipe.stats.segments import Floats

_UPPER = 0.975
_TUNED_TO = 50
"""Sessions. The boundary is then at its lowest from a few hundred to some tens of thousands."""


@dataclass(frozen=True, slots=True)
class Sums:
    """Over clusters, of each one's weighted totals `y` and `n`, and of their products."""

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
    """The total of y over that of n, with the linearised variance. Two sessions, with 2 of 2 and 1 of 4:

    >>> found = ratio(Sums(clusters=2, requests=6, y=3, n=6, yy=5, yn=8, nn=20))
    >>> found.value, round(found.error, 4)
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
    """With Wilson's interval at the effective number of requests, which has a width even when nothing has happened."""
    found = ratio(sums)
    if found is None or found.interval is None:
        return found
    value, spread = found.value, _student(found.clusters - 1) ** 2 * _design_effect(found) / found.requests
    middle, margin = value + spread / 2, math.sqrt(max(spread * value * (1 - value), 0) + spread**2 / 4)
    interval = max((middle - margin) / (1 + spread), 0), min((middle + margin) / (1 + spread), 1)
    return Measured(value, found.error, interval, found.clusters, found.requests)


def quantile_of(values: Floats, weights: Floats, level: float) -> float:
    """The least of the ascending `values` that has this share of the weight at or below it."""
    reached = np.cumsum(weights) >= (level - 1e-12) * weights.sum()
    return float(values[reached.argmax() if reached.any() else -1])


def quantile(values: Floats, weights: Floats, level: float, above: Sums) -> Measured | None:
    """Woodruff's (1952): the doubt about the share that lies `above` the quantile, read off the distribution."""
    share = ratio(above)
    if share is None:
        return None
    value = quantile_of(values, weights, level)
    if share.interval is None:
        return Measured(value, 0.0, None, share.clusters, share.requests)
    doubt = max(share.error, math.sqrt(level * (1 - level) / share.requests))
    margin = _student(share.clusters - 1) * doubt
    # The slope is taken over a wider span than the interval's, which steadies it in small samples.
    reach = min(3 * doubt, 1 - level)
    below, low, high, beyond = (quantile_of(values, weights, level + by) for by in (-reach, -margin, margin, reach))
    return Measured(value, doubt * (beyond - below) / (2 * reach), (low, high), share.clusters, share.requests)


def difference_interval(before: Measured, after: Measured) -> tuple[float, float] | None:
    """Each side's own interval, combined in quadrature (Newcombe, 1998), so that a lopsided one stays so."""
    if before.interval is None or after.interval is None:
        return None
    change = after.value - before.value
    return (
        change - math.hypot(after.value - after.interval[0], before.interval[1] - before.value),
        change + math.hypot(after.interval[1] - after.value, before.value - before.interval[0]),
    )


def pooled_error(before: Measured, after: Measured) -> float:
    """Of the difference, if clusters vary alike on both sides. One side may have a single cluster."""
    sides = before, after
    spread = sum((one.clusters - 1) * one.clusters * one.error**2 for one in sides)
    return math.sqrt(spread / (before.clusters + after.clusters - 2) * sum(1 / one.clusters for one in sides))


def mean_distance(before: Measured, after: Measured) -> float:
    """In standard errors. A small side that has missed the long tail understates its own, so the pooled is a floor."""
    error = max(math.hypot(before.error, after.error), pooled_error(before, after))
    return in_errors(after.value - before.value, error, abs(before.value))


def rate_distance(before: Measured, after: Measured) -> float:
    """The root of the likelihood ratio, over the design effect (Rao and Scott, 1984). It holds for rare events too."""
    sides = before, after
    pooled = sum(one.value * one.requests for one in sides) / sum(one.requests for one in sides)
    if not 0 < pooled < 1:
        return 0.0
    deviance = sum(binomial_deviance(one.value, pooled, one.requests) for one in sides)
    effect = max(map(_design_effect, [one for one in sides if 0 < one.value < 1] or sides))
    return math.sqrt(deviance / effect)


def binomial_deviance(found: float, expected: float, count: float) -> float:
    """
    >>> round(binomial_deviance(0.6, 0.5, 100), 2)
    4.03
    """
    pairs = (found, expected), (1 - found, 1 - expected)
    return max(2 * count * sum(float(xlogy(max(one, 0), max(one, 0) / other)) for one, other in pairs), 0)


def in_errors(change: float, error: float, size: float) -> float:
    """What is lost in the rounding of sums of this `size` is no change, even where nothing varies."""
    if abs(change) <= 1e-6 * size:
        return 0.0
    return abs(change) / error if error else math.inf


def boundary(level: float, sessions: float, freedom: float) -> float:
    """The standard errors that noise ever exceeds with at most this chance, however often growing data is looked at.

    It is Robbins's (1970) normal mixture, widened as Student's quantile is.

    >>> round(boundary(0.05, sessions=1000, freedom=1e9), 2)
    3.08
    """
    growth = sessions / _TUNED_TO
    normal = math.sqrt((1 + 1 / growth) * (math.log1p(growth) - 2 * math.log(level)))
    return float(-stdtrit(freedom, ndtr(-min(normal, 30))))


def _design_effect(found: Measured) -> float:
    """How many requests are worth one independent one. Where none differs from another, a session is taken as one."""
    variance = found.value * (1 - found.value) / found.requests
    return max(found.error**2 / variance, 1) if variance > 0 else found.requests / found.clusters


def _student(freedom: float) -> float:
    return float(stdtrit(freedom, _UPPER))
