"""Measures how far raters agree beyond chance. A coefficient that the labels do not define is None, never 0 or 1.

Intervals are at 95%. They come from each item's influence on the coefficient, so they take one pass over the labels,
and outputs of one item count as one draw.
"""

import math
from dataclasses import dataclass, field

import numpy as np

from evalpipe.stats.segments import Flags, Floats, Integers

MIN_SHARED = 10
"""The outputs that two raters must share before their kappa counts as much as another pair's."""
_Z = 1.959964
_NOTHING = 1e-12


@dataclass(frozen=True, slots=True)
class Ratings:
    """Holds an entry per label. Outputs, items, raters and levels count from 0, and a rater labels an output once."""

    output: Integers
    item: Integers
    rater: Integers
    level: Integers
    levels: int
    positions: Floats | None = None
    """Where each level lies on its scale, in rising order. It is None if the levels have no order."""

    @property
    def unequal(self) -> Floats:
        return 1 - np.eye(self.levels)

    @property
    def distances(self) -> Floats:
        """How far apart two levels are for the headline kappa: quadratic if they have an order."""
        return self.unequal if self.positions is None else np.subtract.outer(self.positions, self.positions) ** 2


@dataclass(frozen=True, slots=True)
class Coefficient:
    value: float
    low: float
    high: float


@dataclass(frozen=True, slots=True)
class Pairings:
    """Holds an entry for each output and each pair of raters who both labelled it."""

    raters: Integers
    """A row for each pair: the lower rater's number, then the higher's."""
    pair: Integers
    item: Integers
    first: Integers
    second: Integers
    label_share: float
    """The share of an output's pairings that one label is in."""

    @classmethod
    def of(cls, ratings: Ratings, only: int | None = None) -> "Pairings":
        """Pair up the ratings. With `only`, keep just the pairs that hold that rater."""
        order = np.lexsort((ratings.rater, ratings.output))
        output = ratings.output[order]
        after = np.searchsorted(output, output, side="right") - np.arange(len(order)) - 1
        left = np.repeat(np.arange(len(order)), after)
        right = left + 1 + np.arange(len(left)) - np.repeat(np.cumsum(after) - after, after)
        left, right = order[left], order[right]
        if only is not None:
            kept = (ratings.rater[left] == only) | (ratings.rater[right] == only)
            left, right = left[kept], right[kept]
        label_share = 1.0 if only is not None else _label_share(np.bincount(output))
        size = int(ratings.rater.max(initial=0)) + 1
        codes, pair = np.unique(ratings.rater[left] * size + ratings.rater[right], return_inverse=True)
        raters = np.column_stack(np.divmod(codes, size))
        return cls(raters, pair, ratings.item[left], ratings.level[left], ratings.level[right], label_share)

    @property
    def shared(self) -> Integers:
        return np.bincount(self.pair, minlength=len(self.raters))

    def mean(self, values: Floats | Flags) -> Floats:
        """Return each pair's mean of the values."""
        return np.bincount(self.pair, values, len(self.raters)) / self.shared

    def confusion(self, levels: int) -> Integers:
        """Return the confusion matrix over all pairs, with the lower-numbered rater's level by row."""
        return np.bincount(self.first * levels + self.second, minlength=levels**2).reshape(levels, levels)


@dataclass(frozen=True, slots=True)
class Kappas:
    by_pair: list[float | None]
    mean: Coefficient | None
    influence: Floats = field(default_factory=lambda: np.zeros(0), compare=False)
    """How far each item moves the mean."""
    step: float = 0.0
    """How far it would fall with one more disagreement like those that there are."""


