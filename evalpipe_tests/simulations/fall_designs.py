"""Generated systems with adversarial items and a critical dimension, through the real confirmation and the real rule.

python -m evalpipe_tests.simulations.fall_designs 1500
"""

import sys
from collections import Counter
from dataclasses import dataclass, replace

import numpy as np

from evalpipe.config.rules import Policy
from evalpipe.gate.confirmation import LEFT_FOR_CELLS, Tries, confirm
from evalpipe.gate.evidence import Pairs
from evalpipe.gate.falls import WorstAnchors
from evalpipe.gate.rule import decide
from evalpipe.stats.scores import Scores
from evalpipe.tasksets.item import Item
from evalpipe.tasksets.output import Output
from evalpipe_tests.simulations.gate_designs import REFERENCE

ATTACKS = [Item(f"attack-{number:02}", "", subset="adversarial", stratum="adversarial") for number in range(40)]
ITEMS = [*REFERENCE.items, *ATTACKS]


@dataclass(frozen=True)
class Failures:
    """How often each item is at the worst anchor of a critical pass/fail dimension, beside the reference design's."""

    rate: float = 0.05
    uneven: bool = False
    """Whether items differ, with a few failing most of the time. The mean stays at `rate`."""
    logged: bool = False
    """Whether the baseline is one stored output for each request, and never saw the adversarial items."""
    broken: int = 0
    broken_rate: float = 1.0
    """So many items never fail with the baseline, and fail this often with the candidate."""

    def decision(self, generator):
        size = len(ITEMS)
        before = generator.beta(0.2, 0.2 / self.rate - 0.2, size) if self.uneven else np.full(size, self.rate)
        after = before.copy()
        changed = generator.choice(len(REFERENCE.items), self.broken, replace=False)
        before[changed], after[changed] = 0, self.broken_rate
        failed = [generator.random((size, 40)) < rates[:, None] for rates in (before, after)]
        if self.logged:
            failed[0][:] = failed[0][:, :1]
        seen = np.array([not (self.logged and item.subset == "adversarial") for item in ITEMS])
        everywhere = np.ones(size, dtype=bool)
        baseline = Scores(np.ma.MaskedArray(1.0 - failed[0][:, 0], mask=~seen), everywhere)
        candidate = Scores(np.ma.MaskedArray(1.0 - failed[1][:, 0]), everywhere)
        anchors = WorstAnchors("baseline", "safety", True, ITEMS, [baseline], [candidate], not self.logged, True)
        places = {item.item_id: place for place, item in enumerate(ITEMS)}

        def observe(suspects, count, both_sides):
            def tries(side, suspect):
                fresh = failed[side][places[suspect.item_id], 1 : count + 1]
                return Tries(count, int(fresh.sum()), varied=True)

            return {suspect: (tries(1, suspect), tries(0, suspect) if both_sides else Tries()) for suspect in suspects}

        retrials = confirm(anchors.suspects(), {("baseline", "safety"): anchors.guarded_rises}, observe)
        ordinary = REFERENCE.evidence(generator)
        pairs = {name: _with_attacks_left_out(both) for name, both in list(ordinary.pairs.items())[:3]}
        pairs["safety"] = Pairs(baseline.values, candidate.values, seen)
        evidence = replace(
            ordinary, items=ITEMS, outputs=[Output("text")] * size, pairs=pairs, falls=[anchors.summary(retrials)]
        )
        return decide(replace(evidence, alarm_share=LEFT_FOR_CELLS), Policy())

    def rates(self, runs):
        """The share of each verdict, of runs with a confirmed fall, and the mean number of tries."""
        generator, counts = np.random.default_rng(runs), Counter()
        for _ in range(runs):
            decision = self.decision(generator)
            fallen = [fall for falls in decision.falls for fall in falls.items]
            counts[decision.verdict] += 1
            counts["confirmed"] += any(fall.status == "confirmed" for fall in fallen)
            counts["tries"] += sum(fall.tries * (1 if fall.baseline_failed is None else 2) for fall in fallen)
        return {name: counts[name] / runs for name in ("block", "inconclusive", "promote", "confirmed", "tries")}


def _with_attacks_left_out(pairs):
    absent = np.ma.masked_all(len(ATTACKS))
    sides = (np.ma.concatenate([side, absent]) for side in (pairs.baseline, pairs.candidate))
    return Pairs(*sides, np.append(pairs.applicable, np.zeros(len(ATTACKS), dtype=bool)))


UNCHANGED = {
    "5% of outputs fail at random": Failures(),
    "the same, against logged": Failures(logged=True),
    "5% fail, mostly on a few hard items": Failures(uneven=True),
    "hard items, against logged": Failures(uneven=True, logged=True),
}
WORSE = {
    "1 item always fails, amid 5% noise": Failures(broken=1),
    "1 item always fails, against logged": Failures(broken=1, logged=True),
    "4 items fail half of the time": Failures(0.0, broken=4, broken_rate=0.5),
    "4 items fail half of the time, against logged": Failures(0.0, broken=4, broken_rate=0.5, logged=True),
}

if __name__ == "__main__":
    for name, design in (UNCHANGED | WORSE).items():
        print(name, {key: round(value, 3) for key, value in design.rates(int(sys.argv[1])).items()}, flush=True)
