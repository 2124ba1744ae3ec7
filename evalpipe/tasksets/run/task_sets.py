"""Reads and writes versions of the task set. A version exists once its row in `task_sets` does.

Only `forget` and `clean` edit one. Its text is always read under the present privacy rules.
"""

import uuid
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from itertools import cycle
from typing import Any, Self

import polars as pl

from evalpipe.errors import EvalpipeError
from evalpipe.identity import digest
from evalpipe.privacy.coverage import Coverage
from evalpipe.privacy.run import erasures
from evalpipe.privacy.run.key import bound_key
from evalpipe.store.contracts import contract
from evalpipe.store.store import Record, Store, frame, now, records
from evalpipe.store.validation import enforce
from evalpipe.store.workspace import Workspace
from evalpipe.tasksets.item import IN_SHADOW, Item
from evalpipe.tasksets.outcomes import without_outcome
from evalpipe.tasksets.records import Provenance, StratumRecord, VersionRecord
from evalpipe.tasksets.removal import reweighted
from evalpipe.tasksets.reserve import Reserve
from evalpipe.tasksets.run import cases, reserve_rows, set_topics
from evalpipe.tasksets.run.item_rows import item_of, row_of
from evalpipe.tasksets.run.item_rows import items_of as items_of
from evalpipe.tasksets.run.recleaning import Recleaner
from evalpipe.tasksets.run.reserve_rows import RESERVE_ITEMS
from evalpipe.traffic.topics.names import TOPIC, Topics

SHADOW_ITEMS = "shadow_items"


@dataclass(frozen=True)
class TaskSet:
    """One version of the task set. It holds, reads and writes sealed items only if it is `unsealed`."""

    workspace: Workspace
    about: VersionRecord
    unsealed: bool = False
    from_reserve: tuple[Item, ...] = field(default=(), kw_only=True, repr=False)
    """The reserve items that `with_reserve` has put after the set's own."""
    cases_beside: str | None = field(default=None, kw_only=True)
    """The digest of the cases that are laid over a version that was drawn from logs."""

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
    def reserve_size(self) -> int:
        return sum(row.reserve_size for row in self.strata)

    @cached_property
    def slices(self) -> dict[str, list[str]]:
        return {row.stratum: row.slices for row in self.strata}

    @property
    def for_more_of_a_class(self) -> str | None:
        """The advice to give when one outcome has too few items and `rotate` would not help."""
        return None

    @cached_property
    def items(self) -> list[Item]:
        rows = [row for row in self._stored(self.workspace.store, "items") if row["subset"] != "sealed"]
        if self.unsealed and self.sealed_count:
            rows += self._stored(self.workspace.sealed_store, "items")
        written = cases.beside_logs(self.workspace, self.cases_beside) if self.cases_beside else []
        items = self.recleaner.items([*map(item_of, rows), *written])
        return [*set_topics.with_written_ones_placed(self.workspace, self.about.topics, items), *self.from_reserve]

    @cached_property
    def whole_reserve(self) -> Reserve:
        if not self.reserve_size:
            return Reserve()
        stored = reserve_rows.reserve_of(_read(self.workspace.store, RESERVE_ITEMS, self.about.draw, self.version))
        return replace(stored, items=self.recleaner.items(stored.items))

    @property
    def reserve(self) -> list[Item]:
        """Further requests, with no weights. Within each stratum they are in the order of its queue."""
        return self.whole_reserve.items

    @property
    def follow_up_ids(self) -> frozenset[str]:
        """The reserve items that were drawn only to follow up a pooled value. They are no part of a random sample."""
        return self.whole_reserve.follow_up_ids

    def with_reserve(self, items: Iterable[Item]) -> Self:
        """Return the same set, with these reserve items after its `items`. None is there twice."""
        held = {item.item_id for item in self.from_reserve}
        added = {item.item_id: item for item in items if item.item_id not in held}.values()
        view = replace(self, from_reserve=(*self.from_reserve, *added))
        # The view starts with everything that this set has cached, so that nothing is read again.
        vars(view).update(vars(self) | vars(view) | {"items": [*self.items, *added]})
        return view

    def narrowed_to(self, items: Sequence[Item]) -> Self:
        """Return the same set with only these items. What is stored through it counts for the whole set too."""
        view = replace(self)
        vars(view).update(vars(self) | {"items": list(items)})
        return view

    @cached_property
    def recleaner(self) -> Recleaner:
        return Recleaner(self.workspace)

    @cached_property
    def listed_ids(self) -> frozenset[str]:
        """The ids of all the items, the sealed ones included."""
        return frozenset(row["item_id"] for row in self._stored(self.workspace.store, "items"))

    @cached_property
    def sealed_ids(self) -> frozenset[str]:
        return frozenset(item.item_id for item in self.items if item.subset == "sealed")

    def read(self, table: str, system_id: str, where: pl.Expr | bool = True) -> pl.DataFrame:
        """Read a system's rows about these items, oldest first. The sealed store is read too if the set is unsealed."""
        stores = [self.workspace.store, *([self.workspace.sealed_store] if self.unsealed else [])]
        wanted = pl.col("item_id").is_in([item.item_id for item in self.items]) & where
        rows = pl.concat(store.read(table, system_id, where=wanted) for store in stores)
        return self.recleaner.rows(table, rows, self.items)

    def append(self, table: str, system_id: str, rows: Sequence[Record]) -> None:
        """Save a system's rows, with those about sealed items in the sealed store."""
        append_by_side(self.workspace, table, system_id, rows, self.sealed_ids)

    def _stored(self, store: Store, table: str) -> list[dict[str, Any]]:
        return records(table, _read(store, table, self.about.draw, self.version))


