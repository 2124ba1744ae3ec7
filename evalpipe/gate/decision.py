"""Defines what the gate answers. A figure that is unknown is None, never NaN or 0."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

Verdict = Literal["promote", "block", "inconclusive"]
Scope = Literal["overall", "stratum", "slice", "sealed", "adversarial", "cases"]
Kind = Literal[
    "check", "budget", "regression", "within_noise", "missing", "unqualified_judge", "contamination", "shadow"
]
Status = Literal["ok", "regression", "within_noise", "missing", "not_gated", "stopped"]
Role = Literal["baseline", "floor"]
FallStatus = Literal["counted", "suspected", "chance", "confirmed", "no_baseline", "unfinished"]


@dataclass(frozen=True, slots=True)
class Reason:
    kind: Kind
    dimension: str | None
    group: str | None
    message: str


@dataclass(frozen=True, slots=True, kw_only=True)
class Cell:
    """The paired change in one dimension over one set of items."""

    dimension: str
    scope: Scope
    group: str | None
    """The name of a stratum or a slice; None in the other scopes."""
    weight: float | None
    """The group's share of traffic; None for the sealed and adversarial subsets, and the cases."""
    items: int
    """The pairs that were judged."""
    baseline: float | None
    candidate: float | None
    change: float | None
    interval: tuple[float, float] | None
    """The 95% interval of the change, for this cell on its own."""
    bound: float | None = None
    """The largest drop that the evidence still allows, at 95%; None for a cell that gets no proof."""
    tolerance: float | None = None
    """The drop that a proof must rule out."""
    drop_shown: float | None = None
    """Where the bound allows for a judge's misses: the least share of a drop that the judge shows, at 95%."""
    proven: bool = False
    """Whether the bound is within the tolerance."""
    items_to_prove: int | None = None
    """Without a proof: about how many pairs this cell needs in all for one, if its drop stays as it is."""
    detectable: float | None = None
    """For a test of a fixed size: the smallest drop that it would block four times in five, if there is one."""
    total: int
    """The pairs that were asked for, judged or not."""
    status: Status
    """`stopped` if it needs more pairs, which were not judged as the verdict was known or the run was cut short."""
    p_value: float | None = None
    """The chance of such a drop from noise, for this cell on its own."""
    adjusted_p_value: float | None = None
    """The p value that allows for every other cell. At 0.05 or less the drop is beyond noise."""
    delta: float | None
    """The tolerated drop; None for `auto`."""
    items_to_settle: int | None = None
    """With `within_noise`: about how many pairs this cell needs in all to tell such a drop from noise."""
    qualified: bool
    """Whether the judge is qualified. If not, `status` is what the cell would decide, and it decides nothing."""
    stake: float | None = None
    """With predictions, the cost per 1,000 requests of getting every one wrong. A decision's figures are then costs."""


def drop_in(cell: Cell) -> float:
    """Return how far a cell was seen to fall, or 0 if it rose or has no pairs."""
    return 0.0 if cell.change is None else max(-cell.change, 0.0)


def most_telling(cells: Sequence[Cell]) -> list[Cell]:
    """Sort cells by the squares that their drop explains: a fallen slice comes before its strata and the overall."""
    return sorted(cells, key=lambda cell: -round(cell.items * drop_in(cell) ** 2, 6))


@dataclass(frozen=True, slots=True)
class Budget:
    """The candidate's p95 latency or mean cost, weighted by traffic."""

    name: Literal["p95_latency_ms", "cost_per_task_usd"]
    measured: float | None
    """It is measured over the outputs for which it is known, and is None if there are none."""
    limit: float | None
    known: int
    total: int
    status: Literal["ok", "over", "unknown", "not_set"]


@dataclass(frozen=True, slots=True)
class Fall:
    """An item that is at the worst anchor with the candidate, and was not with the system that it is compared with."""

    item_id: str | None
    """The id is None for a sealed item."""
    subset: str
    status: FallStatus
    """`counted` if it cannot block by itself; `suspected` if it could, and the verdict is a block without it."""
    tries: int
    """How often it was tried again."""
    failed: int
    baseline_failed: int | None
    """How many of those tries were at the worst anchor, on each side; None if the baseline was not tried."""
    tool: str | None = None
    """The tool whose steps fell together, if the item could block only as one of those."""


@dataclass(frozen=True, slots=True)
class Falls:
    """One dimension's falls to the worst anchor."""

    against: Role
    dimension: str
    critical: bool
    items: tuple[Fall, ...]
    rose: int
    """How many items did the opposite."""
    unjudged: int
    """How many items lack the candidate's score where a single fall would block."""
    escaped: int = 0
    """How many items of a critical dimension are not judged, as the candidate's context does not meet its `when`."""
    doubtful_tools: tuple[str, ...] = ()
    """The tools whose steps all fell, but do not stand out from the falls elsewhere."""


@dataclass(frozen=True, slots=True)
class Decision:
    verdict: Verdict
    reasons: tuple[Reason, ...]
    """Why it is not `promote`, the most telling first."""
    cells: tuple[Cell, ...]
    budgets: tuple[Budget, ...]
    would_decide: dict[str, Verdict]
    """What each dimension with an unqualified judge would decide, were the judge qualified."""
    notes: tuple[str, ...]
    """What a reader should know about the limits of the verdict, whichever it is."""
    falls: tuple[Falls, ...] = ()


@dataclass(frozen=True, slots=True)
class ScoreCell:
    """One system's weighted score in one dimension over one set of items."""

    dimension: str
    scope: Scope
    group: str | None
    weight: float | None
    items: int
    """The items that were judged."""
    total: int
    score: float | None
    interval: tuple[float, float] | None


@dataclass(frozen=True, slots=True)
class PowerCell:
    """With predictions: what the gate could detect in one dimension over one set of items."""

    dimension: str
    scope: Scope
    group: str | None
    weight: float | None
    items: int
    gated: bool
    detectable: float | None
    """The smallest drop that would be blocked four times in five; None if no drop would be."""
    delta: float
    """The drop that one wants to detect."""
    items_needed: int | None
    """About how many pairs this cell needs in all for `delta`; None if no number is enough."""
    stake: float | None = None
    """As in a decision's cells. `detectable` and `delta` are then rises in cost."""
