"""The tables of docs/accuracy.md.

python -m evalpipe_tests.simulations.redraw_figures [RUNS]
"""

import sys

from evalpipe_tests.simulations.gate_designs import DETECTION, RAREST, REFERENCE, WRECKED
from evalpipe_tests.simulations.redraw_designs import blocked_with_repeats, luckiest, second_draw_rates
from evalpipe_tests.simulations.staged_designs import TWICE

PASS_FAIL = DETECTION["pass/fail, slice"][0]
_DROPS = {
    "reference, 2% stratum": 0.22,
    "reference, overall": 0.076,
    "reference, 2% stratum, falls to the worst anchor": 0.22,
    "pass/fail, overall": 0.099,
    "pass/fail, slice, random failures": 0.288,
    "delta 0.05, overall": 0.068,
}


def _row(name, *rates):
    print(f"| {name} | {' | '.join(f'{rate:.1%}' for rate in rates)} |", flush=True)


def _with_and_without(name, found):
    _row(name, *(own[verdict] for verdict in ("block", "promote") for own in found))


def main(runs):
    print("| Comparison | Blocked, one draw | two | Promoted, one draw | two |\n|---|---|---|---|---|")
    _with_and_without("reference, unchanged", second_draw_rates(REFERENCE, runs))
    _with_and_without("pass/fail, unchanged", second_draw_rates(PASS_FAIL, runs))
    _with_and_without("reference, unchanged, the luckiest of 100 baselines", luckiest(REFERENCE, 100, runs // 3))
    for name, drop in _DROPS.items():
        design, group = (DETECTION | WRECKED)[name]
        _with_and_without(f"{name}: {drop}", second_draw_rates(design, runs, drop, group))

    print("\n| Blocked | 1 repeat | 2 repeats | Twice the items |\n|---|---|---|---|")
    ways = [(REFERENCE, (1, 1)), (REFERENCE, (2, 2)), (TWICE, (1, 1))]
    for name, drop, own in (("unchanged", 0, 0), ("0.15", 0.15, 0), ("0.15, half of the noise fixed", 0.15, 0.5)):
        _row(name, *(blocked_with_repeats(design, runs // 3, repeats, drop, RAREST, own) for design, repeats in ways))
    unequal = (blocked_with_repeats(PASS_FAIL, runs // 3, repeats) for repeats in ((3, 3), (1, 3)))
    _row("pass/fail, unchanged: 3 repeats against 3, and against 1", *unequal)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 1200)
