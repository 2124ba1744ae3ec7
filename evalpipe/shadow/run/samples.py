"""A candidate's looks in the store. Each has a sample, which stands where the gate has a task set."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import polars as pl

from evalpipe.config.project import LOGGED
from evalpipe.gate.run.stored_decisions import StoredDecision
from evalpipe.identity import digest
from evalpipe.results import from_json
from evalpipe.shadow.harm import Series
from evalpipe.shadow.parts import PENDING, Part, records_of
from evalpipe.shadow.result import ShadowResult
from evalpipe.store.store import now, records
from evalpipe.store.workspace import Workspace
from evalpipe.systems.run import outputs
from evalpipe.systems.run.trials import SHADOW_DECISIONS
from evalpipe.systems.system import resolve_system
from evalpipe.tasksets.item import Item
from evalpipe.tasksets.output import Output
from evalpipe.tasksets.records import StratumRecord
from evalpipe.tasksets.reserve import Reserve
from evalpipe.tasksets.run.task_sets import SHADOW_ITEMS, TaskSet, shadow_items_of
from evalpipe.wording import counted

LOOKS = "shadow_looks"


@dataclass(frozen=True)
class Drawn:
    """Requests as they were read from the logs, and what was served for them by item id."""

    items: list[Item]
    served: dict[str, Output]


@dataclass(frozen=True)
class Sample(TaskSet):
    """`about` is the frozen set's, with the look's count of requests and the sample's own name as its version.

    Its `set_digest` seeds the queues. It is the series', so that one look reads about as far in each part as the last.
    The store holds its core, and of its reserve only the items that the rounds have come to. Those have no weight.
    """

    row: Mapping[str, Any] = field(kw_only=True)
    """The look's row in `shadow_looks`."""
    further: Drawn | None = field(default=None, kw_only=True, repr=False)
    """The whole reserve, which can be read while the traffic is that of the look."""

    @classmethod
    def of(cls, frozen: TaskSet, row: Mapping[str, Any], **more: Any) -> Self:
        name, requests = row["sample"], row["requests"]
        about = replace(
            frozen.about, set_version=name, set_digest=row["series"], requests=requests, has_logged_outputs=True
        )
        return cls(frozen.workspace, about, row=row, **more)

    @cached_property
    def parts(self) -> list[Part]:
        """A look that names no groups for a stratum has those of its name and its slices."""
        return [Part(**{"groups": [row["stratum"], *row["slices"]], **row}) for row in self.row["strata"]]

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
        return records_of(self.parts)

    @cached_property
    def items(self) -> list[Item]:
        return [*self._items_in(self.stored_rows().filter(pl.col("weight").is_not_null())), *self.from_reserve]

    @cached_property
    def whole_reserve(self) -> Reserve:
        if self.further:
            return Reserve(list(map(self._with_values, self.further.items)))
        stored = self._items_in(self.stored_rows().filter(pl.col("weight").is_null()))
        return Reserve([replace(item, subset="reserve") for item in stored])

    @cached_property
    def listed_ids(self) -> frozenset[str]:
        return frozenset(item.item_id for item in self.items if item.subset != "reserve")

    def stored_rows(self) -> pl.DataFrame:
        """Its rows in `shadow_items` as they are now."""
        return self.workspace.store.read(SHADOW_ITEMS, self.version).unique("item_id", maintain_order=True)

    def keep(self, item_ids: set[str]) -> None:
        """Store these items of the reserve, and what was served for them."""
        if self.further:
            new = item_ids.difference(self.stored_rows()["item_id"])
            rows = [asdict(item) | {"sample": self.version} for item in self.further.items if item.item_id in new]
            self.workspace.store.append(SHADOW_ITEMS, rows, self.version)
            _save_served(
                self.workspace, {one: self.further.served[one] for one in item_ids & self.further.served.keys()}
            )

    def _items_in(self, rows: pl.DataFrame) -> list[Item]:
        return list(map(self._with_values, self.recleaner.items(shadow_items_of(rows))))

    def _with_values(self, item: Item) -> Item:
        """The gate follows up a value that was pooled into `other` by the items' own values."""
        names = [name for name in self.workspace.config.task_set.strata if item.attributes.get(name) is not None]
        return replace(item, logged_values={name: str(item.attributes[name]) for name in names})


@dataclass(frozen=True)
class Held(Sample):
    """A sample with other items than those that are stored under its name."""

    held: tuple[Item, ...] = field(default=(), kw_only=True, repr=False)

    @cached_property
    def items(self) -> list[Item]:
        return [*self.held, *self.from_reserve]


