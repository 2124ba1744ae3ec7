"""Measures how often A beats B in every cell, with the gate's groups and weights, and whether that shows a winner."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import get_args

import numpy as np

from evalpipe.gate.comparison import tidy
from evalpipe.gate.decision import Scope
from evalpipe.gate.groups import Groups
from evalpipe.judging.probes import too_many_missing
from evalpipe.pairwise.pair import POINTS, Outcome, Pair
from evalpipe.stats.intervals import score_interval
from evalpipe.stats.length_balance import length_balanced
from evalpipe.stats.segments import Floats, Segments
from evalpipe.tasksets.item import Item

_FEWEST_PAIRS = 30

Interval = tuple[float, float]


@dataclass(frozen=True, slots=True)
class WinCell:
    """A's share of the pairs that count, with a tie as half."""

    dimension: str
    scope: Scope
    group: str | None
    weight: float | None
    items: int
    """The pairs that count."""
    total: int
    outcomes: dict[Outcome, int]
    win_rate: float | None
    interval: Interval | None
    length_controlled: float | None
    length_controlled_interval: Interval | None


def win_cells(
    items: Sequence[Item], slices: Mapping[str, Sequence[str]], dimension: str, pairs: Sequence[Pair | None]
) -> list[WinCell]:
    """Return the cells, overall first.

    `pairs` is aligned with the items, and None where the dimension does not apply.
    """
    groups = Groups(items, slices)
    counts = groups.table([np.array([pair is not None and pair.outcome in POINTS for pair in pairs])])
    weights = groups.coverage(counts, groups.table([np.array([pair is not None for pair in pairs])])).weights[:, 0]
    places = groups.table([np.arange(len(items))])[groups.cells.items, 0]
    cells = []
    for number, group in enumerate(groups.groups):
        rows = groups.cells.rows(number)
        in_group = [
            (pair, weight) for at, weight in zip(places[rows], weights[rows], strict=True) if (pair := pairs[at])
        ]
        seen = Counter(pair.outcome for pair, _ in in_group)
        outcomes = {outcome: seen[outcome] for outcome in get_args(Outcome)}
        counted = [(pair, weight) for pair, weight in in_group if pair.outcome in POINTS]
        counts_and_names = dimension, group.scope, group.name, group.weight, len(counted), len(in_group), outcomes
        cells.append(WinCell(*counts_and_names, *_rates(counted)))
    return cells


def winner_of(
    cell: WinCell,
    systems: tuple[str, str],
    *,
    prefers_longer: bool,
    favoured: Collection[str] = (),
    failed: bool = False,
) -> tuple[str | None, str]:
    """Return the system that the cell shows to be better, or None, and why. `favoured` share the judge's family.

    A judge has `failed` if it was held against people's labels on this dimension, and did not qualify.
    """
    lacking = cell.outcomes["missing"] + cell.outcomes["unanswered"]
    if too_many_missing(lacking, cell.total):
        return None, f"{lacking:,} of {cell.total:,} pairs lack a verdict or an output, and they might have turned it"
    if cell.items < _FEWEST_PAIRS:
        return None, f"only {cell.items} of {cell.total:,} pairs count, and it takes {_FEWEST_PAIRS}"
    leader = _leader(cell.interval, systems)
    if leader is None:
        return None, "the difference is within noise"
    if prefers_longer and _leader(cell.length_controlled_interval, systems) != leader:
        return None, f"{leader} leads, but that may be its length alone"
    if leader in favoured:
        return None, f"{leader} leads, but it alone is of the judge's own model family. Use a judge of another"
    if failed:
        return None, f"{leader} leads, but the judge failed to qualify. `evalpipe qualify` says why"
    return leader, "its lead is beyond noise"


def _leader(interval: Interval | None, systems: tuple[str, str]) -> str | None:
    if interval is None or interval[0] <= 0.5 <= interval[1]:
        return None
    return systems[interval[1] < 0.5]


def _rates(
    counted: Sequence[tuple[Pair, float]],
) -> tuple[float | None, Interval | None, float | None, Interval | None]:
    if not counted:
        return None, None, None, None
    points = np.array([POINTS[pair.outcome] for pair, _ in counted])
    weights = np.array([weight for _, weight in counted])
    lengths = np.array([pair.lengths for pair, _ in counted if pair.lengths], dtype=np.float64)
    balanced = length_balanced(weights, lengths[:, 0], lengths[:, 1]) if len(lengths) else None
    controlled, interval = (None, None) if balanced is None else _rate(points, balanced)
    return *_rate(points, weights), controlled, interval


def _rate(points: Floats, weights: Floats) -> tuple[float, Interval]:
    estimate = score_interval(points[:, None], weights[:, None], Segments.of([range(len(points))]))
    return tidy(estimate.mean.item()), (tidy(estimate.low.item()), tidy(estimate.high.item()))
