"""Computes each cell's figures, and its status under the policy."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

import numpy as np

from evalpipe.config.rules import Policy
from evalpipe.gate.comparison import FALSE_ALARMS, MIN_GROUP_PAIRS, Comparison, Family, compare, large_drop
from evalpipe.gate.decision import Cell, Status
from evalpipe.gate.evidence import Pairs
from evalpipe.gate.groups import Coverage, Group, Groups
from evalpipe.stats.detection import growth_to_settle
from evalpipe.stats.segments import Flags, Floats

MAX_MISSING = 0.05
UNLIKELY = 0.02
# Among a hundred noisy cells, one is usually both large and unlikely on its own. This bounds how often.
FALSE_DOUBTS = 0.10
COLLAPSE = 0.6
# Sums of weights are inexact, and a drop that equals a threshold must not land on either side by rounding.
_DIGITS = 9

Place = tuple[int, int]


def tolerated_drop(policy: Policy, overall: bool) -> float | None:
    delta = policy.delta if overall else policy.delta_group
    return None if delta == "auto" else delta


def detectable_drops(family: Family, policy: Policy) -> dict[Place, float | None]:
    return by_place(family.members, family.sensitivity.detectable(tolerated_drop(policy, family.overall) or 0))


def by_place(members: Flags, values: Floats) -> dict[Place, float | None]:
    """Map the row and column of each marked cell to its value, or to None if that is infinite."""
    places = zip(np.argwhere(members).tolist(), values.tolist(), strict=True)
    return {(row, column): tidy(value) if value < math.inf else None for (row, column), value in places}


def too_much_missing(group: Group, coverage: Coverage, place: Place) -> bool:
    """Return whether a cell lacks over 5% of its items and more than one, or items that could hide a large drop."""
    total = coverage.total[place]
    missing = total - coverage.present[place]
    heavy = total >= MIN_GROUP_PAIRS and round(coverage.missing_weight[place], _DIGITS) >= large_drop(
        group.scope == "overall"
    )
    return bool(missing > max(1, MAX_MISSING * total) or heavy)


def judge_cells(
    groups: Groups, pairs: Mapping[str, Pairs], policy: Policy, unqualified: Collection[str], alarm_share: float = 1.0
) -> tuple[list[Cell], dict[Cell, float]]:
    """Return every cell, dimension by dimension, and the missing share of weight in each that misses too much."""
    if not pairs:
        return [], {}
    comparison = compare(groups, list(pairs.values()), alarm_share)
    tested = {
        place: (family, drop)
        for family in comparison.families
        for place, drop in detectable_drops(family, policy).items()
    }

    cells, incomplete = [], {}
    for column, dimension in enumerate(pairs):
        for row, group in enumerate(groups.groups):
            place = row, column
            cell = _measured(dimension, group, comparison, place, policy, dimension not in unqualified)
            if place in tested:
                cell = _tested(
                    cell, *tested[place], comparison, place, comparison.drops[groups.cells.rows(row), column]
                )
            if too_much_missing(group, comparison.coverage, place):
                cell = replace(cell, status="missing") if cell.status in ("ok", "not_gated") else cell
                incomplete[cell] = float(comparison.coverage.missing_weight[place])
            cells.append(replace(cell, status="stopped") if cell.skipped and cell.status == "ok" else cell)
    return cells, incomplete


def _measured(
    dimension: str, group: Group, comparison: Comparison, place: Place, policy: Policy, qualified: bool
) -> Cell:
    items, change = int(comparison.coverage.present[place]), comparison.change
    skipped = int(comparison.coverage.skipped[place])
    return Cell(
        dimension=dimension,
        scope=group.scope,
        group=group.name,
        weight=group.weight,
        items=items,
        baseline=tidy(comparison.baseline[place]) if items else None,
        candidate=tidy(comparison.candidate[place]) if items else None,
        change=tidy(change.mean[place]) if items else None,
        interval=(tidy(change.low[place]), tidy(change.high[place])) if items else None,
        detectable=None,
        total=int(comparison.coverage.total[place]) + skipped,
        status="not_gated",
        p_value=None,
        adjusted_p_value=None,
        delta=tolerated_drop(policy, group.scope == "overall"),
        items_to_settle=None,
        qualified=qualified,
        skipped=skipped,
    )


def _tested(
    cell: Cell, family: Family, detectable: float | None, comparison: Comparison, place: Place, drops: Floats
) -> Cell:
    p_value = float(family.test.p_value[place])
    adjusted = min(tidy(family.test.family_p_value[place] * FALSE_ALARMS / family.level), 1.0)
    status: Status = "ok"
    if drop_in(cell) > (cell.delta or 0):
        if adjusted <= FALSE_ALARMS:
            status = "regression"
        elif cell.delta is not None or _doubtful(cell, family, comparison, place):
            status = "within_noise"
    return replace(
        cell,
        detectable=detectable,
        status=status,
        p_value=p_value,
        adjusted_p_value=adjusted,
        items_to_settle=_items_to_settle(cell, family, drops) if status == "within_noise" else None,
    )


def _doubtful(cell: Cell, family: Family, comparison: Comparison, place: Place) -> bool:
    """Return whether, under `auto`, a drop that is not beyond noise still stands in the way."""
    drop, unlikely = drop_in(cell), family.test.p_value[place] <= UNLIKELY
    # A few repeated inputs may carry a group: too few items for any p value, yet most of its traffic.
    if drop >= COLLAPSE and (unlikely or cell.baseline == 1):
        return True
    large = drop >= large_drop(family.overall)
    return large and unlikely and comparison.chance_of_large_drop(family, place) <= FALSE_DOUBTS


def _items_to_settle(cell: Cell, family: Family, drops: Floats) -> int | None:
    """Return the pairs that would settle a drop, or None if it is one heavy item's, which keeps its weight."""
    if cell.items >= MIN_GROUP_PAIRS and tidy(drops.max()) >= large_drop(overall=False):
        drops = np.delete(drops, drops.argmax())
        if tidy(drops.sum()) <= 0:
            return None
    return max(math.ceil(cell.items * growth_to_settle(drops, family.test.critical, family.level)), cell.items + 1)


def drop_in(cell: Cell) -> float:
    """Return how far a cell was seen to fall, or 0 if it rose or has no pairs."""
    return 0.0 if cell.change is None else max(-cell.change, 0.0)


def most_telling(cells: Sequence[Cell]) -> list[Cell]:
    """Sort cells by the squares that their drop explains: a fallen slice comes before its strata and the overall."""
    return sorted(cells, key=lambda cell: -round(cell.items * drop_in(cell) ** 2, 6))


def tidy(value: float) -> float:
    """Return a plain float, without the rounding error of a sum and without a sign on zero."""
    return round(float(value), _DIGITS) + 0.0
