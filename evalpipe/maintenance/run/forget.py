"""Erases requests, or people's sessions, from the store.

Everything that is to go gets a tombstone before any of it goes, and each later step works from the tombstones. So an
erasure that was cut short can be finished without its id. No message here depends on what is sealed.
"""

import time
import uuid
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import polars as pl

from evalpipe.errors import EvalpipeError
from evalpipe.labels.run.labels import outside_id
from evalpipe.maintenance.run import rewriting
from evalpipe.maintenance.run.forgotten_steps import mark_histories, with_every_step
from evalpipe.maintenance.run.quoting_prompts import items_in, quoting_prompts
from evalpipe.privacy.run import erasures
from evalpipe.privacy.run.key import bound_key, key_digest, project_key
from evalpipe.progress import track
from evalpipe.store import sealed_access
from evalpipe.store.contracts import tables
from evalpipe.store.engine import connect
from evalpipe.store.store import Store, now, records
from evalpipe.store.sweeping import Hit, follow, marked_rows, scrubbed_files
from evalpipe.store.tombstones import Tombstones, identifying_columns
from evalpipe.store.workspace import Workspace
from evalpipe.tasksets.freezing import plain_input
from evalpipe.tasksets.item import FROM_CASES
from evalpipe.tasksets.removal import reweighted
from evalpipe.tasksets.run import task_sets
from evalpipe.traffic.run.ids import RequestIds


@dataclass(frozen=True, kw_only=True)
class Forgotten:
    """The result of `forget`. It names no id, and counts only what the open store held."""

    requests: int
    rows: dict[str, int]
    """The number of rows erased from each table."""
    ids: int
    not_found: int
    sessions: bool
    dry_run: bool
    finished: int
    """The number of earlier erasures that had been cut short."""
    sealed_store: bool
    """Whether the sealed store was in reach."""


def run(workspace: Workspace, ids: Sequence[str], *, sessions: bool = False, dry_run: bool = False) -> Forgotten:
    """Erase these requests or sessions. With no ids, finish what was cut short and erase whatever has come back."""
    before = erasures.begun(workspace)
    result = _run(workspace, ids, sessions, dry_run)
    # An erasure on another machine may have rewritten a file from a copy that still had these rows, or this one theirs.
    if not dry_run and len(erasures.begun(workspace) - before) > 1:
        run(workspace, [])
    return result


def _run(workspace: Workspace, ids: Sequence[str], sessions: bool, dry_run: bool) -> Forgotten:
    ids = [given.strip() for given in ids]
    if not all(ids) or (sessions and not ids):
        raise EvalpipeError("The id is empty. Give a request's id, or a session's with --session.")
    if not (ids or erasures.state(workspace)):
        raise EvalpipeError("Nothing has been forgotten yet. Give a request's id, or a session's with --session.")
    with rewriting.alone(workspace), track("Erasing"):
        stores = rewriting.sound_stores(workspace, all_needed=bool(ids or erasures.unfinished(workspace)))
        key = _key(workspace)
        known = replace(erasures.tombstones(workspace), key=key)
        tombstones = Tombstones(key, set(known.digests))
        not_found = _mark_given(workspace, tombstones, ids, sessions)
        hits = _trace(stores[:1], tombstones)
        mark_histories(workspace.store, tombstones, hits)
        if hits and len(stores) == 1:
            sealed_access.require(workspace, "Every erasure", "Nothing was erased.")
        result = Forgotten(
            requests=_count_requests(hits),
            rows=_count_rows(hits),
            ids=len(ids),
            not_found=not_found,
            sessions=sessions,
            dry_run=dry_run,
            finished=len(erasures.unfinished(workspace)),
            sealed_store=len(stores) > 1,
        )
        if not dry_run:
            everywhere = _trace(stores, Tombstones(key, set(tombstones.digests)))
            tombstones.digests |= quoting_prompts(workspace, key, everywhere)
            _erase(workspace, stores, known, tombstones, result)
    return result


def _erase(
    workspace: Workspace, stores: Sequence[Store], known: Tombstones, tombstones: Tombstones, result: Forgotten
) -> None:
    open_digests = tombstones.digests - known.digests
    tombstones.digests |= erasures.tombstones(workspace, stores[1:]).digests
    before = set(tombstones.digests)
    hits = _trace(stores, tombstones)
    quoting = [
        (store, *scrubbed)
        for store in stores
        for table in tables()
        for scrubbed in scrubbed_files(store, table, tombstones)
    ]
    if result.ids or hits or quoting:
        bound_key(workspace)
        for store in stores:
            store.disk.require_writable(store.root, to_erase=True)
        row = {"erasure": f"{time.time_ns()}-{uuid.uuid4().hex[:12]}", "stage": "begun", "recorded_at": now()}
        row |= {"requests": result.requests if result.ids else 0, "key_digest": key_digest(tombstones.key)}
        # A tombstone that only the sealed store led to would tell, by being there, that the request was sealed.
        for store, digests in zip(stores, (open_digests, tombstones.digests - before), strict=False):
            store.create(erasures.TABLE, f"{row['erasure']}-begun", [{**row, "marks": sorted(digests)}])
    for hit in hits:
        rows = hit.remaining()
        if hit.table == "items":
            rows = reweighted(hit.store.read_files(hit.table, [hit.file]), rows.collect()).lazy()
        hit.store.rewrite(hit.file, rows)
    for store, file, clean in quoting:
        store.rewrite(file, clean.lazy())
    for file in stores[0].files("prompts"):
        if not tombstones.digests.isdisjoint((rows_of_prompt := stores[0].read_files("prompts", [file]))["prompt"]):
            stores[0].rewrite(file, rows_of_prompt.clear().lazy())
    if unfinished := erasures.unfinished(workspace):
        task_sets.restate(workspace)
        _unsettle_decisions(stores[0])
        rewriting.remove_leftovers(stores)
    stores[0].disk.drop_stray_copies()
    rewriting.sweep_local_databases(workspace, tombstones, "forget")
    for begun in records(erasures.TABLE, stores[0].read(erasures.TABLE)):
        if begun["erasure"] in unfinished:
            finished = begun | {"stage": "finished", "recorded_at": now(), "marks": []}
            stores[0].create(erasures.TABLE, f"{begun['erasure']}-finished", [finished])


