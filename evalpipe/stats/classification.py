"""Computes a classifier's figures on a weighted sample, with 95% intervals. An undefined figure is None."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from evalpipe.stats.figure import Figure
from evalpipe.stats.rare_events import TAIL, Events, share_of, total_of
from evalpipe.stats.segments import Flags, Floats

# Narrow near 0, where nearly all of a rare class's probabilities lie.
_BIN_EDGES = (0, 0.003, 0.01, 0.03, 0.1, 0.3, 0.5, 0.7, 0.9, 1)
_RESAMPLES = 400


@dataclass(frozen=True, slots=True)
class Sample:
    positive: Flags
    weights: Floats
    by_class: bool = False
    """Whether each class was drawn apart. If not, the heaviest item could have been of either."""

    def events(self, where: Flags, *, positive: bool) -> Events:
        """Return the items of one class that `where` marks, as events."""
        in_class = self.positive == positive
        return Events.of(self.weights[in_class & where], self.heaviest(positive=positive))

    def heaviest(self, *, positive: bool) -> float:
        of_class = self.weights[self.positive == positive]
        return float((of_class if self.by_class and len(of_class) else self.weights).max())


@dataclass(frozen=True, slots=True)
class Point:
    threshold: float
    precision: float
    recall: float


@dataclass(frozen=True, slots=True)
class Bin:
    """The items whose probability is from `low` up to `high`."""

    low: float
    high: float
    items: int
    weight: float
    predicted: float
    observed: Figure


def precision(sample: Sample, flagged: Flags) -> Figure | None:
    return share_of(sample.events(flagged, positive=True), sample.events(flagged, positive=False))


def recall(sample: Sample, flagged: Flags) -> Figure | None:
    return share_of(sample.events(flagged, positive=True), sample.events(~flagged, positive=True))


def expected_cost(sample: Sample, flagged: Flags, miss: float, false_alarm: float) -> Figure:
    """Return the expected cost per request.

    >>> sample = Sample(np.array([True, True, False, False]), np.array([0.005, 0.005, 0.495, 0.495]))
    >>> round(expected_cost(sample, np.array([True, False, True, False]), miss=200, false_alarm=2).value, 2)
    1.99
    """
    stakes = sample.weights * np.where(sample.positive, miss, false_alarm)
    unseen = max(sample.heaviest(positive=True) * miss, sample.heaviest(positive=False) * false_alarm)
    return total_of(Events.of(stakes[flagged != sample.positive], unseen)).times(1 / float(sample.weights.sum()))


def brier_score(sample: Sample, probabilities: Floats) -> Figure:
    """Return the mean squared error of the probabilities."""
    errors = Events.of(sample.weights * (probabilities - sample.positive) ** 2, float(sample.weights.max()))
    return total_of(errors).times(1 / float(sample.weights.sum()))


def curve(sample: Sample, probabilities: Floats) -> list[Point]:
    """Return precision and recall at each probability that occurs, highest first. With no positive there are none."""
    if not sample.positive.any():
        return []
    levels, level = np.unique(-probabilities, return_inverse=True)
    caught, flagged = (
        np.cumsum(np.bincount(level, weights)) for weights in (sample.weights * sample.positive, sample.weights)
    )
    points = np.column_stack([-levels, caught / flagged, caught / caught[-1]])
    return [Point(*point) for point in points.tolist()]


def average_precision(sample: Sample, probabilities: Floats, generator: np.random.Generator) -> Figure | None:
    """Return the area under the curve. Its lower bound allows for an unseen negative that ranks above every item."""
    if not sample.positive.any():
        return None
    _, level = np.unique(-probabilities, return_inverse=True)

    def area(weights: Floats, above: float = 0) -> float:
        gained = np.bincount(level, weights * sample.positive)
        return float(gained @ (np.cumsum(gained) / (above + np.cumsum(np.bincount(level, weights)))) / gained.sum())

    lows, highs = [], []
    for _ in range(_RESAMPLES):
        weights = sample.weights * generator.exponential(size=len(level))
        lows.append(area(weights, sample.heaviest(positive=False) * generator.exponential()))
        highs.append(area(weights))
    return Figure(area(sample.weights), (float(np.quantile(lows, TAIL)), float(np.quantile(highs, 1 - TAIL))))


def calibration(sample: Sample, probabilities: Floats) -> list[Bin]:
    """Set what was predicted beside what happened, in each range of probabilities that holds an item."""
    place, bins = np.digitize(probabilities, _BIN_EDGES[1:-1]), []
    for number, (low, high) in enumerate(pairwise(_BIN_EDGES)):
        in_bin = place == number
        if observed := share_of(sample.events(in_bin, positive=True), sample.events(in_bin, positive=False)):
            weights = sample.weights[in_bin]
            predicted = float(np.average(probabilities[in_bin], weights=weights))
            weight = float(weights.sum() / sample.weights.sum())
            bins.append(Bin(low, high, int(in_bin.sum()), weight, predicted, observed))
    return bins
