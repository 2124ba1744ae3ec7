"""What a result says of a classifier's predictions. It holds aggregates only, as a release covers sealed items."""

from dataclasses import dataclass
from typing import Literal

from evalpipe.stats.figure import Figure


@dataclass(frozen=True)
class Threshold:
    value: float | None
    """None for a system that gives classes, and where flagging nothing costs least."""
    how: Literal["classes", "fixed", "chosen"]


@dataclass(frozen=True)
class PredictionTerms:
    """The costs and the outcomes that predictions were held to."""

    costs: dict[str, float]
    wait_days: float
    known_until: str | None
    outcomes: dict[str, int]
    """How many items are positive, negative, pending and unknown."""


@dataclass(frozen=True)
class OverallFigures:
    """One system's figures over all items."""

    cost: Figure | None
    precision: Figure | None
    recall: Figure | None
    threshold: Threshold


@dataclass(frozen=True, slots=True)
class Confirmation:
    """The cost of the threshold that was chosen on the open items, there and on the sealed ones."""

    open: Figure
    sealed: Figure
    confirmed: bool


@dataclass(frozen=True)
class ComparedPredictions(PredictionTerms):
    confirmation: Confirmation | None
    baseline: OverallFigures
    candidate: OverallFigures
