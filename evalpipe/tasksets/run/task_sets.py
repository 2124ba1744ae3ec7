"""Versions of the task set in the store. A version exists once its row in `task_sets` does.

Only `forget` and `clean` edit one. Its text is always read under the present privacy rules.
"""

import uuid
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, fields, replace
from functools import cached_property
from itertools import cycle
from typing import Any

import orjson
import polars as pl

from evalpipe.errors import EvalpipeError
from evalpipe.identity import digest
from evalpipe.privacy import erasures
from evalpipe.privacy.coverage import Coverage
from evalpipe.privacy.key import bound_key
from evalpipe.store.contracts import contract, enforce
from evalpipe.store.store import Record, Store, frame, now, records
from evalpipe.store.workspace import Workspace
from evalpipe.tasksets.item import Item
from evalpipe.tasksets.outcomes import without_outcome
from evalpipe.tasksets.records import Provenance, StratumRecord, VersionRecord
from evalpipe.tasksets.removal import reweighted
from evalpipe.tasksets.run.recleaning import Recleaner

SHADOW_ITEMS = "shadow_items"
_ITEM_FIELDS = [field.name for field in fields(Item)]


@dataclass(frozen=True)
class TaskSet:
    """One version. Only with `unsealed` does it hold, read or write anything sealed."""

    workspace: Workspace
    about: VersionRecord
    unsealed: bool = False

    @property
    def version(self) -> str:
        return self.about.set_version

    @cached_property
    def strata(self) -> list[StratumRecord]:
        return [StratumRecord.from_row(row) for row in self._stored(self.workspace.store, "strata")]

    @property
    def sealed_count(self) -> int:
        """The number of sealed items, which is known without opening the sealed store."""
        return sum(row.sealed_items for row in self.strata)

    @property
    def slices(self) -> dict[str, list[str]]:
        return {row.stratum: row.slices for row in self.strata}

    @property
    def for_more_of_a_class(self) -> str | None:
        """The advice on too few of one outcome, where `rotate` would not help."""
        return None

    @cached_property
    def items(self) -> list[Item]:
        rows = [row for row in self._stored(self.workspace.store, "items") if row["subset"] != "sealed"]
        if self.unsealed and self.sealed_count:
            rows += self._stored(self.workspace.sealed_store, "items")
        return self.recleaner.items([_item(row) for row in rows])

    @cached_property
    def recleaner(self) -> Recleaner:
        return Recleaner(self.workspace)

    @cached_property
    def listed_ids(self) -> frozenset[str]:
        """Every item's id, the sealed ones' too."""
        return frozenset(row["item_id"] for row in self._stored(self.workspace.store, "items"))

    @cached_property
    def sealed_ids(self) -> frozenset[str]:
        return frozenset(item.item_id for item in self.items if item.subset == "sealed")

    def read(self, table: str, system_id: str, where: pl.Expr | bool = True) -> pl.DataFrame:
        """A system's rows about these items, from both sides of the seal if it is open. The oldest come first."""
        stores = [self.workspace.store, *([self.workspace.sealed_store] if self.unsealed else [])]
        mine = pl.col("item_id").is_in([item.item_id for item in self.items]) & where
        rows = pl.concat(store.read(table, system_id, where=mine) for store in stores)
        return self.recleaner.rows(table, rows, self.items)

    def append(self, table: str, system_id: str, rows: Sequence[Record]) -> None:
        """Save a system's rows, each on its item's side of the seal."""
        append_by_side(self.workspace, table, system_id, rows, self.sealed_ids)

    def _stored(self, store: Store, table: str) -> list[dict[str, Any]]:
        return records(table, _read(store, table, self.about.draw, self.version))


