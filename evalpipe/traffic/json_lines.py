"""JSON files as numbered lines, so that memory stays flat and a bad line can be named."""

import codecs
import json
import re
from collections.abc import Container, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from io import BufferedIOBase
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import orjson
import pyarrow as pa

from evalpipe.errors import EvalpipeError
from evalpipe.traffic.files import BATCH_BYTES, GZIP_CUT, MOST_ROW_BYTES, TOO_LONG, kind_of, opened

MOST_DEPTH = 100
NOT_JSON = "it is not JSON, or is cut short"
NOT_AN_OBJECT = "it is not a JSON object"
TOO_DEEP = f"it is nested over {MOST_DEPTH} levels deep"

Line = tuple[str, int, bytes | str]
"""A file, a line's number, and its JSON or else the reason that it cannot be read."""

_CHUNK_BYTES = 1 << 20
# DuckDB's working memory grows with the number of rows in a batch, however short they are.
_BATCH_LINES = 10_000
# Half of a surrogate pair, as left by an application that cut a string in the middle of an emoji.
_ESCAPE = re.compile(rb"\\ud[89ab]..\\ud[c-f]..|(\\ud[89a-f]..)|\\.", re.IGNORECASE)
_STRING = re.compile(rb'"(?:[^"\\]++|\\.)*+"?')
_STEPS = bytes.maketrans(b"[{]}", b"\x01\x01\xff\xff")
_NOT_BRACKETS = bytes(set(range(256)) - set(b"[{]}"))
_BETWEEN = re.compile(r"[\s,]*")
_ENVELOPE = re.compile(r'\{\s*"(?:data|batches|resourceSpans)"\s*:\s*\[')


def lines_of(name: str, path: Path, *, unwrap: bool = False, only: Container[int] | None = None) -> Iterator[Line]:
    """Each line, or each element of an array; or `only` those of some numbers.

    With `unwrap`, an envelope of any size around the array is opened.
    """
    with opened(name, path) as file:
        if file.read(3) != codecs.BOM_UTF8:
            file.seek(0)
        by_line = kind_of(path) == "lines" or _holds_lines(file)
        number = 0
        try:
            for number, line in enumerate(_lines(file) if by_line else _Values(name, file).rows(unwrap), 1):
                if only is None or number in only:
                    yield name, number, TOO_DEEP if isinstance(line, bytes) and too_deep(line) else line
        except EOFError:
            if only is None:
                yield name, number + 1, GZIP_CUT


def batches(lines: Iterable[Line]) -> Iterator[pa.Table]:
    """Tables of `file`, `line`, `raw` and `fault`. Small files share a batch."""
    held: list[Line] = []
    size = 0
    for line in lines:
        held.append(line)
        size += len(line[2])
        if size >= BATCH_BYTES or len(held) >= _BATCH_LINES:
            batch, held, size = _table(held), [], 0
            yield batch
    if held:
        yield _table(held)


def read_ahead(tables: Iterator[pa.Table]) -> Iterator[pa.Table]:
    """The same tables, each read while DuckDB works on the one before."""
    with ThreadPoolExecutor(1) as reader:
        coming = reader.submit(next, tables, None)
        while (table := coming.result()) is not None:
            coming = reader.submit(next, tables, None)
            yield table


def loaded(text: bytes | str) -> Any:
    """JSON as programs write it, with NaN and lone surrogates. Raises ValueError for what is none."""
    try:
        return orjson.loads(text)
    except ValueError:
        raw = text.encode() if isinstance(text, str) else text
        if too_deep(raw):
            raise
        return json.loads(mended(raw), parse_constant=lambda _: None)


def mended(line: bytes) -> bytes:
    r"""A line with each lone surrogate replaced, which JSON allows and UTF-8 does not.

    >>> mended(rb'"\udc00 \ud83d\ude00 \\udc00"')
    b'"\\ufffd \\ud83d\\ude00 \\\\udc00"'
    """
    return _ESCAPE.sub(lambda match: rb"\ufffd" if match[1] else match[0], line)


def too_deep(line: bytes) -> bool:
    """
    >>> too_deep(b"[" * 101), too_deep(b'"' + b"[" * 101 + b'"')
    (True, False)
    """
    return _opens_too_many(line) and _opens_too_many(_STRING.sub(b"", line))


