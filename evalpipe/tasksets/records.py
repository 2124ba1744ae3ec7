"""What the store records about a version of the task set, beside its items."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, fields
from datetime import datetime
from typing import Any, Self

from evalpipe.config.tables import TaskSetSettings
from evalpipe.privacy.coverage import Coverage
from evalpipe.tasksets.allocation import Quota
from evalpipe.tasksets.item import Item
from evalpipe.traffic.extent import TrafficExtent
from evalpipe.traffic.topics.names import Topics


@dataclass(frozen=True)
class StratumRecord:
    """A row of the table `strata`."""

    stratum: str
    slices: list[str]
    requests: int
    weight: float
    """The stratum's share of all requests."""
    open_items: int = 0
    sealed_items: int = 0
    reserve_size: int = 0

    @classmethod
    def from_row(cls, row: Mapping[str, Any]) -> Self:
        return cls(**{field.name: row[field.name] for field in fields(cls) if row[field.name] is not None})


def strata_records(quotas: Sequence[Quota], items: Sequence[Item]) -> list[StratumRecord]:
    """Describe the strata that these open and sealed items were drawn from."""
    requests = sum(quota.stratum.requests for quota in quotas)
    counts = Counter((item.stratum, item.subset) for item in items)
    return [
        StratumRecord(
            stratum.name,
            stratum.slices,
            stratum.requests,
            stratum.requests / requests,
            counts[stratum.name, "rotating"],
            counts[stratum.name, "sealed"],
        )
        for stratum in (quota.stratum for quota in quotas)
    ]


@dataclass(frozen=True, kw_only=True)
class Provenance:
    """What a version was drawn from, and how. This much is known before the version is saved."""

    requests: int
    has_logged_outputs: bool
    key_digest: str | None
    settings: TaskSetSettings
    length_cuts: Sequence[int] | None
    """The lengths of the longest `short` input and of the longest `medium` one."""
    traffic_read: TrafficExtent
    newest_request_at: datetime | None
    tick: str | None
    """The tick of the schedule that drew the version, if a schedule did."""
    notes: list[str]
    sealed_digest: str | None
    """The digest of the sealed items' ids when they were drawn. Removing one later does not change it."""
    cases: str | None = None
    """For a version that is the file of cases alone, the digest of that file and of how it was read."""
    topics: Topics | None = None

    def columns(self) -> Mapping[str, object]:
        """Return these fields as values for the table `task_sets`."""
        plain = {field.name: getattr(self, field.name) for field in fields(Provenance)}
        nested = {"traffic_read": asdict(self.traffic_read), "topics": self.topics and asdict(self.topics)}
        return plain | nested | {"settings": self.settings.model_dump()}


@dataclass(frozen=True, kw_only=True)
class VersionRecord(Provenance):
    """A row of the table `task_sets`."""

    set_version: str
    draw: str
    """The name of the files that hold the version's items and strata."""
    set_digest: str
    frozen_at: datetime
    privacy: Coverage | None
    """The rules that the version's text was cleaned under, if they were recorded."""

    @classmethod
    def from_row(cls, row: Mapping[str, Any]) -> Self:
        nested = {
            # The settings were valid when the version was drawn, and must stay readable if the rules change.
            "settings": TaskSetSettings.model_construct(**row["settings"]),
            "traffic_read": TrafficExtent(**row["traffic_read"]),
            "topics": row["topics"] and Topics(**row["topics"]),
            "privacy": row["privacy"] and Coverage(**row["privacy"]),
        }
        return cls(**{**row, **nested})
