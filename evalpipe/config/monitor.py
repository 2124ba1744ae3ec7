"""The `monitor` section says how the logs show how a request went, and what is worth an alarm."""

from typing import Annotated, Any, Literal

from pydantic import Field, model_validator

from evalpipe.config.base import KeyProblem, Name, Section, Share, Text
from evalpipe.config.drift import Drift
from evalpipe.config.goodhart import Goodhart
from evalpipe.config.tables import Table
from evalpipe.errors import suggest

LATENCY = "p95_latency_ms"
COST = "cost_per_resolved_task_usd"
BUILT_IN = (
    "acceptance_rate", "edit_distance", "retry_rate", "escalation_rate", "resolution_rate", LATENCY, COST,
    "safety_violation_rate", "format_failure_rate", "error_rate",
)  # fmt: skip

Days = Annotated[float, Field(ge=0, le=36500)]


class OwnMetric(Section):
    """The mean of a number, or of a truth value, over requests."""

    sql: Text
    """A DuckDB expression over the logs and `logs.join`. It may stand alone, in place of the mapping."""
    better: Literal["higher", "lower"] = "higher"
    """The direction that is a gain."""
    guardrail: bool = False
    """A guardrail can make a loss, and never a win."""
    wait_days: Days | None = None
    """How long this outcome takes. Default: `monitor.wait_days`."""

    @classmethod
    def expand_shorthand(cls, written: Any) -> Any:
        return {"sql": written} if isinstance(written, str) else written


class Monitor(Section):
    accepted: Text | None = None
    """Whether the user took the output. This and the next six are SQL over the logs and `logs.join`."""
    sent: Text | None = None
    """The text as the user sent it, for `edit_distance`."""
    retried: Text | None = None
    """Whether the user asked again."""
    escalated: Text | None = None
    """Whether a person had to take over."""
    resolved: Text | None = None
    """Whether the task was done."""
    safety_violation: Text | None = None
    """Whether the output broke a safety rule."""
    format_failure: Text | None = None
    """Whether the output was malformed."""
    metrics: dict[Name, OwnMetric] = {}
    """Your own metrics."""
    wait_days: Days = 1
    """How long an outcome takes. A metric that reads a joined column is pending until then."""
    window_days: Annotated[int, Field(ge=1, le=36500)] = 28
    """The traffic that is measured, back from the newest request."""
    candidate: Text | None = None
    """A value of the logs' `system`. Default: the one that began last, which a fallback model may be."""
    incumbent: Text | None = None
    """A value of the logs' `system`. Default: the other system that has served most since the candidate began."""
    split: Annotated[float, Field(gt=0, lt=1)] | None = None
    """The share of the two systems' sessions that the candidate is meant to get."""
    tolerance: dict[Name, Annotated[float, Field(ge=0)]] = {}
    """By metric, the share of its value that may be lost with no alarm. Default: 0.05 for latency and cost, or 0."""
    gateway_counts: Table | None = None
    """What your gateway counted: rows of `date` (UTC), `requests` and optionally `system`."""
    max_missing: Share = 0.01
    """The share of the gateway's count that the logs may lack. Rows that `logs.where` leaves out count as missing."""
    max_abandonment: Share = 0.1
    """How much more often than another request a failure may be its session's last, before a warning."""
    max_input_shift: Share = 0.1
    """The share of the candidate's inputs that may differ from the incumbent's, before a warning."""
    drift: Drift = Drift()
    """When the traffic has left the task set."""
    goodhart: Goodhart = Goodhart()
    """When a score has stopped predicting an online metric."""
    cron: Text = "0 7 * * *"
    """When `evalpipe ui` runs `monitor`, in UTC."""

    @model_validator(mode="after")
    def _names_fit(self) -> "Monitor":
        if taken := [name for name in self.metrics if name in BUILT_IN]:
            raise KeyProblem("metrics", f'"{taken[0]}" is built in. Give your metric another name.')
        for name in self.tolerance:
            if name not in self.metric_names:
                raise KeyProblem("tolerance", f'"{name}" is no metric. {suggest(name, self.metric_names)}')
        if (name := self.goodhart.metric) not in self.metric_names:
            raise KeyProblem("goodhart", f'"{name}" is no metric. {suggest(name, self.metric_names)}')
        if self.candidate is not None and self.candidate == self.incumbent:
            raise KeyProblem("incumbent", "it is the candidate too. Name two values of the logs' system field.")
        return self

    @property
    def metric_names(self) -> list[str]:
        return [*BUILT_IN, *self.metrics]
