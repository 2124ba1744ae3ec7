"""The result of `freeze`, `rotate` and `adversarial`."""

from dataclasses import dataclass

from evalpipe.traffic.ingested import Ingested


@dataclass(frozen=True)
class StratumSummary:
    stratum: str
    weight: float
    requests: int
    open_items: int
    sealed_items: int
    reserve: int


@dataclass(frozen=True, kw_only=True)
class TaskSetSummary:
    """A version of the task set, and how it differs from the version before it."""

    task_set: str
    set_digest: str
    requests: int
    items: int
    subsets: dict[str, int]
    """The number of items in each subset."""
    reserve: int
    """The number of further requests that a gate may judge. They are not among the `items`."""
    kept: int
    added: int
    retired: int
    new_strata: list[str]
    pseudonymised: int
    """The number of open items in which personal data was replaced."""
    strata: list[StratumSummary]
    notes: list[str]
    new: bool
    """Whether this command made the version."""
    ingest: Ingested | None
