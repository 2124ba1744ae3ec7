"""Measures how often a judge is wrong in each direction, and how much of a drop it therefore shows.

A pass/fail judge that misses 30% of the failures, and fails 5% of the good outputs, shows 1 - 0.30 - 0.05 of any drop
(Rogan and Gladen, 1978). That is the slope of its scores on the true ones, which a longer scale has too.

The intervals come from the Bayesian bootstrap (Rubin, 1981). A few dozen labels can hold none of a judge's mistakes, so
half a mistake of each kind is added, as in Jeffreys' interval. It weighs what such an output would have weighed: on a
sheet of likely failures, one that the judge passed stands for many.
"""

from dataclasses import dataclass

import numpy as np

from evalpipe.stats.segments import Flags, Floats, share

_DRAWS = 4000
_UNSEEN = 0.5
_DIGITS = 3


@dataclass(frozen=True, slots=True)
class ErrorRate:
    rate: float
    interval: tuple[float, float]
    outputs: int
    """How many labelled outputs could have had this mistake."""


@dataclass(frozen=True, slots=True)
class JudgeErrors:
    """An output is good if it has the best label that people settled on for any output, and otherwise bad."""

    missed: ErrorRate
    """The share of the bad outputs that the judge passes as good."""
    failed: ErrorRate
    """The share of the good outputs that it marks down."""
    drop_shown: float
    """The share of a true drop that shows in its scores."""
    least_drop_shown: float
    """The least that this share may be, at 95%. It lies between 0 and 1."""


def judge_errors(truth: Floats, judge: Floats, weights: Floats, generator: np.random.Generator) -> JudgeErrors | None:
    """Compare a judge's scores with the true ones. Return None unless there are both good and bad outputs.

    Of 40 bad outputs it passes 4. Each of those had a third of the others' chance to be labelled, and so weighs 3:

    >>> truth, judge = np.repeat([0.0, 0.0, 1.0], [36, 4, 20]), np.repeat([0.0, 1.0], [36, 24])
    >>> errors = judge_errors(truth, judge, 1 + 2 * judge, np.random.default_rng(0))
    >>> errors.missed.rate, errors.failed.rate, errors.drop_shown
    (0.25, 0.0, 0.75)
    """
    if len(np.unique(truth)) < 2:
        return None
    good = truth.max()
    bad = np.average(truth[truth < good], weights=weights[truth < good])
    passed, marked_down = (_typical(weights, flags) for flags in (judge >= good, judge < good))
    # Outputs that are alike are drawn together, so the work does not grow with the number of labels.
    kinds, counts = np.unique(np.column_stack([truth, judge, weights]), axis=0, return_counts=True)
    unseen = [[bad, good, passed], [good, bad, marked_down]]
    # Nor is a judge that was never seen to be right about one kind of output sure to be wrong about them all.
    unseen += [[bad, bad, marked_down]] * bool(np.all(judge[truth < good] >= good))
    unseen += [[good, good, passed]] * bool(np.all(judge[truth == good] < good))
    truth, judge, weights = np.vstack([kinds, unseen]).T
    seen = np.append(counts, [0] * len(unseen))
    drawn = generator.gamma(np.append(counts, [_UNSEEN] * len(unseen)), size=(_DRAWS, len(seen)))
    # The first row is the sample as it is, and each other row is a draw.
    masses = np.vstack([seen, drawn]) * weights
    masses /= masses.sum(axis=1, keepdims=True)

    def rate(among: Flags, wrong: Flags) -> ErrorRate:
        rates = share(masses @ (among & wrong), masses @ among)
        low, high = np.quantile(rates[1:], [0.025, 0.975])
        interval = _rounded(min(low, rates[0])), _rounded(max(high, rates[0]))
        return ErrorRate(_rounded(rates[0]), interval, int(seen[among].sum()))

    centred = truth - (masses @ truth)[:, None]
    slopes = share((masses * centred) @ judge, (masses * centred**2).sum(axis=1))
    least = np.clip(min(np.quantile(slopes[1:], 0.05), slopes[0]), 0, 1)
    missed, failed = rate(truth < good, judge >= good), rate(truth == good, judge < good)
    return JudgeErrors(missed, failed, _rounded(slopes[0]), float(np.floor(round(least * 100, 6)) / 100))


def _typical(weights: Floats, flags: Flags) -> float:
    return float(weights[flags].mean() if flags.any() else weights.mean())


def _rounded(value: float) -> float:
    return round(float(value), _DIGITS) + 0.0
