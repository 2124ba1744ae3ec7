"""Log files as thin rows in DuckDB, ready to be counted or stored. Their text is digested and dropped as it is read."""

from collections.abc import Sequence
from pathlib import Path

from evalpipe.config.project import Project
from evalpipe.store.bundled import select
from evalpipe.store.engine import Connection
from evalpipe.traffic.mapping import LogMapping, define_is_error
from evalpipe.traffic.rows import load_rows

WITHHELD = "(withheld)"
# What does not fit is spilled to disk, so that ten times the logs do not take ten times the memory.
_MEMORY = "512MB"


def stage_logs(
    connection: Connection, project: Project, files: Sequence[Path], key: bytes, *, check_columns: bool
) -> None:
    """Make the table `log_lines` and the view `logged_requests`.

    Their `attribute_values` are the mapping's attributes in order, and then the logged system.
    """
    mapping = LogMapping.of(project)
    connection.execute(f"set memory_limit = '{_MEMORY}'")
    connection.execute("set variable session_key = ?", [key.hex()])
    define_is_error(connection)
    names = " || ' ' || ".join(f"coalesce(name_{index}, '')" for index in range(len(mapping.names)))
    columns = [*(f"attribute_{index}" for index in range(len(mapping.attributes))), "system"]
    values = ", ".join(_short_and_nameless(column, names) for column in columns)
    wanted = "wanted = 'true'" if mapping.logs.where else "true"
    mapped = f"""
        select file, line, content, fault, id, input, output, "timestamp", latency_ms, cost_usd, error, session,
               [{values}] as attribute_values, {wanted} as wanted
        from file_rows
    """
    load_rows(
        connection,
        project,
        files,
        mapping.fields(connection, whole=False),
        into="log_lines",
        keep=f"with mapped_rows as ({mapped}) from ({select('log_lines')})",
        check_columns=check_columns,
    )
    connection.execute(f"create or replace temp view logged_requests as {select('logged_requests')}")


def _short_and_nameless(column: str, names: str) -> str:
    words = r"regexp_extract_all(lower({}), '[\pL\pM]{{3,}}')"
    # A contact called Hope must not take a stratum called hope away, so one word alone has to be the whole name.
    shared = f"len(list_intersect({words.format(column)}, {words.format(names)}))"
    is_name = f"lower(trim({column})) = lower(trim({names})) or (contains({column}, ' ') and {shared} > 0)"
    personal = f"length({column}) > 100" + (f" or {is_name}" if names else "")
    return f"case when {personal} then '{WITHHELD}' else nullif(trim({column}), '') end"
