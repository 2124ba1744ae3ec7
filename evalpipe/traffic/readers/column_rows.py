"""Reads fields from files that have columns of their own: CSV, workbooks and Parquet."""

import glob
import pickle
import tempfile
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import duckdb
import pyarrow as pa

from evalpipe.errors import EvalpipeError
from evalpipe.store.engine import Connection, complaint, identifier, literal
from evalpipe.store.views import globs
from evalpipe.traffic.blanks import unpadded
from evalpipe.traffic.fields import Field, KeyPath, computed, fold, spelled
from evalpipe.traffic.files import BATCH_BYTES, in_batches, is_object
from evalpipe.traffic.readers.cells import Cells, Sheet
from evalpipe.traffic.readers.selected import Columns, Only, Selected
from evalpipe.traffic.spellings import ColumnSurvey, Spelling

_BATCH_CELLS = 500_000
_LINE_BITS = 40


@dataclass(frozen=True)
class _Layout:
    """Batches of one layout are read by one select."""

    header: tuple[str, ...]
    spellings: tuple[Spelling | None, ...]
    """There is a spelling for each column of text that a field reads, and None for the others."""


def sheet_selects(
    connection: Connection, fields: Mapping[str, Field], files: Mapping[str, Path], only: Only
) -> Iterator[Selected]:
    held: dict[_Layout, tuple[str, list[pa.Table]]] = {}
    size = 0

    def release() -> Iterator[Selected]:
        while held:
            layout, (name, tables) = held.popitem()
            connection.register("sheet_rows", pa.concat_tables(tables))
            yield _selected(fields, name, layout, "sheet_rows")
            connection.unregister("sheet_rows")

    for name, path in files.items():
        for layout, table in _tables(fields, Sheet(name, path), only[name] if only else None):
            held.setdefault(layout, (name, []))[1].append(table)
            size += table.nbytes
            if size >= BATCH_BYTES // 2:
                yield from release()
                size = 0
    yield from release()


def parquet_selects(
    connection: Connection, fields: Mapping[str, Field], files: Mapping[str, Path], only: Only
) -> Iterator[Selected]:
    """Yield one select for all files with the same columns, as planning takes longer than reading a small file."""
    alike: dict[tuple[tuple[str, str], ...], list[str]] = {}
    for name, path in files.items():
        alike.setdefault(tuple(parquet_columns(connection, name, path).items()), []).append(name)
    for types, names in alike.items():
        cells = ", ".join(f"_cell_{place}" for place in range(len(types)))
        places = [(at << _LINE_BITS) + line for at, name in enumerate(names) for line in (only[name] if only else ())]
        source = f"""(
            select [{", ".join(map(literal, names))}][file_index::bigint + 1] as _file, file_row_number + 1 as _line,
                   null::varchar as _fault, {cells}
            from {_parquet(connection, [files[name] for name in names])} as cells({cells})
            {f"where (file_index::bigint << {_LINE_BITS}) + _line in {places}" if only else ""}
        )"""
        # Text in a Parquet file was meant as text.
        spellings = tuple(Spelling("VARCHAR") if kind == "VARCHAR" else None for _, kind in types)
        selected = _selected(fields, names[0], _Layout(tuple(header for header, _ in types), spellings), source)
        yield replace(selected, other_files=len(names) - 1)


def parquet_columns(connection: Connection, name: str, path: Path) -> dict[str, str]:
    try:
        described = connection.execute(f"describe from {_parquet(connection, [path])}").fetchall()
        return {header: kind for header, kind, *_ in described}
    except duckdb.Error as error:
        raise EvalpipeError(f"{name} cannot be read as Parquet ({complaint(error)}). Export it again.") from None


def _parquet(connection: Connection, paths: Sequence[Path]) -> str:
    for path in filter(is_object, paths):
        path.shown_to(connection)
    return f"read_parquet({globs([glob.escape(path.as_uri()) if is_object(path) else path for path in paths])})"


