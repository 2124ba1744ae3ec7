"""The simulated figures in docs/accuracy.md: python -m evalpipe_tests.simulations.gate_figures [RUNS]"""

import sys

import numpy as np

from evalpipe_tests.simulations import gate_designs as designs


def main(runs):
    print("| Unchanged system | Blocked | Promoted |\n|---|---|---|")
    for name, design in (designs.UNCHANGED | designs.HARDEST).items():
        rates = designs.verdict_rates(design, runs)
        print(f"| {name} | {rates['block']:.1%} | {rates['promote']:.1%} |", flush=True)

    rates = designs.verdict_rates(designs.REFERENCE, runs, 0.22, designs.RAREST)
    print(f"\nA 0.22 drop in the 2% stratum: blocked {rates['block']:.1%}, promoted {rates['promote']:.1%}\n")

    print("| Cell | Stated detectable drop | Caught at that size |\n|---|---|---|")
    for name, (design, group) in (designs.DETECTION | designs.WRECKED).items():
        stated, caught = designs.detection(design, group, runs)
        print(f"| {name} | {stated:.3f} | {caught:.1%} |", flush=True)

    print("\n| Labels | Score | No change | A 0.05 drop |\n|---|---|---|---|")
    for name, design in designs.COVERAGE.items():
        covered = designs.coverage(design, runs // 2, drop=0.05)
        lowest = [
            min(np.mean(hits) for (found, _), hits in covered.items() if found == kind)
            for kind in ("score", "no change", "drop")
        ]
        print(f"| {name} | {' | '.join(f'{rate:.1%}' for rate in lowest)} |", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 2000)
