"""Reweights pairs to show what is left of one system's lead once neither is the longer one more often."""

import numpy as np

from evalpipe.stats.segments import Floats, share

_BANDS = 4
_FEWEST_EACH_WAY = 5


def length_balanced(weights: Floats, lengths_a: Floats, lengths_b: Floats) -> Floats | None:
    """Return weights under which each system is the longer one as often as the other, and by similar margins.

    Pairs are banded by the ratio of their lengths. In a band, the pairs where A is longer weigh as much as those where
    B is, and a band counts by how much it has of both. Pairs of equal length keep their weight. A regression on length
    would reach beyond the data when one system is nearly always longer; here that gives None.

    >>> a_longer = np.array([2.0] * 15 + [1.0] * 5)
    >>> length_balanced(np.full(20, 0.05), a_longer, 3 - a_longer)[[0, -1]].round(3).tolist()
    [0.033, 0.1]
    """
    margin = np.log((lengths_a + 1) / (lengths_b + 1))
    unequal = (margin != 0) & (weights > 0)
    if not unequal.any():
        return weights
    size, a_longer = np.abs(margin[unequal]).round(9), margin[unequal] > 0
    band = np.searchsorted(np.quantile(size, np.arange(1, _BANDS) / _BANDS), size)
    held = np.bincount(2 * band + a_longer, weights[unequal], 2 * _BANDS).reshape(_BANDS, 2)
    overlap = share(held.prod(axis=1), held.sum(axis=1))
    balanced = weights[unequal] * overlap[band] / held[band, a_longer.astype(int)]
    if min(np.count_nonzero(balanced[side]) for side in (a_longer, ~a_longer)) < _FEWEST_EACH_WAY:
        return None
    reweighted = weights.copy()
    reweighted[unequal] = balanced * weights[unequal].sum() / balanced.sum()
    return reweighted
