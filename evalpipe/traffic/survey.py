"""Samples the start of some logs, to learn which format they have and what each column holds."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from evalpipe.conversations.exchange import Unreadable
from evalpipe.conversations.json_text import parsed
from evalpipe.conversations.spellings import messages_in
from evalpipe.errors import EvalpipeError
from evalpipe.traffic.body_columns import BodyColumns, body_columns
from evalpipe.traffic.fields import KeyPath
from evalpipe.traffic.readers.documents import documents
from evalpipe.traffic.readers.traces.assembly import Wanted, row_of
from evalpipe.traffic.readers.traces.formats import FORMATS
from evalpipe.traffic.readers.traces.span import MISSHAPEN, Document, Span
from evalpipe.traffic.rows import place

_MOST_FILES = 40
_MOST_ROWS = 20_000
_MOST_BYTES = 20 << 20


@dataclass(frozen=True)
class Survey:
    format: str
    rows: int
    columns: Mapping[KeyPath, list[Any]]
    """The values that are not empty. A trace format's columns are those of the row that a trace becomes."""
    bodies: BodyColumns


def survey(files: Mapping[str, Path]) -> Survey:
    some = dict(list(files.items())[:: -(-len(files) // _MOST_FILES)])
    sample = _sample(some, unwrap=True)
    [(name, _)] = Counter(map(_format_of, sample[:: len(sample) // 200 + 1])).most_common(1)
    rows = _sample(some, unwrap=False) if name == "table" else list(_requests(name, sample))
    columns: dict[KeyPath, list[Any]] = defaultdict(list)
    for row in rows:
        for path, value in _leaves(row, ()):
            columns[path].append(value)
    return Survey(name, len(rows), dict(columns), body_columns(rows) if name == "table" else BodyColumns())


def _sample(files: Mapping[str, Path], *, unwrap: bool) -> list[Document]:
    rows: list[Document] = []
    fault = f"{next(iter(files))} is empty"
    for name, path in files.items():
        size = 0
        for line, row in islice(documents(name, path, unwrap=unwrap), _MOST_ROWS // len(files)):
            if isinstance(row, str):
                fault = f"{place(name, line)}: {row}"
                continue
            rows.append(row)
            if (size := size + len(str(row))) > _MOST_BYTES / len(files):
                break
    if not rows:
        raise EvalpipeError(f"No row can be read. {fault}. Name an export of your logs.")
    return rows


def _format_of(document: Document) -> str:
    name = next((name for name, log_format in FORMATS.items() if log_format.recognises(document)), "table")
    if name == "openai" and "custom_id" not in document:
        # Messages that end with the user's are one column of a table.
        with suppress(*MISSHAPEN):
            if (messages_in(parsed(document["messages"])) or [])[-1]["role"] == "assistant":
                return name
        return "table"
    return name


def _requests(name: str, sample: Iterable[Document]) -> Iterator[Document]:
    traces: dict[object, list[Span]] = defaultdict(list)
    for number, document in enumerate(sample):
        with suppress(*MISSHAPEN):
            for span in FORMATS[name].spans(document):
                traces[span.trace or number].append(span)
    for spans in traces.values():
        with suppress(Unreadable, *MISSHAPEN):
            yield from filter(None, (row_of(*request, Wanted()) for request in FORMATS[name].requests(spans)))


def _leaves(value: Any, above: KeyPath) -> Iterator[tuple[KeyPath, Any]]:
    if isinstance(value, dict) and len(above) < 4 and not (above and {"role", "content"} <= value.keys()):
        for key, inner in value.items():
            yield from _leaves(inner, (*above, key)) if key else ()
    elif value is not None and value != "":
        yield above, value
