"""The columns of a label file, which tell whether it is long, wide, an exported sheet or from Label Studio."""

from pathlib import Path

from evalpipe.config.project import Project
from evalpipe.store.engine import connect
from evalpipe.traffic.column_rows import ColumnRows
from evalpipe.traffic.fields import parse_field
from evalpipe.traffic.files import kind_of, shown
from evalpipe.traffic.rows import load_rows

GOLD = "gold"
"""The rater whose label is the adjudicated one."""


def columns_of(project: Project, file: Path) -> list[str]:
    """As the file spells them. Objects have every key that any of them has."""
    if not file.stat().st_size:
        return []
    with connect() as connection:
        if kind_of(file) in ("csv", "parquet"):
            rows = ColumnRows(connection, {}, shown(project, file), file).select()
            return connection.sql(f"select _row.* from ({rows})").columns
        fields = {"id": parse_field(connection, "id", "fields.id", expected=False)}
        keep = "select line, try(json_keys(content)) as names from file_rows"
        load_rows(connection, project, [file], fields, into="found", keep=keep)
        shapes = connection.execute("select names from found group by names order by min(line)").fetchall()
    # A line that is no object has no keys, and is reported by whoever reads the rows.
    return list(dict.fromkeys(name for (names,) in shapes for name in names or ["id"]))
