"""Reads fields from JSON objects. Only the keys that the fields name are parsed into columns."""

import json
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa

from evalpipe.conversations.json_text import mended
from evalpipe.store.engine import Connection, connect, identifier, literal
from evalpipe.traffic.blanks import unpadded
from evalpipe.traffic.fields import Field, KeyPath, computed, fault_when, fold, pointer
from evalpipe.traffic.files import BATCH_BYTES, NOT_UTF8
from evalpipe.traffic.readers.json_lines import blocks
from evalpipe.traffic.readers.json_objects import NOT_AN_OBJECT, NOT_JSON
from evalpipe.traffic.readers.selected import Columns, Selected

_NUMBERS = ("UBIGINT", "BIGINT", "DOUBLE")
_BATCH_LINES = 50_000
_SMALL_BYTES = 256 << 10
_CONTENT = "try(decode(_raw))"
_BLANK = "it is blank"
_TEXT = literal('"VARCHAR"')


class JsonRows:
    def __init__(self, connection: Connection, fields: Mapping[str, Field]) -> None:
        self._connection = connection
        self._fields = fields
        self._unseen = {path for field in fields.values() for path in field.expected_paths}
        self._keys: list[KeyPath] = []
        self._joined = {name for field in fields.values() for name in field.joined}
        self._unpadded = {path for field in fields.values() if field.unpadded for path in field.paths}
        needed = {path for field in fields.values() if not field.plain for path in field.paths}
        self._computed_from = sorted(
            path for path in needed if not any(path[:depth] in needed for depth in range(1, len(path)))
        )

    def selects(self, lines: Iterable[pa.RecordBatch]) -> Iterator[Selected]:
        for parsed in self._parsed_ahead(_batches(lines)):
            self._connection.register("extracted", parsed)
            self._note_seen()
            # Objects may leave a key out, so a column is absent only if no object that was read has it.
            columns = Columns(parsed["file"][0].as_py(), list(map(".".join, self._keys)), set(self._unseen))
            yield Selected(self._select(), self._boxed(), _CONTENT, columns)
            self._connection.unregister("extracted")

    def _parsed_ahead(self, batches: Iterator[pa.Table]) -> Iterator[pa.Table]:
        """Yield the batches parsed, working on each while the one before it is used."""
        coming = deque[Future[pa.Table]]()
        with connect() as parser, ThreadPoolExecutor(1) as thread:
            # JSON stays JSON on its way through Arrow.
            parser.execute("set arrow_lossless_conversion = true")
            for batch in batches:
                coming.append(thread.submit(self._parsed, parser, batch))
                if len(coming) > 1:
                    yield coming.popleft().result()
            yield from (last.result() for last in coming)

    def _parsed(self, parser: Connection, batch: pa.Table) -> pa.Table:
        self._learn_keys(batch)
        extracted = self._extracted(parser, batch)
        broken = np.array([flaw == NOT_JSON for flaw in extracted["flaw"].to_pylist()])
        if not any(b"\\ud" in raw.lower() for raw in batch["raw"].filter(broken).to_pylist()):
            return extracted
        again = [(row["file"], row["line"], mended(row["raw"])) for row in batch.filter(broken).to_pylist()]
        return pa.concat_tables(
            [extracted.filter(~broken), self._extracted(parser, pa.Table.from_batches(blocks(again)))]
        )

    def _learn_keys(self, batch: pa.Table) -> None:
        for line in batch["raw"].slice(0, 20).drop_null().to_pylist():
            with suppress(ValueError):
                self._keys = list(dict.fromkeys([*self._keys, *_key_paths(json.loads(line), ())]))[:500]

    def _pointer(self, path: KeyPath) -> str:
        if path not in self._keys:
            spelling = fold(".".join(path))
            path = next((key for key in self._keys if fold(".".join(key)) == spelling), path)
        return pointer(path)

    def _extracted(self, parser: Connection, batch: pa.Table) -> pa.Table:
        """Add to each line the `texts` and the JSON `parts` that the fields read, or else its `flaw`."""
        plain = [field for field in self._fields.values() if field.plain and field.used]
        texts = [self._pointer(field.paths[0]) for field in plain if not field.typed]
        values = [self._pointer(path) for path in [*self._computed_from, *(f.paths[0] for f in plain if f.typed)]]
        extract = rf"""
            select try(json_extract_string(content, [{", ".join(texts or ["'/'"])}])) as texts,
                   {f"try(json_extract(content, [{', '.join(values)}]))" if values else "[]::json[]"} as parts,
                   case when content is null then {literal(NOT_UTF8)}
                        when texts is null then if(regexp_full_match(content, '\s*'), '{_BLANK}', {literal(NOT_JSON)})
                        when not regexp_matches(content, '^\s*\{{') then {literal(NOT_AN_OBJECT)} end as flaw
            from (select try(decode(raw)) as content from raw_lines)
        """
        extracted = parser.register("raw_lines", batch).sql(extract).to_arrow_table()
        return pa.table([*batch.columns, *extracted.columns], [*batch.column_names, *extracted.column_names])

    def _note_seen(self) -> None:
        for path in list(self._unseen):
            has_it = f"select 1 from extracted where try(json_exists(decode(raw), {self._pointer(path)})) limit 1"
            if self._connection.execute(has_it).fetchall():
                self._unseen.remove(path)

    def _select(self) -> str:
        scope: dict[str, Any] = {}
        faults = ["fault", "flaw"]
        for index, path in enumerate(self._computed_from, 1):
            part = f"parts[{index}]"
            value = self._typed(part)
            if value == "null" and path[0] in self._joined:
                continue
            faults.append(
                fault_when(f"{part} != 'null' and {value} is null", f"{'.'.join(path)} is of another type than usual")
            )
            if path in self._unpadded and value.endswith(f"{_TEXT})"):
                value = unpadded(value)
            branch = scope
            for key in path[:-1]:
                branch = branch.setdefault(key, {})
            branch[path[-1]] = value
        columns = [f"{_packed(inner)} as {identifier(key)}" for key, inner in scope.items()]
        return f"""
            select file as _file, line as _line, raw as _raw,
                   coalesce({", ".join(faults)}) as _fault, texts as _texts, parts as _parts, {", ".join(columns)}
            from extracted where flaw is distinct from '{_BLANK}'
        """

    def _boxed(self) -> dict[str, str]:
        texts, parts = 0, len(self._computed_from)
        columns = {}
        for name, field in self._fields.items():
            if not field.plain:
                columns[name] = computed(field)
            elif not field.used:
                columns[name] = "[null::varchar]"
            elif field.typed:
                columns[name] = f"[_parts[{(parts := parts + 1)}]::varchar]"
            else:
                columns[name] = f"[_texts[{(texts := texts + 1)}]]"
        return columns

    def _typed(self, part: str) -> str:
        """Return SQL for a JSON value as the type that most rows of the batch give it."""
        structures = self._connection.execute(
            f"select json_type({part}), json_group_structure({part}) from extracted "
            f"where {part} != 'null' group by 1 order by count(*) desc, 1"
        ).fetchall()
        if not structures:
            return "null"
        kinds = [kind for kind, _ in structures]
        if kinds[0] in _NUMBERS:
            return f"try_cast({part} ->> '$' as {'double' if 'DOUBLE' in kinds else 'hugeint'})"
        # Where the rows show nothing, JSON is the type that any expression can still be applied to.
        structure = structures[0][1].replace('"NULL"', '"JSON"')
        return f"json_transform({part}, {literal(structure)})"


