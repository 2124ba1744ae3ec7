"""How well one series of measured changes stands in for another, when both are noisy."""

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
    """The sum, with the error of its measurement alone.

    >>> total(np.array([0.1, 0.2]), np.array([0.03, 0.04])).error
    0.05
    """
    return Measured(float(changes.sum()), float(np.linalg.norm(errors)))


def scattered_total(changes: Floats, errors: Floats) -> Measured:
    """The sum, with room for what its errors leave out, such as the season, wherever the scatter shows more."""
    scatter = float(changes.std(ddof=1) * np.sqrt(len(changes)))
    return Measured(float(changes.sum()), max(scatter, total(changes, errors).error), len(changes) - 1)


def correlation(one: Floats, other: Floats) -> tuple[float, tuple[float, float]] | None:
    """Pearson's, with Fisher's 95% interval; None if either series never varies.

    >>> found, (low, high) = correlation(np.arange(7.0), np.array([1.0, 0, 3, 2, 5, 4, 6]))
    >>> round(found, 2), round(low, 2), round(high, 2)
    (0.89, 0.43, 0.98)
    """
    if len(one) < 4 or min(np.ptp(one), np.ptp(other)) < 1e-9:
        return None
    found = float(np.corrcoef(one, other)[0, 1])
    middle, margin = np.arctanh(np.clip(found, -0.9999, 0.9999)), ndtri(0.975) / np.sqrt(len(one) - 3)
    return found, (min(found, float(np.tanh(middle - margin))), max(found, float(np.tanh(middle + margin))))


def slope(cause: Floats, cause_errors: Floats, others: Floats, effect: Floats, errors: Floats) -> Measured | None:
    """The effect's change for each 1 of the cause's, at equal changes in the columns of `others`.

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
    own, left = cause - explained @ cause, effect - explained @ effect
    freedom = len(cause) - round(np.trace(explained)) - 1
    movement = float(own @ own - (1 - np.diag(explained)) @ cause_errors**2)
    if freedom < _FEWEST_FREEDOM or movement <= max(_LEAST_RELIABILITY * float(own @ own), 1e-12):
        return None
    value = float(own @ left) / movement
    variance = max(float(((left - value * own) ** 2).sum()) / freedom, float((errors**2).mean()))
    return Measured(value, float(np.sqrt(variance * (own @ own))) / movement, freedom)
