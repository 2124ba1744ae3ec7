"""Finds and removes what has a tombstone. The contracts say where to look, so no table can be left out."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import orjson
import polars as pl

from evalpipe.errors import EvalpipeError
from evalpipe.store.contracts import contract
from evalpipe.store.engine import Connection, identifier
from evalpipe.store.store import Store
from evalpipe.store.tombstones import IDENTIFYING, Tombstones, identifying_columns
from evalpipe.store.views import globs


@dataclass(frozen=True)
class Hit:
    """The rows of one file that have a tombstone, as their identifying columns."""

    store: Store
    table: str
    file: Path
    rows: pl.DataFrame

    def remaining(self) -> pl.LazyFrame:
        rows = pl.scan_parquet(self.file, glob=False)
        return rows.join(self.rows.lazy(), on=self.rows.columns, how="anti", nulls_equal=True, maintain_order="left")


def marked_rows(connection: Connection, store: Store, table: str, tombstones: Tombstones) -> list[Hit]:
    columns, files = identifying_columns(table), store.files(table)
    if not (columns and files):
        return []
    matches = connection.sql(f"""
        select filename, {", ".join(map(identifier, columns))}
        from read_parquet({globs(files)}, hive_partitioning = false)
        where {tombstones.condition(connection, columns)}
    """).to_arrow_table()
    by_file = pl.DataFrame(matches).partition_by("filename", as_dict=True, include_key=False)
    return [Hit(store, table, Path(file), rows) for (file,), rows in by_file.items()]


def follow(hit: Hit, tombstones: Tombstones) -> None:
    """Add tombstones for what the rows lead to: a session's requests, a request's items and an item's labels."""
    for row in hit.rows.unique().iter_rows(named=True):
        reached = False
        for name, value in row.items():
            reached = reached or tombstones.has(IDENTIFYING[name], value)
            if reached and value is not None and IDENTIFYING[name] == "id":
                tombstones.add("id", [value])
                tombstones.add("mention", [value])


def scrubbed_files(store: Store, table: str, tombstones: Tombstones) -> Iterator[tuple[Path, pl.DataFrame]]:
    """In a table whose rows only quote people, yield each file that quotes what is erased, with its cleaned rows."""
    quoting = [column.name for column in contract(table).columns if column.type == "JSON"]
    for file in store.files(table) if quoting and not identifying_columns(table) else ():
        rows = store.read_files(table, [file])
        clean = rows.with_columns(
            pl.Series(name, [text and _scrubbed_json(text, tombstones) for text in rows[name]], pl.String)
            for name in quoting
        )
        if not clean.equals(rows):
            yield file, clean


def _scrubbed_json(text: str, tombstones: Tombstones) -> str:
    value = orjson.loads(text)
    return text if (clean := tombstones.scrubbed(value)) == value else orjson.dumps(clean).decode()


def sweep_database(file: Path, tombstones: Tombstones, command: str) -> None:
    """Erase from a SQLite database, leaving nothing in its free pages or its write-ahead log. It may be in use."""
    try:
        with closing(sqlite3.connect(file, timeout=30, isolation_level=None)) as database:
            database.create_function("marked", 2, tombstones.has)
            database.create_function("may_quote", 1, tombstones.may_be_in)
            database.create_function("scrubbed", 1, lambda text: json.dumps(tombstones.scrubbed(json.loads(text))))
            columns = "select t.name, c.name from sqlite_master t, pragma_table_info(t.name) c where t.type = 'table'"
            for table, column in database.execute(columns).fetchall():
                database.execute(_erasing(identifier(table), column))
            database.execute("vacuum")
            [(is_busy, *_)] = database.execute("pragma wal_checkpoint(truncate)").fetchall()
    except sqlite3.DatabaseError as error:
        raise EvalpipeError(
            f"Nothing can be erased from {file}: {error}. Delete that file, and run `evalpipe {command}` to finish."
        ) from None
    if is_busy:
        raise EvalpipeError(f"Another program is reading {file}. Close it, and run `evalpipe {command}` to finish.")


def _erasing(table: str, name: str) -> str:
    column = identifier(name)
    # In these databases `id` is a row's number.
    if name in IDENTIFYING and name != "id":
        return f"delete from {table} where marked('{IDENTIFYING[name]}', {column})"
    quotes = f"case when typeof({column}) = 'text' and {column} like '{{%' then may_quote({column}) end"
    return f"update {table} set {column} = scrubbed({column}) where {quotes}"
