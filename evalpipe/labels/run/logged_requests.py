"""Reads from the logs the labelled requests that are not open items."""

from collections.abc import Collection
from dataclasses import replace

from evalpipe.labels.run.labels import outside_id
from evalpipe.privacy.run.key import project_key
from evalpipe.store.workspace import Workspace
from evalpipe.tasksets.item import Item
from evalpipe.tasksets.output import Output
from evalpipe.tasksets.population import Logged, Population
from evalpipe.tasksets.run import logged_items, task_sets
from evalpipe.traffic.mapping import LogMapping
from evalpipe.traffic.requests import Location


def read_logged(workspace: Workspace, requests: Collection[str]) -> dict[str, tuple[Item, Output]]:
    """Return by its id each of these requests that the logs still hold, pseudonymised, with what was served."""
    key = project_key(workspace)
    located = _locate(workspace, key, requests)
    items, served = logged_items.read_items(workspace, key, located) if located else ([], {})
    return {
        logged.request_id: (replace(item, item_id=outside_id(logged.request_id)), served.get(item.item_id, Output()))
        for logged, item in zip(located, items, strict=True)
    }


def _locate(workspace: Workspace, key: bytes, requests: Collection[str]) -> list[Logged]:
    """Find the requests in the logs that are still there, however old those are."""
    with logged_items.traffic_in_reach(workspace, key, task_sets.newest_topics(workspace)) as (connection, moved):
        Population(connection, workspace.config.task_set, list(LogMapping.of(workspace).attributes), moved=moved)
        rows = connection.execute(
            f"""
            select request_id, windowed.member, place.file, place.line, place.input_digest
            from {"located" if moved else "traffic"} as place
            inner join traffic as ingested using (request_id, input_digest)
            left join windowed using (request_id)
            where request_id in (select unnest(?))
            order by request_id
            """,
            [list(requests)],
        ).fetchall()
    return [
        Logged(request, tuple(values or ()), None, Location(*place), None, None) for request, values, *place in rows
    ]
