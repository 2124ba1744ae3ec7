"""What a judge is asked, and what it answers."""

from dataclasses import dataclass
from typing import Any

from evalpipe.calls.missing import Missing
from evalpipe.config.rules import Dimension
from evalpipe.tasksets.item import Item
from evalpipe.tasksets.output import Output

# A request that is not open is asked about under a repeat of its own. Otherwise a release's judgment of it would be
# reused, and the count of calls would tell that it is sealed.
OUTSIDE_REPEAT = 2


@dataclass(frozen=True, slots=True)
class Phrasing:
    """A dimension as a model judge is to read it."""

    question: str
    anchors: tuple[tuple[str, str], ...]
    """Each label with its description, in the order in which the judge is shown them."""
    best_first: bool = False

    @classmethod
    def of(cls, dimension: Dimension, *, best_first: bool = False) -> "Phrasing":
        return cls(dimension.question, tuple(dimension.anchors.items())[:: -1 if best_first else 1], best_first)


@dataclass(frozen=True, slots=True)
class Case:
    """One output, to be labelled on one dimension."""

    item: Item
    output: Output
    dimension: str
    system_name: str
    repeat: int = 0
    """A case with another number is asked again, to see whether the judge agrees with itself."""
    phrasing: Phrasing | None = None
    """Other words than the rubric's, to see whether they sway the judge."""
    system_prompt: str | None = None
    """Only a check is shown it."""

    @property
    def about(self) -> tuple[str, str]:
        """The dimension's name and the item's id."""
        return self.dimension, self.item.item_id

    @property
    def may_be_sealed(self) -> bool:
        return self.item.subset == "sealed" or self.repeat >= OUTSIDE_REPEAT

    @property
    def context(self) -> Any:
        """A system is judged on its own documents, if it returned any."""
        return self.item.context if self.output.context is None else self.output.context


@dataclass(frozen=True, slots=True)
class Labelled:
    label: str
    score: float
    reason: str | None = None
    cost_usd: float | None = None
    """The cost of the call that gave the label. Identical cases share one call."""
    model: str | None = None
    """The model that the reply named."""


@dataclass(frozen=True, slots=True)
class Abstained(Missing):
    """A check found nothing to decide. That is no score either, but it is final: the dimension does not apply there."""