class WithStandIns(TaskSet):
    """As many unanswered items as are sealed, modelled on the open ones, for pricing a release."""

    @cached_property
    def model(self) -> TaskSet:
        """The stored set whose items and outputs are like its own."""
        return TaskSet(self.workspace, self.about)

    @cached_property
    def items(self) -> list[Item]:
        models = cycle(self.model.items)
        return [
            replace(model, item_id=f"stand-in-{number}", input=f"{number} {model.input}")
            for number, model in zip(range(self.sealed_count), models, strict=False)
        ]


def append_by_side(
    workspace: Workspace, table: str, system_id: str, rows: Sequence[Record], sealed: frozenset[str]
) -> None:
    shared = {"system_id": system_id, "created_at": now()}
    workspace.store.append(table, [{**row, **shared} for row in rows if row["item_id"] not in sealed], system_id)
    if hidden := [{**row, **shared} for row in rows if row["item_id"] in sealed]:
        workspace.sealed_store.append(table, hidden, system_id)


def versions(workspace: Workspace) -> list[str]:
    """Oldest first."""
    return sorted((file.stem for file in workspace.store.names("task_sets")), key=lambda name: int(name[1:]))


def next_version(workspace: Workspace) -> str:
    return f"v{len(versions(workspace)) + 1}"


def load(workspace: Workspace, version: str | None = None, *, unsealed: bool = False) -> TaskSet:
    """That version, or the newest."""
    erasures.require_finished(workspace)
    known = versions(workspace)
    if not known:
        raise EvalpipeError("There is no task set yet. Run `evalpipe freeze` to draw one from the logs.")
    if version is not None and version not in known:
        raise EvalpipeError(f'There is no task set "{version}". The newest is {known[-1]}.')
    [about] = records("task_sets", _read(workspace.store, "task_sets", version or known[-1]))
    return TaskSet(workspace, VersionRecord.from_row(about), unsealed)


def save(
    workspace: Workspace,
    version: str,
    items: Sequence[Item],
    strata: Sequence[StratumRecord],
    about: Provenance,
    with_it: Callable[[], object] = lambda: None,
) -> bool:
    """Write a new version, whole or not at all. False if another writer made that version first.

    `with_it` writes what the version must not exist without. By then the open store lists its items.
    """
    marks = {"set_version": version, "draw": uuid.uuid4().hex[:16]}
    rows = [_row(item) | marks for item in items]
    strata_rows = [row | marks for row in _counted(list(map(asdict, strata)), rows)]
    enforce("strata", [frame("strata", strata_rows)])
    enforce("items", [frame("items", rows)])

    from evalpipe.tasksets.fingerprints import fingerprint

    store, key = workspace.store, bound_key(workspace)
    if sealed := [row for row in rows if row["subset"] == "sealed"]:
        workspace.sealed_store.create("items", marks["draw"], sealed, version)
    discreet = {row.stratum: without_outcome(row.slices) for row in strata if workspace.config.predictions}
    listed = [
        _listing(row, discreet) | {"fingerprint": fingerprint(item, key)} if item.subset == "sealed" else row
        for item, row in zip(items, rows, strict=True)
    ]
    store.create("items", marks["draw"], listed, version)
    store.create("strata", marks["draw"], strata_rows, version)
    with_it()
    drawn = {**about.columns(), **marks, "frozen_at": now()}
    drawn["privacy"] = Coverage.of(workspace).model_dump()
    if store.create("task_sets", version, [drawn | {"set_digest": _set_digest(frame("items", rows))}]):
        return True
    _withdraw(load(workspace, version), marks["draw"], [row["item_id"] for row in rows if row["subset"] != "sealed"])
    return False


def ever_shown(workspace: Workspace) -> list[Item]:
    """The items that the open store has the text of: every version's, shadow's, and those of draws cut short."""
    rows = workspace.store.read("items", where=pl.col("subset") != "sealed")
    shadowed = shadow_items_of(workspace.store.read(SHADOW_ITEMS).unique("item_id"))
    return Recleaner(workspace).items(items_of(rows.unique("item_id")) + shadowed)


def shadow_items_of(rows: pl.DataFrame) -> list[Item]:
    return [Item(**row) for row in records(SHADOW_ITEMS, rows.drop("sample"))]


