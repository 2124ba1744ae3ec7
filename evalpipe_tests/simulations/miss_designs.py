"""Gates by judges that miss failures, each measured on a sheet of its own. Run it to print the figures.

The sheet is drawn as a real one is, by the judge's scores. Two raters label it, and each slips on 5% of the outputs.
"""

import sys
from dataclasses import dataclass, replace

import numpy as np

from evalpipe.config.rules import Dimension
from evalpipe.judging.case import Case, Labelled
from evalpipe.judging.error_rates import error_rates
from evalpipe.judging.example import Example
from evalpipe.labelling.sheet_choice import Offer, choose_sample
from evalpipe.tasksets.item import Item
from evalpipe.tasksets.output import Output
from evalpipe_tests.simulations.gate_designs import RAREST, REFERENCE, first_dimension, passing
from evalpipe_tests.simulations.proof_designs import Logs, Rates, gate, with_deltas_set

ORDINAL = replace(REFERENCE, dimensions=1)
PASS_FAIL = replace(ORDINAL, labels=passing(0.8))
_SLIPS = 0.05
_ANY_CASE = Case(Item("any", "Ask"), Output("Answer"), "d0", "v1")


@dataclass(frozen=True)
class Judge:
    misses: float
    labels: int = 50
    fails: float = 0.02
    """The share of good outputs that it puts one anchor lower."""

    def scores(self, design, truth, generator):
        luck, is_good = generator.random(truth.shape), truth == 1
        marked_down = np.where(is_good & (luck < self.fails), 1 - 1 / len(design.cuts), truth)
        return np.where(~is_good & (luck < self.misses), 1.0, marked_down)

    def measured(self, design, generator):
        """Return its error rates on a new sheet, or None if the raters settled on one label alone."""
        top = len(design.cuts)
        dimension = Dimension(question="How good?", anchors={f"{n}": f"{n} of them." for n in range(top + 1)})
        truth = generator.choice(top + 1, design.size, p=design.labels)
        judged = self.scores(design, truth / top, generator)
        offers = [Offer(f"{place}", "", score < 1) for place, score in enumerate(judged)]
        drawn, chances = choose_sample(offers, self.labels, generator)

        def rated(level):
            step = generator.choice([step for step in (-1, 1) if 0 <= level + step <= top])
            return str(level + step * (generator.random() < _SLIPS))

        places = np.flatnonzero(drawn)
        examples = [Example(_ANY_CASE, {name: rated(truth[at]) for name in "ab"}, chance=chances[at]) for at in places]
        labelled = {index: Labelled(str(round(judged[at] * top)), judged[at]) for index, at in enumerate(places)}
        return error_rates(examples, labelled, dimension)

    def gates(self, logs, count, drop=0.0, group=None, *, allowed_for=True):
        generator, design = np.random.default_rng([self.labels, round(drop * 1000)]), logs.design
        for run in range(count):
            queues, errors = logs.queues(run), self.measured(design, generator)
            scores = self.scores(design, design.scores(generator, queues.items, drop, group).data, generator)
            shown = (errors.least_drop_shown if errors else 0.0) if allowed_for else 1.0
            yield gate(design, queues, np.ma.MaskedArray(scores), drop_shown=shown)


def bound_holds(judge, logs, runs, drop, group=None, *, allowed_for=True):
    """How often the bound of the cell that dropped is above its true drop."""
    gates = judge.gates(logs, runs, drop, group, allowed_for=allowed_for)
    return np.mean([first_dimension(run.decision, group).bound > drop for run in gates])


def rate_figures(judge, design, runs):
    """The mean estimate of the miss rate, and how often the interval of each rate holds the truth."""
    generator = np.random.default_rng(0)
    found = [errors for _ in range(runs) if (errors := judge.measured(design, generator))]
    return (
        np.mean([errors.missed.rate for errors in found]),
        np.mean([errors.missed.interval[0] <= judge.misses <= errors.missed.interval[1] for errors in found]),
        np.mean([errors.failed.interval[0] <= judge.fails <= errors.failed.interval[1] for errors in found]),
        np.median([errors.least_drop_shown for errors in found]),
    )


def main(runs):
    for judge in (Judge(0.3, 50), Judge(0.3, 100), Judge(0.02, 50), Judge(0.02, 100)):
        print(judge, np.round(rate_figures(judge, PASS_FAIL, 1000), 3), flush=True)
    for name, design in {"pass/fail": PASS_FAIL, "four anchors": ORDINAL}.items():
        logs = Logs(with_deltas_set(design))
        for drop, group in [(0.075, None), (0.2, RAREST)]:
            before = bound_holds(Judge(0.3), logs, runs // 2, drop, group, allowed_for=False)
            after = [bound_holds(Judge(0.3, labels), logs, runs, drop, group) for labels in (50, 100)]
            print(f"{name}, {drop} in {group}: the bound holds {before:.1%}, and allowed for {after}", flush=True)
    for requests in (Logs(PASS_FAIL).requests, 2000):
        logs = Logs(PASS_FAIL, requests)
        print(
            requests, "with no allowance", Rates.of(Judge(0.02).gates(logs, runs // 2, allowed_for=False)), flush=True
        )
        for judge in (Judge(0.02, 50), Judge(0.02, 100), Judge(0.3, 50), Judge(0.3, 100)):
            print(requests, judge, Rates.of(judge.gates(logs, runs // 2)), flush=True)
    for judge in (Judge(0.02, 50), Judge(0.02, 100), Judge(0.3, 100)):
        print("deltas set", judge, Rates.of(judge.gates(Logs(with_deltas_set(PASS_FAIL)), runs // 2)), flush=True)
    for drop, group in [(0.08, None), (0.22, RAREST)]:
        print(f"{drop} lower in {group}", Rates.of(Judge(0.3).gates(Logs(PASS_FAIL), runs // 2, drop, group)))


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 200)
