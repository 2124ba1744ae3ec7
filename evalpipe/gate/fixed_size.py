"""The test of a fixed number of pairs: for a short queue at its end, and for the cells that get no proof."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from evalpipe.config.rules import Policy
from evalpipe.gate.comparison import FALSE_ALARMS, Comparison, Place, large_drop, tidy
from evalpipe.gate.decision import Cell, Status, drop_in
from evalpipe.gate.evidence import Pairs
from evalpipe.gate.groups import MIN_GROUP_PAIRS, Coverage, Groups
from evalpipe.stats.detection import Sensitivity, growth_to_settle, noise_in, scale_step, sensitivity, steadied
from evalpipe.stats.segments import Flags, Floats
from evalpipe.stats.signflip import FlipTest, chance_of, draw_flips, flip_test

UNLIKELY = 0.02
# Among a hundred noisy cells, one is usually both large and unlikely on its own. This bounds how often.
FALSE_DOUBTS = 0.10
COLLAPSE = 0.6
SEED = 0


@dataclass(frozen=True, slots=True)
class Family:
    """Gated cells that share one part of the chance of a false alarm."""

    overall: bool
    members: Flags
    level: float
    test: FlipTest
    sensitivity: Sensitivity


@dataclass(frozen=True)
class FixedSizeTest:
    """Every gated cell takes part in it, so that one that it is applied to gets no more than its share of alarms."""

    groups: Groups
    comparison: Comparison
    dimensions: Sequence[Pairs]
    alarm_share: float
    may_block: bool = True
    """If not, a drop that is beyond noise only stands in the way of a promote."""

    def applied_to(self, cell: Cell, place: Place) -> Cell:
        if not gated(self.groups, self.comparison.coverage)[place]:
            return cell
        family = next(family for family in self._families if family.members[place])
        adjusted = min(tidy(family.test.family_p_value[place] * FALSE_ALARMS / family.level), 1.0)
        status: Status = "ok"
        if drop_in(cell) > (cell.delta or 0):
            if adjusted <= FALSE_ALARMS:
                status = "regression" if self.may_block else "within_noise"
            elif cell.delta is not None or self._is_doubtful(cell, family, place):
                status = "within_noise"
        return replace(
            cell,
            detectable=self._detectable(family, cell.delta or 0)[place],
            status=status,
            p_value=float(family.test.p_value[place]),
            adjusted_p_value=adjusted,
            items_to_settle=self._items_to_settle(cell, family, place) if status == "within_noise" else None,
        )

    def _is_doubtful(self, cell: Cell, family: Family, place: Place) -> bool:
        """Return whether, under `auto`, a drop that is not beyond noise still stands in the way."""
        drop, unlikely = drop_in(cell), family.test.p_value[place] <= UNLIKELY
        # A few repeated inputs may carry a group: too few items for any p value, yet most of its traffic.
        if drop >= COLLAPSE and (unlikely or cell.baseline == 1):
            return True
        if not (unlikely and drop >= large_drop(family.overall)):
            return False
        anywhere = np.max([each.test.largest_if_large for each in self._families], axis=0)
        return float(chance_of(family.test.standardised[place], anywhere)) <= FALSE_DOUBTS

    def _items_to_settle(self, cell: Cell, family: Family, place: Place) -> int | None:
        """Return the pairs that would settle a drop, or None if it is one heavy item's or one session's."""
        rows, column = self.groups.cells.rows(place[0]), place[1]
        drops = self.groups.cells.pooled(-self.comparison.coverage.weights * self.comparison.changes)[rows, column]
        if cell.items >= MIN_GROUP_PAIRS and tidy(drops.max()) >= large_drop(overall=False):
            drops = np.delete(drops, drops.argmax())
            if tidy(drops.sum()) <= 0:
                return None
        return max(math.ceil(cell.items * growth_to_settle(drops, family.test.critical, family.level)), cell.items + 1)

    def _detectable(self, family: Family, tolerated: float) -> dict[Place, float | None]:
        if family.overall not in self._detectable_by_family:
            drops = family.sensitivity.detectable(tolerated)
            self._detectable_by_family[family.overall] = by_place(family.members, drops)
        return self._detectable_by_family[family.overall]

    @cached_property
    def _detectable_by_family(self) -> dict[bool, dict[Place, float | None]]:
        return {}

    @cached_property
    def _families(self) -> list[Family]:
        coverage, changes, cells = self.comparison.coverage, self.comparison.changes, self.groups.cells
        step = np.array([step_of(pairs) for pairs in self.dimensions])
        noise = steadied(noise_in(changes, coverage.weights, cells), changes, coverage.weights, cells, step)
        return families(self.groups, coverage, changes, noise, step, self.alarm_share)


def tolerated_drop(policy: Policy, overall: bool) -> float | None:
    delta = policy.delta if overall else policy.delta_group
    return None if delta == "auto" else delta


def by_place(members: Flags, values: Floats) -> dict[Place, float | None]:
    """Map the row and column of each marked cell to its value, or to None if that is infinite."""
    places = zip(np.argwhere(members).tolist(), values.tolist(), strict=True)
    return {(row, column): tidy(value) if value < math.inf else None for (row, column), value in places}


def step_of(pairs: Pairs) -> float:
    return pairs.step or scale_step(np.append(pairs.baseline.compressed(), pairs.candidate.compressed()))


def gated(groups: Groups, coverage: Coverage) -> Flags:
    least = np.array([1 if group.scope == "overall" else MIN_GROUP_PAIRS for group in groups.groups])
    return groups.can_gate[:, None] & (coverage.present >= least[:, None])


def gated_families(groups: Groups, coverage: Coverage, alarm_share: float = 1.0) -> dict[bool, tuple[Flags, float]]:
    """Return each family's cells and level, keyed by whether it is the overall family.

    The overall cells get half of the false alarms and the rest get half, unless one of the two has no cell.
    """
    overall = np.array([group.scope == "overall" for group in groups.groups], dtype=np.bool_)[:, None]
    both = {is_overall: gated(groups, coverage) & (overall == is_overall) for is_overall in (True, False)}
    both = {is_overall: members for is_overall, members in both.items() if members.any()}
    return {is_overall: (members, FALSE_ALARMS * alarm_share / len(both)) for is_overall, members in both.items()}


def families(
    groups: Groups, coverage: Coverage, changes: Floats, noise: Floats, step: Floats, alarm_share: float = 1.0
) -> list[Family]:
    flips = draw_flips(len(groups.traffic), np.random.default_rng(SEED))
    tested = []
    for is_overall, (members, level) in gated_families(groups, coverage, alarm_share).items():
        test = flip_test(-coverage.weights * changes, groups.cells, members, level, large_drop(is_overall), flips)
        sensitive = sensitivity(coverage.weights, groups.cells, members, noise, step, test.critical, level)
        tested.append(Family(is_overall, members, level, test, sensitive))
    return tested
