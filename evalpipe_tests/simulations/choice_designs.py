"""Choices by cost among generated candidates, through the real rules of `choose` and of the gate.

python -m evalpipe_tests.simulations.choice_designs RUNS
"""

import sys
from dataclasses import dataclass, field, replace

import numpy as np
from scipy.optimize import brentq

from evalpipe.gate import choice
from evalpipe.gate.claim import is_proven
from evalpipe_tests.simulations.gate_designs import REFERENCE, Design
from evalpipe_tests.simulations.proof_designs import Logs, gate, with_deltas_set


@dataclass(frozen=True)
class Rates:
    wrong: float
    """How often a candidate at or past its tolerance was chosen."""
    right: float
    """How often the cheapest sound one was."""
    none: float
    calls: float


@dataclass(frozen=True)
class Lineup:
    drops: tuple[float, ...]
    """Each candidate's true overall drop on the first dimension, from the cheapest to the dearest."""
    design: Design = field(default=REFERENCE)
    shuffled: bool = False

    def rates(self, runs):
        outcomes = []
        for queues, drops, scores in self._draws(runs):
            chosen, gates = self._choose(queues, scores)
            is_sound = drops < self.design.policy.tolerance(overall=True)
            is_wrong, is_right = (False, False) if chosen is None else (not is_sound[chosen], is_sound[chosen])
            is_right = is_right and not is_sound[:chosen].any()
            outcomes.append((is_wrong, is_right, chosen is None, _calls(queues, len(drops), gates)))
        return Rates(*np.mean(outcomes, axis=0))

    def calls_of_gates(self, runs):
        """The calls of a default gate on each candidate: in one store, and each in a store of its own."""
        calls = []
        for queues, drops, scores in self._draws(runs):
            gates = [gate(self.design, queues, scores[[0, number + 1]]) for number in range(len(drops))]
            calls.append((_calls(queues, len(drops), gates), sum(_calls(queues, 1, [each]) for each in gates)))
        return np.mean(calls, axis=0)

    def _choose(self, queues, scores):
        count, gates = len(self.drops), []

        def gated(candidate):
            both = scores[[0, int(candidate.name) + 1]]
            gates.append(gate(self.design, queues, both, staged=True, proof_share=choice.proof_share(count)))
            decision = gates[-1].decision
            proven = is_proven(decision, decision.cells)
            return replace(candidate, verdict=decision.verdict, proven=proven, cells=decision.cells)

        candidates = [choice.Candidate(name=str(at), system_id="", cost_per_task_usd=at) for at in range(count)]
        chosen = choice.winner(choice.gated_in_order(candidates, choice.COST, gated))
        return chosen and int(chosen.name), gates

    def _draws(self, runs):
        """The baseline's scores come first. Every system has its own luck on an item, and they share its quality."""
        design, logs, generator = self.design, Logs(self.design), np.random.default_rng(len(self.drops))
        shifts = {drop: self._shift(drop) for drop in self.drops}
        for run in range(runs):
            queues = logs.queues(run)
            drops = generator.permutation(self.drops) if self.shuffled else np.array(self.drops)
            shared, *luck = generator.normal(size=(len(drops) + 2, design.dimensions, len(queues.items)))
            quality = np.sqrt(design.correlation) * shared + np.sqrt(1 - design.correlation) * np.array(luck)
            quality[1:, 0] -= np.array([[shifts[drop]] for drop in drops])
            yield queues, drops, np.ma.MaskedArray(np.searchsorted(design.cuts, quality) / len(design.cuts))

    def _shift(self, drop):
        return brentq(lambda shift: self.design.true_score(shift) - self.design.true_score() + drop, -1, 20)


def _calls(queues, candidates, gates):
    """System and judge calls. Every candidate answers the core, and the baseline is paid for once."""
    core, asked = int(queues.is_core.sum()), [each.asked for each in gates]
    judged = [*asked, np.any(asked, axis=0)]
    further_outputs = sum(int((flags.any(axis=0) & ~queues.is_core).sum()) for flags in judged)
    return core * (candidates + 1) + further_outputs + sum(int(flags.sum()) for flags in judged)


SOUND, WORSE = (0.0,) * 4, (0.15,) * 4
HALF_WORSE = {
    "the sound ones are the cheapest": Lineup(SOUND + WORSE),
    "in random order": Lineup(SOUND + WORSE, shuffled=True),
    "the worse ones are the cheapest": Lineup(WORSE + SOUND),
}
# With `auto` the bet on harm blocks most of them. With numbers, only the proof stands in their way.
AT_TOLERANCE = Lineup((0.075,) * 8, with_deltas_set(REFERENCE))

if __name__ == "__main__":
    runs = int(sys.argv[1])
    together, apart = HALF_WORSE["in random order"].calls_of_gates(runs // 4)
    print(f"8 gates: {together:,.0f} calls in one store, {apart:,.0f} in a store each", flush=True)
    for name, lineup in (HALF_WORSE | {"all 8 at the tolerance": AT_TOLERANCE}).items():
        rates = lineup.rates(runs)
        print(
            f"{name}: wrong {rates.wrong:.1%}, right {rates.right:.1%}, none {rates.none:.1%}, "
            f"{rates.calls:,.0f} calls, {rates.calls / together:.0%} of 8 gates in one store",
            flush=True,
        )
