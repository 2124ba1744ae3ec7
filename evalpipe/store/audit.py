"""Checks a store's files against their digests and their tables' contracts. A fault gives counts and never a value."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import polars as pl

from evalpipe.identity import file_digest
from evalpipe.store import digests
from evalpipe.store.contracts import BrokenContract, contract
from evalpipe.store.store import Store, scan
from evalpipe.store.validation import run_suite

_ROWS_AT_ONCE = 500_000
_REMEDIES = {
    "missing": "is missing. Restore it from a backup.",
    "damaged": "is not as it was written. Restore it from a backup.",
    "unrecorded": "has no digest. Restore the store's digests folder, or remove the file if evalpipe did not write it.",
}


@dataclass(frozen=True, slots=True)
class Fault:
    kind: Literal["missing", "damaged", "unrecorded", "contract", "task_set", "erasure"]
    file: Path | None
    message: str
    """What follows the file's name."""


def check_digests(store: Store, table: str, *, afresh: bool = False) -> tuple[list[Path], list[Fault]]:
    """Return the table's sound files, and the others' faults. `afresh` reads a bucket's files, and not their copies."""
    # Listed in this order, a file that is written meanwhile looks neither missing nor unrecorded.
    expected = digests.recorded(store.disk, store.root, table)
    files = sorted(store.names(table))
    known = digests.recorded(store.disk, store.root, table)
    store.disk.fetch(files, afresh=afresh)
    absent = sorted({file for file, recorded in expected.items() if recorded.confirmed}.difference(files))
    sound, faults = [], [missing(file) for file in absent]
    for file in files:
        recorded = known.get(file) or digests.recorded(store.disk, store.root, table).get(file)
        if recorded is None:
            faults.append(Fault("unrecorded", file, _REMEDIES["unrecorded"]))
        elif not _is_as_written(store, file, recorded):
            faults.append(Fault("damaged", file, _REMEDIES["damaged"]))
        else:
            sound.append(file)
    return sound, faults


def _is_as_written(store: Store, file: Path, recorded: digests.Recorded) -> bool:
    if file_digest(file) in recorded.digests:
        return True
    # The fault may be in this machine's copy alone.
    store.disk.fetch([file], afresh=True)
    return file_digest(file) in recorded.digests


def missing(file: Path) -> Fault:
    return Fault("missing", file, _REMEDIES["missing"])


def check_contract(table: str, files: Sequence[Path]) -> Iterator[Fault]:
    """Keys are unique within a file. Two writers may store the same row, and readers take the first."""
    batch: list[tuple[Path, pl.DataFrame]] = []
    waiting, ruled = 0, contract(table).columns_under(contract(table).value_rules)
    for file in files:
        rows = scan(table, [file])
        if faults := _wrong_columns(table, pl.scan_parquet(file, glob=False).collect_schema()) or list(
            _repeated_keys(table, rows)
        ):
            yield _broken(table, file, faults)
            continue
        for part in rows.select(ruled).collect_batches(chunk_size=_ROWS_AT_ONCE):
            batch.append((file, part))
            if (waiting := waiting + len(part)) >= _ROWS_AT_ONCE:
                yield from _broken_rules(table, batch)
                batch, waiting = [], 0
    yield from _broken_rules(table, batch)


def _wrong_columns(table: str, actual: pl.Schema) -> list[str]:
    wanted = contract(table).schema
    expected = set(wanted).difference(column.name for column in contract(table).optional_tail)
    wrong = [name for name in {*expected, *actual} if actual.get(name) != wanted.get(name)]
    return [f"{name} is {actual.get(name, 'absent')}, not {wanted.get(name, 'absent')}" for name in sorted(wrong)]


def _repeated_keys(table: str, rows: pl.LazyFrame) -> Iterator[str]:
    for key in contract(table).keys:
        keyed = rows.select(key).filter(pl.any_horizontal(pl.all().is_not_null()))
        if count := keyed.select(pl.struct(pl.all()).is_duplicated().sum()).collect().item():
            yield f"{', '.join(key)} is repeated in {count} rows"


def _broken_rules(table: str, batch: Sequence[tuple[Path, pl.DataFrame]]) -> Iterator[Fault]:
    """A suite takes as long to start as to run, so files are held to it together, and halved only if they fail."""
    if not any(len(rows) for _, rows in batch):
        return
    try:
        run_suite(table, pl.concat(rows for _, rows in batch), contract(table).value_rules)
    except BrokenContract as broken:
        if len(batch) == 1:
            yield _broken(table, batch[0][0], broken.faults)
        else:
            yield from _broken_rules(table, batch[: len(batch) // 2])
            yield from _broken_rules(table, batch[len(batch) // 2 :])


def _broken(table: str, file: Path, faults: Sequence[str]) -> Fault:
    return Fault("contract", file, f"breaks the contract of {table}: {'; '.join(faults)}.")
