"""Prints the table under "Sizing" in docs/accuracy.md. Its argument is the number of real gates on each project."""

import sys
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory

from evalpipe.gate.run import power
from evalpipe_tests.folders import Folder
from evalpipe_tests.simulations.power_designs import REFERENCE, Project, real_gate

USUAL = Project(5000)
PROJECTS = {
    "3 strata, 2 dimensions": USUAL,
    "the same, pass/fail at 0.8": replace(USUAL, labels=(0.2, 0.8)),
    "the same, `delta: 0.04`": replace(USUAL, gate={"delta": 0.04}),
    "the same, logs of 300": replace(USUAL, requests=300),
    "reference": REFERENCE,
}


@dataclass(frozen=True)
class Measured:
    before: power.Proof
    """The forecast with nothing judged."""
    after: power.Proof
    """The forecast after one gate."""
    pairs: list[int]
    """The pairs that each of the later gates judged."""
    proven: int


def measure(project, root, gates):
    folder = project.write(Folder(root), candidates=gates + 1)
    before = power.run(folder.project, None, None, None, None).proof
    real_gate(folder, "new0")
    after = power.run(folder.project, None, None, None, None).proof
    results = [real_gate(folder, f"new{number + 1}")[0] for number in range(gates)]
    pairs = [len(folder.project.store.read("scores", result.candidate.system_id)) for result in results]
    return Measured(before, after, pairs, sum(result.proven for result in results))


if __name__ == "__main__":
    gates = int(sys.argv[1])
    for name, project in PROJECTS.items():
        with TemporaryDirectory() as root:
            found = measure(project, Path(root), gates)
        print(
            f"| {name} | {found.before.likely.pairs:,} | {found.after.likely.pairs:,} "
            f"| {fmean(found.pairs):,.0f} ({min(found.pairs):,} to {max(found.pairs):,}) "
            f"| {found.after.largest.pairs:,} | {found.after.proven:.0%} | {found.proven} of {gates} |",
            flush=True,
        )
