"""Chooses the threshold that costs least, and makes predictions with it that the choice does not flatter.

An item is flagged when its probability is at or above the threshold.
"""

import math
from dataclasses import dataclass

import numpy as np

from evalpipe.stats.segments import Flags, Floats, Integers

FOLDS = 10
STANDARD_ERRORS = 2
_ROUNDING = 1e-12


def cheapest_threshold(probabilities: Floats, gains: Floats) -> float:
    """Return a short decimal in the middle of the cheapest gap, or infinity if flagging nothing costs least.

    An item's gain is what flagging it saves: a miss, or less than nothing for a false alarm.

    >>> cheapest_threshold(np.array([0.02, 0.11, 0.16, 0.7]), np.array([-1.0, -1.0, 5.0, 5.0]))
    0.14
    """
    levels, level = np.unique(-probabilities, return_inverse=True)
    saved = np.cumsum(np.bincount(level, gains))
    if not len(saved) or saved.max() <= 0:
        return math.inf
    best = int(saved.argmax())
    if best == len(levels) - 1:
        return 0.0
    flagged, passed = -float(levels[best]), -float(levels[best + 1])
    middles = (round((flagged + passed) / 2, digits) for digits in range(2, 18))
    return next((middle for middle in middles if passed < middle <= flagged), flagged)


@dataclass(frozen=True, slots=True)
class Choice:
    """The items that thresholds are chosen on: their places among all items, their weights and their gains."""

    places: Integers
    weights: Floats
    gains: Floats

    def threshold(self, *systems: Floats) -> float:
        """Return the threshold that is cheapest for these systems together."""
        pooled = np.concatenate([probabilities[self.places] for probabilities in systems])
        return cheapest_threshold(pooled, np.tile(self.gains, len(systems)))

    def held_out_flags(self, *systems: Floats) -> list[Flags]:
        """Flag each item by a threshold that was chosen without it. The items are dealt to the folds by class."""
        thresholds = np.full(len(systems[0]), self.threshold(*systems))
        fold = np.argsort(np.argsort(self.gains > 0, kind="stable")) % FOLDS
        for held in (fold == number for number in range(FOLDS)):
            others = Choice(self.places[~held], self.weights[~held], self.gains[~held])
            thresholds[self.places[held]] = others.threshold(*systems)
        return [probabilities >= thresholds for probabilities in systems]

    def paired_flags(self, first: Floats, second: Floats) -> list[Flags] | None:
        """Return held-out flags under which both systems flag the same share of traffic, if a share suits both.

        Where a cheapest threshold falls depends on a few items, and it moves many others at once. A paired test would
        take two systems' luck with it for a difference between them.
        """
        ranks = [self._ranks(first), self._ranks(second)]
        shared = self.threshold(*ranks)
        return self.held_out_flags(*ranks) if all(self._suits(system, shared) for system in ranks) else None

    def flags_like(self, probabilities: Floats, flagged: Flags) -> Flags | None:
        """Flag the same share of traffic as the given flags do, or return None if that does not suit the system."""
        ranks = self._ranks(probabilities)
        passed = float(np.average(~flagged[self.places], weights=self.weights)) - _ROUNDING
        return ranks >= passed if self._suits(ranks, passed) else None

    def _ranks(self, probabilities: Floats) -> Floats:
        """Return, for each item, the share of traffic that has a lower probability."""
        order = np.argsort(chosen_on := probabilities[self.places])
        below: Floats = np.append(0, np.cumsum(self.weights[order])) / self.weights.sum()
        return below[np.searchsorted(chosen_on[order], probabilities)]

    def _suits(self, probabilities: Floats, threshold: float) -> bool:
        """Return whether a threshold is within noise of the cheapest, allowing for one unseen item of the largest
        stake.
        """
        chosen_on = probabilities[self.places]
        lost = self.gains * ((chosen_on >= self.threshold(probabilities)).astype(np.float64) - (chosen_on >= threshold))
        return bool(lost.sum() <= STANDARD_ERRORS * math.sqrt(lost @ lost + np.max(self.gains**2)))
