"""JSON files as batches of numbered lines, so that memory stays flat and a bad line can be named."""

import codecs
import gzip
import json
import re
import zlib
from collections.abc import Collection, Iterator, Mapping
from io import BufferedIOBase
from pathlib import Path

import numpy as np
import pyarrow as pa

from evalpipe.errors import EvalpipeError
from evalpipe.traffic.files import is_gzipped, kind_of

_CHUNK_BYTES = 4 << 20
_BATCH_BYTES = 32 << 20
# Half of a surrogate pair, as left by an application that cut a string in the middle of an emoji.
_ESCAPE = re.compile(rb"\\ud[89ab]..\\ud[c-f]..|(\\ud[89a-f]..)|\\.", re.IGNORECASE)


def batches(files: Mapping[str, Path], only: Mapping[str, Collection[int]] | None) -> Iterator[pa.Table]:
    """Tables of `file`, `line` and `raw`. Small files share a batch."""
    held: list[pa.Table] = []
    size = 0
    for name, path in files.items():
        first = 1
        wanted = sorted(only[name]) if only else None
        for lines in _chunks(name, path):
            numbers = np.arange(first, first + len(lines))
            if wanted is not None:
                numbers = np.intersect1d(numbers, wanted, assume_unique=True)
            kept = lines if wanted is None else [lines[number - first] for number in numbers]
            first += len(lines)
            raw = pa.array(kept, pa.large_binary())
            held.append(pa.table({"file": pa.repeat(name, len(raw)), "line": numbers, "raw": raw}))
            size += raw.nbytes
            if size >= _BATCH_BYTES:
                yield pa.concat_tables(held)
                held, size = [], 0
    if held:
        yield pa.concat_tables(held)


def mended(line: bytes) -> bytes:
    r"""A line with each lone surrogate replaced, which JSON allows and UTF-8 does not.

    >>> mended(rb'"\udc00 \ud83d\ude00 \\udc00"')
    b'"\\ufffd \\ud83d\\ude00 \\\\udc00"'
    """
    return _ESCAPE.sub(lambda match: rb"\ufffd" if match[1] else match[0], line)


def _chunks(name: str, path: Path) -> Iterator[list[bytes]]:
    try:
        with gzip.open(path) if is_gzipped(path) else path.open("rb") as file:
            if file.read(3) != codecs.BOM_UTF8:
                file.seek(0)
            if kind_of(path) == "json" and not _holds_lines(file):
                yield from _elements(name, file)
            else:
                while lines := file.readlines(_CHUNK_BYTES):
                    yield lines
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise EvalpipeError(f"{name} is not a whole gzip file ({error}). Copy it again, or move it away.") from None


def _holds_lines(file: BufferedIOBase) -> bool:
    """Many programs give the name .json to JSON Lines."""
    start = file.tell()
    first = file.readline(_BATCH_BYTES).strip()
    file.seek(start)
    return first.startswith(b"{") and first.endswith(b"}")


def _elements(name: str, file: BufferedIOBase) -> Iterator[list[bytes]]:
    try:
        document = json.loads(file.read() or b"[]")
    except ValueError as error:
        raise EvalpipeError(f"{name} is not JSON: {error}. Mend it, or save one object a line as .jsonl.") from None
    rows = document if isinstance(document, list) else [document]
    for start in range(0, len(rows), 2048):
        yield [json.dumps(row).encode() for row in rows[start : start + 2048]]
