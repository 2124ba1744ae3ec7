"""What the gate could detect on a task set, from the best evidence of noise that there is so far."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from evalpipe.config.rules import Policy
from evalpipe.errors import EvalpipeError
from evalpipe.gate.cells import Place, by_place, detectable_drops, tolerated_drop
from evalpipe.gate.comparison import FALSE_ALARMS, MIN_GROUP_PAIRS, MIN_PAIRS, SEED, families, large_drop, step_of
from evalpipe.gate.decision import Power, PowerCell
from evalpipe.gate.evidence import Pairs, Scores
from evalpipe.gate.groups import Groups
from evalpipe.stats.detection import noise_in, scale_step, sensitivity, steadied
from evalpipe.stats.intervals import unweighted_variance
from evalpipe.stats.segments import Flags, Floats
from evalpipe.stats.signflip import reach
from evalpipe.tasksets.item import Item
from evalpipe.wording import counted


@dataclass(frozen=True, slots=True)
class Scale:
    """A dimension on which nothing has been judged yet."""

    anchors: int
    applicable: NDArray[np.bool_]


@dataclass(frozen=True, slots=True)
class _Noise:
    """One dimension's noise, with columns by item in the order of their ids."""

    present: Flags
    changes: Floats
    """Seen or simulated. They give the threshold that the other cells' noise sets."""
    by_cell: Floats
    step: float
    assumption: str


def power(
    items: Sequence[Item],
    slices: Mapping[str, Sequence[str]],
    dimensions: Mapping[str, Pairs | Scores | Scale],
    policy: Policy,
    delta: float | None = None,
) -> Power:
    """Each cell's detectable drop, as the gate would state it, and the pairs that tell a drop of `delta` from noise.

    Without `delta`, the wanted drop is the policy's, or under `auto` what the gate calls large.
    """
    if delta is not None and not 0 < delta <= 1:
        raise EvalpipeError(f"A delta of {delta:g} is not a drop on the 0..1 scale. Give one above 0, such as 0.05.")
    if not dimensions:
        return Power((), {})
    groups = Groups(items, slices)
    noises = {name: _noise(groups, dimensions[name], index) for index, name in enumerate(dimensions)}
    present = np.hstack([noise.present for noise in noises.values()])
    coverage = groups.coverage(present, groups.table(seen.applicable for seen in dimensions.values()))
    changes = np.hstack([noise.changes for noise in noises.values()])[groups.cells.items]
    step = np.array([noise.step for noise in noises.values()])
    by_cell = np.hstack([noise.by_cell for noise in noises.values()])
    by_cell = steadied(by_cell, changes, coverage.weights, groups.cells, step)

    def wanted(overall: bool) -> float:
        return delta or tolerated_drop(policy, overall) or large_drop(overall)

    # A group too small to be gated now would be once it had grown, and then among all the others.
    judged, level = coverage.present > 0, FALSE_ALARMS / 2
    grown = sensitivity(coverage.weights, groups.cells, judged, by_cell, step, reach(level, int(judged.sum())), level)
    growth = by_place(judged, grown.growth_needed(wanted(overall=False)))
    detectable: dict[Place, float | None] = {}
    for family in families(groups, coverage, changes, by_cell, step):
        detectable |= detectable_drops(family, policy)
        growth |= by_place(family.members, family.sensitivity.growth_needed(wanted(family.overall)))

    cells = []
    for column, dimension in enumerate(dimensions):
        for row, group in enumerate(groups.groups):
            place = row, column
            count, factor = int(coverage.present[place]), growth.get(place)
            overall = group.scope == "overall"
            least = MIN_PAIRS if overall else MIN_GROUP_PAIRS
            needed = None if factor is None else max(math.ceil(count * factor), least)
            found = count, place in detectable, detectable.get(place), wanted(overall), needed
            cells.append(PowerCell(dimension, group.scope, group.name, group.weight, *found))
    return Power(tuple(cells), {name: noise.assumption for name, noise in noises.items()})


def _noise(groups: Groups, seen: Pairs | Scores | Scale, stream: int) -> _Noise:
    applicable, cells = groups.table([seen.applicable]), groups.cells
    present = applicable if isinstance(seen, Scale) else groups.table([seen.judged])
    weights = groups.coverage(present, applicable).weights
    if isinstance(seen, Pairs):
        changes = groups.table([seen.candidate.filled(0) - seen.baseline.filled(0)])
        measured = f"Measured on {counted(int(present.sum()), 'pair')} already judged."
        return _Noise(present, changes, noise_in(changes[cells.items], weights, cells), step_of(seen), measured)

    # At a correlation of one half, the change between two runs varies as much as one run's scores do.
    if isinstance(seen, Scores):
        step = scale_step(seen.values.compressed())
        by_cell = unweighted_variance(groups.table([seen.values.filled(0)])[cells.items], weights, cells)
        source = f"Taken from one system's {counted(int(present.sum()), 'score')}, assuming"
    else:
        step = 1 / (seen.anchors - 1)
        by_cell = np.full((len(groups.groups), 1), np.linspace(0, 1, seen.anchors).var())
        source = f"Nothing is judged yet. Assuming, with caution, labels spread evenly over {seen.anchors} anchors, and"
    moves = np.random.default_rng([SEED, stream + 1]).uniform(-1, 1, present.shape)
    changes = step * np.sign(moves) * (np.abs(moves) < by_cell[:1].sum() / step**2)
    return _Noise(present, changes, by_cell, step, f"{source} that two runs on the same items correlate at 0.5.")
