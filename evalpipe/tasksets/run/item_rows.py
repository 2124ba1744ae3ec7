"""Turns items into rows of the table `items`, and back."""

from dataclasses import fields
from typing import Any

import orjson
import polars as pl

from evalpipe.store.store import records
from evalpipe.tasksets.item import Item

_ITEM_FIELDS = [column.name for column in fields(Item)]


def row_of(item: Item) -> dict[str, Any]:
    row = {name: getattr(item, name) for name in _ITEM_FIELDS}
    is_chat = not isinstance(item.input, str)
    return row | {"input": orjson.dumps(item.input).decode() if is_chat else item.input, "is_chat": is_chat}


def item_of(row: dict[str, Any]) -> Item:
    if row["is_chat"]:
        row["input"] = orjson.loads(row["input"])
    row["pinned"] = bool(row["pinned"])
    return Item(**{name: row[name] for name in _ITEM_FIELDS})


def items_of(rows: pl.DataFrame) -> list[Item]:
    return [item_of(row) for row in records("items", rows)]