def _opens_too_many(line: bytes) -> bool:
    steps = line.translate(_STEPS, _NOT_BRACKETS)
    return len(steps) > MOST_DEPTH and bool(np.frombuffer(steps, np.int8).cumsum(dtype=np.int32).max() > MOST_DEPTH)


def _table(lines: list[Line]) -> pa.Table:
    files, numbers, contents = zip(*lines, strict=True)
    raw = pa.array([None if isinstance(one, str) else one for one in contents], pa.large_binary())
    faults = pa.array([one if isinstance(one, str) else None for one in contents], pa.string())
    return pa.table({"file": files, "line": numbers, "raw": raw, "fault": faults})


def _lines(file: BufferedIOBase) -> Iterator[bytes | str]:
    while line := file.readline(MOST_ROW_BYTES):
        if len(line) < MOST_ROW_BYTES:
            yield line
        else:
            while line and not line.endswith(b"\n"):
                line = file.readline(_CHUNK_BYTES)
            yield TOO_LONG


def _holds_lines(file: BufferedIOBase) -> bool:
    """Many programs give the name .json to JSON Lines."""
    start, first = file.tell(), b""
    with suppress(EOFError):
        first = file.readline(MOST_ROW_BYTES).strip()
    file.seek(start)
    return len(first) < MOST_ROW_BYTES - 2 and first.startswith(b"{") and first.endswith(b"}")


class _Values:
    """The values in a file that is not laid out by line. Each keeps its own spelling, and only one is held at once."""

    def __init__(self, name: str, file: BufferedIOBase) -> None:
        self._name, self._file = name, file
        self._decode = codecs.getincrementaldecoder("utf-8")("surrogateescape").decode
        self._scan = json.JSONDecoder().raw_decode
        self._text, self._at, self._cut = "", 0, False

    def rows(self, unwrap: bool) -> Iterator[bytes | str]:
        in_array, after = False, ""
        for number in count(1):
            while (first := self._next_character()) == ("]" if in_array else "[") or (
                unwrap and not in_array and _ENVELOPE.match(self._text, self._at)
            ):
                end = self._text.index(first.replace("{", "["), self._at) + 1
                if in_array:
                    # What follows an envelope's array is read as an envelope with nothing in it.
                    self._text, self._at, after, unwrap = after + self._text[end:], 0, "", unwrap and not after
                else:
                    self._at, after = end, f"{self._text[self._at : end]}]" if first == "{" else ""
                in_array = not in_array
            if not first:
                break
            if (value := self._value(number)) is None:
                break
            yield value.encode(errors="surrogateescape")
        if self._cut:
            raise EOFError
        if first or in_array:
            yield NOT_JSON

    def _next_character(self) -> str:
        while True:
            self._at = _BETWEEN.match(self._text, self._at).end()  # type: ignore[union-attr]
            if len(self._text) - self._at > 100 or not self._read_more():
                return self._text[self._at : self._at + 1]

    def _value(self, number: int) -> str | None:
        """None if the file ends in the middle of it."""
        while True:
            try:
                start, (_, self._at) = self._at, self._scan(self._text, self._at)
                return self._text[start : self._at]
            except RecursionError:
                raise self._refusal(number, TOO_DEEP) from None
            except json.JSONDecodeError as error:
                # A fault in the middle hides where the next row starts, so the rest cannot be read.
                if len(self._text) - error.pos > 20 and not error.msg.startswith("Unterminated"):
                    raise self._refusal(number, f"it is not JSON ({error.msg})") from None
                if len(self._text) - self._at > MOST_ROW_BYTES:
                    raise self._refusal(number, TOO_LONG) from None
                if not self._read_more():
                    return None

    def _read_more(self) -> bool:
        chunks, wanted = [], max(_CHUNK_BYTES, len(self._text) - self._at)
        try:
            while wanted > 0 and not self._cut and (chunk := self._file.read1(wanted)):
                chunks.append(chunk)
                wanted -= len(chunk)
        except EOFError:
            self._cut = True
        if chunks:
            self._text, self._at = self._text[self._at :] + self._decode(b"".join(chunks)), 0
        return bool(chunks)

    def _refusal(self, number: int, fault: str) -> EvalpipeError:
        return EvalpipeError(f"{self._name}, row {number}: {fault}. Mend it, or save one object a line as .jsonl.")
