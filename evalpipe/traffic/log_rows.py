"""Loads logs of any format as one row for each request, with the joined columns and the built-in attributes."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from evalpipe.config.project import Project
from evalpipe.store.engine import Connection
from evalpipe.traffic.blanks import define_blanks
from evalpipe.traffic.built_in import BY_STEP, DERIVED
from evalpipe.traffic.exchange_function import with_exchange
from evalpipe.traffic.fields import Field, parse_field, spelled
from evalpipe.traffic.files import holds_json
from evalpipe.traffic.joining import Join, JoinedColumns
from evalpipe.traffic.language_of import define_language_of
from evalpipe.traffic.mapping import LogMapping
from evalpipe.traffic.readers.json_lines import blocks
from evalpipe.traffic.readers.json_rows import JsonRows
from evalpipe.traffic.readers.selected import Only
from evalpipe.traffic.readers.traces.assembly import Wanted
from evalpipe.traffic.readers.traces.gathering import request_lines
from evalpipe.traffic.rows import fill, require_columns, selects
from evalpipe.traffic.step_function import define_steps_in

# What does not fit is spilled to disk, so that ten times the logs do not take ten times the memory.
_MEMORY = "384MB"


def load_logs(
    connection: Connection,
    project: Project,
    files: Sequence[Path],
    *,
    into: str,
    keep: str,
    only: Only = None,
    check_columns: bool = False,
    more: Mapping[str, Field] | None = None,
) -> list[str]:
    """Fill the table `into` with the select `keep` over `log_rows`, and return a note on each column that a file lacks.

    With `only`, just those lines are read, and read whole for items.
    """
    mapping = LogMapping.of(project)
    connection.execute(f"set memory_limit = '{_MEMORY}'")
    define_blanks(connection)
    is_table = mapping.logs.format == "table"
    fields = {**mapping.fields(connection, whole=only is not None), **(more or {})}
    if join := Join.of(project):
        fields = join.offered_to(fields)
        fields["id"] = replace(fields["id"], expected=True)
    fields["joined"] = parse_field(connection, "false", "logs.join")
    fields["trace_parts"] = parse_field(connection, "null" if is_table else "trace_parts", "logs.format")
    needs_turn = not is_table and "output" not in mapping.logs.fields and bool(only or mapping.has_steps)
    fields["turn"] = parse_field(connection, "turn" if needs_turn else "null", "logs.format", expected=False)
    if is_table:
        selected = selects(connection, project, files, fields, only)
    else:
        needs_tools = any(path[0] == "tools" for field in fields.values() for path in field.paths)
        wanted = Wanted(turn=needs_turn, tools=needs_tools, steps=mapping.has_steps)
        selected = JsonRows(connection, fields).selects(blocks(request_lines(project, files, only, wanted)))
    if join and any(field.joined for field in fields.values()):
        selected = map(JoinedColumns(connection, join, fields).added_to, selected)
    keep = f"with log_rows as ({_derived(connection, mapping, fields)}) from ({keep})"
    file_columns = fill(connection, fields, selected, into, keep)
    if check_columns:
        require_columns(fields, file_columns)
    tables = [columns for columns in file_columns if is_table and not holds_json(Path(columns.file))]
    lacking = sorted({(columns.file, ".".join(path)) for columns in tables for path in columns.lacking})
    return [f'{file} has no column "{column}", so its requests have no value there.' for file, column in lacking]


def _derived(connection: Connection, mapping: LogMapping, fields: Mapping[str, Field]) -> str:
    if "detected_language" in mapping.derived.values():
        define_language_of(connection)
    if mapping.has_steps:
        define_steps_in(connection, with_language="language" in mapping.by_step.values())
    values = [
        f"coalesce({column}, {spelled(fields[column], f'to_json({DERIVED[name]})')}) as {column}"
        for column, name in mapping.derived.items()
        if not (mapping.has_steps and name in BY_STEP)
    ]
    rows = with_exchange(connection, "file_rows", has_steps=mapping.has_steps)
    return f"select * replace ({', '.join(values)}) from ({rows})" if values else rows
