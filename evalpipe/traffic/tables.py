"""Reads the small tables that users bring, such as recorded outputs and labels. Every row must be readable."""

from dataclasses import dataclass
from pathlib import Path

from evalpipe.config.project import Project
from evalpipe.errors import EvalpipeError
from evalpipe.store.engine import Connection, connect
from evalpipe.traffic.fields import parse_field
from evalpipe.traffic.files import NOT_UTF8, kind_of, shown
from evalpipe.traffic.readers.cells import Sheet
from evalpipe.traffic.rows import load_rows, place


@dataclass(frozen=True, slots=True)
class Row:
    file: str
    line: int
    values: dict[str, str | None]
    """Each value is text as it was written, or JSON if it is nested. An `id` is given as the store knows it."""

    @property
    def where(self) -> str:
        return place(self.file, self.line)


def refuse_faults(connection: Connection, table: str) -> None:
    first = f"select file, line, fault from {table} where fault is not null order by 1, 2 limit 1"
    for file, line, fault in connection.execute(first).fetchall():
        form = "as CSV " if kind_of(Path(file)) == "csv" else ""
        fix = f"Save the file {form}in UTF-8" if fault == NOT_UTF8 else "Mend or remove it"
        raise EvalpipeError(f"{place(file, line)}: {fault}. {fix}.")


def columns_of(project: Project, file: Path) -> list[str]:
    """List a file's columns as it spells them. JSON objects have every key that any of them has."""
    from evalpipe.traffic.readers.column_rows import parquet_columns

    if not file.stat().st_size:
        return []
    if kind_of(file) in ("csv", "xlsx"):
        return [name for name in Sheet(shown(project, file), file).header if name]
    with connect() as connection:
        if kind_of(file) == "parquet":
            return list(parquet_columns(connection, shown(project, file), file))
        fields = {"id": parse_field(connection, "null", "fields.id")}
        keep = "select line, try(json_keys(content)) as names from file_rows"
        load_rows(connection, project, [file], fields, into="table_rows", keep=keep)
        shapes = connection.execute("select names from table_rows group by names order by min(line)").fetchall()
    # A line that is no object has no keys, and is reported by whoever reads the rows.
    return list(dict.fromkeys(name for (names,) in shapes for name in names or ["id"]))
