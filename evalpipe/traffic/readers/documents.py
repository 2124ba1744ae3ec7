"""Reads a file's rows as Python objects, for the readers that must look inside each one."""

from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa

from evalpipe.errors import EvalpipeError
from evalpipe.traffic.files import holds_json, kind_of
from evalpipe.traffic.readers.cells import Sheet
from evalpipe.traffic.readers.json_lines import blocks_of, lines_in
from evalpipe.traffic.readers.json_objects import Unparsed, objects_in

Numbered = tuple[int, dict[str, Any] | str]
"""A row's number, and the row or else the reason that it cannot be read."""


def documents(name: str, path: Path, only: Collection[int] | None = None, *, unwrap: bool = True) -> Iterator[Numbered]:
    for number, row in unparsed_rows(name, path, only, unwrap=unwrap):
        yield from ((number, document) for document in objects_in(row))


def unparsed_rows(
    name: str, path: Path, only: Collection[int] | None = None, *, unwrap: bool = True
) -> Iterator[tuple[int, Unparsed]]:
    """Yield the rows that are not blank, with their numbers. Those of a JSON file are still its lines."""
    if not path.stat().st_size:
        return
    if holds_json(path):
        for block in blocks_of(name, path, only, unwrap=unwrap):
            yield from ((number, line) for _, number, line in lines_in(block) if not line.isspace())
    else:
        rows = _parquet(name, path) if kind_of(path) == "parquet" else _cells(Sheet(name, path))
        yield from (row for row in rows if only is None or row[0] in only)


def _cells(sheet: Sheet) -> Iterator[Numbered]:
    for number, cells in sheet.rows(range(len(sheet.header))):
        yield number, cells if isinstance(cells, str) else dict(zip(sheet.header, cells, strict=True))


def _parquet(name: str, path: Path) -> Iterator[Numbered]:
    from pyarrow.parquet import ParquetFile

    try:
        with path.open("rb") as raw, ParquetFile(raw) as file:
            batches = file.iter_batches(1024)
            yield from enumerate((row for batch in batches for row in batch.to_pylist(maps_as_pydicts="lossy")), 1)
    except pa.ArrowException as error:
        raise EvalpipeError(f"{name} cannot be read as Parquet ({error}). Export it again.") from None
