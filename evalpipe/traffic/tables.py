"""Small tables that users bring, such as recorded outputs and labels. Every row of one must be readable."""

from collections.abc import Sequence
from dataclasses import dataclass

from evalpipe.config.project import Project
from evalpipe.config.tables import Table
from evalpipe.errors import EvalpipeError, suggest
from evalpipe.store.engine import connect, identifier
from evalpipe.traffic.fields import parse_field
from evalpipe.traffic.files import find_files
from evalpipe.traffic.rows import load_rows, place


@dataclass(frozen=True, slots=True)
class Row:
    file: str
    line: int
    values: dict[str, str | None]
    """Text as it was written; a nested value is JSON."""

    @property
    def where(self) -> str:
        return place(self.file, self.line)


def read_rows(project: Project, table: Table, required: Sequence[str], optional: Sequence[str] = ()) -> list[Row]:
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
        load_rows(connection, project, find_files(project, table.path), fields, into="found")
        found = connection.execute(f"select file, line, fault, {', '.join(fields)} from found order by 1, 2").fetchall()
    for file, line, fault, *_ in found:
        if fault:
            raise EvalpipeError(f"{place(file, line)}: {fault}. Mend or remove it.")
    return [Row(file, line, dict(zip(names, values, strict=True))) for file, line, _, *values in found]