@dataclass(frozen=True, slots=True)
class Gap:
    """The difference between two kappas. `step` is how far one more disagreement would lower the second."""

    value: float
    variance: float
    step: float

    @property
    def standard_error(self) -> float:
        """One unseen disagreement is added to the variance, so that few items without any are not certainty."""
        return math.sqrt(self.variance + self.step**2)

    @property
    def interval(self) -> tuple[float, float]:
        return self.value - _Z * self.standard_error, self.value + _Z * self.standard_error

    def errors_below(self, limit: float) -> float:
        """Return by how many standard errors the gap lies below the limit.

        As in a score test, the variance is the one that the gap would have at the limit, where there are more
        disagreements. The observed one is smallest just when a weak judge has been lucky.

        >>> round(Gap(value=0, variance=0, step=0.025).errors_below(0.1), 1)
        2.0
        """
        room = limit - self.value
        return room / math.sqrt(self.variance + room * self.step) if room > 0 else 0.0


def cohen_kappas(pairings: Pairings, distances: Floats) -> Kappas:
    """Return each pair's kappa (Cohen, 1960 and 1968), and the mean of those that are defined (Light, 1971).

    Two raters agree on 96 of 120 outputs, and each passes 70% of them:

    >>> a, b = np.repeat([1, 1, 0, 0], [72, 12, 12, 24]), np.repeat([1, 0, 1, 0], [72, 12, 12, 24])
    >>> outputs = np.tile(np.arange(120), 2)
    >>> ratings = Ratings(outputs, outputs, np.repeat([0, 1], 120), np.concatenate([a, b]), levels=2)
    >>> kappa = cohen_kappas(Pairings.of(ratings), ratings.distances).mean
    >>> round(kappa.value, 2), round(kappa.low, 2), round(kappa.high, 2)
    (0.52, 0.34, 0.67)
    """
    pair, shared = pairings.pair, pairings.shared
    firsts, seconds = (_shares(pairings, side, len(distances)) for side in (pairings.first, pairings.second))
    apart = distances[pairings.first, pairings.second]
    from_first, from_second = seconds @ distances, firsts @ distances
    observed, expected = pairings.mean(apart), (firsts * from_first).sum(axis=1)
    defined = expected > _NOTHING
    expected = np.where(defined, expected, 1)
    ratio = observed / expected
    by_pair = [1 - disagreement if known else None for disagreement, known in zip(ratio.tolist(), defined, strict=True)]
    counted = _counted(shared, defined)
    if not counted.any():
        return Kappas(by_pair, None)
    by_chance = from_first[pair, pairings.first] + from_second[pair, pairings.second] - expected[pair]
    influence = (ratio[pair] * by_chance - apart) * (counted / expected / shared / counted.sum())[pair]
    slip = (firsts * (seconds @ distances**2)).sum(axis=1)[counted].mean() / expected[counted].mean() ** 2
    value, used = 1 - ratio[counted].mean(), counted[pair]
    items, slip = pairings.item[used], slip * pairings.label_share
    mean = _with_interval(value, influence[used], items, slip)
    sizes = np.append(apart[used], distances[distances > 0].min())
    step = (sizes**2).sum() / sizes.sum() / expected[counted].mean() * pairings.label_share / len(np.unique(items))
    return Kappas(by_pair, mean, np.bincount(items, influence[used]).astype(np.float64), float(step))


def kappa_gap(first: Kappas, second: Kappas) -> Gap | None:
    """Return the first mean kappa less the second. Both must number the items alike, whose luck they then share."""
    if first.mean is None or second.mean is None:
        return None
    size = max(len(first.influence), len(second.influence))
    of_first, of_second = (np.pad(kappas.influence, (0, size - len(kappas.influence))) for kappas in (first, second))
    variance = ((of_first - of_second) ** 2).sum() * size / max(size - 1, 1)
    return Gap(first.mean.value - second.mean.value, float(variance), second.step)


