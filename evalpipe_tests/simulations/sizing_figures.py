"""The figures on sizing in docs/accuracy.md: python -m evalpipe_tests.simulations.sizing_figures [PILOTS]"""

import sys

from evalpipe_tests.simulations import sizing_designs as designs


def main(pilots):
    print("| Pilot | Wanted overall, in a group | Open items | Caught overall | In the rarest group |")
    print("|---|---|---|---|---|")
    for name, (design, delta, delta_group, group) in designs.PILOTS.items():
        size, overall, in_group = designs.power_reached(design, delta, delta_group, group, pilots, runs=25)
        print(f"| {name} | {delta}, {delta_group} | {size:,.0f} | {overall:.0%} | {in_group:.0%} |", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 20)
