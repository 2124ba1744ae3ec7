"""Rewrites what is stored under the privacy rules as they are now.

Whatever quotes an item is rewritten before the item, and the record of the rules comes last. So a run that was cut
short leaves the rules in force on reading, and the next one finishes the work.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import orjson
import polars as pl

from evalpipe.calls.journal import JOURNAL_FILE, open_journal
from evalpipe.maintenance.run import rewriting
from evalpipe.privacy.coverage import Coverage
from evalpipe.privacy.run import erasures
from evalpipe.privacy.run.key import bound_key, project_key
from evalpipe.progress import track
from evalpipe.store import sealed_access
from evalpipe.store.contracts import contract, tables
from evalpipe.store.store import Record, Store, frame, records
from evalpipe.store.tombstones import Tombstones
from evalpipe.store.workspace import Workspace
from evalpipe.tasksets.item import Item
from evalpipe.tasksets.output import Output
from evalpipe.tasksets.run import reserve_rows, task_sets
from evalpipe.tasksets.run.recleaning import QUOTING, Recleaner
from evalpipe.tasksets.run.reserve_rows import RESERVE_ITEMS
from evalpipe.traffic.attributes import WITHHELD

_ITEM_TABLES = ("labelled_requests", task_sets.SHADOW_ITEMS, RESERVE_ITEMS, "items")
_RESULT_TABLES = ("decisions", "shadow_decisions", "qualifications")
_TRAFFIC_TABLES = ("traffic", "traffic_revisions")
_ITEM_PARTS = ("context", "reference", "attributes", "replaced", "tools", "tool_results", "media")


@dataclass(frozen=True)
class Cleaned:
    rows: dict[str, int]
    """The number of rows whose text changed, by table. Only the open store counts, so that nothing sealed shows."""
    dry_run: bool


@dataclass(frozen=True)
class _Change:
    store: Store
    table: str
    file: Path
    rows: pl.DataFrame
    """The file is to be rewritten with these rows."""
    changed: pl.DataFrame


def run(workspace: Workspace, touched: Tombstones, *, dry_run: bool = False) -> Cleaned:
    """Clean both stores. The ids of the items that change are added to `touched`, for the databases that quote them."""
    erasures.require_finished(workspace)
    with rewriting.alone(workspace), track("Cleaning"):
        sealed_access.require(workspace, "Cleaning the store", "Nothing was changed.")
        stores = rewriting.sound_stores(workspace, all_needed=True)
        project_key(workspace) if dry_run else bound_key(workspace)
        cleaning = _Cleaning(Recleaner(workspace), stores)
        changes = list(cleaning.changes())
        if not dry_run:
            _sweep_local_databases(cleaning, changes, touched)
            for change in changes:
                change.store.rewrite(change.file, change.rows.lazy())
            rewriting.remove_leftovers(stores)
            stores[0].disk.drop_stray_copies()
            _record_rules(workspace)
    counts = Counter[str]()
    for change in changes:
        if change.store == stores[0]:
            counts[change.table] += len(change.changed)
    return Cleaned(dict(counts), dry_run)


@dataclass(frozen=True)
class _Cleaning:
    recleaner: Recleaner
    stores: list[Store]

    @cached_property
    def items(self) -> dict[str, Item]:
        """Clean every stored item, and return them by id."""
        items: list[Item] = []
        for store in self.stores:
            items += task_sets.items_of(store.read("items").drop_nulls("input"))
            items += reserve_rows.items_of(store.read(RESERVE_ITEMS))
            items += task_sets.shadow_items_of(store.read(task_sets.SHADOW_ITEMS))
            items += (Item(**row["item"]) for row in records("labelled_requests", store.read("labelled_requests")))
        return {item.item_id: item for item in self.recleaner.items(items)}

    def changes(self) -> Iterator[_Change]:
        about_items = [table for table in tables() if _may_quote_its_item(table)]
        for table in (*about_items, *_RESULT_TABLES, "prompts", *_TRAFFIC_TABLES, *_ITEM_TABLES):
            for store in self.stores:
                for file in store.files(table):
                    stored = store.read_files(table, [file])
                    clean = self._cleaned(table, stored)
                    if len(changed := clean.join(stored, on=stored.columns, how="anti", nulls_equal=True)):
                        yield _Change(store, table, file, clean, changed)

    def _cleaned(self, table: str, rows: pl.DataFrame) -> pl.DataFrame:
        if table in _TRAFFIC_TABLES:
            withheld = {text: self._attributes(text) for text in rows["attributes"].drop_nulls().unique()}
            return rows.with_columns(pl.col("attributes").replace(withheld)) if withheld else rows
        if _may_quote_its_item(table):
            return self.recleaner.rows(table, rows, list(self.items.values()))
        columns_of: Mapping[str, Callable[[Record], Record]] = {
            "items": self._item,
            RESERVE_ITEMS: self._item,
            task_sets.SHADOW_ITEMS: self._item,
            "labelled_requests": self._labelled_request,
            "prompts": lambda row: {"text": self.recleaner.text(row["text"], Item("", ""))},
        }
        stored = records(table, rows)
        new_columns = columns_of.get(table, lambda row: self.recleaner.quotes(row, self.items))
        clean = [row | dict(new_columns(row)) for row in stored]
        return rows if clean == stored else frame(table, clean)

    def _item(self, row: Record) -> Record:
        if row["input"] is None:
            return {}
        item = self.items[row["item_id"]]
        text = orjson.dumps(item.input).decode() if row.get("is_chat") else item.input
        return {"input": text, **{name: getattr(item, name) for name in _ITEM_PARTS}}

    def _labelled_request(self, row: Record) -> Record:
        item = self.items[row["item_id"]]
        output = self.recleaner.output(Output(**row["output"]), item)
        return {
            "item": row["item"] | {name: getattr(item, name) for name in ("input", *_ITEM_PARTS)},
            "output": {name: getattr(output, name) for name in row["output"]},
        }

    def _attributes(self, text: str) -> str:
        stored = orjson.loads(text)
        clean = {name: WITHHELD if self._is_personal(name, value) else value for name, value in stored.items()}
        return text if clean == stored else orjson.dumps(clean).decode()

    def _is_personal(self, attribute: str, value: object) -> bool:
        rules, logs = self.recleaner.rules, self.recleaner.workspace.config.logs
        if not isinstance(value, str):
            return False
        field = logs.attributes.get(attribute, attribute) if logs else attribute
        return field in self._name_fields or any(rules.seeks(match.kind) for match in rules.hidden(value, attribute))

    @cached_property
    def _name_fields(self) -> list[str]:
        return Coverage.of(self.recleaner.workspace).names


def _may_quote_its_item(table: str) -> bool:
    columns = contract(table).schema
    return table == "outputs" or ("item_id" in columns and any(name in columns for name in QUOTING))


def _sweep_local_databases(cleaning: _Cleaning, changes: list[_Change], touched: Tombstones) -> None:
    """Remove the changed items from the local databases, along with answers that only the journal holds."""
    workspace = cleaning.recleaner.workspace
    item_ids = {
        item_id for change in changes if "item_id" in change.changed.columns for item_id in change.changed["item_id"]
    }
    if (workspace.local / JOURNAL_FILE).exists():
        with open_journal(workspace) as journal:
            for item_id, answer in journal.every_answer():
                texts = [
                    answer.get(name) for name in ("text", "context", "tool_calls", "trajectory", "error", *QUOTING)
                ]
                if cleaning.recleaner.text(texts, cleaning.items.get(item_id) or Item(item_id, "")) != texts:
                    item_ids.add(item_id)
    touched.add("id", item_ids)
    touched.add("mention", item_ids)
    if item_ids:
        rewriting.sweep_local_databases(workspace, touched, "clean")


def _record_rules(workspace: Workspace) -> None:
    store = workspace.store
    coverage = Coverage.of(workspace).model_dump()
    for file in store.files("task_sets"):
        [about] = records("task_sets", store.read_files("task_sets", [file]))
        if about["privacy"] != coverage:
            store.rewrite(file, frame("task_sets", [about | {"privacy": coverage}]).lazy())
