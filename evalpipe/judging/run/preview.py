"""Shows a few requests as a judge would see them, to try a mapping and its privacy. Nothing is stored or sent."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from evalpipe.errors import EvalpipeError
from evalpipe.judging.case import Case
from evalpipe.judging.prompt import case_blocks
from evalpipe.store.engine import connect
from evalpipe.store.workspace import Workspace
from evalpipe.tasksets.output import Output
from evalpipe.tasksets.population import Logged
from evalpipe.tasksets.run.logged_items import read_items
from evalpipe.traffic.files import find_files
from evalpipe.traffic.mapping import LogMapping
from evalpipe.traffic.requests import Location
from evalpipe.traffic.rows import place
from evalpipe.traffic.run.ids import logs_key
from evalpipe.traffic.run.staging import stage_logs

_SCATTERED = """
    select distinct on (request_id) request_id, file, line, input_digest
    from logged_requests order by md5(request_id), file, line limit ?
"""


@dataclass(frozen=True)
class PreviewedRequest:
    place: str
    request_id: str | None
    input: Any
    attributes: Mapping[str, Any]
    context: Any
    reference: Any
    output: str | None
    tool_calls: Any
    error: str | None
    as_judged: str


@dataclass(frozen=True)
class Preview:
    items: list[PreviewedRequest]
    rejected: int
    rejections: list[str]
    """The first few rejected lines, each with its fault."""


def run(workspace: Workspace, count: int) -> Preview:
    key = logs_key(workspace)
    with connect() as connection:
        stage_logs(
            connection, workspace, find_files(workspace, LogMapping.of(workspace).logs.path), key, check_columns=True
        )
        rows = connection.execute(_SCATTERED, [count]).fetchall()
        faults = connection.execute(
            "select file, line, fault, count(*) over () from log_lines where fault is not null order by 1, 2 limit 5"
        ).fetchall()
    rejections = [f"{place(file, line)}: {fault}" for file, line, fault, _ in faults]
    if not rows:
        raise EvalpipeError(" ".join(["The logs hold no request. Check logs.path, fields and where.", *rejections[:1]]))
    chosen = [Logged(request_id, (), None, Location(*where), None, None) for request_id, *where in rows]
    items, served = read_items(workspace, key, chosen)
    shown = []
    for logged, item in zip(chosen, items, strict=True):
        output = served.get(item.item_id, Output())
        where = place(logged.location.file, logged.location.line)
        request = item.request_id, item.input, item.attributes, item.context, item.reference
        as_judged = case_blocks(Case(item, output, dimension="", system_name=""))
        shown.append(PreviewedRequest(where, *request, output.text, output.actions, output.error, as_judged))
    return Preview(shown, faults[0][3] if faults else 0, rejections)
