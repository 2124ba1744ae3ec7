"""The `monitor` section: what the logs say of how a served request went, and what is worth an alarm."""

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
    better: Literal["higher", "lower"] = "higher"
    guardrail: bool = False
    wait_days: Days | None = None

    @classmethod
    def expand_shorthand(cls, written: Any) -> Any:
        return {"sql": written} if isinstance(written, str) else written


class Monitor(Section):
    accepted: Text | None = None
    """This and the next six are SQL over the columns of the logs and of `logs.join`."""
    sent: Text | None = None
    retried: Text | None = None
    escalated: Text | None = None
    resolved: Text | None = None
    safety_violation: Text | None = None
    format_failure: Text | None = None
    metrics: dict[Name, OwnMetric] = {}
    wait_days: Days = 1
    window_days: Annotated[int, Field(ge=1, le=36500)] = 28
    candidate: Text | None = None
    incumbent: Text | None = None
    split: Annotated[float, Field(gt=0, lt=1)] | None = None
    """The share of the two systems' sessions that the candidate is meant to get."""
    tolerance: dict[Name, Annotated[float, Field(ge=0)]] = {}
    """By metric, the loss that raises no alarm, as a share of the incumbent's value."""
    gateway_counts: Table | None = None
    max_missing: Share = 0.01
    max_abandonment: Share = 0.1
    max_input_shift: Share = 0.1
    drift: Drift = Drift()
    goodhart: Goodhart = Goodhart()
    cron: Text = "0 7 * * *"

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
