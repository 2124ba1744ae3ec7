"""Defines each online metric: what it is made of, which way is better, and which settings give it."""

from dataclasses import dataclass, replace
from typing import Literal

from evalpipe.config.monitor import COST, LATENCY, Monitor
from evalpipe.traffic.measures import EDIT_DISTANCE, OWN

Kind = Literal["rate", "mean", "p95"]
# With a million requests, a rise of half a per cent in these is beyond noise, and matters to nobody.
_TOLERATED = {LATENCY: 0.05, COST: 0.05}


@dataclass(frozen=True, slots=True)
class Metric:
    name: str
    kind: Kind
    of: str
    """The measure, or the column of `traffic`, that it is taken from."""
    needs: str
    """The settings that give it."""
    better: Literal["higher", "lower"] = "lower"
    guardrail: bool = False
    per: str | None = None
    """The measure whose total it is divided by, where that is not the number of requests."""
    wait_days: float = 0
    tolerance: float = 0

    @property
    def parts(self) -> list[str]:
        return [self.of, *filter(None, [self.per])]


_BUILT_IN = (
    Metric("acceptance_rate", "rate", "accepted", "monitor.accepted", "higher"),
    Metric("edit_distance", "mean", EDIT_DISTANCE, "monitor.sent and logs.fields.output"),
    Metric("retry_rate", "rate", "retried", "monitor.retried"),
    Metric("escalation_rate", "rate", "escalated", "monitor.escalated"),
    Metric("resolution_rate", "rate", "resolved", "monitor.resolved", "higher"),
    Metric(LATENCY, "p95", "latency_ms", "logs.fields.latency_ms", guardrail=True),
    Metric(COST, "mean", "cost_usd", "monitor.resolved and logs.fields.cost_usd", guardrail=True, per="resolved"),
    Metric("safety_violation_rate", "rate", "safety_violation", "monitor.safety_violation", guardrail=True),
    Metric("format_failure_rate", "rate", "format_failure", "monitor.format_failure", guardrail=True),
    # A request that failed has no outcome, so a system that fails more often can leave every other rate as it was.
    Metric("error_rate", "rate", "failed", "logs.fields.error", guardrail=True),
)


def metrics_of(settings: Monitor) -> list[Metric]:
    """List the built-in metrics and the project's, with the guardrails last."""
    custom = [
        Metric(name, "mean", OWN + name, f"monitor.metrics.{name}", metric.better, metric.guardrail)
        for name, metric in settings.metrics.items()
    ]
    waits = {name: metric.wait_days for name, metric in settings.metrics.items() if metric.wait_days is not None}
    tolerated = _TOLERATED | settings.tolerance
    return [
        replace(metric, wait_days=waits.get(metric.name, settings.wait_days), tolerance=tolerated.get(metric.name, 0))
        for metric in sorted([*_BUILT_IN, *custom], key=lambda metric: metric.guardrail)
    ]
