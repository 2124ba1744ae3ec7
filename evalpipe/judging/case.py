"""What a judge is asked, and what it answers."""

from dataclasses import dataclass
from typing import Any

from evalpipe.systems.output import Output
from evalpipe.tasksets.item import Item


@dataclass(frozen=True, slots=True)
class Case:
    """One output, to be labelled on one dimension."""

    item: Item
    output: Output
    dimension: str
    system_name: str
    repeat: int = 0
    """Another number asks again, to see whether the judge agrees with itself."""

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
    """Of the call that gave the label, which identical cases share."""
