"""Reads the small tables that users bring, such as recorded outputs and labels. Every row must be readable."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from evalpipe.config.tables import Table
from evalpipe.errors import EvalpipeError, suggest
from evalpipe.store.engine import Connection, connect, identifier
from evalpipe.store.workspace import Workspace
from evalpipe.traffic.blanks import define_blanks
from evalpipe.traffic.fields import parse_field
from evalpipe.traffic.files import find_files, holds_json, kind_of, shown
from evalpipe.traffic.ids import RequestIds
from evalpipe.traffic.readers.cells import Sheet
from evalpipe.traffic.readers.column_rows import parquet_columns
from evalpipe.traffic.rows import load_rows, place, require_columns


@dataclass(frozen=True, slots=True)
class Row:
    file: str
    line: int
    values: dict[str, str | None]
    """Each value is text as it was written, or JSON if it is nested. An `id` is given as the store knows it."""

    @property
    def where(self) -> str:
        return place(self.file, self.line)


def read_rows(
    workspace: Workspace,
    table: Table,
    required: Sequence[str],
    optional: Sequence[str] = (),
    read_as: Mapping[str, str] | None = None,
) -> list[Row]:
    """Read the named columns. `read_as` gives SQL for some of them, over their `{text}` and the macros of `blanks`."""
    names = [*required, *optional]
    for name in table.fields:
        if name not in names:
            raise EvalpipeError(f'The fields of {table.path[0]} have an unknown key "{name}". {suggest(name, names)}')
    with connect() as connection:
        fields = {
            f"field_{index}": parse_field(
                connection,
                table.fields.get(name, identifier(name)),
                f"fields.{name}",
                expected=name in required or name in table.fields,
            )
            for index, name in enumerate(names)
        }
        for columns in load_rows(connection, workspace, find_files(workspace, table.path), fields, into="table_rows"):
            if not holds_json(Path(columns.file)):
                require_columns(dict(list(fields.items())[: len(required)]), [columns])
        refuse_faults(connection, "table_rows")
        define_blanks(connection)
        values = [(read_as or {}).get(name, "{text}").format(text=key) for name, key in zip(names, fields, strict=True)]
        cells = connection.execute(f"select file, line, {', '.join(values)} from table_rows order by 1, 2").fetchall()
    rows = [Row(file, line, dict(zip(names, values, strict=True))) for file, line, *values in cells]
    ids = RequestIds(workspace)
    for row in rows:
        if written := row.values.get("id"):
            row.values["id"] = ids.stored(written)
    return rows


def refuse_faults(connection: Connection, table: str) -> None:
    first = f"select file, line, fault from {table} where fault is not null order by 1, 2 limit 1"
    for file, line, fault in connection.execute(first).fetchall():
        raise EvalpipeError(f"{place(file, line)}: {fault}. Mend or remove it.")


def columns_of(workspace: Workspace, file: Path) -> list[str]:
    """List a file's columns as it spells them. JSON objects have every key that any of them has."""
    if not file.stat().st_size:
        return []
    if kind_of(file) in ("csv", "xlsx"):
        return [name for name in Sheet(shown(workspace, file), file).header if name]
    with connect() as connection:
        if kind_of(file) == "parquet":
            return list(parquet_columns(connection, shown(workspace, file), file))
        fields = {"id": parse_field(connection, "null", "fields.id")}
        keep = "select line, try(json_keys(content)) as names from file_rows"
        load_rows(connection, workspace, [file], fields, into="table_rows", keep=keep)
        shapes = connection.execute("select names from table_rows group by names order by min(line)").fetchall()
    # A line that is no object has no keys, and is reported by whoever reads the rows.
    return list(dict.fromkeys(name for (names,) in shapes for name in names or ["id"]))
