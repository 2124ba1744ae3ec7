"""The store holds what cannot be made again. A file is written once, whole or not at all, so writers can share it."""

import json
import time
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import orjson
import polars as pl

from evalpipe.config.project import Project
from evalpipe.errors import DamagedFile, EvalpipeError
from evalpipe.store import digests
from evalpipe.store.contracts import BrokenContract, contract
from evalpipe.store.disk import DISK, Disk, publish, written

FORMAT = 2
Record = Mapping[str, Any]
_Value = TypeVar("_Value")
_LISTINGS = ContextVar[dict[Path, list[Path]]]("listings")
_ROWS_BY_FILE = ContextVar[dict[Path, pl.DataFrame]]("rows by file")


def now() -> datetime:
    return datetime.now(UTC)


def frame(table: str, records: Sequence[Record] | pl.DataFrame) -> pl.DataFrame:
    """Make a frame with the contract's columns and types. JSON columns take any JSON value."""
    terms = contract(table)
    if isinstance(records, pl.DataFrame):
        if empty := [column.name for column in terms.columns if column.required and records[column.name].has_nulls()]:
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
    """Turn a frame into records, with its JSON columns parsed."""
    parsed = rows.to_dicts()
    for name in (column.name for column in contract(table).columns if column.type == "JSON"):
        for record in parsed:
            if record.get(name) is not None:
                record[name] = orjson.loads(record[name])
    return parsed


def scan(table: str, files: Sequence[Path]) -> pl.LazyFrame:
    """Scan a table's files. A column that was added after a file was written is empty in that file's rows."""
    if not files:
        return pl.LazyFrame(schema=contract(table).schema)
    return pl.scan_parquet(list(files), schema=contract(table).schema, glob=False, missing_columns="insert")


@contextmanager
def listed_once() -> Iterator[None]:
    """List each folder once, until something is written. Use it for a short spell of reading, and never a wait."""
    outer = _LISTINGS.set({})
    try:
        yield
    finally:
        _LISTINGS.reset(outer)


@contextmanager
def each_file_read_once() -> Iterator[None]:
    """Inside, the rows of each file that is read stay in memory. Files are written once, so none can go stale."""
    outer = _ROWS_BY_FILE.set({})
    try:
        yield
    finally:
        _ROWS_BY_FILE.reset(outer)


