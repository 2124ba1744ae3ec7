"""Reads JSON files as numbered lines, so that memory stays flat and a bad line can be named."""

import codecs
import json
import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from io import BufferedIOBase
from itertools import count
from pathlib import Path

import numpy as np
import pyarrow as pa

from evalpipe.conversations.json_text import MOST_DEPTH, too_deep
from evalpipe.errors import EvalpipeError
from evalpipe.traffic.files import GZIP_CUT, MOST_ROW_BYTES, TOO_LONG, Kind, in_batches, kind_of, opened
from evalpipe.traffic.readers.json_objects import NOT_JSON, Line

TOO_DEEP = f"it is nested over {MOST_DEPTH} levels deep"

_BLOCK_BYTES = 2 << 20
_BLOCK = pa.schema({"file": pa.string(), "line": pa.int64(), "raw": pa.large_binary(), "fault": pa.string()})
_LONE_CR = re.compile(rb"\r[^\r\n]")
_ARRAY_OF_OBJECTS = re.compile(rb"\s*\[\s*(\{|\]\s*$)")
_INDENTED_OBJECT = re.compile(rb'\s*\{[ \t]*[\r\n]+\s+"')
_HEAD_BYTES = 4096
_BETWEEN = re.compile(r"[\s,]*")
_ENVELOPE = re.compile(r'\{\s*"(?:data|batches|resourceSpans|resourceLogs|traces)"\s*:\s*\[')


def blocks_of(
    name: str, path: Path, only: Collection[int] | None = None, *, unwrap: bool = False
) -> Iterator[pa.RecordBatch]:
    """Yield a file's lines, or its array's elements, as batches with `file`, `line`, `raw` and `fault`.

    `only` narrows them to some numbers. With `unwrap`, an envelope of any size around the array is opened.
    """
    wanted, last = np.array(sorted(only or ()), np.int64), 0
    with opened(name, path) as file:
        if file.read(3) != codecs.BOM_UTF8:
            file.seek(0)
        line_end = _line_end(file, kind_of(path), arrays_are_rows=unwrap)
        try:
            for block in _lines(name, file, line_end) if line_end else _packed(_Values(name, file).rows(unwrap)):
                before, last = last, last + len(block)
                if only is None:
                    yield _checked(block)
                elif len(here := wanted[(before < wanted) & (wanted <= last)]):
                    yield _checked(block.take(here - before - 1))
                    if here[-1] == wanted[-1]:
                        return
        except EOFError:
            if only is None:
                yield from blocks([(name, last + 1, GZIP_CUT)])


def blocks(lines: Iterable[Line]) -> Iterator[pa.RecordBatch]:
    """Pack lines that come from no file into batches like those of `blocks_of`."""
    return map(_checked, _packed(lines))


def lines_in(block: pa.RecordBatch) -> Iterator[Line]:
    """Unpack a batch into its lines."""
    return ((file, line, fault or raw) for file, line, raw, fault in zip(*block.to_pydict().values(), strict=True))


def _checked(block: pa.RecordBatch) -> pa.RecordBatch:
    """Give a fault to the lines that are too long or too deep. Only one with many brackets is looked at by itself."""
    _, offsets, text = block["raw"].buffers()
    bounds = np.frombuffer(offsets, np.int64, len(block) + 1)
    # [ and { differ in one bit.
    openings = np.flatnonzero(np.frombuffer(text, np.uint8) | 0x20 == ord("{"))
    too_long = np.diff(bounds) >= MOST_ROW_BYTES
    faults = {
        at: TOO_LONG if too_long[at] else TOO_DEEP
        for at in np.flatnonzero(too_long | (np.diff(openings.searchsorted(bounds)) > MOST_DEPTH)).tolist()
        if too_long[at] or too_deep(block["raw"][at].as_py())
    }
    if not faults:
        return block
    return _block([(file, line, faults.get(at, content)) for at, (file, line, content) in enumerate(lines_in(block))])


def _packed(lines: Iterable[Line]) -> Iterator[pa.RecordBatch]:
    return map(_block, in_batches(lines, lambda line: len(line[2]), _BLOCK_BYTES))


