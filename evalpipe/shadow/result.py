"""A shadow verdict: the gate's result, with what only live traffic shows."""

from dataclasses import dataclass

from evalpipe.gate.result import GateResult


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
class LookSummary:
    look: int = 0
    """The look's number, or 0 if none could be drawn."""
    sample: str | None = None
    requests: int = 0
    """The traffic that the verdict is about."""
    newest: int = 0
    """How many of those requests form the group of the newest; 0 if there is no such group."""
    sampled: int = 0
    """The requests that all the looks so far have taken."""
    new_groups: tuple[str, ...] = ()
    failure_rates: tuple[FailureRate, ...] = ()
    latency: tuple[Latency, ...] = ()


@dataclass(frozen=True, kw_only=True)
class ShadowResult(GateResult):
    shadow: LookSummary
