"""What `evalpipe monitor` reports. `monitor_runs` stores it as JSON, so a field that is added needs a default.

The module imports no statistics, so that a stored result is shown quickly. Days and times are ISO 8601 text.
"""

from dataclasses import dataclass
from typing import Generic, Literal, TypeVar

Interval = tuple[float, float]
Design = Literal["together", "before_and_after", "untimed"]
Finding = Literal["better", "worse", "tolerated", "doubtful", "within_noise", "pending", "too_few"]
Outcome = Literal["win", "loss", "undecided"]
Row = TypeVar("Row")


@dataclass(frozen=True, slots=True)
class Alarm:
    """It sets the exit status if it is among a result's `alarms`, and not if it is among its `warnings`."""

    kind: str
    message: str
    metric: str | None = None
    group: str | None = None


@dataclass(frozen=True, slots=True)
class ServingSystem:
    name: str
    requests: int


@dataclass(frozen=True, slots=True)
class MetricDescription:
    name: str
    better: Literal["higher", "lower"]
    guardrail: bool


@dataclass(frozen=True, slots=True)
class UnavailableMetric:
    metric: str
    reason: str
    is_set: bool
    """Whether the project asks for the metric."""


@dataclass(frozen=True, slots=True)
class MetricCell:
    system: str
    group: str
    metric: str
    value: float | None
    interval: Interval | None
    requests: int
    pending: int
    unknown: int


@dataclass(frozen=True, slots=True)
class Change:
    metric: str
    guardrail: bool
    group: str
    incumbent: float | None
    candidate: float | None
    sessions: int
    """The measured sessions of the system that has fewer."""
    finding: Finding
    change: float | None = None
    interval: Interval | None = None
    error: float | None = None
    """The standard error that the interval amounts to."""


@dataclass(frozen=True, slots=True)
class Split:
    sessions: int
    share: float
    """The share of sessions that began with the candidate."""
    intended: float | None
    saw_both: float


@dataclass(frozen=True, slots=True)
class OnlineComparison:
    candidate: str
    incumbent: str
    design: Design
    first_day: str | None
    last_day: str | None
    outcome: Outcome
    why: str
    split: Split | None
    changes: list[Change]


@dataclass(frozen=True, slots=True)
class OnlineMetrics:
    first_day: str | None
    last_day: str | None
    systems: list[ServingSystem]
    metrics: list[MetricDescription]
    unavailable: list[UnavailableMetric]
    cells: list[MetricCell]
    comparison: OnlineComparison | None


@dataclass(frozen=True, slots=True)
class Abandonment:
    group: str
    failures: int
    after_failure: float
    """The share of failures that were the last request of their session."""
    after_success: float
    interval: Interval | None
    """The interval of `excess`."""
    beyond_noise: bool

    @property
    def excess(self) -> float:
        return self.after_failure - self.after_success


@dataclass(frozen=True, slots=True)
class Unlogged:
    system: str | None
    """None stands for all systems together."""
    days: int
    counted: int
    logged: int
    share: float
    worst_day: str
    worst_share: float


@dataclass(frozen=True, slots=True)
class Feedback:
    incumbent: str
    candidate: str
    share: float
    """At least this share of inputs differs."""
    interval: Interval
    shifted: bool
    risen: tuple[str, ...]
    fallen: tuple[str, ...]


@dataclass(frozen=True)
class Bias(Generic[Row]):
    unavailable: str | None
    """Why the bias was not measured, if it was not."""
    rows: list[Row]


@dataclass(frozen=True, slots=True)
class Biases:
    survivorship: Bias[Abandonment]
    missing: Bias[Unlogged]
    feedback: Bias[Feedback]


@dataclass(frozen=True, slots=True)
class Shift:
    share: float
    """At least this share of requests has changed."""
    interval: Interval
    p_value: float
    """The test is one-sided."""
    risen: tuple[str, ...]
    fallen: tuple[str, ...]

    def exceeds(self, tolerated: float, level: float) -> bool:
        """Return whether the shift is both beyond noise and large enough to matter."""
        return self.p_value <= level and self.share > tolerated


@dataclass(frozen=True, slots=True)
class StratumDrift:
    stratum: str
    represented: bool
    then: float | None
    """Its share of requests in the set's window, over the part of the week that recent traffic covers."""
    now: float
    moved: bool = False
    """Whether its share has changed beyond noise."""
    content: Shift | None = None
    shifted: bool = False
    """Whether its inputs have changed beyond noise."""


@dataclass(frozen=True, slots=True)
class ReweightedCell:
    dimension: str
    frozen: float | None
    today: float | None
    """It is None if the dimension applies to no stratum that has traffic today."""
    interval: Interval | None


@dataclass(frozen=True, slots=True)
class ReweightedScores:
    system: str
    system_id: str
    cells: list[ReweightedCell]


@dataclass(frozen=True, slots=True)
class MeasuredDrift:
    status: Literal["drifted", "steady"]
    task_set: str
    drawn_until: str
    recent: tuple[str, str]
    requests: int
    unrepresented: float
    mix: float
    """The share of requests that has gone to or from the strata that moved."""
    content: Shift | None
    shifted: bool
    strata: list[StratumDrift]
    scores: ReweightedScores | None
    rotate: bool
    notes: list[str]


@dataclass(frozen=True, slots=True)
class UnknownDrift:
    status: Literal["unknown"]
    notes: list[str]


@dataclass(frozen=True, slots=True)
class Tracking:
    """How a dimension's offline changes, summed over the releases from `since` on, compare with the online ones.

    Those are all releases that have both figures, or the later half if only that half shows gaming.
    """

    dimension: str
    status: Literal["gamed", "predicts", "undecided", "too_few_releases", "retired"]
    releases: int
    since: str | None = None
    offline: float | None = None
    offline_interval: Interval | None = None
    online: float | None = None
    online_interval: Interval | None = None
    slope: float | None = None
    """The online gain for each 1 of offline gain, at equal changes in the other dimensions."""
    slope_interval: Interval | None = None
    correlation: float | None = None
    correlation_interval: Interval | None = None


@dataclass(frozen=True, slots=True)
class ReleaseChanges:
    tag: str
    served_as: str | None
    lengthening: float | None
    online: float | None
    online_error: float | None
    offline: dict[str, tuple[float, float]]
    """Each dimension's change and its standard error."""


@dataclass(frozen=True, slots=True)
class GoodhartResult:
    metric: str
    min_releases: int
    dimensions: list[Tracking]
    releases: list[ReleaseChanges]
    flags: list[Alarm]
    retired: dict[str, str]
    notes: list[str]


@dataclass(frozen=True, slots=True)
class MonitorResult:
    alarms: list[Alarm]
    warnings: list[Alarm]
    online: OnlineMetrics
    biases: Biases
    drift: MeasuredDrift | UnknownDrift
    goodhart: GoodhartResult
