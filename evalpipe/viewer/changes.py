"""Decides what changed on each item from one column of the table to another. A missing score is never a change."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from evalpipe.stats.segments import Flags, Floats, Integers
from evalpipe.viewer.address import Show


@dataclass(frozen=True)
class Outcomes:
    """Each array has a row for each of the table's columns, and its last axis is the items."""

    scores: np.ma.MaskedArray[tuple[int, ...], np.dtype[np.float64]]
    """By column, dimension and item."""
    has_output: Flags
    failed: Flags
    """Whether the output is an error or fails a check."""
    digests: Integers
    """Equal outputs have equal digests."""
    against: Integers
    """For each column, the one that it is compared with. The first is compared with itself."""

    @cached_property
    def steps(self) -> Floats:
        """The change of each score, and 0 unless both sides have one."""
        return np.asarray((self.scores - self.scores[self.against]).filled(0)).round(9)

    @cached_property
    def _failure_steps(self) -> Integers:
        return (self.failed[self.against].astype(np.int64) - self.failed) * self._both

    @cached_property
    def _both(self) -> Flags:
        return self.has_output & self.has_output[self.against]

    @cached_property
    def drops(self) -> Floats:
        """How far each cell fell, over all its dimensions. A new failure counts as a fall over the whole scale."""
        return np.asarray(np.maximum(-self.steps, 0).sum(axis=1) + (self._failure_steps < 0))

    @cached_property
    def rose(self) -> Flags:
        return np.asarray((self.steps > 0).any(axis=1) | (self._failure_steps > 0))

    @cached_property
    def reworded(self) -> Flags:
        return np.asarray(self._both & (self.digests != self.digests[self.against]))

    def filters(self) -> dict[Show, Flags]:
        """Return the items that each filter keeps."""
        fell, rose = (np.asarray(cells.any(axis=0)) for cells in (self.drops > 0, self.rose))
        # The newest attempt, or every candidate: the columns that no other is compared with.
        last = np.setdiff1d(np.arange(len(self.against)), self.against[1:])
        return {
            "all": np.ones_like(fell),
            "changed": fell | rose,
            "fell": fell,
            "rose": rose,
            "reworded": np.asarray(self.reworded.any(axis=0)),
            "failing": self.failed[last].any(axis=0) | (self.scores[last].filled(1) == 0).any(axis=(0, 1)),
        }

    def worst_first(self) -> Integers:
        """Order the items by their fall in the last column, then by their falls in all, then by having risen."""
        return np.lexsort((~self.rose.any(axis=0), -self.drops.sum(axis=0), -self.drops[-1]))
