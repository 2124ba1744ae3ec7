"""Whether people agree on one dimension, and where they do not. The adjudicated label is no rater's."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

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
    """Where each label lies, lowest first. None if they have no order."""

    @classmethod
    def ranked(cls, labels: Sequence[str]) -> "Scale":
        return cls(labels, range(len(labels)))

    @classmethod
    def guessed(cls, labels: Sequence[str]) -> "Scale":
        """With no rubric, numbers are ordered and text is not.

        >>> Scale.guessed(["10", "2"]), Scale.guessed(["tie", "first"]).positions
        (Scale(labels=['2', '10'], positions=[2.0, 10.0]), None)
        """
        numbers = pl.Series(labels, dtype=pl.String).str.replace(",", ".").cast(pl.Float64, strict=False)
        if not numbers.is_finite().fill_null(False).all():
            return cls(sorted(labels), None)
        ranked = sorted(zip(numbers, labels, strict=True))
        return cls([label for _, label in ranked], [number for number, _ in ranked])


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
    """Given only where one label dominates."""
    agreed: bool
    pairs: list[dict[str, Any]]
    confusion: list[list[int]]
    """Over all pairs of raters, with the label of the one who comes first in `raters` by row."""
    confused: list[dict[str, Any]]
    """The pairs of labels that raters chose between, the commonest first."""
    adjudicated: int
    disagreements: list[dict[str, Any]]
    """Those that have no gold label yet."""


def twice_labelled(labels: pl.DataFrame) -> pl.DataFrame:
    """The labels, gold ones too, of the outputs that two raters or more have labelled."""
    return labels.filter((pl.col("rater") != GOLD).sum().over(OUTPUT) > 1)


def ratings_of(labels: pl.DataFrame, scale: Scale) -> Ratings:
    """From item_id, system_id, rater and label. Raters are numbered in their sorted order."""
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
    """From one dimension's labels: item_id, system_id, rater, label, and id and system as people know the output."""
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
            {"id": name, "system": system, "labels": dict(zip(who, what, strict=True))}
            for name, system, who, what in unsettled["id", "system", "rater", "label"].rows()
        ],
    )


def disagreements(labels: pl.DataFrame) -> pl.DataFrame:
    """One row per output that raters differ on, with lists of them and their labels, and `adjudicated`."""
    by_person = pl.col("rater") != GOLD
    outputs = labels.group_by(OUTPUT, maintain_order=True).agg(
        pl.col("id", "system").first(), pl.col("rater", "label").filter(by_person), adjudicated=(~by_person).any()
    )
    return outputs.filter(pl.col("label").list.n_unique() > 1)


def reaches(kappa: float | None, bar: float) -> bool:
    """An undefined kappa reaches nothing. One that equals the bar does, whatever rounding did to it."""
    return kappa is not None and kappa >= bar - 1e-9


def value_of(coefficient: Coefficient | None) -> float | None:
    return None if coefficient is None else coefficient.value


def interval_of(coefficient: Coefficient | None) -> tuple[float, float] | None:
    return None if coefficient is None else (coefficient.low, coefficient.high)


def _pairs(ratings: Ratings, pairings: Pairings, raters: list[str], kappas: list[float | None]) -> list[dict[str, Any]]:
    ordered = ratings.positions is not None
    columns = (
        pairings.raters.tolist(),
        pairings.shared.tolist(),
        pairings.mean(pairings.first == pairings.second).tolist(),
        cohen_kappas(pairings, ratings.unequal).by_pair if ordered else kappas,
        kappas if ordered else [None] * len(kappas),
    )
    return [
        {"raters": [raters[a], raters[b]], "items": items, "observed": observed, "cohen": cohen, "quadratic": quadratic}
        for (a, b), items, observed, cohen, quadratic in zip(*columns, strict=True)
    ]


def _confused(confusion: Integers, labels: Sequence[str]) -> list[dict[str, Any]]:
    either_way = np.triu(confusion + confusion.T, 1)
    total = int(either_way.sum())
    found = sorted(((int(either_way[a, b]), a, b) for a, b in np.argwhere(either_way)), key=lambda one: -one[0])
    return [{"labels": [labels[a], labels[b]], "count": count, "share": count / total} for count, a, b in found]
