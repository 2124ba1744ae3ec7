"""Says what each cell is likely to show, and how many pairs it would take where it has too few."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import fmean, median

import numpy as np
from scipy.special import ndtri

from evalpipe.config.rules import Policy
from evalpipe.gate.bets import FALSE_PROOFS, Bets
from evalpipe.gate.comparison import FALSE_ALARMS, MIN_PAIRS, Place, compare, large_drop, tidy
from evalpipe.gate.decision import Cell, PowerCell, Scope
from evalpipe.gate.evidence import Pairs
from evalpipe.gate.fixed_size import by_place, families, tolerated_drop
from evalpipe.gate.groups import MIN_GROUP_PAIRS, Groups
from evalpipe.gate.noise import Noise
from evalpipe.gate.rehearsal import Rehearsal, Run
from evalpipe.stats.betting import full_length
from evalpipe.stats.detection import sensitivity
from evalpipe.stats.signflip import critical_z

_WANTED_PROOFS = 0.99
NEARLY_ALWAYS = 0.95


@dataclass(frozen=True, slots=True)
class ProofCell:
    """What a gate is likely to show of a candidate that is no worse, in one dimension over one set of items."""

    dimension: str
    scope: Scope
    group: str | None
    weight: float
    items: int
    """The pairs that its queue holds."""
    tolerance: float
    proven: float
    """The share of the rehearsed gates that showed the tolerance here."""
    bound: float
    """The median of the bounds that they reached."""
    items_needed: int | None
    """Where the queue is too short: about how many pairs would show the tolerance 99 times in 100."""
    requests_needed: int | None = None
    """Where the logs hold too few for that: about how many requests, of all groups together, they would need."""
    drop_shown: float | None = None
    """As in a decision's cells."""


def pairs_for_a_proof(variance: float, tolerance: float) -> int:
    """Return the pairs on which the interval at a short queue's end is within the tolerance 99 times in 100.

    >>> pairs_for_a_proof(0.074, 0.2), pairs_for_a_proof(0.5, 0.2)
    (44, 232)
    """
    pairs = np.arange(MIN_GROUP_PAIRS, min(full_length(tolerance), 10**6) + 1)
    margin = ndtri(1 - FALSE_PROOFS / 2) * np.sqrt(variance / pairs + 2 / pairs**2)
    enough = pairs[margin + ndtri(_WANTED_PROOFS) * np.sqrt(variance / pairs) <= tolerance]
    return int(enough[0]) if len(enough) else math.ceil(full_length(tolerance) * min(2 * variance, 1))


def share_proven(runs: Sequence[Run]) -> float:
    """Return the share of the runs in which every cell was shown to be within its tolerance, and none blocked."""
    proved = ([cell for cell in run.cells.all if cell.tolerance and cell.qualified] for run in runs)
    return tidy(fmean(bool(cells) and all(cell.proven and cell.status == "ok" for cell in cells) for cells in proved))


def proof_cells(rehearsal: Rehearsal, runs: Sequence[Run]) -> list[ProofCell]:
    """No queue is called too short if the gate as a whole nearly always has its proof."""
    outcomes = defaultdict[tuple[str, Scope, str | None], list[Cell]](list)
    for cell in (cell for run in runs for cell in run.cells.all if cell.tolerance):
        outcomes[cell.dimension, cell.scope, cell.group].append(cell)
    cells = [_proof_cell(rehearsal, cells) for cells in outcomes.values()]
    return cells if share_proven(runs) < NEARLY_ALWAYS else [replace(cell, items_needed=None) for cell in cells]


def _proof_cell(rehearsal: Rehearsal, outcomes: Sequence[Cell]) -> ProofCell:
    cell, tolerance = outcomes[0], outcomes[0].tolerance or 1
    column, queue = rehearsal.columns[cell.dimension], rehearsal.queues.by_cell[cell.scope, cell.group]
    held, proven = len(Bets.on(column, queue, tolerance, 1).queue.order), fmean(each.proven for each in outcomes)
    variance = rehearsal.noises[cell.dimension].variance_in(cell.group)
    # No queue is read past its full length, whatever the judge misses.
    needed = min(pairs_for_a_proof(variance, tolerance * (cell.drop_shown or 1)), full_length(tolerance))
    return ProofCell(
        cell.dimension,
        cell.scope,
        cell.group,
        weight=tidy(cell.weight or 1),
        items=held,
        tolerance=tolerance,
        proven=tidy(proven),
        bound=tidy(median(1 if each.bound is None else each.bound for each in outcomes)),
        items_needed=needed if proven < 1 and held < needed else None,
        drop_shown=cell.drop_shown,
    )


def detectable_cells(
    groups: Groups, pairs: Mapping[str, Pairs], policy: Policy, wanted: Policy
) -> tuple[list[PowerCell], dict[str, str]]:
    """For predictions: return what the test of a fixed size detects in each cell, and where its noise came from.

    The items that a cell needs are for the deltas of `wanted`, or under `auto` for a drop that the gate calls large.
    """
    drops = {overall: tolerated_drop(wanted, overall) or large_drop(overall) for overall in (True, False)}
    noises = {name: Noise.of_pairs(groups, column) for name, column in pairs.items()}
    variances = np.array([[noise.variance_in(group.name) for noise in noises.values()] for group in groups.groups])
    step, comparison = np.array([noise.step for noise in noises.values()]), compare(groups, list(pairs.values()))
    coverage = comparison.coverage
    # A group too small to be gated now would be once it had grown, and then among all the others.
    judged, level = coverage.present > 0, FALSE_ALARMS / 2
    critical = critical_z(level, int(judged.sum()))
    applicable = groups.table(column.applicable for column in pairs.values())
    grown = sensitivity(
        groups.coverage(applicable, applicable).weights, groups.cells, judged, variances, step, critical, level
    )
    growth, detectable = by_place(judged, grown.growth_needed(drops[False])), dict[Place, float | None]()
    for family in families(groups, coverage, comparison.changes, variances, step):
        tolerated = tolerated_drop(policy, family.overall) or 0
        detectable |= by_place(family.members, family.sensitivity.detectable(tolerated))
        growth |= by_place(family.members, family.sensitivity.growth_needed(drops[family.overall]))

    cells = []
    for column, dimension in enumerate(pairs):
        for row, group in enumerate(groups.groups):
            place, overall = (row, column), group.scope == "overall"
            count, factor = int(coverage.total[place]), growth.get(place)
            least = MIN_PAIRS if overall else MIN_GROUP_PAIRS
            needed = None if factor is None else max(math.ceil(count * factor), least)
            figures = count, place in detectable, detectable.get(place), drops[overall], needed
            cells.append(PowerCell(dimension, group.scope, group.name, group.weight, *figures))
    return cells, {name: noise.assumption for name, noise in noises.items()}
