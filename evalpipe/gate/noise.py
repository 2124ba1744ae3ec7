"""Estimates how much an unchanged system's scores differ from the baseline's, from the best evidence so far."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from evalpipe.gate.evidence import Pairs
from evalpipe.gate.fixed_size import step_of
from evalpipe.gate.groups import Groups
from evalpipe.stats.detection import noise_in, scale_step, steadied
from evalpipe.stats.intervals import unweighted_variance
from evalpipe.stats.scores import Scores
from evalpipe.stats.segments import Floats
from evalpipe.tasksets.item import Item
from evalpipe.wording import counted

# At a correlation of one half, the change between two runs varies as much as one run's scores do.
_CORRELATED = "that two runs on the same items correlate at 0.5."


@dataclass(frozen=True, slots=True)
class Noise:
    """The noise of one dimension."""

    variances: dict[str | None, float]
    """The variance of a pair's change in each stratum and slice, and under None overall."""
    step: float
    """The distance between anchors."""
    assumption: str
    """A sentence on where it was taken from."""

    @classmethod
    def of_pairs(cls, groups: Groups, pairs: Pairs) -> Self:
        weights = groups.coverage(groups.table([pairs.judged]), groups.table([pairs.applicable])).weights
        changes, step = groups.table([pairs.changes])[groups.cells.items], step_of(pairs)
        variances = steadied(noise_in(changes, weights, groups.cells), changes, weights, groups.cells, np.array([step]))
        measured = f"Measured on {counted(int(pairs.judged.sum()), 'pair')} already judged."
        return cls(_by_group(groups, variances), step, measured)

    @classmethod
    def of_scores(cls, groups: Groups, scores: Scores) -> Self:
        weights = groups.coverage(groups.table([scores.judged]), groups.table([scores.applicable])).weights
        values, step = (
            groups.table([scores.values.filled(0)])[groups.cells.items],
            scale_step(scores.values.compressed()),
        )
        spread = unweighted_variance(values, weights, groups.cells)
        variances = steadied(spread, np.zeros_like(values), weights, groups.cells, np.array([step]))
        source = f"Taken from one system's {counted(int(scores.judged.sum()), 'score')}, assuming {_CORRELATED}"
        return cls(_by_group(groups, variances), step, source)

    @classmethod
    def of_scale(cls, anchors: int) -> Self:
        source = f"Assuming, with caution, labels spread evenly over {anchors} anchors, and {_CORRELATED}"
        return cls({None: float(np.linspace(0, 1, anchors).var())}, 1 / (anchors - 1), source)

    def variance_in(self, group: str | None) -> float:
        return self.variances.get(group, self.variances[None])

    def of_means(self, repeats: float) -> Self:
        """Return the noise that is left in the mean of so many repeats."""
        variances = {group: variance / repeats for group, variance in self.variances.items()}
        return replace(self, variances=variances, step=min(self.step / repeats, 1))

    def draw(self, items: Sequence[Item], generator: np.random.Generator) -> Floats:
        """Generate a change for each item. It rises as often as it falls, by one anchor unless the noise needs more."""
        variances = np.array([self.variance_in(item.stratum) for item in items])
        jumps, moves = np.clip(np.sqrt(2 * variances), self.step, 1), generator.uniform(-1, 1, len(items))
        return np.where(np.abs(moves) < variances / jumps**2, np.sign(moves) * jumps, 0)


def _by_group(groups: Groups, variances: Floats) -> dict[str | None, float]:
    rows = zip(groups.groups, variances[:, 0].tolist(), strict=True)
    return {group.name: variance for group, variance in rows if group.weight is not None}
