"""Log files as thin rows in DuckDB, ready to be counted or stored. Their text is digested and dropped as it is read."""

from collections.abc import Sequence
from pathlib import Path

from evalpipe.config.project import Project
from evalpipe.store.bundled import select
from evalpipe.store.engine import Connection
from evalpipe.traffic.ids import define_stored_id
from evalpipe.traffic.log_rows import load_logs
from evalpipe.traffic.mapping import LogMapping
from evalpipe.traffic.spellings import NO_VALUE
from evalpipe.traffic.times import define_times, settle_times

WITHHELD = "(withheld)"


def stage_logs(
    connection: Connection, project: Project, files: Sequence[Path], key: bytes, *, check_columns: bool
) -> list[str]:
    """Make the table `log_lines` and the view `logged_requests`, and give notes on the files' columns.

    Their `attribute_values` are the mapping's attributes in order, and then the logged system.
    """
    mapping = LogMapping.of(project)
    connection.execute("set variable session_key = ?", [key.hex()])
    define_stored_id(connection, key)
    define_times(connection)
    connection.execute(f"create or replace temp macro stated(x) as if(lower(trim(x)) in {NO_VALUE}, null, trim(x))")
    names = " || ' ' || ".join(f"coalesce(name_{index}, '')" for index in range(len(mapping.names)))
    columns = [*(f"attribute_{index}" for index in range(len(mapping.attributes))), "system"]
    values = ", ".join(_short_and_nameless(column, names) for column in columns)
    wanted = "wanted = 'true'" if mapping.logs.where else "true"
    mapped = f"""
        select file, line, content, fault, id, input, output, "timestamp", latency_ms, cost_usd, input_tokens,
               output_tokens, error, session, joined, trace_parts, [{values}] as attribute_values, {wanted} as wanted
        from log_rows
    """
    keep = f"with mapped_rows as ({mapped}) from ({select('log_lines')})"
    notes = load_logs(connection, project, files, into="log_lines", keep=keep, check_columns=check_columns)
    settle_times(connection, "log_lines")
    connection.execute(f"create or replace temp view logged_requests as {select('logged_requests')}")
    return notes


def _short_and_nameless(column: str, names: str) -> str:
    words = r"regexp_extract_all(lower({}), '[\pL\pM]{{3,}}')"
    # A contact called Hope must not take a stratum called hope away, so one word alone has to be the whole name.
    shared = f"len(list_intersect({words.format(column)}, {words.format(names)}))"
    is_name = f"lower(trim({column})) = lower(trim({names})) or (contains({column}, ' ') and {shared} > 0)"
    personal = f"length({column}) > 100" + (f" or {is_name}" if names else "")
    tidied = f"nullif(nfc_normalize(trim({column})), '')"
    label = f"if({column} in ('TRUE', 'FALSE', 'True', 'False'), lower({column}), {tidied})"
    return f"case when {personal} then '{WITHHELD}' else {label} end"