def items_of(rows: pl.DataFrame) -> list[Item]:
    return [_item(row) for row in records("items", rows)]


def without(items: Sequence[Item], item_ids: Sequence[str]) -> list[Item]:
    """The others, with the weight of those that go."""
    rows = frame("items", [_row(item) | {"set_version": "", "draw": ""} for item in items])
    return items_of(reweighted(rows, rows.filter(~pl.col("item_id").is_in(item_ids))))


def stored_digest(workspace: Workspace, version: str, draw: str) -> str:
    """A version's `set_digest`, from its items as they are stored now on both sides of the seal."""
    return _set_digest(_both_sides(workspace, draw, version))


def restate(workspace: Workspace) -> None:
    """After an erasure, bring each version's counts and digest into step with the items that it has left."""
    store = workspace.store
    for version in versions(workspace):
        about = _read(store, "task_sets", version)
        name = about["draw"][0]
        strata = _read(store, "strata", name, version)
        counted = frame("strata", _counted(records("strata", strata), _both_sides(workspace, name, version).to_dicts()))
        if not counted.equals(strata):
            store.rewrite(store.path("strata", name, version), counted.lazy())
        if (found := stored_digest(workspace, version, name)) != about["set_digest"][0]:
            store.rewrite(store.path("task_sets", version), about.lazy().with_columns(set_digest=pl.lit(found)))


def _listing(row: Record, discreet: Mapping[str, str]) -> dict[str, Any]:
    """All that the open store has of a sealed item. Its stratum's name must not give its outcome away."""
    shown = {key: row[key] for key in ("set_version", "draw", "item_id", "subset")}
    return shown | {"stratum": discreet.get(row["stratum"], row["stratum"])}


def _both_sides(workspace: Workspace, draw: str, version: str) -> pl.DataFrame:
    rows = _read(workspace.store, "items", draw, version)
    if "sealed" in rows["subset"]:
        rows = rows.update(_read(workspace.sealed_store, "items", draw, version), on="item_id")
    return rows


def _withdraw(winner: TaskSet, draw: str, open_ids: Sequence[str]) -> None:
    """A draw that lost may have seen other traffic, and have written openly what the winner has sealed."""
    store = winner.workspace.store
    store.rewrite(store.path("items", draw, winner.version), pl.LazyFrame(schema=contract("items").schema))
    sealed = winner.listed_ids.difference(item.item_id for item in winner.items)
    if exposed := sealed.intersection(open_ids):
        for file in store.files("outputs"):
            rows = store.read_files("outputs", [file])
            if not exposed.isdisjoint(rows["item_id"]):
                store.rewrite(file, rows.lazy().filter(~pl.col("item_id").is_in(list(exposed))))


def _read(store: Store, table: str, name: str, *folders: str) -> pl.DataFrame:
    return store.read_files(table, [store.path(table, name, *folders)])


def _counted(strata: Sequence[Record], items: Sequence[Record]) -> list[dict[str, Any]]:
    counts = Counter((item["stratum"], item["subset"]) for item in items)
    return [
        {**row, "open_items": counts[row["stratum"], "rotating"], "sealed_items": counts[row["stratum"], "sealed"]}
        for row in strata
    ]


def _set_digest(items: pl.DataFrame) -> str:
    return digest(items["item_id", "subset", "stratum", "weight", "release_weight"].sort("item_id").rows())


def _row(item: Item) -> dict[str, Any]:
    row = {name: getattr(item, name) for name in _ITEM_FIELDS}
    is_chat = not isinstance(item.input, str)
    return row | {"input": orjson.dumps(item.input).decode() if is_chat else item.input, "is_chat": is_chat}


def _item(row: dict[str, Any]) -> Item:
    if row["is_chat"]:
        row["input"] = orjson.loads(row["input"])
    return Item(**{name: row[name] for name in _ITEM_FIELDS})
