"""Run the named benchmarks, or all of them, and print a Markdown table."""

import importlib
import os
import pkgutil
import sys

from evalpipe_tests import benchmarks


def print_figures(name):
    for figure in getattr(importlib.import_module(f"{benchmarks.__name__}.{name}"), "measure", list)():
        bounds = [f"{sign} {bound:,g}" for sign, bound in (("≤", figure.at_most), ("≥", figure.at_least)) if bound]
        target = " and ".join(bounds) + ("" if figure.met else ", **missed**")
        value = f"{figure.value:,.0f}" if figure.value >= 100 else f"{figure.value:.3g}"
        print(f"| {name} | {figure.what} | {value} {figure.unit} | {target} |", flush=True)


# Every tool is timed with its modules compiled, as pip leaves them.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
names = sys.argv[1:] or [module.name for module in pkgutil.iter_modules(benchmarks.__path__) if module.name[0] != "_"]
print("| Benchmark | What | Measured | Target |\n|---|---|---|---|", flush=True)
for name in names:
    # A child's peak memory starts from its parent's, so each benchmark has a parent that no other has swollen.
    if not os.fork():
        print_figures(name)
        break
    if os.wait()[1]:
        sys.exit(f"The benchmark {name} failed.")
