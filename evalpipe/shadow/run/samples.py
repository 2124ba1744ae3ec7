"""A candidate's looks in the store. Each has a sample, which stands where the gate has a task set."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields, replace
from functools import cached_property
from typing import Any

import polars as pl

from evalpipe.config.project import LOGGED
from evalpipe.identity import digest
from evalpipe.results import from_json
from evalpipe.shadow.looks import Look, TrafficSnapshot
from evalpipe.shadow.quotas import PENDING
from evalpipe.shadow.rates import Served
from evalpipe.shadow.result import ShadowResult
from evalpipe.store.store import now, records
from evalpipe.store.workspace import Workspace
from evalpipe.systems.run import outputs
from evalpipe.systems.run.trials import SHADOW_DECISIONS
from evalpipe.systems.system import resolve_system
from evalpipe.tasksets.item import Item
from evalpipe.tasksets.output import Output
from evalpipe.tasksets.records import StratumRecord
from evalpipe.tasksets.run.task_sets import SHADOW_ITEMS, TaskSet, shadow_items_of
from evalpipe.wording import counted

LOOKS = "shadow_looks"


@dataclass(frozen=True)
class Sample(TaskSet):
    """`about` is the frozen set's, with the look's count of requests and the sample's own name as its version."""

    row: Mapping[str, Any] = field(kw_only=True)
    """The look's row in `shadow_looks`."""

    @classmethod
    def of(cls, frozen: TaskSet, row: Mapping[str, Any], **more: Any) -> "Sample":
        name, requests = row["sample"], row["requests"]
        about = replace(frozen.about, set_version=name, set_digest=name, requests=requests, has_logged_outputs=True)
        return cls(frozen.workspace, about, row=row, **more)

    @property
    def look(self) -> Look:
        columns = {column.name: self.row[column.name] for column in fields(Look) if column.name != "snapshot"}
        return Look(
            snapshot=TrafficSnapshot(**{column.name: self.row[column.name] for column in fields(TrafficSnapshot)}),
            **columns,
        )

    @property
    def served(self) -> Served:
        rates = {row["stratum"]: row["failure_rate"] for row in self.row["strata"]}
        return Served(rates, self.about.requests, self.row["has_failed"])

    @cached_property
    def pending_ids(self) -> frozenset[str]:
        """Drawn before their outcome came. A positive among them would outweigh all the oversampled ones."""
        slices = self.slices if self.workspace.config.predictions else {}
        return frozenset(item.item_id for item in self.items if PENDING in slices.get(item.stratum, ()))

    @property
    def for_more_of_a_class(self) -> str:
        pending = sum(row.requests for row in self.strata if PENDING in row.slices)
        return (
            f"A look draws each class apart, so it takes more requests with an outcome: {pending:,} of the "
            f"{counted(self.about.requests, 'request')} since the freeze had none yet. Run this again as they come."
        )

    @cached_property
    def strata(self) -> list[StratumRecord]:
        return [
            StratumRecord(
                row["stratum"], row["slices"], row["requests"], row["requests"] / self.about.requests, row["items"]
            )
            for row in self.row["strata"]
        ]

    @cached_property
    def items(self) -> list[Item]:
        return self.recleaner.items(shadow_items_of(self.workspace.store.read(SHADOW_ITEMS, self.version)))

    @cached_property
    def listed_ids(self) -> frozenset[str]:
        return frozenset(item.item_id for item in self.items)


@dataclass(frozen=True)
class Drawn:
    """A look that is not on record yet."""

    row: dict[str, Any]
    items: list[Item]
    served: dict[str, Output]


def series(frozen: TaskSet) -> str:
    """What "since the freeze" means. Adding adversarial items makes a new version, and no new series of looks."""
    return digest(asdict(frozen.about.traffic_read))


def samples(frozen: TaskSet, system_id: str) -> list[Sample]:
    """Oldest first."""
    rows = frozen.workspace.store.read(LOOKS, system_id, series(frozen)).sort("number")
    return [Sample.of(frozen, row) for row in records(LOOKS, rows)]


def verdicts(workspace: Workspace, system_id: str) -> dict[str, ShadowResult]:
    """By sample, oldest first: the last answer on each of the candidate's looks."""
    rows = workspace.store.read(SHADOW_DECISIONS, system_id).sort("decided_at")
    return {row["sample"]: from_json(ShadowResult, row["decision"]) for row in records(SHADOW_DECISIONS, rows)}


def requests_in(workspace: Workspace, past: Sequence[Sample]) -> set[str]:
    rows = (workspace.store.read(SHADOW_ITEMS, sample.version) for sample in past)
    return set(pl.concat(items["request_id"] for items in rows)) if past else set()


def row_of(frozen: TaskSet, system_id: str, look: Look, items: Sequence[Item], **facts: Any) -> dict[str, Any]:
    name = digest(system_id, series(frozen), look.number, [[item.item_id, item.weight] for item in items])
    marks = {"system_id": system_id, "series": series(frozen), "sample": f"{frozen.version}.shadow.{name}"}
    columns = asdict(look)
    return {**columns.pop("snapshot"), **columns, **marks, "drawn_at": now(), **facts}


def save(workspace: Workspace, drawn: Drawn) -> None:
    """The look is on record before any call is made for it. Of two who draw it at once, the first one's counts."""
    store, row = workspace.store, drawn.row
    items = [asdict(item) | {"sample": row["sample"]} for item in drawn.items]
    store.create(SHADOW_ITEMS, "items", items, row["sample"])
    if drawn.served:
        outputs.save(workspace, resolve_system(workspace, LOGGED), drawn.served, frozenset())
    store.create(LOOKS, f"{row['number']:02}", [row], row["system_id"], row["series"])