def krippendorff_alpha(ratings: Ratings) -> Coefficient | None:
    """Return Krippendorff's alpha, ordinal if the levels have an order. It takes any number of raters."""
    counts, items = _counts(ratings)
    sizes, totals = counts.sum(axis=1), counts.sum(axis=0)
    total, ranks = totals.sum(), np.cumsum(totals) - totals / 2
    distances = ratings.unequal if ratings.positions is None else np.subtract.outer(ranks, ranks) ** 2
    if np.count_nonzero(totals) < 2:
        return None
    within = (counts @ distances * counts).sum(axis=1) / (sizes - 1)
    by_chance = counts @ distances @ totals / (total - 1)
    expected = by_chance.sum() / total
    ratio = within.sum() / by_chance.sum()
    influence = (ratio * (2 * by_chance - sizes * expected) - within) / by_chance.sum()
    slip = totals @ distances**2 @ totals / (total * expected) ** 2
    return _with_interval(1 - ratio, influence, items, slip * _label_share(sizes))


def gwet_ac1(ratings: Ratings) -> float | None:
    """Return Gwet's AC1 (2008), which unlike kappa does not collapse when nearly all outputs have one label."""
    counts, _ = _counts(ratings)
    if ratings.levels < 2 or not len(counts):
        return None
    sizes = counts.sum(axis=1)
    observed = ((counts * (counts - 1)).sum(axis=1) / (sizes * (sizes - 1))).mean()
    shares = (counts / sizes[:, None]).mean(axis=0)
    by_chance = (shares * (1 - shares)).sum() / (ratings.levels - 1)
    return float((observed - by_chance) / (1 - by_chance))


def outputs_by_level(ratings: Ratings) -> Floats:
    """Count the outputs with two labels or more at each level. One that raters differ on is split."""
    counts, _ = _counts(ratings)
    return np.asarray((counts / counts.sum(axis=1, keepdims=True)).sum(axis=0))


def _label_share(sizes: Integers | Floats) -> float:
    """Return the share of an output's pairings that one label is in, given each output's number of labels."""
    return float(2 / sizes[sizes > 1].mean()) if (sizes > 1).any() else 1.0


def _shares(pairings: Pairings, side: Integers, levels: int) -> Floats:
    counts = np.bincount(pairings.pair * levels + side, minlength=len(pairings.raters) * levels)
    return counts.reshape(-1, levels) / pairings.shared[:, None]


def _counted(shared: Integers, defined: Flags) -> Flags:
    """A kappa on three outputs would swing the mean, so small pairs count only where they are most of the evidence."""
    large = defined & (shared >= MIN_SHARED)
    return large if 2 * shared[large].sum() >= shared[defined].sum() else defined


def _counts(ratings: Ratings) -> tuple[Floats, Integers]:
    """Return how often each output with two labels or more got each level, and its item."""
    outputs = int(ratings.output.max(initial=0)) + 1
    counts = np.bincount(ratings.output * ratings.levels + ratings.level, minlength=outputs * ratings.levels)
    table = counts.reshape(outputs, ratings.levels).astype(np.float64)
    items = np.zeros(outputs, dtype=np.int64)
    items[ratings.output] = ratings.item
    paired = table.sum(axis=1) > 1
    return table[paired], items[paired]


def _with_interval(value: float, influence: Floats, items: Integers, slip: float) -> Coefficient:
    """Add Wilson's interval for (1 + value) / 2, at the number of draws that gives the observed variance.

    One unseen disagreement is added to that variance, so that perfect agreement on few items is not certainty.
    `slip` is what a typical one adds to its output's disagreement, over the disagreement that chance gives.
    """
    draws = len(np.unique(items))
    variance = (np.bincount(items, influence) ** 2).sum() * draws / max(draws - 1, 1)
    unseen = slip / (2 * draws)
    share = min(max((1 + value) / 2, 0), 1)
    size = (share * (1 - share) + unseen) / (variance / 4 + unseen**2)
    centre, margin = size * share + _Z**2 / 2, _Z * np.sqrt(size * share * (1 - share) + _Z**2 / 4)
    low, high = (2 * (centre + side) / (size + _Z**2) - 1 for side in (-margin, margin))
    return Coefficient(float(value), float(min(low, value)), float(min(max(high, value), 1)))
