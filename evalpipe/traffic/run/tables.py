"""Reads a user's table, with each id spelled as the store has it."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from evalpipe.config.tables import Table
from evalpipe.errors import EvalpipeError, suggest
from evalpipe.store.engine import connect, identifier
from evalpipe.store.workspace import Workspace
from evalpipe.traffic.blanks import define_blanks
from evalpipe.traffic.fields import parse_field
from evalpipe.traffic.files import find_files, holds_json
from evalpipe.traffic.rows import load_rows, require_columns
from evalpipe.traffic.run.ids import RequestIds
from evalpipe.traffic.tables import Row, refuse_faults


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
