"""Counts rare events by weight, with 95% intervals that allow for a heavy item that the sample did not meet.

Where a rare class is oversampled, one item of the other class outweighs dozens of it. An interval from the events that
were seen would then be far too narrow, so each upper bound adds one event of the largest weight. With equal weights
these are the exact Poisson and binomial intervals.
"""

from dataclasses import dataclass
from typing import Self

import scipy

from evalpipe.stats.figure import Figure
from evalpipe.stats.segments import Floats

TAIL = 0.025


@dataclass(frozen=True, slots=True)
class Events:
    total: float
    squares: float
    unseen: float
    """The most that one more event could weigh."""

    @classmethod
    def of(cls, weights: Floats, unseen: float) -> Self:
        return cls(float(weights.sum()), float(weights @ weights), unseen)

    def and_one_more(self) -> "Events":
        return Events(self.total + self.unseen, self.squares + self.unseen**2, self.unseen)

    @property
    def count(self) -> float:
        """The number of equally weighted events that would vary as much."""
        return self.total**2 / self.squares

    @property
    def each(self) -> float:
        return self.squares / self.total


def total_of(events: Events) -> Figure:
    """
    >>> [round(end, 2) for end in total_of(Events(total=0, squares=0, unseen=1)).interval]
    [0.0, 3.69]
    """
    more = events.and_one_more()
    low = events.each * scipy.special.gammaincinv(events.count, TAIL) if events.squares else 0
    return Figure(events.total, (float(low), float(more.each * scipy.special.gammaincinv(more.count, 1 - TAIL))))


def share_of(part: Events, rest: Events) -> Figure | None:
    """Return `part` as a share of both, or None if there is no event of either kind.

    >>> [round(end, 3) for end in share_of(Events(20, 20, 1), Events(0, 0, 1)).interval]
    [0.832, 1.0]
    """
    if not part.total + rest.total:
        return None
    return Figure(part.total / (part.total + rest.total), (_least_share(part, rest), 1 - _least_share(rest, part)))


def _least_share(part: Events, rest: Events) -> float:
    if not part.squares:
        return 0.0
    rest = rest.and_one_more()
    counted = float(scipy.special.betaincinv(part.count, rest.count, TAIL))
    return counted * part.each / (counted * part.each + (1 - counted) * rest.each)
