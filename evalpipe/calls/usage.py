"""What calls have cost, and what they would."""

from collections import Counter
from dataclasses import dataclass, field

from evalpipe.calls.concurrency import Concurrency
from evalpipe.calls.missing import Missing
from evalpipe.calls.spending_limit import SpendingLimit


@dataclass(slots=True)
class CallUsage:
    """The calls behind one command's result."""

    system: int = 0
    judge: int = 0
    reused: int = 0
    """Answers taken from the journal, or from an identical call."""
    cost_usd: float = 0.0
    """The known costs, with those of journalled calls: the total after a killed run counts everything."""
    unknown_cost: int = 0
    """How many calls are left out of `cost_usd`."""
    missing: Counter[str] = field(default_factory=Counter)
    """Why answers about open items are missing, and how many for each cause."""
    limit: SpendingLimit | None = None
    batch: bool = False
    """Whether a model is called through its provider's batch API."""
    given_up: dict[str, Missing] = field(default_factory=dict)
    """The calls that batches left unanswered, by key. The same command does not ask for them again."""
    concurrency: dict[str, Concurrency] = field(default_factory=dict, compare=False)
    """What each callee has been found to take at once, so that the next round need not find it again."""

    @classmethod
    def within(cls, max_cost: float | None) -> "CallUsage":
        return cls(limit=None if max_cost is None else SpendingLimit(max_cost))

    def charge(self, cost_usd: float | None) -> None:
        if cost_usd is None:
            self.unknown_cost += 1
        else:
            self.cost_usd += cost_usd


@dataclass(frozen=True, slots=True)
class Estimate:
    """The calls still to be made. The cost is None if any of theirs is unknown."""

    calls: int = 0
    cost_usd: float | None = 0.0
    each_usd: tuple[float, ...] = field(default=(), compare=False)
    """The cost of each call, if they go to one model whose price is known."""
    guessed: int = field(default=0, compare=False)
    """How many of the calls go to a model whose tokens have not been seen."""

    def __add__(self, other: "Estimate") -> "Estimate":
        cost_usd = total_cost(self.cost_usd, other.cost_usd)
        return Estimate(self.calls + other.calls, cost_usd, guessed=self.guessed + other.guessed)


def total_cost(*costs: float | None) -> float | None:
    """Add up costs. The sum is unknown if any part is.

    >>> total_cost(0.5, 0.25), total_cost(0.5, None)
    (0.75, None)
    """
    known = [cost for cost in costs if cost is not None]
    return sum(known, 0.0) if len(known) == len(costs) else None
