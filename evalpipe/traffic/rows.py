"""Loads any of the users' files as the same rows: `file`, `line`, `fault` and a text column for each field.

A row whose field `id` is empty also has its whole text, as `content`. The readers and their libraries are imported
when a file is read, since most commands read none.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain
from pathlib import Path

from evalpipe.config.project import Project
from evalpipe.errors import EvalpipeError
from evalpipe.store.engine import Connection, complaint, identifier
from evalpipe.traffic.fields import Field, fault_when
from evalpipe.traffic.files import holds_json, kind_of, shown
from evalpipe.traffic.readers.selected import Columns, Only, Selected


def load_rows(
    connection: Connection,
    project: Project,
    files: Sequence[Path],
    fields: Mapping[str, Field],
    *,
    into: str,
    keep: str = "select * exclude (content) from file_rows",
) -> list[Columns]:
    """Fill the table `into` with the select `keep` over the files' rows. Some file must have each expected column."""
    file_columns = fill(connection, fields, selects(connection, project, files, fields), into, keep)
    require_columns(fields, file_columns)
    return file_columns


def selects(
    connection: Connection, project: Project, files: Sequence[Path], fields: Mapping[str, Field], only: Only = None
) -> Iterator[Selected]:
    """Yield the files' rows, a batch at a time. `only` narrows each file to some of its lines."""
    from evalpipe.traffic.readers.column_rows import parquet_selects, sheet_selects
    from evalpipe.traffic.readers.json_lines import blocks_of
    from evalpipe.traffic.readers.json_rows import JsonRows

    named = {shown(project, path): path for path in files if path.stat().st_size}
    objects = {name: path for name, path in named.items() if holds_json(path)}
    blocks = (blocks_of(name, path, only[name] if only else None) for name, path in objects.items())
    yield from JsonRows(connection, fields).selects(chain.from_iterable(blocks))
    sheets = {name: path for name, path in named.items() if kind_of(path) in ("csv", "xlsx")}
    yield from sheet_selects(connection, fields, sheets, only)
    parquets = {name: path for name, path in named.items() if kind_of(path) == "parquet"}
    yield from parquet_selects(connection, fields, parquets, only)


def fill(
    connection: Connection, fields: Mapping[str, Field], selected: Iterable[Selected], into: str, keep: str
) -> list[Columns]:
    """Make the table `into` from the select `keep` over `file_rows`. A line that cannot be read has a `fault`."""
    import duckdb

    empty = ", ".join(f"null::varchar as {identifier(name)}" for name in ("file", "content", "fault", *fields))
    connection.execute(f"create or replace temp view file_rows as select null::bigint as line, {empty} where false")
    connection.execute(f"create or replace temp table {into} as {keep}")
    file_columns = []
    for batch in selected:
        try:
            connection.execute(f"create or replace temp view file_rows as {_with_fields(batch, fields)}")
            connection.execute(f"insert into {into} by name {keep}")
        except (duckdb.BinderException, duckdb.CatalogException):
            _blame_a_field(connection, batch, fields)
            raise
        except (duckdb.InvalidInputException, duckdb.IOException) as error:
            file = batch.columns.file + (", or a later file with the same columns," if batch.other_files else "")
            raise EvalpipeError(f"{file} cannot be read ({complaint(error)}). Export it again.") from None
        file_columns.append(batch.columns)
    return file_columns


def require_columns(fields: Mapping[str, Field], file_columns: Sequence[Columns]) -> None:
    """Raise if a field expects a column that none of the files has."""
    readable = [columns for columns in file_columns if columns.names]
    for field in fields.values():
        for path in field.expected_paths:
            if readable and all(path in columns.lacking for columns in readable):
                raise field.absent(readable[0].file, path, readable[0].names)


def place(file: str, line: int) -> str:
    """Say where a row lies, as a person would look for it."""
    return f"{file}, {'line' if kind_of(Path(file)) == 'lines' else 'row'} {line}"


def _blame_a_field(connection: Connection, batch: Selected, fields: Mapping[str, Field]) -> None:
    """Raise for the first field whose SQL does not fit the batch's columns."""
    import duckdb

    for name, field in fields.items():
        try:
            connection.execute(f"describe select {batch.boxed[name]} from ({batch.sql})").fetchall()
        except (duckdb.BinderException, duckdb.CatalogException) as error:
            problem = complaint(error).split(" Candidate")[0]
            raise EvalpipeError(f"{field.role} does not fit the columns of {batch.columns.file}: {problem}") from None


def _with_fields(batch: Selected, fields: Mapping[str, Field]) -> str:
    box = {name: identifier(f"_{name}_box") for name in fields}
    faults = [fault_when(f"{box[name]} is null", f"{field.role} cannot be computed") for name, field in fields.items()]
    unnamed = f"nullif(trim({box['id']}[1]), '') is null" if "id" in fields else "false"
    return f"""
        select _file as file, _line as line, _content as content, coalesce(_fault, {", ".join(faults)}) as fault,
               {", ".join(f"{box[name]}[1] as {identifier(name)}" for name in fields)}
        from (
            select _file, _line, _fault, {", ".join(f"{batch.boxed[name]} as {box[name]}" for name in fields)},
                   case when {unnamed} then {batch.content} end as _content
            from ({batch.sql})
        )
    """
