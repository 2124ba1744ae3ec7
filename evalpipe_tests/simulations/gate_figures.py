"""The gate's figures in docs/accuracy.md: python -m evalpipe_tests.simulations.gate_figures [RUNS [TABLE ...]]"""

import sys

import numpy as np

from evalpipe_tests.simulations import gate_designs as designs
from evalpipe_tests.simulations.gate_designs import RAREST, REFERENCE
from evalpipe_tests.simulations.proof_designs import AT_TOLERANCE, Logs, Rates, bound_holds, only_falls, with_deltas_set


def row(*cells):
    print(f"| {' | '.join(cells)} |", flush=True)


def header(*cells):
    print()
    row(*cells)
    print("|---" * len(cells) + "|")


def reference(runs):
    header("Candidate", "Promoted", "Blocked", "Pairs", "Promoted, staged", "Blocked", "Pairs")
    candidates = {
        "unchanged": {},
        "0.22 lower in the 2% stratum": {"drop": 0.22, "group": RAREST},
        "5% of items fall by one anchor, and none rises": {"scores": only_falls(REFERENCE, 0.05)},
    }
    for name, change in candidates.items():
        both = [Rates.of(Logs(REFERENCE).runs(runs, staged=staged, **change)) for staged in (False, True)]
        row(
            name,
            *(cell for rates in both for cell in (f"{rates.promote:.1%}", f"{rates.block:.1%}", f"{rates.pairs:,.0f}")),
        )


def at_tolerance(runs):
    header("A cell at its tolerance", "Promoted", "With the tolerances set as numbers", "And staged")
    for name, (design, drop, group) in AT_TOLERANCE.items():
        variants = [(design, False), (with_deltas_set(design), False), (with_deltas_set(design), True)]
        all_rates = [Rates.of(Logs(each).runs(runs // 2, drop, group, staged=staged)) for each, staged in variants]
        row(name, *(f"{rates.promote:.1%}" for rates in all_rates))


def unchanged(runs):
    header("Unchanged system", "Promoted", "Blocked", "Pairs", "Promoted, no reserve", "Blocked")
    for name, design in (designs.UNCHANGED | designs.HARDEST).items():
        ample, alone = Rates.of(Logs(design).runs(runs // 5)), designs.verdict_rates(design, runs // 2)
        with_reserve = f"{ample.promote:.1%}", f"{ample.block:.1%}", f"{ample.pairs:,.0f}"
        row(name, *with_reserve, f"{alone['promote']:.1%}", f"{alone['block']:.1%}")


def no_reserve(runs):
    header("Candidate, with no reserve", "Blocked", "The stated bound is true")
    for name, (design, drop, group) in {
        "unchanged": (REFERENCE, 0, None),
        "0.076 lower overall": (REFERENCE, 0.076, None),
        "0.22 lower in the 2% stratum": (REFERENCE, 0.22, RAREST),
        "the same, as falls to the worst anchor": (designs.WRECKED, 0.22, RAREST),
    }.items():
        blocked = designs.verdict_rates(design, runs, drop, group)["block"]
        row(name, f"{blocked:.1%}", f"{bound_holds(design, runs, drop, group):.1%}" if drop else "")


def intervals(runs):
    header("Labels", "Score", "No change", "A 0.05 drop")
    for name, design in designs.COVERAGE.items():
        covered = designs.coverage(design, runs // 2, drop=0.05)
        lowest = [
            min(np.mean(hits) for (found, _), hits in covered.items() if found == kind)
            for kind in ("score", "no change", "drop")
        ]
        row(name, *(f"{rate:.1%}" for rate in lowest))


if __name__ == "__main__":
    for table in (reference, at_tolerance, unchanged, no_reserve, intervals):
        if table.__name__ in sys.argv[2:] or not sys.argv[2:]:
            table(int(sys.argv[1]) if sys.argv[1:] else 1000)
