"""Tests the paired change in every cell against noise. The same evidence always gives the same figures."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from evalpipe.gate.evidence import Pairs
from evalpipe.gate.groups import Coverage, Groups
from evalpipe.stats.detection import Sensitivity, noise_in, scale_step, sensitivity, steadied
from evalpipe.stats.intervals import Estimate, change_interval
from evalpipe.stats.segments import Flags, Floats
from evalpipe.stats.signflip import FlipTest, chance_of, critical_z, draw_flips, flip_test

FALSE_ALARMS = 0.05
MIN_PAIRS = 30
MIN_GROUP_PAIRS = 10
SEED = 0
# What the whole test must catch for four in five to be left, once some cells have stopped too soon.
_POWER_BEFORE_STOPPING = 0.82


def large_drop(overall: bool) -> float:
    return 0.10 if overall else 0.25


@dataclass(frozen=True, slots=True)
class Family:
    """Gated cells that share one part of the chance of a false alarm."""

    overall: bool
    members: Flags
    level: float
    test: FlipTest
    sensitivity: Sensitivity


@dataclass(frozen=True, slots=True)
class Comparison:
    coverage: Coverage
    baseline: Floats
    candidate: Floats
    change: Estimate
    drops: Floats
    """Each item's part in its cell's drop, by row."""
    families: list[Family]

    def chance_of_large_drop(self, family: Family, place: tuple[int, int]) -> float:
        """Return the chance that noise gives any gated cell a large drop that stands out as far as this cell's."""
        anywhere = np.max([each.test.largest_if_large for each in self.families], axis=0)
        return float(chance_of(family.test.standardised[place], anywhere))


def compare(groups: Groups, dimensions: Sequence[Pairs], alarm_share: float = 1.0) -> Comparison:
    judged = groups.table(pairs.judged for pairs in dimensions)
    applicable = groups.table(pairs.applicable for pairs in dimensions)
    skipped = groups.skipped([pairs.stopped for pairs in dimensions])
    coverage = groups.coverage(judged, applicable, skipped)
    cells, weights = groups.cells, coverage.weights
    baseline = groups.table(pairs.baseline.filled(0) for pairs in dimensions)[cells.items]
    candidate = groups.table(pairs.candidate.filled(0) for pairs in dimensions)[cells.items]
    changes = candidate - baseline
    step = np.array([step_of(pairs) for pairs in dimensions])
    noise = steadied(noise_in(changes, weights, cells), changes, weights, cells, step)
    unasked = applicable & ~groups.table(pairs.asked for pairs in dimensions)
    planned = None if skipped is None else groups.coverage(judged | unasked, applicable)
    return Comparison(
        coverage,
        baseline=cells.sum(weights * baseline),
        candidate=cells.sum(weights * candidate),
        change=change_interval(changes, weights, cells),
        drops=-weights * changes,
        families=families(groups, coverage, changes, noise, step, planned, alarm_share),
    )


def step_of(pairs: Pairs) -> float:
    return pairs.step or scale_step(np.append(pairs.baseline.compressed(), pairs.candidate.compressed()))


def gated_families(groups: Groups, coverage: Coverage, alarm_share: float = 1.0) -> dict[bool, tuple[Flags, float]]:
    """Return each family's cells and level, keyed by whether it is the overall family.

    The overall cells get half of the false alarms and the rest get half, unless one of the two has no cell.
    """
    overall = np.array([group.scope == "overall" for group in groups.groups], dtype=np.bool_)[:, None]
    gated = {True: overall & (coverage.present > 0), False: ~overall & (coverage.present >= MIN_GROUP_PAIRS)}
    gated = {is_overall: members for is_overall, members in gated.items() if members.any()}
    return {is_overall: (members, FALSE_ALARMS * alarm_share / len(gated)) for is_overall, members in gated.items()}


def families(
    groups: Groups,
    coverage: Coverage,
    changes: Floats,
    noise: Floats,
    step: Floats,
    planned: Coverage | None = None,
    alarm_share: float = 1.0,
) -> list[Family]:
    """Test each family. Its power follows from `planned`: what a staged gate would judge if every cell looked worse."""
    flips = draw_flips(len(groups.traffic), np.random.default_rng(SEED))
    tested = []
    for is_overall, (members, level) in gated_families(groups, coverage, alarm_share).items():
        test = flip_test(-coverage.weights * changes, groups.cells, members, level, large_drop(is_overall), flips)
        sensitive = sensitivity((planned or coverage).weights, groups.cells, members, noise, step, test.critical, level)
        if planned:
            # The stopped cells' few items set a lower threshold than all of them would.
            critical = max(test.critical, critical_z(level, int(members.sum())))
            sensitive = replace(sensitive, critical=critical, power=_POWER_BEFORE_STOPPING)
        tested.append(Family(is_overall, members, level, test, sensitive))
    return tested
