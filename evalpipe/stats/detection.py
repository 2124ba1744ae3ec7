"""Computes the drop that the sign-flip test catches four times in five, and the items that a given drop needs.

The model: noise moves an item up as often as down, and a regression moves items picked at random one anchor further
down. A drop adds variance of its own, so a cell in which nothing has moved still needs several items to fall.
"""

from dataclasses import dataclass, replace

import numpy as np
import scipy

from evalpipe.stats.segments import Flags, Floats, Segments, share
from evalpipe.stats.signflip import cap, critical_z

POWER = 0.8
# A cell's noise is measured on few items, so it is pulled towards its dimension's with the force of this many.
_BORROWED_ITEMS = 40
_DROPS = np.geomspace(0.001, 1, 56)[:, None]
_GROWTHS = np.geomspace(1e-3, 1e5, 160)[:, None]
_TINY = 1e-12


def scale_step(scores: Floats) -> float:
    """Return the distance between neighbouring anchors, as far as the scores show it.

    >>> scale_step(np.array([1.0, 0.75, 1.0])), scale_step(np.array([1.0, 1.0]))
    (0.25, 1.0)
    """
    return float(np.diff(np.unique(np.append(scores, [0, 1]).round(9))).min())


def noise_in(changes: Floats, weights: Floats, cells: Segments) -> Floats:
    """Estimate the variance of each cell's changes from the items that rose, which a regression cannot add to."""
    present = weights > 0
    count = cells.sum(present)
    gain = np.maximum(share(cells.sum(changes * present), count), 0)
    rises = np.maximum(changes - cells.spread(gain), 0) * present
    return share(2 * cells.sum(rises**2), count)


def steadied(noise: Floats, changes: Floats, weights: Floats, cells: Segments, step: Floats) -> Floats:
    """Pull each cell's noise towards that of the first row, which is overall. The result is never zero."""
    count = cells.sum(weights > 0)
    overall = (noise[:1] * count[:1] + step**2) / (count[:1] + 1)
    # An item that a regression pushed down could not be seen to rise, so it says nothing about the cell's noise.
    telling = count * np.clip(1 + cells.sum(weights * changes) / step, 0, 1)
    return (noise * telling + overall * _BORROWED_ITEMS) / (telling + _BORROWED_ITEMS)


