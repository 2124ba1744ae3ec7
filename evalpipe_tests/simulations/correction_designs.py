"""Generated traffic, people and a biased judge, where the people's true score is known."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from evalpipe.stats.correction import corrected_score, likely_chances
from evalpipe.stats.intervals import score_interval
from evalpipe.stats.segments import Segments

TRAFFIC = np.array([0.35, 0.2, 0.15, 0.1, 0.08, 0.06, 0.04, 0.02])
QUALITY = np.array([0.2, 0.0, 0.1, -0.3, 0.0, -0.4, 0.1, -0.6])
LENIENCY = np.array([1.3, 1.0, 0.4, 1.0, 0.0, 1.6, 1.0, 2.0])


@dataclass(frozen=True)
class Design:
    items: int = 280
    labels: int = 50
    cuts: tuple[float, ...] = (-1.2, -0.5, 0.3)
    """Where one anchor gives way to the next, on a standard normal scale of quality."""
    likeness: float = 0.85
    """The correlation of the judge with people on that scale."""
    leniency: float = 0.5
    enrichment: float = 1
    """How many times likelier to be labelled an output is if the judge did not give it the top label."""
    even: bool = False
    """Whether strata get items in proportion to traffic, and not 20 or more each."""
    known_chances: bool = True
    blind_spot: float = 0
    """The share of outputs that people give the worst label for a reason that the judge cannot see."""

    def scores(self, rng, strata):
        quality = rng.normal(size=len(strata))
        seen = self.likeness * quality + np.sqrt(1 - self.likeness**2) * rng.normal(size=len(strata))
        seen += self.leniency * LENIENCY[strata]
        people, judge = (np.searchsorted(self.cuts, one + QUALITY[strata]) / len(self.cuts) for one in (quality, seen))
        return people * (rng.random(len(strata)) >= self.blind_spot), judge

    @cached_property
    def population(self):
        rng = np.random.default_rng(0)
        return self.scores(rng, rng.choice(len(TRAFFIC), 400_000, p=TRAFFIC))

    @property
    def truth(self):
        return self.population[0].mean()

    @property
    def correlation(self):
        return np.corrcoef(*self.population)[0, 1]

    def draws(self, count, seed=0):
        """The arrays that `corrected_score` takes, so many times."""
        rng = np.random.default_rng(seed)
        floor = 0 if self.even else min(20, self.items // 10)
        sizes = floor + np.round(TRAFFIC * (self.items - floor * len(TRAFFIC))).astype(int)
        strata = np.repeat(np.arange(len(TRAFFIC)), sizes)
        for _ in range(count):
            people, judge = self.scores(rng, strata)
            pull = np.where(judge < 1, self.enrichment, 1.0)
            chances = np.minimum(self.labels * pull / pull.sum(), 1)
            labelled = _drawn(rng, chances)
            if not self.known_chances:
                chances = likely_chances(labelled, [strata, np.unique(judge, return_inverse=True)[1]])
            yield (TRAFFIC / sizes)[strata], judge, labelled, people, chances

    def corrected(self, count):
        """A row for each draw: score, low, high and extra labels."""
        found = (corrected_score(*draw, len(self.cuts) + 1) for draw in self.draws(count))
        return np.array([[one.score, one.low, one.high, one.extra_labels] for one in found])

    def people_alone(self, count):
        rows = []
        for weights, _, labelled, people, chances in self.draws(count):
            own = (weights / chances)[labelled, None]
            found = score_interval(people[labelled, None], own / own.sum(), Segments.of([range(len(own))]))
            rows.append([found.mean.item(), found.low.item(), found.high.item()])
        return np.array(rows)

    def coverage(self, rows):
        return np.mean((rows[:, 1] <= self.truth) & (self.truth <= rows[:, 2]))

    def error(self, rows):
        return np.sqrt(np.mean((rows[:, 0] - self.truth) ** 2))


def width(rows):
    return np.mean(rows[:, 2] - rows[:, 1])


def _drawn(rng, chances):
    order = rng.permutation(len(chances))
    drawn = np.zeros(len(chances), dtype=bool)
    drawn[order] = np.diff(np.floor(rng.random() + np.r_[0, np.cumsum(chances[order])])) > 0
    return drawn


BIASED = {
    "four anchors": Design(),
    "four anchors, enriched": Design(enrichment=4),
    "pass or fail, enriched": Design(cuts=(-0.8,), enrichment=4),
    "rare failures, enriched": Design(cuts=(-1.6,), enrichment=4),
    "rare mistakes, enriched": Design(cuts=(-0.8,), likeness=0.99, leniency=0.2, enrichment=4),
    "exact but for a blind spot": Design(likeness=1, leniency=0, blind_spot=0.06, enrichment=4),
    "blind spot, few failures": Design(cuts=(-2.5, -2, -1.5), likeness=1, leniency=0, blind_spot=0.06, enrichment=4),
    "blind spot, 1,000 items": Design(items=1000, likeness=1, leniency=0, blind_spot=0.06, enrichment=4),
    "harsh judge": Design(leniency=-0.8, enrichment=4),
    "judge no better than chance": Design(likeness=0),
    "unknown choice, enriched": Design(enrichment=4, known_chances=False),
    "unknown choice, pass or fail": Design(cuts=(-0.8,), enrichment=4, known_chances=False),
    "20 labels": Design(labels=20, enrichment=4),
    "10 labels of 40 items": Design(items=40, labels=10, enrichment=4),
    "10 labels, pass or fail": Design(items=40, labels=10, cuts=(-0.8,), enrichment=4),
    "every item labelled": Design(labels=10_000, cuts=(-1.6,)),
}
CORRELATED = Design(items=500, even=True, likeness=0.885, leniency=0.3)
"""The judge's scores and people's correlate at 0.8."""
