"""The generated comparisons of gate_designs.py, each decided twice: on every pair, and in the product's own rounds."""

from dataclasses import dataclass, replace

import numpy as np

from evalpipe.config.rules import Policy
from evalpipe.gate.decision import Decision
from evalpipe.gate.evidence import Pairs
from evalpipe.gate.groups import Groups
from evalpipe.gate.rounds import next_stage
from evalpipe.gate.rule import decide
from evalpipe_tests.simulations.gate_designs import RAREST, REFERENCE, Design, first_dimension, passing

TWICE = replace(REFERENCE, size=608)
SLICED = Design(240, (3, 4), 2, passing(0.9))
IDENTICAL = Design(150, (), 1, passing(0.9), correlation=1)
REPEATS = Design(160, (4,), 2, passing(0.9), repeated=0.4)

# Each is a design, a true drop, and the group that it is in.
COMPARISONS = {
    "reference, unchanged": (REFERENCE, 0, None),
    "reference, 0.22 in the 2% stratum": (REFERENCE, 0.22, RAREST),
    "reference, 0.076 overall": (REFERENCE, 0.076, None),
    "reference, 0.22 in the 2% stratum, by falls to the worst anchor": (replace(REFERENCE, wrecks=True), 0.22, RAREST),
    "reference, 0.6 in the 2% stratum": (REFERENCE, 0.6, RAREST),
    "twice the size, unchanged": (TWICE, 0, None),
    "twice the size, 0.22 in the 2% stratum": (TWICE, 0.22, RAREST),
    "pass/fail, 3x4 strata, unchanged": (SLICED, 0, None),
    "pass/fail, 3x4 strata, 0.29 in a slice": (SLICED, 0.29, "b=2"),
    "identical outputs, unchanged": (IDENTICAL, 0, None),
    "identical outputs, 0.047 overall": (IDENTICAL, 0.047, None),
    "40% repeats, 0.30 in a stratum": (REPEATS, 0.3, "a=3"),
    "delta 0.05, 0.068 overall": (Design(200, (), 1, policy=Policy(delta=0.05)), 0.068, None),
}


@dataclass(frozen=True)
class Outcome:
    full: Decision
    staged: Decision
    calls: float
    """As a share of the full gate's."""


def in_rounds(evidence, policy, seed):
    """The evidence that a staged gate ends with, and the share of pairs that it judged. It sees no other score."""
    groups = Groups(evidence.items, evidence.slices)
    tried = {name: np.zeros_like(pairs.applicable) for name, pairs in evidence.pairs.items()}
    while True:
        shown = {name: _only(pairs, tried[name]) for name, pairs in evidence.pairs.items()}
        stage = next_stage(groups, shown, tried, policy, seed)
        if all((stage.due[name] <= tried[name]).all() for name in tried):
            return replace(evidence, pairs=stage.pairs), np.mean([*tried.values()])
        tried = stage.due


def _only(pairs, tried):
    return Pairs(*(np.ma.masked_where(~tried, own) for own in (pairs.baseline, pairs.candidate)), pairs.applicable)


def both_ways(evidence, policy, seed):
    staged, calls = in_rounds(evidence, policy, seed)
    return Outcome(decide(evidence, policy), decide(staged, policy), calls)


def outcomes(design, runs, drop=0.0, group=None):
    generator = np.random.default_rng([design.size, design.dimensions, round(drop * 1000)])
    return [both_ways(design.evidence(generator, drop, group), design.policy, seed) for seed in range(runs)]


def rate(found, way, verdict):
    return np.mean([getattr(one, way).verdict == verdict for one in found])


def calls(found):
    return np.mean([one.calls for one in found])


def honesty(found, group, truth):
    """For the first dimension of a group: how often the staged interval holds the true change, and the mean error."""
    cells = [first_dimension(one.staged, group) for one in found]
    covered = np.mean([cell.interval[0] <= truth <= cell.interval[1] for cell in cells])
    return covered, np.mean([cell.change for cell in cells]) - truth


def detection(design, group, runs):
    """The median drop that a staged gate states for an unchanged system, and how often it then catches that drop."""
    stated = np.median([first_dimension(one.staged, group).detectable for one in outcomes(design, runs // 8)])
    found = outcomes(design, runs, stated, group)
    return stated, np.mean([first_dimension(one.staged, group).status == "regression" for one in found])