def _batches(line_blocks: Iterable[pa.RecordBatch]) -> Iterator[pa.Table]:
    """Gather blocks into batches, so that small files share one."""
    held: list[pa.RecordBatch] = []
    size = lines = 0
    for block in filter(len, line_blocks):
        held.append(block)
        size, lines = size + block.nbytes, lines + len(block)
        if size >= BATCH_BYTES or lines >= _BATCH_LINES:
            batch, held, size, lines = _table(held), [], 0, 0
            yield batch
    if held:
        yield _table(held)


def _table(held: list[pa.RecordBatch]) -> pa.Table:
    """Join blocks into a table, copying small ones together.

    DuckDB's thread for each block costs more than the copy.
    """
    table = pa.Table.from_batches(held)
    return table.combine_chunks() if table.nbytes < _SMALL_BYTES * len(held) else table


def _key_paths(value: Any, above: KeyPath) -> Iterator[KeyPath]:
    if isinstance(value, dict) and len(above) < 4:
        for key, inner in value.items():
            yield (*above, key)
            yield from _key_paths(inner, (*above, key))


def _packed(tree: dict[str, Any] | str) -> str:
    if isinstance(tree, str):
        return tree
    return "{" + ", ".join(f"{literal(key)}: {_packed(inner)}" for key, inner in tree.items()) + "}"
