"""The figures in docs/accuracy.md: `python -m evalpipe_tests.simulations.correction_figures`."""

from dataclasses import replace

from evalpipe_tests.simulations.correction_designs import BIASED, CORRELATED, width

RUNS = 4000

if __name__ == "__main__":
    for name, design in BIASED.items():
        rows = design.corrected(RUNS)
        biases = design.population[1].mean() - design.truth, rows[:, 0].mean() - design.truth
        print(f"{name}: judge {biases[0]:+.2f}, corrected {biases[1]:+.3f}, ", end="")
        print(f"covers {design.coverage(rows):.1%}, width {width(rows):.2f}")
    for items in (200, 280, 500, 1000):
        design = replace(CORRELATED, items=items)
        rows, alone = design.corrected(RUNS), replace(design, labels=100).people_alone(RUNS)
        print(f"{items} items: error {design.error(rows):.4f} against {design.error(alone):.4f}, ", end="")
        print(f"width {width(rows):.3f} against {width(alone):.3f}, {rows[:, 3].mean():.0f} extra labels")
