"""The calls and the cost in a result: those that were made, or those that a dry run foresees."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Generic, Self, TypeVar

from evalpipe.calls.spending_limit import SpendingLimit
from evalpipe.calls.usage import CallUsage, Estimate, total_cost
from evalpipe.results import FLATTENED, OMITTED_IF_NONE

_Result = TypeVar("_Result")
_MOST_CAUSES = 3


@dataclass(frozen=True)
class CallCounts:
    system: int
    judge: int
    reused: int


@dataclass(frozen=True)
class Spending:
    calls: CallCounts
    cost_usd: float | None
    """None if the cost of some call is not known."""
    missing: dict[str, int]
    """The commonest causes of a call that gave nothing, with how often each was met."""
    spending_limit: SpendingLimit | None = field(default=None, metadata=OMITTED_IF_NONE)

    @classmethod
    def of(cls, usage: CallUsage) -> Self:
        cost_usd = None if usage.unknown_cost else usage.cost_usd
        missing = dict(usage.missing.most_common(_MOST_CAUSES))
        return cls(CallCounts(usage.system, usage.judge, usage.reused), cost_usd, missing, usage.limit)

    @classmethod
    def nothing(cls, reused: int) -> Self:
        """For a result that the store alone could give, from that many outputs and judgments."""
        return cls(CallCounts(0, 0, reused), 0.0, {})


@dataclass(frozen=True)
class Paid(Generic[_Result]):
    """A result with what it cost. In JSON they are one object."""

    result: _Result = field(metadata=FLATTENED)
    spending: Spending = field(metadata=FLATTENED)


@dataclass(frozen=True)
class ForeseenCalls:
    """All the calls that a gate would still make, with those of its rounds."""

    calls: dict[str, int]
    cost_usd: float | None
    pairs: int | None
    """The pairs that its verdict would rest on, stored ones included. None if it has no rounds to make."""

    @classmethod
    def of(cls, by_role: Mapping[str, Estimate], pairs: int | None = None) -> Self:
        estimate = CostEstimate.of(by_role)
        return cls(estimate.calls, estimate.cost_usd, pairs)


@dataclass(frozen=True, kw_only=True)
class CostEstimate:
    """The calls that are still to be made, by the role that makes them: `system` or `judge`."""

    dry_run: bool = True
    calls: dict[str, int]
    cost_usd: float | None
    cost_usd_by_role: dict[str, float | None]
    guessed: list[str]
    """The roles whose cost is a guess, as their model has not been called yet."""

    @staticmethod
    def of(by_role: Mapping[str, Estimate]) -> "CostEstimate":
        return CostEstimate(
            calls={role: estimate.calls for role, estimate in by_role.items()},
            cost_usd=total_cost(*(estimate.cost_usd for estimate in by_role.values())),
            cost_usd_by_role={role: estimate.cost_usd for role, estimate in by_role.items()},
            guessed=[role for role, estimate in by_role.items() if estimate.guessed],
        )


@dataclass(frozen=True, kw_only=True)
class GateEstimate(CostEstimate):
    """Its own `calls` are those that are sure to be made, unless a check blocks first."""

    likely: ForeseenCalls
    """The mean, for a candidate that is no worse."""
    largest: ForeseenCalls
    """The most that the gate can take, without the tries that confirm a fall."""
    staged: bool

    @classmethod
    def with_rounds(
        cls, sure: CostEstimate, likely: ForeseenCalls, largest: ForeseenCalls, *, staged: bool
    ) -> "GateEstimate":
        return cls(**vars(sure), likely=likely, largest=largest, staged=staged)
