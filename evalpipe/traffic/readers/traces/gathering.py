"""Brings each trace's spans together from whichever lines and files they lie in, in memory that stays flat."""

import sqlite3
from array import array
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import closing
from itertools import groupby
from operator import itemgetter
from pathlib import Path

import numpy as np

from evalpipe.config.project import Project
from evalpipe.processes import map_batches
from evalpipe.traffic.files import in_batches, matching_files, shown
from evalpipe.traffic.mapping import LogMapping
from evalpipe.traffic.readers.documents import unparsed_rows
from evalpipe.traffic.readers.json_objects import Line
from evalpipe.traffic.readers.selected import Only
from evalpipe.traffic.readers.traces.assembly import Wanted
from evalpipe.traffic.readers.traces.batches import BatchReader
from evalpipe.traffic.readers.traces.index import Index, checksum

_BATCH_BYTES = 1 << 20
_BATCH_ROWS = 1000


def request_lines(project: Project, files: Sequence[Path], only: Only, wanted: Wanted) -> Iterator[Line]:
    """Yield a JSON row for each request that has a span in these files, at its first span. Other logs complete it."""
    logs = LogMapping.of(project).logs
    # A database with no name is unlinked as it is made, so not even a kill leaves the users' text on the disk.
    with closing(sqlite3.connect("")) as spill, closing(Index(project, logs.format)) as index:
        gathering = _Gathering(BatchReader(logs.format, wanted), spill, index)
        yield from gathering.read({path: only[shown(project, path)] if only else None for path in files})
        read_whole = set() if only else set(files)
        gathering.complete([path for path in matching_files(project, logs.path) if path not in read_whole])
        yield from gathering.requests()


class _Gathering:
    def __init__(self, reader: BatchReader, spill: sqlite3.Connection, index: Index) -> None:
        self._reader, self._spill, self._index = reader, spill, index
        self._traces: set[int] = set()
        spill.execute("create table parts (trace text, file text, line integer, spans blob)")

    def read(self, lines: Mapping[Path, Collection[int] | None], *, new_traces: bool = True) -> Iterator[Line]:
        """Set aside the spans of these lines, or of all for None. A whole request or a fault is yielded at once."""
        states = {path: self._index.state(path) for path in lines}
        places = {file: array("q") for file, _ in states.values()}
        rows = ((file, *row) for path, (file, _) in states.items() for row in unparsed_rows(file, path, lines[path]))
        batches = in_batches(rows, lambda row: len(row[2]), _BATCH_BYTES, _BATCH_ROWS)
        for split in map_batches(self._reader.split, batches):
            yield from split.lines
            for trace, file, line in split.places:
                places[file].extend((checksum(trace), line))
            if new_traces:
                self._traces.update(checksum(part[0]) for part in split.parts)
            parts = (part for part in split.parts if new_traces or checksum(part[0]) in self._traces)
            self._spill.executemany("insert into parts values (?, ?, ?, ?)", parts)
        for path, state in states.items():
            if lines[path] is None:
                self._index.note(state, places[state[0]])

    def complete(self, others: Sequence[Path]) -> None:
        traces = np.array(sorted(self._traces), np.int64)
        lines = {path: self._index.lines(path, traces) for path in (others if self._traces else ())}
        for _ in self.read({path: found for path, found in lines.items() if found != set()}, new_traces=False):
            pass

    def requests(self) -> Iterator[Line]:
        self._spill.execute("create index by_trace on parts (trace, file, line)")
        in_order = self._spill.execute("select * from parts order by trace, file, line")
        traces = (list(parts) for _, parts in groupby(in_order, itemgetter(0)))
        batches = in_batches(traces, lambda parts: sum(len(part[3]) for part in parts), _BATCH_BYTES, _BATCH_ROWS)
        for lines in map_batches(self._reader.assembled, batches):
            yield from lines