class WithStandIns(TaskSet):
    """Stands in for the sealed items when a release is priced, with as many unanswered copies of open ones."""

    @cached_property
    def model(self) -> TaskSet:
        """The stored set that the stand-ins are copied from."""
        return TaskSet(self.workspace, self.about)

    @property
    def reserve_size(self) -> int:
        return 0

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
    """List the versions, oldest first."""
    return sorted((file.stem for file in workspace.store.names("task_sets")), key=lambda name: int(name[1:]))


def next_version(workspace: Workspace) -> str:
    return f"v{len(versions(workspace)) + 1}"


def load(workspace: Workspace, version: str | None = None, *, unsealed: bool = False) -> TaskSet:
    """Load that version, or else the newest. The newest has the cases as their file holds them now."""
    config = workspace.config
    if config.cases and not config.logs and version is None:
        erasures.require_finished(workspace)
        # Another writer may take the next version for other cases. A set that was drawn from logs stays the newest.
        while not (
            versions(workspace) and as_stored(workspace).about.cases in (None, cases.state(workspace, config.cases))
        ):
            cases.save_as_version(workspace, config.cases, next_version(workspace))
        task_set = as_stored(workspace, unsealed=unsealed)
    elif version is None:
        task_set = replace(drawn(workspace), unsealed=unsealed)
    else:
        task_set = as_stored(workspace, version, unsealed=unsealed)
    if config.cases and not task_set.about.cases and task_set.version == versions(workspace)[-1]:
        return replace(task_set, cases_beside=cases.save_beside_logs(workspace, config.cases))
    return task_set


def drawn(workspace: Workspace) -> TaskSet:
    """Load the newest version without the cases, for what is about the traffic."""
    if (task_set := as_stored(workspace)).about.cases:
        raise EvalpipeError("No task set has been drawn from logs yet. Run `evalpipe freeze` to draw one.")
    return task_set


def newest_topics(workspace: Workspace) -> Topics | None:
    """Return the topics that new traffic is given, if the project has fitted any."""
    if TOPIC not in workspace.config.task_set.strata or not (known := versions(workspace)):
        return None
    [about] = records("task_sets", _read(workspace.store, "task_sets", known[-1]))
    return VersionRecord.from_row(about).topics


def as_stored(workspace: Workspace, version: str | None = None, *, unsealed: bool = False) -> TaskSet:
    """Load that version, or else the newest, without a look at the file of cases."""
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
    before_commit: Callable[[], object] = lambda: None,
    reserve: Reserve | None = None,
) -> bool:
    """Write a new version, whole or not at all. Return False if another writer made that version first.

    `before_commit` writes what the version must not exist without. By then the open store lists its items.
    """
    keys = {"set_version": version, "draw": uuid.uuid4().hex[:16]}
    rows = [row_of(item) | keys for item in items]
    further = reserve_rows.rows_of(reserve or Reserve(), keys)
    strata_rows = [row | keys for row in _with_item_counts(list(map(asdict, strata)), rows, further)]
    enforce("strata", frame("strata", strata_rows))
    enforce("items", frame("items", rows))
    if len(further):
        enforce(RESERVE_ITEMS, further)

    from evalpipe.tasksets.fingerprints import fingerprint

    store, key = workspace.store, bound_key(workspace)
    if sealed := [row for row in rows if row["subset"] == "sealed"]:
        workspace.sealed_store.create("items", keys["draw"], sealed, version)
    open_names = {row.stratum: without_outcome(row.slices) for row in strata if workspace.config.predictions}
    listed = [
        _sealed_listing(row, open_names) | {"fingerprint": fingerprint(item, key)} if item.subset == "sealed" else row
        for item, row in zip(items, rows, strict=True)
    ]
    store.create("items", keys["draw"], listed, version)
    if len(further):
        store.create(RESERVE_ITEMS, keys["draw"], further, version)
    store.create("strata", keys["draw"], strata_rows, version)
    before_commit()
    drawn = {**about.columns(), **keys, "frozen_at": now()}
    drawn["privacy"] = Coverage.of(workspace).model_dump()
    if store.create("task_sets", version, [drawn | {"set_digest": _set_digest(frame("items", rows), further)}]):
        return True
    open_ids = [row["item_id"] for row in rows if row["subset"] != "sealed"]
    _withdraw(as_stored(workspace, version), keys["draw"], [*open_ids, *further["item_id"]])
    return False


