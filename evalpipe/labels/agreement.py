"""Measures how far the raters agree on one dimension, and where they do not. The gold label counts as no rater's."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from evalpipe.labels.raters import GOLD
from evalpipe.stats.agreement import (
    Coefficient,
    Pairings,
    Ratings,
    cohen_kappas,
    gwet_ac1,
    krippendorff_alpha,
    outputs_by_level,
)
from evalpipe.stats.segments import Integers

OUTPUT = ["item_id", "system_id"]
_DOMINANT = 0.8


@dataclass(frozen=True, slots=True)
class Scale:
    labels: Sequence[str]
    positions: Sequence[float] | None
    """Where each label lies on the scale, lowest first. It is None if the labels have no order."""

    @classmethod
    def ranked(cls, labels: Sequence[str]) -> "Scale":
        return cls(labels, range(len(labels)))

    @classmethod
    def guessed(cls, labels: Sequence[str]) -> "Scale":
        """Guess the scale of labels that have no rubric: numbers are ordered, and text is not.

        >>> Scale.guessed(["10", "2"]), Scale.guessed(["tie", "first"]).positions
        (Scale(labels=['2', '10'], positions=[2.0, 10.0]), None)
        """
        numbers = pl.Series(labels, dtype=pl.String).str.replace(",", ".").cast(pl.Float64, strict=False)
        if not numbers.is_finite().fill_null(False).all():
            return cls(sorted(labels), None)
        ranked = sorted(zip(numbers, labels, strict=True))
        return cls([label for _, label in ranked], [number for number, _ in ranked])


@dataclass(frozen=True, slots=True)
class RaterPair:
    raters: tuple[str, str]
    items: int
    observed: float
    """The share of their common outputs to which both gave the same label."""
    cohen: float | None
    quadratic: float | None


@dataclass(frozen=True, slots=True)
class ConfusedLabels:
    """Two labels that raters chose between, and their share of all disagreements."""

    labels: tuple[str, str]
    count: int
    share: float


@dataclass(frozen=True, slots=True)
class Disagreement:
    id: str
    system: str
    labels: dict[str, str]
    """The label that each rater gave."""


@dataclass(frozen=True, slots=True)
class Agreement:
    items: int
    """The outputs that two raters or more have labelled."""
    raters: list[str]
    labels: list[str]
    ordered: bool
    kappa: float | None
    """The mean over pairs of raters, quadratic if the labels are ordered."""
    interval: tuple[float, float] | None
    alpha: float | None
    alpha_interval: tuple[float, float] | None
    observed: float | None
    ac1: float | None
    """Gwet's AC1, which is given only where one label dominates."""
    agreed: bool
    pairs: list[RaterPair]
    confusion: list[list[int]]
    """The counts over all pairs of raters. A row is the label of the rater who comes first in `raters`."""
    confused: list[ConfusedLabels]
    """The commonest comes first."""
    adjudicated: int
    disagreements: list[Disagreement]
    """Only the disagreements that have no gold label yet are listed."""


def twice_labelled(labels: pl.DataFrame) -> pl.DataFrame:
    """Keep the labels, gold ones included, of the outputs that two raters or more have labelled."""
    return labels.filter((pl.col("rater") != GOLD).sum().over(OUTPUT) > 1)


def labels_needed(labels: pl.DataFrame, items: int) -> int:
    """Count the fewest further labels with which so many items would have two raters' labels on one dimension.

    >>> given = pl.DataFrame({"item_id": ["a", "a", "b"], "system_id": "s", "rater": ["ana", "ben", "ana"]})
    >>> labels_needed(given, items=3)
    3
    """
    raters = labels.filter(pl.col("rater") != GOLD).group_by(OUTPUT).len().group_by("item_id").agg(pl.max("len"))
    return 2 * items - int(raters["len"].clip(upper_bound=2).top_k(items).sum())


