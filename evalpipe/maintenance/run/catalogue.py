"""Offers the tables as SQL views. The sealed store is no part of them."""

import glob
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import Any

import duckdb
import orjson
import polars as pl
from filelock import FileLock

from evalpipe.errors import EvalpipeError
from evalpipe.identity import digest
from evalpipe.monitoring.run import request_metrics
from evalpipe.store.bundled import has_select, select
from evalpipe.store.contracts import tables
from evalpipe.store.disk import draft_of
from evalpipe.store.engine import Connection, complaint, connect, literal
from evalpipe.store.views import relation
from evalpipe.store.workspace import Workspace
from evalpipe.traffic.mapping import LogMapping

CATALOGUE = "catalogue.duckdb"
_BY_MAPPING = ("traffic", "traffic_revisions", "log_files", "rejections")


@dataclass(frozen=True)
class QueryResult:
    rows: list[dict[str, Any]]


@dataclass(frozen=True)
class Catalogue:
    file: Path


def query(workspace: Workspace, sql: str) -> list[dict[str, Any]]:
    """Run a query, and return its rows as JSON values."""
    with _confined(workspace, sql) as connection:
        result = connection.execute(sql)
        names = _distinct([name for name, *_ in result.description or []])
        rows = [dict(zip(names, row, strict=True)) for row in result.fetchall()]
    # Through orjson, NaN and infinity become null, which JSON can hold.
    plain: list[dict[str, Any]] = orjson.loads(orjson.dumps(rows, default=_plain, option=orjson.OPT_NON_STR_KEYS))
    return plain


def query_frame(workspace: Workspace, sql: str) -> pl.DataFrame:
    with _confined(workspace, sql) as connection:
        selected = connection.sql(sql)
        if "INTERVAL" in map(str, selected.types):
            raise EvalpipeError("A polars frame cannot hold an interval. Select its seconds, with epoch(...).")
        rows: pl.DataFrame = selected.pl()
    return rows


@contextmanager
def _confined(workspace: Workspace, sql: str) -> Iterator[Connection]:
    """Open a connection for this query that can read the tables and no other file."""
    store, named = workspace.store, _named(sql)
    for table in named.intersection(tables()):
        # This holds each file to its digest.
        store.files(table, *_folders(workspace, table))
    with connect() as connection:
        # From a bucket, only the tables that the query names are fetched. To read another is an error.
        try:
            for statement in _views(workspace, named if named and store.disk.is_remote else _names()):
                connection.execute(statement)
        except duckdb.Error as error:
            raise EvalpipeError(
                f"A file in the store is not as its table's contract says ({complaint(error)}). "
                "`evalpipe verify` names it."
            ) from None
        folders = [str(store.root.joinpath(table, *_folders(workspace, table))) for table in tables()]
        connection.execute("set allowed_directories = ?", [folders])
        connection.execute("set enable_external_access = false; set lock_configuration = true")
        try:
            kinds = {parsed.type.name for parsed in connection.extract_statements(sql)}
            if not kinds or kinds - {"SELECT", "EXPLAIN"}:
                raise EvalpipeError("The tables are read-only. Give a select, or `describe TABLE`.")
            yield connection
        except duckdb.Error as error:
            raise EvalpipeError(f"{complaint(error)}\nThe tables are {', '.join(tables())}.") from None


def _distinct(names: list[str]) -> list[str]:
    return [f"{name}_{seen}" if (seen := names[:place].count(name)) else name for place, name in enumerate(names)]


def _plain(value: object) -> object:
    return float(value) if isinstance(value, Decimal) else str(value)


def keep_current(workspace: Workspace) -> None:
    """Refresh the catalogue after a run. For a bucket that copies every table, so it is done only if there is one."""
    if not workspace.url(workspace.config.store) or (workspace.local / CATALOGUE).exists():
        refresh(workspace)


def refresh(workspace: Workspace) -> Path:
    """Write the analysts' database of views. It is replaced whole, so a connection that is open stops no writer."""
    target, stamp = workspace.local / CATALOGUE, workspace.local / "catalogue.digest"
    with FileLock(workspace.local / "catalogue.lock"):
        # Checking each view against its files is most of the work, and whoever queries one does that anyway.
        statements = list(_views(workspace, _names(), "with (defer_binding)"))
        # The views read whole folders, so they change only when a table gets its first file.
        if not (target.exists() and stamp.exists() and stamp.read_bytes() == digest(statements).encode()):
            with draft_of(target) as draft:
                with connect() as connection:
                    connection.execute(f"attach {literal(str(draft))} as catalogue; use catalogue")
                    connection.execute(f"begin; {'; '.join(statements)}; commit")
                draft.replace(target)
            stamp.write_text(digest(statements))
    return target


def _names() -> list[str]:
    """List the views so that each comes after those that it reads."""
    return [*sorted(tables(), key=lambda table: table != "items"), "regressions", "tries"]


def _named(sql: str) -> set[str]:
    """Return the tables and views that a query names, and those that they read."""
    needed, unread = set[str](), [sql]
    while unread:
        named = set(re.findall(r"\w+", unread.pop().lower())).intersection(_names()) - needed
        needed |= named
        unread += [re.sub("--.*", "", select(name)) for name in named if has_select(name)]
    return needed


def _views(workspace: Workspace, names: Collection[str], options: str = "") -> Iterator[str]:
    yield "create schema stored"
    store = workspace.store
    for table in (table for table in tables() if table in names):
        folders = _folders(workspace, table)
        everything = f"{glob.escape(str(store.root.joinpath(table, *folders)))}/**/*.parquet"
        store.disk.fetch(files := store.names(table, *folders))
        yield f"create view stored.{table} {options} as {relation(table, [everything] if files else [])}"
    for name in (name for name in _names() if name in names):
        yield f"create view {name} {options} as {select(name) if has_select(name) else f'from stored.{name}'}"


def _folders(workspace: Workspace, table: str) -> Sequence[str]:
    if table == request_metrics.TABLE and workspace.config.logs:
        return request_metrics.folders(workspace)
    return [LogMapping.of(workspace).version] if table in _BY_MAPPING and workspace.config.logs else []