def _block(lines: list[Line]) -> pa.RecordBatch:
    raw = [None if isinstance(content, str) else content for *_, content in lines]
    faults = [content if isinstance(content, str) else None for *_, content in lines]
    return pa.record_batch([[line[0] for line in lines], [line[1] for line in lines], raw, faults], _BLOCK)


def _lines(name: str, file: BufferedIOBase, line_end: str) -> Iterator[pa.RecordBatch]:
    """Split a file into lines. A batch points into the bytes as they were read, so no line becomes a Python object."""
    rest, first = b"", 1
    for chunk in _chunks(file):
        ends = np.flatnonzero(np.frombuffer(chunk, np.uint8) == ord(line_end)) + len(rest) + 1
        text, bounds, size = rest + chunk, np.append(0, ends), len(ends)
        raw = pa.Array.from_buffers(pa.large_binary(), size, [None, pa.py_buffer(bounds), pa.py_buffer(text)])
        columns = [pa.repeat(name, size), np.arange(first, first + size), raw, pa.nulls(size, pa.string())]
        yield pa.record_batch(columns, _BLOCK)
        # Of a line that is too long, enough is kept to show that it is.
        rest, first = text[bounds[-1] : bounds[-1] + MOST_ROW_BYTES], first + size
    if rest:
        yield _block([(name, first, rest)])


def _chunks(file: BufferedIOBase) -> Iterator[bytes]:
    return map(b"".join, in_batches(iter(lambda: file.read1(_BLOCK_BYTES), b""), len, _BLOCK_BYTES))


def _line_end(file: BufferedIOBase, kind: Kind, *, arrays_are_rows: bool) -> str | None:
    """Return the character that ends each row, or None if the rows are not laid out one to a line.

    Programs give the name .json to JSON Lines, and .jsonl to an array, so the file's start decides.
    """
    start, line, after = file.tell(), b"", b""
    with suppress(EOFError):
        line = file.readline(MOST_ROW_BYTES)
        after = file.read(_HEAD_BYTES)
    file.seek(start)
    line_end = "\r" if _LONE_CR.search(line) and not (line.endswith(b"\n") and after.strip()) else "\n"
    first, head = line.partition(line_end.encode())[0].strip(), line[:_HEAD_BYTES] + after
    is_whole = len(first) < MOST_ROW_BYTES - 2
    if kind == "json":
        return line_end if is_whole and first.startswith(b"{") and first.endswith(b"}") else None
    is_array = _ARRAY_OF_OBJECTS.match(head) and not (arrays_are_rows and is_whole and first.endswith(b"]"))
    return None if is_array or _INDENTED_OBJECT.match(head) else line_end


class _Values:
    """Reads the values in a file that is not laid out by line. Each keeps its spelling, and one is held at a time."""

    def __init__(self, name: str, file: BufferedIOBase) -> None:
        self._name, self._chunks = name, _chunks(file)
        self._decode = codecs.getincrementaldecoder("utf-8")("surrogateescape").decode
        self._scan = json.JSONDecoder().raw_decode
        self._text, self._at, self._cut = "", 0, False

    def rows(self, unwrap: bool) -> Iterator[Line]:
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
            yield self._name, number, value.encode(errors="surrogateescape")
        if self._cut:
            raise EOFError
        if first or in_array:
            yield self._name, number, NOT_JSON

    def _next_character(self) -> str:
        while True:
            self._at = _BETWEEN.match(self._text, self._at).end()  # type: ignore[union-attr]
            if len(self._text) - self._at > 100 or not self._read_more():
                return self._text[self._at : self._at + 1]

    def _value(self, number: int) -> str | None:
        """Return the next value's text, or None if the file ends in the middle of it."""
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
        chunks, wanted = [], max(1, len(self._text) - self._at)
        try:
            while wanted > 0 and (chunk := next(self._chunks, None)) is not None:
                chunks.append(chunk)
                wanted -= len(chunk)
        except EOFError:
            self._cut = True
        if chunks:
            self._text, self._at = self._text[self._at :] + self._decode(b"".join(chunks)), 0
        return bool(chunks)

    def _refusal(self, number: int, fault: str) -> EvalpipeError:
        return EvalpipeError(f"{self._name}, row {number}: {fault}. Mend it, or save one object a line as .jsonl.")
