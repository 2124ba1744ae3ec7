"""Compares two kappas that were measured on the same outputs. A conversation, or a repeated input, is one draw."""

from collections.abc import Sequence

import numpy as np

from evalpipe.config.rules import Dimension
from evalpipe.judging.case import Labelled
from evalpipe.judging.example import Example
from evalpipe.judging.probes import Judgments
from evalpipe.judging.split import opening_of
from evalpipe.stats.agreement import Gap, Kappas, Pairings, Ratings, cohen_kappas, kappa_gap

_JUDGE = 0


def lag_behind_raters(examples: Sequence[Example], judgments: Judgments, dimension: Dimension) -> Gap | None:
    """Return the raters' kappa with each other, less the judge's with them."""
    ratings = _ratings(examples, {}, dimension)
    return kappa_gap(
        cohen_kappas(Pairings.of(ratings), ratings.distances), kappa_with_raters(examples, judgments, dimension)
    )


def kappa_with_raters(examples: Sequence[Example], judgments: Judgments, dimension: Dimension) -> Kappas:
    ratings = _ratings(examples, judgments, dimension)
    return cohen_kappas(Pairings.of(ratings, only=_JUDGE), ratings.distances)


def _ratings(examples: Sequence[Example], judgments: Judgments, dimension: Dimension) -> Ratings:
    levels = {label: level for level, label in enumerate(dimension.anchors)}
    draws: dict[str, int] = {}
    raters: dict[str, int] = {}
    rows = []
    for index, example in enumerate(examples):
        draw = draws.setdefault(opening_of(example.case.item), len(draws))
        labels = {raters.setdefault(rater, len(raters) + 1): label for rater, label in example.people.items()}
        if isinstance(judgment := judgments.get(index), Labelled):
            labels[_JUDGE] = judgment.label
        rows += [(index, draw, rater, levels[label]) for rater, label in labels.items()]
    output, item, rater, level = np.array(rows, dtype=np.int64).reshape(-1, 4).T
    return Ratings(output, item, rater, level, len(levels), np.arange(len(levels), dtype=np.float64))
