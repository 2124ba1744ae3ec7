"""Lays many overlapping sets of items end to end, so that one array operation serves them all."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
Integers = NDArray[np.int64]


@dataclass(frozen=True, slots=True)
class Segments:
    """An array "by row" has a row for each item of each set; one "by cell" has a row for each set.

    Either has a column for each dimension.

    >>> sets = Segments.of([[0, 1, 2], [2]])
    >>> sets.sum(np.array([[1.0], [2.0], [4.0]])[sets.items]).tolist()
    [[7.0], [4.0]]
    """

    items: Integers
    """The item in each row."""
    starts: Integers
    sizes: Integers

    @classmethod
    def of(cls, members: Sequence[Sequence[int]]) -> Self:
        """Build the segments from the items of each set. No set may be empty."""
        sizes = np.array([len(items) for items in members], dtype=np.int64)
        items = np.array([item for items in members for item in items], dtype=np.int64)
        return cls(items, np.cumsum(sizes) - sizes, sizes)

    def rows(self, segment: int) -> slice:
        return slice(self.starts[segment], self.starts[segment] + self.sizes[segment])

    def sum(self, by_row: NDArray[Any]) -> Floats:
        return np.add.reduceat(by_row, self.starts, dtype=np.float64)

    def min(self, by_row: Floats) -> Floats:
        return np.minimum.reduceat(by_row, self.starts)

    def max(self, by_row: Floats) -> Floats:
        return np.maximum.reduceat(by_row, self.starts)

    def spread(self, by_cell: NDArray[Any]) -> NDArray[Any]:
        """Repeat each cell's value on each of its rows."""
        return np.repeat(by_cell, self.sizes, axis=0)


def share(part: Floats, whole: Floats) -> Floats:
    """Divide part by whole, where a share of nothing is 0. The caller keeps track of which cells are empty."""
    quotient: Floats = part / np.where(whole > 0, whole, np.inf)
    return quotient
