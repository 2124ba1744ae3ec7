"""Computes what the gate could detect on a task set, from the best evidence of noise that there is so far."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from evalpipe.config.rules import Policy
from evalpipe.errors import EvalpipeError
from evalpipe.gate.comparison import FALSE_ALARMS, MIN_PAIRS, Place, large_drop
from evalpipe.gate.decision import Power, PowerCell
from evalpipe.gate.evidence import Pairs
from evalpipe.gate.fixed_size import SEED, by_place, families, step_of, tolerated_drop
from evalpipe.gate.groups import MIN_GROUP_PAIRS, Coverage, Groups
from evalpipe.stats.detection import noise_in, scale_step, sensitivity, steadied
from evalpipe.stats.intervals import unweighted_variance
from evalpipe.stats.scores import Scores
from evalpipe.stats.segments import Flags, Floats
from evalpipe.stats.signflip import critical_z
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
    """The changes are observed or simulated. They give the threshold that the other cells' noise sets."""
    by_cell: Floats
    step: float
    assumption: str


@dataclass(frozen=True, slots=True)
class Noise:
    """The noise of every dimension, side by side."""

    groups: Groups
    coverage: Coverage
    whole: Coverage
    """The coverage if every item were judged."""
    changes: Floats
    """The changes have a row for each item of each cell."""
    by_cell: Floats
    step: Floats
    assumptions: dict[str, str]


@dataclass(frozen=True, slots=True)
class Wanted:
    """The drops to detect. One that is not given is the policy's, or under `auto` what the gate calls large."""

    policy: Policy
    delta: float | None = None
    delta_group: float | None = None
    """It defaults to `delta`."""

    def __post_init__(self) -> None:
        for delta in (self.delta, self.delta_group):
            if delta is not None and not 0 < delta <= 1:
                raise EvalpipeError(
                    f"A delta of {delta:g} is not a drop on the 0..1 scale. Give one above 0, such as 0.05."
                )

    def drop(self, overall: bool) -> float:
        given = self.delta if overall else self.delta_group or self.delta
        return given or tolerated_drop(self.policy, overall) or large_drop(overall)


def noise_of(groups: Groups, dimensions: Mapping[str, Pairs | Scores | Scale]) -> Noise:
    noises = [_noise(groups, seen, index) for index, seen in enumerate(dimensions.values())]
    present = np.hstack([noise.present for noise in noises])
    applicable = groups.table(seen.applicable for seen in dimensions.values())
    coverage = groups.coverage(present, applicable)
    changes = np.hstack([noise.changes for noise in noises])[groups.cells.items]
    step = np.array([noise.step for noise in noises])
    by_cell = steadied(np.hstack([noise.by_cell for noise in noises]), changes, coverage.weights, groups.cells, step)
    assumptions = {name: noise.assumption for name, noise in zip(dimensions, noises, strict=True)}
    return Noise(groups, coverage, groups.coverage(applicable, applicable), changes, by_cell, step, assumptions)


def power(noise: Noise, wanted: Wanted) -> Power:
    """Return each cell's detectable drop, as the gate would state it, and the pairs that the wanted drop needs."""
    groups, coverage, by_cell, step = noise.groups, noise.coverage, noise.by_cell, noise.step
    whole = noise.whole
    # A group too small to be gated now would be once it had grown, and then among all the others.
    judged, level = coverage.present > 0, FALSE_ALARMS / 2
    grown = sensitivity(whole.weights, groups.cells, judged, by_cell, step, critical_z(level, int(judged.sum())), level)
    growth = by_place(judged, grown.growth_needed(wanted.drop(overall=False)))
    detectable: dict[Place, float | None] = {}
    for family in families(groups, coverage, noise.changes, by_cell, step):
        detectable |= by_place(
            family.members, family.sensitivity.detectable(tolerated_drop(wanted.policy, family.overall) or 0)
        )
        growth |= by_place(family.members, family.sensitivity.growth_needed(wanted.drop(family.overall)))

    cells = []
    for column, dimension in enumerate(noise.assumptions):
        for row, group in enumerate(groups.groups):
            place = row, column
            count, factor = int(coverage.total[place]), growth.get(place)
            overall = group.scope == "overall"
            least = MIN_PAIRS if overall else MIN_GROUP_PAIRS
            needed = None if factor is None else max(math.ceil(count * factor), least)
            figures = count, place in detectable, detectable.get(place), wanted.drop(overall), needed
            cells.append(PowerCell(dimension, group.scope, group.name, group.weight, *figures))
    return Power(tuple(cells), noise.assumptions)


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
