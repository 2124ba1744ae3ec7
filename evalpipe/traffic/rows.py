"""Any of the users' files as the same rows: `file`, `line`, `content`, `fault` and a text column for each field."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

import duckdb

from evalpipe.config.project import Project
from evalpipe.errors import EvalpipeError
from evalpipe.store.engine import Connection, complaint, identifier, literal
from evalpipe.traffic.column_rows import ColumnRows
from evalpipe.traffic.fields import Field, fault_when
from evalpipe.traffic.files import kind_of, shown
from evalpipe.traffic.json_rows import JsonRows


def load_rows(
    connection: Connection,
    project: Project,
    files: Sequence[Path],
    fields: Mapping[str, Field],
    *,
    into: str,
    keep: str = "select * exclude (content) from file_rows",
    only: Mapping[str, Collection[int]] | None = None,
    check_columns: bool = True,
) -> None:
    """Fill the table `into` with the select `keep` over the files' rows, a batch at a time.

    A line that cannot be read is a row too, with its `fault`. `only` narrows each file to some of its lines.
    """
    empty = ", ".join(f"null::varchar as {identifier(name)}" for name in ("file", "content", "fault", *fields))
    nothing = f"select null::bigint as line, {empty} where false"
    connection.execute(f"create or replace temp view file_rows as {nothing}")
    connection.execute(f"create or replace temp table {into} as {keep}")

    def insert(select: str) -> None:
        connection.execute(f"create or replace temp view file_rows as {select}")
        connection.execute(f"insert into {into} by name {keep}")

    named = {shown(project, path): path for path in files if path.stat().st_size}
    objects = {name: path for name, path in named.items() if kind_of(path) in ("lines", "json")}
    json_rows = JsonRows(connection, fields)
    for select in json_rows.selects(objects, only):
        insert(_with_fields(connection, select, fields, json_rows.boxed()))
    if check_columns:
        json_rows.require_columns()

    for name in (name for name in named if name not in objects):
        column_rows = ColumnRows(connection, fields, name, named[name])
        select = _with_fields(connection, column_rows.select(), fields, column_rows.boxed())
        try:
            insert(f"{select} where _line in {sorted(only[name])}" if only else select)
        except (duckdb.InvalidInputException, duckdb.IOException) as error:
            reason = complaint(error).split(" Original Line")[0]
            raise EvalpipeError(f"{name} cannot be read ({reason}). Export it again.") from None
        if (rejected := column_rows.rejected()) and not only:
            values = ", ".join(f"({literal(name)}, {line}, {literal(fault)})" for line, fault in rejected)
            insert(f"({nothing}) union all by name (from (values {values}) as rejected(file, line, fault))")


def place(file: str, line: int) -> str:
    """Where a row lies, as a person would look for it."""
    return f"{file}, {'line' if kind_of(Path(file)) == 'lines' else 'row'} {line}"


def _with_fields(connection: Connection, select: str, fields: Mapping[str, Field], boxed: Mapping[str, str]) -> str:
    box = {name: identifier(f"_{name}_box") for name in fields}
    for name, field in fields.items():
        if not field.plain:
            try:
                connection.execute(f"describe select {boxed[name]} from ({select})").fetchall()
            except (duckdb.BinderException, duckdb.CatalogException) as error:
                raise EvalpipeError(f"{field.role} does not fit the file's columns: {complaint(error)}") from None
    faults = [fault_when(f"{box[name]} is null", f"{field.role} cannot be computed") for name, field in fields.items()]
    return f"""
        select _file as file, _line as line, _content as content, coalesce(_fault, {", ".join(faults)}) as fault,
               {", ".join(f"{box[name]}[1] as {identifier(name)}" for name in fields)}
        from (
            select _file, _line, _content, _fault, {", ".join(f"{boxed[name]} as {box[name]}" for name in fields)}
            from ({select})
        )
    """
