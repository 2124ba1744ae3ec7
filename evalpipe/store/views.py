"""The store's files as DuckDB relations."""

import glob
from collections.abc import Sequence
from pathlib import Path

from evalpipe.store.contracts import Column, contract
from evalpipe.store.engine import identifier, literal


def relation(table: str, files: Sequence[Path | str]) -> str:
    """Return SQL for the rows in a table's files, typed by its contract even if there are none. Text is a glob."""
    columns = contract(table).columns
    if not files:
        return _no_rows(columns)
    typed = ", ".join(f"{identifier(column.name)}::{column.type} as {identifier(column.name)}" for column in columns)
    tail = contract(table).optional_tail
    rows = f"from read_parquet({globs(files)}, hive_partitioning = false, union_by_name = {bool(tail)})"
    return f"select {typed} from ({rows} union all by name {_no_rows(tail)})" if tail else f"select {typed} {rows}"


def _no_rows(columns: Sequence[Column]) -> str:
    return f"select {', '.join(f'null::{column.type} as {identifier(column.name)}' for column in columns)} where false"


def globs(files: Sequence[Path | str]) -> str:
    return f"[{', '.join(literal(file if isinstance(file, str) else glob.escape(str(file))) for file in files)}]"
