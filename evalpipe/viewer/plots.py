"""Lays out the viewer's plots. A place is a percentage, so a plot fits any width and its points can be links."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from evalpipe.report.html.charts import round_scale


@dataclass(frozen=True)
class Axis:
    ticks: Sequence[float]
    is_logarithmic: bool = False

    @classmethod
    def of_scores(cls, scores: Sequence[float]) -> "Axis":
        # An axis that hugs the values would draw noise as a cliff.
        return cls(round_scale([*scores, 0.8 * max(scores)] if max(scores) else [0, 1], steps=4))

    @classmethod
    def of_amounts(cls, amounts: Sequence[float]) -> "Axis":
        """Prices differ by factors, so a wide range gets powers of ten.

        >>> Axis.of_amounts([0.002, 0.3]).ticks, Axis.of_amounts([2, 3]).ticks
        ([0.001, 0.01, 0.1, 1.0], [0.0, 1.0, 2.0, 3.0])
        """
        low, high = min(amounts), max(amounts)
        if low > 0 and high > 30 * low:
            powers = range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
            return cls([10.0**power for power in powers], is_logarithmic=True)
        return cls(round_scale([0, high or 1], steps=4))

    def across(self, value: float) -> float:
        """
        >>> Axis([0, 4]).across(1), Axis([1, 100], is_logarithmic=True).across(10), Axis([0, 4]).down(1)
        (25.0, 50.0, 75.0)
        """
        low, high, at = (
            math.log(end) if self.is_logarithmic else end for end in (self.ticks[0], self.ticks[-1], value)
        )
        return round(100 * (at - low) / (high - low), 2)

    def down(self, value: float) -> float:
        return round(100 - self.across(value), 2)


def frontier(points: Sequence[tuple[float, float]]) -> list[int]:
    """Return the places of the points (cost, score) that no other beats on both, the cheapest first.

    >>> frontier([(3, 0.9), (1, 0.7), (2, 0.6), (3, 0.8)])
    [1, 0]
    """
    best: list[int] = []
    for place in sorted(range(len(points)), key=lambda place: (points[place][0], -points[place][1])):
        if not best or points[place][1] > points[best[-1]][1] or points[place] == points[best[-1]]:
            best.append(place)
    return best


def with_room(amounts: Sequence[float], scores: Sequence[float], across: Axis, down: Axis) -> list[int]:
    """Return the places of the points whose names can be written without covering another's. The frontier goes first.

    >>> with_room([1, 1.1, 3], [0.5, 0.51, 0.5], Axis([0, 4]), Axis([0, 1]))
    [0, 2]
    """
    points = [(across.across(amount), down.down(score)) for amount, score in zip(amounts, scores, strict=True)]
    named: list[int] = []
    for place in dict.fromkeys([*frontier(list(zip(amounts, scores, strict=True))), *range(len(points))]):
        x, y = points[place]
        if all(abs(x - points[other][0]) > 20 or abs(y - points[other][1]) > 6 for other in named):
            named.append(place)
    return named
