"""Computes one system's weighted score in every cell, with the same groups and weights as the gate."""

from collections.abc import Mapping, Sequence

from evalpipe.gate.comparison import tidy
from evalpipe.gate.decision import ScoreCell
from evalpipe.gate.groups import Groups
from evalpipe.stats.intervals import score_interval
from evalpipe.stats.scores import Scores
from evalpipe.tasksets.item import Item


def score_cells(
    items: Sequence[Item],
    slices: Mapping[str, Sequence[str]],
    scores: Mapping[str, Scores],
    *,
    overall_only: bool = False,
) -> list[ScoreCell]:
    if not scores:
        return []
    groups = Groups(items, slices, overall_only=overall_only)
    judged = groups.table(dimension.judged for dimension in scores.values())
    coverage = groups.coverage(judged, groups.table(dimension.applicable for dimension in scores.values()))
    values = groups.table(dimension.values.filled(0) for dimension in scores.values())
    estimate = score_interval(values[groups.cells.items], coverage.weights, groups.cells)

    cells = []
    for column, dimension in enumerate(scores):
        for row, group in enumerate(groups.groups):
            place = row, column
            count, total = int(coverage.present[place]), int(coverage.total[place])
            score = tidy(estimate.mean[place]) if count else None
            interval = (tidy(estimate.low[place]), tidy(estimate.high[place])) if count else None
            cells.append(ScoreCell(dimension, group.scope, group.name, group.weight, count, total, score, interval))
    return cells