def series(frozen: TaskSet) -> str:
    """What "since the freeze" means. Adding adversarial items makes a new version, and no new series of looks."""
    return digest(asdict(frozen.about.traffic_read))


def samples(frozen: TaskSet, system_id: str) -> list[Sample]:
    """Oldest first."""
    rows = frozen.workspace.store.read(LOOKS, system_id, series(frozen)).sort("number")
    return [Sample.of(frozen, row) for row in records(LOOKS, rows)]


def named(frozen: TaskSet, result: ShadowResult) -> Sample | None:
    """Return the sample that the verdict is on, or None if the store has no such look."""
    is_its = pl.col("sample").eq_missing(result.shadow.sample)
    rows = records(LOOKS, frozen.workspace.store.read(LOOKS, result.candidate.system_id, where=is_its))
    return Sample.of(frozen, rows[0]) if rows else None


def decisions(workspace: Workspace, *folders: str, where: pl.Expr | bool = True) -> list[StoredDecision]:
    """Return the stored verdicts, oldest first. Their folder is the candidate's system_id."""
    rows = workspace.store.read(SHADOW_DECISIONS, *folders, where=where).sort("decided_at")
    return [
        StoredDecision(
            row["decision_id"],
            row["decided_at"],
            from_json(ShadowResult, row["decision"]),
            row["question"],
            row["settled"],
            set_digest="",
            policy={},
            provenance=row["grounds"] or {},
        )
        for row in records(SHADOW_DECISIONS, rows)
    ]


def verdicts(workspace: Workspace, system_id: str, where: pl.Expr | bool = True) -> dict[str, ShadowResult]:
    """By sample, oldest first: the last answer on each of the candidate's looks."""
    rows = workspace.store.read(SHADOW_DECISIONS, system_id, where=where).sort("decided_at")
    return {row["sample"]: from_json(ShadowResult, row["decision"]) for row in records(SHADOW_DECISIONS, rows)}


def requests_in(past: Sequence[Sample]) -> set[str]:
    return {request_id for sample in past for request_id in sample.stored_rows()["request_id"]}


def items_in(past: Sequence[Sample]) -> list[Item]:
    """Every item that these looks have sampled, once."""
    if not past:
        return []
    rows = pl.concat(sample.stored_rows() for sample in past).unique("item_id", keep="last", maintain_order=True)
    return past[-1].recleaner.items(shadow_items_of(rows))


def first_sampled(past: Sequence[Sample]) -> Series:
    """An item that was sampled before its outcome came counts from the first look that had it with one."""
    sampled: dict[str, tuple[int, Part]] = {}
    sessions: dict[str, int | None] = {}
    for place, sample in enumerate(past):
        parts = {part.stratum: part for part in sample.parts}
        for item_id, stratum, session in sample.stored_rows()["item_id", "stratum", "session_digest"].iter_rows():
            sessions[item_id] = session
            if item_id not in sampled or (parts[stratum].stake and not sampled[item_id][1].stake):
                sampled[item_id] = place, parts[stratum]
    return Series([sample.parts for sample in past], sampled, sessions)


def row_of(frozen: TaskSet, system_id: str, number: int, items: Sequence[Item], **facts: Any) -> dict[str, Any]:
    name = digest(system_id, series(frozen), number, [[item.item_id, item.weight] for item in items])
    marks = {"system_id": system_id, "series": series(frozen), "sample": f"{frozen.version}.shadow.{name}"}
    return {**marks, "number": number, "size": len(items), "drawn_at": now(), **facts}


def save(workspace: Workspace, row: Mapping[str, Any], core: Drawn) -> None:
    """The look is on record before any call is made for it. Of two who draw it at once, the first one's counts."""
    items = [asdict(item) | {"sample": row["sample"]} for item in core.items]
    workspace.store.create(SHADOW_ITEMS, "items", items, row["sample"])
    _save_served(workspace, core.served)
    workspace.store.create(LOOKS, f"{row['number']:02}", [row], row["system_id"], row["series"])


def _save_served(workspace: Workspace, served: Mapping[str, Output]) -> None:
    logged = resolve_system(workspace, LOGGED)
    stored = set(
        workspace.store.read("outputs", logged.system_id, where=pl.col("item_id").is_in(list(served)))["item_id"]
    )
    if new := {item_id: output for item_id, output in served.items() if item_id not in stored}:
        outputs.save(workspace, logged, new, frozenset())
