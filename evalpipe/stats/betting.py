"""Tests a stream of paired changes by betting on them (Waudby-Smith and Ramdas, 2024).

Each change lies between -1 and 1. A bet starts with a wealth of 1, and stakes a part of it on each pair. While the bet
is wrong, its wealth ever reaches 20 at most one time in 20 (Ville's inequality), whatever the shape of the changes. So
it may be looked at after every pair. Wealth is given as its natural logarithm.
"""

import math

import numpy as np

from evalpipe.stats.segments import Floats, Integers

_LARGEST_STAKE = 0.95
_HARM_STAKES = np.geomspace(0.08, _LARGEST_STAKE, 10)
_RATE_RATIOS = np.geomspace(1.5, 96, 7)
# Most goes on the stake that suits an unchanged system. The smaller ones win where it is a little worse.
_FRACTIONS, _SHARES = np.array([1, 0.5, 0.25]), np.array([0.7, 0.2, 0.1])
# Before any pair is seen, the variance is taken to be that of four anchors, and this guess counts as a few pairs.
_FIRST_VARIANCE, _FIRST_PAIRS = 0.07, 6
_BOUND_DIGITS = 3


def full_length(tolerance: float) -> int:
    """Return the pairs within which an unchanged system is all but sure to be shown, on the noisiest dimension.

    >>> full_length(0.075), full_length(0.2)
    (3556, 500)
    """
    return math.ceil(round(20 / tolerance**2, 6))


def safe_wealth(changes: Floats, tolerance: float) -> Floats:
    """Return the wealth, after each pair, of the bet that the mean drop is under the tolerance.

    Each stake follows from the variance of the pairs before it. Identical outputs show 0.2 within 15 pairs:

    >>> int(np.argmax(safe_wealth(np.zeros(50), 0.2) >= math.log(20))) + 1
    15
    """
    squares = changes**2
    variances = (_FIRST_VARIANCE * _FIRST_PAIRS + squares.cumsum() - squares) / (_FIRST_PAIRS + np.arange(len(changes)))
    stakes = np.minimum(_best_stake(variances, tolerance)[:, None] * _FRACTIONS, _LARGEST_STAKE)
    return _wealth(stakes * ((changes + tolerance) / (1 - tolerance))[:, None], _SHARES)


def harm_wealth(changes: Floats) -> Floats:
    """Return the wealth, after each pair, of the bet that there is a drop.

    >>> round(math.exp(harm_wealth(np.full(10, -1.0))[-1]))
    117
    """
    return _wealth(-changes[:, None] * _HARM_STAKES, np.full(len(_HARM_STAKES), 1 / len(_HARM_STAKES)))


def harm_wealth_since(changes: Floats, periods: Integers, weights: Floats) -> float:
    """Return the present wealth of harm bets that start at each period with these weights. Order does not matter.

    Ten falls in the second period are not made up for by a hundred rises in the first:

    >>> changes, periods = np.repeat([1.0, -1.0], [100, 10]), np.repeat([0, 1], [100, 10])
    >>> round(math.exp(harm_wealth_since(changes, periods, np.array([0.5, 0.5]))))
    59
    """
    by_period = np.zeros((len(weights), len(_HARM_STAKES)))
    np.add.at(by_period, periods, np.log1p(-changes[:, None] * _HARM_STAKES))
    return _mixed(by_period[::-1].cumsum(axis=0)[::-1], weights)


def count_wealth(counts: Floats, other_count: float, exposures: Floats, weights: Floats) -> float:
    """Return the present wealth of weighted bets, each that its count has a higher rate than the other count.

    An exposure is a count's trials over the other's. Were the rates one, it would be the odds that an event is the
    count's. The wealth is the likelihood of odds that are some times as high, over that of those odds.

    >>> round(math.exp(count_wealth(np.array([9.0]), 100, np.array([0.03]), np.array([1.0]))), 1)
    7.5
    """
    counts, exposures = counts[:, None], exposures[:, None]
    dilution = np.log1p(_RATE_RATIOS * exposures) - np.log1p(exposures)
    return _mixed(counts * np.log(_RATE_RATIOS) - (counts + other_count) * dilution, weights)


def is_won(wealth: Floats, level: float) -> bool:
    """Return whether a bet has ever reached the wealth that chance gives only `level` of the time."""
    return bool(wealth.max(initial=0) >= -math.log(level))


def largest_drop(changes: Floats, tolerance: float, level: float) -> float:
    """Return the largest mean drop that the safe bet has not ruled out. It is within the tolerance if that bet is won.

    >>> largest_drop(np.zeros(100), 0.075, 0.05)
    0.033
    """
    allowed, ruled_out = (0.0, tolerance) if is_won(safe_wealth(changes, tolerance), level) else (tolerance, 1.0)
    while allowed < (middle := round((allowed + ruled_out) / 2, _BOUND_DIGITS)) < ruled_out:
        if is_won(safe_wealth(changes, middle), level):
            ruled_out = middle
        else:
            allowed = middle
    return ruled_out


def pairs_to_show(variance: float, tolerance: float, wealth_needed: float) -> float:
    """Return about how many pairs of an unchanged system add so much to the safe bet's wealth.

    >>> round(pairs_to_show(0.074, 0.075, math.log(20)))
    76
    """
    stake = min(float(_best_stake(np.array(variance), tolerance)), _LARGEST_STAKE)
    gain, spread = tolerance / (1 - tolerance), variance / (1 - tolerance) ** 2
    return wealth_needed / (math.log1p(stake * gain) - spread * (stake / (1 + stake * gain)) ** 2 / 2)


def _best_stake(variances: Floats, tolerance: float) -> Floats:
    """Kelly's stake if nothing has changed: the mean gain over its mean square."""
    return tolerance * (1 - tolerance) / (variances + tolerance**2)


def _mixed(wealth: Floats, weights: Floats) -> float:
    """`wealth` has a row for each weight, and a column for each of the stakes that share it equally."""
    weighted = wealth[weights > 0] + np.log(weights[weights > 0] / wealth.shape[1])[:, None]
    return float(np.logaddexp.reduce(weighted, axis=None))


def _wealth(returns: Floats, shares: Floats) -> Floats:
    """`returns` has a row for each pair, and a column for each of the stakes among which the wealth is shared."""
    wealth: Floats = np.logaddexp.reduce(np.log1p(returns).cumsum(axis=0) + np.log(shares), axis=1)
    return wealth
