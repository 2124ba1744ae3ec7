"""What cannot be made again. A file is written once, whole or not at all, so any number of writers can share it."""

import json
import os
import time
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any

import orjson
import polars as pl

from evalpipe.config.project import Project
from evalpipe.errors import EvalpipeError
from evalpipe.store import digests
from evalpipe.store.contracts import BrokenContract, contract

FORMAT = 1
Record = Mapping[str, Any]


def now() -> datetime:
    return datetime.now(UTC)


def frame(table: str, records: Sequence[Record] | pl.DataFrame) -> pl.DataFrame:
    """Records as a frame with the contract's columns and types. JSON columns take any JSON value."""
    terms = contract(table)
    if isinstance(records, pl.DataFrame):
        if empty := [one.name for one in terms.columns if one.required and records[one.name].has_nulls()]:
            raise BrokenContract(table, [f"{name} is empty" for name in empty])
        return records.select(terms.schema.names()).cast(terms.schema)
    columns = {}
    for column in terms.columns:
        values = [record.get(column.name) for record in records]
        if column.required and any(value is None for value in values):
            raise BrokenContract(table, [f"{column.name} is empty"])
        if column.type == "JSON":
            values = [None if value is None else orjson.dumps(value).decode() for value in values]
        columns[column.name] = values
    return pl.DataFrame(columns, schema=terms.schema)


def records(table: str, rows: pl.DataFrame) -> list[dict[str, Any]]:
    """The reverse of `frame`."""
    found = rows.to_dicts()
    for name in (column.name for column in contract(table).columns if column.type == "JSON"):
        for record in found:
            if record.get(name) is not None:
                record[name] = orjson.loads(record[name])
    return found


@dataclass(frozen=True)
class Store:
    """Tables of Parquet files. A table's folders keep a lookup as quick in the third year as on the first day."""

    root: Path

    @classmethod
    def of(cls, project: Project) -> "Store":
        return cls._at(project, project.config.store)

    @classmethod
    def sealed(cls, project: Project) -> "Store":
        return cls._at(project, project.config.sealed_store or f"{project.config.store}/sealed")

    @classmethod
    def _at(cls, project: Project, written: str) -> "Store":
        if "://" in written:
            raise EvalpipeError(f"The store {written} is not a folder. Give a local or mounted folder.")
        store = cls(project.path(written))
        marker = store.root / "format.json"
        try:
            found = int(json.loads(marker.read_bytes())["format"]) if marker.exists() else FORMAT
        except (ValueError, KeyError, TypeError):
            raise EvalpipeError(f"{written}/format.json is damaged. Restore it from a backup.") from None
        if found > FORMAT:
            raise EvalpipeError(f"{written} has store format {found}, and this evalpipe reads {FORMAT}. Upgrade it.")
        return store

    def files(self, table: str, *folders: str) -> list[Path]:
        """Oldest first."""
        return sorted(self.root.joinpath(table, *folders).rglob("*.parquet"), key=lambda path: path.name)

    def read(self, table: str, *folders: str, where: pl.Expr | bool = True) -> pl.DataFrame:
        return self.read_files(table, self.files(table, *folders), where)

    def read_files(self, table: str, files: Sequence[Path], where: pl.Expr | bool = True) -> pl.DataFrame:
        schema = contract(table).schema
        if not files:
            return pl.DataFrame(schema=schema)
        try:
            return pl.scan_parquet(list(files), schema=schema, glob=False).filter(where).collect()
        except (pl.exceptions.PolarsError, OSError) as error:
            if len(files) > 1:
                for file in files:
                    self.read_files(table, [file])
            raise EvalpipeError(f"{files[0]} is damaged or missing ({error}). Restore it from a backup.") from None

    def append(self, table: str, rows: Sequence[Record] | pl.DataFrame, *folders: str) -> None:
        if len(rows):
            self.create(table, f"{time.time_ns()}-{uuid.uuid4().hex[:12]}", rows, *folders)

    def create(self, table: str, name: str, rows: Sequence[Record] | pl.DataFrame, *folders: str) -> bool:
        """Write a file under a name that only one writer can get. False if another has it."""
        return self.create_with(table, name, frame(table, rows).write_parquet, *folders)

    def create_with(self, table: str, name: str, write: Callable[[Path], object], *folders: str) -> bool:
        if self.path(table, name, *folders).exists():
            return False
        marker = self.root / "format.json"
        if not marker.exists():
            publish(marker, lambda draft: draft.write_text(json.dumps({"format": FORMAT}) + "\n"))
        return publish(self.path(table, name, *folders), write, partial(digests.place, self.root, move=os.link))

    def rewrite(self, path: Path, rows: pl.LazyFrame) -> None:
        """Replace a file, whole or not at all. It is for erasing, and a file with no row left keeps its name taken."""
        with _written(path, rows.sink_parquet) as draft:
            digests.withdraw_others(digests.place(self.root, draft, path, os.replace))

    def path(self, table: str, name: str, *folders: str) -> Path:
        return self.root.joinpath(table, *folders, f"{name}.parquet")


@contextmanager
def draft_of(path: Path) -> Iterator[Path]:
    """A name beside `path` that no reader looks at, and that is gone afterwards."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f"{uuid.uuid4().hex}.partial")
    try:
        yield draft
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def _written(path: Path, write: Callable[[Path], object]) -> Iterator[Path]:
    with draft_of(path) as draft:
        write(draft)
        with draft.open("r+b") as file:
            os.fsync(file.fileno())
        yield draft


def publish(path: Path, write: Callable[[Path], object], link: Callable[[Path, Path], object] = os.link) -> bool:
    with _written(path, write) as draft:
        try:
            # Unlike a rename, a link never replaces what another writer has put there.
            link(draft, path)
        except FileExistsError:
            return False
    return True
