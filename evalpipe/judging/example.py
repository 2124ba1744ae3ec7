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
    """The label of each rater, gold included."""
    groups: tuple[str, ...] = ()
    is_open: bool = True
    """An item that is not open may be sealed. It counts in every figure, and is never shown on its own."""
    chance: float | None = None
    """Its chance of being drawn for a sample sheet, if that is how it came to be labelled."""
    system_id: str = ""

    @property
    def output_key(self) -> tuple[str, str]:
        return self.case.item.item_id, self.system_id

    @property
    def people(self) -> dict[str, str]:
        return {rater: label for rater, label in self.labels.items() if rater != GOLD}


def settled_label(labels: Mapping[str, str]) -> str | None:
    """Return the gold label, or else the one that more than half of the raters gave.

    >>> settled_label({"a": "held", "b": "slips"}), settled_label({"a": "held", "b": "slips", "gold": "slips"})
    (None, 'slips')
    """
    if GOLD in labels:
        return labels[GOLD]
    return next((label for label, votes in Counter(labels.values()).items() if 2 * votes > len(labels)), None)
