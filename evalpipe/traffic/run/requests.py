"""Reads chosen requests whole from the logs. They are raw, and must be pseudonymised before they go anywhere."""

from collections.abc import Mapping, Sequence

from evalpipe.errors import EvalpipeError
from evalpipe.store.engine import connect
from evalpipe.store.workspace import Workspace
from evalpipe.traffic.files import file_shown_as
from evalpipe.traffic.log_rows import load_logs
from evalpipe.traffic.mapping import LogMapping
from evalpipe.traffic.requests import Location, Request, request_of
from evalpipe.traffic.rows import place
from evalpipe.traffic.run.ids import RequestIds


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
    return _in_place(workspace, locations, unread=("context", "reference", "output", "tool_calls"))


def _in_place(workspace: Workspace, locations: Mapping[str, Location], unread: Sequence[str]) -> dict[str, Request]:
    mapping, emptied = LogMapping.of(workspace), "".join(f", null::varchar as {name}" for name in unread)
    lines: dict[str, set[int]] = {}
    for location in locations.values():
        lines.setdefault(location.file, set()).add(location.line)
    digests = sorted({location.input_digest for location in locations.values()})
    keep = f"""
        select * exclude (content) replace (case when is_error(error) then error end as error{emptied}),
               (md5_number(input) >> 65)::bigint as input_digest
        from log_rows
        where input_digest in (select unnest({digests}::bigint[]))
    """
    with connect() as connection:
        files = [path for file in lines if (path := file_shown_as(workspace, file))]
        load_logs(connection, workspace, files, into="chosen", keep=keep, only=lines)
        chosen = connection.sql("from chosen").to_arrow_table().to_pylist()
    # One line of a trace format may hold many requests.
    ids, is_table = RequestIds(workspace), mapping.logs.format == "table"
    rows = {(row["file"], row["line"]) if is_table or not row["id"] else ids.stored(row["id"]): row for row in chosen}
    in_place = {}
    for request_id, location in locations.items():
        row = rows.get(request_id) or rows.get((location.file, location.line))
        named = ids.stored(row["id"] or "") if row else None
        if row and row["input_digest"] == location.input_digest and named in ("", request_id):
            in_place[request_id] = request_of(row, mapping)
    return in_place
