"""Gives each cell its figures and its status, and says which pairs are to be judged next."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from evalpipe.config.rules import Policy
from evalpipe.gate.bets import FALSE_PROOFS, Bets, Column
from evalpipe.gate.comparison import FALSE_ALARMS, MIN_PAIRS, Comparison, Place, compare, tidy, too_much_missing
from evalpipe.gate.decision import Cell, Status, drop_in
from evalpipe.gate.evidence import Evidence, Pairs
from evalpipe.gate.fixed_size import FixedSizeTest, tolerated_drop
from evalpipe.gate.groups import MIN_GROUP_PAIRS, Groups
from evalpipe.gate.interval_bounds import IntervalBounds
from evalpipe.gate.queues import Queues
from evalpipe.gate.small_groups import FollowUp, follow_ups
from evalpipe.stats.segments import Integers

# Of the chance of a false block, this part goes to following up small groups, and this part of a short queue's lets it
# block before its end. The rest goes to the harm bet of a full queue, and to the test at the end of a short one.
_SMALL_PART = 0.05
_MAIN_PART = 1 - 2 * _SMALL_PART
# A round of fewer pairs would leave the endpoints idle.
_LEAST_ROUND = 16
# A drop in a few long sessions cannot block. One that is this certain among their requests does not pass either.
_CERTAIN_IN_THE_LOGS = 1e-4
_FIRST_PAIRS = 60
_SMALL_STEP = 0.3


@dataclass(frozen=True)
class Cells:
    """Every cell of one comparison. `pairs` takes the place of the evidence's own."""

    evidence: Evidence
    pairs: Mapping[str, Pairs]
    policy: Policy
    unqualified: Collection[str] = ()

    @cached_property
    def queues(self) -> Queues:
        return self.evidence.queues or Queues(self.evidence.items, self.evidence.slices)

    @cached_property
    def groups(self) -> Groups:
        evidence = self.evidence
        repeated = evidence.queues.repeated if evidence.queues else None
        return Groups(evidence.items, evidence.slices, evidence.stakes, repeated)

    @cached_property
    def all(self) -> list[Cell]:
        """They come dimension by dimension."""
        return [self._with_bound(cell, place) for place, cell in self._tested.items()]

    @property
    def incomplete(self) -> dict[Cell, float]:
        """The missing share of weight in each cell that misses too much."""
        return {
            cell: float(self._comparison.coverage.missing_weight[place])
            for place, cell in zip(self._tested, self.all, strict=True)
            if self._misses_too_much(place)
        }

    @cached_property
    def follow_ups(self) -> list[FollowUp]:
        if not self._columns:
            return []
        level = 0 if self.evidence.harm_test else FALSE_ALARMS * self.evidence.alarm_share * _SMALL_PART
        return list(follow_ups(self._columns, self.queues.of_small_groups, self._delta(overall=False) or 0, level))

    def next_round(self) -> dict[str, set[str]]:
        """By dimension, the ids of the items that are to be judged next. There are none once a cell blocks."""
        open_cells = [place for place in self._bets if self._is_open(place)]
        if not (open_cells or self.follow_ups or self._untried_tools) or self._blocks():
            return {}
        open_cells, haste = self._likeliest_to_block(open_cells) if self.evidence.proof_share < 1 else (open_cells, 1)
        due = self._due(open_cells, haste)
        if 0 < (size := sum(map(len, due.values()))) < _LEAST_ROUND:
            due = self._due(open_cells, haste * _LEAST_ROUND / size)
        return due

    def _likeliest_to_block(self, open_cells: list[Place]) -> tuple[list[Place], float]:
        """Among several candidates many are worse, so rounds are smaller where that may put one out early.

        The cells that look worse go on alone. Until one does, the overall cells take their first pairs alone.
        """
        suspects = [place for place in open_cells if self._bets[place].looks_worse and self._is_over_delta(place)]
        just_begun = [place for place in open_cells if place[0] == 0 and self._bets[place].read < _FIRST_PAIRS]
        return (suspects or just_begun, _SMALL_STEP) if suspects or just_begun else (open_cells, 1)

    def _due(self, open_cells: Collection[Place], haste: float) -> dict[str, set[str]]:
        wanted: list[tuple[str, Integers]] = [(group.dimension, group.next_items) for group in self.follow_ups]
        wanted += self._untried_tools
        for place in open_cells:
            wanted.append((self._names[place[1]], self._bets[place].next_items(self._least_pairs(place), haste)))
        due = defaultdict[str, set[str]](set)
        for dimension, places in wanted:
            due[dimension].update(self.queues.items[place].item_id for place in places.tolist())
        return {dimension: item_ids for dimension, item_ids in due.items() if item_ids}

    @cached_property
    def _untried_tools(self) -> list[tuple[str, Integers]]:
        """By dimension, the steps that are still to be judged before every tool has been seen."""
        steps = self.queues.of_tools if self._columns else np.array([], np.int64)
        waiting = {
            name: steps[(column.applies & column.available & ~column.asked)[steps]]
            for name, column in self._columns.items()
        }
        return [(name, places) for name, places in waiting.items() if len(places)]

    def _blocks(self) -> bool:
        """The test of a fixed size takes time, so it is run here only if it may end the rounds."""
        has_ended_worse = any(bets.is_short and bets.at_end and bets.looks_worse for bets in self._bets.values())
        blocking = [self._names[place[1]] for place in self._bets if self._is_harmed(place)]
        blocking += [group.dimension for group in self.follow_ups if group.blocks]
        if has_ended_worse:
            blocking += [cell.dimension for cell in self._tested.values() if cell.status == "regression"]
        return any(dimension not in self.unqualified for dimension in blocking)

    def _is_open(self, place: Place) -> bool:
        """A safe cell goes on while it looks worse, so that a small but certain drop still blocks."""
        bets = self._bets[place]
        if bets.at_end or self._misses_too_much(place) or self._is_harmed(place):
            return False
        has_enough = self._comparison.coverage.present[place] >= self._least_pairs(place)
        return not (has_enough and self._is_safe(bets, place)) or (bets.looks_worse and self._is_over_delta(place))

    def _is_safe(self, bets: Bets, place: Place) -> bool:
        return bets.is_safe and self._bound_by_input(place) <= bets.judged_tolerance

    def _is_proven(self, bets: Bets, place: Place) -> bool:
        is_within = self._is_safe(bets, place) or self._bound_at_end(place) <= bets.judged_tolerance
        return is_within and bets.drop_shown > 0

    def _is_harmed(self, place: Place) -> bool:
        return self._is_over_delta(place) and self._adjusted_p_value(place) <= FALSE_ALARMS

    def _is_over_delta(self, place: Place) -> bool:
        return -tidy(self._comparison.change.mean[place]) > (self._delta(overall=place[0] == 0) or 0)

    def _adjusted_p_value(self, place: Place) -> float:
        """The overall cells get half of the chance of a false block and the others half, if there are any."""
        if self.evidence.harm_test:
            return self._over_the_series.get((self._names[place[1]], self.groups.groups[place[0]].name), 1.0)
        bets, others = self._bets[place], int(self.groups.can_gate[1:].sum())
        sharing = len(self.pairs) * (1 if not others else 2 if place[0] == 0 else 2 * others)
        part = self.evidence.alarm_share * (_SMALL_PART if bets.is_short else _MAIN_PART) / sharing
        return min(tidy(bets.p_value / part), 1.0) if part else 1.0

    @cached_property
    def _over_the_series(self) -> Mapping[tuple[str, str | None], float]:
        return self.evidence.harm_test(self.evidence.items, self.pairs) if self.evidence.harm_test else {}

    @cached_property
    def _tested(self) -> dict[Place, Cell]:
        rows = range(len(self.groups.groups))
        return {(row, column): self._cell((row, column)) for column in range(len(self.pairs)) for row in rows}

    def _cell(self, place: Place) -> Cell:
        cell, bets = self._measured(place), self._bets.get(place)
        if bets is None or (bets.is_short and bets.at_end):
            cell = self._fixed_size.applied_to(cell, place)
        if bets is not None:
            cell = self._after_bets(cell, bets, place)
        if self.evidence.harm_test:
            status = "regression" if self._is_harmed(place) else cell.status
            cell = replace(cell, status=status, adjusted_p_value=self._adjusted_p_value(place))
        is_incomplete = self._misses_too_much(place) and cell.status in ("ok", "not_gated", "stopped")
        return replace(cell, status="missing") if is_incomplete else cell

    def _after_bets(self, cell: Cell, bets: Bets, place: Place) -> Cell:
        adjusted = self._adjusted_p_value(place)
        if cell.adjusted_p_value is None or adjusted < cell.adjusted_p_value:
            cell = replace(cell, p_value=bets.p_value, adjusted_p_value=adjusted)
        proven = self._is_proven(bets, place)
        status: Status = "ok"
        if self._is_harmed(place) or cell.status == "regression":
            status = "regression"
        elif self._is_open(place) or self._misses_too_much(place):
            status = "stopped"
        elif not proven and _needs_proof(cell, bets):
            # Under `auto`, a queue that is too short only for the allowance passes as any short queue does.
            status = "ok" if not cell.delta and self._is_proven(bets.without_allowance(), place) else "within_noise"
        settle = cell.items_to_settle if status == "within_noise" and not cell.delta else None
        cell = replace(cell, tolerance=bets.tolerance, drop_shown=bets.drop_shown if bets.drop_shown < 1 else None)
        return replace(cell, status=status, proven=proven, items_to_settle=settle)

    def _with_bound(self, cell: Cell, place: Place) -> Cell:
        if place not in self._bets or not cell.items:
            return cell
        bets = self._bets[place]
        bound = bets.true_drop(min(max(bets.bound, self._bound_by_input(place)), self._bound_at_end(place)))
        drop, needed = bets.true_drop(drop_in(cell)), None
        if not cell.proven and drop < bets.tolerance:
            # The distance from the drop to its bound shrinks with the root of the number of pairs.
            growth = ((bound - drop) / (bets.tolerance - drop)) ** 2
            needed = max(round(cell.items * growth), cell.items + 1)
        return replace(cell, bound=bound, items_to_prove=needed)

    def _bound_at_end(self, place: Place) -> float:
        """At the end of a short queue, the interval on all of its pairs gives a bound too. Elsewhere this is 1."""
        bets = self._bets[place]
        if not (bets.takes_interval and bets.at_end):
            return 1.0
        return max(self._intervals.bound(place, bets.proof_level, by_input=by_input) for by_input in (False, True))

    def _bound_by_input(self, place: Place) -> float:
        """Copies of open inputs narrow the bets, but not the doubt about sealed inputs. With no copies this is 0."""
        if not self._bets[place].has_copies:
            return 0.0
        return self._intervals.bound(place, FALSE_PROOFS * self.evidence.proof_share, by_input=True)

    @cached_property
    def _intervals(self) -> IntervalBounds:
        return IntervalBounds(self.groups, self._counted, self.queues.sealable_inputs[self._places])

    def _measured(self, place: Place) -> Cell:
        comparison, group, dimension = self._comparison, self.groups.groups[place[0]], self._names[place[1]]
        items, change = int(comparison.coverage.present[place]), comparison.change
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
            total=int(comparison.coverage.total[place]),
            status="not_gated",
            delta=self._delta(overall=group.scope == "overall"),
            qualified=dimension not in self.unqualified,
        )

    def _delta(self, overall: bool) -> float | None:
        """No evidence can show a delta of 0, so it counts as `auto`. Predictions have no proof, and keep it."""
        delta = tolerated_drop(self.policy, overall)
        return delta if self.evidence.stakes is not None else delta or None

    def _least_pairs(self, place: Place) -> int:
        return MIN_PAIRS if place[0] == 0 else MIN_GROUP_PAIRS

    def _misses_too_much(self, place: Place) -> bool:
        return too_much_missing(self.groups.groups[place[0]], self._comparison.coverage, place)

    @cached_property
    def _names(self) -> list[str]:
        return list(self.pairs)

    @cached_property
    def _places(self) -> Integers:
        return self.queues.places_of(self.evidence.items)

    @cached_property
    def _columns(self) -> dict[str, Column]:
        """The dimensions that get a proof."""
        has_proofs = self.evidence.stakes is None
        proved = {name: pairs for name, pairs in self.pairs.items() if has_proofs and pairs.needs_proof}
        return {name: Column(pairs, self._places, self.queues) for name, pairs in proved.items()}

    @cached_property
    def _bets(self) -> dict[Place, Bets]:
        by_place = {}
        for name, column in self._columns.items():
            for row, group in enumerate(self.groups.groups):
                if queue := self.queues.by_cell.get((group.scope, group.name)):
                    bets = Bets.on(column, queue, self.policy.tolerance(overall=row == 0), self.evidence.proof_share)
                    if bets.length >= (1 if row == 0 else MIN_GROUP_PAIRS):
                        by_place[row, self._names.index(name)] = bets
        return by_place

    @cached_property
    def _counted(self) -> list[Pairs]:
        """Each dimension's pairs, without those that were judged out of their turn."""
        if self.queues.is_core.all():
            return list(self.pairs.values())
        return [
            pairs.without(~self._columns[name].in_turn()[self._places]) if name in self._columns else pairs
            for name, pairs in self.pairs.items()
        ]

    @cached_property
    def _comparison(self) -> Comparison:
        return compare(self.groups, self._counted)

    @cached_property
    def _fixed_size(self) -> FixedSizeTest:
        alarm_share = self.evidence.alarm_share * (_MAIN_PART if self._columns else 1)
        return FixedSizeTest(self.groups, self._comparison, self._counted, alarm_share, not self.evidence.harm_test)


def _needs_proof(cell: Cell, bets: Bets) -> bool:
    """Under `auto`, a short queue passes without one, unless its drop is doubtful."""
    is_worse_in_the_logs = drop_in(cell) > bets.tolerance and bets.p_value_by_request <= _CERTAIN_IN_THE_LOGS
    return bool(cell.delta) or not bets.is_short or cell.status == "within_noise" or is_worse_in_the_logs
