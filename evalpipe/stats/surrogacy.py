"""Measures how well one series of changes stands in for another, when both are noisy."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri, stdtrit

from evalpipe.stats.segments import Floats

_FEWEST_FREEDOM = 3
_LEAST_RELIABILITY = 0.4


@dataclass(frozen=True, slots=True)
class Measured:
    value: float
    error: float
    freedom: float = np.inf

    def margin(self, tail: float) -> float:
        return float(stdtrit(self.freedom, 1 - tail)) * self.error

    @property
    def interval(self) -> tuple[float, float]:
        return self.value - self.margin(0.025), self.value + self.margin(0.025)


def total(changes: Floats, errors: Floats) -> Measured:
    """Return the sum, with the error of its measurement alone.

    >>> total(np.array([0.1, 0.2]), np.array([0.03, 0.04])).error
    0.05
    """
    return Measured(float(changes.sum()), float(np.linalg.norm(errors)))


def scattered_total(changes: Floats, errors: Floats) -> Measured:
    """Return the sum, with a larger error where the scatter shows more than the errors explain, such as a season."""
    scatter = float(changes.std(ddof=1) * np.sqrt(len(changes)))
    return Measured(float(changes.sum()), max(scatter, total(changes, errors).error), len(changes) - 1)


def correlation(first: Floats, second: Floats) -> tuple[float, tuple[float, float]] | None:
    """Return Pearson's correlation with Fisher's 95% interval, or None if either series never varies.

    >>> pearson, (low, high) = correlation(np.arange(7.0), np.array([1.0, 0, 3, 2, 5, 4, 6]))
    >>> round(pearson, 2), round(low, 2), round(high, 2)
    (0.89, 0.43, 0.98)
    """
    if len(first) < 4 or min(np.ptp(first), np.ptp(second)) < 1e-9:
        return None
    pearson = float(np.corrcoef(first, second)[0, 1])
    middle, margin = np.arctanh(np.clip(pearson, -0.9999, 0.9999)), ndtri(0.975) / np.sqrt(len(first) - 3)
    return pearson, (min(pearson, float(np.tanh(middle - margin))), max(pearson, float(np.tanh(middle + margin))))


def slope(cause: Floats, cause_errors: Floats, others: Floats, effect: Floats, errors: Floats) -> Measured | None:
    """Estimate the effect's change for each 1 of the cause's, at equal changes in the columns of `others`.

    The line goes through the origin, as no change should have no effect. Noise in the cause flattens a fitted line, so
    the slope is divided by the share of the cause's own movement that is not noise (Fuller, 1987). None if that share
    is small, or the points are too few.

    >>> cause, exact = np.array([1.0, 2, 3, 4]), np.zeros(4)
    >>> slope(cause, exact, np.empty((4, 0)), cause / 2, exact).value
    0.5
    """
    # A release that few users met counts for less, and none for much more than the usual one.
    spread = np.maximum(errors, max(float(np.median(errors)), 1e-12))
    scale = spread.min() / spread
    cause, cause_errors, effect, errors = cause * scale, cause_errors * scale, effect * scale, errors * scale
    others = others * scale[:, None]
    explained = others @ np.linalg.pinv(others)
    cause_left, effect_left = cause - explained @ cause, effect - explained @ effect
    freedom = len(cause) - round(np.trace(explained)) - 1
    movement = float(cause_left @ cause_left - (1 - np.diag(explained)) @ cause_errors**2)
    if freedom < _FEWEST_FREEDOM or movement <= max(_LEAST_RELIABILITY * float(cause_left @ cause_left), 1e-12):
        return None
    value = float(cause_left @ effect_left) / movement
    variance = max(float(((effect_left - value * cause_left) ** 2).sum()) / freedom, float((errors**2).mean()))
    return Measured(value, float(np.sqrt(variance * (cause_left @ cause_left))) / movement, freedom)
