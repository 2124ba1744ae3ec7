"""What else must go when a step is forgotten, since each step of a conversation holds the ones before it."""

from collections.abc import Sequence

import polars as pl

from evalpipe.store.contracts import tables
from evalpipe.store.engine import connect
from evalpipe.store.store import Store
from evalpipe.store.sweeping import Hit
from evalpipe.store.tombstones import EVERY_STEP, Tombstones, identifying_columns

_STEP = r"#\d+$"
_ROW_ID = pl.col("request_id").str.replace(_STEP, "")


def with_every_step(store: Store, tombstones: Tombstones, row_ids: Sequence[str]) -> list[str]:
    """Mark every step of these rows and of the rows linked to them. Return a step's id for each row that has one."""
    rows = {*row_ids, *_linked_rows(store, tombstones.key, row_ids)}
    holding = (table for table in tables() if "request_id" in identifying_columns(table))
    steps = {step for table in holding for step in store.read(table, where=_ROW_ID.is_in(list(rows)))["request_id"]}
    tombstones.add("id", [*steps, *(row_id + EVERY_STEP for row_id in rows)])
    by_row = {step.rpartition("#")[0]: step for step in steps}
    return [by_row.get(row_id, row_id) for row_id in row_ids]


def mark_histories(store: Store, tombstones: Tombstones, hits: Sequence[Hit]) -> None:
    """Mark the inputs that only erased steps have. A row that is logged later and continues them is known by these."""
    erased = {request for hit in hits if hit.table == "traffic" for request in hit.rows["request_id"]}
    is_erased = pl.col("request_id").is_in(list(erased))
    if digests := set(
        store.read("traffic", where=is_erased & pl.col("request_id").str.contains(_STEP))["input_digest"]
    ):
        shared = store.read("traffic", where=pl.col("input_digest").is_in(list(digests)) & ~is_erased)
        tombstones.add("step", digests - set(shared["input_digest"]))


def _linked_rows(store: Store, key: bytes, row_ids: Sequence[str]) -> list[str]:
    """Return the rows of the same conversations, where the logs name no session by which those could be erased.

    The session of such a conversation is made from the id of one of its rows, as in logged_steps.sql.
    """
    sessions = store.read("traffic", where=_ROW_ID.is_in(list(row_ids)))["session_digest"].drop_nulls()
    steps = store.read("traffic", where=pl.col("session_digest").is_in(sessions.to_list()))
    rows = steps.select("session_digest", row_id=_ROW_ID).unique()
    with connect() as connection:
        named_after = "select (md5_number(? || ' conversation ' || unnest(?::varchar[])) >> 65)::bigint"
        derived = [
            digest for (digest,) in connection.execute(named_after, [key.hex(), list(rows["row_id"])]).fetchall()
        ]
    return rows.filter(pl.col("session_digest").is_in(derived))["row_id"].to_list()
