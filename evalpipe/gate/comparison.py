"""Measures the paired change in every cell. The same evidence always gives the same figures."""

from collections.abc import Sequence
from dataclasses import dataclass

from evalpipe.gate.evidence import Pairs
from evalpipe.gate.groups import MIN_GROUP_PAIRS, Coverage, Group, Groups
from evalpipe.stats.intervals import Estimate, change_interval
from evalpipe.stats.segments import Floats

FALSE_ALARMS = 0.05
MIN_PAIRS = 30
MAX_MISSING = 0.05
# Sums of weights are inexact, and a drop that equals a threshold must not land on either side by rounding.
_DIGITS = 9

Place = tuple[int, int]
"""A cell's row, which is its group, and its column, which is its dimension."""


@dataclass(frozen=True, slots=True)
class Comparison:
    coverage: Coverage
    baseline: Floats
    candidate: Floats
    change: Estimate
    changes: Floats
    """Each item's change, by row."""


def compare(groups: Groups, dimensions: Sequence[Pairs]) -> Comparison:
    coverage = groups.coverage(
        groups.table(pairs.judged for pairs in dimensions),
        groups.table(pairs.applicable for pairs in dimensions),
        groups.table(pairs.asked for pairs in dimensions),
    )
    cells, weights = groups.cells, coverage.weights
    baseline = groups.table(pairs.baseline.filled(0) for pairs in dimensions)[cells.items]
    candidate = groups.table(pairs.candidate.filled(0) for pairs in dimensions)[cells.items]
    return Comparison(
        coverage,
        baseline=cells.sum(weights * baseline),
        candidate=cells.sum(weights * candidate),
        change=change_interval(candidate - baseline, weights, cells),
        changes=candidate - baseline,
    )


def large_drop(overall: bool) -> float:
    return 0.10 if overall else 0.25


def too_much_missing(group: Group, coverage: Coverage, place: Place) -> bool:
    """Return whether a cell lacks over 5% of its items and more than one, or items that could hide a large drop."""
    total = coverage.total[place]
    missing = total - coverage.present[place]
    heavy = total >= MIN_GROUP_PAIRS and tidy(coverage.missing_weight[place]) >= large_drop(group.scope == "overall")
    return bool(missing > max(1, MAX_MISSING * total) or heavy)


def tidy(value: float) -> float:
    """Return a plain float, without the rounding error of a sum and without a sign on zero."""
    return round(float(value), _DIGITS) + 0.0