@dataclass(frozen=True)
class Store:
    """Tables of Parquet files. A table's folders keep a lookup as quick in the third year as on the first day."""

    root: Path
    """For a store in a bucket, this folder holds only the copies that have been fetched."""
    disk: Disk = DISK

    @classmethod
    def open(cls, project: Project, written: str, *, keep_copies: bool) -> "Store":
        if url := project.url(written):
            from evalpipe.store.bucket import bucket_at

            bucket = bucket_at(url, project.local.resolve() / "copies", keep_copies=keep_copies)
            store = cls(bucket.root, bucket)
        else:
            store = cls(project.path(written))
        if (version := store.setting("format", int) or FORMAT) > FORMAT:
            raise EvalpipeError(f"{written} has store format {version}, and this evalpipe reads {FORMAT}. Upgrade it.")
        return store

    def setting(self, name: str, kind: Callable[[Any], _Value]) -> _Value | None:
        """Return the value in the file NAME.json at the top of the store, if there is one."""
        file = self.root / f"{name}.json"
        self.disk.fetch([file])
        try:
            return kind(json.loads(file.read_bytes())[name]) if file.exists() else None
        except (ValueError, KeyError, TypeError):
            raise DamagedFile(f"{self.disk.address(file)} is damaged. Restore it from a backup.") from None

    def settle(self, name: str, value: object) -> None:
        """Give a setting its value for good, unless it has one."""
        if not (file := self.root / f"{name}.json").exists():
            publish(file, lambda draft: draft.write_text(json.dumps({name: value}) + "\n"), self.disk.add)
            self.disk.fetch([file])

    def names(self, table: str, *folders: str) -> list[Path]:
        """List a table's files without downloading them, to count or compare them, or to give to `read_files`."""
        folder, known = self.root.joinpath(table, *folders), _LISTINGS.get({})
        if folder not in known:
            files = (file for file in self.disk.walk(folder) if file.suffix == ".parquet")
            known[folder] = sorted(files, key=lambda path: path.name)
        return list(known[folder])

    def files(self, table: str, *folders: str) -> list[Path]:
        """Return a table's files, oldest first, checked against their digests and ready for polars or DuckDB."""
        self._make_ready(files := self.names(table, *folders))
        return files

    def has(self, table: str, name: str, *folders: str) -> bool:
        return self.disk.exists(self.path(table, name, *folders))

    def read(self, table: str, *folders: str, where: pl.Expr | bool = True) -> pl.DataFrame:
        return self.read_files(table, self.names(table, *folders), where)

    def read_files(self, table: str, files: Sequence[Path], where: pl.Expr | bool = True) -> pl.DataFrame:
        if not files:
            return pl.DataFrame(schema=contract(table).schema)
        if (known := _ROWS_BY_FILE.get(None)) is None:
            return self._read(table, files, where)
        self.disk.fetch(unread := [file for file in files if file not in known])
        known |= {file: self._read(table, [file], True) for file in unread}
        return pl.concat([known[file] for file in files]).filter(where)

    def scan_files(self, table: str, files: Sequence[Path]) -> pl.LazyFrame:
        """Scan some of a table's files, for a question that needs few of its columns."""
        self._make_ready(files)
        return scan(table, files)

    def _read(self, table: str, files: Sequence[Path], where: pl.Expr | bool) -> pl.DataFrame:
        self._make_ready(files)
        try:
            return scan(table, files).filter(where).collect()
        except (pl.exceptions.PolarsError, OSError) as error:
            if len(files) > 1:
                for file in files:
                    self._read(table, [file], True)
            name = self.disk.address(files[0])
            raise DamagedFile(f"{name} is damaged or missing ({error}). Restore it from a backup.") from None

    def append(self, table: str, rows: Sequence[Record] | pl.DataFrame, *folders: str) -> None:
        if len(rows):
            name = f"{time.time_ns()}-{uuid.uuid4().hex[:12]}"
            self._add(self.path(table, name, *folders), frame(table, rows).write_parquet)

    def create(self, table: str, name: str, rows: Sequence[Record] | pl.DataFrame, *folders: str) -> bool:
        """Write a file under a name that only one writer can get. Return False if another has it."""
        return self.create_with(table, name, frame(table, rows).write_parquet, *folders)

    def create_with(self, table: str, name: str, write: Callable[[Path], object], *folders: str) -> bool:
        _LISTINGS.get({}).clear()
        return not self.has(table, name, *folders) and self._add(self.path(table, name, *folders), write)

    def rewrite(self, path: Path, rows: pl.LazyFrame) -> None:
        """Replace a file, whole or not at all. It is for erasing, and a file with no row left keeps its name taken."""
        self._mark_format()
        _ROWS_BY_FILE.get({}).clear()
        with written(path, rows.sink_parquet) as draft:
            digests.withdraw_others(self.disk, digests.place(self.disk, self.root, draft, path, self.disk.replace))

    def path(self, table: str, name: str, *folders: str) -> Path:
        """Return a file's path, for `read_files` and `rewrite`."""
        return self.root.joinpath(table, *folders, f"{name}.parquet")

    def _make_ready(self, files: Sequence[Path]) -> None:
        """Parquet has no checksum of its own, so a changed byte can read as another score."""
        self.disk.fetch(files)
        if suspects := digests.altered(self.disk, self.root, files):
            # The fault may be in this machine's copy alone, or an erasure may just have rewritten the file.
            self.disk.fetch(suspects, afresh=True)
            if damaged := digests.altered(self.disk, self.root, suspects):
                raise DamagedFile(
                    f"{self.disk.address(damaged[0])} is damaged: it is not as it was written. Restore it from a "
                    "backup. `evalpipe verify` lists every such file."
                )

    def _add(self, path: Path, write: Callable[[Path], object]) -> bool:
        _LISTINGS.get({}).clear()
        self._mark_format()
        return publish(path, write, partial(digests.place, self.disk, self.root, move=self.disk.add))

    def _mark_format(self) -> None:
        """Record this version's format before writing in it, so that an older version asks to be upgraded."""
        self.settle("format", FORMAT)
        marker = self.root / "format.json"
        if json.loads(marker.read_bytes())["format"] < FORMAT:
            with written(marker, lambda draft: draft.write_text(json.dumps({"format": FORMAT}) + "\n")) as draft:
                self.disk.replace(draft, marker)
            self.disk.fetch([marker])


def sealed_address(project: Project) -> str:
    """Return the sealed store's address as evalpipe.yaml would have it."""
    return project.config.sealed_store or f"{project.config.store.rstrip('/')}/sealed"
