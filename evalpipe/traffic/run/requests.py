"""Reads chosen requests whole from the logs. They are raw, and must be pseudonymised before they go anywhere."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from evalpipe.conversations.messages import Unreadable
from evalpipe.errors import EvalpipeError
from evalpipe.store.engine import connect
from evalpipe.store.workspace import Workspace
from evalpipe.traffic.files import file_shown_as
from evalpipe.traffic.log_rows import load_logs
from evalpipe.traffic.mapping import LogMapping
from evalpipe.traffic.requests import Location, Request, Steps, request_of
from evalpipe.traffic.rows import place
from evalpipe.traffic.run.ids import RequestIds

_REPLY = ("output", "tool_calls", "turn")


def read_requests(workspace: Workspace, locations: Mapping[str, Location]) -> dict[str, Request]:
    """Read the requests, by id. A row that is not what was ingested is an error, never another request's text."""
    requests = _in_place(workspace, locations, unread=())
    for request_id, location in locations.items():
        if request_id not in requests:
            where = place(location.file, location.line)
            raise EvalpipeError(f"{where} changed while it was being read. Run this again on logs that stand still.")
    return requests


def read_inputs(workspace: Workspace, locations: Mapping[str, Location]) -> dict[str, Request]:
    """Read the requests that still lie where they were ingested, by id, without their context, reference and reply."""
    has_steps = LogMapping.of(workspace).has_steps
    return _in_place(workspace, locations, unread=("context", "reference", *(() if has_steps else _REPLY)))


def _in_place(workspace: Workspace, locations: Mapping[str, Location], unread: Sequence[str]) -> dict[str, Request]:
    mapping, ids = LogMapping.of(workspace), RequestIds(workspace)
    # One line of a trace format may hold many requests.
    is_table = mapping.logs.format == "table"
    rows = {
        (row["file"], row["line"]) if is_table or not row["id"] else ids.of_row(row["id"]): row
        for row in _rows_at(workspace, locations.values(), unread)
    }
    in_place, steps = {}, dict[int, Steps]()
    for request_id, location in locations.items():
        row_id = ids.split(request_id)[0]
        row = rows.get(row_id) or rows.get((location.file, location.line))
        if not row or ids.of_row(row["id"] or "") not in ("", row_id):
            continue
        try:
            if mapping.has_steps:
                steps[id(row)] = steps.get(id(row)) or Steps(row, mapping)
                if request := steps[id(row)].request(location.input_digest):
                    in_place[request_id] = request
            # A trace's input is put together by the reader, which may do so better than when the trace was ingested.
            elif row["input_digest"] == location.input_digest or (not is_table and row["id"]):
                in_place[request_id] = request_of(row, mapping)
        except Unreadable as fault:
            if not unread:
                raise EvalpipeError(
                    f"{place(location.file, location.line)}: {fault}. It was not rejected when it was ingested. "
                    'Add or change logs.where, if only to "true", and the logs are read again without it.'
                ) from None
    return in_place


def _rows_at(workspace: Workspace, locations: Iterable[Location], unread: Sequence[str]) -> list[dict[str, Any]]:
    lines: dict[str, set[int]] = {}
    for location in locations:
        lines.setdefault(location.file, set()).add(location.line)
    emptied = "".join(f", null::varchar as {name}" for name in unread)
    keep = f"""
        select * exclude (content) replace (case when is_error(error) then error end as error{emptied}),
               (md5_number(input) >> 65)::bigint as input_digest
        from log_rows
        where input is not null
    """
    with connect() as connection:
        files = [path for file in lines if (path := file_shown_as(workspace, file))]
        load_logs(connection, workspace, files, into="chosen", keep=keep, only=lines)
        rows: list[dict[str, Any]] = connection.sql("from chosen").to_arrow_table().to_pylist()
    return rows
