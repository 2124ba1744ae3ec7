"""Reads the user's own count of requests by day, from something that sees them before they are logged."""

from dataclasses import dataclass, replace

from evalpipe.config.project import Project
from evalpipe.config.tables import Table
from evalpipe.errors import EvalpipeError, suggest
from evalpipe.store.engine import connect, identifier
from evalpipe.traffic.fields import parse_field
from evalpipe.traffic.files import find_files
from evalpipe.traffic.joining import respell_times
from evalpipe.traffic.rows import load_rows
from evalpipe.traffic.tables import refuse_faults

_COLUMNS = ("date", "requests", "system")
_ROLE = "monitor.gateway_counts.fields"
_GROUPED = r"[1-9]\d{0,2}(,\d{3})+"


@dataclass(frozen=True, slots=True)
class Counted:
    day: int
    """The number of days since 1970, in UTC."""
    system: str | None
    requests: int


def read_counts(project: Project, table: Table) -> list[Counted]:
    """Read the counts by day and system. Rows of one file add up, and where files overlap the larger count holds."""
    for name in table.fields.keys() - set(_COLUMNS):
        raise EvalpipeError(f'{_ROLE} has an unknown key "{name}". {suggest(name, _COLUMNS)}')
    with connect() as connection:
        fields = {}
        for name in _COLUMNS:
            sql, expected = table.fields.get(name, identifier(name)), name != "system" or name in table.fields
            field = parse_field(connection, sql, f"{_ROLE}.{name}", expected=expected)
            fields[f"_{name}"] = replace(field, numeric=name == "requests")
        fields["_written"] = replace(fields["_requests"], numeric=False)
        load_rows(connection, project, find_files(project, table.path), fields, into="counts")
        respell_times(connection, "counts", "_date")
        # In a count, 1,237 is no fraction.
        connection.execute("update counts set _requests = replace(_written, ',', '') where _written ~ ?", [_GROUPED])
        connection.execute("""
            update counts set fault = coalesce(fault, case
                when _date is null then 'it has no date'
                when try_cast(_requests as double) between 0 and 1e15 is not true
                    then 'its requests is not a plain count, such as 1237'
            end)
        """)
        refuse_faults(connection, "counts")
        rows = connection.execute("""
            select day, system, max(requests)
            from (
                select file, floor(epoch(_date::timestamptz) / 86400)::int as day, nullif(trim(_system), '') as system,
                       sum(_requests::double)::bigint as requests
                from counts group by all
            )
            group by all order by all
        """).fetchall()
    return [Counted(*row) for row in rows]
