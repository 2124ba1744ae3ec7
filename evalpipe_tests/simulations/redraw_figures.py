"""What repeats and a second draw of the baseline would do, which is why the gate has neither.

python -m evalpipe_tests.simulations.redraw_figures [RUNS]
"""

import sys

import numpy as np
from scipy.optimize import brentq

from evalpipe.gate.evidence import Evidence, Pairs
from evalpipe.gate.rule import decide
from evalpipe.systems.output import Output
from evalpipe_tests.simulations.gate_designs import RAREST, REFERENCE
from evalpipe_tests.simulations.staged_designs import TWICE

DROP = 0.22
_CANDIDATES = 40


def system(design, generator, shared, drop=0.0, own=0.0):
    """A function that gives a run's scores. `own` is the part of its luck on an item that is the same in every run."""
    shift = brentq(lambda shift: design.true_score(shift) - design.true_score() + drop, -1, 20) if drop else 0
    habit = generator.normal(size=shared.shape)

    def run():
        luck = np.sqrt(own) * habit + np.sqrt(1 - own) * generator.normal(size=shared.shape)
        quality = np.sqrt(design.correlation) * shared + np.sqrt(1 - design.correlation) * luck
        quality[0] -= shift * design.inside(RAREST)
        return np.searchsorted(design.cuts, quality) / len(design.cuts)

    return run


def both(design, generator, drop=0.0, own=0.0):
    shared = generator.normal(size=(design.dimensions, design.size))
    return system(design, generator, shared, own=own), system(design, generator, shared, drop, own)


def blocking(design, baseline, candidate):
    """The cells that block."""
    everywhere = np.ones(design.size, dtype=bool)
    scores = np.ma.MaskedArray([baseline, candidate])
    pairs = {f"d{index}": Pairs(*scores[:, index], everywhere) for index in range(design.dimensions)}
    decision = decide(Evidence(design.items, design.slices, pairs, [], [Output("text")] * design.size), design.policy)
    return {(cell.dimension, cell.group) for cell in decision.cells if cell.status == "regression"}


def once(design, baseline, candidate):
    return blocking(design, baseline(), candidate())


def repeated(design, baseline, candidate):
    return blocking(design, (baseline() + baseline()) / 2, (candidate() + candidate()) / 2)


def confirmed(design, baseline, candidate):
    """A cell blocks only if it does against a second draw of the baseline too."""
    scores = candidate()
    return (first := blocking(design, baseline(), scores)) and first & blocking(design, baseline(), scores)


def pooled(design, baseline, candidate):
    """A cell blocks only if it does against the mean of both draws too."""
    stored, scores = baseline(), candidate()
    return (first := blocking(design, stored, scores)) and first & blocking(design, (stored + baseline()) / 2, scores)


def blocked(rule, design, runs, drop, own=0.0):
    generators = (np.random.default_rng([seed, design.size]) for seed in range(runs))
    return np.mean([bool(rule(design, *both(design, generator, drop, own))) for generator in generators])


def by_baseline(rule, baselines):
    """For each stored baseline, the share of later unchanged candidates that it blocks."""
    shares = []
    for seed in range(baselines):
        baseline, candidate = both(REFERENCE, np.random.default_rng(seed))
        stored = [baseline(), baseline()]
        shares.append(np.mean([bool(rule(REFERENCE, iter(stored).__next__, candidate)) for _ in range(_CANDIDATES)]))
    return np.array(shares)


def main(runs):
    print(f"| Rule | Unchanged, blocked | {DROP} in the 2% stratum, missed | Worst stored baseline | Blocking most |")
    print("|---|---|---|---|---|")
    for rule in (once, repeated, confirmed, pooled):
        alarms, caught = (blocked(rule, REFERENCE, runs, drop) for drop in (0, DROP))
        shares = by_baseline(rule, runs // 10)
        most = f"{np.sum(shares > 0.5)} of {len(shares)}"
        print(f"| {rule.__name__} | {alarms:.1%} | {1 - caught:.1%} | {shares.max():.0%} | {most} |", flush=True)
    for own in (0, 0.5):
        caught = [blocked(*way, runs, 0.15, own) for way in ((repeated, REFERENCE), (once, TWICE))]
        print(f"A 0.15 drop, {own:.0%} of the noise the same in each run: two repeats block {caught[0]:.1%}, ", end="")
        print(f"twice the items {caught[1]:.1%}", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 1500)
