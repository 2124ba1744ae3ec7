"""Holds one system's predictions to their outcomes, weighted back to traffic. Costs are per 1,000 requests."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from evalpipe.gate.decision import Scope
from evalpipe.gate.fixed_size import SEED
from evalpipe.gate.groups import MIN_GROUP_PAIRS
from evalpipe.gate.prediction_results import Confirmation
from evalpipe.gate.truth import COST, Predicted, Truth
from evalpipe.stats import classification
from evalpipe.stats.classification import Bin, Point, Sample
from evalpipe.stats.figure import Figure
from evalpipe.stats.segments import Flags, Floats, Integers
from evalpipe.wording import PER_REQUESTS

_CURVE_POINTS = 200


@dataclass(frozen=True, slots=True)
class PredictionCell:
    dimension: str
    scope: Scope
    group: str | None
    weight: float | None
    items: int
    """The items that have an outcome and a prediction, of the `total` that have an outcome."""
    total: int
    positives: int
    cost: Figure | None = None
    precision: Figure | None = None
    recall: Figure | None = None


@dataclass(frozen=True, slots=True)
class Probabilities:
    """The figures that no threshold affects."""

    average_precision: Figure | None
    brier_score: Figure
    curve: list[Point]
    calibration: list[Bin]


def prediction_cells(truth: Truth, predicted: Predicted) -> list[PredictionCell]:
    cells = []
    for group, (total, places, sample) in zip(truth.groups.groups, _samples(truth, predicted), strict=True):
        counts = len(places), total, int(truth.positive[places].sum())
        flagged = predicted.flagged[places]
        figures = (
            (
                _cost(truth, sample, flagged),
                classification.precision(sample, flagged),
                classification.recall(sample, flagged),
            )
            if sample
            else ()
        )
        cells.append(PredictionCell(COST, group.scope, group.name, group.weight, *counts, *figures))
    return cells


def probabilities_of(truth: Truth, predicted: Predicted) -> Probabilities | None:
    _, places, sample = next(_samples(truth, predicted))
    if sample is None or predicted.how == "classes":
        return None
    probabilities = predicted.probabilities[places]
    points = classification.curve(sample, probabilities)
    # Even steps of recall: most of the points are negatives' and change little.
    steps = np.searchsorted([point.recall for point in points], np.linspace(0, 1, _CURVE_POINTS + 1))
    return Probabilities(
        classification.average_precision(sample, probabilities, np.random.default_rng(SEED)),
        classification.brier_score(sample, probabilities),
        [points[step] for step in np.unique(steps)] if points else [],
        classification.calibration(sample, probabilities),
    )


def confirmation(truth: Truth, predicted: Predicted) -> Confirmation | None:
    """Compare the cost on open and sealed items, or return None if either has too few items of a class."""
    costs = []
    for side in (truth.open, ~truth.open):
        usable = side & truth.known & predicted.present
        if min((usable & truth.positive).sum(), (usable & ~truth.positive).sum()) < MIN_GROUP_PAIRS:
            return None
        sample = Sample(truth.positive[usable], _standing_for_all(truth, side)[usable], truth.by_class)
        costs.append(_cost(truth, sample, predicted.flagged[usable]))
    opened, sealed = costs
    noise = math.hypot(sealed.value - sealed.interval[0], opened.interval[1] - opened.value)
    return Confirmation(opened, sealed, sealed.value - opened.value <= noise)


def _cost(truth: Truth, sample: Sample, flagged: Flags) -> Figure:
    costs = truth.settings.costs
    return classification.expected_cost(sample, flagged, costs.miss, costs.false_alarm).times(PER_REQUESTS)


def _samples(truth: Truth, predicted: Predicted) -> Iterator[tuple[int, Integers, Sample | None]]:
    """Yield each group's number of items with an outcome, the places of those with a prediction, and their sample.

    Each class keeps its weight however many of its predictions are missing. If all are, there is no sample.
    """
    groups = truth.groups
    due = groups.table([truth.known & truth.positive, truth.known & ~truth.positive])
    coverage = groups.coverage(due & groups.table([predicted.present]), due)
    class_weights = groups.cells.sum((groups.traffic[:, None] * due)[groups.cells.items])
    weights = (coverage.weights * groups.cells.spread(class_weights)).sum(axis=1)
    places = groups.table([np.arange(len(truth.items))])[groups.cells.items, 0]
    for row in range(len(groups.groups)):
        rows = groups.cells.rows(row)
        in_group, has_weight = places[rows], weights[rows] > 0
        whole = has_weight.any() and np.array_equal(coverage.present[row] > 0, coverage.total[row] > 0)
        sample = (
            Sample(truth.positive[in_group[has_weight]], weights[rows][has_weight], truth.by_class) if whole else None
        )
        yield int(coverage.total[row].sum()), in_group[has_weight], sample


def _standing_for_all(truth: Truth, side: Flags) -> Floats:
    """Return weights by which one side of the seal stands for all traffic, whatever it holds of each stratum."""
    whole: Counter[str] = Counter()
    part: Counter[str] = Counter()
    for item, on_side in zip(truth.drawn, side, strict=True):
        whole.update({item.stratum: item.release_weight or 0})
        part.update({item.stratum: (item.release_weight or 0) * on_side})
    return np.array(
        [(item.release_weight or 0) * whole[item.stratum] / (part[item.stratum] or 1) for item in truth.drawn]
    )
