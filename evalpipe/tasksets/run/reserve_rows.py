"""Turns a reserve into rows of the table `reserve_items`, and back."""

from collections import Counter
from collections.abc import Mapping

import orjson
import polars as pl

from evalpipe.store.store import frame, records
from evalpipe.tasksets.item import Item
from evalpipe.tasksets.reserve import Reserve

RESERVE_ITEMS = "reserve_items"
_AS_IN_THE_ITEM = (
    "item_id", "request_id", "stratum", "context", "reference", "attributes", "replaced", "input_digest",
    "session_digest", "logged_values", "tools", "tool_results", "media",
)  # fmt: skip


def rows_of(reserve: Reserve, keys: Mapping[str, str]) -> pl.DataFrame:
    """`keys` holds the version and the draw."""
    rows, lengths = [], Counter[str]()
    for item in reserve.items:
        lengths[item.stratum] += 1
        is_chat = not isinstance(item.input, str)
        rows.append(
            {name: getattr(item, name) for name in _AS_IN_THE_ITEM}
            | {"input": orjson.dumps(item.input).decode() if is_chat else item.input, "is_chat": is_chat}
            | {"place": lengths[item.stratum], "is_follow_up": item.item_id in reserve.follow_up_ids, **keys}
        )
    return frame(RESERVE_ITEMS, rows)


def reserve_of(rows: pl.DataFrame) -> Reserve:
    return Reserve(items_of(rows.sort("stratum", "place")), frozenset(rows.filter("is_follow_up")["item_id"]))


def items_of(rows: pl.DataFrame) -> list[Item]:
    items = []
    for row in records(RESERVE_ITEMS, rows.select(*_AS_IN_THE_ITEM, "input", "is_chat")):
        if row.pop("is_chat"):
            row["input"] = orjson.loads(row["input"])
        items.append(Item(**row, subset="reserve"))
    return items
