"""A few requests as a judge would see them, to try a mapping and its privacy. Nothing is stored or sent."""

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
from evalpipe.traffic.ids import logs_key
from evalpipe.traffic.mapping import LogMapping
from evalpipe.traffic.requests import Location
from evalpipe.traffic.rows import place
from evalpipe.traffic.staging import stage_logs

_SCATTERED = """
    select distinct on (request_id) request_id, file, line, input_digest
    from logged_requests order by md5(request_id), file, line limit ?
"""


def run(workspace: Workspace, count: int) -> dict[str, Any]:
    """What `ingest --preview --json` prints."""
    key = logs_key(workspace)
    with connect() as connection:
        stage_logs(
            connection, workspace, find_files(workspace, LogMapping.of(workspace).logs.path), key, check_columns=True
        )
        found = connection.execute(_SCATTERED, [count]).fetchall()
        faults = connection.execute(
            "select file, line, fault, count(*) over () from log_lines where fault is not null order by 1, 2 limit 5"
        ).fetchall()
    rejections = [f"{place(file, line)}: {fault}" for file, line, fault, _ in faults]
    if not found:
        raise EvalpipeError(" ".join(["The logs hold no request. Check logs.path, fields and where.", *rejections[:1]]))
    chosen = [Logged(request_id, (), None, Location(*where), None, None) for request_id, *where in found]
    items, served = read_items(workspace, key, chosen)
    shown = []
    for one, item in zip(chosen, items, strict=True):
        output = served.get(item.item_id, Output())
        parts = {name: getattr(item, name) for name in ("request_id", "input", "attributes", "context", "reference")}
        answer = {"output": output.text, "tool_calls": output.tool_calls, "error": output.error}
        seen = case_blocks(Case(item, output, dimension="", system_name=""))
        shown.append({"place": place(one.location.file, one.location.line), **parts, **answer, "as_judged": seen})
    return {"items": shown, "rejected": faults[0][3] if faults else 0, "rejections": rejections}
