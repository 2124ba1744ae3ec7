"""A second draw of the baseline can clear a block that rested on its luck. It never makes one."""

from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np

from evalpipe.config.rules import Policy
from evalpipe.gate.cells import COLLAPSE, drop_in, judge_cells
from evalpipe.gate.comparison import step_of
from evalpipe.gate.decision import Cell
from evalpipe.gate.evidence import Pairs
from evalpipe.gate.groups import Groups
from evalpipe.stats.scores import Masked, mean_where
from evalpipe.stats.segments import Flags

# Up to this adjusted p value, the first draw's block stands. To call it inconclusive can cost 5 points of power.
_STILL_DOUBTFUL = 0.2
# Luck seldom explains more of a drop than this. A baseline that has broken since its first draw would explain any.
_MOST_LUCK = 0.75


def blocking(groups: Groups, pairs: Mapping[str, Pairs], policy: Policy) -> dict[str, Flags]:
    """By dimension, the judged pairs of the cells that would block."""
    cells, _ = judge_cells(groups, pairs, policy, unqualified=())
    blocks = np.array([cell.status == "regression" for cell in cells]).reshape(len(pairs), -1).T
    inside = np.zeros((len(groups.traffic), len(pairs)), dtype=np.bool_)
    np.logical_or.at(inside, groups.cells.items, groups.cells.spread(blocks))
    return {name: flags & pairs[name].judged for name, flags in zip(pairs, groups.columns(inside), strict=True)}


def pooled(pairs: Pairs, second: Masked) -> Pairs:
    """With the mean of both draws as the baseline's score, wherever it has both."""
    both = pairs.judged & ~np.ma.getmaskarray(second)
    mean = mean_where([pairs.baseline, second], [np.ones_like(both), both])
    return replace(pairs, baseline=mean, first_draw=pairs.baseline, step=step_of(pairs))


def judge_both_draws(
    groups: Groups, pairs: Mapping[str, Pairs], policy: Policy, unqualified: Collection[str], alarm_share: float
) -> tuple[list[Cell], dict[Cell, float]]:
    """As `judge_cells`. Where the baseline was drawn again, a cell blocks only if it did before, too."""
    cells, incomplete = judge_cells(groups, pairs, policy, unqualified, alarm_share)
    if all(column.first_draw is None for column in pairs.values()):
        return cells, incomplete
    first = {
        name: column if column.first_draw is None else replace(column, baseline=column.first_draw)
        for name, column in pairs.items()
    }
    before, _ = judge_cells(groups, first, policy, unqualified, alarm_share)
    return [_reconsidered(*both) for both in zip(before, cells, strict=True)], incomplete


def _reconsidered(first: Cell, both: Cell) -> Cell:
    """A drop must be found against the first draw before anything else, so that draw tells what is detectable."""
    if first.status == "regression" and both.status != "regression" and _is_doubtful(first, both):
        both = first
    elif first.status != "regression" and both.status == "regression":
        both = replace(both, status="within_noise")
    elif first.status != "regression":
        return replace(both, detectable=first.detectable)
    return replace(both, detectable=first.detectable, first_change=first.change)


def _is_doubtful(first: Cell, both: Cell) -> bool:
    beyond_luck = drop_in(both) < (1 - _MOST_LUCK) * drop_in(first)
    return (both.adjusted_p_value or 0) <= _STILL_DOUBTFUL or beyond_luck or drop_in(first) >= COLLAPSE
