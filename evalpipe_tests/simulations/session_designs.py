"""Gates on sessions whose requests rise and fall together: python -m evalpipe_tests.simulations.session_designs RUNS

Each run has logs of its own, so an error rate is about the traffic that the logs were drawn from.
"""

import sys
from collections import Counter
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtri

from evalpipe.gate.queues import Queues
from evalpipe.tasksets.item import Item
from evalpipe_tests.simulations.gate_designs import Design
from evalpipe_tests.simulations.proof_designs import Rates, gate

STEPS = Design(210, (6,), 1, weights=(0.56, 0.2, 0.12, 0.06, 0.04, 0.02))
PASS_RATE = 0.8


@dataclass(frozen=True)
class Sessions:
    count: int
    mean_length: float = 13
    shared: float = 0.9
    """The part of a system's luck that all the requests of a session share."""

    def queues(self, generator):
        lengths = generator.geometric(1 / self.mean_length, self.count)
        sessions = generator.permutation(np.repeat(np.arange(self.count), lengths))[:6000]
        weights = {name: weight for name, (_, weight) in STEPS.strata.items()}
        strata = generator.choice(list(weights), len(sessions), p=list(weights.values())).tolist()
        requests, taken, core, reserve = Counter(strata), Counter(), [], []
        for number, (session, stratum) in enumerate(zip(sessions.tolist(), strata, strict=True)):
            item = Item(f"{number:05}", "", stratum=stratum, session_digest=session)
            quota = min(max(round(STEPS.size * weights[stratum]), 20), requests[stratum])
            taken[stratum] += 1
            if taken[stratum] <= quota:
                core.append(replace(item, weight=requests[stratum] / quota))
            else:
                reserve.append(replace(item, subset="reserve"))
        return Queues(core, STEPS.slices, reserve, requests)

    def runs(self, count, drop=0.0):
        generator = np.random.default_rng([self.count, round(drop * 1000)])
        for _ in range(count):
            queues = self.queues(generator)
            sessions = [item.session_digest for item in queues.items]
            luck = np.sqrt(self.shared) * generator.normal(size=(2, self.count))[:, sessions]
            luck += np.sqrt(1 - self.shared) * generator.normal(size=luck.shape)
            passes = luck < ndtri([[PASS_RATE], [PASS_RATE - drop]])
            yield gate(STEPS, queues, np.ma.masked_array(passes[:, None], dtype=float))


def main(runs):
    print("| Sessions | Unchanged: blocked | promoted | 0.075 lower: proven | 0.25 lower: blocked |")
    print("|---" * 5 + "|")
    for count in (35, 300, 3000):
        same, edge, worse = (Rates.of(Sessions(count).runs(runs, drop)) for drop in (0, 0.075, 0.25))
        print(
            f"| {count:,} | {same.block:.1%} | {same.promote:.1%} | {edge.proven:.1%} | {worse.block:.1%} |", flush=True
        )


if __name__ == "__main__":
    main(int(sys.argv[1]))
