"""A shadow verdict: the gate's result, with what only live traffic shows."""

from dataclasses import dataclass, field

from evalpipe.gate.result import GateResult
from evalpipe.results import FLATTENED


@dataclass(frozen=True, slots=True)
class FailureRate:
    """Weighted by traffic, over the items for which both sides tell. With no such item it is unknown."""

    kind: str
    dimension: str
    """The name of its cells, which give the rate of success."""
    items: int
    baseline: float | None
    candidate: float | None


@dataclass(frozen=True, slots=True)
class Latency:
    """Weighted by traffic, over the answers whose latency is known."""

    size: str
    most_chars: int
    """Of the input and the context together."""
    items: int
    baseline_p50_ms: float | None
    baseline_p95_ms: float | None
    candidate_p50_ms: float | None
    candidate_p95_ms: float | None


@dataclass(frozen=True)
class Progress:
    """Where shadow evaluation stands now. It is not stored, as the traffic moves on."""

    requests_after: int
    """How many requests came after the look."""
    full_look_in: int | None
    """After how many more requests a full look is due; None if none is to come."""
    sampled: int
    max_requests: int


@dataclass(frozen=True)
class LookSummary:
    look: int = 0
    """The look's number, or 0 while the traffic is too little for a first one."""
    sample: str | None = None
    level: float | None = None
    """The look's part of the 5% for false blocks."""
    requests: int = 0
    new_groups: tuple[str, ...] = ()
    failure_rates: tuple[FailureRate, ...] = ()
    latency: tuple[Latency, ...] = ()
    progress: Progress | None = field(default=None, metadata=FLATTENED)


@dataclass(frozen=True, kw_only=True)
class ShadowResult(GateResult):
    shadow: LookSummary