def ever_shown(workspace: Workspace, *, with_reserves: bool = True) -> list[Item]:
    """Return every item whose text the open store has: from any version or reserve, shadow, or an unfinished draw."""
    rows = workspace.store.read("items", where=pl.col("subset") != "sealed")
    shadowed = shadow_items_of(workspace.store.read(SHADOW_ITEMS).unique("item_id"))
    reserved = reserve_rows.items_of(workspace.store.read(RESERVE_ITEMS).unique("item_id")) if with_reserves else []
    return Recleaner(workspace).items(items_of(rows.unique("item_id")) + reserved + shadowed)


def shadow_items_of(rows: pl.DataFrame) -> list[Item]:
    return [Item(**row, since_version=IN_SHADOW) for row in records(SHADOW_ITEMS, rows.drop("sample"))]


def without(items: Sequence[Item], item_ids: Sequence[str]) -> list[Item]:
    """Remove these items, and give their weight to the others."""
    rows = frame("items", [row_of(item) | {"set_version": "", "draw": ""} for item in items])
    return items_of(reweighted(rows, rows.filter(~pl.col("item_id").is_in(item_ids))))


def stored_digest(workspace: Workspace, version: str, draw: str) -> str:
    """Compute a version's `set_digest` from its open and sealed items and its reserve, as they are stored now."""
    return _set_digest(_both_sides(workspace, draw, version), _stored_reserve(workspace, draw, version))


def restate(workspace: Workspace) -> None:
    """After an erasure, bring each version's counts and digest into step with the items that it has left."""
    store = workspace.store
    for version in versions(workspace):
        about = _read(store, "task_sets", version)
        draw = about["draw"][0]
        strata = _read(store, "strata", draw, version)
        items, reserve = _both_sides(workspace, draw, version).to_dicts(), _stored_reserve(workspace, draw, version)
        counted = frame("strata", _with_item_counts(records("strata", strata), items, reserve))
        if not counted.equals(strata):
            store.rewrite(store.path("strata", draw, version), counted.lazy())
        if (set_digest := stored_digest(workspace, version, draw)) != about["set_digest"][0]:
            store.rewrite(store.path("task_sets", version), about.lazy().with_columns(set_digest=pl.lit(set_digest)))


def _sealed_listing(row: Record, open_names: Mapping[str, str]) -> dict[str, Any]:
    """Return all that the open store keeps of a sealed item. Its stratum's name must not give its outcome away."""
    shown = {key: row[key] for key in ("set_version", "draw", "item_id", "subset")}
    return shown | {"stratum": open_names.get(row["stratum"], row["stratum"])}


def _both_sides(workspace: Workspace, draw: str, version: str) -> pl.DataFrame:
    rows = _read(workspace.store, "items", draw, version)
    if "sealed" in rows["subset"]:
        rows = rows.update(_read(workspace.sealed_store, "items", draw, version), on="item_id")
    return rows


def _stored_reserve(workspace: Workspace, draw: str, version: str) -> pl.DataFrame:
    store = workspace.store
    files = [store.path(RESERVE_ITEMS, draw, version)] if store.has(RESERVE_ITEMS, draw, version) else []
    return store.read_files(RESERVE_ITEMS, files)


def _withdraw(winner: TaskSet, draw: str, open_ids: Sequence[str]) -> None:
    """Empty a draw that lost the race, since it may have written openly what the winning draw has sealed."""
    store = winner.workspace.store
    for table in ("items", RESERVE_ITEMS):
        if store.has(table, draw, winner.version):
            store.rewrite(store.path(table, draw, winner.version), pl.LazyFrame(schema=contract(table).schema))
    sealed = winner.listed_ids.difference(item.item_id for item in winner.items)
    if exposed := sealed.intersection(open_ids):
        for file in store.files("outputs"):
            rows = store.read_files("outputs", [file])
            if not exposed.isdisjoint(rows["item_id"]):
                store.rewrite(file, rows.lazy().filter(~pl.col("item_id").is_in(list(exposed))))


def _read(store: Store, table: str, name: str, *folders: str) -> pl.DataFrame:
    return store.read_files(table, [store.path(table, name, *folders)])


def _with_item_counts(strata: Sequence[Record], items: Sequence[Record], reserve: pl.DataFrame) -> list[dict[str, Any]]:
    counts = Counter((item["stratum"], item["subset"]) for item in items)
    reserved = Counter(reserve["stratum"])
    return [
        {**row, "open_items": counts[row["stratum"], "rotating"], "sealed_items": counts[row["stratum"], "sealed"]}
        | {"reserve_size": reserved[row["stratum"]]}
        for row in strata
    ]


def _set_digest(items: pl.DataFrame, reserve: pl.DataFrame) -> str:
    weighted = items["item_id", "subset", "stratum", "weight", "release_weight"].sort("item_id").rows()
    return digest(weighted + reserve["item_id", "stratum", "place", "is_follow_up"].sort("item_id").rows())
