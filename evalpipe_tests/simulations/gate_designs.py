"""Generated task sets and systems whose true scores are known, and how often the real gate gets them right.

An item has a latent quality that both runs share, and each run adds its own luck. Cutting the sum into bands gives
the label. A regression shifts the candidate's latent quality down, by as much as lowers its true mean by the drop.
"""

import itertools
from collections import Counter
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from scipy.optimize import brentq
from scipy.special import ndtr, ndtri

from evalpipe.config.rules import Policy
from evalpipe.gate.evidence import Evidence, Pairs
from evalpipe.gate.rule import decide
from evalpipe.gate.scoring import score_cells
from evalpipe.stats.scores import Scores
from evalpipe.tasksets.item import Item
from evalpipe.tasksets.output import Output

FOUR_ANCHORS = (0.04, 0.11, 0.35, 0.50)
REFERENCE_WEIGHTS = (0.35, 0.20, 0.15, 0.10, 0.08, 0.06, 0.04, 0.02)
RAREST = "a=7"


def passing(rate):
    return (1 - rate, rate)


@dataclass(frozen=True)
class Design:
    size: int
    attributes: tuple[int, ...]
    """How many values each attribute has. Every stratum gets as many items, whatever its weight."""
    dimensions: int
    labels: tuple[float, ...] = FOUR_ANCHORS
    """The share of each anchor, worst first."""
    weights: tuple[float, ...] = ()
    """By stratum. By default each attribute's values follow Zipf's law."""
    repeated: float = 0
    """The share of each stratum's traffic that its first item stands for."""
    correlation: float = 0.58
    """Of two runs' latent qualities. Their four-anchor scores then correlate at about 0.5."""
    wrecks: bool = False
    """Whether a regression instead sends items picked at random to the worst anchor."""
    policy: Policy = field(default_factory=Policy)

    @cached_property
    def strata(self):
        """Each stratum's slices and weight."""
        strata = {}
        for values in itertools.product(*map(range, self.attributes)):
            slices = [f"{name}={value}" for name, value in zip("ab", values, strict=False)]
            strata[",".join(slices) or "all"] = slices, 1 / np.prod(np.add(values, 1.0))
        weights = np.array(self.weights or [weight for _, weight in strata.values()])
        return {name: (strata[name][0], weight) for name, weight in zip(strata, weights / weights.sum(), strict=True)}

    @cached_property
    def slices(self):
        return {name: slices for name, (slices, _) in self.strata.items()}

    @cached_property
    def items(self):
        items = []
        for (name, (_, weight)), numbers in zip(
            self.strata.items(), np.array_split(range(self.size), len(self.strata)), strict=True
        ):
            shares = np.full(len(numbers), 1 / len(numbers))
            if self.repeated:
                shares[0], shares[1:] = self.repeated, (1 - self.repeated) / (len(numbers) - 1)
            items += [
                Item(f"{number:05}", "", stratum=name, weight=weight * share, input_digest=int(number))
                for number, share in zip(numbers, shares, strict=True)
            ]
        return items

    @cached_property
    def cuts(self):
        return ndtri(np.cumsum(self.labels)[:-1])

    def true_score(self, shift=0.0, repeated=0.0):
        """`repeated` is the share of traffic whose input is of middling quality, and so varies by luck alone."""
        middling = ndtr((-self.cuts - shift) / np.sqrt(1 - self.correlation)).mean() if repeated else 0
        return (1 - repeated) * ndtr(-self.cuts - shift).mean() + repeated * middling

    def inside(self, group, items=None):
        return np.array([group in (None, item.stratum, *self.slices[item.stratum]) for item in items or self.items])

    def scores(self, generator, items, drop=0.0, group=None):
        """Both systems' scores by dimension and item. The first dimension truly falls by `drop` in `group`.

        Where there is a reserve, the much-repeated input is of middling quality, and each output has its own luck.
        """
        shared, first, second = generator.normal(size=(3, self.dimensions, len(items)))
        repeated = self.repeated if len(items) > self.size else 0
        if repeated:
            inputs = Counter(item.input_digest for item in items if item.input_digest is not None)
            shared[:, [inputs[item.input_digest] > 1 for item in items]] = 0
        luck = np.sqrt(1 - self.correlation) * np.array([first, second])
        baseline, candidate = np.sqrt(self.correlation) * shared + luck
        if drop and self.wrecks:
            wrecked = generator.random(len(items)) < drop / self.true_score(0, repeated)
            candidate[0, self.inside(group, items) & wrecked] = -np.inf
        elif drop:
            fallen = max(self.true_score(0, repeated) - drop, 1e-9)
            shift = brentq(lambda shift: self.true_score(shift, repeated) - fallen, 0, 20)
            candidate[0] -= shift * self.inside(group, items)
        return np.ma.MaskedArray(np.searchsorted(self.cuts, [baseline, candidate]) / len(self.cuts))

    def evidence(self, generator, drop=0.0, group=None):
        """One comparison on the design's items alone, with no reserve."""
        scores = self.scores(generator, self.items, drop, group)
        everywhere = np.ones(self.size, dtype=bool)
        pairs = {f"d{index}": Pairs(*scores[:, index], everywhere) for index in range(self.dimensions)}
        return Evidence(self.items, self.slices, pairs, [], [Output("text")] * self.size)

    def decisions(self, runs, drop=0.0, group=None):
        generator = np.random.default_rng([self.size, self.dimensions, round(drop * 1000)])
        return [decide(self.evidence(generator, drop, group), self.policy) for _ in range(runs)]


