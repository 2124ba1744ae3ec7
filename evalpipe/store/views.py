"""The store's files as DuckDB relations."""

import glob
from collections.abc import Sequence
from pathlib import Path

from evalpipe.store.contracts import contract
from evalpipe.store.engine import identifier, literal


def relation(table: str, files: Sequence[Path | str]) -> str:
    """SQL for the rows in a table's files, with the contract's columns even if there are none. Text is a glob."""
    columns = contract(table).columns
    if not files:
        return f"select {', '.join(f'null::{one.type} as {identifier(one.name)}' for one in columns)} where false"
    typed = ", ".join(f"{identifier(one.name)}::{one.type} as {identifier(one.name)}" for one in columns)
    return f"select {typed} from read_parquet({globs(files)}, hive_partitioning = false)"


def globs(files: Sequence[Path | str]) -> str:
    return f"[{', '.join(literal(file if isinstance(file, str) else glob.escape(str(file))) for file in files)}]"
