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
    clusters: Integers
    """The cluster of each row's item. Items of one cluster, such as a conversation's, are not independent."""

    @classmethod
    def of(cls, members: Sequence[Sequence[int]], clusters: Integers | None = None) -> Self:
        """Build the segments from each set's items. No set may be empty. By default no items share a cluster."""
        sizes = np.array([len(items) for items in members], dtype=np.int64)
        items = np.array([item for items in members for item in items], dtype=np.int64)
        return cls(items, np.cumsum(sizes) - sizes, sizes, items if clusters is None else clusters[items])

    def pooled(self, by_row: Floats) -> Floats:
        """Within each set, move the sum of each cluster's rows to the first of them.

        >>> Segments.of([[0, 1, 2]], np.array([0, 1, 0])).pooled(np.array([[1.0], [2.0], [4.0]])).tolist()
        [[5.0], [2.0], [0.0]]
        """
        if (self.clusters == self.items).all():
            return by_row
        keys = self.spread(np.arange(len(self.sizes))) * (self.clusters.max() + 1) + self.clusters
        _, firsts, which = np.unique(keys, return_index=True, return_inverse=True)
        return np.column_stack([np.bincount(firsts[which], column, len(keys)) for column in by_row.T])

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