def ratings_of(labels: pl.DataFrame, scale: Scale) -> Ratings:
    """Number the columns item_id, system_id, rater and label. Raters are numbered in their sorted order."""
    numbered = labels.select(
        output=pl.struct(OUTPUT).rank("dense") - 1,
        item=pl.col("item_id").rank("dense") - 1,
        rater=pl.col("rater").rank("dense") - 1,
        level=pl.col("label").cast(pl.Enum(scale.labels)).to_physical(),
    )
    output, item, rater, level = (column.cast(pl.Int64).to_numpy() for column in numbered)
    positions = None if scale.positions is None else np.array(scale.positions, dtype=np.float64)
    return Ratings(output, item, rater, level, len(scale.labels), positions)


def measure(labels: pl.DataFrame, scale: Scale, min_kappa: float) -> Agreement:
    """Measure one dimension's labels, which need the columns of `ratings_of`, and `id` and `system` for display."""
    shared = twice_labelled(labels)
    people = shared.filter(pl.col("rater") != GOLD)
    raters, ratings = people["rater"].unique().sort().to_list(), ratings_of(people, scale)
    pairings = Pairings.of(ratings)
    kappas, alpha = cohen_kappas(pairings, ratings.distances), krippendorff_alpha(ratings)
    by_level, confusion = outputs_by_level(ratings), pairings.confusion(ratings.levels)
    disputed = disagreements(shared)
    unsettled = disputed.filter(~pl.col("adjudicated"))
    return Agreement(
        items=round(by_level.sum()),
        raters=raters,
        labels=list(scale.labels),
        ordered=scale.positions is not None,
        kappa=value_of(kappas.mean),
        interval=interval_of(kappas.mean),
        alpha=value_of(alpha),
        alpha_interval=interval_of(alpha),
        observed=float(confusion.trace() / confusion.sum()) if raters else None,
        ac1=gwet_ac1(ratings) if raters and by_level.max() >= _DOMINANT * by_level.sum() else None,
        agreed=reaches(value_of(kappas.mean), min_kappa),
        pairs=_pairs(ratings, pairings, raters, kappas.by_pair),
        confusion=confusion.tolist(),
        confused=_confused(confusion, scale.labels),
        adjudicated=len(disputed) - len(unsettled),
        disagreements=[
            Disagreement(output_id, system, dict(zip(names, given, strict=True)))
            for output_id, system, names, given in unsettled["id", "system", "rater", "label"].rows()
        ],
    )


def disagreements(labels: pl.DataFrame) -> pl.DataFrame:
    """Return a row for each output that raters differ on, with the lists `rater` and `label`, and `adjudicated`."""
    by_person = pl.col("rater") != GOLD
    outputs = labels.group_by(OUTPUT, maintain_order=True).agg(
        pl.col("id", "system").first(), pl.col("rater", "label").filter(by_person), adjudicated=(~by_person).any()
    )
    return outputs.filter(pl.col("label").list.n_unique() > 1)


def reaches(kappa: float | None, bar: float) -> bool:
    """Return whether kappa is at least the bar, allowing for rounding. An undefined kappa reaches no bar."""
    return kappa is not None and kappa >= bar - 1e-9


def value_of(coefficient: Coefficient | None) -> float | None:
    return None if coefficient is None else coefficient.value


def interval_of(coefficient: Coefficient | None) -> tuple[float, float] | None:
    return None if coefficient is None else (coefficient.low, coefficient.high)


def _pairs(ratings: Ratings, pairings: Pairings, raters: list[str], kappas: list[float | None]) -> list[RaterPair]:
    ordered = ratings.positions is not None
    columns = (
        pairings.raters.tolist(),
        pairings.shared.tolist(),
        pairings.mean(pairings.first == pairings.second).tolist(),
        cohen_kappas(pairings, ratings.unequal).by_pair if ordered else kappas,
        kappas if ordered else [None] * len(kappas),
    )
    return [
        RaterPair((raters[a], raters[b]), items, observed, cohen, quadratic)
        for (a, b), items, observed, cohen, quadratic in zip(*columns, strict=True)
    ]


def _confused(confusion: Integers, labels: Sequence[str]) -> list[ConfusedLabels]:
    either_way = np.triu(confusion + confusion.T, 1)
    total = int(either_way.sum())
    counts = {(labels[a], labels[b]): int(either_way[a, b]) for a, b in np.argwhere(either_way)}
    return [ConfusedLabels(pair, count, count / total) for pair, count in Counter(counts).most_common()]
