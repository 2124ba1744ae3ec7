"""Versions of the task set in the store. A version exists once its row in `task_sets` does, and never changes."""

import uuid
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from itertools import cycle
from typing import Any

import orjson
import polars as pl

from evalpipe.config.project import Project
from evalpipe.errors import EvalpipeError
from evalpipe.identity import digest
from evalpipe.store.contracts import enforce
from evalpipe.store.store import Record, Store, frame, now, records
from evalpipe.tasksets.item import Item


@dataclass(frozen=True)
class TaskSet:
    """One version. Only with `unsealed` does it hold, read or write anything sealed."""

    project: Project
    about: Mapping[str, Any]
    """Its row in `task_sets`."""
    unsealed: bool = False

    @property
    def version(self) -> str:
        return str(self.about["set_version"])

    @cached_property
    def strata(self) -> list[dict[str, Any]]:
        return self._stored(Store.of(self.project), "strata")

    @property
    def slices(self) -> dict[str, list[str]]:
        return {row["stratum"]: row["slices"] for row in self.strata}

    @cached_property
    def items(self) -> list[Item]:
        rows = [row for row in self._stored(Store.of(self.project), "items") if row["subset"] != "sealed"]
        if self.unsealed and any(row["sealed_items"] for row in self.strata):
            rows += self._stored(Store.sealed(self.project), "items")
        return [_item(row) for row in rows]

    @cached_property
    def listed_ids(self) -> frozenset[str]:
        """Every item's id, the sealed ones' too."""
        return frozenset(row["item_id"] for row in self._stored(Store.of(self.project), "items"))

    @cached_property
    def sealed_ids(self) -> frozenset[str]:
        return frozenset(item.item_id for item in self.items if item.subset == "sealed")

    def read(self, table: str, system_id: str, where: pl.Expr | bool = True) -> pl.DataFrame:
        """A system's rows about these items, from both sides of the seal if it is open. The oldest come first."""
        stores = [Store.of(self.project), *([Store.sealed(self.project)] if self.unsealed else [])]
        mine = pl.col("item_id").is_in([item.item_id for item in self.items]) & where
        return pl.concat(store.read(table, system_id, where=mine) for store in stores)

    def append(self, table: str, system_id: str, rows: Sequence[Record]) -> None:
        """Save a system's rows, each on its item's side of the seal."""
        append_by_side(self.project, table, system_id, rows, self.sealed_ids)

    def _stored(self, store: Store, table: str) -> list[dict[str, Any]]:
        file = store.path(table, self.about["draw"], self.version)
        return records(table, store.read_files(table, [file]))


class WithStandIns(TaskSet):
    """As many unanswered items as are sealed, modelled on the open ones, for pricing a release."""

    @cached_property
    def items(self) -> list[Item]:
        models = cycle(TaskSet(self.project, self.about).items)
        return [
            replace(model, item_id=f"stand-in-{number}", input=f"{number} {model.input}")
            for number, model in zip(range(sum(row["sealed_items"] for row in self.strata)), models, strict=False)
        ]


def append_by_side(
    project: Project, table: str, system_id: str, rows: Sequence[Record], sealed: frozenset[str]
) -> None:
    shared = {"system_id": system_id, "created_at": now()}
    Store.of(project).append(table, [{**row, **shared} for row in rows if row["item_id"] not in sealed], system_id)
    if hidden := [{**row, **shared} for row in rows if row["item_id"] in sealed]:
        Store.sealed(project).append(table, hidden, system_id)


def versions(project: Project) -> list[str]:
    """Oldest first."""
    return sorted((file.stem for file in Store.of(project).files("task_sets")), key=lambda name: int(name[1:]))


def next_version(project: Project) -> str:
    return f"v{len(versions(project)) + 1}"


def load(project: Project, version: str | None = None, *, unsealed: bool = False) -> TaskSet:
    """That version, or the newest."""
    known = versions(project)
    if not known:
        raise EvalpipeError("There is no task set yet. Run `evalpipe freeze` to draw one from the logs.")
    if version is not None and version not in known:
        raise EvalpipeError(f'There is no task set "{version}". The newest is {known[-1]}.')
    store = Store.of(project)
    [about] = records("task_sets", store.read_files("task_sets", [store.path("task_sets", version or known[-1])]))
    return TaskSet(project, about, unsealed)


def save(project: Project, version: str, items: Sequence[Item], strata: Sequence[Record], about: Record) -> bool:
    """Write a new version, whole or not at all. False if another writer made that version first."""
    marks = {"set_version": version, "draw": uuid.uuid4().hex[:16]}
    counts = Counter((item.stratum, item.subset) for item in items)
    strata = [
        {
            **row,
            **marks,
            "open_items": counts[row["stratum"], "rotating"],
            "sealed_items": counts[row["stratum"], "sealed"],
        }
        for row in strata
    ]
    rows = [_row(item) | marks for item in items]
    enforce("strata", [frame("strata", strata)])
    enforce("items", [frame("items", rows)])

    store = Store.of(project)
    if sealed := [row for row in rows if row["subset"] == "sealed"]:
        Store.sealed(project).create("items", marks["draw"], sealed, version)
    shown = ("set_version", "draw", "item_id", "subset", "stratum")
    listed = [{key: row[key] for key in shown} if row["subset"] == "sealed" else row for row in rows]
    store.create("items", marks["draw"], listed, version)
    store.create("strata", marks["draw"], strata, version)
    contents = [[item.item_id, item.subset, item.stratum, item.weight, item.release_weight] for item in items]
    digests = {"set_digest": digest(contents), "sealed_digest": digest([row["item_id"] for row in sealed])}
    return store.create("task_sets", version, [{**about, **marks, **digests, "frozen_at": now()}])


def _row(item: Item) -> dict[str, Any]:
    row = {field.name: getattr(item, field.name) for field in fields(Item)}
    is_chat = not isinstance(item.input, str)
    return row | {"input": orjson.dumps(item.input).decode() if is_chat else item.input, "is_chat": is_chat}


def _item(row: dict[str, Any]) -> Item:
    if row["is_chat"]:
        row["input"] = orjson.loads(row["input"])
    return Item(**{field.name: row[field.name] for field in fields(Item)})