def _tables(
    fields: Mapping[str, Field], sheet: Sheet, only: Collection[int] | None
) -> Iterator[tuple[_Layout, pa.Table]]:
    """Yield the sheet's rows a chunk at a time, once all of them have shown what each column holds."""
    if not sheet.header:
        return
    located = (_find(sheet.name, sheet.header, path) for field in fields.values() for path in field.paths)
    surveys = {column[0]: ColumnSurvey() for column in located if column}
    # The chunks wait in a file with no name, so not even a kill leaves the users' text on the disk.
    with tempfile.SpooledTemporaryFile(BATCH_BYTES) as waiting:
        count, most_rows = 0, _BATCH_CELLS // len(sheet.header)
        for chunk in in_batches(sheet.rows(surveys), lambda row: sum(map(len, row[1])), BATCH_BYTES, most_rows):
            # Columns are judged before `only` narrows the rows, so that a row reads alike at ingest and in a draw.
            rows = [cells for _, cells in chunk if isinstance(cells, list)]
            for place, survey in surveys.items():
                survey.add(row[place] for row in rows)
            kept = chunk if only is None else [row for row in chunk if row[0] in only]
            pickle.dump(_table(sheet, kept), waiting, pickle.HIGHEST_PROTOCOL)
            count += 1
        spellings = {place: survey.spelling(sheet.separator) for place, survey in surveys.items()}
        layout = _Layout(tuple(sheet.header), tuple(map(spellings.get, range(len(sheet.header)))))
        waiting.seek(0)
        yield from ((layout, pickle.load(waiting)) for _ in range(count))


def _table(sheet: Sheet, chunk: list[Cells]) -> pa.Table:
    blank = [""] * len(sheet.header)
    rows = [cells if isinstance(cells, list) else blank for _, cells in chunk]
    columns = {
        "_file": pa.repeat(sheet.name, len(chunk)),
        "_line": pa.array([number for number, _ in chunk], pa.int64()),
        "_fault": pa.array([cells if isinstance(cells, str) else None for _, cells in chunk], pa.string()),
        **{f"_cell_{at}": pa.array([row[at] or None for row in rows], pa.string()) for at in range(len(blank))},
    }
    return pa.table(columns)


def _find(file: str, header: Sequence[str], path: KeyPath) -> tuple[int, KeyPath] | None:
    """Return a column's place, and the keys that lead on inside it.

    A flattened export calls its column request.text.
    """
    for spell in (str, fold):
        for name, below in ((".".join(path), ()), (path[0], path[1:])):
            places = [place for place, written in enumerate(header) if spell(written) == spell(name)]
            if len(places) > 1:
                raise EvalpipeError(f'{file} has {len(places)} columns called "{name}". Rename all but one.')
            if places:
                return places[0], below
    return None


def _selected(fields: Mapping[str, Field], file: str, layout: _Layout, source: str) -> Selected:
    located = {path: _find(file, layout.header, path) for field in fields.values() for path in field.paths}
    boxed: dict[str, str] = {}
    scope: dict[str, str] = {}
    flattened: dict[str, dict[str, str]] = {}
    for name, field in fields.items():
        if field.plain and (box := _plain(field, located[field.paths[0]], layout)):
            boxed[name] = box
            continue
        boxed[name] = computed(field)
        for path in field.paths:
            if column := located[path]:
                cell, spelling = f"_cell_{column[0]}", layout.spellings[column[0]]
                cell = unpadded(cell) if spelling and field.unpadded else cell
                value = (f"try_cast({cell} as json)" if column[1] else spelling.value(cell)) if spelling else cell
                if len(path) == 2 and not column[1]:
                    flattened.setdefault(path[0].lower(), {})[path[1]] = value
                else:
                    scope[path[0].lower()] = value
            elif path[0] not in field.joined:
                scope.setdefault(path[0].lower(), "null::json" if path[1:] else "null")
    for key, inner in flattened.items():
        scope[key] = "{" + ", ".join(f"{literal(below)}: {value}" for below, value in inner.items()) + "}"
    texts = ", ".join(f"_cell_{place}::varchar" for place in range(len(layout.header)))
    named = "".join(f", {value} as {identifier(key)}" for key, value in scope.items())
    lacking = {path for field in fields.values() for path in field.expected_paths if not located[path]}
    columns = Columns(file, [name for name in layout.header if name], lacking)
    return Selected(f"select * {named} from {source}", boxed, f"to_json([{texts}])::varchar", columns)


def _plain(field: Field, column: tuple[int, KeyPath] | None, layout: _Layout) -> str | None:
    """Return SQL for a plain field, or None for a path into a nested Parquet column, which DuckDB follows itself."""
    if column is None:
        return "[null::varchar]"
    place, below = column
    if spelling := layout.spellings[place]:
        return spelling.boxed(field, f"_cell_{place}", below)
    return None if below else f"[{spelled(field, f'to_json(_cell_{place})')}]"
