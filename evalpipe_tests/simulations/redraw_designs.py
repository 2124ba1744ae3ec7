"""Generated systems that can be drawn again and again, put to the gate's own rule for repeats and a second draw."""

from collections import Counter
from dataclasses import replace

import numpy as np
from scipy.optimize import brentq

from evalpipe.gate.evidence import Evidence, Pairs
from evalpipe.gate.groups import Groups
from evalpipe.gate.rule import decide
from evalpipe.gate.second_draw import blocking, pooled
from evalpipe.tasksets.output import Output


def system(design, generator, shared, drop=0.0, group=None, own=0.0):
    """A function that gives the mean of some draws. `own` is the part of its luck that is the same in each."""
    shifted = drop and not design.wrecks
    shift = brentq(lambda shift: design.true_score(shift) - design.true_score() + drop, 0, 20) if shifted else 0
    habit, inside = generator.normal(size=shared.shape), design.inside(group)
    wrecked = inside & design.wrecks & (generator.random(design.size) < drop / design.true_score())

    def draw(repeats=1):
        luck = np.sqrt(own) * habit + np.sqrt(1 - own) * generator.normal(size=(repeats, *shared.shape))
        quality = np.sqrt(design.correlation) * shared + np.sqrt(1 - design.correlation) * luck
        quality[:, 0] -= np.where(wrecked, np.inf, shift * inside)
        return np.searchsorted(design.cuts, quality).mean(axis=0) / len(design.cuts)

    return draw


def both(design, generator, drop=0.0, group=None, own=0.0):
    shared = generator.normal(size=(design.dimensions, design.size))
    return system(design, generator, shared, own=own), system(design, generator, shared, drop, group, own)


def evidence_of(design, baseline, candidate):
    everywhere, scores = np.ones(design.size, dtype=bool), np.ma.MaskedArray([baseline, candidate])
    step = 1 / len(design.cuts)
    pairs = {f"d{index}": Pairs(*scores[:, index], everywhere, step=step) for index in range(design.dimensions)}
    return Evidence(design.items, design.slices, pairs, [], [Output("text")] * design.size)


def verdicts(design, baseline, again, candidate):
    """On the baseline's first draw alone, and with the second."""
    evidence = evidence_of(design, baseline, candidate)
    first = decide(evidence, design.policy).verdict
    if first != "block":
        return first, first
    due = blocking(Groups(design.items, design.slices), evidence.pairs, design.policy)
    pairs = {
        name: pooled(own, np.ma.MaskedArray(scores, ~due[name]))
        for (name, own), scores in zip(evidence.pairs.items(), again, strict=True)
    }
    return first, decide(replace(evidence, pairs=pairs), design.policy).verdict


def shares(outcomes):
    """Each verdict's share, without the second draw and with it."""
    return [
        Counter({verdict: own.count(verdict) / len(own) for verdict in set(own)}) for own in zip(*outcomes, strict=True)
    ]


def second_draw_rates(design, runs, drop=0.0, group=None):
    generator = np.random.default_rng([design.size, round(drop * 1000)])
    systems = (both(design, generator, drop, group) for _ in range(runs))
    return shares([verdicts(design, baseline(), baseline(), candidate()) for baseline, candidate in systems])


def blocked_with_repeats(design, runs, repeats, drop=0.0, group=None, own=0.0):
    """`repeats` holds the baseline's and the candidate's."""
    generator, blocked = np.random.default_rng([design.size, *repeats]), 0
    for _ in range(runs):
        baseline, candidate = both(design, generator, drop, group, own)
        evidence = evidence_of(design, baseline(repeats[0]), candidate(repeats[1]))
        blocked += decide(evidence, design.policy).verdict == "block"
    return blocked / runs


def luckiest(design, baselines, candidates):
    """How unchanged candidates fare against the stored baseline whose first draw was the luckiest of many."""

    def luck(seed):
        baseline, candidate = both(design, np.random.default_rng(seed))
        gain = baseline() - candidate(10)
        return max(gain[:, inside].mean(axis=1).max() for inside in strata)

    strata = [design.inside(name) for name in design.strata]
    baseline, candidate = both(design, np.random.default_rng(max(range(baselines), key=luck)))
    stored = baseline(), baseline()
    return shares([verdicts(design, *stored, candidate()) for _ in range(candidates)])
