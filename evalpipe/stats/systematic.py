"""Draws a sample of a fixed size in which every member's chance is known."""

import numpy as np

from evalpipe.stats.segments import Flags, Floats


def scale_for(priorities: Floats, size: int) -> float:
    """Return the factor that turns priorities into chances which, capped at 1, add up to `size`.

    >>> scale_for(np.array([10.0, 1.0, 1.0]), 2)
    0.5
    """
    falling = np.sort(priorities)[::-1]
    if size >= len(falling):
        return float(1 / falling[-1])
    factors = (size - np.arange(size)) / np.cumsum(falling[::-1])[::-1][:size]
    return float(factors[np.argmax(factors * falling[:size] <= 1)])


def systematic_sample(chances: Floats, rng: np.random.Generator) -> Flags:
    """Draw as Madow (1949) does. Any run of neighbours gets its share to within one, so sorting stratifies it."""
    drawn_so_far = np.floor(np.concatenate([[0], np.cumsum(chances)]).round(9) + rng.uniform(1e-6, 1 - 1e-6))
    return np.asarray(np.diff(drawn_so_far) > 0)