@dataclass(frozen=True, slots=True)
class Sensitivity:
    """What the test's power depends on, with one entry for each cell of a family."""

    size: Floats
    """The effective number of items, under the test's cap on weights."""
    uncapped_size: Floats
    heavy: Floats
    """The effective number of items above the cap."""
    excess: Floats
    """By how many ordinary items' weight each of those is above it."""
    noise: Floats
    step: Floats
    critical: float
    level: float

    def detectable(self, tolerated: float) -> Floats:
        """Return the smallest drop that is shown to exceed `tolerated` with POWER, or infinity if none is."""
        return _first_to_reach_power(_DROPS, self._power(_DROPS, tolerated), POWER)

    def growth_needed(self, drop: float) -> Floats:
        """Return the factor by which each cell must grow to detect `drop` with POWER, or infinity if none does."""
        grown = replace(self, size=self.size * _GROWTHS, heavy=self.heavy * _GROWTHS)
        return _first_to_reach_power(_GROWTHS, grown._power(np.array([[drop]]), tolerated=0), POWER)

    def _power(self, drop: Floats, tolerated: float) -> Floats:
        falls, chances = self._falls(drop)
        square = (chances * falls**2).sum(axis=0)
        error = np.sqrt(self.size * square)
        # Alone in its family a cell still needs its own level, and its sums move in whole steps.
        alone = -scipy.special.ndtri(self.level)
        needed = np.maximum(self.critical * error, alone * error + self.step)
        margin = self.size * drop - needed
        # An item that falls adds to the standard error too; this is the delta method for both together.
        slope = max(self.critical, alone) / (2 * error)
        variance = self.size * (chances * (falls - drop - slope * (falls**2 - square)) ** 2).sum(axis=0) + _TINY

        # A heavy item that falls counts up to the cap, but one that rises counts against the drop in full.
        rise = (chances * (falls < 0)).sum(axis=0)
        loss = 2 * self.excess * share(-(chances * np.minimum(falls, 0)).sum(axis=0), rise)
        any_rises = 1 - (1 - rise) ** self.heavy
        rising = share(self.heavy * rise, any_rises)
        rising_variance = np.maximum(rising * (1 - rise + self.heavy * rise) - rising**2, 0)
        despite_rises = scipy.special.ndtr((margin - loss * rising) / np.sqrt(variance + loss**2 * rising_variance))
        power: Floats = (1 - any_rises) * scipy.special.ndtr(margin / np.sqrt(variance)) + any_rises * despite_rises
        if tolerated:
            error_of_mean = np.sqrt(np.maximum(square - drop**2, _TINY) / self.uncapped_size)
            power = np.minimum(power, scipy.special.ndtr((drop - tolerated) / error_of_mean))
        return power

    def _falls(self, drop: Floats) -> tuple[Floats, Floats]:
        """Return the six ways in which one item can move under a mean drop, and the chance of each."""
        steps, further = np.divmod(drop / self.step, 1)
        jump = np.maximum(self.step, np.sqrt(2 * self.noise))
        jumps = self.noise / jump**2
        falls, chances = [], []
        for fall, chance in ((steps * self.step, 1 - further), ((steps + 1) * self.step, further)):
            # An item that falls the whole scale has no room left for noise.
            wobble = jump * (fall < 1 - _TINY)
            falls += [fall - wobble, fall, fall + wobble]
            chances += [chance * jumps / 2, chance * (1 - jumps), chance * jumps / 2]
        return np.array(falls), np.array(chances)


def sensitivity(
    weights: Floats, cells: Segments, family: Flags, noise: Floats, step: Floats, critical: float, level: float
) -> Sensitivity:
    """Describe the cells that `family` marks, in the order of `array[family]`. `step` has an entry per dimension."""
    errors = critical_z(level, int(family.sum()))
    # The test caps only the items that moved: those that noise moves, and the falls that it takes to be noticed.
    moving = np.minimum(noise / step**2 + errors**2 / np.maximum(cells.sum(weights > 0), 1), 1)
    capped = cap(weights, cells, errors / np.sqrt(moving))
    total, squares = cells.sum(capped)[family], cells.sum(capped**2)[family]
    above, above_squares = cells.sum(weights - capped)[family], cells.sum((weights - capped) ** 2)[family]
    return Sensitivity(
        size=total**2 / squares,
        uncapped_size=1 / cells.sum(weights**2)[family],
        heavy=share(above**2, above_squares),
        excess=share(above_squares, above) * total / squares,
        noise=noise[family],
        step=np.broadcast_to(step, family.shape)[family],
        critical=critical,
        level=level,
    )


def growth_to_settle(drops: Floats, critical: float, level: float) -> float:
    """Return the factor by which a cell must grow for the drop that it shows, if real, to be detected with POWER.

    >>> round(growth_to_settle(np.array([0.1] * 6 + [0.0] * 4), critical=3.0, level=0.025), 2)
    2.46
    """
    errors = drops.sum() / np.sqrt((drops**2).sum())
    return float(((max(critical, -scipy.special.ndtri(level)) + scipy.special.ndtri(POWER)) / errors) ** 2)


def _first_to_reach_power(grid: Floats, power: Floats, wanted: float) -> Floats:
    """Return, for each column of `power`, the place on the grid where it first reaches `wanted`."""
    reached = power >= wanted
    after = reached.argmax(axis=0)
    before, columns = np.maximum(after - 1, 0), np.arange(power.shape[1])
    between = share(wanted - power[before, columns], power[after, columns] - power[before, columns])
    crossing = grid[before, 0] + between * (grid[after, 0] - grid[before, 0])
    return np.where(reached.any(axis=0), crossing, np.inf)
