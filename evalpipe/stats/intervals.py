"""Estimates weighted means. The 95% intervals hold in small cells, near the top and under unequal weights.

Values and weights are by row. A cell's weights sum to 1, and an item without a value has weight 0. The items of one
cluster count as one, with their mean value and their total weight.
"""

from dataclasses import dataclass

import numpy as np
import scipy

from evalpipe.stats.segments import Floats, Segments, share

_TAIL = 0.025


@dataclass(frozen=True, slots=True)
class Estimate:
    """Each array has a row per cell. The row of a cell without values means nothing."""

    mean: Floats
    low: Floats
    high: Floats


def score_interval(scores: Floats, weights: Floats, cells: Segments) -> Estimate:
    """Return Clopper and Pearson's interval at the effective number of items (Korn and Graubard, 1998).

    >>> passes = score_interval(np.ones((20, 1)), np.full((20, 1), 1 / 20), Segments.of([range(20)]))
    >>> round(passes.low.item(), 3), passes.high.item()
    (0.832, 1.0)
    """
    mean = np.clip(cells.sum(weights * scores), 0, 1)
    scores, weights = _by_cluster(scores, weights, cells)
    concentration = cells.sum(weights**2)
    # Scores between the ends vary less than passes and fails do, which is worth more items. One unseen item at the
    # far end of the scale, added above and below, keeps that gain finite when every score is the same.
    unseen = concentration**2
    size = share(mean * (1 - mean) + concentration, _variance_of_mean(scores, weights, cells) + unseen)
    passes, fails = size * mean, size * (1 - mean)
    low = np.where(passes > 0, scipy.special.betaincinv(passes, fails + 1, _TAIL), 0)
    high = np.where(fails > 0, scipy.special.betaincinv(passes + 1, fails, 1 - _TAIL), 1)
    return Estimate(mean, low, high)


def change_interval(changes: Floats, weights: Floats, cells: Segments) -> Estimate:
    """Return Student's interval, with the variance of one unseen fall and one unseen rise over the whole scale.

    Bonett and Price (2012) add the same two to paired proportions. A hundred unchanged items leave about 3 in 100:

    >>> same = change_interval(np.zeros((100, 1)), np.full((100, 1), 0.01), Segments.of([range(100)]))
    >>> round(same.low.item(), 3), round(same.high.item(), 3)
    (-0.028, 0.028)
    """
    mean = np.clip(cells.sum(weights * changes), -1, 1)
    changes, weights = _by_cluster(changes, weights, cells)
    variance = _variance_of_mean(changes, weights, cells) + 2 * cells.sum(weights**2) ** 2
    freedom = np.maximum(cells.sum(weights > 0) - 1, 1)
    margin = scipy.special.stdtrit(freedom, 1 - _TAIL) * np.sqrt(variance)
    return Estimate(mean, np.maximum(mean - margin, -1), np.minimum(mean + margin, 1))


def lowest_change(changes: Floats, weights: Floats, cells: Segments, tail: float) -> Floats:
    """Return the lowest mean change that the pairs allow, if all that they missed were falls over the whole scale.

    Rare falls are skewed: a sample that holds too few of them understates its own error too. So the variance is
    taken at the bound, as Wilson's (1927) interval does. A hundred unchanged items leave about 4 in 100:

    >>> round(lowest_change(np.zeros((100, 1)), np.full((100, 1), 0.01), Segments.of([range(100)]), 0.025).item(), 3)
    -0.039
    """
    mean = np.clip(cells.sum(weights * changes), -1, 1)
    changes, weights = _by_cluster(changes, weights, cells)
    errors = scipy.special.stdtrit(np.maximum(cells.sum(weights > 0) - 1, 1), 1 - tail)
    # Falls that lower the mean by m add m × (1 + 2 × mean) to an item's variance, so m solves a quadratic.
    half = errors**2 * cells.sum(weights**2) * np.clip(1 + 2 * mean, 0, 1) / 2
    margin = half + np.sqrt(half**2 + errors**2 * _variance_of_mean(changes, weights, cells))
    lowest: Floats = np.maximum(mean - margin, -1)
    return lowest


def unweighted_variance(values: Floats, weights: Floats, cells: Segments) -> Floats:
    """Return the variance of each cell's values, each counted once."""
    present = weights > 0
    count = cells.sum(present)
    mean = share(cells.sum(values * present), count)
    return share(cells.sum(present * (values - cells.spread(mean)) ** 2), count)


def _by_cluster(values: Floats, weights: Floats, cells: Segments) -> tuple[Floats, Floats]:
    pooled = cells.pooled(weights)
    return values if pooled is weights else share(cells.pooled(weights * values), pooled), pooled


def _variance_of_mean(values: Floats, weights: Floats, cells: Segments) -> Floats:
    """Return the linearised variance, or Kish's if that is larger: a heavy item pulls the mean and hides its error."""
    residuals = values - cells.spread(cells.sum(weights * values))
    kish = unweighted_variance(values, weights, cells) * cells.sum(weights**2)
    return np.maximum(cells.sum((weights * residuals) ** 2), kish)
