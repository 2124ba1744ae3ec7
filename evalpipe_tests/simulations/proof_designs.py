"""Generated logs with a reserve, and gates on them that go round by round through the real rule."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from evalpipe.config.rules import Policy
from evalpipe.gate.decision import Decision
from evalpipe.gate.evidence import Ahead, Evidence, Pairs
from evalpipe.gate.queues import Queues
from evalpipe.gate.rule import decide, next_round
from evalpipe.tasksets.item import Item
from evalpipe.tasksets.output import Output
from evalpipe.tasksets.records import StratumRecord
from evalpipe.tasksets.reserve_sizing import reserve_sizes
from evalpipe_tests.simulations.gate_designs import RAREST, REFERENCE, WRECKED, Design, first_dimension, passing

AMPLE = 1_000_000
# Queues take a while to make, so the runs of a design take turns with a few orders of them.
ORDERS = 20


@dataclass(frozen=True)
class Run:
    decision: Decision
    pairs: int
    rounds: int
    asked: np.ndarray
    """By dimension and item, whether the pair was judged."""


@dataclass(frozen=True)
class Logs:
    """A design's items as the core, and a reserve of the size that `freeze` would draw from so many requests."""

    design: Design
    requests: int = AMPLE

    @cached_property
    def strata(self):
        core = [item.stratum for item in self.design.items]
        return [
            StratumRecord(name, slices, max(round(weight * self.requests), core.count(name)), weight, core.count(name))
            for name, (slices, weight) in self.design.strata.items()
        ]

    def queues(self, run):
        seed = run % ORDERS
        if seed not in self._queues:
            room = [row.requests - row.open_items for row in self.strata]
            counts = reserve_sizes(self.strata, room, self.design.policy, "auto").counts
            generator, heavy = np.random.default_rng(seed), {item.stratum: item for item in self.design.items[::-1]}
            reserve = [
                Item(f"r{row.stratum}-{number}", "", subset="reserve", stratum=row.stratum, input_digest=digest)
                for row, count in zip(self.strata, counts, strict=True)
                for number, is_copy in enumerate(generator.random(count) < self.design.repeated)
                for digest in [heavy[row.stratum].input_digest if is_copy else None]
            ]
            requests = {row.stratum: row.requests for row in self.strata}
            self._queues[seed] = Queues(self.design.items, self.design.slices, reserve, requests, seed=seed)
        return self._queues[seed]

    @cached_property
    def _queues(self):
        return {}

    def runs(self, count, drop=0.0, group=None, *, staged=False, scores=None):
        """`scores` takes a generator and the items, and gives both systems' scores by dimension and item."""
        generator = np.random.default_rng([self.design.size, self.design.dimensions, round(drop * 1000)])
        scores = scores or (lambda generator, items: self.design.scores(generator, items, drop, group))
        for run in range(count):
            queues = self.queues(run)
            yield gate(self.design, queues, scores(generator, queues.items), staged=staged)


def gate(design, queues, scores, *, staged=False, proof_share=1.0, drop_shown=1.0):
    """Go through the rounds as a real gate does, with the scores in place of calls."""
    everywhere = np.ones(len(queues.items), dtype=bool)
    places = {item.item_id: place for place, item in enumerate(queues.items)}
    asked = {f"d{index}": queues.is_core & (not staged) for index in range(scores.shape[1])}
    for rounds in range(1, 1000):
        reached = np.flatnonzero(queues.is_core | np.any(list(asked.values()), axis=0))
        ahead = Ahead(everywhere, everywhere)
        pairs = {
            name: Pairs(*scores[:, index, reached], everywhere[reached], ~flags[reached], ahead, drop_shown=drop_shown)
            for index, (name, flags) in enumerate(asked.items())
        }
        items, outputs = [queues.items[place] for place in reached], [Output("text")] * len(reached)
        evidence = Evidence(items, design.slices, pairs, [], outputs, queues, proof_share=proof_share)
        if not (due := next_round(evidence, design.policy)):
            judged = np.array(list(asked.values()))
            return Run(decide(evidence, design.policy), int(judged.sum()), rounds, judged)
        for name, item_ids in due.items():
            asked[name][[places[item_id] for item_id in item_ids]] = True
    raise AssertionError("The rounds did not end.")


@dataclass(frozen=True)
class Rates:
    promote: float
    block: float
    proven: float
    pairs: float
    rounds: float

    @classmethod
    def of(cls, runs):
        runs = list(runs)
        verdicts = [run.decision.verdict for run in runs]
        proofs = [all(cell.proven for cell in run.decision.cells if cell.tolerance) for run in runs]
        return cls(
            verdicts.count("promote") / len(runs),
            verdicts.count("block") / len(runs),
            np.mean([verdict == "promote" and proof for verdict, proof in zip(verdicts, proofs, strict=True)]),
            np.mean([run.pairs for run in runs]),
            np.mean([run.rounds for run in runs]),
        )


def only_falls(design, share):
    """Return scores that are the same on both sides, except that this share of the items falls by one anchor."""

    def scores(generator, items):
        both = replace(design, correlation=1).scores(generator, items)
        can_fall = both[1, 0] > 0
        both[1, 0] -= can_fall * (generator.random(len(items)) < share / can_fall.mean()) / len(design.cuts)
        return both.round(9)

    return scores


def with_deltas_set(design):
    """The same tolerances as numbers, under which a drop that is within them does not block."""
    return replace(design, policy=Policy(delta=0.075, delta_group=0.2))


def bound_holds(design, runs, drop, group):
    """How often, with no reserve, the bound of the cell that dropped is no less than its true drop."""
    cells = [first_dimension(decision, group) for decision in design.decisions(runs, drop, group)]
    return np.mean([cell.bound >= drop for cell in cells])


PASS_FAIL = replace(REFERENCE, labels=passing(0.8))
AT_TOLERANCE = {
    "overall, spread thin": (REFERENCE, 0.075, None),
    "overall, as falls to the worst anchor": (WRECKED, 0.075, None),
    "overall, as falls among identical outputs": (replace(WRECKED, correlation=1), 0.075, None),
    "overall, pass/fail": (PASS_FAIL, 0.075, None),
    "overall, 40% repeats": (replace(PASS_FAIL, repeated=0.4), 0.075, None),
    "the 2% stratum, spread thin": (REFERENCE, 0.2, RAREST),
    "the 2% stratum, as falls to the worst anchor": (WRECKED, 0.2, RAREST),
    "the 2% stratum, pass/fail": (PASS_FAIL, 0.2, RAREST),
    "the 2% stratum, 40% repeats": (replace(PASS_FAIL, repeated=0.4), 0.2, RAREST),
    "the rarest slice of 6x10 strata": (Design(300, (6, 10), 2), 0.2, "b=9"),
}
