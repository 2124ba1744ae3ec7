"""Judging in rounds: which pairs are due, and which cells may stop. Stopping can miss a drop, and never makes one.

Each stratum's items are judged in a random order. A cell is looked at through the rounds that it has finished in all
of its strata, so the overall change never leans on whichever strata went on for looking bad.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from evalpipe.config.rules import Policy
from evalpipe.gate.cells import COLLAPSE, UNLIKELY, judge_cells, tolerated_drop, too_much_missing
from evalpipe.gate.comparison import MIN_GROUP_PAIRS, MIN_PAIRS, gated_families, large_drop, step_of
from evalpipe.gate.evidence import Pairs
from evalpipe.gate.groups import Coverage, Groups
from evalpipe.stats.segments import Flags, Floats, Integers, share
from evalpipe.stats.signflip import critical_z, standardise

# The shares of a stratum after which a cell may stop. In a cell of several strata they are the heaviest one's, and
# the others are judged in proportion to their items' weight, so those over 1 still leave something out.
_LOOKS = np.array([0.25, 0.33, 0.42, 0.5, 0.6, 0.75, 1, 1.5, 2.5])
# By how many standard errors the rest of a cell's items would have to be worse, for it to stand in the way in the end.
_MARGIN = 1.8
# A sum of random signs is at most this many times as likely as a normal variable to pass a given height
# (Bentkus and Dzindzalieva, 2015).
_TAIL_FACTOR = 3.18


@dataclass(frozen=True, slots=True)
class Stage:
    """By dimension."""

    due: dict[str, Flags]
    """The pairs to have judged by now, aligned with the items. It is over when all of them have been tried."""
    pairs: dict[str, Pairs]
    """With the cells that have stopped."""


@dataclass(frozen=True, slots=True)
class _Table:
    """A column for each dimension. The flags are by item, in the order of their ids, and the scores by row."""

    applicable: Flags
    judged: Flags
    baseline: Floats
    candidate: Floats
    step: Floats

    @classmethod
    def of(cls, groups: Groups, dimensions: Collection[Pairs]) -> Self:
        return cls(
            groups.table(pairs.applicable for pairs in dimensions),
            groups.table(pairs.judged for pairs in dimensions),
            groups.table(pairs.baseline.filled(0) for pairs in dimensions)[groups.cells.items],
            groups.table(pairs.candidate.filled(0) for pairs in dimensions)[groups.cells.items],
            np.array([step_of(pairs) for pairs in dimensions]),
        )


def next_stage(
    groups: Groups, pairs: Mapping[str, Pairs], tried: Mapping[str, Flags], policy: Policy, seed: int
) -> Stage:
    """`tried` marks the pairs that were asked for, answered or not. `seed` orders the items."""
    cells, rows, table = groups.cells, groups.cells.items, _Table.of(groups, pairs.values())
    asked = table.applicable & (table.judged | groups.table(tried[name] for name in pairs))
    rounds = _rounds(groups, table.applicable, seed)
    finished = cells.min(np.where((table.applicable & ~asked)[rows], rounds, np.inf))
    # A gap that is known of counts in whichever round it lies.
    skipped = (table.applicable & (table.judged | ~asked))[rows] & (rounds >= cells.spread(finished))
    going_on = cells.spread(_going_on(groups, table, skipped, policy) | (finished == 0))

    due = asked.copy()
    np.logical_or.at(due, rows, table.applicable[rows] & going_on & (rounds <= cells.spread(finished)))
    stopped = groups.stopped(skipped & ~going_on)
    marked = {
        name: replace(column, stopped=stops) for (name, column), stops in zip(pairs.items(), stopped, strict=True)
    }
    if any(stopped) and (due == asked).all() and _is_in_doubt(groups, marked, table, policy):
        return Stage({name: column.applicable for name, column in pairs.items()}, dict(pairs))
    return Stage(dict(zip(pairs, groups.columns(due), strict=True)), marked)


def blocks_for_certain(groups: Groups, pairs: Mapping[str, Pairs], policy: Policy) -> bool:
    """Whether a cell blocks, whatever the unjudged pairs hold."""
    judged, _ = judge_cells(groups, pairs, policy, unqualified=())
    blocks = any(cell.status == "regression" for cell in judged)
    return blocks and not _is_in_doubt(groups, pairs, _Table.of(groups, pairs.values()), policy)


def _rounds(groups: Groups, applicable: Flags, seed: int) -> Integers:
    """By row, the round in which the cell wants the pair. The first has the heavy items, and enough to gate."""
    order, heavy = np.random.default_rng(seed).permutation(len(applicable)), groups.heavy
    ahead = np.zeros(applicable.shape)
    for stratum in np.unique(groups.stratum):
        places = order[(groups.stratum[order] == stratum) & ~heavy[order]]
        count, before = applicable[places].sum(axis=0), applicable[places].cumsum(axis=0) - 1
        first = (before <= _LOOKS[0] * count) | (before < MIN_GROUP_PAIRS) & (count >= MIN_GROUP_PAIRS)
        ahead[places] = np.where(first, 0, share(before, count))
    cells, usual = groups.cells, groups.usual[groups.cells.items, None]
    rounds: Integers = np.searchsorted(_LOOKS, ahead[cells.items] * cells.spread(cells.max(usual)) / usual)
    return rounds


def _going_on(groups: Groups, table: _Table, skipped: Flags, policy: Policy) -> Flags:
    """By cell. A group that is too small to gate goes only as far as others take it."""
    seen = groups.coverage(table.judged, table.applicable, skipped)
    whole = groups.coverage(table.applicable, table.applicable)
    collapsed = _may_have_collapsed(groups, table, seen, whole)
    going_on = np.zeros(seen.present.shape, dtype=np.bool_)
    for overall, (members, level) in gated_families(groups, whole).items():
        too_few = seen.present < (MIN_PAIRS if overall else MIN_GROUP_PAIRS)
        falling = _may_fall(groups, table, seen, whole, critical_z(level, int(members.sum())), policy, overall)
        going_on |= members & (too_few | falling | collapsed)
    for row, column in np.argwhere(seen.present < seen.total).tolist():
        going_on[row, column] |= too_much_missing(groups.groups[row], seen, (row, column))
    return going_on


def _may_fall(
    groups: Groups, table: _Table, seen: Coverage, whole: Coverage, critical: float, policy: Policy, overall: bool
) -> Flags:
    """Whether the drop so far is within the margin of one that would stand in the way, once all were judged."""
    cells, falls = groups.cells, (table.baseline - table.candidate) * (seen.weights > 0)
    # Where outputs rarely differ, the falls that it takes to be beyond noise are themselves the noise to allow for.
    least = share((critical * table.step) ** 2, whole.present)
    noise = np.sqrt(np.maximum(share(cells.sum(falls**2), seen.present), least))
    ordinary = ~groups.heavy[cells.items, None]
    now, at_last = (noise**2 * cells.sum(ordinary * coverage.weights**2) for coverage in (seen, whole))
    doubtful = np.clip(critical_z(UNLIKELY, 1) * np.sqrt(at_last), large_drop(overall), COLLAPSE)
    tolerated = tolerated_drop(policy, overall)
    in_the_way = np.minimum(critical * np.sqrt(at_last), doubtful) if tolerated is None else tolerated
    worse: Flags = cells.sum(seen.weights * falls) > in_the_way - _MARGIN * np.sqrt(np.maximum(now - at_last, 0))
    return worse


def _may_have_collapsed(groups: Groups, table: _Table, seen: Coverage, whole: Coverage) -> Flags:
    """A collapse from a perfect baseline is never promoted, so it must be ruled out whatever the other items hold."""
    cells, weights = groups.cells, whole.weights * (seen.weights > 0)
    perfect: Flags = cells.sum(weights * (table.baseline < 1)) == 0
    return perfect & (cells.sum(weights * table.candidate).round(9) <= round(1 - COLLAPSE, 9))


def _is_in_doubt(groups: Groups, pairs: Mapping[str, Pairs], table: _Table, policy: Policy) -> bool:
    """Whether a drop stands in the way that the unjudged pairs could excuse.

    Every cell's noise raises the threshold for the others, and a stopped cell shows less of it. So a drop blocks on
    part of the pairs only if it is past the highest threshold that the rest could set. Otherwise all are judged.
    """
    judged, _ = judge_cells(groups, pairs, policy, unqualified=())
    flagged = [cell for cell in judged if cell.status in ("regression", "within_noise")]
    if not flagged or any(cell.skipped for cell in flagged):
        return bool(flagged)
    regressions = np.array([cell.status == "regression" for cell in judged]).reshape(len(pairs), -1).T
    certain = dict(zip(pairs, (regressions & _past_any_threshold(groups, table)).any(axis=0), strict=True))
    return not all(certain[cell.dimension] for cell in flagged)


def _past_any_threshold(groups: Groups, table: _Table) -> Flags:
    weights = groups.coverage(table.judged, table.applicable).weights
    past = np.zeros((len(groups.groups), len(table.step)), dtype=np.bool_)
    for members, level in gated_families(groups, groups.coverage(table.applicable, table.applicable)).values():
        count = int(members.sum())
        observed, _, _ = standardise(
            weights * (table.baseline - table.candidate), groups.cells, critical_z(level, count)
        )
        past |= members & (observed > critical_z(level / _TAIL_FACTOR, count))
    return past