REFERENCE = Design(304, (8,), 4, weights=REFERENCE_WEIGHTS)

UNCHANGED = {
    "reference": REFERENCE,
    "150 items, 1 stratum, 1 pass/fail at 0.8": Design(150, (), 1, passing(0.8)),
    "300 items, 1 stratum, 5 ordinal": Design(300, (), 5),
    "150 items, 3x4 strata, 3 ordinal": Design(150, (3, 4), 3),
    "200 items, 2x5 strata, 3 pass/fail at 0.9": Design(200, (2, 5), 3, passing(0.9)),
    "300 items, 3x5 strata, 5 pass/fail at 0.5": Design(300, (3, 5), 5, passing(0.5)),
    "300 items, 5x6 strata, 5 ordinal": Design(300, (5, 6), 5),
    "300 items, 6x10 strata, 5 ordinal": Design(300, (6, 10), 5),
    "150 items, 6x10 strata, 5 pass/fail at 0.8": Design(150, (6, 10), 5, passing(0.8)),
    "240 items, 8 strata, 3 ordinal, 40% repeats": Design(240, (8,), 3, repeated=0.4),
    "240 items, 3x4 strata, 3 pass/fail at 0.9, 40% repeats": Design(240, (3, 4), 3, passing(0.9), repeated=0.4),
}

# Thirty strata of ten noisy items. With no reserve, never promoting a collapse costs over 15% of unchanged systems.
HARDEST = {
    "300 items, 5x6 strata, 5 pass/fail at 0.5": Design(300, (5, 6), 5, passing(0.5)),
    "300 items, 5x6 strata, 5 pass/fail at 0.8, 40% repeats": Design(300, (5, 6), 5, passing(0.8), repeated=0.4),
}

DETECTION = {
    "reference, overall": (REFERENCE, None),
    "reference, 2% stratum": (REFERENCE, RAREST),
    "pass/fail, overall": (Design(150, (), 1, passing(0.9)), None),
    "pass/fail, slice": (Design(240, (3, 4), 2, passing(0.9)), "b=2"),
    "pass/fail, slice, random failures": (Design(240, (3, 4), 2, passing(0.9), wrecks=True), "b=2"),
    "identical outputs, overall": (Design(150, (), 1, passing(0.9), correlation=1), None),
    "identical outputs, stratum": (Design(160, (4,), 2, correlation=1), "a=3"),
    "40% repeats, stratum": (Design(160, (4,), 2, passing(0.9), repeated=0.4), "a=3"),
    "delta 0.05, overall": (Design(200, (), 1, policy=Policy(delta=0.05)), None),
}

WRECKED = replace(REFERENCE, wrecks=True)

COVERAGE = {
    "ordinal": Design(240, (3, 4), 5),
    "pass rate 0.5": Design(240, (3, 4), 5, passing(0.5)),
    "pass rate 0.9": Design(240, (3, 4), 5, passing(0.9)),
    "pass rate 0.98": Design(240, (3, 4), 5, passing(0.98)),
    "pass rate 0.9, 40% repeats": Design(240, (3, 4), 5, passing(0.9), repeated=0.4),
    "pass rate 0.98, 40% repeats": Design(240, (3, 4), 5, passing(0.98), repeated=0.4),
}


def verdict_rates(design, runs, drop=0.0, group=None):
    counts = Counter(decision.verdict for decision in design.decisions(runs, drop, group))
    return {verdict: counts[verdict] / runs for verdict in ("block", "inconclusive", "promote")}


def first_dimension(decision, group):
    return next(cell for cell in decision.cells if cell.group == group)


def detection(design, group, runs):
    """The median drop stated for an unchanged system, and how often that cell then catches a drop of that size."""
    stated = np.median([first_dimension(decision, group).detectable for decision in design.decisions(runs // 8)])
    caught = [
        first_dimension(decision, group).status == "regression" for decision in design.decisions(runs, stated, group)
    ]
    return stated, np.mean(caught)


def coverage(design, runs, drop):
    """How often intervals hold the truth: for scores, changes of none and changes of `drop`, each by scope."""
    generator, covered = np.random.default_rng(design.size), {}
    for _ in range(runs):
        evidence = design.evidence(generator, drop)
        scores = {name: Scores(pairs.baseline, pairs.applicable) for name, pairs in evidence.pairs.items()}
        truths = [("score", cell, design.true_score()) for cell in score_cells(design.items, design.slices, scores)]
        for cell in decide(evidence, design.policy).cells:
            truths.append(("drop", cell, -drop) if cell.dimension == "d0" else ("no change", cell, 0))
        for kind, cell, truth in truths:
            covered.setdefault((kind, cell.scope), []).append(cell.interval[0] <= truth <= cell.interval[1])
    return covered