def _key(workspace: Workspace) -> bytes:
    store = workspace.store
    used = pl.concat(store.read(table)["key_digest"] for table in (erasures.TABLE, "log_files", "task_sets"))
    return project_key(workspace, next(iter(used.drop_nulls()), None))


def _mark_given(workspace: Workspace, tombstones: Tombstones, ids: Sequence[str], sessions: bool) -> int:
    """Add tombstones for the ids. Return how many of them are neither in the store nor forgotten already."""
    store, request_ids = workspace.store, RequestIds(workspace)
    stored_ids = list(map(request_ids.stored, ids))
    if not sessions and workspace.config.logs and workspace.config.logs.turns == "all":
        stored_ids = with_every_step(store, tombstones, [request_ids.split(given)[0] for given in stored_ids])
    if sessions and store.read("log_files")["key_digest"].is_null().all():
        raise EvalpipeError("The logs that were ingested have no sessions. Set logs.fields.session, or give requests.")
    with connect() as connection:
        as_in_traffic = "select (md5_number(? || unnest(?::varchar[])) >> 65)::bigint"
        digested = [
            digest for (digest,) in connection.execute(as_in_traffic, [tombstones.key.hex(), list(ids)]).fetchall()
        ]
    requests, known_sessions = _stored(store, "request_id", stored_ids), _stored(store, "session_digest", digested)
    items = store.read("items", where=pl.col("item_id").is_in(list(ids)))
    is_written = (pl.col("subset") == "adversarial") | (pl.col("since_version") == FROM_CASES)
    written_ids = set(items.filter(pl.col("request_id").is_null(), is_written)["item_id"])
    item_ids = {*items["item_id"], *store.read("reserve_items", where=pl.col("item_id").is_in(list(ids)))["item_id"]}
    not_found = 0
    for given, request, session in zip(ids, stored_ids, digested, strict=True):
        is_request, is_session = request in requests or given in written_ids, session in known_sessions
        if not (is_session if sessions else is_request):
            if is_session or is_request:
                advice = "a request's id. Leave out --session" if sessions else "a session's id. Add --session"
                raise EvalpipeError(f'Nothing was erased, as "{given}" is {advice}.')
            if given in item_ids:
                raise EvalpipeError(f'Nothing was erased, as "{given}" is an item\'s id. Give its request_id.')
            not_found += not (tombstones.has("session", session) if sessions else tombstones.has("id", request))
    tombstones.add(*(("session", digested) if sessions else ("id", stored_ids)))
    return not_found


def _stored(store: Store, column: str, values: Sequence[object]) -> set[object]:
    among = pl.col(column).is_in(list(values))
    holding = (table for table in tables() if column in identifying_columns(table))
    return {value for table in holding for value in store.read(table, where=among)[column]}


def _trace(stores: Sequence[Store], tombstones: Tombstones) -> list[Hit]:
    """Add tombstones for everything that the present ones lead to, and return every row that then has one."""
    while True:
        before = len(tombstones.digests)
        with connect() as connection:
            places = ((store, table) for store in stores for table in tables())
            hits = [hit for place in places for hit in marked_rows(connection, *place, tombstones)]
        for hit in hits:
            follow(hit, tombstones)
            if "request_id" in hit.rows.columns:
                tombstones.add("id", map(outside_id, hit.rows["request_id"].drop_nulls()))
            if hit.store == stores[0]:
                # The team has seen it, so another person's repeat of it must never be sealed.
                tombstones.add("input", map(plain_input, items_in(hit)))
        if len(tombstones.digests) == before:
            return hits


def _count_requests(hits: Sequence[Hit]) -> int:
    ids = (hit.rows["request_id"].drop_nulls() for hit in hits if "request_id" in hit.rows.columns)
    return len(set[str]().union(*ids))


def _count_rows(hits: Sequence[Hit]) -> dict[str, int]:
    """Count the rows by table, leaving out those that only list a sealed item."""
    counts = Counter[str]()
    for hit in hits:
        rows = hit.rows
        if hit.table == "items":
            rows = hit.store.read_files("items", [hit.file], pl.col("subset") != "sealed").join(rows, on="item_id")
        counts[hit.table] += len(rows)
    return dict(+counts)


def _unsettle_decisions(store: Store) -> None:
    """Stop reusing the verdicts on items that have since been erased. They stay in the store as history."""
    current = store.read("task_sets")["set_digest"].to_list()
    still_settled = pl.col("settled") & pl.col("set_digest").is_in(current)
    for file in store.files("decisions"):
        rows = store.read_files("decisions", [file])
        if not (restated := rows.with_columns(settled=still_settled)).equals(rows):
            store.rewrite(file, restated.lazy())
