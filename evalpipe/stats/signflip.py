"""Tests which drops are beyond noise, with the chance of any false alarm in a family of cells held to a level.

If two systems are the same, each item's two outputs could have been swapped. Swapping flips the sign of its change in
every cell and dimension at once, so the largest standardised drop over many random swaps is what noise alone gives,
however the cells overlap (Westfall and Young, 1993). The items of one cluster are swapped together.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
import scipy
from numpy.typing import NDArray

from evalpipe.stats.segments import Flags, Floats, Segments, share

# With the observed signs that makes 4,000, so that a level such as 2.5% is a whole number of them.
_FLIPS = 3999
_ENUMERATED_UP_TO = 12
_ROWS_AT_ONCE = 128
_CAPPING_ROUNDS = 8
_TIE = 1e-9


@dataclass(frozen=True, slots=True)
class FlipTest:
    """The test's result in each cell. A cell outside the family has p values of 1."""

    p_value: Floats
    """The one-sided p value of the cell on its own."""
    family_p_value: Floats
    """The chance that noise gives any cell of the family so large a standardised drop."""
    critical: float
    """The standardised drop that a cell must exceed."""
    standardised: Floats
    largest_if_large: Floats
    """For each set of flips, the largest standardised drop among the cells whose drop is then large."""


def draw_flips(items: int, generator: np.random.Generator) -> NDArray[np.uint8]:
    """Draw a row of packed random bits for each item."""
    return generator.integers(0, 256, size=(items, _FLIPS // 8 + 1), dtype=np.uint8)


def flip_test(
    drops: Floats, cells: Segments, family: Flags, level: float, large: float, flips: NDArray[np.uint8]
) -> FlipTest:
    """Test the cells that `family` marks. `drops` is by row: an item's weight times its fall.

    Six falls and no rise are one way in 64:

    >>> drops = np.array([[0.1]] * 6 + [[0.0]] * 4)
    >>> flips = draw_flips(10, np.random.default_rng(0))
    >>> flip_test(drops, Segments.of([range(10)]), np.array([[True]]), 0.05, 0.25, flips).p_value.item()
    0.015625
    """
    drops = cells.pooled(drops)
    observed, excess, error = standardise(drops, cells, critical_z(level, int(family.sum())))
    moved = family & (error > 0)
    p_value, (largest, largest_if_large) = np.ones(family.shape), np.full((2, _FLIPS), -np.inf)
    for segment in np.flatnonzero(moved.any(axis=1)).tolist():
        rows, columns = cells.rows(segment), np.flatnonzero(moved[segment])
        cell_drops, at = drops[rows][:, columns], (segment, columns)
        flipped = _flipped_sums(cell_drops / error[at], flips[cells.clusters[rows]])
        flipped -= (excess[at] / error[at])[:, None]
        np.maximum(largest, flipped.max(axis=0), out=largest)
        is_large = flipped >= ((large - excess[at]) / error[at])[:, None] - _TIE
        np.maximum(largest_if_large, np.where(is_large, flipped, -np.inf).max(axis=0), out=largest_if_large)
        p_value[at] = (1 + np.count_nonzero(flipped >= observed[at][:, None] - _TIE, axis=1)) / (_FLIPS + 1)
        for index in np.flatnonzero(np.count_nonzero(cell_drops, axis=0) <= _ENUMERATED_UP_TO):
            p_value[segment, columns[index]] = _exact_p_value(cell_drops[:, index])

    family_p_value = np.where(moved, np.maximum(chance_of(observed, largest), p_value), 1)
    critical = max(float(np.sort(largest)[-round(level * (_FLIPS + 1))]), 0)
    return FlipTest(p_value, family_p_value, critical, observed, largest_if_large)


def standardise(drops: Floats, cells: Segments, errors: float) -> tuple[Floats, Floats, Floats]:
    """Return each cell's drop in standard errors, what was taken off it first, and that error.

    One heavy item would make up most of a plain standard error, and then not even the fall of every item could compete
    with the other cells. What lies above the cap is taken off as a constant, which leaves each cell's own test as it is
    and puts the cells' far tails on one scale (Montgomery-Smith, 1990).
    """
    sizes = np.abs(drops)
    capped = cap(sizes, cells, errors)
    excess, error = cells.sum(sizes - capped), np.sqrt(cells.sum(capped**2))
    return share(cells.sum(drops) - excess, error), excess, error


def chance_of(observed: Floats, flipped: Floats) -> Floats:
    """Return the share of sign patterns, the observed one among them, that reach each observed value."""
    reaching = len(flipped) - np.searchsorted(np.sort(flipped), observed - _TIE)
    return (1 + reaching) / (len(flipped) + 1)


def critical_z(level: float, cells: int) -> float:
    """Return about how many standard errors a drop needs in a family of so many cells (Bonferroni's bound).

    >>> round(critical_z(0.025, 32), 2)
    3.16
    """
    return float(-scipy.special.ndtri(level / max(cells, 1)))


def cap(sizes: Floats, cells: Segments, errors: float | Floats) -> Floats:
    """Cut the sizes down until none is over 1/`errors` of its cell's root sum of squares, or all are equal."""
    smallest = cells.min(np.where(sizes > 0, sizes, np.inf))
    for _ in range(_CAPPING_ROUNDS):
        limit = np.maximum(np.sqrt(cells.sum(sizes**2)) / errors, smallest)
        sizes = np.minimum(sizes, cells.spread(limit))
    return sizes


def _flipped_sums(drops: Floats, flips: NDArray[np.uint8]) -> Floats:
    """Return the sum of each column of `drops` under each set of flips."""
    sums: Floats = np.repeat(drops.sum(axis=0)[:, None], _FLIPS, axis=1)
    for start in range(0, len(drops), _ROWS_AT_ONCE):
        rows = slice(start, start + _ROWS_AT_ONCE)
        sums -= 2 * drops[rows].T @ np.unpackbits(flips[rows], axis=1, count=_FLIPS).astype(np.float64)
    return sums


def _exact_p_value(drops: Floats) -> float:
    """With few items that moved, p values lie close to the thresholds, and chance must not pick the side."""
    moved = drops[drops != 0]
    undone = _subsets(len(moved)) @ moved
    return np.count_nonzero(undone <= _TIE * np.abs(moved).max()) / len(undone)


@cache
def _subsets(count: int) -> Floats:
    return (np.arange(2**count)[:, None] >> np.arange(count) & 1).astype(np.float64)
