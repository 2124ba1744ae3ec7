"""Bounds each cell's drop by an interval on all of its pairs, where the bets alone do not tell enough."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from evalpipe.gate.comparison import Place, tidy
from evalpipe.gate.evidence import Pairs
from evalpipe.gate.groups import Groups, firsts_of
from evalpipe.stats.intervals import lowest_change
from evalpipe.stats.segments import Floats, Integers


@dataclass(frozen=True)
class IntervalBounds:
    groups: Groups
    dimensions: Sequence[Pairs]
    inputs: Integers
    """Aligned with the items, a number that the copies of one input share."""
    _lowest: dict[tuple[float, bool], Floats] = field(default_factory=dict)

    def bound(self, place: Place, level: float, *, by_input: bool) -> float:
        """Return the largest drop that is left at this level. The items of a session, or of an input, count as one."""
        if (level, by_input) not in self._lowest:
            self._lowest[level, by_input] = self._lowest_changes(level, by_input)
        return max(tidy(-self._lowest[level, by_input][place]), 0.0)

    def _lowest_changes(self, level: float, by_input: bool) -> Floats:
        """Every missing score is at the worst that it could be."""
        groups, cells = self.groups, self.groups.cells
        asked = groups.table(pairs.asked for pairs in self.dimensions)
        weights = groups.coverage(asked, groups.table(pairs.applicable for pairs in self.dimensions), asked).weights
        changes = groups.table(pairs.changes_at_worst for pairs in self.dimensions)[cells.items]
        if by_input:
            cells = replace(cells, clusters=firsts_of(groups.table([self.inputs])[:, 0].tolist())[cells.items])
        return lowest_change(changes, weights, cells, level)
