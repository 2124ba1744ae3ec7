"""The figures on staging in docs/accuracy.md: python -m evalpipe_tests.simulations.staged_figures [RUNS]"""

import sys

from evalpipe_tests.simulations import staged_designs as designs
from evalpipe_tests.simulations.gate_designs import RAREST, REFERENCE


def main(runs):
    print("| Comparison | Judge calls | Blocked, full | staged | Promoted, full | staged |\n|---|---|---|---|---|---|")
    kept, added = {}, 0
    for name, (design, drop, group) in designs.COMPARISONS.items():
        found = designs.outcomes(design, runs, drop, group)
        rates = [designs.rate(found, way, verdict) for verdict in ("block", "promote") for way in ("full", "staged")]
        print(f"| {name} | {designs.calls(found):.0%} | {' | '.join(f'{rate:.1%}' for rate in rates)} |", flush=True)
        added += sum(one.staged.verdict not in ("promote", one.full.verdict) for one in found)
        if design is REFERENCE and drop < 0.5:
            for cell in (None, RAREST) if not drop else (group,):
                kept[f"{name}: {cell or 'overall'}"] = designs.honesty(found, cell, -drop)
    print(f"\nStaged verdicts that are neither promote nor the full gate's: {added}\n")
    for name, (covered, error) in kept.items():
        print(f"{name}: the interval covers {covered:.1%}, and the change is off by {error:+.3f}")
    for name, design, group in (
        ("reference, overall", REFERENCE, None),
        ("reference, 2% stratum", REFERENCE, RAREST),
        ("pass/fail, slice", designs.SLICED, "b=2"),
        ("identical outputs, overall", designs.IDENTICAL, None),
    ):
        stated, caught = designs.detection(design, group, runs)
        print(f"{name}: states {stated:.3f}, and catches it {caught:.1%} of the time", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 1500)
