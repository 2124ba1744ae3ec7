"""An output that people have labelled, against which a judge is held."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

from evalpipe.judging.case import Case
from evalpipe.labels.raters import GOLD


@dataclass(frozen=True, slots=True)
class Example:
    case: Case
    labels: Mapping[str, str]
    """By rater, gold among them."""
    groups: tuple[str, ...] = ()
    is_open: bool = True
    """If not, it may be sealed: it counts in every figure, and is never shown on its own."""

    @property
    def people(self) -> dict[str, str]:
        return {rater: label for rater, label in self.labels.items() if rater != GOLD}


def settled_label(labels: Mapping[str, str]) -> str | None:
    """The adjudicated label, or else the one that most of the raters gave.

    >>> settled_label({"a": "held", "b": "slips"}), settled_label({"a": "held", "b": "slips", "gold": "slips"})
    (None, 'slips')
    """
    if GOLD in labels:
        return labels[GOLD]
    return next((label for label, votes in Counter(labels.values()).items() if 2 * votes > len(labels)), None)
