"""Turns a batch of a log's lines into spans, and a batch of whole traces into rows.

Large logs have this done in other processes, so it imports none of the engines.
"""

import pickle
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

import orjson

from evalpipe.conversations.messages import Unreadable
from evalpipe.traffic.readers.json_objects import Line, Unparsed, objects_in
from evalpipe.traffic.readers.traces.assembly import Wanted, row_of
from evalpipe.traffic.readers.traces.formats import FORMATS
from evalpipe.traffic.readers.traces.span import MISSHAPEN, Document, Span

Part = tuple[str, str, int, bytes]
"""A trace's id, a file, the first of some lines there, and the pickled spans that those lines give the trace."""

_values = attrgetter(*Span.__slots__)


class Split(NamedTuple):
    lines: list[Line]
    """The lines that are faulty, or are a whole request by themselves."""
    parts: list[Part]
    places: list[tuple[str, str, int]]
    """Each trace with each file and line that holds a span of it."""


@dataclass(frozen=True)
class BatchReader:
    format_name: str
    wanted: Wanted

    def split(self, rows: Iterable[tuple[str, int, Unparsed]]) -> Split:
        """Sort the spans of these numbered rows by their traces."""
        lines, places = list[Line](), []
        first_lines, held = dict[tuple[str, str], int](), defaultdict[tuple[str, str], list[Span]](list)
        for file, line, row in rows:
            for document in objects_in(row):
                spans = document if isinstance(document, str) else self._spans(document)
                if isinstance(spans, str):
                    lines.append((file, line, spans))
                    continue
                for trace, group in groupby(spans, attrgetter("trace")):
                    if trace is None:
                        lines += self._rows(file, line, list(group))
                    else:
                        places.append((trace, file, line))
                        first_lines.setdefault((trace, file), line)
                        held[trace, file] += group
        parts = [(*key, first_lines[key], pickle.dumps(list(map(_values, spans)))) for key, spans in held.items()]
        return Split(lines, parts, places)

    def assembled(self, traces: Iterable[list[Part]]) -> list[Line]:
        """Return a JSON row for each request of these traces, at the place of its trace's first part."""
        lines = list[Line]()
        for parts in traces:
            spans = [Span(*values) for *_, packed in parts for values in pickle.loads(packed)]
            lines += self._rows(parts[0][1], parts[0][2], spans)
        return lines

    def _spans(self, document: Document) -> list[Span] | str:
        name = self.format_name
        try:
            if FORMATS[name].recognises(document):
                return list(FORMATS[name].spans(document))
        except MISSHAPEN:
            return f"it has a key that is missing, or of another type than in {name} logs"
        other = next((other for other, log_format in FORMATS.items() if log_format.recognises(document)), None)
        return f"it is not in the {name} format" + (f" (logs.format should be {other})" if other else "")

    def _rows(self, file: str, line: int, spans: list[Span]) -> list[Line]:
        try:
            rows = [row_of(*request, self.wanted) for request in FORMATS[self.format_name].requests(spans)]
            return [(file, line, orjson.dumps(row, default=str)) for row in rows if row]
        except Unreadable as fault:
            return [(file, line, str(fault))]
        except MISSHAPEN:
            return [(file, line, "its trace has messages in a shape that cannot be read")]
