"""Brings each trace's spans together from whichever lines and files they lie in, in memory that stays flat."""

import pickle
import sqlite3
from collections.abc import Collection, Iterator, Sequence
from contextlib import closing
from itertools import groupby
from operator import attrgetter, itemgetter
from pathlib import Path

import numpy as np
import orjson

from evalpipe.config.project import Project
from evalpipe.conversations.exchange import Unreadable
from evalpipe.traffic.files import matching_files, shown
from evalpipe.traffic.mapping import LogMapping
from evalpipe.traffic.readers.documents import documents
from evalpipe.traffic.readers.json_lines import Line
from evalpipe.traffic.readers.selected import Only
from evalpipe.traffic.readers.traces.assembly import Wanted, row_of
from evalpipe.traffic.readers.traces.formats import FORMATS
from evalpipe.traffic.readers.traces.index import Index, checksum
from evalpipe.traffic.readers.traces.span import MISSHAPEN, Document, Span

_values = attrgetter(*Span.__slots__)


def request_lines(project: Project, files: Sequence[Path], only: Only, wanted: Wanted) -> Iterator[Line]:
    """Yield a JSON row for each request that has a span in these files, at its first span. Other logs complete it."""
    logs = LogMapping.of(project).logs
    # A database with no name is unlinked as it is made, so not even a kill leaves the users' text on the disk.
    with closing(sqlite3.connect("")) as spill, closing(Index(project, logs.format)) as index:
        gathering = _Gathering(project, logs.format, spill, index, wanted)
        for path in files:
            yield from gathering.read(path, only[shown(project, path)] if only else None)
        read_whole = set() if only else set(files)
        gathering.complete([path for path in matching_files(project, logs.path) if path not in read_whole])
        yield from gathering.requests()


class _Gathering:
    def __init__(
        self, project: Project, format_name: str, spill: sqlite3.Connection, index: Index, wanted: Wanted
    ) -> None:
        self._project, self._name, self._spill, self._index = project, format_name, spill, index
        self._format, self._wanted = FORMATS[format_name], wanted
        self._traces: set[int] = set()
        spill.execute("create table parts (trace text, file text, line integer, spans blob)")

    def read(self, path: Path, only: Collection[int] | None, *, new_traces: bool = True) -> Iterator[Line]:
        """Set a file's spans aside. A line that is a whole request, or is faulty, is yielded at once."""
        file, _ = state = self._index.state(path)
        places = []
        for line, document in documents(file, path, only):
            spans = document if isinstance(document, str) else self._spans(document)
            if isinstance(spans, str):
                yield file, line, spans
                continue
            for trace, group in groupby(spans, attrgetter("trace")):
                if trace is None:
                    yield from self._rows(file, line, list(group))
                    continue
                places.append((number := checksum(trace), line))
                if new_traces or number in self._traces:
                    self._traces.add(number)
                    packed = pickle.dumps(list(map(_values, group)))
                    self._spill.execute("insert into parts values (?, ?, ?, ?)", (trace, file, line, packed))
        if only is None:
            self._index.note(state, places)

    def complete(self, others: Sequence[Path]) -> None:
        traces = np.array(sorted(self._traces), np.int64)
        for path in others if self._traces else ():
            if (lines := self._index.lines(path, traces)) != set():
                for _ in self.read(path, lines, new_traces=False):
                    pass

    def requests(self) -> Iterator[Line]:
        self._spill.execute("create index by_trace on parts (trace, file, line)")
        for _, group in groupby(self._spill.execute("select * from parts order by trace, file, line"), itemgetter(0)):
            parts = list(group)
            spans = [Span(*values) for *_, packed in parts for values in pickle.loads(packed)]
            yield from self._rows(parts[0][1], parts[0][2], spans)

    def _spans(self, document: Document) -> list[Span] | str:
        try:
            if self._format.recognises(document):
                return list(self._format.spans(document))
        except MISSHAPEN:
            return f"it has a key that is missing, or of another type than in {self._name} logs"
        other = next((name for name, log_format in FORMATS.items() if log_format.recognises(document)), None)
        return f"it is not in the {self._name} format" + (f" (logs.format should be {other})" if other else "")

    def _rows(self, file: str, line: int, spans: list[Span]) -> Iterator[Line]:
        try:
            rows = [row_of(*request, self._wanted) for request in self._format.requests(spans)]
            packed = [orjson.dumps(row, default=str) for row in rows if row]
        except Unreadable as fault:
            yield file, line, str(fault)
        except MISSHAPEN:
            yield file, line, "its trace has messages in a shape that cannot be read"
        else:
            yield from ((file, line, row) for row in packed)
