"""Estimates the score that people would give, from a judge's scores on every item and people's on some.

This is prediction-powered inference (Angelopoulos and others, 2023) with a fitted slope, which surveys know as the
regression estimator. It holds however biased the judge is: a poor judge only makes the interval wider.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy

from evalpipe.stats.segments import Flags, Floats, Integers, share

_STEEPEST = 2.0
"""A judge that hugs the middle needs a slope above 1. One far above it rests on a label or two."""
_RAKINGS = 10


@dataclass(frozen=True, slots=True)
class Corrected:
    score: float
    low: float
    high: float
    extra_labels: int
    """How many more labels, chosen in the same way, people alone would need to be as precise."""


def corrected_score(
    weights: Floats, judge: Floats, labelled: Flags, people: Floats, chances: Floats, anchors: int
) -> Corrected:
    """Correct the judge's score. `weights` sum to 1, and `people` and `chances` are read only where `labelled`.

    A judge that gives 0.2 too much, and 10 of 100 items labelled:

    >>> people = np.tile([0.2, 0.6], 50)
    >>> even, labelled = np.full(100, 0.01), np.arange(100) < 10
    >>> round(corrected_score(even, people + 0.2, labelled, people, np.full(100, 0.1), 6).score, 3)
    0.4
    """
    people, chances, labelled_weights = people[labelled], chances[labelled], weights[labelled]
    count = len(people)
    stands_for = labelled_weights / chances / (labelled_weights / chances).sum()
    scores = _with_and_without_each(stands_for, judge[labelled] - weights @ judge, people)
    alone = _with_and_without_each(stands_for, np.zeros(count), people)
    score = float(np.clip(scores[0], 0, 1))

    # A few dozen labels can easily hold none of a judge's rare mistakes, so one is added: a pass for a fail, or half
    # of a longer scale.
    one_label = float((1 - chances) @ stands_for**3 / (stands_for @ stands_for))
    unseen = (one_label if anchors == 2 else one_label / 2) ** 2
    of_labels = float((1 - chances) @ (scores[1:] - scores[0]) ** 2) + unseen
    concentration = float(weights @ weights)
    spread = (people - score) ** 2
    of_items = max(stands_for @ (labelled_weights * spread), concentration * stands_for @ spread) + concentration**2
    margin = float(scipy.special.stdtrit(count - 1, 0.975) * np.sqrt(of_labels + of_items))
    # The rule of three: a kind of output that no label has met may still weigh as much as three labels do.
    unmet = 3 * max(one_label, concentration)
    low, high = min(score - margin, score * (1 - unmet)), max(score + margin, score + (1 - score) * unmet)

    # With k times the labels, the variance of people alone would be whole / k - spent.
    squares = (alone[1:] - alone[0]) ** 2
    whole, spent = squares.sum() + unseen, chances @ squares
    equivalent = count * whole / (of_labels + spent) if of_labels + spent else count
    extra = int(np.clip(round(equivalent), count, len(weights))) - count
    return Corrected(score, max(low, 0.0), min(high, 1.0), extra)


def likely_chances(labelled: Flags, classes: Sequence[Integers]) -> Floats:
    """Estimate the labelled items' chances by raking, as if they were picked at random within classes.

    Each of `classes` numbers the items in one way, such as by stratum.

    >>> likely_chances(np.array([True, True, True, False]), [np.array([0, 0, 1, 1])])[:3].tolist()
    [1.0, 1.0, 0.5]
    """
    stands_for = labelled.astype(np.float64)
    for _ in range(_RAKINGS):
        for numbers in classes:
            sizes, held = (np.bincount(numbers, weights).astype(np.float64) for weights in (None, stands_for))
            stands_for *= share(sizes, held)[numbers]
    return 1 / np.maximum(stands_for, 1)


def _with_and_without_each(weights: Floats, judge: Floats, people: Floats) -> Floats:
    """Read the line through the labels where `judge` is 0: first from all of them, then leaving out each in turn.

    The slope is fitted again each time, so the jackknife's variance includes what it costs to learn it.
    """
    terms = weights * np.array([np.ones_like(judge), judge, people, judge**2, judge * people])
    sums = terms.sum(axis=1, keepdims=True) - np.column_stack([np.zeros(len(terms)), terms])
    mean_judge, mean_people, mean_square, mean_product = sums[1:] / sums[0]
    variance = mean_square - mean_judge**2
    fitted = share(mean_product - mean_judge * mean_people, variance)
    # Where the judge gave every labelled output one score, the labels say nothing against its other scores.
    slope = np.where(variance > 1e-9, np.clip(fitted, 0, _STEEPEST), 1.0)
    intercepts: Floats = mean_people - slope * mean_judge
    return intercepts
